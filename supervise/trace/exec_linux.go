package trace

import (
	"encoding/binary"
	"errors"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"agentaudit/supervise/event"
)

// maxArguments is more than the kernel accepts: 6 MiB of arguments and environment together.
const maxArguments = 8 << 20

func (r *request) isExec() bool {
	return r.arch == nativeArch && (r.number == unix.SYS_EXECVE || r.number == unix.SYS_EXECVEAT)
}

// exec decodes a program's start. The environment is the argument after argv.
func (r *request) exec(o operand, argv int) {
	if last := r.thread.withdrawn.Swap(nil); last != nil && *last == r.args {
		return
	}
	f, err := r.find(o.followed())
	if err != nil {
		r.process.hiddenExec.Store(!isHarmless(err))
		return
	}
	if f.missing() || f.presence == present && (!f.is(unix.S_IFREG) || errors.Is(unix.Access(f.reach, unix.X_OK), unix.EACCES) && r.shares("user")) {
		return // searches of PATH make many of these
	}
	ev := event.Event{Kind: event.Exec, Program: event.Program{Exe: f.shown, Invoked: f.name}, Gains: r.gainsPrivilege(&f)}
	if ev.Program.Argv, err = r.readStrings(r.args[argv]); err != nil {
		r.process.hiddenExec.Store(!isHarmless(err))
		return
	}
	ev.Program.Cwd = r.workingDirectory()
	env := sync.OnceValues(func() ([]string, error) { return r.readStrings(r.args[argv+1]) })
	ev.Getenv = func(name string) string {
		entries, _ := env()
		return lookUpVariable(entries, name)
	}
	if r.process.ranProgram.Swap(true) {
		r.adoptChildren()
	}
	r.process.interrupting.Store(0) // exec resets every handler
	r.emit(ev)
}

func (r *request) workingDirectory() string {
	if r.process.ownView.Load() {
		cwd, _ := r.resolve(unix.AT_FDCWD, "", true)
		return cwd.shown
	}
	cwd, _ := r.readLink(r.thread.proc + "/cwd")
	return cwd
}

// revealExec reports an exec that could not be read. The new program is not hidden.
func (r *request) revealExec() {
	program, err := runningProgram(r.thread.proc)
	if err != nil {
		r.unseen(err, false)
		return
	}
	r.process.interrupting.Store(0)
	env, _ := os.ReadFile(r.thread.proc + "/environ")
	r.emit(event.Event{Kind: event.Exec, Program: program, Getenv: func(name string) string {
		return lookUpVariable(strings.Split(string(env), "\x00"), name)
	}})
	// Decided at once, so that it comes before this call's own event, which may be the exit.
	if verdict := r.decide(); verdict.Later != nil || verdict.Errno != 0 {
		return // it is too late to stop the exec; this call meets the verdict instead
	}
	r.events = r.events[:0]
}

func lookUpVariable(env []string, name string) string {
	for _, entry := range env {
		if key, value, _ := strings.Cut(entry, "="); key == name {
			return value
		}
	}
	return ""
}

// readStrings reads an array of C strings that ends in a null pointer.
func (r *request) readStrings(address uint64) ([]string, error) {
	list := []string{}
	if address == 0 {
		return list, nil
	}
	const pointerSize = 8
	pages := pager{request: r}
	pointers, err := pages.until(address, pointerSize, maxArguments)
	for room := maxArguments; err == nil && len(pointers) > 0; pointers = pointers[pointerSize:] {
		var text []byte
		text, err = pages.until(binary.LittleEndian.Uint64(pointers), 1, room)
		list, room = append(list, string(text)), room-len(text)
	}
	return list, err
}

func (r *request) gainsPrivilege(f *target) bool {
	const setgid = unix.S_ISGID | unix.S_IXGRP
	if f.stat.Mode&unix.S_ISUID != 0 && f.stat.Uid != r.tracer.uid || f.stat.Mode&setgid == setgid && int(f.stat.Gid) != os.Getegid() {
		return true
	}
	size, _ := unix.Getxattr(f.reach, "security.capability", nil)
	return size > 0
}
