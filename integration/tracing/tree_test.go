//go:build linux

package tracing

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"agentaudit/chain"
	"agentaudit/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "agentaudit/integration/tracing/actor") }

// file is all that a comparison of trees can tell of one.
type file struct {
	mode     fs.FileMode
	content  string // or a link's text
	modified int64  // not of a folder, where it follows its entries
	inode    uint64
	changed  int64
}

func snapshot(t *testing.T, root string) map[string]file {
	t.Helper()
	tree := map[string]file{}
	harness.Check(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == root {
			return err
		}
		stat := info.Sys().(*syscall.Stat_t)
		f := file{mode: info.Mode(), inode: stat.Ino, changed: stat.Ctim.Nano()}
		if info.Mode().IsRegular() {
			var content []byte
			content, err = os.ReadFile(path)
			f.content = string(content)
		} else if info.Mode()&fs.ModeSymlink != 0 {
			f.content, err = os.Readlink(path)
		}
		if !info.IsDir() {
			f.modified = info.ModTime().UnixNano()
		}
		tree[path] = f
		return err
	}))
	return tree
}

// node is a file as the records tell its story. Hard links share one.
type node struct {
	before  *file // nil for a new file
	written bool
}

// replay applies a session's file records to a tree's names. A record that could not have been
// carried out on the names so far fails the test.
func replay(t *testing.T, root string, before map[string]file, changes []chain.FileWrite) map[string]*node {
	t.Helper()
	names, inodes := map[string]*node{root: {}}, map[uint64]*node{}
	for path, f := range before {
		if inodes[f.inode] == nil {
			inodes[f.inode] = &node{before: &f}
		}
		names[path] = inodes[f.inode]
	}
	take := func(top string) map[string]*node {
		taken := map[string]*node{}
		for path, n := range names {
			if rest, ok := strings.CutPrefix(path+"/", top+"/"); ok {
				taken[rest] = n
				delete(names, path)
			}
		}
		return taken
	}
	put := func(top string, taken map[string]*node) {
		for rest, n := range taken {
			names[filepath.Join(top, rest)] = n
		}
	}
	for _, change := range changes {
		path, from := chain.Bytes(change.Path), chain.Bytes(change.From)
		if !strings.HasPrefix(path, root+"/") {
			continue
		}
		makes := slices.Contains([]chain.FileOp{chain.OpCreate, chain.OpMkdir, chain.OpSymlink, chain.OpLink}, change.Op)
		if exists := names[path] != nil; change.Op != chain.OpRename && exists == makes {
			t.Fatalf("%s of %q is recorded, though it exists: %v", change.Op, path, exists)
		}
		switch change.Op {
		case chain.OpCreate, chain.OpMkdir, chain.OpSymlink:
			names[path] = &node{}
		case chain.OpLink:
			names[path] = names[from]
		case chain.OpDelete:
			delete(names, path)
		case chain.OpRename:
			put(path, take(from))
		case chain.OpExchange:
			first, second := take(from), take(path)
			put(path, first)
			put(from, second)
		default:
			names[path].written = true
		}
	}
	delete(names, root)
	return names
}

// explainsTree runs a command and checks that its records account for every difference in the
// project folder, and claim none that is not there.
func explainsTree(t *testing.T, m *harness.Machine, command ...string) []chain.FileWrite {
	t.Helper()
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("warnings: %q\nrecords:\n%s", m.Warnings(), m.Try("log").Stdout)
		}
	})
	before := snapshot(t, m.Project)
	m.Write(m.Root+"/clock/first", "")
	first := snapshot(t, m.Root+"/clock")[m.Root+"/clock/first"].changed
	harness.Until(t, "file times have moved on", func() bool {
		m.Write(m.Root+"/clock/first", "x")
		return snapshot(t, m.Root+"/clock")[m.Root+"/clock/first"].changed > first
	})
	m.Audit(append([]string{"exec", "--"}, command...)...)
	after, changes := snapshot(t, m.Project), harness.Details[chain.FileWrite](m, "--session", "last")
	changes = slices.DeleteFunc(changes, func(c chain.FileWrite) bool { return c.Private })
	names := replay(t, m.Project, before, changes)
	if got, want := slices.Sorted(maps.Keys(names)), slices.Sorted(maps.Keys(after)); !slices.Equal(got, want) {
		t.Fatalf("the records leave\n%q\nbut the tree has\n%q", got, want)
	}
	for path, n := range names {
		now := after[path]
		if n.before == nil {
			continue
		}
		if n.written && now.changed == n.before.changed {
			t.Errorf("%q is recorded as changed, but is not", path)
		}
		if now.changed = n.before.changed; !n.written && now != *n.before {
			t.Errorf("%q changed without a record: %+v, then %+v", path, *n.before, now)
		}
	}
	return changes
}

// story lists the changes below the project as "op name".
func story(m *harness.Machine, changes []chain.FileWrite) []string {
	var lines []string
	for _, change := range changes {
		if name, ok := strings.CutPrefix(change.Path, m.Project+"/"); ok {
			lines = append(lines, string(change.Op)+" "+name)
		}
	}
	return lines
}

const script = `#!/bin/sh
cat only-read >/dev/null
echo new >made; echo more >>made; echo more >>old
mkdir -p a/b a/b; echo x >a/b/passing; rm a/b/passing; rm -f never-there
rmdir a 2>/dev/null
ln -s old soft; ln old hard; mv made a/moved; chmod +x old; truncate -s 1 long
(sleep 0 && cp old "a/b/a copy") &
wait
`

func withScript(t *testing.T) *harness.Machine {
	m := harness.New(t)
	for _, name := range []string{"only-read", "old", "long"} {
		m.Write(name, "some text\n")
	}
	harness.Check(t, os.WriteFile(m.Root+"/script", []byte(script), 0o755))
	return m
}

func TestShellScript(t *testing.T) {
	m := withScript(t)
	harness.EqualSlices(t, "changes", story(m, explainsTree(t, m, m.Root+"/script")),
		"create made", "modify old", "mkdir a", "mkdir a/b", "create a/b/passing", "delete a/b/passing",
		"symlink soft", "link hard", "rename a/moved", "chmod old", "modify long", "create a/b/a copy")
	if warnings := m.Warnings(); len(warnings) > 0 {
		t.Errorf("warnings: %q", warnings)
	}
}

func TestRandomProgramsAreExplained(t *testing.T) {
	for seed := range 12 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := harness.New(t)
			m.Write("kept/only-read", "text")
			for i := range 30 {
				m.Write(fmt.Sprintf("folder%d/file%d", i%5, i), "text")
			}
			changes := explainsTree(t, m, "actor", "random", fmt.Sprint(seed))
			harness.EqualSlices(t, "gaps", harness.Details[chain.Gap](m))
			ops := map[chain.FileOp]bool{}
			for _, change := range changes {
				ops[change.Op] = true
			}
			if len(changes) < 50 || len(ops) < 9 {
				t.Errorf("the program did too little to prove anything: %d changes, %v", len(changes), ops)
			}
		})
	}
}

// Before Linux 6.18 a signal can make a call start again after it was recorded, and before 5.19 it often does.
func TestACallThatStartsAgainIsOneRecord(t *testing.T) {
	const rounds = 300
	for _, kernel := range [][]string{{"env"}, {"actor", "without", "killable"}} {
		m := harness.New(t)
		m.Run(kernel[0], append(kernel[1:], "audit", "exec", "--", "actor", "signalled", fmt.Sprint(rounds))...)
		harness.Equal(t, fmt.Sprint("changes under ", kernel), len(harness.Details[chain.FileWrite](m)), 7*rounds)
	}
}

func TestTheSameCallIsNewsAfterAnotherHasUndoneIt(t *testing.T) {
	m := harness.New(t)
	m.Session("for i in 1 2 3; do : >x; rm x; done; mkdir d; : >d/y; mv d e; mkdir d; : >d/y")
	harness.EqualSlices(t, "changes", story(m, harness.Details[chain.FileWrite](m)), "create x", "delete x", "create x", "delete x", "create x", "delete x",
		"mkdir d", "create d/y", "rename e", "mkdir d", "create d/y")
}

func TestOwnMountNamespace(t *testing.T) {
	m := harness.New(t)
	m.Shell("mkdir real elsewhere scratch; echo x >real/old")
	changes := explainsTree(t, m, "unshare", "--map-root-user", "--mount", "--pid", "--fork", "--mount-proc", "bash", "-euc", `
		mount --bind real elsewhere; mount -t tmpfs none scratch
		echo x >elsewhere/through-bind; rm elsewhere/old; ln -s "$PWD/elsewhere" scratch/link; echo x >scratch/link/through-link
		echo x >scratch/private; echo x >/proc/self/cwd/plain`)
	harness.EqualSlices(t, "changes", story(m, changes), "create real/through-bind", "delete real/old", "create real/through-link", "create plain")
	private := slices.DeleteFunc(harness.Details[chain.FileWrite](m), func(c chain.FileWrite) bool { return !c.Private })
	harness.EqualSlices(t, "private changes", story(m, private), "symlink scratch/link", "create scratch/private")
}

func TestOwnRoot(t *testing.T) {
	m := harness.New(t)
	m.Shell(`mkdir -p jail/kept; echo x >jail/kept/only-read; cp "$(command -v actor)" jail/kept/`)
	if changes := explainsTree(t, m, "unshare", "--map-root-user", "--root=jail", "/kept/actor", "random", "1"); len(changes) < 20 {
		t.Errorf("only %d changes", len(changes))
	}
}
