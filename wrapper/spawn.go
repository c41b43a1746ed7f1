package wrapper

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// SidecarName is the name under which the binary is run again. A process of that name forks the
// launch stage before main begins: see signals.c.
const SidecarName = "audit (supervisor)"

// IsSidecar reports whether this is the sidecar, whose main function must call [Attach] before it
// starts any process.
func IsSidecar() bool { return os.Args[0] == SidecarName && !IsLauncher() }

// handover is what the sidecar and the launch stage are told in their argument.
type handover struct {
	toOuter, toLauncher link // the sidecar's
	toSidecar           link // the launch stage's
	pty                 bool
	signals             signalState // the caller's, which every Go program on the way has lost
}

const handoverFormat = "%d,%d,%d,%t,%x,%x"

func readHandover() (handover, error) {
	var h handover
	if err := supported(); err != nil {
		return h, err
	}
	_, err := fmt.Sscanf(os.Args[len(os.Args)-1], handoverFormat, &h.toOuter, &h.toLauncher, &h.toSidecar, &h.pty, &h.signals.ignored, &h.signals.blocked)
	if err != nil {
		return h, errors.New("the supervisor is started by audit exec, not by hand")
	}
	for _, l := range h.links() {
		unix.CloseOnExec(int(*l))
	}
	return h, nil
}

func (h *handover) links() []*link { return []*link{&h.toOuter, &h.toLauncher, &h.toSidecar} }

// spawnSidecar runs this binary again. The caller's descriptors pass by plain inheritance, so they
// keep their numbers and flags, and the links have whichever numbers were free.
func spawnSidecar(pty bool) (pid int, ours link, err error) {
	self, err := executable()
	if err != nil {
		return 0, closedLink, err
	}
	h := handover{pty: pty, signals: startingSignals()}
	var outerErr, launcherErr error
	ours, h.toOuter, outerErr = newLink()
	h.toLauncher, h.toSidecar, launcherErr = newLink()
	for _, l := range h.links() {
		defer l.close()
		_, _ = unix.FcntlInt(uintptr(*l), unix.F_SETFD, 0)
	}
	if err := cmp.Or(outerErr, launcherErr); err != nil {
		return 0, ours, err
	}
	streams := []uintptr{0, 1, 2}
	for fd := range streams {
		if closedAtStart(fd) {
			streams[fd] = ^uintptr(0)
		}
	}
	argv := []string{SidecarName, fmt.Sprintf(handoverFormat, h.toOuter, h.toLauncher, h.toSidecar, h.pty, h.signals.ignored, h.signals.blocked)}
	pid, err = syscall.ForkExec(self, argv, &syscall.ProcAttr{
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
