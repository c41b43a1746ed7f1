package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"agentaudit/recorder"
	"agentaudit/supervise/trace"
)

type doctorCommand struct{}

func (doctorCommand) Help() string {
	return `Exits 1 if sessions cannot be traced or recorded here.

Example:
  audit doctor`
}

// printCheck prints one check: what was found and, if that is bad, what follows and what to do.
func printCheck(ok bool, what string, advice ...string) {
	if ok {
		fmt.Println("yes  " + what)
		return
	}
	fmt.Println("no   " + what)
	for _, line := range advice {
		fmt.Println("     " + line)
	}
}

func (doctorCommand) Run(a *app) error {
	var system unix.Utsname
	_ = unix.Uname(&system) // it cannot fail
	fmt.Printf("%s/%s, kernel %s\n\n", runtime.GOOS, runtime.GOARCH, unix.ByteSliceToString(system.Release[:]))
	if trace.Inside() {
		fmt.Println("This runs inside a session, which an audit exec here would join. Run it outside to check the machine.")
		return nil
	}
	untraceable := trace.Probe()
	printCheck(untraceable == nil, "processes, files and connections can be traced", fmt.Sprint(untraceable),
		"Sessions still record tool calls and usage; --enforce and --offline refuse to start.",
		"To trace, use Linux 5.15 or later, outside other seccomp supervisors, with kernel.yama.ptrace_scope at 0 or 1.")
	if untraceable == nil {
		for _, feature := range trace.Features() {
			printCheck(feature.Present, feature.Name, "So "+feature.Without+".")
		}
		printCheck(!trace.BlocksPrivilege(), "sudo and other setuid programs work inside a traced session",
			"The kernel allows that only to root. Run them outside, or use audit exec --no-trace.")
	}
	unusable := recorder.CheckFolder(nearestFolder(a.General.DataDir))
	printCheck(unusable == nil, fmt.Sprintf("records can be stored in %q", a.General.DataDir), fmt.Sprint(unusable),
		"Set AUDIT_DATA_DIR to a folder of yours on a local disk.")
	unsigned := unix.Access(nearestFolder(a.StateDir), unix.W_OK)
	printCheck(unsigned == nil, fmt.Sprintf("the key and checkpoints can be kept in %q", a.StateDir), fmt.Sprint(unsigned),
		"Set XDG_STATE_HOME to a folder of yours.")
	if errors.Join(untraceable, unusable, unsigned) != nil {
		return exitError{status: exitFinding}
	}
	return nil
}

// nearestFolder returns a folder if it exists, else the one in which it would be made. It ends in a
// slash, so that a file in its place fails every check.
func nearestFolder(folder string) string {
	if _, err := os.Stat(folder); errors.Is(err, fs.ErrNotExist) {
		return nearestFolder(filepath.Dir(folder))
	}
	return strings.TrimSuffix(folder, "/") + "/"
}
