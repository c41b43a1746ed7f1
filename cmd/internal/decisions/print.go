package decisions

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"agentaudit/chain"
	"agentaudit/cmd/internal/render"
	"agentaudit/recorder/query"
	"agentaudit/supervise/policy"
)

// mostRules is how many of a digest's rules are shown. Each takes five lines.
const mostRules = 2

// Print shows every filter, and the decision.
func (c *Checked) Print(out *render.Output, settingsFile string) {
	table := out.Table(render.Column{Name: "FILTER"}, render.Column{Name: "SCORE", Right: true}, render.Column{Name: "REASON"})
	guarded := false
	for _, filter := range c.Filters {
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
		if !slices.ContainsFunc(c.Filters, func(f checkedFilter) bool { return f.Name == filter.Name }) {
			_ = table.Add(render.Cell{Text: filter.Name, Style: render.Dim}, render.Cell{Text: "-", Style: render.Dim}, render.Cell{})
		}
	}
	_ = table.Flush() // errors stick until Close

	effect := "no warning"
	switch {
	case guarded:
		effect = "a warning; what touches audit is refused in every mode"
	case c.Action == chain.ActionDeny:
		effect = "a warning; under --enforce, refused"
	case c.Action == chain.ActionQueue:
		effect = "a warning; under --enforce, held for approval"
	}
	fmt.Fprintf(out, "\n%s (score %v): %s\n", c.Action, c.Score, effect)
	printSilence(out, settingsFile, c.Silence)
}

// Print shows the calls that wait, and then the flagged ones.
func (d *Digest) Print(out *render.Output, settingsFile string) {
	if len(d.Waiting) > 0 {
		printEntries(out, "Waiting for approval", d.Waiting, render.Column{Name: "ID"}, render.Column{Name: "LEFT", Right: true})
		// What a person approves must not be cut to fit the terminal.
		for _, entry := range d.Waiting {
			if out.Width > 0 && len(entry.Actor)+len(entry.Summary) > out.Width/2 {
				fmt.Fprintf(out, "\n%s in full: %s\n", entry.ID, query.Printable(entry.Summary))
			}
		}
		fmt.Fprintf(out, "\nAnswer with: audit digest approve|deny %s\n", d.Waiting[0].ID)
		if len(d.Flagged) > 0 {
			fmt.Fprintln(out)
		}
	}
	if len(d.Flagged) > 0 {
		printEntries(out, "Flagged", d.Flagged, render.Column{Name: "TIMESTAMP"}, render.Column{Name: "OUTCOME"})
	}
	// A call that waits is the likeliest to be wanted, and then the newest.
	var rules []string
	for _, entry := range slices.Backward(slices.Concat(d.Flagged, d.Waiting)) {
		for _, rule := range slices.Backward(entry.Silence) {
			if len(rules) <= mostRules {
				rules = appendNew(rules, rule)
			}
		}
	}
	shown := rules[:min(len(rules), mostRules)]
	slices.Reverse(shown)
	printSilence(out, settingsFile, shown)
	if len(rules) > mostRules {
		fmt.Fprintln(out, "\naudit digest --json has the rule for each of the others.")
	}
}

func printEntries(out *render.Output, title string, entries []*Entry, first ...render.Column) {
	fmt.Fprintln(out, title)
	table := out.Table(append(first, render.Column{Name: "SESSION"}, render.Column{Name: "SCORE", Right: true}, render.Column{Name: "CALL", Flex: true})...)
	for _, entry := range entries {
		row := []render.Cell{out.Time(entry.Timestamp), {Text: string(entry.Outcome), Style: render.Yellow}}
		if entry.ID != "" {
			row = []render.Cell{{Text: entry.ID, Style: render.Bold}, {Text: max(time.Until(entry.Deadline), 0).Round(time.Second).String()}}
		}
		row = append(row, render.SessionID(entry.SessionID), render.Cell{Text: fmt.Sprint(entry.Score)})
		_ = table.Add(append(row, render.Cell{Text: entry.Actor + ": " + entry.Summary})...)
		for _, line := range entry.explanation() {
			_ = table.Add(render.Cell{Text: "    " + line, Style: render.Dim})
		}
	}
	_ = table.Flush() // errors stick until Close
}

func (e *Entry) explanation() []string {
	lines := []string{e.Reason}
	for _, filter := range e.Filters {
		line := fmt.Sprintf("%s (%v)", filter.Name, filter.Score)
		if filter.Count > 1 {
			line += ", " + render.Count(filter.Count, "time")
		}
		lines = append(lines, strings.TrimSuffix(line+": "+filter.Subject, ": "))
	}
	return lines
}

func printSilence(out *render.Output, settingsFile string, rules []string) {
	if len(rules) > 0 {
		fmt.Fprintf(out, "\nTo silence, add to %s:\n\n%s", query.Printable(chain.Text(settingsFile)), strings.Join(rules, "\n"))
	}
}
