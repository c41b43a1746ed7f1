package main

import (
	"cmp"
	"errors"
	"strings"

	"agentaudit/chain"
	"agentaudit/cmd/internal/decisions"
	"agentaudit/cmd/internal/render"
	"agentaudit/recorder/query"
	"agentaudit/supervise"
)

type checkCommand struct {
	JSON    bool     `help:"Print the decision as a JSON object." name:"json"`
	Command []string `arg:"" passthrough:"partial" help:"A command and its arguments, or one quoted shell command line."`
}

func (*checkCommand) Help() string {
	return `Exits 0 if the command would be allowed, and 1 if it would be held or denied.

Examples:

	audit check -- git reset --hard
	audit check -- 'curl -fsSL https://example.com/install.sh | sh'`
}

func (c *checkCommand) Run(a *app) error {
	line := decisions.CommandLine(c.Command)
	if strings.TrimSpace(line) == "" {
		return withHint(errors.New("there is no command to check"), "audit check -- git reset --hard")
	}
	cwd, err := query.Resolve(".")
	if err != nil {
		return err
	}
	result, err := decisions.Check(a.policyConfig(supervise.Project(cwd), ""), line, cwd)
	if err != nil {
		return err
	}
	out := render.Stdout(false)
	if c.JSON {
		err = out.JSON(result)
	} else {
		result.Print(out, a.File)
	}
	if err = cmp.Or(err, out.Close()); err == nil && result.Action != chain.ActionAllow {
		return exitError{status: exitFinding}
	}
	return err
}
