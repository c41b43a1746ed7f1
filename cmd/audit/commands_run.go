package main

// runCommands are the commands that run things under supervision, and set that up.
type runCommands struct {
	execGrammar
	Hook       hookCommand       `cmd:"" help:"Report an agent's tool calls and usage to its session."`
	Doctor     doctorCommand     `cmd:"" help:"Say what this machine can supervise, and how to fix the rest."`
	Config     configCommand     `cmd:"" help:"Print the settings in force, and where each comes from."`
	Completion completionCommand `cmd:"" help:"Print the completion script for a shell."`
}

// execGrammar stands apart so that it can be parsed without the other commands.
type execGrammar struct {
	Exec execCommand `cmd:"" help:"Run a command supervised."`
}
