package wrapper

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// wakeInterval is how often SIGCONT is sent to an outer half that has not said it is awake. One is not
// enough: it may come just before the outer half stops.
const wakeInterval = 10 * time.Millisecond

// Monitor is the half in the sidecar. It never waits for a process: its caller does, and passes on what
// concerns the command.
type Monitor struct {
	Argv    []string // as given to [Run]
	Payload []byte

	outer, launcher link
	outerPID, pid   int
	name            string // the command's
	signals         signalState
	pty             bool
	standsForJob    bool // a group that the command leads takes the place of the outer half's
	displaced       int  // the pty's foreground group before the job went to the background

	speaking  sync.Mutex
	outbox    chan message
	awake     chan struct{}
	outerGone chan struct{}
	ended     atomic.Bool
	leftovers *leftovers
}

// Attach sets up the sidecar. Afterwards this process is in a session of its own, holds none of the
// caller's descriptors, has /dev/null for its standard streams, and outlasts SIGHUP, SIGINT, SIGQUIT
// and SIGTERM.
func Attach() (*Monitor, error) {
	h, err := readHandover()
	if err != nil {
		return nil, err
	}
	outerPID := os.Getppid()
	outerGroup, _ := unix.Getpgid(outerPID) // if it is gone, the link says so
	m := &Monitor{
		outer: h.link, signals: h.signals, outerPID: outerPID, pty: h.pty, standsForJob: h.pty || outerGroup == outerPID,
		outbox: make(chan message, 256), awake: make(chan struct{}, 1), outerGone: make(chan struct{}),
	}
	fds, err := inherited()
	if err != nil {
		return nil, err
	}
	if m.pid, m.launcher, err = launcher(); err != nil {
		return nil, fmt.Errorf("cannot start a process: %w", err)
	}
	if m.pty {
		// Were the command to lead the pty's session, its group would be orphaned and deaf to Ctrl-Z.
		_ = unix.Setpgid(m.pid, m.pid) // it waits for Start, unless it has been killed
		m.giveTerminal(m.pid)
	}
	detach()
	setup, err := m.outer.receive()
	if err != nil {
		return nil, fmt.Errorf("the wrapper is gone: %w", err)
	}
	if err := letGo(fds); err != nil {
		return nil, err
	}
	m.Argv, m.Payload = cutStrings(setup.body, setup.number)
	m.outbox <- message{kind: kindStarted, number: m.pid}
	go m.speak()
	go m.listen()
	return m, nil
}

// detach frees the sidecar from what the caller meant for the command.
func detach() {
	// Caught and dropped: were they ignored, our children would inherit that.
	catch(setOf(unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM), -1)
	nameProcess("audit")
	unix.Umask(0o077)
	for _, resource := range []int{unix.RLIMIT_FSIZE, unix.RLIMIT_CPU, unix.RLIMIT_DATA, unix.RLIMIT_AS} {
		var limit unix.Rlimit
		if unix.Getrlimit(resource, &limit) == nil && limit.Cur < limit.Max {
			_ = unix.Setrlimit(resource, &unix.Rlimit{Cur: limit.Max, Max: limit.Max})
		}
	}
}

// Notify passes on that the command has stopped, continued or ended.
func (m *Monitor) Notify(status syscall.WaitStatus) {
	if hasEnded(status) {
		m.ended.Store(true)
		m.explainEnd()
	}
	m.outbox <- message{kind: kindStatus, number: int(status)}
}

// Finish lets [Run] return, after Notify has told of the command's end. Unless the sidecar is staying
// for survivors, Run also waits for it to exit, so that the command's CPU time counts for the caller.
func (m *Monitor) Finish(report []byte, staying bool) {
	m.outbox <- message{kind: kindFinished, number: flag(staying), body: report}
}

// Fail makes [Run] return the report as its error, in place of Start and Finish.
func (m *Monitor) Fail(report string) {
	_ = unix.Shutdown(int(m.launcher), unix.SHUT_WR)
	m.outbox <- message{kind: kindFailed, body: []byte(report)}
}

// Close must come between Finish or Fail and the sidecar's exit. It waits until all has been delivered.
func (m *Monitor) Close() {
	<-m.outerGone
	if m.pty {
		m.giveTerminal(unix.Getpgrp()) // our exit hangs up on the foreground group
	}
	if m.leftovers != nil {
		m.leftovers.flush()
	}
}

// speak sends the outbox. Whatever follows a stop finds the outer half stopped too, unless a shell has
// continued the job.
func (m *Monitor) speak() {
	stopped := false
	for next := range m.outbox {
		if stopped {
			m.wake()
		}
		stopped = next.kind == kindStatus && hasStopped(syscall.WaitStatus(next.number))
		if stopped && len(m.outbox) > 0 {
			stopped = false // it is over already
			continue
		}
		m.tell(next)
	}
}

// wake returns when the outer half is awake.
func (m *Monitor) wake() {
	m.tell(message{kind: kindWaking}) // or, once awake, it would continue the command
	for {
		select {
		case <-m.awake:
			return
		case <-m.outerGone:
			return
		case <-time.After(wakeInterval):
			_ = unix.Kill(m.outerPID, unix.SIGCONT)
		}
	}
}

func (m *Monitor) tell(news message) {
	m.speaking.Lock()
	defer m.speaking.Unlock()
	m.outer.send(news)
}

func (m *Monitor) listen() {
	defer close(m.outerGone)
	for {
		request, err := m.outer.receive()
		if err != nil {
			break
		}
		switch sig := syscall.Signal(request.number); request.kind {
		case kindSignal:
			m.kill(m.pid, sig)
		case kindGroupSignal:
			// A command that is still in the outer half's group has had it.
			if m.standsForJob {
				m.kill(-m.pid, sig)
			}
		case kindBackground:
			// Now the kernel stops whatever reads the pty or changes its modes.
			m.displaced = m.giveTerminal(unix.Getpgrp())
		case kindForeground:
			m.giveTerminal(m.pid) // in case the displaced group is gone
			m.giveTerminal(m.displaced)
			if request.number != 0 {
				m.kill(-m.pid, unix.SIGCONT)
			}
			m.tell(message{kind: kindPromoted})
		case kindAwake:
			m.awake <- struct{}{}
		case kindTerminal:
			m.leftovers = relayLeftovers(request.files)
		}
	}
	// If the command still runs, the outer half was killed in its place, and took the pty along.
	m.kill(m.pid, unix.SIGKILL)
	if m.pty {
		m.kill(-m.pid, unix.SIGHUP)
		m.kill(-m.pid, unix.SIGCONT)
	}
}

func (m *Monitor) kill(target int, sig syscall.Signal) {
	if !m.ended.Load() {
		_ = unix.Kill(target, sig) // it may be ending, or lead no group
	}
}

// giveTerminal puts a group in the pty's foreground, and returns the one that was there.
func (m *Monitor) giveTerminal(group int) int {
	tty, err := openTerminal(controllingTerminal)
	if err != nil {
		return 0 // hung up
	}
	defer unix.Close(tty)
	previous := foregroundGroup(tty)
	_ = unix.IoctlSetPointerInt(tty, unix.TIOCSPGRP, group)
	return previous
}

func hasEnded(status syscall.WaitStatus) bool { return status.Exited() || status.Signaled() }

// hasStopped is WIFSTOPPED. The method Stopped takes SIGSTOP for a continuation on macOS.
func hasStopped(status syscall.WaitStatus) bool {
	return status&0xff == 0x7f && stopSignal(status) != unix.SIGCONT
}

func stopSignal(status syscall.WaitStatus) syscall.Signal { return syscall.Signal(status >> 8 & 0xff) }
