// Package wrapper runs a command as the child of another process, so that neither the command, the
// user nor the calling shell can tell. It knows nothing of records.
//
// Three processes take part:
//
//   - The outer half ([Run]) is the process that the shell knows. It passes on bytes, the window's size
//     and signals, stops when the command stops, and ends as it ended.
//   - The monitor ([Attach]) lives in the sidecar, which is the command's parent and may outlive it.
//   - The launcher (launcher.c) takes on the caller's signal state and a seccomp filter, and execs the command.
//
// A foreground job that has the terminal to itself gets a pty, whose session the sidecar leads. Any
// other command stays in the caller's process group, with the caller's streams.
package wrapper

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// Result is how the command ended.
type Result struct {
	Status  syscall.WaitStatus
	Failure string // why it could not be run, if so
	Report  []byte // from [Monitor.Finish]; empty if the sidecar died first
}

// Exit ends this process as the command ended: with its exit code, or by its signal.
func (r Result) Exit() {
	if !r.Status.Signaled() {
		os.Exit(r.Status.ExitStatus())
	}
	forbidCore() // ours would overwrite the command's
	suffer(r.Status.Signal(), false)
	os.Exit(128 + int(r.Status.Signal())) // process 1 cannot kill itself
}

// Run starts the sidecar, hands it argv and payload, and stands in for the command until that has
// ended. It takes over the process's signals, and of the inherited descriptors it leaves only stderr.
// No other process may be started meanwhile.
func Run(argv []string, payload []byte) (Result, error) {
	if err := supported(); err != nil {
		return Result{}, err
	}
	runtime.LockOSThread()
	j := &job{link: closedLink}
	defer j.close()
	if err := j.start(); err != nil {
		return Result{}, fmt.Errorf("cannot start the supervisor: %w", err)
	}
	j.link.send(message{kind: kindSetup, number: len(argv), body: append(joinStrings(argv), payload...)})
	return j.run()
}

func (j *job) start() error {
	fds, err := inherited()
	if err != nil {
		return err
	}
	if j.signals, err = newReceiver(); err != nil {
		return err
	}
	stderr, err := unix.FcntlInt(uintptr(unix.Stderr), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	j.terminal = interpose(fds)
	j.pty = j.terminal != nil
	// The sidecar starts in our group, where no signal is meant for it.
	block(^signalSet(0))
	j.signals.sidecar, j.link, err = spawnSidecar(j.pty)
	unblock(^signalSet(0))
	_ = unix.Dup2(stderr, unix.Stderr) // both are open
	_ = unix.Close(stderr)
	if err != nil {
		return err
	}
	if err := letGo(slices.DeleteFunc(fds, func(fd int) bool { return fd == unix.Stderr })); err != nil {
		return err
	}
	unwanted := []int{int(j.link)}
	if j.pty {
		unwanted = append(unwanted, j.terminal.user, j.terminal.master, j.terminal.slave)
	}
	return j.signals.summonWitness(unwanted)
}
