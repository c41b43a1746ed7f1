package wrapper

// #include <signal.h>
// #include "native.h"
import "C"

import (
	"slices"
	"syscall"
	"unsafe"
)

func supported() error { return nil }

// startingSignals returns what this process was started with.
func startingSignals() signalState {
	return signalState{signalSet(C.wrapper_start.ignored), signalSet(C.wrapper_start.blocked)}
}

// closedAtStart reports whether a standard stream was closed until the Go runtime opened /dev/null there.
func closedAtStart(fd int) bool { return C.wrapper_start.closed&(1<<fd) != 0 }

// launcher returns the child that the sidecar was started with.
func launcher() (int, link, error) {
	pid := int(C.wrapper_launcher.pid)
	if pid < 0 {
		return 0, closedLink, syscall.Errno(-pid)
	}
	return pid, link(C.wrapper_launcher.link), nil
}

// encodeCommand makes what the launcher waits for.
func encodeCommand(argv, env []string, signals signalState, filter Filter, unwanted link) []byte {
	arguments, variables := joinStrings(argv), joinStrings(env)
	header := C.struct_wrapper_command{
		ignored: C.uint64_t(signals.ignored), blocked: C.uint64_t(signals.blocked),
		argv:        C.struct_wrapper_strings{C.uint32_t(len(argv)), C.uint32_t(len(arguments))},
		env:         C.struct_wrapper_strings{C.uint32_t(len(env)), C.uint32_t(len(variables))},
		filter_size: C.uint32_t(len(filter.Program)), filter_flags: C.uint32_t(filter.Flags),
		no_new_privs: C.uint32_t(flag(filter.NoNewPrivileges)), unwanted: C.int32_t(unwanted),
	}
	return slices.Concat(C.GoBytes(unsafe.Pointer(&header), C.sizeof_struct_wrapper_command), arguments, variables, filter.Program)
}

// Environ returns the environment as it was given. Unlike os.Environ it keeps repeated names.
func Environ() []string {
	var env []string
	for entry := C.wrapper_environ(); *entry != nil; entry = (**C.char)(unsafe.Add(unsafe.Pointer(entry), unsafe.Sizeof(*entry))) {
		env = append(env, C.GoString(*entry))
	}
	return env
}

// restoreActions takes the signals away from the Go runtime: each is ignored or has its default action.
func restoreActions(ignored signalSet) { C.wrapper_restore(C.uint64_t(ignored)) }

// block and unblock act on the calling thread, and so on the processes that it starts.
func block(signals signalSet)   { C.wrapper_mask(C.SIG_BLOCK, C.uint64_t(signals)) }
func unblock(signals signalSet) { C.wrapper_mask(C.SIG_UNBLOCK, C.uint64_t(signals)) }

// execvp also restores the limit on open files, which the Go runtime has raised.
func execvp(argv, env []string, blocked signalSet) error {
	_, err := C.wrapper_exec(cStrings(argv), cStrings(env), C.uint64_t(blocked))
	return err
}

func cStrings(texts []string) **C.char {
	array := (**C.char)(C.malloc(C.size_t(len(texts)+1) * C.size_t(unsafe.Sizeof(uintptr(0)))))
	entries := unsafe.Slice(array, len(texts)+1)
	clear(unsafe.Slice((*uintptr)(unsafe.Pointer(array)), len(entries))) // the collector looks at what a pointer replaces
	for i, text := range texts {
		entries[i] = C.CString(text)
	}
	return array
}

// catch writes a [caughtSignal] to fd for each of these signals, and unblocks them for the calling thread.
func catch(signals signalSet, fd int) { C.wrapper_catch(C.uint64_t(signals), C.int(fd)) }

// suffer takes a signal's default action, alone or with the whole process group. The SIGCONT that ends a
// stop is not caught.
func suffer(sig syscall.Signal, withGroup bool) { C.wrapper_suffer(C.int(sig), C.int(flag(withGroup))) }

// forkWitness starts a process that answers on fd, after closing its copies of the unwanted descriptors.
func forkWitness(fd int, unwanted []int) (int, error) {
	var fds []C.int
	for _, fd := range unwanted {
		fds = append(fds, C.int(fd))
	}
	pid, err := C.wrapper_fork_witness(C.int(fd), unsafe.SliceData(fds), C.int(len(fds)))
	if pid < 0 {
		return 0, err
	}
	return int(pid), nil
}
