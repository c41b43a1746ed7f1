package trace

import (
	"cmp"
	"strconv"

	"golang.org/x/sys/unix"

	"agentaudit/supervise/event"
)

// signals decodes a call that sends the signal at this position to the pid in its first argument.
func signals(position int) func(*request) {
	return func(r *request) { r.control(r.int(0), r.int(position)) }
}

// control reports an attempt on a process outside the tree, or on a group.
func (r *request) control(target, signal int) {
	if target == 0 {
		group, _ := unix.Getpgid(r.process.PID)
		target = -group
	}
	r.tracer.mu.Lock()
	_, traced := r.tracer.processes[target]
	r.tracer.mu.Unlock()
	// From a pid namespace of its own, a process can name nothing outside it.
	if !traced && r.shares("pid") {
		r.emit(event.Event{Kind: event.Control, Target: leaderOf(target), Signal: signal})
	}
}

// leaderOf returns the process to which a thread belongs: a signal to any thread can end them all.
func leaderOf(tid int) int {
	pid, _ := kinOf(tid)
	return cmp.Or(pid, tid)
}

func (r *request) controlByPidfd(signal int) {
	fd := strconv.Itoa(r.int(0))
	info, _ := readProc(r.thread.proc + "/fdinfo/" + fd)
	target := procField(info, "Pid", 10)
	if target == 0 { // a descriptor of /proc/PID serves too
		folder, _ := r.readLink(r.thread.proc + "/fd/" + fd)
		target = procOwner(folder)
	}
	if target > 0 {
		r.control(target, signal)
	}
}

// ptrace makes way for a debugger: a thread can have only one tracer.
func (r *request) ptrace() {
	restarts := &r.tracer.restarts
	if r.int(0) == unix.PTRACE_TRACEME {
		r.process.debugged.Store(true)
		r.perform = func() {
			// The caller can be let go only at a stop, which it reaches by making the call anew.
			if len(restarts.release(func(th *thread) bool { return th == r.thread })) > 0 {
				r.tracer.listener.answer(r.id, 0, errRestartAlways)
			} else {
				r.proceed()
			}
		}
		return
	}
	target := r.int(1)
	r.control(target, 0)
	claimed := r.claimedBy(target)
	r.perform = func() {
		restarts.await(restarts.release(claimed))
		r.proceed()
	}
}

// claimedBy marks the process that the caller is about to debug, and picks its threads.
func (r *request) claimedBy(target int) func(*thread) bool {
	if !r.shares("pid") {
		// The number means nothing to us, so everything in that namespace may be meant.
		namespace := placeOf(r.thread.proc + "/ns/pid")
		return func(th *thread) bool { return placeOf(th.proc+"/ns/pid") == namespace }
	}
	pid := leaderOf(target)
	r.tracer.mu.Lock()
	defer r.tracer.mu.Unlock()
	if p := r.tracer.processes[pid]; p != nil {
		p.debugged.Store(true)
	}
	return func(th *thread) bool { return th.process.PID == pid }
}
