// Package event is the vocabulary that the supervisor's parts share: what a process tries to do,
// and what an agent says it does. All text is raw: not masked, and not always UTF-8.
package event

import (
	"path/filepath"
	"time"

	"agentaudit/chain"
)

// Kind says what a process is doing.
type Kind uint8

// The kinds of event.
const (
	Exec    Kind = iota + 1 // starts Program
	Exit                    // has ended with Status
	Read                    // opens Path for reading
	Write                   // changes Path by Op
	Connect                 // connects or sends to Address
	Control                 // signals, traces or writes into process Target
	Blind                   // does something that cannot be seen, for Reason
)

// Program is what a process runs.
type Program struct {
	Exe  string // absolute and resolved; for a script, the script
	Argv []string
	Cwd  string
	// Invoked is the last element of the path that was run, before links: sh where Exe is dash.
	Invoked string
}

// Name returns the name that people know the program by.
func (p *Program) Name() string { return filepath.Base(p.Exe) }

// Process is a supervised process. Until its first Exec it runs its parent's Program.
type Process struct {
	Program
	PID     int
	Parent  *Process // nil for the session's command and for an orphan of unknown descent
	Root    bool     // the session's command itself
	Forked  bool     // it has not started a program of its own
	Started time.Time
	// CallID is the tool call that the process works for. A child begins with its parent's.
	CallID string
}

// FileID names a file whatever its path.
type FileID struct{ Dev, Inode uint64 }

// Event is one attempt by a process, seen before the kernel carries it out.
type Event struct {
	Kind    Kind
	Process *Process // for an Exec, still with the program that it leaves
	Thread  int
	// Futile marks an attempt that cannot succeed, such as removing what is not there.
	Futile bool
	// Barred marks a change that the file's present mode or owner forbids. The policy judges it like any
	// other, since its caller may be able to lift that at any moment.
	Barred bool

	Program Program                  // Exec
	Getenv  func(name string) string // Exec: the new program's environment; valid during the call only
	Gains   bool                     // Exec: setuid, setgid or file capabilities

	Status chain.Status // Exit

	Path     string       // Read, Write: absolute and resolved
	File     FileID       // Read, Write: what is at Path now, or zero
	Dir      bool         // Read, Write: Path (for a rename, From) is a folder
	Op       chain.FileOp // Write
	From     string       // Write: the old name of a rename, or what a link points to
	Truncate bool         // Write: the old content of Path is lost (O_TRUNC, truncate, a rename over it)
	Reads    bool         // Write: the file is opened for reading too
	SetID    bool         // Write: a chmod that sets the setuid bit
	Locks    bool         // Write: a chmod that takes read, write or search from the owner
	Private  bool         // Read, Write: Path is on a mount that only the process's own namespace has

	Address string // Connect: 127.0.0.1:443, [::1]:80, a socket's path, or @name
	Outward bool   // Connect, offline only: Address is off the machine, or could relay off it

	Target int // Control: a pid; or as for kill, -1 for all and -N for a group
	Signal int // Control: 0 for tracing and memory access

	Reason  string // Blind
	Changes bool   // Blind: the call may change a file
}

// Fails reports whether the attempt is expected to fail.
func (e *Event) Fails() bool { return e.Futile || e.Barred }
