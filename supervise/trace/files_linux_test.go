package trace

import (
	"fmt"
	"os"
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The runtime preempts with SIGURG. A folder taken for empty makes a record of an rmdir that fails.
func TestSignalsDoNotEmptyAFolder(t *testing.T) {
	folders := make([]string, 16) // ext4 lists some names before "."
	for i := range folders {
		folders[i] = t.TempDir()
		if err := os.WriteFile(fmt.Sprint(folders[i], "/", i), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	const toThread = 4                                                              // SIGEV_THREAD_ID
	storm := [16]int32{2: int32(unix.SIGURG), 3: toThread, 4: int32(unix.Gettid())} // struct sigevent
	var timer int32
	if _, _, errno := unix.Syscall(unix.SYS_TIMER_CREATE, unix.CLOCK_MONOTONIC, uintptr(unsafe.Pointer(&storm)), uintptr(unsafe.Pointer(&timer))); errno != 0 {
		t.Fatal(errno)
	}
	defer unix.Syscall(unix.SYS_TIMER_DELETE, uintptr(timer), 0, 0) //nolint:errcheck // it exists
	often := unix.ItimerSpec{Interval: unix.Timespec{Nsec: 200_000}, Value: unix.Timespec{Nsec: 200_000}}
	if _, _, errno := unix.Syscall6(unix.SYS_TIMER_SETTIME, uintptr(timer), 0, uintptr(unsafe.Pointer(&often)), 0, 0, 0); errno != 0 {
		t.Fatal(errno)
	}
	r := new(request)
	for i := range 20_000 {
		if !r.hasEntries(folders[i%len(folders)]) {
			t.Fatal("the folder seems empty")
		}
	}
}
