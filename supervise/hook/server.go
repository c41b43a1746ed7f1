// Package hook is the supervisor's end of a session's unix socket, over which an agent reports. It
// admits only our own user, names each client's process, and looks into none of the JSON. Package
// client has the protocol.
package hook

import (
	"bufio"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"agentaudit/supervise/hook/client"
)

// Listener is a session's socket.
type Listener struct {
	Address string
	socket  *net.UnixListener
}

// Conn is one client.
type Conn struct {
	Purpose client.Purpose
	PID     int // from the kernel
	Input   *bufio.Reader
	socket  *net.UnixConn
}

// Listen opens a session's socket, and calls serve in a new goroutine for each client.
func Listen(sessionID string, serve func(*Conn)) (*Listener, error) {
	l := &Listener{Address: address(sessionID)}
	var err error
	if l.socket, err = net.ListenUnix("unix", &net.UnixAddr{Name: l.Address}); err != nil {
		return nil, err
	}
	go func() {
		for {
			socket, err := l.socket.AcceptUnix()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				time.Sleep(50 * time.Millisecond) // out of descriptors: the client waits in the backlog
				continue
			}
			go greet(socket, serve)
		}
	}()
	return l, nil
}

// Padded lengthens a session's id until its socket's name fills a whole address. Node.js 20 reaches no
// other abstract socket.
func Padded(sessionID string) string {
	const addressSize = 108
	return sessionID + strings.Repeat("-", max(0, addressSize-len(address(sessionID))))
}

// Close stops accepting clients.
func (l *Listener) Close() error { return l.socket.Close() }

func greet(socket *net.UnixConn, serve func(*Conn)) {
	defer socket.Close()
	pid, err := peer(socket)
	if err != nil {
		return
	}
	input := bufio.NewReaderSize(socket, 16<<10)
	if line, err := input.ReadSlice('\n'); err == nil {
		serve(&Conn{Purpose: client.Purpose(line[:len(line)-1]), PID: pid, Input: input, socket: socket})
	}
}

// Reply answers one value with a line of JSON, or with nothing. A client may leave without reading it.
func (c *Conn) Reply(line []byte) { _, _ = c.socket.Write(append(line, '\n')) }

// Fail answers one value with an error.
func (c *Conn) Fail(err error) {
	c.Reply([]byte(client.ErrorMark + strings.ReplaceAll(err.Error(), "\n", " ")))
}

// Refuse answers with an error and discards the rest, so that whoever feeds the client meets no broken pipe.
func (c *Conn) Refuse(err error) {
	c.Fail(err)
	_, _ = io.Copy(io.Discard, c.Input)
}

// Finish makes Input end after what has been sent so far, and stops waiting for a client that reads no replies.
func (c *Conn) Finish() {
	_ = c.socket.CloseRead()
	_ = c.socket.SetWriteDeadline(time.Now().Add(time.Second))
}

// peer returns the process at the other end, if it runs as our user.
func peer(socket *net.UnixConn) (pid int, err error) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return 0, err
	}
	var uid int
	if failed := raw.Control(func(fd uintptr) { pid, uid, err = credentials(int(fd)) }); failed != nil {
		return 0, failed
	}
	if err == nil && uid != os.Geteuid() {
		err = os.ErrPermission
	}
	return pid, err
}
