// Command audit records what coding agents do, and answers questions about it.
package main

import (
	"os"
	"slices"

	"github.com/alecthomas/kong"

	"agentaudit/cmd/internal/config"
	"agentaudit/wrapper"
)

const version = "0.1.0"

// commandLine is the grammar. Each group of commands stands beside the commands in it.
type commandLine struct {
	globalFlags
	Version kong.VersionFlag `help:"Print the version."`
	Man     manFlag          `hidden:""`

	Run      runCommands      `embed:"" group:"Run"`
	Review   reviewCommands   `embed:"" group:"Review"`
	Overview overviewCommands `embed:"" group:"Review"`
	Policy   policyCommands   `embed:"" group:"Policy"`
	Store    storeCommands    `embed:"" group:"Evidence"`
}

func (commandLine) Help() string {
	return `Examples:

	audit exec -- claude
	audit show`
}

type globalFlags struct {
	LogLevel config.LogLevel `help:"Detail of the operational log: trace, debug, info, warn or error." placeholder:"LEVEL"`
}

// app is what every command's Run method is given.
type app struct {
	*config.Settings
}

func main() {
	os.Exit(report(run(os.Args[1:])))
}

func run(args []string) error {
	switch {
	case os.Args[0] == wrapper.SidecarName:
		return runSidecar()
	case len(args) == 0:
	case args[0] == "help":
		args = append(args[1:], "--help")
	case args[0] == "version":
		args = []string{"--version"}
	case args[0] == "exec":
		// The parser takes a while to learn every command, and its time grows with the square of the
		// arguments, so it is shown only what it needs.
		var line struct {
			globalFlags
			execGrammar
		}
		if end := slices.Index(args, "--"); end >= 0 && end+2 < len(args) {
			args, line.Exec.unparsed = args[:end+2], len(args)-end-2
		}
		return parseAndRun(&line, &line.globalFlags, args)
	}
	var line commandLine
	return parseAndRun(&line, &line.globalFlags, args)
}

// load reads the settings, for the commands that take an [app]. The others work in spite of a
// mistake in them.
func (flags *globalFlags) load() (*app, error) {
	settings, err := config.Load()
	if err != nil {
		return nil, err
	}
	if flags.LogLevel.Name != "" {
		settings.General.LogLevel = flags.LogLevel
		settings.Sources["general.log_level"] = "--log-level"
	}
	return &app{settings}, nil
}
