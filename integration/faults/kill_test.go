//go:build linux

package faults_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"agentaudit/chain"
	"agentaudit/integration/harness"
)

// atRandomMoments runs a fault once for each seed: for even seeds in the first moments of a session on
// an empty data folder, for odd ones in the midst of work.
func atRandomMoments(t *testing.T, fault func(s *session, pause func())) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			s := start(harness.New(t))
			fault(s, func() {
				if seed%2 == 1 {
					s.progress(1 + random.IntN(500))
				}
				time.Sleep(time.Duration(random.Int64N(int64(20 * time.Millisecond))))
			})
			s.Session("true") // the next session must not suffer, and leaves a store even if this one did not
			checkComplete(s.Machine)
		})
	}
}

func TestKilledWrapper(t *testing.T) {
	atRandomMoments(t, func(s *session, pause func()) {
		pause()
		// Stopped, it cannot start a supervisor between the look and the kill.
		harness.Check(s.T, s.cmd.Process.Signal(unix.SIGSTOP))
		_, err := unix.Wait4(s.cmd.Process.Pid, nil, unix.WUNTRACED, nil)
		harness.Check(s.T, err)
		children := harness.WithChildren(s.cmd.Process.Pid)[1:]
		harness.Check(s.T, s.cmd.Process.Kill())
		s.wait()
		for _, child := range children {
			pid, _ := strconv.Atoi(child)
			untilGone(s.T, pid)
		}
		if len(files(s.Machine)) > 0 {
			if ends := harness.Details[chain.SessionEnd](s.Machine); len(ends) != 1 || ends[0].Signal == "" {
				s.T.Errorf("the session should have ended by a signal: %+v", ends)
			}
			checkGaps(s.Machine, 0)
		}
	})
}

func TestKilledSupervisor(t *testing.T) {
	atRandomMoments(t, func(s *session, pause func()) {
		supervisor := s.find("the supervisor", s.supervisor)
		pause()
		harness.Check(s.T, unix.Kill(supervisor, unix.SIGKILL))
		if status := s.wait(); status != 125 {
			s.T.Errorf("status %d, not 125", status)
		}
		harness.Contains(s.T, s.Read(s.stderr), "the supervisor died")
		s.checkTerminal()
		if len(files(s.Machine)) > 0 {
			checkGaps(s.Machine, 1)
		}
	})
}

func TestKilledRecorder(t *testing.T) {
	atRandomMoments(t, func(s *session, pause func()) {
		for range 2 {
			recorder := s.find("a recorder", s.recorder)
			pause()
			harness.Check(s.T, unix.Kill(recorder, unix.SIGKILL))
			untilGone(s.T, recorder)
		}
		s.progress(100)
		s.finish()
		checkGaps(s.Machine, 0)
	})
}
