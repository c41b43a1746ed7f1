package trace

import (
	"bytes"
	"errors"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"agentaudit/chain"
	"agentaudit/supervise/event"
)

// exitGroup notes an orderly exit. Reporting it is left to the pidfd's watcher, which runs beside
// the tree, unless another event must come after it first.
func (r *request) exitGroup() {
	r.adoptChildren()
	r.tracer.mu.Lock()
	defer r.tracer.mu.Unlock()
	r.tracer.exiting = append(r.tracer.exiting, exit{r.process, r.int(0) & 0xff})
}

type exit struct {
	process *process
	code    int
}

// reportExits reports the exits noted so far. The lock is held.
func (t *Tracer) reportExits() {
	for _, e := range t.exiting {
		t.end(e.process, chain.Status{ExitCode: new(e.code)})
	}
	t.exiting = nil
}

// end reports a process's exit, once. The lock is held.
func (t *Tracer) end(p *process, status chain.Status) {
	if !p.ended {
		p.ended = true
		t.handle(&event.Event{Kind: event.Exit, Process: &p.Process, Status: status})
	}
}

// reaped takes the status of a process that we waited for.
func (t *Tracer) reaped(pid int, status syscall.WaitStatus) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reportExits()
	if p := t.processes[pid]; p != nil {
		t.end(p, Status(status))
	}
}

// watchExits notices the processes that die without a call, and the end of the whole tree.
func (t *Tracer) watchExits() {
	defer close(t.done)
	ready := make([]unix.EpollEvent, 64)
	for {
		n, _ := unix.EpollWait(t.exits, ready, -1)
		for _, e := range ready[:max(n, 0)] {
			if e.Fd == 0 && e.Events&unix.EPOLLHUP != 0 {
				t.lastExits()
				return
			}
			t.mu.Lock()
			if p := t.processes[int(e.Fd)]; p != nil {
				t.collect(p)
			}
			t.mu.Unlock()
		}
	}
}

// lastExits waits out the moment between the last processes leaving the filter and being dead, so
// that the handler is never called after [Tracer.Wait] has returned.
func (t *Tracer) lastExits() {
	for len(t.Survivors()) > 0 {
		time.Sleep(time.Millisecond)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.handle = func(*event.Event) Verdict { return Verdict{} } // a worker may still hold a killed caller's call
}

// collect forgets a process if it is dead. The lock is held.
func (t *Tracer) collect(p *process) {
	t.reportExits()
	if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(p.pidfd), Events: unix.POLLIN}}, 0); n <= 0 {
		return
	}
	if !p.ended {
		if status, known := p.finalStatus(); known {
			t.end(p, Status(status))
		} else if p.Root {
			// Its status is on its way from wait4.
			_ = unix.EpollCtl(t.exits, unix.EPOLL_CTL_DEL, p.pidfd, nil)
			return
		} else {
			t.end(p, chain.Status{})
		}
	}
	// Closing alone would not do while a child that we are starting holds a copy.
	_ = unix.EpollCtl(t.exits, unix.EPOLL_CTL_DEL, p.pidfd, nil)
	_ = unix.Close(p.pidfd)
	p.dropMemory()
	delete(t.processes, p.PID)
	delete(t.threads, p.PID)
}

// finalStatus asks /proc, which knows until the parent has waited, and then the pidfd, which knows
// afterwards (Linux 6.15).
func (p *process) finalStatus() (syscall.WaitStatus, bool) {
	stat, _ := readProc(procDir(p.PID) + "/stat")
	if status, err := exitInfo(p.pidfd); err == nil {
		return status, true
	}
	const exitCodeField = 49 // counted from the state, which follows the name
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= exitCodeField || !bytes.ContainsAny(fields[0], "ZX") { // X while its parent is reaping it
		return 0, false
	}
	// 0 is also what we are shown of a process that is not dumpable.
	status, _ := strconv.Atoi(string(fields[exitCodeField]))
	return syscall.WaitStatus(status), status != 0
}

func exitInfo(pidfd int) (syscall.WaitStatus, error) {
	info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
	if err := ioctl(pidfd, unix.PIDFD_GET_INFO, &info); err != nil {
		return 0, err
	}
	if info.Mask&unix.PIDFD_INFO_EXIT == 0 {
		return 0, errors.New("not reaped yet")
	}
	return syscall.WaitStatus(info.Exit_code), nil
}
