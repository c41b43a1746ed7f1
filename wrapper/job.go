package wrapper

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// promotionPatience is how long after a promotion a stop for using the pty counts as left over from
// before it. The kernel looks at the foreground group first, and signals later.
const promotionPatience = 2 * time.Second

// refusalInterval paces a background job that no shell could continue. It is continued whenever the
// pty has stopped it, and at once tries the pty again.
const refusalInterval = 50 * time.Millisecond

// job is the outer half. One loop on one thread does all of its work, and sleeps in poll.
type job struct {
	link     link
	signals  *receiver
	terminal *terminal // nil without a pty, and after a hang-up
	pty      bool

	command     *os.Process // nil until the sidecar has told
	failure     string      // why it was not run
	background  bool        // as the sidecar was last told
	promotions  int         // asked of the sidecar and not yet made: a key would go to the wrong group
	promotedAt  time.Time
	refusedAt   time.Time // the last stop for using the terminal
	stopAtStart bool      // Ctrl-Z came before the command
	stopAlone   bool      // the last SIGTSTP was sent to this process, not to its group
}

func (j *job) run() (Result, error) {
	for {
		fds := [...]unix.PollFd{{Fd: int32(j.signals.caught), Events: unix.POLLIN}, {Fd: int32(j.link), Events: unix.POLLIN}, {Fd: -1}, {Fd: -1}}
		timeout := forever
		if j.terminal != nil && j.command != nil && j.promotions == 0 {
			fds[2], fds[3], timeout = j.terminal.interests()
		}
		happened := poll(fds[:], timeout)
		switch {
		case fds[0].Revents != 0:
			j.forward(j.signals.take(0))
		case fds[1].Revents != 0:
			if result, over, err := j.hear(); over {
				return result, err
			}
		case happened:
			j.relay(fds[2].Revents, fds[3].Revents)
		}
	}
}

// hear acts on one message of the monitor.
func (j *job) hear() (result Result, over bool, err error) {
	m, err := j.link.receive()
	switch status := syscall.WaitStatus(m.number); {
	case err != nil:
		return Result{}, true, j.orphaned()
	case m.kind == kindFailed:
		return Result{}, true, errors.New(string(m.body))
	case m.kind == kindStarted:
		j.forward(j.signals.take(0))            // the witness knows at once of what came before the command
		j.command, _ = os.FindProcess(m.number) // never fails on Unix
		if j.stopAtStart {
			_ = j.command.Signal(unix.SIGTSTP)
		}
		if j.terminal != nil {
			j.terminal.commandGroup = m.number
		}
	case m.kind == kindNotRun:
		j.failure = string(m.body)
	case m.kind == kindPromoted:
		j.promotions, j.promotedAt = j.promotions-1, time.Now()
	case m.kind == kindWaking: // commandWaits has seen it
	case hasEnded(status):
		return j.finish(status), true, nil
	case hasStopped(status):
		j.stop(stopSignal(status))
		j.link.send(message{kind: kindAwake})
	}
	return Result{}, false, nil
}

func (j *job) forward(got arrivals) {
	if got.all().has(unix.SIGCONT) {
		j.claimTerminal(false)
		if j.pty && got.direct.has(unix.SIGCONT) { // Ctrl-Z has stopped the command's children too
			got.direct, got.group = got.direct&^setOf(unix.SIGCONT), got.group|setOf(unix.SIGCONT)
		}
	}
	for _, sig := range got.all().inOrder() {
		if sig == unix.SIGTSTP {
			j.stopAlone = got.direct.has(sig)
		}
		switch {
		case j.command == nil && stopOrGo().has(sig):
			j.stopAtStart = sig == unix.SIGTSTP // our group may have had it before the command was in it
		case sig == unix.SIGWINCH && j.terminal != nil && j.terminal.resize():
			// The pty sends its own.
		case got.group.has(sig):
			j.link.send(message{kind: kindGroupSignal, number: int(sig)})
		case j.command != nil && !j.pty:
			_ = j.command.Signal(sig) // through the sidecar, it could be overtaken by the shell's signal to the group
		default:
			j.link.send(message{kind: kindSignal, number: int(sig)})
		}
	}
}

func (j *job) relay(user, master int16) {
	if user&(unix.POLLHUP|unix.POLLERR|unix.POLLNVAL) != 0 {
		j.terminal.close() // and so the command's terminal hangs up too
		j.terminal = nil
		return
	}
	if user&unix.POLLIN != 0 {
		if !j.terminal.held {
			j.claimTerminal(true)
		} else if typed, err := j.terminal.readKeys(); err != nil {
			j.claimTerminal(true)
		} else {
			// A raw terminal does not tell the script or make that started us.
			for _, sig := range typed.inOrder() {
				_ = unix.Kill(0, sig)
				j.forward(j.signals.take(setOf(sig)))
			}
		}
	}
	j.terminal.transfer(master&unix.POLLIN != 0)
}

// claimTerminal takes the user's terminal if the job is in the foreground, and puts the command in
// the same position on the pty. Bash's fg sends no SIGCONT to a running job, so we may notice late, when
// the pty has already stopped the command for using it.
func (j *job) claimTerminal(late bool) {
	if j.terminal == nil || j.terminal.claim() != j.background {
		return
	}
	if j.background = !j.background; j.background {
		j.link.send(message{kind: kindBackground})
	} else {
		j.link.send(message{kind: kindForeground, number: flag(late)})
		j.promotions++
	}
}

// stop follows the command into a stop, and returns when that is over.
func (j *job) stop(sig syscall.Signal) {
	refused := sig == unix.SIGTTIN || sig == unix.SIGTTOU
	if refused {
		time.Sleep(time.Until(j.refusedAt.Add(refusalInterval)))
		j.refusedAt = time.Now()
	}
	j.forward(j.signals.take(0)) // while the witness still has the signal that stopped the command
	if running(j.command.Pid) {
		return // old news: we were stopped and continued with it
	}
	if refused {
		if j.claimTerminal(true); j.promotions > 0 {
			return
		}
		if !j.background && time.Since(j.promotedAt) < promotionPatience {
			j.promotedAt = time.Time{} // a second one is the command's own doing
			j.link.send(message{kind: kindGroupSignal, number: int(unix.SIGCONT)})
			return
		}
	}
	if j.terminal != nil {
		j.terminal.release(false)
	}
	// What the pty sends to the command's group, the user's terminal would have sent to ours.
	suffer(sig, j.pty && sig != unix.SIGSTOP && !j.stopAlone)
	j.stopAlone = false
	j.resume()
}

// resume lets the command go on after our own stop. That may have been none: the kernel discards stop
// signals for a group that no shell could continue.
func (j *job) resume() {
	got := j.signals.takeOnWaking()
	for j.commandWaits() {
		if !got.all().has(unix.SIGTSTP) {
			got.direct |= setOf(unix.SIGCONT) &^ got.group
			break
		}
		// The job was stopped again before the command could go on.
		j.forward(arrivals{got.direct &^ stopOrGo(), got.group &^ stopOrGo()})
		suffer(unix.SIGTSTP, false)
		got = j.signals.takeOnWaking()
	}
	j.claimTerminal(false)
	j.forward(got)
}

// commandWaits reports whether the command is still in the stop that we have followed. If it has stopped
// anew, kindWaking is on the link.
func (j *job) commandWaits() bool {
	return !running(j.command.Pid) && !ready(int(j.link), unix.POLLIN, 0)
}

// finish gives the terminal back at once, and then waits for the report.
func (j *job) finish(status syscall.WaitStatus) Result {
	if j.terminal != nil {
		j.terminal.release(status.Exited())
		if files := j.terminal.abandon(); files != nil {
			j.link.send(message{kind: kindTerminal, files: files})
		}
	}
	j.signals.dismissWitness()
	finished, err := j.link.receive()
	for err == nil && finished.kind != kindFinished { // the status is right even with no report
		finished, err = j.link.receive()
	}
	j.link.close()
	if finished.number == 0 {
		reap(j.signals.sidecar)
	}
	return Result{status, j.failure, finished.body}
}

// orphaned deals with the sidecar's death before the command's end.
func (j *job) orphaned() error {
	status := reap(j.signals.sidecar)
	if j.command != nil {
		_ = j.command.Kill() // its watched calls would all fail from now on
	}
	cause := fmt.Sprintf("exit status %d", status.ExitStatus())
	if status.Signaled() {
		cause = status.Signal().String()
	}
	return fmt.Errorf("the supervisor died (%s), and the command cannot run without it", cause)
}

func (j *job) close() {
	if j.terminal != nil {
		j.terminal.release(false)
		j.terminal.close()
	}
	if j.signals != nil {
		j.signals.dismissWitness()
	}
	j.link.close()
}
