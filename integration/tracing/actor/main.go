//go:build linux

// Actor makes the system calls that the tracing tests expect to find recorded.
package main

import (
	"fmt"
	"os"
	"runtime"
)

func init() { runtime.LockOSThread() }

func main() {
	acts := map[string]func(args []string){
		"random": random, "memfd": memfd, "execveat": execveat, "network": network, "hidden": hidden,
		"foreign": foreign, "without": without, "listen": listen, "race": race, "sockets": sockets, "deep": deep,
		"unreadable": unreadable, "count": count, "resolver": resolver, "signalled": signalled,
	}
	acts[os.Args[1]](os.Args[2:])
}

func check(err error) {
	if err != nil {
		_, file, line, _ := runtime.Caller(1)
		fmt.Fprintf(os.Stderr, "%s:%d: %v\n", file, line, err)
		os.Exit(1)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
