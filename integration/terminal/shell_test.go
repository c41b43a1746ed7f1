//go:build linux

// Package terminal_test checks that audit exec is invisible: each scene is played twice in an
// interactive bash on a pty, once with the wrapper and once without, and both screens must be equal.
package terminal_test

import (
	"bytes"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"agentaudit/integration/harness"
)

func TestMain(m *testing.M) {
	// Under nohup or a script's "&" every command would inherit an "ignore". A handler is not inherited.
	for _, sig := range []os.Signal{unix.SIGHUP, unix.SIGINT} {
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
	harness.Main(m)
}

const (
	ctrlC, ctrlD, ctrlZ, ctrlBackslash = "\x03", "\x04", "\x1a", "\x1c"

	patience = time.Minute
)

// scene is what a user does. Its command lines put $W where the wrapper goes.
type scene struct {
	name string
	play func(*shell)
}

// compare plays each scene unwrapped and wrapped, with extra programs from the folder bin.
func compare(t *testing.T, bin string, scenes []scene) {
	for _, scene := range scenes {
		t.Run(scene.name, func(t *testing.T) {
			var screens [2]string
			for i, wrapper := range []string{"", "audit exec --quiet --"} {
				s := newShell(t, bin, wrapper)
				scene.play(s)
				screens[i] = s.transcript()
			}
			if at := firstDifference(screens[0], screens[1]); at >= 0 {
				t.Errorf("the screens differ at byte %d\nunwrapped: %q\nwrapped:   %q", at, around(screens[0], at), around(screens[1], at))
			}
		})
	}
}

func firstDifference(a, b string) int {
	if a == b {
		return -1
	}
	at := 0
	for at < min(len(a), len(b)) && a[at] == b[at] {
		at++
	}
	return at
}

func around(text string, at int) string { return text[max(at-300, 0):min(at+300, len(text))] }

// shell is an interactive bash, seen from the terminal's side. Its prompt shows the last status.
type shell struct {
	*harness.Machine
	wrapped bool
	master  *os.File
	pid     int

	mutex  sync.Mutex
	screen []byte
	seen   int    // how much of screen has been expected
	kept   string // the part of that which is compared
}

func newShell(t *testing.T, bin, wrapper string) *shell {
	s := &shell{Machine: harness.New(t), wrapped: wrapper != ""}
	s.Write("~/.inputrc", "set enable-bracketed-paste off\n")
	s.Write("~/.bashrc", "PS1='<$?> '; PATH="+bin+":$PATH; unset HISTFILE PROMPT_COMMAND; ulimit -c 0\n")
	s.Env = append(s.Env, "W="+wrapper)
	bash := s.Command("bash", "-i")
	master, err := pty.StartWithSize(bash, &pty.Winsize{Rows: 30, Cols: 400, X: 3200, Y: 480})
	harness.Check(t, err)
	// Only a non-blocking file can be closed while it is being read.
	fd, err := unix.FcntlInt(master.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	harness.Check(t, err)
	harness.Check(t, master.Close())
	harness.Check(t, unix.SetNonblock(fd, true))
	s.master, s.pid = os.NewFile(uintptr(fd), "master"), bash.Process.Pid
	t.Cleanup(func() {
		_ = s.master.Close()
		_ = bash.Wait() // it dies of the hang-up
	})
	go s.watch()
	s.unseen(func() { s.prompt(0) })
	return s
}

func (s *shell) watch() {
	buffer := make([]byte, 64<<10)
	for {
		n, err := s.master.Read(buffer)
		if err != nil {
			return
		}
		s.mutex.Lock()
		s.screen = append(s.screen, buffer[:n]...)
		s.mutex.Unlock()
	}
}

// transcript is the screen without what must differ between two runs.
func (s *shell) transcript() string {
	pids := regexp.MustCompile(`(?m)^(\[\d\] |bash: line \d+: )\s*\d+`)
	return pids.ReplaceAllString(strings.ReplaceAll(s.kept, s.Root, "ROOT"), "${1}PID")
}

func (s *shell) press(keys string) {
	s.T.Helper()
	_, err := s.master.WriteString(keys)
	harness.Check(s.T, err)
}

// expect waits for a text to appear, and returns what came before it.
func (s *shell) expect(text string) string {
	s.T.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(2 * time.Millisecond) {
		s.mutex.Lock()
		fresh := string(s.screen[s.seen:])
		s.mutex.Unlock()
		if before, _, found := strings.Cut(fresh, text); found {
			s.seen += len(before) + len(text)
			s.kept += before + text
			return before
		}
		if time.Now().After(deadline) {
			s.T.Fatalf("wrapped=%t: %q did not appear after %q in %q", s.wrapped, around(text, 0), around(s.kept, len(s.kept)), around(fresh, len(fresh)))
		}
	}
}

// unseen leaves a part of the screen out of the comparison, where timing decides what it shows.
func (s *shell) unseen(steps func()) {
	kept := s.kept
	steps()
	s.kept = kept
}

// prompt waits for the next prompt, which must show this status, and returns what came before it.
func (s *shell) prompt(status int) string {
	s.T.Helper()
	prompt := regexp.MustCompile(`<(\d+)$`)
	for output := ""; ; output += "> " {
		output += s.expect("> ")
		if match := prompt.FindStringSubmatch(output); match != nil {
			if match[1] != strconv.Itoa(status) {
				s.T.Fatalf("wrapped=%t: status %s, not %d, after %q", s.wrapped, match[1], status, around(s.kept, len(s.kept)))
			}
			if status == stoppedByTSTP {
				harness.Until(s.T, "all of the job has stopped", s.isStill)
			}
			return strings.TrimSuffix(output, match[0])
		}
	}
}

// isStill reports whether nothing on the terminal is ready to run. The shell sees only its own child stop,
// and a grandchild that is yet to stop would read the next line.
func (s *shell) isStill() bool {
	folders, _ := filepath.Glob("/proc/[0-9]*")
	return !slices.ContainsFunc(folders, func(folder string) bool {
		state, session := readStat(folder)
		return state == "R" && session == s.pid
	})
}

// start enters a command line.
func (s *shell) start(line string) {
	s.T.Helper()
	s.press(line + "\r")
	s.expect(line + "\r\n")
}

// run enters a command line that must succeed and print the given texts.
func (s *shell) run(line string, texts ...string) string {
	s.T.Helper()
	s.start(line)
	output := s.prompt(0)
	harness.Contains(s.T, output, texts...)
	return output
}

// fail enters a command line that must end with this status.
func (s *shell) fail(status int, line string) string {
	s.T.Helper()
	s.start(line)
	return s.prompt(status)
}

// answer types a line and waits for the reply.
func (s *shell) answer(line, reply string) {
	s.T.Helper()
	s.press(line + "\r")
	s.expect(reply)
}

func (s *shell) control(use func(fd int) error) {
	s.T.Helper()
	conn, err := s.master.SyscallConn()
	harness.Check(s.T, err)
	harness.Check(s.T, conn.Control(func(fd uintptr) { err = use(int(fd)) }))
	harness.Check(s.T, err)
}

func (s *shell) resize(size unix.Winsize) {
	s.control(func(fd int) error { return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &size) })
}

// job returns the pid that the shell knows for the foreground job, which also names its group.
func (s *shell) job() (pid int) {
	s.control(func(fd int) (err error) {
		pid, err = unix.IoctlGetInt(fd, unix.TIOCGPGRP)
		return err
	})
	return pid
}

func (s *shell) kill(pid int, sig syscall.Signal) {
	s.T.Helper()
	harness.Check(s.T, unix.Kill(pid, sig))
}

// pidIn waits for a script to write a pid to a file.
func (s *shell) pidIn(file string) int {
	s.T.Helper()
	s.untilWritten(file)
	pid, err := strconv.Atoi(strings.TrimSpace(s.Read(file)))
	harness.Check(s.T, err)
	return pid
}

func (s *shell) untilWritten(file string) string {
	s.T.Helper()
	harness.Until(s.T, file+" is written", func() bool { return strings.HasSuffix(s.Read(file), "\n") })
	return s.Read(file)
}

// readStat returns the state letter and the session of the process with this folder in /proc.
func readStat(folder string) (state string, session int) {
	stat, _ := os.ReadFile(folder + "/stat")
	_, _ = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, new(int), new(int), &session)
	return state, session
}

// state returns a process's state letter, or nothing if it is gone.
func state(pid int) string {
	letter, _ := readStat(fmt.Sprint("/proc/", pid))
	return letter
}

func isStopped(pid int) bool { return strings.EqualFold(state(pid), "T") }

func (s *shell) untilStopped(pid int) {
	s.T.Helper()
	harness.Until(s.T, "the process stops", func() bool { return isStopped(pid) })
}

func (s *shell) untilGone(pid int) {
	s.T.Helper()
	harness.Until(s.T, "the process ends", func() bool { return state(pid) == "" || state(pid) == "Z" })
}

// gate makes a FIFO on which a script can wait without reading the terminal, and returns what opens it.
func (s *shell) gate(name string) func() {
	harness.Check(s.T, unix.Mkfifo(s.Path(name), 0o600))
	return func() {
		s.T.Helper()
		harness.Until(s.T, "something waits at "+name, func() bool {
			file, err := os.OpenFile(s.Path(name), os.O_WRONLY|unix.O_NONBLOCK, 0)
			return err == nil && file.Close() == nil
		})
	}
}
