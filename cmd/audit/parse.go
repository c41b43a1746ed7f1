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
	if typed := os.Getenv("COMP_LINE"); len(args) == 0 && typed != "" {
		completeLine(parser, strings.Fields(typed))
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
		err = usageError(asTyped(err, parsed.Flags(), args), command, args)
	} else {
		err = parsed.Run()
	}
	// Status 2 could be the wrapped command's own.
	if _, hasStatus := errors.AsType[exitError](err); err != nil && !hasStatus && command == "audit exec" {
		return exitError{exitExec, err}
	}
	return err
}

// completeLine prints what could follow, and exits. Until a command is named, the default one's flags could.
func completeLine(parser *kong.Kong, typed []string) {
	root := parser.Model
	if !slices.ContainsFunc(root.Children, func(command *kong.Node) bool { return slices.Contains(typed, command.Name) }) {
		root.Flags = append(root.Flags, root.DefaultCmd.Flags...)
	}
	kongplete.Complete(parser)
}

// usageError adds a hint to the parser's error, and drops the guesses that mislead.
func usageError(err error, command string, args []string) error {
	hint := "see " + command + " --help"
	cause, _, _ := strings.Cut(err.Error(), ", did you mean")
	wraps := command == "audit" && (slices.Contains(args, "--") || slices.Contains(args, "exec") || len(args) > 1 && args[0] == "run")
	if wraps || command == "audit" && len(args) > 0 && isProgram(args[0]) {
		hint = "to run a command supervised: audit exec [flags] -- COMMAND"
	}
	if (command == "audit verify" || command == "audit diagnose") && strings.HasPrefix(cause, "unexpected argument") {
		hint = "to check a file: " + command + " --path FILE"
	}
	if flag, _, bare := strings.Cut(cause, ` expected string value but got "EOL"`); bare {
		err = errors.New(flag + " needs a value")
	}
	// Every short flag is one edit away from every other.
	if wraps || len(cause) == len("unknown flag -x") && strings.HasPrefix(cause, "unknown flag -") {
		err = errors.New(cause)
	}
	return withHint(err, hint)
}

// asTyped names a flag with a bad value by its letter, if that is how it was given.
func asTyped(err error, flags []*kong.Flag, args []string) error {
	for _, flag := range flags {
		cause, named := strings.CutPrefix(err.Error(), "--"+flag.Name+":")
		if named && flag.Short != 0 && !slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--"+flag.Name) }) {
			return errors.New("-" + string(flag.Short) + ":" + cause)
		}
	}
	return err
}

func isProgram(name string) bool {
	_, err := exec.LookPath(name)
	return err == nil
}
