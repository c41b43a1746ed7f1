package wrapper

import (
	"bytes"
	"errors"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// ptyCapacity is more than any pty holds. It ends a drain that a talkative survivor would keep going.
const ptyCapacity = 256 << 10

// turn is how long a flood of output runs without yielding. After 10 ms the runtime would preempt it,
// and then look again every 20 µs, which takes a fifth of the relay's processor time.
const turn = 8 * time.Millisecond

// screen carries output from the pty's master to the user's terminal. Both are non-blocking.
type screen struct {
	user, master int
	buffer       [16 << 10]byte
	output       []byte // read, and not yet shown
	yielded      time.Time
	closed       bool // nobody has the slave open
}

func (s *screen) close() {
	_ = unix.Close(s.master)
	_ = unix.Close(s.user)
}

// fill reads more output, and reports whether there was any. A terminal that is not raw adds carriage
// returns itself, so those of the pty are taken out.
func (s *screen) fill(raw bool) bool {
	n, err := unix.Read(s.master, s.buffer[:])
	if n <= 0 {
		s.closed = !errors.Is(err, unix.EAGAIN)
		return false
	}
	s.output = s.buffer[:n]
	if time.Since(s.yielded) > turn {
		runtime.Gosched()
		s.yielded = time.Now()
	}
	if !raw && addsReturns(s.master) && addsReturns(s.user) {
		s.output = bytes.ReplaceAll(s.output, []byte("\r\n"), []byte("\n"))
	}
	return true
}

func addsReturns(fd int) bool {
	return modesOf(fd).Oflag&(unix.OPOST|unix.ONLCR) == unix.OPOST|unix.ONLCR
}

// show writes as much as the user's terminal takes, and reports whether that is still there.
func (s *screen) show() bool {
	if len(s.output) == 0 {
		return true
	}
	n, err := unix.Write(s.user, s.output)
	if err != nil && !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR) {
		s.output = nil
		return false
	}
	s.output = s.output[max(n, 0):]
	return true
}

// drain shows all that has been written so far, however long the user's terminal takes.
func (s *screen) drain(raw bool) bool {
	for total := 0; ; total += len(s.output) {
		for len(s.output) > 0 {
			ready(s.user, unix.POLLOUT, forever)
			if !s.show() {
				return false
			}
		}
		if total > ptyCapacity || !s.fill(raw) {
			return true
		}
	}
}

// leftovers shows what survivors print after the outer half has gone. It holds the user's terminal for
// just as long as one of them holds the pty.
type leftovers struct {
	mutex  sync.Mutex
	screen screen
}

func relayLeftovers(files []int) *leftovers {
	if len(files) != 2 {
		return nil // no descriptor was free
	}
	l := &leftovers{screen: screen{master: files[0], user: files[1]}}
	go func() {
		for l.flush() {
			ready(files[0], unix.POLLIN, forever)
		}
	}()
	return l
}

// flush reports whether more may come.
func (l *leftovers) flush() bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.screen.user < 0 {
		return false
	}
	if !l.screen.drain(false) || l.screen.closed {
		l.screen.close()
		l.screen.user = -1
	}
	return l.screen.user >= 0
}
