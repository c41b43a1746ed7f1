package main

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"agentaudit/cmd/internal/render"
	"agentaudit/recorder/query"
)

type grepCommand struct {
	Pattern string `arg:"" help:"An RE2 expression. Put -- before one that starts with a dash."`

	IgnoreCase   bool   `short:"i" help:"Match in any letter case."`
	FixedStrings bool   `short:"F" help:"Take the pattern as plain text."`
	Extended     bool   `short:"E" hidden:"" help:"Accepted out of habit: patterns are always extended."`
	LineNumber   bool   `short:"n" hidden:"" help:"Accepted out of habit: each record has its seq."`
	WordRegexp   bool   `short:"w" help:"Match only whole words."`
	InvertMatch  bool   `short:"v" help:"Choose the records that do not match."`
	Count        bool   `short:"c" xor:"count" help:"Print only the number of matching records."`
	List         bool   `short:"l" xor:"count" help:"Print only the ids of the sessions that match."`
	MaxCount     *count `short:"m" placeholder:"N" help:"Stop after N matching records."`
	After        *count `short:"A" name:"after-context" placeholder:"N" help:"Also print N records after each match."`
	Before       *count `short:"B" name:"before-context" placeholder:"N" help:"Also print N records before each match."`
	Context      count  `short:"C" placeholder:"N" help:"Also print N records before and after each match."`
	JSON         bool   `name:"json" help:"Print records as export does."`

	typeFlag    `embed:""`
	filterFlags `embed:""`
}

func (*grepCommand) Help() string {
	return `It searches a record's type, actor and summary and every value in its detail, as a person would type them. It exits with 0 after a match, 1 after none and 2 after an error.

Examples:

	audit grep -i 'rm -rf'
	audit grep -F 203.0.113.7 --type network --since 7d`
}

func (c *grepCommand) Run(a *app) error {
	types, err := c.types()
	if err != nil {
		return err
	}
	pattern, err := query.Compile(c.Pattern, query.PatternOptions{IgnoreCase: c.IgnoreCase, Fixed: c.FixedStrings, Word: c.WordRegexp})
	if err != nil {
		return withHint(err, "-F takes the pattern as plain text")
	}
	search := query.Search{Pattern: pattern, Invert: c.InvertMatch}
	if !c.Count && !c.List {
		search.Before, search.After = int(*cmp.Or(c.Before, &c.Context)), int(*cmp.Or(c.After, &c.Context))
	}
	if c.MaxCount != nil {
		if search.Max = int(*c.MaxCount); search.Max == 0 {
			return exitError{status: exitFinding}
		}
	}
	return a.read(reader{filters: &c.filterFlags, paged: !c.JSON, ifEmpty: exitFinding}, func(r *reading) error {
		search.Filter = r.filter
		search.Types = types
		table := r.out.RecordTable()
		table.Highlight = pattern.Spans
		n, err := each(r.Grep(search), c.printer(r, table, pattern))
		if err == nil && c.Count {
			_, err = fmt.Fprintln(r.out, n)
		}
		if err == nil && n == 0 {
			return c.nothing(r)
		}
		return cmp.Or(err, table.Flush())
	})
}

func (c *grepCommand) printer(r *reading, table *render.Table, pattern *query.Pattern) func(query.Hit) error {
	listed := map[string]bool{"": true}
	return func(hit query.Hit) (err error) {
		switch {
		case c.Count:
			return nil
		case c.List:
			if !listed[hit.SessionID] {
				listed[strings.Clone(hit.SessionID)] = true
				_, err = fmt.Fprintln(r.out, query.Printable(hit.SessionID))
			}
			return err
		case c.JSON:
			return r.writeLine(hit.Record)
		case hit.Apart:
			err = table.Add(render.Cell{Text: "--", Style: render.Dim})
		}
		row := r.out.RecordRow(hit.Record, pattern.Excerpt(hit.Record))
		if !hit.Match {
			row[0].Style, row[len(row)-1].Style = render.Dim, render.Dim
		}
		return cmp.Or(err, table.Add(row...))
	}
}

// nothing is silent in a pipe, as grep is.
func (c *grepCommand) nothing(r *reading) error {
	if r.out.Width == 0 || c.Count {
		return exitError{status: exitFinding}
	}
	hint := "secrets are masked, and prompts and the bodies of files are never recorded"
	if strings.Contains(c.Pattern, "~/") {
		hint = "paths are recorded whole: write out your home folder in place of ~"
	} else if !c.FixedStrings && regexp.QuoteMeta(c.Pattern) != c.Pattern {
		hint = "-F takes the pattern as plain text"
	} else if !c.IgnoreCase {
		hint = "-i matches in any letter case"
	}
	return nothing(fmt.Sprintf("no record matches %q%s", c.Pattern, c), hint)
}
