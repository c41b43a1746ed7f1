package chain

// Coverage names one kind of activity that a session can see.
type Coverage string

// The kinds of coverage.
const (
	CoverTools     Coverage = "tools"
	CoverUsage     Coverage = "usage"
	CoverProcesses Coverage = "processes"
	CoverFiles     Coverage = "files"
	CoverNetwork   Coverage = "network"
)

// SessionStart is the detail of a session's first record.
type SessionStart struct {
	Argv         []string   `json:"argv"`
	Cwd          string     `json:"cwd"`
	Project      string     `json:"project"`
	Agent        string     `json:"agent"`
	PID          int        `json:"pid"`
	Coverage     []Coverage `json:"coverage"`
	Completeness string     `json:"completeness,omitzero"`
	Enforce      bool       `json:"enforce,omitzero"`
	Offline      bool       `json:"offline,omitzero"`
}

// Status is how a process ended. Both members are absent when the kernel did not tell.
type Status struct {
	ExitCode *int   `json:"exit_code,omitzero"`
	Signal   string `json:"signal,omitzero"` // such as SIGKILL
}

// SessionEnd is the detail of the record written when the command ends. Its survivors stay
// supervised, so their records follow it.
type SessionEnd struct {
	Status
	DurationMS int64      `json:"duration_ms"`
	Records    int64      `json:"records"` // so far, this one included
	Survivors  []Survivor `json:"survivors,omitempty"`
}

// Survivor is a process that outlived the session's command.
type Survivor struct {
	PID  int    `json:"pid"`
	Name string `json:"name"`
}

// Origin says which process acted, and for which tool call.
type Origin struct {
	PID        int    `json:"pid"`
	ToolCallID string `json:"tool_call_id,omitzero"`
}

// Process is the detail of a program's start. A process that runs several programs in turn has a
// record for each.
type Process struct {
	Origin
	PPID     int      `json:"ppid"` // the nearest ancestor that started a program
	Exe      string   `json:"exe"`
	Argv     []string `json:"argv"`
	ArgvSize int      `json:"argv_size,omitzero"` // with ArgvHash: of the whole, when Argv is cut
	ArgvHash string   `json:"argv_hash,omitzero"`
	Cwd      string   `json:"cwd"`
	Scored
}

// ProcessExit is the detail of a process's end.
type ProcessExit struct {
	Origin
	Status
	DurationMS int64 `json:"duration_ms"`
}

// FileOp is a way to change a file.
type FileOp string

// The file operations.
const (
	OpCreate   FileOp = "create"
	OpModify   FileOp = "modify"
	OpDelete   FileOp = "delete" // also of a folder
	OpRename   FileOp = "rename"
	OpExchange FileOp = "exchange" // Path and From swap
	OpMkdir    FileOp = "mkdir"
	OpLink     FileOp = "link"
	OpSymlink  FileOp = "symlink"
	OpChmod    FileOp = "chmod"
	OpChown    FileOp = "chown"
	OpTouch    FileOp = "touch"
	OpXattr    FileOp = "xattr"
)

// FileWrite is the detail of an attempt to change a file.
type FileWrite struct {
	Origin
	Path     string `json:"path"`
	Op       FileOp `json:"op"`
	From     string `json:"from,omitzero"`     // the old name of a rename, or what a link points to
	Replaces bool   `json:"replaces,omitzero"` // a rename over an existing file
	Private  bool   `json:"private,omitzero"`  // on a mount that only the process's own namespace has
	Futile   bool   `json:"futile,omitzero"`   // it cannot succeed, and is recorded because a filter scored it
	Scored
}

// FileRead is the detail of a file opened for reading.
type FileRead struct {
	Origin
	Path string `json:"path"`
	Scored
}

// Network is the detail of a connection or an addressed send.
type Network struct {
	Origin
	Address string `json:"address"`
	Scored
}

// Gap is the detail of something that was not seen. Each has a warning in supervisor.log.
type Gap struct {
	Reason     string `json:"reason"`
	PID        int    `json:"pid,omitzero"`
	ToolCallID string `json:"tool_call_id,omitzero"`
	Count      int64  `json:"count,omitzero"` // of records lost
}

func (SessionStart) RecordType() Type { return TypeSessionStart }
func (SessionEnd) RecordType() Type   { return TypeSessionEnd }
func (Process) RecordType() Type      { return TypeProcess }
func (ProcessExit) RecordType() Type  { return TypeProcessExit }
func (FileWrite) RecordType() Type    { return TypeFileWrite }
func (FileRead) RecordType() Type     { return TypeFileRead }
func (Network) RecordType() Type      { return TypeNetwork }
func (Gap) RecordType() Type          { return TypeGap }
