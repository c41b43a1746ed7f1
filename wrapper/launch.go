package wrapper

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"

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

// Filter is a seccomp filter for the command, whose flags ask for a listener.
type Filter struct {
	Program         []byte // of struct sock_filter; empty for no filter
	Flags           uint32
	NoNewPrivileges bool
}

// Start lets the launcher become the command, and returns its pid. Whatever goes wrong from here on
// shows in the wait status, and in [Result.Failure].
func (m *Monitor) Start(argv, env []string, filter Filter) int {
	m.name = argv[0]
	_ = m.launcher.write(encodeCommand(argv, nameInUnderscore(env, argv[0]), m.signals, filter, m.outer), nil)
	return m.pid
}

// Listener waits until the launcher is under the filter that Start was given, and returns its listener.
func (m *Monitor) Listener() (int, error) {
	files, err := m.launcherAnswer()
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		m.outbox <- message{kind: kindNotRun, body: []byte("cannot install the seccomp filter: " + errno.Error())}
	}
	if len(files) == 0 {
		return 0, cmp.Or(err, error(unix.EMFILE))
	}
	return files[0], nil
}

// explainEnd tells the outer half if the command's exec has failed.
func (m *Monitor) explainEnd() {
	_, err := m.launcherAnswer()
	if errors.Is(err, unix.ENOSYS) {
		m.outbox <- message{kind: kindNotRun, body: []byte("the supervisor could not start tracing, most likely for too many open files (ulimit -n)")}
	} else if errno, ok := errors.AsType[syscall.Errno](err); ok {
		m.outbox <- message{kind: kindNotRun, body: []byte((&CommandError{m.name, errno}).Error())}
	}
}

// launcherAnswer returns the errno that the launcher sends, or EOF once that is gone.
func (m *Monitor) launcherAnswer() ([]int, error) {
	var answer [4]byte
	files, err := m.launcher.read(answer[:])
	if err != nil {
		return nil, io.EOF
	}
	if errno := binary.NativeEndian.Uint32(answer[:]); errno != 0 {
		return nil, syscall.Errno(errno)
	}
	return files, nil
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
	for fd := range 3 {
		if closedAtStart(fd) {
			unix.CloseOnExec(fd)
		}
	}
	return &CommandError{argv[0], execvp(argv, env, signals.blocked)}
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
