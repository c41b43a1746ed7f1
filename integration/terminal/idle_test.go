//go:build linux

package terminal_test

import (
	"fmt"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"agentaudit/integration/harness"
)

func TestAnIdleSessionSleeps(t *testing.T) {
	s := newShell(t, t.TempDir(), "audit exec --")
	s.start("$W sh -c 'echo ready; read x'")
	s.expect("ready\r\n")
	pids := harness.WithChildren(s.job())
	if len(pids) != 3 {
		t.Fatalf("want the wrapper, its witness and the supervisor, not %v", pids)
	}
	wakeUps := func() (sum int) {
		for _, pid := range pids {
			sum += harness.SumOf("voluntary_ctxt_switches", "/proc/"+pid+"/task/*/status")
		}
		return sum
	}
	harness.Until(t, "no thread wakes for three seconds", func() bool {
		before := wakeUps()
		time.Sleep(3 * time.Second)
		return before > 0 && wakeUps() == before
	})
}

// No shell is left to stop the job for reading, but its pty does not know that.
func TestAnOrphanedJobThatReadsDoesNotSpin(t *testing.T) {
	s := newShell(t, t.TempDir(), "audit exec --")
	open := s.gate("open")
	s.run("bash -i")
	s.start("$W sh -c 'echo $$ >pid; echo ready; read x <open; exec cat'")
	s.expect("ready\r\n")
	job, command := s.job(), s.pidIn("pid")
	s.press(ctrlZ)
	s.prompt(stoppedByTSTP)
	s.run("bg")
	harness.Until(t, "the command goes on", func() bool { return state(command) == "S" })
	s.run("exit")
	open()
	s.untilStopped(command)
	stops := func() int { return harness.SumOf("voluntary_ctxt_switches", fmt.Sprintf("/proc/%d/status", command)) }
	began, before := time.Now(), stops()
	time.Sleep(500 * time.Millisecond)
	if count, most := stops()-before, 20+int(time.Since(began)/(10*time.Millisecond)); count > most {
		t.Errorf("the command stopped %d times, and not at most %d", count, most)
	}
	s.kill(-job, unix.SIGKILL)
	s.untilGone(command)
}
