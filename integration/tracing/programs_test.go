//go:build linux && programs

package tracing

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"agentaudit/chain"
	"agentaudit/integration/harness"
)

// straced returns the programs that strace sees a command start, sorted.
func straced(t *testing.T, m *harness.Machine, command ...string) []string {
	t.Helper()
	m.Run("strace", append([]string{"-ff", "-qq", "-z", "-e", "trace=execve,execveat", "-o", m.Root + "/strace"}, command...)...)
	logs, _ := filepath.Glob(m.Root + "/strace.*")
	var programs []string
	for _, log := range logs {
		for _, call := range regexp.MustCompile(`execve\("([^"]*)"`).FindAllStringSubmatch(m.Read(log), -1) {
			path, err := filepath.EvalSymlinks(call[1])
			harness.Check(t, err)
			programs = append(programs, strings.Replace(path, m.Root, "", 1))
		}
	}
	slices.Sort(programs)
	return programs
}

func TestRealWorkAgainstTreeAndStrace(t *testing.T) {
	const source = `mkdir -p ../source/src/deep; cd ../source; seq 1000 >src/deep/numbers; echo hi >README; ln -s README link
		ln README hard; ln -s /etc/hostname absolute; printf '#!/bin/sh\n' >tool; chmod +x tool; tar czf ../source.tgz .
		git init -q; git add .; git -c user.name=test -c user.email=test@example.invalid commit -qm first`
	for name, command := range map[string]func(m *harness.Machine) []string{
		"script":    func(m *harness.Machine) []string { return []string{m.Root + "/script"} },
		"static Go": func(*harness.Machine) []string { return []string{"actor", "random", "99"} },
		"git clone": func(m *harness.Machine) []string {
			return []string{"git", "clone", "-q", "file://" + m.Home + "/source", "clone"}
		},
		"tar x": func(*harness.Machine) []string { return []string{"tar", "xzf", "../source.tgz"} },
	} {
		t.Run(name, func(t *testing.T) {
			traced, supervised := withScript(t), withScript(t)
			for _, m := range []*harness.Machine{traced, supervised} {
				m.Shell(source)
				m.Write("kept/only-read", "text")
			}
			if changes := explainsTree(t, supervised, command(supervised)...); len(changes) < 8 {
				t.Errorf("only %d changes", len(changes))
			}
			var recorded []string
			for _, process := range harness.Details[chain.Process](supervised) {
				recorded = append(recorded, strings.Replace(process.Exe, supervised.Root, "", 1))
			}
			slices.Sort(recorded)
			harness.EqualSlices(t, "programs", recorded, straced(t, traced, command(traced)...)...)
		})
	}
}

func TestBubblewrapShowsRealPaths(t *testing.T) {
	m := harness.New(t)
	harness.Check(t, os.Mkdir(m.Path("out"), 0o755))
	changes := explainsTree(t, m, "bwrap", "--unshare-all", "--ro-bind", "/", "/", "--tmpfs", "/mnt", "--bind", m.Path("out"), "/mnt/work",
		"--proc", "/proc", "--dev", "/dev", "--chdir", "/mnt/work", "sh", "-c", "echo x >relative; echo x >/mnt/work/absolute; echo x >/mnt/private")
	harness.EqualSlices(t, "changes", story(m, changes), "create out/relative", "create out/absolute")
	harness.EqualSlices(t, "warnings", m.Warnings())
}

func TestCapabilitiesOverrideOurOwnModes(t *testing.T) {
	for _, line := range []string{
		`audit exec -- sh -c "echo refused >>sealed; unshare -r sh -c 'echo written >>sealed'"`,
		`unshare -c --keep-caps audit exec -- sh -c 'echo written >>sealed'`,
	} {
		m := harness.New(t)
		m.Shell("touch sealed; chmod a-w sealed; audit exec -- true; " + line)
		harness.Equal(t, "the file", m.Read("sealed"), "written\n")
		harness.EqualSlices(t, line, story(m, harness.Details[chain.FileWrite](m)), "modify sealed")
	}
}

func TestAWriteIsNoRepeatOfOneThatFailed(t *testing.T) {
	m := harness.New(t)
	m.Write("~/notes", "")
	m.Audit("exec", "--", "python3", "-c", `import os, sys
os.chmod(sys.argv[1], 0o444)
try: open(sys.argv[1], "a")
except OSError: os.chmod(sys.argv[1], 0o644); open(sys.argv[1], "a")`, m.Path("~/notes"))
	harness.Contains(t, m.Audit("show", "--only", "files"), "modified "+m.Path("~/notes"))
}
