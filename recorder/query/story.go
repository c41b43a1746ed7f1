package query

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"agentaudit/chain"
	"agentaudit/recorder/index"
)

// Story is what happened in one session.
type Story struct {
	Session
	PID          int      `json:"pid"`
	Argv         []string `json:"argv"`
	Cwd          string   `json:"cwd"`
	Completeness string   `json:"completeness"`

	Steps       []*Step       `json:"steps"`
	Files       []FileChange  `json:"files"` // by path
	Findings    []*Finding    `json:"findings"`
	SecretReads []*Finding    `json:"secret_reads"`
	Contacts    []*Contact    `json:"contacts"`
	Tests       []*TestRun    `json:"tests"`
	Permissions []*Permission `json:"permissions"`
	BlindSpots  []*BlindSpot  `json:"blind_spots"`
	Models      []*ModelUsage `json:"models"`

	// From is set when the session is long. The steps before this time have no input, output or processes.
	From string `json:"from,omitzero"`
	// Truncated is set when a list was cut at its limit.
	Truncated bool `json:"truncated,omitzero"`
	// Partial is set when the session's first records are deleted, away, or in a store from before a rotation.
	Partial bool `json:"partial,omitzero"`
}

// Step is a tool call. The last step may have no Tool: it holds what happened outside any.
type Step struct {
	ToolCallID string          `json:"tool_call_id"`
	Timestamp  string          `json:"timestamp"`
	Tool       string          `json:"tool_name"`
	Summary    string          `json:"summary"`
	Input      jsontext.Value  `json:"input,omitzero"`
	Output     string          `json:"output_snippet,omitzero"`
	Ended      bool            `json:"ended"`
	IsError    bool            `json:"is_error"`
	DurationMS int64           `json:"duration_ms"`
	Decision   *chain.Decision `json:"decision,omitzero"`
	Processes  []*Process      `json:"processes"`

	tests int // runs of tests that have not ended
}

// Process is one program's run. A program that a process starts in its own place is a child.
type Process struct {
	PID       int      `json:"pid"`
	Timestamp string   `json:"timestamp"`
	Program   string   `json:"program"`
	Argv      []string `json:"argv,omitempty"`
	// Guest is set when the program did not start in this step: it is the agent, or a fork of a shell.
	Guest bool `json:"guest,omitzero"`
	Ended bool `json:"ended"`
	chain.Status
	DurationMS int64           `json:"duration_ms"`
	Decision   *chain.Decision `json:"decision,omitzero"`
	Events     []Event         `json:"events,omitempty"`
	Children   []*Process      `json:"children,omitempty"`

	step     *Step
	kept     bool // it is under its step
	launcher bool // it ran outside any call, and became a call's program
	depth    int
	replaced *Process // the program that this process ran before
	test     *TestRun
}

// Event is a process's attempt on a file or an address.
type Event struct {
	Seq      int64           `json:"seq"`
	Op       chain.FileOp    `json:"op"` // or OpRead, or OpConnect
	Target   string          `json:"target"`
	From     string          `json:"from,omitzero"`
	Decision *chain.Decision `json:"decision,omitzero"`
	Replaces bool            `json:"replaces,omitzero"`
	Futile   bool            `json:"futile,omitzero"`
	// Routine is set for what is seldom of interest: a read, or a change in a temporary folder or
	// on a sandbox's own mount, that the policy did not object to.
	Routine bool `json:"routine,omitzero"`
}

// changes reports whether the event changed a file, as far as is known.
func (e *Event) changes() bool {
	return e.Op != OpRead && e.Op != OpConnect && !e.Futile && !index.Refused(e.Decision)
}

// The operations of events that change no file.
const (
	OpRead    chain.FileOp = "read"
	OpConnect chain.FileOp = "connect"
)

// Origin says when something was done, by which process and for which tool call.
type Origin struct {
	Seq        int64    `json:"seq"`
	Timestamp  string   `json:"timestamp"`
	PID        int      `json:"pid,omitzero"`
	Program    string   `json:"program,omitzero"`
	Argv       []string `json:"argv,omitempty"`
	ToolCallID string   `json:"tool_call_id,omitzero"`
	Tool       string   `json:"tool_name,omitzero"`
	Call       string   `json:"tool_summary,omitzero"`
}

// Finding is something that a filter scored, with the like events of the same tool call.
type Finding struct {
	Origin
	Summary  string         `json:"summary"`
	Decision chain.Decision `json:"decision"`
	Flagged  bool           `json:"flagged"`
	Futile   bool           `json:"futile,omitzero"` // none of them could succeed
	Count    int            `json:"count"`
}

// Contact is one program's connections to one address, within a tool call. Its Origin is the first's.
type Contact struct {
	Origin
	Address       string `json:"address"`
	Refused       bool   `json:"refused"`
	Count         int    `json:"count"`
	LastSeq       int64  `json:"last_seq"`
	LastTimestamp string `json:"last_timestamp"`
}

// Permission is a question or its answer.
type Permission struct {
	Origin
	Answer chain.Answer    `json:"answer"`
	By     chain.Authority `json:"by"`
	Reason string          `json:"reason,omitzero"`
}

// BlindSpot is a gap record.
type BlindSpot struct {
	Origin
	Reason string `json:"reason"`
	Lost   int64  `json:"records_lost,omitzero"`
}

// ModelUsage sums the requests to one model.
type ModelUsage struct {
	Provider string `json:"provider"`
	Model    string `json:"model"`
	Usage

	totals index.Totals
}

// Focus returns the steps that mention text, in any letter case, and of the others the processes that do.
func (s *Story) Focus(text string) (found []*Step) {
	holds := func(s string) bool { return strings.Contains(strings.ToLower(s), strings.ToLower(text)) }
	for _, step := range s.Steps {
		if step.ToolCallID == text || step.Tool != "" && holds(step.Tool+" "+step.Summary) {
			found = append(found, step)
			continue
		}
		part := *step
		part.Processes = nil
		var search func([]*Process)
		search = func(processes []*Process) {
			for _, process := range processes {
				if holds(strings.Join(process.Argv, " ")) && !process.RunsScript() && !process.launcher {
					part.Processes = append(part.Processes, process)
				} else {
					search(process.Children)
				}
			}
		}
		if search(step.Processes); len(part.Processes) > 0 {
			found = append(found, &part)
		}
	}
	return found
}

// RunsScript reports whether the process is a shell that was given its commands as an argument.
func (p *Process) RunsScript() bool {
	return strings.HasSuffix(p.Program, "sh") && slices.ContainsFunc(p.Argv, func(arg string) bool { return arg == "-c" || arg == "-lc" })
}
