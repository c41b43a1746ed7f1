package trace

import (
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"agentaudit/supervise/event"
)

// request is one waiting call. Reading it takes no lock, since that can touch a slow file system.
type request struct {
	notification
	tracer  *Tracer
	thread  *thread
	process *process
	events  []event.Event
	// perform, if set, answers an allowed call in place of the kernel. It may block.
	perform func()
	// calm marks a sigaction that gives no cause to seize the caller yet.
	calm    bool
	scratch [unix.PathMax]byte
}

// int returns an argument that is a C int.
func (r *request) int(position int) int { return int(int32(r.args[position])) }

func (r *request) emit(ev event.Event) {
	ev.Process, ev.Thread = &r.process.Process, r.thread.tid
	r.events = append(r.events, ev)
}

// unseen reports a call that could not be read.
func (r *request) unseen(err error, changes bool) {
	var reason string
	switch {
	case isHarmless(err):
		return
	case errors.Is(err, errHidden):
		reason = "it is not dumpable or uses secret memory, so the arguments of its calls cannot be read"
	case errors.Is(err, errTooDeep):
		reason = "it works in a folder whose path is too long for the kernel to tell"
	default:
		reason = "a call's file could not be looked up: " + err.Error()
	}
	r.emit(event.Event{Kind: event.Blind, Changes: changes, Reason: reason})
}

// isHarmless reports whether an error in reading a call means that the call itself will fail, or concerns no file.
func isHarmless(err error) bool {
	return slices.Contains([]error{nil, errNoFile, unix.ENOENT, unix.ENOTDIR, unix.EFAULT, unix.ENAMETOOLONG, unix.ELOOP, unix.E2BIG}, err)
}

// serve reads the call, has it decided and answers it. It reports whether the request is still in use.
func (r *request) serve() (kept bool) {
	t := r.tracer
	r.events, r.perform, r.calm = r.events[:0], nil, false
	if r.thread = t.lookUp(int(r.tid)); r.thread == nil {
		t.lost(r)
		return false
	}
	r.process = r.thread.process
	r.thread.blocksOn.Store(0)
	if r.process.hiddenExec.Load() && r.process.hiddenExec.Swap(false) {
		r.revealExec()
	}
	if r.arch != nativeArch || r.number&x32Bit != 0 {
		r.emit(event.Event{Kind: event.Blind, Changes: true, Outward: t.options.Offline, Reason: "it makes 32-bit system calls, which are not decoded"})
	} else {
		t.decoders[r.number](r)
	}
	if len(r.events) > 0 && !t.listener.waiting(r.id) {
		return false
	}
	if verdict := r.decide(); verdict.Later != nil || verdict.Errno != 0 || r.perform != nil || r.needsRestarts() {
		go r.finish(verdict)
		return true
	}
	r.proceed()
	return false
}

// decide hands the events to the handler until one is refused or held.
func (r *request) decide() Verdict {
	if len(r.events) == 0 {
		return Verdict{}
	}
	r.tracer.mu.Lock()
	defer r.tracer.mu.Unlock()
	r.tracer.reportExits()
	for i := range r.events {
		if verdict := r.tracer.handle(&r.events[i]); verdict.Later != nil || verdict.Errno != 0 {
			r.events = r.events[i:]
			return verdict
		}
		r.allowed(&r.events[i])
	}
	return Verdict{}
}

// allowed applies an event that the kernel is about to carry out. The tracer's lock is held.
func (r *request) allowed(ev *event.Event) {
	if ev.Kind == event.Exec {
		r.process.Program, r.process.Forked = ev.Program, false
		r.process.dropMemory() // it is that of the old program
	} else if ev.Kind == event.Write && !ev.Fails() && r.tracer.options.Offline {
		r.tracer.followName(ev)
	}
}

// finish is the part of serve that may wait.
func (r *request) finish(verdict Verdict) {
	for verdict.Later != nil {
		if verdict = <-verdict.Later; verdict.Errno == 0 {
			r.tracer.mu.Lock()
			r.allowed(&r.events[0])
			r.tracer.mu.Unlock()
			r.events = r.events[1:]
			verdict = r.decide()
		}
	}
	if r.needsRestarts() {
		r.tracer.restarts.seize(r.thread)
	}
	switch {
	case verdict.Errno != 0:
		r.explain(verdict.Message)
		r.tracer.listener.answer(r.id, 0, verdict.Errno)
	case r.perform != nil:
		r.perform()
	default:
		r.proceed()
	}
}

func (r *request) proceed() {
	// Before Linux 5.19 a signal can withdraw a call that was already decided; it then comes again.
	if !r.tracer.listener.proceed(r.id) && r.isExec() {
		r.thread.withdrawn.Store(new(r.args))
	}
}

// explain writes a line to the caller's stderr. A terminal belongs to the agent, and gets nothing.
func (r *request) explain(message string) {
	if message == "" {
		return
	}
	if stderr, err := r.borrow(unix.Stderr); err == nil {
		defer unix.Close(stderr)
		if !term.IsTerminal(stderr) {
			_, _ = unix.Write(stderr, []byte(message+"\n"))
		}
	}
}

// borrow returns our own descriptor for one of the caller's open files.
func (r *request) borrow(fd int) (int, error) {
	pidfd, err := unix.PidfdOpen(r.process.PID, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(pidfd)
	if !r.tracer.listener.waiting(r.id) {
		return 0, os.ErrProcessDone
	}
	return unix.PidfdGetfd(pidfd, fd, 0)
}

// lost answers a caller that /proc does not show. Mostly it has just been killed.
func (t *Tracer) lost(r *request) {
	if !t.listener.waiting(r.id) {
		return
	}
	t.mu.Lock()
	verdict := t.handle(&event.Event{
		Kind: event.Blind, Process: &event.Process{PID: int(r.tid), Forked: true}, Changes: true, Outward: t.options.Offline,
		Reason: "/proc does not show it, or the supervisor has no descriptor left for it",
	})
	t.mu.Unlock()
	if verdict.Errno != 0 {
		t.listener.answer(r.id, 0, verdict.Errno)
	} else {
		t.listener.proceed(r.id)
	}
}
