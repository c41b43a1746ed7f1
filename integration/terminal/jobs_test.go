//go:build linux

package terminal_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"agentaudit/integration/harness"
)

const (
	stoppedByTSTP = 128 + int(unix.SIGTSTP)
	firstRealTime = syscall.Signal(34)
	lastRealTime  = syscall.Signal(64)
)

// placements put a command behind a pty, and on the user's own terminal.
func placements(name string, play func(s *shell, suffix string)) []scene {
	return []scene{
		{name, func(s *shell) { play(s, "") }},
		{name + " with no pty", func(s *shell) { play(s, " 2> >(:)") }},
	}
}

// foreground continues the last job.
func (s *shell) foreground() {
	s.T.Helper()
	s.start("fg")
	s.expect("\r\n")
}

// reply types a line for "probe lines". A wrapper that is just waking up may echo it a second time.
func (s *shell) reply(line string) {
	s.T.Helper()
	s.unseen(func() { s.answer(line, "read ["+line+"]\r\n") })
}

func TestJobControl(t *testing.T) {
	scenes := []scene{
		{"Ctrl-Z stops a script too", func(s *shell) {
			s.start(`bash -c '$W probe lines; echo after'`)
			s.expect("ready\r\n")
			s.press(ctrlZ)
			s.prompt(stoppedByTSTP)
			s.foreground()
			s.reply("again")
			s.press(ctrlD)
			harness.Contains(s.T, s.prompt(0), "after")
		}},
		{"an editor suspends itself and its script", func(s *shell) {
			s.start(`bash -c '$W probe editor; echo after'`)
			s.expect("ready")
			s.press(ctrlC + ctrlZ)
			s.expect("key 3;key 26;")
			s.press("z")
			s.prompt(stoppedByTSTP)
			s.foreground()
			s.expect("key 122;")
			s.press("q")
			harness.Contains(s.T, s.prompt(0), "after")
		}},
		{"Ctrl-Z where no shell could continue", func(s *shell) {
			s.start("exec $W probe lines")
			s.expect("ready\r\n")
			s.press(ctrlZ)
			s.expect("^Z")
			s.reply("still here")
		}},
		{"bg, then fg of the running job", func(s *shell) {
			first, second := s.gate("first"), s.gate("second")
			s.start("$W sh -c 'echo one; read x <first; echo two; read x <second; probe polled-lines'")
			s.expect("one\r\n")
			s.press(ctrlZ)
			s.prompt(stoppedByTSTP)
			s.run("bg")
			first()
			s.expect("two\r\n")
			s.run("echo the shell has the keys", "the shell has the keys")
			s.foreground()
			s.untilForeground()
			second()
			s.expect("ready\r\n")
			s.reply("mine")
			s.press(ctrlD)
			s.prompt(0)
		}},
		{"reading in the background stops the job", func(s *shell) {
			s.start("$W probe lines")
			s.expect("ready\r\n")
			job := s.job()
			s.press(ctrlZ)
			s.prompt(stoppedByTSTP)
			s.unseen(func() {
				s.start("bg; wait %1")
				s.prompt(128 + int(unix.SIGTTIN))
				s.untilStopped(job)
				s.foreground()
			})
			s.reply("mine")
			s.press(ctrlD)
			s.prompt(0)
		}},
		{"a resize while stopped", func(s *shell) {
			s.start("$W sh -c 'echo ready; read x; stty size'")
			s.expect("ready\r\n")
			s.press(ctrlZ)
			s.prompt(stoppedByTSTP)
			s.run("stty rows 44")
			s.foreground()
			s.unseen(func() { s.answer("", "44 400") })
			s.prompt(0)
		}},
		{"a shell with jobs of its own", func(s *shell) {
			s.unseen(func() { s.run("$W bash -i") })
			s.start("probe lines")
			s.expect("ready\r\n")
			s.press(ctrlZ)
			s.prompt(stoppedByTSTP)
			s.fail(128+int(unix.SIGSTOP), "suspend")
			s.foreground()
			s.prompt(0)
			s.foreground()
			s.reply("inner")
			s.press(ctrlC)
			s.prompt(130)
			s.fail(5, "exit 5")
		}},
		{"background-start", func(s *shell) {
			open, end := s.gate("open"), s.gate("end")
			s.run("$W sh -c 'cat open; echo printed; cat end; exit 3' &")
			open()
			s.expect("printed\r\n")
			s.run("echo keys", "keys")
			s.start("wait $!")
			end()
			s.prompt(3)
		}},
		{"ctrl-c-ends-script", func(s *shell) {
			s.start(`bash -c '$W probe lines; echo went on'`)
			s.expect("ready\r\n")
			s.unseen(func() {
				s.press(ctrlC)
				if strings.Contains(s.prompt(130), "went on") {
					s.T.Error("the script went on")
				}
			})
		}},
	}
	scenes = append(scenes, placements("ctrl-z-fg", func(s *shell, suffix string) {
		s.start("$W sh -c 'echo $$ >pid; exec probe lines'" + suffix)
		s.expect("ready\r\n")
		for round := range 5 {
			s.press(ctrlZ)
			s.prompt(stoppedByTSTP)
			s.untilStopped(s.pidIn("pid"))
			s.run("jobs", "Stopped")
			s.foreground()
			s.reply(fmt.Sprint("round ", round))
		}
		s.press(ctrlD)
		s.prompt(0)
	})...)
	scenes = append(scenes, placements("self-stop", func(s *shell, suffix string) {
		s.fail(128+int(unix.SIGSTOP), "$W sh -c 'kill -STOP $$; kill -STOP $$; echo resumed'"+suffix)
		s.fail(128+int(unix.SIGSTOP), "fg")
		s.run("fg", "resumed\r\n")
	})...)
	scenes = append(scenes, placements("a stopped command is continued or killed from elsewhere", func(s *shell, suffix string) {
		s.fail(128+int(unix.SIGSTOP), "$W sh -c 'echo $$ >pid; kill -STOP $$; echo $((6*7)); exec sleep 1000'"+suffix)
		s.run("jobs -p >job")
		command, job := s.pidIn("pid"), s.pidIn("job")
		s.kill(command, unix.SIGCONT)
		s.expect("42\r\n")
		harness.Until(s.T, "the job runs", func() bool { return state(job) == "S" })
		s.kill(command, unix.SIGSTOP)
		s.untilStopped(job)
		s.kill(command, unix.SIGKILL)
		s.untilGone(job)
	})...)
	scenes = append(scenes, placements("kill of a stopped job", func(s *shell, suffix string) {
		s.start("$W sh -c 'sleep 1000 & echo $! >child; probe lines'" + suffix)
		s.expect("ready\r\n")
		job := s.job()
		s.press(ctrlZ)
		s.prompt(stoppedByTSTP)
		s.unseen(func() { s.run("kill %1") })
		s.untilGone(job)
		s.untilGone(s.pidIn("child"))
	})...)
	compare(t, compile(t, "probe", probeSource), scenes)
}

// In the kernel SIGTSTP and SIGCONT cancel each other, so a wrapper that is waking up may see only one.
func TestTheLastOfStopAndContinueHolds(t *testing.T) {
	play := func(sign int) func(*shell, string) {
		return func(s *shell, suffix string) {
			s.start("$W sh -c 'echo $$ >pid; echo ready; exec sleep 1000'" + suffix)
			s.expect("ready\r\n")
			job, command := s.job(), s.pidIn("pid")
			s.press(ctrlZ)
			s.prompt(stoppedByTSTP)
			for seed := range uint64(40) {
				random := rand.New(rand.NewPCG(seed, 0))
				if random.IntN(2) == 0 {
					s.kill(-job, unix.SIGTSTP) // for a stopped job it counts for nothing
				}
				s.kill(sign*job, unix.SIGCONT)
				if random.IntN(4) == 0 {
					harness.Until(s.T, fmt.Sprint("the job goes on, with seed ", seed), func() bool { return state(job)+state(command) == "SS" })
				}
				for began, pause := time.Now(), time.Microsecond<<random.IntN(10); time.Since(began) < pause; {
					runtime.Gosched() // a sleep takes too long
				}
				s.kill(sign*job, unix.SIGTSTP)
				harness.Until(s.T, fmt.Sprint("the job stops, with seed ", seed), func() bool { return isStopped(job) && isStopped(command) })
			}
			s.kill(-job, unix.SIGKILL)
			s.untilGone(command)
		}
	}
	compare(t, t.TempDir(), append(placements("to the process", play(1)), placements("to the group", play(-1))...))
}

func (s *shell) untilForeground() {
	s.T.Helper()
	harness.Until(s.T, "the shell gives up the terminal", func() bool { return s.job() != s.pid })
}

// receive runs "probe signals" while signals are sent. The screen shows each one that it gets.
func (s *shell) receive(suffix string, send func(job int)) {
	s.start("$W probe signals" + suffix)
	s.expect("ready\r\n")
	job := s.job()
	send(job)
	s.kill(job, lastRealTime)
	if rest := s.prompt(0); strings.Contains(rest, "got") {
		s.T.Errorf("wrapped=%t: more came: %q", s.wrapped, rest)
	}
}

func TestSignals(t *testing.T) {
	sendEach := func(s *shell, target int) {
		for _, sig := range []syscall.Signal{
			unix.SIGTERM, unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGPIPE,
			unix.SIGABRT, unix.SIGSEGV, unix.SIGPROF, unix.SIGWINCH, unix.SIGTSTP, unix.SIGCONT, unix.SIGTERM,
		} {
			s.kill(target, sig)
			s.expect("got " + strings.TrimPrefix(unix.SignalName(sig), "SIG") + "\r\n")
		}
		s.kill(target, firstRealTime)
		s.expect("got RTMIN\r\n")
	}
	scenes := []scene{{"death-by-signal", func(s *shell) {
		// Only a death by signal, not a status of 128+N, makes bash name the signal.
		for sig, report := range []string{unix.SIGHUP: "Hangup", unix.SIGQUIT: "Quit", unix.SIGABRT: "Aborted", unix.SIGKILL: "Killed",
			unix.SIGUSR1: "User defined signal 1", unix.SIGSEGV: "Segmentation fault", unix.SIGTERM: "Terminated", firstRealTime: "signal"} {
			if report != "" {
				harness.Contains(s.T, s.fail(128+sig, fmt.Sprintf("$W sh -c 'kill -%d $$'", sig)), report)
			}
		}
	}}}
	for _, more := range [][]scene{
		placements("signals-forwarded", func(s *shell, suffix string) { s.receive(suffix, func(job int) { sendEach(s, job) }) }),
		placements("signals to the group come once", func(s *shell, suffix string) { s.receive(suffix, func(job int) { sendEach(s, -job) }) }),
		placements("ctrl-c-once", func(s *shell, suffix string) {
			s.receive(suffix, func(int) {
				for range 5 {
					s.press(ctrlC)
					s.expect("got INT\r\n")
					s.press(ctrlBackslash)
					s.expect("got QUIT\r\n")
				}
			})
			// The echo of a key and the answer to its signal race each other.
			s.kept = strings.NewReplacer("^C", "", `^\`, "").Replace(s.kept)
		}),
		placements("kill -9 ends the command", func(s *shell, suffix string) {
			s.start("$W sh -c 'echo $$ >pid; exec probe signals'" + suffix)
			s.expect("ready\r\n")
			s.kill(s.job(), unix.SIGKILL)
			s.unseen(func() { s.prompt(137) })
			s.untilGone(s.pidIn("pid"))
		}),
		placements("a closed window hangs up", func(s *shell, suffix string) {
			s.Write("child.sh", "echo $$ >child; echo ready; exec sleep 1000") // until its exec, a child has the trap too
			s.start(`$W sh -c 'trap "echo HUP >got" HUP; sh child.sh & wait'` + suffix)
			s.expect("ready\r\n")
			job := s.job()
			harness.Check(s.T, s.master.Close())
			s.untilWritten("got")
			s.untilGone(s.pidIn("child"))
			s.untilGone(job)
		}),
		placements("a closed window ends the input of a command that ignores SIGHUP", func(s *shell, suffix string) {
			s.start(`$W sh -c 'trap "" HUP; echo ready; cat; yes; echo ended >got'` + suffix)
			s.expect("ready\r\n")
			harness.Check(s.T, s.master.Close())
			s.untilWritten("got")
		}),
		placements("Ctrl-C reaches a command that makes its own group", func(s *shell, suffix string) {
			s.start("$W timeout 1000 sh -c 'echo ready; exec sleep 1000'" + suffix)
			s.expect("ready\r\n")
			s.press(ctrlC)
			s.unseen(func() { s.prompt(130) })
		}),
	} {
		scenes = append(scenes, more...)
	}
	compare(t, compile(t, "probe", probeSource), scenes)
}
