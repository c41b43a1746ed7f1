package policy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentaudit/chain"
	"agentaudit/supervise/event"
)

// world is a home folder for a policy to look at. Nothing runs in it.
type world struct {
	testing.TB
	Config
}

func newWorld(t testing.TB, files ...string) *world {
	root := resolve(t.TempDir())
	home := root + "/home"
	w := &world{t, Config{
		Home: home, Project: home + "/project", TempDirs: []string{root}, Binary: home + "/bin/audit",
		DataDir: home + "/.local/share/audit", StateDir: home + "/.local/state/audit", SettingsFile: home + "/.config/audit/config.toml",
		Env: []string{"API_TOKEN=a1b2c3d4e5f6g7h8", "TMPDIR=" + root},
	}}
	for _, file := range append(files, ".env", ".git/HEAD", "notes.txt", "~/.bashrc", "~/.ssh/work", "~/Documents/thesis") {
		w.write(file, "text")
	}
	return w
}

func (w *world) path(name string) string {
	if rest, ok := strings.CutPrefix(name, "~"); ok {
		return w.Home + rest
	} else if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(w.Home, "project", name)
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) write(name, text string) {
	w.must(os.MkdirAll(filepath.Dir(w.path(name)), 0o700))
	w.must(os.WriteFile(w.path(name), []byte(text), 0o600))
}

func (w *world) policy() *Policy {
	p, err := New(w.Config)
	w.must(err)
	return p
}

// process returns a tool call's process that runs line.
func (w *world) process(line string) *event.Process {
	argv := strings.Fields(line)
	exe := "/usr/bin/" + argv[0]
	if strings.Contains(argv[0], "/") {
		exe = w.path(argv[0])
	}
	return &event.Process{Program: event.Program{Exe: exe, Argv: argv, Cwd: w.Project}, PID: os.Getpid(), CallID: "call"}
}

// event returns an attempt to read a file, or to change it by op.
func (w *world) event(by *event.Process, op chain.FileOp, name string) *event.Event {
	ev := &event.Event{Kind: event.Write, Process: by, Op: op, Path: w.path(name)}
	if ev.File, ev.Dir = identify(ev.Path); op == "read" {
		ev.Kind, ev.Op = event.Read, ""
	}
	return ev
}

func names(v Verdict) string {
	var names []string
	for _, filter := range v.Filters {
		names = append(names, filter.Name)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}
