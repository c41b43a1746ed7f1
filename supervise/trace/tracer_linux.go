package trace

import (
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Tracer watches one command and all that it starts.
type Tracer struct {
	options  Options
	decoders []func(*request) // by call number
	listener listener
	exits    int // an epoll of pidfds, and of the listener's hang-up
	ownRoot  place
	uid      uint32
	restarts restarter
	done     chan struct{} // closed when no traced process is left

	waiting atomic.Int32  // workers ready for a call
	served  atomic.Uint64 // calls taken up
	watched atomic.Bool   // the watchdog is awake
	busy    chan struct{} // wakes the watchdog

	mu        sync.Mutex // guards what follows, and makes the handler's calls serial
	handle    Handler
	root      *process
	processes map[int]*process
	threads   map[int]*thread
	exiting   []exit
	sweepAt   int

	bound             map[string]int // offline: the unix sockets that the tree itself listens on, each with its bind's number
	binds, sweptBinds int
}

// New makes a tracer, and the filter for its command.
func New(options Options) (*Tracer, Filter, error) {
	t := &Tracer{
		options: options, ownRoot: placeOf("/"), uid: uint32(os.Geteuid()),
		done: make(chan struct{}), busy: make(chan struct{}, 1),
		processes: map[int]*process{}, threads: map[int]*thread{}, bound: map[string]int{},
	}
	calls := watchedCalls(options.Offline)
	for _, c := range calls {
		t.decoders = append(t.decoders, make([]func(*request), max(0, int(c.number)+1-len(t.decoders)))...)
		t.decoders[c.number] = c.decode
	}
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, Filter{}, os.NewSyscallError("prctl", err)
	}
	var err error
	if t.exits, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, Filter{}, os.NewSyscallError("epoll_create1", err)
	}
	filter, err := prepareFilter(buildFilter(calls))
	return t, filter, err
}

// Attach takes over the listener of the command with this pid.
func (t *Tracer) Attach(pid, fd int) (err error) {
	t.listener = listener(fd)
	defer func() {
		if err != nil {
			_ = unix.Close(int(t.listener)) // or the launcher's exec would wait for ever
		}
	}()
	_ = t.listener.wakeSynchronously() // older kernels are only slower
	if t.root, err = t.add(pid, nil); err != nil {
		return err
	}
	t.root.Root = true
	return unix.EpollCtl(t.exits, unix.EPOLL_CTL_ADD, int(t.listener), &unix.EpollEvent{})
}

// Run starts to serve the tree, and returns. It reports each change of the command's state.
func (t *Tracer) Run(handle Handler, report func(syscall.WaitStatus)) {
	t.handle = handle
	t.restarts.start(t, func(pid int, status syscall.WaitStatus) {
		if status.Exited() || status.Signaled() {
			t.reaped(pid, status)
		}
		if pid == t.root.PID {
			report(status)
		}
	})
	go t.watchExits()
	go t.watchdog()
	go t.serve()
}

// Wait returns when the last traced process is gone. Until then the tracer must live: without a
// listener, watched calls fail with ENOSYS.
func (t *Tracer) Wait() { <-t.done }

// Idle reports whether that has happened.
func (t *Tracer) Idle() bool { return t.listener.orphaned() }

// BlocksPrivilege reports whether setuid programs run without their privilege in a traced tree.
func BlocksPrivilege() bool { return !isAdmin() }

// turn is how long a worker runs without yielding. After 10 ms the runtime would preempt it, and then
// look again every 20 µs.
const turn = 8 * time.Millisecond

// serve answers calls. One worker is as fast as two, so a second exists only while one is stuck.
func (t *Tracer) serve() {
	r := &request{tracer: t}
	for yielded := time.Now(); t.waiting.CompareAndSwap(0, 1); {
		if time.Since(yielded) > turn {
			runtime.Gosched()
			yielded = time.Now()
		}
		err := t.listener.receive(&r.notification)
		t.served.Add(1)
		t.waiting.Store(0)
		if err != nil {
			if t.listener.orphaned() {
				t.waiting.Store(1) // nobody needs to take over
				return
			}
			continue // the caller was interrupted
		}
		if !t.watched.Load() && !t.watched.Swap(true) {
			t.busy <- struct{}{}
		}
		if r.serve() {
			r = &request{tracer: t}
		}
	}
}

// watchdog adds a worker when a call takes long to read, as on a stalled mount. It sleeps while
// the tree is idle.
func (t *Tracer) watchdog() {
	const patience = 50 * time.Millisecond
	for range t.busy {
		for {
			before := t.served.Load()
			time.Sleep(patience)
			if t.served.Load() != before {
				continue
			}
			if t.waiting.Load() == 0 {
				go t.serve()
				continue
			}
			t.watched.Store(false)
			if t.served.Load() == before || t.watched.Swap(true) {
				break
			}
		}
	}
}
