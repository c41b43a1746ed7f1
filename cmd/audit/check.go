package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/adrg/xdg"
	"mvdan.cc/sh/v3/syntax"

	"agentaudit/chain"
	"agentaudit/cmd/internal/render"
	"agentaudit/recorder/query"
	"agentaudit/supervise"
	"agentaudit/supervise/event"
	"agentaudit/supervise/policy"
	"agentaudit/supervise/redact"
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

// checked is what audit check --json prints.
type checked struct {
	Score   float64         `json:"score"`
	Action  chain.Action    `json:"action"`
	Reason  string          `json:"reason"`
	Filters []checkedFilter `json:"filters"`
	Silence []string        `json:"silence"` // settings lines
}

type checkedFilter struct {
	chain.FilterScore
	Reason  string `json:"reason,omitzero"`
	Subject string `json:"subject,omitzero"`
	Rule    string `json:"rule,omitzero"` // where the user's rule that set the score stands
}

// policyConfig describes this user's machine and settings to the policy.
func (a *app) policyConfig(project, agent string) policy.Config {
	binary, _ := os.Executable() // without it, the rest is still guarded
	return policy.Config{
		Home: xdg.Home, Project: project, Agent: agent,
		DataDir: a.General.DataDir, StateDir: a.StateDir, SettingsFile: a.File, Binary: binary,
		TempDirs: []string{os.TempDir(), "/tmp", "/var/tmp", "/dev/shm"},
		Env:      os.Environ(), Rules: a.Policy.Rules,
	}
}

func (c *checkCommand) Run(a *app) error {
	line := shellLine(c.Command)
	if strings.TrimSpace(line) == "" {
		return withHint(errors.New("there is no command to check"), "audit check -- git reset --hard")
	}
	cwd, err := query.Resolve(".")
	if err != nil {
		return err
	}
	p, err := policy.New(a.policyConfig(supervise.Project(cwd), ""))
	if err != nil {
		return err
	}
	findings, err := p.Explain(&event.Call{Command: line, Cwd: cwd})
	if err != nil {
		return err
	}
	result := summarise(p, findings)
	out := render.Stdout(false)
	if c.JSON {
		err = out.JSON(result)
	} else {
		a.printChecked(out, &result)
	}
	if err = cmp.Or(err, out.Close()); err == nil && result.Action != chain.ActionAllow {
		return exitError{status: exitFinding}
	}
	return err
}

// shellLine returns one argument as it is, and quotes several. An operator that stands alone was
// quoted only to get it past the user's own shell.
func shellLine(args []string) string {
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	}
	if len(args) == 1 {
		return args[0]
	}
	words := slices.Clone(args)
	for i, arg := range args {
		if !slices.Contains([]string{"|", "||", "&&", ";", "<", ">", ">>"}, arg) {
			name, value, assigns := strings.Cut(arg, "=")
			if !assigns || !syntax.ValidName(name) {
				name, value = "", arg
			} else {
				name += "="
			}
			value, _ = syntax.Quote(value, syntax.LangBash) // fails only on a NUL
			words[i] = name + value
		}
	}
	return strings.Join(words, " ")
}

func summarise(p *policy.Policy, findings []policy.Finding) checked {
	masker, strongest := redact.New(os.Environ()), policy.Strongest(findings)
	text := func(raw string) string { return chain.Text(masker.Text(raw)) }
	decision := policy.Decide(strongest)
	result := checked{Score: decision.Score, Action: decision.Action, Reason: text(decision.Reason)}
	for _, finding := range strongest {
		finding.Subject.Argv = masker.Args(finding.Subject.Argv)
		filter := checkedFilter{Reason: text(finding.Reason), Subject: text(finding.Subject.String())}
		filter.Name, filter.Score = finding.Filter, finding.Score
		if finding.Rule != nil {
			filter.Rule = text(finding.Rule.Source)
		}
		result.Filters = append(result.Filters, filter)
	}
	for _, finding := range findings {
		if finding.Score > 0 && decision.Action != chain.ActionAllow {
			result.Silence = appendNew(result.Silence, p.Silence(finding.Filter, finding.Subject))
		}
	}
	return result
}

func appendNew(list []string, text string) []string {
	if text == "" || slices.Contains(list, text) {
		return list
	}
	return append(list, text)
}

func (a *app) printChecked(out *render.Output, result *checked) {
	table := out.Table(render.Column{Name: "FILTER"}, render.Column{Name: "SCORE", Right: true}, render.Column{Name: "REASON"})
	guarded := false
	for _, filter := range result.Filters {
		reason := filter.Reason
		if filter.Subject != "" {
			reason += ": " + filter.Subject
		}
		if filter.Rule != "" {
			reason += " (scored by " + filter.Rule + ")"
		}
		guarded = guarded || filter.Name == policy.GuardFilter
		_ = table.Add(render.Cell{Text: filter.Name, Style: render.Bold}, render.Cell{Text: fmt.Sprint(filter.Score)}, render.Cell{Text: reason})
	}
	for _, filter := range policy.Filters() {
		if !slices.ContainsFunc(result.Filters, func(f checkedFilter) bool { return f.Name == filter.Name }) {
			_ = table.Add(render.Cell{Text: filter.Name, Style: render.Dim}, render.Cell{Text: "-", Style: render.Dim}, render.Cell{})
		}
	}
	_ = table.Flush() // errors stick until Close

	effect := "no warning"
	switch {
	case guarded:
		effect = "a warning; what touches audit is refused in every mode"
	case result.Action == chain.ActionDeny:
		effect = "a warning; under --enforce, refused"
	case result.Action == chain.ActionQueue:
		effect = "a warning; under --enforce, held for approval"
	}
	fmt.Fprintf(out, "\n%s (score %v): %s\n", result.Action, result.Score, effect)
	a.printSilence(out, result.Silence)
}

func (a *app) printSilence(out *render.Output, rules []string) {
	if len(rules) > 0 {
		fmt.Fprintf(out, "\nTo silence, add to %s:\n\n%s", query.Printable(chain.Text(a.File)), strings.Join(rules, "\n"))
	}
}
