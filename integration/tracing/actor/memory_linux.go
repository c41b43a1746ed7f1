package main

import (
	"encoding/binary"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// unreadable makes a folder and then runs /bin/true, with their names in a page of the kind args[0].
// The kernel reads a write-only or a secret page for a call, and process_vm_readv does not.
func unreadable(args []string) {
	fd, flags, size := -1, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS, os.Getpagesize()
	protection := map[string]int{"write-only": unix.PROT_WRITE, "secret": unix.PROT_READ | unix.PROT_WRITE}[args[0]]
	if args[0] == "secret" {
		var err error
		if fd, err = unix.MemfdSecret(0); err != nil {
			fmt.Println("this kernel has no secret memory")
			return
		}
		check(unix.Ftruncate(fd, int64(size)))
		flags = unix.MAP_SHARED
	}
	page := must(unix.Mmap(fd, 0, size, unix.PROT_READ|unix.PROT_WRITE, flags))
	const folderAt, programAt, argvAt = 0, 64, 128
	start := uintptr(unsafe.Pointer(&page[0]))
	copy(page[folderAt:], "made")
	copy(page[programAt:], "/bin/true")
	binary.NativeEndian.PutUint64(page[argvAt:], uint64(start+programAt))
	check(unix.Mprotect(page, protection))

	_, _, errno := unix.Syscall(unix.SYS_MKDIRAT, uintptr(must(unix.Open(".", unix.O_PATH, 0))), start+folderAt, 0o755)
	fmt.Println("mkdir:", unix.ErrnoName(errno))
	_, _, errno = unix.Syscall(unix.SYS_EXECVE, uintptr(unsafe.Pointer(must(unix.BytePtrFromString("/bin/true")))), start+argvAt, 0)
	fmt.Println("exec:", unix.ErrnoName(errno))
}
