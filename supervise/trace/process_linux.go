package trace

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"agentaudit/chain"
	"agentaudit/supervise/event"
)

// process is what the tracer knows of one. Forks are not watched: a process becomes known at its
// first watched call, or when its parent exits or goes on to another program.
type process struct {
	event.Process
	pidfd int
	ended bool // its Exit has been reported

	ownView      atomic.Bool // it may see other mounts or another root than we do
	ranProgram   atomic.Bool // it is more than a fork on its way to its first exec
	hiddenExec   atomic.Bool // it has made an exec that could not be read
	memory       atomic.Pointer[os.File]
	interrupting atomic.Uint64 // the signals whose handlers lack SA_RESTART
	debugged     atomic.Bool   // another tracer has claimed it
}

type thread struct {
	tid     int
	proc    string // /proc/TID
	process *process

	seized    atomic.Bool   // the restarter has dealt with it
	blocksOn  atomic.Uint64 // the name's address, if its last watched call opens something that can make it wait
	withdrawn atomic.Pointer[[6]uint64]
}

func procDir(tid int) string { return "/proc/" + strconv.Itoa(tid) }

// readProc reads a small file of /proc in one go.
func readProc(path string) ([]byte, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	var content [pageSize]byte
	n, err := unix.Read(fd, content[:])
	return bytes.Clone(content[:max(n, 0)]), err
}

// procField returns the number on a "Name:" line, or 0.
func procField(content []byte, name string, base int) int {
	_, rest, _ := bytes.Cut(content, []byte("\n"+name+":\t"))
	line, _, _ := bytes.Cut(rest, []byte("\n"))
	n, _ := strconv.ParseInt(string(line), base, 64)
	return int(n)
}

// lookUp returns the thread with this id, or nil if it cannot be found.
func (t *Tracer) lookUp(tid int) *thread {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.threadOf(tid)
}

func (t *Tracer) threadOf(tid int) *thread {
	if known := t.threads[tid]; known != nil && (tid == known.process.PID || known.alive()) {
		return known
	}
	pid, ppid := kinOf(tid)
	if pid == 0 {
		return nil
	}
	if pid != tid {
		leader := t.threadOf(pid)
		if leader == nil {
			return nil
		}
		t.sweepThreads()
		t.threads[tid] = &thread{tid: tid, proc: procDir(tid), process: leader.process}
	} else if _, err := t.add(pid, t.parentOf(pid, ppid)); err != nil {
		return nil
	}
	return t.threads[tid]
}

// kinOf returns the process to which a thread belongs and that one's parent, or zeros.
func kinOf(tid int) (pid, ppid int) {
	// A pidfd tells much sooner than /proc (Linux 6.13).
	if pidfd, err := unix.PidfdOpen(tid, unix.PIDFD_THREAD); err == nil {
		defer unix.Close(pidfd)
		if info := new(unix.PidfdInfo); ioctl(pidfd, unix.PIDFD_GET_INFO, info) == nil {
			return int(info.Tgid), int(info.Ppid)
		}
	}
	status, _ := readProc(procDir(tid) + "/status")
	return procField(status, "Tgid", 10), procField(status, "PPid", 10)
}

// alive tells a thread from a later one with the same id: the end of a thread is not watched.
func (th *thread) alive() bool {
	return !errors.Is(unix.Tgkill(th.process.PID, th.tid, 0), unix.ESRCH)
}

func (t *Tracer) sweepThreads() {
	if len(t.threads) > t.sweepAt {
		maps.DeleteFunc(t.threads, func(tid int, th *thread) bool { return tid != th.process.PID && !th.alive() })
		t.sweepAt = 2*len(t.threads) + 1024
	}
}

func (t *Tracer) parentOf(pid, ppid int) *process {
	if ppid == os.Getpid() {
		// An orphan whose parent was killed. Agents give each tool call a session of its own.
		session, _ := unix.Getsid(pid)
		return t.processes[session]
	}
	if ppid > 1 {
		if parent := t.threadOf(ppid); parent != nil {
			return parent.process
		}
	}
	return nil
}

func (t *Tracer) add(pid int, parent *process) (*process, error) {
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return nil, os.NewSyscallError("pidfd_open", err)
	}
	if err := unix.EpollCtl(t.exits, unix.EPOLL_CTL_ADD, pidfd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(pid)}); err != nil {
		_ = unix.Close(pidfd)
		return nil, os.NewSyscallError("epoll_ctl", err)
	}
	p := &process{Process: event.Process{PID: pid, Forked: true, Started: time.Now()}, pidfd: pidfd}
	proc := procDir(pid)
	if parent != nil {
		p.Program, p.Parent, p.CallID = parent.Program, &parent.Process, parent.CallID
		p.interrupting.Store(parent.interrupting.Load())
		p.ownView.Store(parent.ownView.Load())
	} else if t.root != nil {
		p.Program, _ = runningProgram(proc)
	}
	if root := placeOf(proc + "/root"); root != (place{}) {
		p.ownView.Store(root != t.ownRoot)
	}
	t.processes[pid], t.threads[pid] = p, &thread{tid: pid, proc: proc, process: p}
	return p, nil
}

// adoptChildren learns the caller's children while their descent can still be seen.
func (r *request) adoptChildren() {
	children, _ := readProc(r.thread.proc + "/task/" + strconv.Itoa(r.thread.tid) + "/children")
	if len(children) == 0 {
		return
	}
	r.tracer.mu.Lock()
	defer r.tracer.mu.Unlock()
	for field := range strings.FieldsSeq(string(children)) {
		if pid, err := strconv.Atoi(field); err == nil {
			r.tracer.threadOf(pid)
		}
	}
}

// runningProgram reads a program from /proc, once it runs.
func runningProgram(proc string) (event.Program, error) {
	exe, err := os.Readlink(proc + "/exe")
	if err != nil {
		return event.Program{}, errHidden
	}
	cwd, _ := os.Readlink(proc + "/cwd")
	line, _ := os.ReadFile(proc + "/cmdline")
	argv := strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00")
	return event.Program{Exe: exe, Argv: argv, Cwd: cwd, Invoked: filepath.Base(exe)}, nil
}

// Survivors reports the exits that are due, and returns the processes that still run.
func (t *Tracer) Survivors() []chain.Survivor {
	t.mu.Lock()
	defer t.mu.Unlock()
	var survivors []chain.Survivor
	for _, p := range t.processes {
		if t.collect(p); !p.ended {
			survivors = append(survivors, chain.Survivor{PID: p.PID, Name: p.Invoked})
		}
	}
	slices.SortFunc(survivors, func(a, b chain.Survivor) int { return cmp.Compare(a.PID, b.PID) })
	return survivors
}
