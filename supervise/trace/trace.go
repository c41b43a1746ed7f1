// Package trace turns the system calls of a process tree into events, through seccomp user
// notification. It needs no privilege. Each event comes before its call takes effect, so a handler
// can refuse or hold the call, and a record of it means "attempted".
//
// The tracing process must be the tree's parent: it becomes a subreaper, since Yama lets only
// ancestors read a process's memory, and it alone may wait for children.
package trace

import (
	"errors"
	"syscall"

	"agentaudit/supervise/event"
)

// Options says what a tracer watches.
type Options struct {
	// WatchesRead picks, by last path element and inode, the reads that are worth resolving and
	// reporting. Nil picks all. It is called concurrently.
	WatchesRead func(name string, file event.FileID) bool
	// Offline ties every network socket to loopback, and marks events as Outward.
	Offline bool
}

// Filter is what the command must be put under before its exec.
type Filter struct {
	Program         []byte // of struct sock_filter
	Flags           uint32
	NoNewPrivileges bool
}

// Handler decides an event. Calls to it are serial and hold up the tree, so it must be quick.
type Handler func(*event.Event) Verdict

// Verdict is a handler's answer. The zero value lets the call go on.
type Verdict struct {
	Errno   syscall.Errno  // the call fails with this
	Message string         // with Errno: a line for the process's stderr, unless that is a terminal
	Later   <-chan Verdict // the call, and no other, waits for this
}

// Feature is something that this machine offers a tracer, or lacks.
type Feature struct {
	Name    string
	Present bool
	Without string // what its absence costs
}

// Reap waits for every child until none is left. It reports each stop and end, and that the command
// with this pid has continued.
func Reap(command int, report func(pid int, status syscall.WaitStatus)) {
	for options := syscall.WUNTRACED; ; {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, options, nil)
		if errors.Is(err, syscall.EINTR) {
			continue
		} else if err != nil {
			return
		}
		// A tracer that asks who has continued takes that news from the real parent, so ask seldom.
		if pid == command && status.Stopped() && isJobStop(status.StopSignal()) {
			options |= syscall.WCONTINUED
		} else if pid == command && status.Continued() {
			options = syscall.WUNTRACED
		}
		report(pid, status)
	}
}

func isJobStop(signal syscall.Signal) bool {
	return signal == syscall.SIGSTOP || signal == syscall.SIGTSTP || signal == syscall.SIGTTIN || signal == syscall.SIGTTOU
}
