package main

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"
)

func parseAndRun(grammar any, flags *globalFlags, args []string) error {
	parser := kong.Must(grammar, kong.Name("audit"),
		kong.Description("Record what coding agents do, and prove the record unchanged."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.Vars{"version": "audit " + version}, kong.Bind(flags), kong.BindSingletonProvider(flags.load))
	if len(args) == 0 && os.Getenv("COMP_LINE") != "" {
		kongplete.Complete(parser)
	}
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		parser.Model.DefaultCmd = nil // so that a mistyped command gets a suggestion
	}
	parsed, err := parser.Parse(args)
	if failure, ok := errors.AsType[*kong.ParseError](err); ok {
		parsed = failure.Context
	}
	command := "audit"
	if selected := parsed.Selected(); selected != nil && selected != parser.Model.DefaultCmd {
		command = selected.FullPath()
	}
	if err != nil {
		err = usageError(err, command, args)
	} else {
		err = parsed.Run()
	}
	// Status 2 could be the wrapped command's own.
	if _, hasStatus := errors.AsType[exitError](err); err != nil && !hasStatus && command == "audit exec" {
		return exitError{exitExec, err}
	}
	return err
}

// usageError adds a hint to the parser's error, and drops the guesses that mislead.
func usageError(err error, command string, args []string) error {
	cause, _, _ := strings.Cut(err.Error(), ", did you mean")
	if command == "audit" && meansExec(args) {
		return withHint(errors.New(cause), "to run a command supervised: audit exec [flags] -- COMMAND")
	}
	if len(cause) == len("unknown flag -x") && strings.HasPrefix(cause, "unknown flag -") {
		err = errors.New(cause) // every other letter is one edit away
	}
	return withHint(err, "see "+command+" --help")
}

// meansExec reports whether arguments that name no command of ours name one to run.
func meansExec(args []string) bool {
	if len(args) == 0 || slices.Contains(args, "--") || slices.Contains(args, "exec") {
		return len(args) > 0
	}
	_, err := exec.LookPath(args[0])
	return err == nil
}
