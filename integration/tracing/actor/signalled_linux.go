package main

import (
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// signalled makes seven changes in each of so many rounds, while its thread keeps getting a signal.
func signalled(args []string) {
	go func(thread int) {
		for ; ; time.Sleep(50 * time.Microsecond) {
			check(unix.Tgkill(os.Getpid(), thread, unix.SIGURG))
		}
	}(unix.Gettid())
	for round := range must(strconv.Atoi(args[0])) {
		a, b := fmt.Sprint("a", round), fmt.Sprint("b", round)
		check(unix.Mknod(a, unix.S_IFREG|0o600, 0))
		check(unix.Mkdir(b, 0o700))
		for range 2 { // the same call twice is no restart if the first took effect
			check(unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE))
		}
		check(unix.Rename(a, b+"/c"))
		check(unix.Symlink(b, a))
		check(unix.Unlink(b + "/c"))
	}
}
