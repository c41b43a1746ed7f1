//go:build programs

// Package install installs audit in each documented way, and uses it once the checkout is gone.
package install

import (
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"testing"

	"agentaudit/integration/harness"
	"agentaudit/recorder/spool"
)

// The builds without -trimpath run in the real checkout, where the build cache has their packages.
const installEachWay = `
out=$1
cd ../..
GOBIN="$out/go install/bin" go install ./cmd/audit
CGO_ENABLED=0 go build -ldflags=-s -o "$out/audit-without-cgo" ./cmd/audit
mkdir "$out/checkout"
tar -c --exclude=./{.git,.tools,bin,dist} . | tar -x -C "$out/checkout"
cd "$out/checkout"
make install dist PREFIX="../make install"
HOME=$out/home packaging/install bin/audit '~/100%'
mkdir "$out/tarball"
tar -xf dist/*.tar.gz -C "$out/tarball"
mv dist/*.deb "$out/audit.deb"
cd "$out"
rm -rf checkout
ln -s tarball/bin/audit audit`

func TestMain(m *testing.M) {
	harness.MainAfter(m, func(bin string) error {
		if out, err := exec.Command("bash", "-euo", "pipefail", "-c", installEachWay, "install", bin).CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, out)
		}
		return nil
	})
}

// dpkg runs the package manager on a throw-away system, whose /usr it returns.
func dpkg(m *harness.Machine, args ...string) string {
	m.T.Helper()
	root := m.Root + "/system"
	m.Write(root+"/var/lib/dpkg/updates/.keep", "")
	m.Run("dpkg", append([]string{"--root=" + root, "--log=/dev/null", "--force-not-root,bad-path"}, args...)...)
	return root + "/usr"
}

func installDeb(m *harness.Machine) string { return dpkg(m, "--install", harness.Program("audit.deb")) }

func TestEachInstallationDoesTheMainJob(t *testing.T) {
	m := harness.New(t)
	for _, prefix := range []string{harness.Program("make install"), harness.Program("go install"), harness.Program("tarball"), installDeb(m)} {
		m.Env = append(m.Env, "PATH="+prefix+"/bin:/usr/bin:/bin")
		harness.Contains(t, m.Shell("command -v audit\n"+harness.Source(t, "docs/demo.sh")),
			prefix+"/bin/audit", "modified app.conf", "filter=secret-read", "audit log OK")
	}
}

func TestASessionOutlivesAnUpgradeAndARemoval(t *testing.T) {
	m := harness.New(t)
	usr := installDeb(m)
	session := m.Command(usr+"/bin/audit", "exec", "--", "sh", "-c", "touch before; read line; touch after")
	input, err := session.StdinPipe()
	harness.Check(t, errors.Join(err, session.Start()))
	harness.Until(t, "the session is recorded", func() bool { return m.Try("blame", "before").Status == 0 })
	installDeb(m)
	dpkg(m, "--remove", "agent-audit")
	if _, err := os.Stat(usr); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("left behind:\n%s", m.Run("find", usr))
	}
	m.Audit("daemon", "stop") // so that the session has to start another without its file
	harness.Check(t, errors.Join(input.Close(), session.Wait()))
	harness.Until(t, "the session's own recorder has its records", func() bool { return len(spool.Sessions(m.Data)) == 0 })
	harness.Contains(t, m.Audit("blame", "after"), "touch after")
	harness.Contains(t, m.Audit("verify"), "audit log OK")
}

func TestPackagesHoldManualCompletionsAndUnit(t *testing.T) {
	m := harness.New(t)
	for _, way := range []struct{ root, prefix, zsh, units, doc string }{
		{harness.Program("make install"), harness.Program("make install"), "site-functions", "share", "audit"},
		{harness.Program("home/100%"), harness.Program("home/100%%"), "site-functions", "share", "audit"},
		{harness.Program("tarball"), "/usr/local", "site-functions", "share", "audit"},
		{installDeb(m), "/usr", "vendor-completions", "lib", "agent-audit"},
	} {
		harness.Contains(t, m.Read(way.root+"/"+way.units+"/systemd/user/audit-recorder.service"), `ExecStart="`+way.prefix+`/bin/audit" daemon run`)
		harness.Contains(t, m.Read(way.root+"/share/doc/"+way.doc+"/copyright"), "MIT License")
		m.Run("ls", way.root+"/share/man/man1/audit.1.gz", way.root+"/share/bash-completion/completions/audit",
			way.root+"/share/zsh/"+way.zsh+"/_audit", way.root+"/share/fish/vendor_completions.d/audit.fish")
	}
}

func TestThePackagedBinaryNeedsNoLibrary(t *testing.T) {
	binary, err := elf.Open(harness.Program("tarball/bin/audit"))
	harness.Check(t, err)
	defer binary.Close()
	libraries, err := binary.ImportedLibraries()
	harness.Check(t, err)
	harness.EqualSlices(t, "libraries", libraries)
}

func TestManFindsThePage(t *testing.T) {
	m := harness.New(t)
	m.Env = append(m.Env, "PATH="+harness.Program("make install")+"/bin:/usr/bin:/bin")
	result := m.Finish(m.Command("man", "--warnings", "audit"))
	harness.Equal(t, "warnings", result.Stderr, "")
	harness.Contains(t, result.Stdout, "  audit exec -- claude --resume\n", "--checkpoint", "~/.config/audit/config.toml")
}

func TestSystemdAcceptsTheUnit(t *testing.T) {
	m := harness.New(t)
	m.Env = append(m.Env, "XDG_RUNTIME_DIR="+m.Tmp)
	for _, prefix := range []string{"make install", "home/100%"} {
		unit := harness.Program(prefix + "/share/systemd/user/audit-recorder.service")
		harness.Equal(t, prefix, m.Finish(m.Command("systemd-analyze", "verify", "--user", "--man=no", unit)), harness.Result{})
	}
}

func TestABuildWithoutCgoSaysSo(t *testing.T) {
	m := harness.New(t)
	m.Session("true")
	for _, args := range [][]string{{"exec", "--", "true"}, {"sessions"}, {"verify"}} {
		if result := m.Finish(m.Command("audit-without-cgo", args...)); result.Status == 0 || !strings.Contains(result.Stderr, "cgo") {
			t.Errorf("%q: %+v", args, result)
		}
	}
}
