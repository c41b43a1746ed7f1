// Package decisions explains the policy to a person: what it would make of a command line, which
// calls wait for approval, which it has flagged, and the settings lines that would silence them.
package decisions

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"agentaudit/chain"
	"agentaudit/supervise/event"
	"agentaudit/supervise/policy"
	"agentaudit/supervise/redact"
)

// Checked is what audit check --json prints.
type Checked struct {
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

// Check returns what the policy would decide for a command line that runs in cwd.
func Check(config policy.Config, line, cwd string) (*Checked, error) {
	p, err := policy.New(config)
	if err != nil {
		return nil, err
	}
	findings, err := p.Explain(&event.Call{Command: line, Cwd: cwd})
	if err != nil {
		return nil, err
	}
	masker, strongest := redact.New(config.Env), policy.Strongest(findings)
	text := func(raw string) string { return chain.Text(masker.Text(raw)) }
	decision := policy.Decide(strongest)
	result := &Checked{Score: decision.Score, Action: decision.Action, Reason: text(decision.Reason)}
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
	return result, nil
}

// CommandLine returns one argument as it is, and quotes several. An operator that stands alone was
// quoted only to get it past the user's own shell.
func CommandLine(args []string) string {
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

func appendNew(list []string, text string) []string {
	if text == "" || slices.Contains(list, text) {
		return list
	}
	return append(list, text)
}
