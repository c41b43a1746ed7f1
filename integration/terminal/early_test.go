//go:build linux

package terminal_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"agentaudit/integration/harness"
)

// Three processes start before the command does, and a signal may find any of them half ready.
func TestASignalDuringTheStartIsNotLost(t *testing.T) {
	m := harness.New(t)
	began := time.Now()
	m.Session("true")
	startTime := time.Since(began)
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		sig := []syscall.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP}[random.IntN(3)]
		onPty, sign := random.IntN(2) == 0, []int{1, -1}[random.IntN(2)]
		cmd := m.Command("audit", "exec", "--", "sleep", "1000")
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		if onPty {
			master, err := pty.Start(cmd)
			harness.Check(t, err)
			defer master.Close()
		} else {
			harness.Check(t, cmd.Start())
		}
		time.Sleep(time.Duration(random.Int64N(int64(startTime / 2))))
		harness.Check(t, unix.Kill(sign*cmd.Process.Pid, sig))
		_ = cmd.Wait()
		if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != sig {
			t.Fatalf("seed %d: after %v to %d times the pid, pty=%t: %v", seed, sig, sign, onPty, cmd.ProcessState)
		}
	}
	if warnings := m.Warnings(); len(warnings) > 0 {
		t.Errorf("an interrupted start is no fault: %q", warnings)
	}
}

// As after nohup, or a script's "&".
func TestAnIgnoredSignalDuringTheStartDoesNoHarm(t *testing.T) {
	m := harness.New(t)
	for range 5 {
		cmd := m.Command("sh", "-c", "trap '' HUP INT; echo; exec audit exec -- sh -c 'echo >&2; exit 7' 2>&1")
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		output, err := cmd.StdoutPipe()
		harness.Check(t, err)
		harness.Check(t, cmd.Start())
		_, err = output.Read(make([]byte, 1))
		harness.Check(t, err)
		for silent := true; silent; time.Sleep(100 * time.Microsecond) {
			harness.Check(t, errors.Join(unix.Kill(-cmd.Process.Pid, unix.SIGHUP), unix.Kill(-cmd.Process.Pid, unix.SIGINT)))
			n, _ := unix.Poll([]unix.PollFd{{Fd: int32(output.(*os.File).Fd()), Events: unix.POLLIN}}, 0)
			silent = n <= 0
		}
		if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 7 {
			t.Fatalf("the wrapper ended with %v", cmd.ProcessState)
		}
	}
}

func TestCtrlZDuringTheStartStopsTheJob(t *testing.T) {
	s := newShell(t, compile(t, "probe", probeSource), "audit exec --quiet --")
	began := time.Now()
	s.run("$W true")
	startTime := time.Since(began)
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		s.start("$W probe lines" + []string{"", " 2> >(:)"}[seed%2])
		// Until its exec, bash's child may still ignore the key.
		for s.Read(fmt.Sprintf("/proc/%d/comm", s.job())) != "audit\n" {
			time.Sleep(100 * time.Microsecond)
		}
		time.Sleep(time.Duration(random.Int64N(int64(startTime / 2))))
		s.press(ctrlZ)
		s.prompt(stoppedByTSTP)
		s.start("fg")
		s.expect("probe lines")
		s.reply("resumed")
		s.press(ctrlD)
		s.prompt(0)
	}
}
