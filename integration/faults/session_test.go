//go:build linux

// Package faults_test kills and starves the parts of a running session, and then counts its records.
package faults_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"agentaudit/chain"
	"agentaudit/integration/harness"
	"agentaudit/wrapper"
)

func TestMain(m *testing.M) { harness.Main(m) }

// work makes the files f1, f2 and so on until it is told to stop. A record is spooled before its call
// goes on, so the files say which records the store must have.
const work = `echo $$ >pid; until [ -e stop ]; do : >f$((++i)); ((i % 50)) || sleep 0.01; done; exit 7`

// session is audit exec doing work on a terminal.
type session struct {
	*harness.Machine
	cmd           *exec.Cmd
	master, slave *os.File
	modes         unix.Termios // before the start
	stderr        string       // a file's path
}

func start(m *harness.Machine) *session {
	s := &session{Machine: m, cmd: m.Command("audit", "exec", "--", "bash", "-c", work), stderr: m.Tmp + "/stderr"}
	var err error
	s.master, s.slave, err = pty.Open()
	harness.Check(m.T, err)
	stderr, err := os.Create(s.stderr)
	harness.Check(m.T, err)
	defer stderr.Close()
	s.modes = s.currentModes()
	s.cmd.Stdin, s.cmd.Stdout, s.cmd.Stderr = s.slave, s.slave, stderr
	s.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	harness.Check(m.T, s.cmd.Start())
	m.T.Cleanup(func() {
		s.master.Close()
		s.slave.Close()
	})
	return s
}

func (s *session) currentModes() unix.Termios {
	modes, err := unix.IoctlGetTermios(int(s.slave.Fd()), unix.TCGETS)
	harness.Check(s.T, err)
	return *modes
}

func files(m *harness.Machine) []string {
	paths, err := filepath.Glob(m.Path("f[0-9]*"))
	harness.Check(m.T, err)
	return paths
}

// progress waits until the command has made n more files, which shows that it does not hang.
func (s *session) progress(n int) {
	s.T.Helper()
	goal := s.Path(fmt.Sprint("f", len(files(s.Machine))+n))
	harness.Until(s.T, "the command has made "+goal, func() bool { return unix.Access(goal, unix.F_OK) == nil })
}

// wait returns the wrapper's exit status, once the command has gone too.
func (s *session) wait() int {
	_ = s.cmd.Wait()
	if pid, err := strconv.Atoi(strings.TrimSpace(s.Read("pid"))); err == nil {
		untilGone(s.T, pid)
	}
	return s.cmd.ProcessState.ExitCode()
}

// finish lets the command end by itself.
func (s *session) finish() {
	s.T.Helper()
	s.Write("stop", "")
	if status := s.wait(); status != 7 {
		s.T.Fatalf("status %d, not the command's 7: %s", status, s.Read(s.stderr))
	}
	s.checkTerminal()
}

func (s *session) checkTerminal() {
	s.T.Helper()
	if modes := s.currentModes(); modes != s.modes {
		s.T.Fatalf("the terminal's modes were %+v, and are now %+v", s.modes, modes)
	}
	_, err := s.master.WriteString("key\r")
	harness.Check(s.T, err)
	line := make([]byte, 4)
	if _, err := io.ReadFull(s.slave, line); err != nil || string(line) != "key\n" {
		s.T.Errorf("the terminal gave %q, %v", line, err)
	}
}

// supervisor returns the pid of the wrapper's sidecar, or 0.
func (s *session) supervisor() int {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", s.cmd.Process.Pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			if argv, _ := os.ReadFile("/proc/" + child + "/cmdline"); bytes.Contains(argv, []byte(wrapper.SidecarName)) {
				pid, _ := strconv.Atoi(child)
				return pid
			}
		}
	}
	return 0
}

// recorder returns the pid of the process that answers on this machine's recorder socket, or 0.
func (s *session) recorder() int {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	harness.Check(s.T, err)
	defer unix.Close(fd)
	if unix.Connect(fd, &unix.SockaddrUnix{Name: s.Data + "/recorder.sock"}) != nil {
		return 0
	}
	peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	harness.Check(s.T, err)
	return int(peer.Pid)
}

func (s *session) find(what string, lookUp func() int) (pid int) {
	s.T.Helper()
	harness.Until(s.T, what+" runs", func() bool {
		pid = lookUp()
		return pid > 0
	})
	return pid
}

// untilGone waits on a pidfd, which counts every thread: a dead first one still has its files open.
func untilGone(t testing.TB, pid int) {
	t.Helper()
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return
	}
	defer unix.Close(pidfd)
	harness.Until(t, "the process is gone", func() bool {
		n, _ := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, 0)
		return n > 0
	})
}

// checkComplete wants a chain that verifies, with one record for each file and no hole in any session.
func checkComplete(m *harness.Machine) {
	m.T.Helper()
	recorded, latest := map[string]int{}, map[string]int64{}
	for _, record := range m.Records() {
		if id := record.SessionID; id != "" {
			if latest[id]++; record.SessionSeq != latest[id] {
				m.T.Fatalf("record %d has session_seq %d, not %d", record.Seq, record.SessionSeq, latest[id])
			}
		}
		if record.Type == chain.TypeFileWrite {
			write, err := chain.Decode[chain.FileWrite](&record)
			harness.Check(m.T, err)
			recorded[write.Path]++
		}
	}
	for _, path := range files(m) {
		if recorded[path] != 1 {
			m.T.Fatalf("%s has %d records; warnings: %q", path, recorded[path], m.Warnings())
		}
	}
	if starts, ends := harness.Details[chain.SessionStart](m), harness.Details[chain.SessionEnd](m); len(starts) != len(ends) {
		m.T.Errorf("%d sessions started and %d ended", len(starts), len(ends))
	}
	harness.Contains(m.T, m.Audit("verify"), "OK")
}

func checkGaps(m *harness.Machine, want int) {
	m.T.Helper()
	if gaps := harness.Details[chain.Gap](m); len(gaps) != want || len(m.Warnings()) < want {
		m.T.Errorf("want %d gaps, each with a warning; got %+v and %q", want, gaps, m.Warnings())
	}
}
