package trace

import (
	"errors"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// The filter answers this unassigned prctl option with this errno, which the kernel never would.
const (
	insideOption = 0x41554454
	insideErrno  = unix.EOWNERDEAD
)

// Inside reports whether this process is traced. Unlike a variable, the answer cannot be unset.
func Inside() bool { return errors.Is(unix.Prctl(insideOption, 0, 0, 0, 0), insideErrno) }

// prepareFilter says how to install a program.
func prepareFilter(program rule) (Filter, error) {
	raw, err := bpf.Assemble(program)
	// Without SPEC_ALLOW, kernels before 5.16 slow the whole tree with speculation barriers.
	filter := Filter{Flags: unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, NoNewPrivileges: !isAdmin()}
	if hasKillableWait() {
		filter.Flags |= unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	}
	filter.Program = unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(raw))), len(raw)*unix.SizeofSockFilter)
	return filter, err
}

// installFilter applies program to the calling thread and returns its listener.
func installFilter(program rule) (int, error) {
	filter, err := prepareFilter(program)
	if err == nil && filter.NoNewPrivileges {
		err = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
	}
	if err != nil {
		return 0, err
	}
	header := unix.SockFprog{Len: uint16(len(program)), Filter: (*unix.SockFilter)(unsafe.Pointer(&filter.Program[0]))}
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, uintptr(filter.Flags), uintptr(unsafe.Pointer(&header)))
	if errno != 0 {
		return 0, errno
	}
	return int(listener), nil
}

// isAdmin reports whether we may install a filter without giving up setuid programs.
func isAdmin() bool {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	return unix.Capget(&header, &sets[0]) == nil && sets[0].Effective&(1<<unix.CAP_SYS_ADMIN) != 0
}
