package policy

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"agentaudit/chain"
	"agentaudit/supervise/event"
	"agentaudit/supervise/redact"
)

// quotedWords is how much of a command line a suggested rule quotes.
const quotedWords = 3

// Silence returns the settings lines that would silence a filter for a subject and little else.
// There are none for the guard, or for one of the user's own rules.
func (p *Policy) Silence(filter string, subject Subject) string {
	if _, err := (&Rule{Filter: filter, Score: new(0.0)}).Check(); err != nil {
		return ""
	}
	key, value := "path", p.pathPattern(p.masker.Text(subject.Path))
	switch {
	case subject.Address != "":
		key, value = "address", subject.Address
		// The settings take no host name, since a connection carries none.
		if _, err := netip.ParseAddrPort(value); err != nil && !isLocalSocket(value) {
			value = "*" + value[max(strings.LastIndexByte(value, ':'), 0):]
		}
	case len(subject.Argv) > 0:
		key, value = "command", p.commandPattern(subject.Argv)
	}
	if value == "" {
		return ""
	}
	match := key + " = " + tomlString(value)
	if key == "path" && chain.Within(p.places.home, strings.TrimSuffix(subject.Path, "/")) {
		match += "\ncommand = " + tomlString(subject.Program) // the path alone would silence all
	}
	return fmt.Sprintf("[[policy.rules]]\nfilter = %s\n%s\nscore = 0\n", tomlString(filter), match)
}

// SubjectsOf returns what a filter flagged in a record.
func (p *Policy) SubjectsOf(record *chain.Record, filter string) []Subject {
	// What does not decode names no subject.
	switch record.Type {
	case chain.TypeTool:
		call, _ := chain.Decode[struct {
			Input struct {
				Command string `json:"command"`
			} `json:"input"`
		}](record)
		if line := call.Input.Command; line != "" {
			return p.announcedSubjects(&event.Call{Command: chain.Bytes(line), Cwd: p.config.Project}, filter)
		}
		file := []string{chain.Bytes(record.Summary)}
		return p.announcedSubjects(&event.Call{Reads: file, Writes: file, Cwd: p.config.Project}, filter)
	case chain.TypeProcess:
		process, _ := chain.Decode[chain.Process](record)
		c := commandOf(&event.Program{Exe: process.Exe, Argv: process.Argv, Cwd: process.Cwd})
		if c.interpreter == shell && c.inline { // it answers for its script
			return p.announcedSubjects(&event.Call{Command: chain.Bytes(c.code), Cwd: chain.Bytes(c.cwd)}, filter)
		}
		return []Subject{{Argv: c.argv()}}
	case chain.TypeFileRead, chain.TypeFileWrite:
		file, _ := chain.Decode[chain.FileWrite](record)
		if file.Op != chain.OpSymlink && file.From != "" && !file.Replaces {
			file.Path = file.From
		}
		return []Subject{{Path: chain.Bytes(file.Path), Program: record.Actor}}
	case chain.TypeNetwork:
		network, _ := chain.Decode[chain.Network](record)
		return []Subject{{Address: network.Address}}
	}
	return nil
}

func (p *Policy) announcedSubjects(call *event.Call, filter string) (subjects []Subject) {
	findings, _ := p.Explain(call) // those before a mistake count
	for _, finding := range findings {
		if finding.Filter == filter && finding.Score > 0 {
			subjects = append(subjects, finding.Subject)
		}
	}
	return subjects
}

func (p *Policy) pathPattern(path string) string {
	var pattern strings.Builder
	if chain.Within(path, p.places.home) {
		path = "~" + path[len(p.places.home):]
	}
	for i, part := range strings.Split(path, redact.Mask) {
		if i > 0 {
			pattern.WriteByte('*')
		}
		for _, r := range part {
			if strings.ContainsRune(wildcards+"]}", r) {
				pattern.WriteByte('\\')
			}
			pattern.WriteRune(r)
		}
	}
	return strings.ReplaceAll(pattern.String(), "\ufffd", "*")
}

func (p *Policy) commandPattern(argv []string) string {
	if c := (command{name: argv[0], args: argv[1:]}); c.name == "git" {
		git := parseGit(&c)
		argv = append([]string{"git"}, git.argv()...)
	}
	argv = p.masker.Args(argv)
	n := 1
	for n < min(len(argv), quotedWords) && argv[n] != "" && !strings.ContainsAny(argv[n], " \t\n*\ufffd"+unknown) && !strings.Contains(argv[n], redact.Mask) {
		n++
	}
	return strings.Join(argv[:n], " ")
}

// tomlString quotes text so that nothing in it can act on a terminal either.
func tomlString(text string) string {
	var quoted strings.Builder
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			quoted.WriteString(`\` + string(r))
		case !strconv.IsPrint(r):
			fmt.Fprintf(&quoted, `\U%08X`, r)
		default:
			quoted.WriteRune(r)
		}
	}
	return `"` + quoted.String() + `"`
}

// String shows a subject to a person. It is neither masked nor safe for a terminal.
func (s Subject) String() string {
	return strings.ReplaceAll(s.Path+s.Address+strings.Join(s.Argv, " "), unknown, "…")
}
