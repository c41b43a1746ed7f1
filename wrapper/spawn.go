package wrapper

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// SidecarName is the name under which the binary is run again. Its main function must then call
// [Attach], before it starts any process. launcher.c knows the name too.
const SidecarName = "audit (supervisor)"

// handover is what the sidecar is told in its argument.
type handover struct {
	link    link
	pty     bool
	signals signalState // the caller's, which the Go runtime has changed
}

const handoverFormat = "%d,%t,%x,%x"

func readHandover() (handover, error) {
	var h handover
	if err := supported(); err != nil {
		return h, err
	}
	if _, err := fmt.Sscanf(os.Args[len(os.Args)-1], handoverFormat, &h.link, &h.pty, &h.signals.ignored, &h.signals.blocked); err != nil {
		return h, errors.New("the supervisor is started by audit exec, not by hand")
	}
	unix.CloseOnExec(int(h.link))
	return h, nil
}

// spawnSidecar runs this binary again. The caller's descriptors pass by plain inheritance, so they
// keep their numbers and flags, and the link has whichever number was free.
func spawnSidecar(pty bool) (int, link, error) {
	self, err := executable()
	if err != nil {
		return 0, closedLink, err
	}
	ours, theirs, err := newLink()
	if err != nil {
		return 0, closedLink, err
	}
	defer theirs.close()
	_, _ = unix.FcntlInt(uintptr(theirs), unix.F_SETFD, 0)
	streams := []uintptr{0, 1, 2}
	for fd := range streams {
		if closedAtStart(fd) {
			streams[fd] = ^uintptr(0)
		}
	}
	signals := startingSignals()
	argv := []string{SidecarName, fmt.Sprintf(handoverFormat, theirs, pty, signals.ignored, signals.blocked)}
	pid, err := syscall.ForkExec(self, argv, &syscall.ProcAttr{
		Env: Environ(), Files: streams, Sys: &syscall.SysProcAttr{Setsid: pty, Setctty: pty, Ctty: unix.Stdin},
	})
	return pid, ours, err
}

// inherited lists the descriptors that came from the caller: all of our own close on exec.
func inherited() ([]int, error) {
	entries, err := os.ReadDir(descriptorFolder)
	var fds []int
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
			fds = append(fds, fd)
		}
	}
	return fds, err
}

// letGo closes descriptors that the command now has, so that the other end of a pipe sees it close
// them. Standard streams become /dev/null.
func letGo(fds []int) error {
	null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return &os.PathError{Op: "open", Path: os.DevNull, Err: err}
	}
	defer unix.Close(null)
	for _, fd := range fds {
		if fd <= unix.Stderr {
			err = errors.Join(err, unix.Dup2(null, fd))
		} else {
			_ = unix.Close(fd)
		}
	}
	return err
}

// reap waits for a child of the outer half.
func reap(pid int) (status syscall.WaitStatus) {
	for {
		if _, err := syscall.Wait4(pid, &status, 0, nil); !errors.Is(err, unix.EINTR) {
			return status
		}
	}
}
