package wrapper

import (
	"encoding/binary"
	"errors"
	"io"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// kind says what a message means. Both ends are one build, so the numbers are free to change.
type kind uint32

const (
	// From the outer half to the monitor.
	kindSetup       kind = iota // number: how many arguments; body: they, then the payload
	kindSignal                  // number: a signal for the command
	kindGroupSignal             // number: a signal for its group
	kindForeground              // the job has the user's terminal; number: 1 to continue it too
	kindBackground              // it has not
	kindAwake                   // the last stop has been acted on
	kindTerminal                // files: the pty's master and the user's terminal, for survivors

	// From the monitor to the outer half.
	kindStarted  // number: the command's pid
	kindPromoted // kindForeground has been carried out
	kindNotRun   // body: why the launcher did not become the command
	kindWaking   // the stopped command has gone on or ended; its status comes after kindAwake
	kindStatus   // number: its wait status
	kindFinished // number: 1 if the sidecar stays; body: the report
	kindFailed   // body: the report
)

type message struct {
	kind   kind
	number int
	body   []byte
	files  []int
}

// flag makes a truth value a number.
func flag(set bool) int {
	if set {
		return 1
	}
	return 0
}

type header struct {
	Kind           kind
	Number, Length uint32
}

// joinStrings ends each string with NUL, which no argument or variable can hold.
func joinStrings(texts []string) []byte {
	var joined []byte
	for _, text := range texts {
		joined = append(append(joined, text...), 0)
	}
	return joined
}

// cutStrings returns the first n strings, and the rest.
func cutStrings(joined []byte, n int) ([]string, []byte) {
	parts := strings.SplitN(string(joined), "\x00", n+1)
	return parts[:len(parts)-1], []byte(parts[len(parts)-1])
}

// link is one end of a blocking socket pair.
type link int

const closedLink link = -1

func newLink() (ours, theirs link, err error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return closedLink, closedLink, err
	}
	unix.CloseOnExec(ends[0])
	unix.CloseOnExec(ends[1])
	return link(ends[0]), link(ends[1]), nil
}

func (l *link) close() {
	_ = unix.Close(int(*l))
	*l = closedLink
}

// send drops the message if the other end is gone, which receive reports.
func (l link) send(m message) {
	data, _ := binary.Append(nil, binary.NativeEndian, header{m.kind, uint32(m.number), uint32(len(m.body))})
	_ = l.write(append(data, m.body...), m.files)
}

func (l link) receive() (message, error) {
	var h header
	data := make([]byte, binary.Size(h))
	files, err := l.read(data)
	if err != nil {
		return message{}, err
	}
	_, _ = binary.Decode(data, binary.NativeEndian, &h)
	m := message{h.Kind, int(h.Number), make([]byte, h.Length), files}
	_, err = l.read(m.body)
	return m, err
}

func (l link) write(data []byte, files []int) error {
	var rights []byte
	if len(files) > 0 {
		rights = unix.UnixRights(files...)
	}
	for len(data) > 0 {
		n, err := unix.SendmsgN(int(l), data, rights, nil, unix.MSG_NOSIGNAL)
		if err == nil {
			data, rights = data[n:], nil
		} else if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
	return nil
}

// read fills data, and returns the descriptors that came with it.
func (l link) read(data []byte) (files []int, err error) {
	control := make([]byte, unix.CmsgSpace(2*4))
	for len(data) > 0 {
		n, controlLen, _, _, err := unix.Recvmsg(int(l), data, control, 0)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return nil, err
		case n == 0:
			return nil, io.EOF
		}
		if rights, _ := unix.ParseSocketControlMessage(control[:controlLen]); len(rights) > 0 {
			files, _ = unix.ParseUnixRights(&rights[0])
			for _, fd := range files {
				unix.CloseOnExec(fd)
			}
		}
		data = data[n:]
	}
	return files, nil
}

// forever is a timeout that never passes.
const forever = -time.Millisecond

// poll reports whether anything happened before the timeout.
func poll(fds []unix.PollFd, timeout time.Duration) bool {
	for {
		if n, err := unix.Poll(fds, int(timeout.Milliseconds())); !errors.Is(err, unix.EINTR) {
			return n > 0
		}
	}
}

// ready waits for an event, an error or a hang-up on one descriptor.
func ready(fd int, event int16, timeout time.Duration) bool {
	return poll([]unix.PollFd{{Fd: int32(fd), Events: event}}, timeout)
}
