package wrapper

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// CommandError says why a command could not be run.
type CommandError struct {
	Name string
	Err  error
}

func (e *CommandError) Error() string {
	if errors.Is(e.Err, unix.ENOENT) && !strings.Contains(e.Name, "/") {
		return e.Name + ": command not found"
	}
	return fmt.Sprintf("%s: %v", e.Name, e.Err)
}

// Status is the exit status that shells give: 127 for not found, else 126.
func (e *CommandError) Status() int {
	if errors.Is(e.Err, unix.ENOENT) {
		return 127
	}
	return 126
}

// Launch is the launch stage: it becomes the command that [Monitor.Start] names. Just before, it calls
// prepare on the thread that will exec, with Start's extra file, which closes on exec.
//
// It returns prepare's error, a [*CommandError], or nil if the sidecar gave up and has said why.
func Launch(prepare func(extra *os.File) error) error {
	runtime.LockOSThread()
	h, err := readHandover()
	if err != nil {
		return err
	}
	restoreActions(h.signals.ignored)
	h.toOuter.close() // or nobody would notice the sidecar's death
	h.toLauncher.close()
	h.toSidecar.send(message{kind: kindReady})
	command, err := h.toSidecar.receive()
	if err != nil {
		return nil
	}
	argv, rest := cutStrings(command.body, command.number)
	env, _ := cutStrings(rest, -1)
	env = nameInUnderscore(env, argv[0])
	var extra *os.File
	if len(command.files) > 0 {
		extra = os.NewFile(uintptr(command.files[0]), "extra")
	}
	if err := prepare(extra); err != nil {
		return err
	}
	return become(argv, env, h.signals.blocked)
}

// Replace turns this process into the command, as if the caller had started that instead.
func Replace(argv, env []string) error {
	if err := supported(); err != nil {
		return err
	}
	runtime.LockOSThread()
	env = nameInUnderscore(env, argv[0])
	signals := startingSignals()
	restoreActions(signals.ignored)
	return become(argv, env, signals.blocked)
}

func become(argv, env []string, blocked signalSet) error {
	for fd := range 3 {
		if closedAtStart(fd) {
			unix.CloseOnExec(fd)
		}
	}
	return &CommandError{argv[0], execvp(argv, env, blocked)}
}

// nameInUnderscore corrects $_, in which a shell has put the path of the program that it started.
func nameInUnderscore(env []string, command string) []string {
	i := slices.IndexFunc(env, func(entry string) bool { return strings.HasPrefix(entry, "_=") })
	if i < 0 {
		return env
	}
	self, _ := executable()
	ours, _ := os.Stat(self)
	named, _ := os.Stat(env[i][len("_="):])
	if os.SameFile(ours, named) {
		path, _ := exec.LookPath(command) // if there is none, nothing will run
		env = slices.Clone(env)
		env[i] = "_=" + path
	}
	return env
}
