package trace

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Probe says why this process cannot trace a command, if it cannot.
func Probe() error {
	if !HasProc() {
		return errors.New("/proc is not mounted for this pid namespace")
	}
	pidfd, err := unix.PidfdOpen(os.Getpid(), 0)
	if err != nil {
		return fmt.Errorf("pidfd_open is refused: %w", err)
	}
	_ = unix.Close(pidfd)
	if scope := ptraceScope(); scope == "3" || scope == "2" && !isAdmin() {
		return fmt.Errorf("kernel.yama.ptrace_scope is %s, which hides every process's memory", scope)
	}
	if mode, err := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0); err == nil && mode == 0 {
		return nil // no other filter can be in the way
	}
	return withListener(func(listener) {})
}

// HasProc reports whether /proc shows the processes of our pid namespace.
func HasProc() bool {
	self, _ := os.Readlink("/proc/self")
	return self == strconv.Itoa(os.Getpid())
}

func ptraceScope() string {
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	return strings.TrimSpace(string(scope))
}

// withListener tries a filter on a thread that ends with the trial.
func withListener(try func(listener)) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		fd, err := installFilter(allow())
		switch {
		case errors.Is(err, unix.EBUSY):
			err = errors.New("another seccomp supervisor already watches this process")
		case err != nil:
			err = fmt.Errorf("seccomp user notification is refused: %w", err)
		default:
			try(listener(fd))
			_ = unix.Close(fd)
		}
		result <- err
	}()
	return <-result
}

// hasKillableWait relies on the kernel checking the flags before it reads the program.
func hasKillableWait() bool {
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, 0)
	return errno == unix.EFAULT
}

// Features tries each thing that tracing can do without.
func Features() []Feature {
	var syncWake bool
	_ = withListener(func(l listener) { syncWake = l.wakeSynchronously() == nil })
	pidfd, _ := unix.PidfdOpen(os.Getpid(), 0)
	defer unix.Close(pidfd)
	copied, copyErr := unix.PidfdGetfd(pidfd, pidfd, 0)
	if copyErr == nil {
		_ = unix.Close(copied)
	}
	_, infoErr := exitInfo(pidfd)
	_, childrenErr := os.Stat("/proc/thread-self/children")
	return []Feature{
		{"synchronous wake-up (Linux 6.6)", syncWake, "each watched call takes several times as long"},
		{"killable wait (Linux 5.19)", hasKillableWait(), "a call held for approval starts again when a signal arrives"},
		{"pidfd information (Linux 6.13; whole from 6.15)", !errors.Is(infoErr, unix.ENOTTY) && !errors.Is(infoErr, unix.EINVAL), "the signal that killed a process may be missing"},
		{"pidfd_getfd (Docker refuses it)", copyErr == nil, "a refusal's reason does not reach the process's stderr, and --offline rests on the tie to loopback alone"},
		{"/proc/PID/task/TID/children", childrenErr == nil, "a daemon's first fork may not be joined to its tool call"},
		{"restarting interrupted calls (amd64)", canRestart, "a signal handler without SA_RESTART can make a watched call fail with EINTR"},
	}
}
