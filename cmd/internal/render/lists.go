package render

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"agentaudit/chain"
	"agentaudit/recorder/index"
	"agentaudit/recorder/query"
)

const (
	erased     = "(erased)"
	failedMark = "(failed)"
)

// CallTable starts the table for [Output.CallRow].
func (o *Output) CallTable() *Table {
	return o.Table(Column{Name: "TIMESTAMP"}, Column{Name: "SESSION"}, Column{Name: "TOOL", Flex: true},
		Column{Name: "DURATION", Right: true}, Column{Name: "STATUS"}, Column{Name: "INPUT", Flex: true})
}

// CallRow shows a tool record.
func (o *Output) CallRow(r *chain.Record) []Cell {
	call, err := chain.Decode[chain.Tool](r)
	if err != nil {
		return []Cell{o.Time(r.Timestamp), SessionID(r.SessionID), {Text: "-"}, {Text: "-"}, {Text: "-"}, {Text: erased, Style: Dim}}
	}
	status := Cell{Text: "ok", Style: Green}
	if index.Refused(call.Decision) {
		status = Cell{Text: "denied", Style: Red}
	} else if call.IsError {
		status = Cell{Text: "error", Style: Red}
	}
	return []Cell{
		o.Time(r.Timestamp), SessionID(r.SessionID), {Text: call.ToolName, Style: Cyan},
		{Text: Duration(call.DurationMS)}, status, {Text: o.tilde(r.Summary)},
	}
}

// RecordTable starts the table for [Output.RecordRow]. It has no heading, as grep's output has none.
func (o *Output) RecordTable() *Table {
	return o.Table(Column{Right: true}, Column{}, Column{}, Column{Least: len(chain.TypeProcessExit)}, Column{Flex: true, Least: 60})
}

// RecordRow shows a record of any type, and after its summary an excerpt of its detail, if given.
func (o *Output) RecordRow(r *chain.Record, excerpt string) []Cell {
	kind, text := Cell{Text: string(r.Type), Style: Cyan}, Cell{Text: erased, Style: Dim}
	if !r.IsStandIn() {
		detail, _ := chain.Decode[struct { // what cannot be read is not shown
			PID int `json:"pid"`
			query.Subject
			chain.Scored
		}](r)
		who, summary := r.Actor, detail.Describe(r)
		if strings.Contains(summary, excerpt) {
			excerpt = ""
		}
		if detail.PID != 0 && r.Actor != chain.Self {
			who += "[" + strconv.Itoa(detail.PID) + "]"
		}
		if detail.Futile {
			summary += " " + failedMark
		}
		text = Cell{Text: who + ": " + o.tilde(summary)}
		if index.Refused(detail.Decision) {
			text = Cell{Text: "(denied) " + text.Text, Style: Red}
		} else if index.Flagged(detail.Decision) {
			text = Cell{Text: "(flagged) " + text.Text, Short: "! " + text.Text, Style: Magenta}
		}
	}
	if excerpt != "" {
		text.Text, text.Short = text.Text+" … "+o.tilde(excerpt), ""
	}
	if r.Type == chain.TypeGap {
		kind.Style = Red
	}
	return []Cell{{Text: strconv.FormatInt(r.Seq, 10), Style: Green}, o.Time(r.Timestamp), SessionID(r.SessionID), kind, text}
}

// SessionTable starts the table for [Output.SessionRow].
func (o *Output) SessionTable() *Table {
	return o.Table(Column{Name: "SESSION"}, Column{Name: "START"}, Column{Name: "LENGTH", Right: true},
		Column{Name: "AGENT", Flex: true}, Column{Name: "PROJECT", Flex: true}, Column{Name: "EXIT"},
		Column{Name: "CALLS", Right: true}, Column{Name: "FILES", Right: true}, Column{Name: "WARN", Right: true},
		Column{Name: "COST", Right: true}, Column{Name: "COVERAGE", Flex: true})
}

// SessionRow shows a session.
func (o *Output) SessionRow(s *query.Session) []Cell {
	project := Cell{Text: "-"}
	if s.Project != "" {
		project = Cell{Text: o.tilde(s.Project), Short: filepath.Base(s.Project)}
	}
	warnings := Cell{Text: Number(s.Warnings)}
	if s.Warnings > 0 {
		warnings.Style = Magenta
	}
	return []Cell{
		SessionID(s.ID), o.Time(s.Start), {Text: Duration(s.DurationMS)}, {Text: cmp.Or(s.Agent, "-"), Style: Cyan}, project, exitCell(s),
		{Text: Number(s.ToolCalls)}, {Text: filesChanged(s)}, warnings, {Text: Cost(s.Usage)}, coverageCell(s),
	}
}

func filesChanged(s *query.Session) string {
	if s.FilesEstimated {
		return "~" + Number(s.FilesChanged)
	}
	return Number(s.FilesChanged)
}

func exitCell(s *query.Session) Cell {
	if !s.Ended && s.Running {
		return Cell{Text: "running", Short: "live", Style: Bold}
	}
	text, style := ending(s.Status)
	text = strings.TrimPrefix(strings.Replace(text, "unknown", "?", 1), "exit ")
	cell := Cell{Text: text, Short: strings.TrimPrefix(text, "SIG"), Style: style}
	if n := len(s.Survivors); n > 0 {
		cell.Text, cell.Short = cell.Text+", "+Count(n, "survivor"), cell.Short+"+"+Number(n)
	}
	return cell
}

// unseen returns what a session had no way to see.
func unseen(s *query.Session) (kinds []string) {
	for _, kind := range []chain.Coverage{chain.CoverTools, chain.CoverUsage, chain.CoverProcesses, chain.CoverFiles, chain.CoverNetwork} {
		if !slices.Contains(s.Coverage, kind) {
			kinds = append(kinds, string(kind))
		}
	}
	return kinds
}

func covered(s *query.Session) string {
	if s.StartUnknown {
		return "unknown"
	}
	var kinds []string
	for _, kind := range s.Coverage {
		kinds = append(kinds, string(kind))
	}
	return cmp.Or(strings.Join(kinds, ", "), "nothing")
}

func coverageCell(s *query.Session) Cell {
	var cell Cell
	switch lacks := unseen(s); {
	case s.StartUnknown:
		cell = Cell{Text: "?", Style: Magenta}
	case len(s.Coverage) == 0:
		cell = Cell{Text: "none", Style: Magenta}
	case len(lacks) == 0:
		cell = Cell{Text: "full"}
	case !slices.Contains(s.Coverage, chain.CoverProcesses):
		cell = Cell{Text: "untraced", Style: Magenta}
	default:
		cell = Cell{Text: "no " + strings.Join(lacks, "/"), Short: "traced"}
	}
	if s.Gaps > 0 {
		gaps := Count(s.Gaps, "gap")
		cell = Cell{Text: strings.TrimPrefix(cell.Text+", "+gaps, "full, "), Short: gaps, Style: Red}
	}
	return cell
}

// Candidates lists, a line each, the sessions that a prefix fits.
func Candidates(sessions []query.Session) (lines string) {
	o := New(nil)
	for _, s := range sessions {
		lines += fmt.Sprintf("\n  %.12s  %s  %s  %s", s.ID, o.Time(s.Start).Text, query.Printable(s.Agent), query.Printable(s.Project))
	}
	return lines
}

// SurvivorRows shows, under a session's row, what is left of it.
func SurvivorRows(s *query.Session) (rows [][]Cell) {
	if !s.Ended {
		rows = append(rows, []Cell{{Text: "  still running: " + s.Command}})
	}
	for _, survivor := range s.Survivors {
		if survivor.Running {
			rows = append(rows, []Cell{{Text: "  still running: " + survivor.Name + "[" + strconv.Itoa(survivor.PID) + "]"}})
		}
	}
	return rows
}
