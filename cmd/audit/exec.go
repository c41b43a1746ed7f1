package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"golang.org/x/term"

	"agentaudit/cmd/internal/config"
	"agentaudit/cmd/internal/render"
	"agentaudit/supervise"
	"agentaudit/supervise/agent"
	"agentaudit/supervise/trace"
	"agentaudit/wrapper"
)

type execCommand struct {
	Agent        string               `help:"The agent that the command is, if its name does not tell." placeholder:"NAME"`
	Enforce      bool                 `help:"Deny what the policy denies, and hold what it queues until you answer."`
	Offline      bool                 `help:"Let nothing leave the machine. Loopback works."`
	NoTrace      bool                 `help:"Record only what the agent reports, so that sudo and its like work."`
	Completeness *config.Completeness `help:"Which unscored events to keep: decisions, spawns, io or all." placeholder:"LEVEL"`
	Quiet        bool                 `help:"Print no closing line (also AUDIT_QUIET=1)."`
	Command      []string             `arg:"" passthrough:"partial" help:"The command and its arguments."`

	unparsed int // further arguments of the command, which the parser has not seen
}

func (execCommand) Help() string {
	return `The exit status is the command's own; 125 if audit fails, 126 if the command cannot run, 127 if it is not found.

Examples:
  audit exec -- claude --resume
  audit exec --enforce --offline -- ./agent.sh`
}

// sessionFlags is what the sidecar is told. It reads the settings itself.
type sessionFlags struct {
	Agent                     string
	Enforce, Offline, NoTrace bool
	Completeness              *config.Completeness
	Global                    globalFlags
}

// flagsVariable tells an audit exec inside a session what that session already guarantees.
const flagsVariable = "AUDIT_SESSION_FLAGS"

// guarantees lists the promises that these flags make.
func (f sessionFlags) guarantees() []string {
	var flags []string
	if f.Completeness != nil {
		for _, level := range supervise.Levels[:slices.Index(supervise.Levels, supervise.Completeness(f.Completeness.Name))+1] {
			flags = append(flags, "--completeness="+string(level))
		}
	}
	if f.Enforce {
		flags = append(flags, "--enforce")
	}
	if f.Offline {
		flags = append(flags, "--offline")
	}
	return flags
}

// argv takes the command from os.Args, since kong replaces bytes that are not UTF-8.
func (c *execCommand) argv() []string {
	argv := os.Args[len(os.Args)-len(c.Command)-c.unparsed:]
	if argv[0] == "--" {
		return argv[1:]
	}
	return argv
}

func (c *execCommand) Run(global *globalFlags) error {
	argv := c.argv()
	if len(argv) == 0 {
		return withHint(errors.New("no command to run"), "audit exec -- claude")
	}
	flags := sessionFlags{Agent: c.Agent, Enforce: c.Enforce, Offline: c.Offline, NoTrace: c.NoTrace, Completeness: c.Completeness, Global: *global}
	if trace.Inside() {
		return joinSession(flags, argv)
	}
	payload, err := json.Marshal(flags)
	if err != nil {
		return err
	}
	result, err := wrapper.Run(argv, payload)
	if err != nil {
		return err
	}
	var summary supervise.Summary
	if json.Unmarshal(result.Report, &summary) != nil {
		summary.Trouble = "the supervisor died before it could close the session; audit show has what it recorded"
	} else if !c.quiet() && term.IsTerminal(int(os.Stderr.Fd())) {
		tell("%s", closingLine(&summary))
	}
	if summary.Trouble != "" {
		tell("%s", summary.Trouble)
	}
	result.Exit()
	return nil
}

func (c *execCommand) quiet() bool {
	return c.Quiet || !slices.Contains([]string{"", "0", "false", "no"}, os.Getenv("AUDIT_QUIET"))
}

// joinSession runs the command in the session that this process is already in: the kernel allows no
// second supervisor.
func joinSession(flags sessionFlags, argv []string) error {
	given := strings.Fields(os.Getenv(flagsVariable))
	for _, wanted := range slices.Backward(flags.guarantees()) {
		if !slices.Contains(given, wanted) {
			return withHint(fmt.Errorf("this runs inside a session that was started without %s", wanted), "give the flag to the outer audit exec")
		}
	}
	argv, env, err := agent.Join(flags.Agent, argv, wrapper.Environ())
	if err != nil {
		return err
	}
	return commandFailure(wrapper.Replace(argv, env))
}

func closingLine(s *supervise.Summary) string {
	parts := []string{render.Count(s.ToolCalls, "tool call")}
	if s.Traced {
		parts = append(parts, render.Count(s.Processes, "program"), render.Count(s.FileChanges, "file change"))
	}
	line := fmt.Sprintf("session %.8s: %s, %s", s.SessionID, strings.Join(parts, ", "), render.Count(s.Warnings, "warning"))
	if s.Warnings > 0 {
		line += " (audit show)"
	}
	if !s.Traced {
		line += "; processes, files and connections were not recorded"
	}
	var names []string
	for _, survivor := range s.Survivors {
		if !slices.Contains(names, survivor.Name) {
			names = append(names, survivor.Name)
		}
	}
	if len(names) > 0 {
		line += "; still running, and supervised: " + strings.Join(names, ", ")
	}
	return line
}
