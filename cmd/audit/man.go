package main

import (
	"fmt"
	"strings"

	"github.com/alecthomas/kong"
)

// manFlag prints the man page, which is every command's help in roff.
type manFlag bool

const manPage = `.TH AUDIT 1 "" "audit %s"
.ad l
.nh
.SH NAME
audit \- record what coding agents do
.SH SYNOPSIS
\fBaudit exec\fR [\fIflags\fR] \fB\-\-\fR \fIagent\fR [\fIarguments\fR]
.br
\fBaudit\fR [\fIcommand\fR] [\fIflags\fR]
.SH OPTIONS
%s.SH COMMANDS
%s.SH EXIT STATUS
0 is fine, 1 a finding (a broken chain, no match, a refusal), and 2 wrong usage or unreadable input.
\fBaudit exec\fR gives its command's status.
.SH FILES
.TP
\fI\(ti/.config/audit/config.toml\fR
The settings. \fBaudit config\fR prints them, and where these files are.
.TP
\fI\(ti/.local/share/audit\fR
The records, and the warnings in \fIsupervisor.log\fR.
.TP
\fI\(ti/.local/state/audit\fR
The signing key and the latest checkpoints.
.SH SEE ALSO
The manual, in \fIshare/doc/audit\fR under the installation's prefix, or in \fI/usr/share/doc/agent\-audit\fR.
`

func (manFlag) BeforeApply(parser *kong.Kong) error {
	if _, err := fmt.Printf(manPage, version, manOptions(parser.Model.Node), manCommands(parser.Model.Children)); err != nil {
		return err
	}
	parser.Exit(0)
	return nil
}

func manCommands(commands []*kong.Node) string {
	var page strings.Builder
	for _, command := range commands {
		fmt.Fprintf(&page, ".SS %s\n%s\n", roff("audit "+command.Summary()), roff(command.Help))
		for paragraph := range strings.SplitSeq(strings.ReplaceAll(command.Detail, "\t", "  "), "\n\n") {
			if strings.Contains("\n"+paragraph, "\n  ") { // examples
				fmt.Fprintf(&page, ".PP\n.nf\n%s\n.fi\n", roff(paragraph))
			} else if paragraph != "" {
				fmt.Fprintf(&page, ".PP\n%s\n", roff(paragraph))
			}
		}
		page.WriteString(manOptions(command) + manCommands(command.Children))
	}
	return page.String()
}

func manOptions(command *kong.Node) string {
	var page strings.Builder
	describe := func(name, help string) { fmt.Fprintf(&page, ".TP\n\\fB%s\\fR\n%s\n", roff(name), roff(help)) }
	for _, argument := range command.Positional {
		describe(argument.Summary(), argument.Help)
	}
	for _, flag := range command.Flags {
		if !flag.Hidden {
			describe(flag.String(), flag.Help)
		}
	}
	return page.String()
}

// roff escapes text, so that it is no request and can be pasted into a shell.
func roff(text string) string {
	return `\&` + strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "~", `\(ti`, "^", `\(ha`, "\n", "\n\\&").Replace(text)
}
