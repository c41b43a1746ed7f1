package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"agentaudit/cmd/internal/config"
	"agentaudit/supervise"
	"agentaudit/supervise/agent"
	"agentaudit/supervise/trace"
	"agentaudit/wrapper"
)

type execCommand struct {
	Agent        string              `help:"The agent that the command is, if its name does not tell." placeholder:"NAME"`
	Enforce      bool                `help:"Deny what the policy denies, and hold what it queues until you answer."`
	Offline      bool                `help:"Let nothing leave the machine. Loopback works."`
	NoTrace      bool                `help:"Record only what the agent reports, so that sudo and its like work."`
	Completeness config.Completeness `help:"Which unscored events to keep: decisions, spawns, io or all." placeholder:"LEVEL"`
	Quiet        bool                `help:"Print no closing line (also AUDIT_QUIET=1)."`
	Command      []string            `arg:"" passthrough:"partial" help:"The command and its arguments."`

	unparsed int // further arguments of the command, which the parser has not seen
}

func (execCommand) Help() string {
	return `The exit status is the command's own; 125 if audit fails, 126 if the command cannot run, 127 if it is not found.

Examples:
  audit exec -- claude --resume
  audit exec --enforce --offline -- ./agent.sh`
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
	quiet, err := c.quiet()
	if err != nil {
		return err
	}
	f := sessionFlags{c.Agent, c.Enforce, c.Offline, c.NoTrace, supervise.Completeness(c.Completeness.Name), global.LogLevel.Name}
	if trace.Inside() {
		return joinSession(f, argv)
	}
	result, err := wrapper.Run(argv, f.encode())
	if err != nil {
		return err
	}
	if result.Failure != "" {
		tell("%s", result.Failure)
	}
	line, trouble, reported := strings.Cut(string(result.Report), reportSeparator)
	if !reported {
		trouble = "the supervisor died before it could close the session; audit show has what it recorded"
	} else if !quiet && term.IsTerminal(int(os.Stderr.Fd())) {
		tell("%s", line)
	}
	if trouble != "" {
		tell("%s", trouble)
	}
	result.Exit()
	return nil
}

func (c *execCommand) quiet() (bool, error) {
	const variable = "AUDIT_QUIET"
	quiet, err := config.ParseBool(cmp.Or(os.Getenv(variable), "0"))
	if err != nil {
		return false, fmt.Errorf("%s: %w", variable, err)
	}
	return c.Quiet || quiet, nil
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
	argv, env, err := agent.Join(flags.agent, argv, wrapper.Environ())
	if err != nil {
		return err
	}
	err = wrapper.Replace(argv, env)
	if failure, ok := errors.AsType[*wrapper.CommandError](err); ok {
		return exitError{failure.Status(), err}
	}
	return err
}
