// Package client is the sending end of a session's socket. It imports next to nothing, not even
// strings, so that audit hook can run before the rest of the program is initialised.
//
// A client sends one line that names its purpose, then any number of JSON values. Each value gets one
// line in reply: empty, JSON for the agent, or [ErrorMark] and an error.
package client

import (
	"errors"
	"io"
	"os"
	"syscall"
)

// Variable names the socket in a session's environment.
const Variable = "AUDIT_SOCKET"

// Purpose is why a client connects.
type Purpose string

// The purposes.
const (
	Report Purpose = "report" // what an agent does
	Join   Purpose = "join"   // an agent is about to start inside the session
)

// ErrorMark starts a reply that is an error.
const ErrorMark = "!"

// ErrNoSupervisor means that nobody of ours listens at the address.
var ErrNoSupervisor = errors.New("no supervisor")

// Send hands the values in input to the supervisor, and writes each reply that is not empty to
// output as it arrives. It returns the first error among the replies.
func Send(address string, purpose Purpose, input io.Reader, output io.Writer) error {
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	syscall.CloseOnExec(fd)
	conn := os.NewFile(uintptr(fd), address)
	defer conn.Close()
	if address == "" || syscall.Connect(fd, &syscall.SockaddrUnix{Name: address}) != nil || !isOurs(fd) {
		return ErrNoSupervisor
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	go func() {
		// A supervisor that stops reading says why in its reply. The structs keep Copy from trying splice.
		_, _ = conn.WriteString(string(purpose) + "\n")
		_, _ = io.Copy(struct{ io.Writer }{conn}, struct{ io.Reader }{input})
		_ = raw.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_WR) })
	}()
	return relayReplies(conn, output)
}

func relayReplies(conn io.Reader, output io.Writer) (first error) {
	var line []byte
	for buffer := make([]byte, 4096); ; {
		n, err := conn.Read(buffer)
		if err != nil {
			return first
		}
		for _, b := range buffer[:n] {
			if line = append(line, b); b != '\n' {
				continue
			}
			switch {
			case line[0] == ErrorMark[0] && first == nil:
				first = errors.New(string(line[1 : len(line)-1]))
			case line[0] != ErrorMark[0] && len(line) > 1:
				if _, err := output.Write(line); err != nil {
					return err
				}
			}
			line = line[:0]
		}
	}
}
