package analytics

import (
	"cmp"
	"maps"
	"slices"

	"agentaudit/chain"
	"agentaudit/recorder/query"
)

// Dimension is something to group by.
type Dimension string

// The dimensions.
const (
	ByDay     Dimension = "day"
	ByProject Dimension = "project"
	ByAgent   Dimension = "agent"
	ByModel   Dimension = "model"
	ByTool    Dimension = "tool"
)

// Group says what a row is about. It has the members that were asked for.
type Group struct {
	Day      string `json:"day,omitzero"`
	Project  string `json:"project,omitzero"`
	Agent    string `json:"agent,omitzero"`
	Provider string `json:"provider,omitzero"`
	Model    string `json:"model,omitzero"`
	Tool     string `json:"tool_name,omitzero"`
}

// Row is the totals of a group.
type Row struct {
	Group
	Sessions    int64 `json:"sessions"`
	ToolCalls   int64 `json:"tool_calls"`
	FailedCalls int64 `json:"failed_calls"`
	DurationMS  int64 `json:"duration_ms"` // of the tool calls
	Allow       int64 `json:"allow"`
	Queue       int64 `json:"queue"`
	Deny        int64 `json:"deny"`
	Warnings    int64 `json:"warnings"`
	Gaps        int64 `json:"gaps"`
	query.Usage

	counts Counts
}

func (r *Row) add(key Key, counts Counts) {
	switch key.Action {
	case chain.ActionAllow:
		r.Allow += counts.Decisions
	case chain.ActionQueue:
		r.Queue += counts.Decisions
	case chain.ActionDeny:
		r.Deny += counts.Decisions
	}
	c := r.counts.plus(counts)
	r.counts, r.Sessions, r.Warnings, r.Gaps = c, c.Sessions, c.Warnings, c.Gaps
	r.ToolCalls, r.FailedCalls, r.DurationMS = c.ToolCalls, c.FailedCalls, c.DurationMS
	r.Usage = query.Usage{
		Requests: c.Requests, InputTokens: c.InputTokens, OutputTokens: c.OutputTokens,
		CacheReadTokens: c.CacheReadTokens, CacheWriteTokens: c.CacheWriteTokens, Unpriced: c.Unpriced,
	}
	if c.Requests > c.Unpriced {
		r.CostUSD = new(float64(c.NanoUSD) / 1e9)
	}
}

// Total sums up the whole tally.
func (t Tally) Total() (total Row) {
	for key, counts := range t {
		total.add(key, counts)
	}
	return total
}

// Only returns the part of the tally that the dimensions apply to: requests for a model, calls for a tool.
func (t Tally) Only(by ...Dimension) Tally {
	part := maps.Clone(t)
	maps.DeleteFunc(part, func(_ Key, c Counts) bool {
		return slices.Contains(by, ByModel) && c.Requests == 0 || slices.Contains(by, ByTool) && c.ToolCalls == 0
	})
	return part
}

// Rows groups the tally. Days come in order. Otherwise the dearest come first, then the busiest, and
// the rows that share their first dimension stay together.
func (t Tally) Rows(by ...Dimension) []Row {
	levels := make([]map[Group]*Row, len(by))
	for i := range levels {
		levels[i] = map[Group]*Row{}
	}
	for key, counts := range t.Only(by...) {
		for i, rows := range levels {
			group := Group{key.Day, key.Project, key.Agent, key.Provider, key.Model, key.Tool}.only(by[:i+1])
			if rows[group] == nil {
				rows[group] = &Row{Group: group}
			}
			rows[group].add(key, counts)
		}
	}
	rows := []Row{}
	for _, row := range levels[len(by)-1] {
		rows = append(rows, *row)
	}
	slices.SortFunc(rows, func(a, b Row) (order int) {
		for i := 0; i < len(levels) && order == 0; i++ {
			order = compareRows(levels[i][a.only(by[:i+1])], levels[i][b.only(by[:i+1])])
		}
		return order
	})
	return rows
}

func (whole Group) only(by []Dimension) (g Group) {
	for _, dimension := range by {
		switch dimension {
		case ByDay:
			g.Day = whole.Day
		case ByProject:
			g.Project = whole.Project
		case ByAgent:
			g.Agent = whole.Agent
		case ByModel:
			g.Provider, g.Model = whole.Provider, whole.Model
		case ByTool:
			g.Tool = whole.Tool
		}
	}
	return g
}

func compareRows(a, b *Row) int {
	return cmp.Or(cmp.Compare(a.Day, b.Day),
		cmp.Compare(b.counts.NanoUSD, a.counts.NanoUSD), cmp.Compare(b.ToolCalls, a.ToolCalls), cmp.Compare(b.Requests, a.Requests),
		slices.Compare([]string{a.Project, a.Agent, a.Model, a.Provider, a.Tool}, []string{b.Project, b.Agent, b.Model, b.Provider, b.Tool}))
}

// Report is everything about a tally.
type Report struct {
	Row
	Outcomes []OutcomeCount `json:"outcomes"`
	Scores   []ScoreCount   `json:"scores"`
	Filters  []FilterCount  `json:"filters"`
	Tools    []Row          `json:"tools"`
	Models   []Row          `json:"models"`
}

// OutcomeCount is how often the policy chose an action, with what came of it.
type OutcomeCount struct {
	Action    chain.Action  `json:"action"`
	Outcome   chain.Outcome `json:"outcome"`
	Decisions int64         `json:"decisions"`
}

// ScoreCount is how many decisions had a score.
type ScoreCount struct {
	Score     float64 `json:"score"`
	Decisions int64   `json:"decisions"`
}

// FilterCount is how many decisions and warnings a filter took part in.
type FilterCount struct {
	Name      string `json:"name"`
	Decisions int64  `json:"decisions"`
	Warnings  int64  `json:"warnings"`
}

// Report sums the tally up in every way that needs no dimension.
func (t Tally) Report() Report {
	outcomes, scores, filters := Tally{}, Tally{}, Tally{}
	for key, counts := range t {
		if counts.Decisions > 0 {
			outcomes.Add(Key{Action: key.Action, Outcome: key.Outcome}, counts)
			scores.Add(Key{Score: key.Score}, counts)
		}
		for _, name := range key.FilterNames() {
			filters.Add(Key{Filters: name}, counts)
		}
	}
	r := Report{Row: t.Total(), Tools: t.Rows(ByTool), Models: t.Rows(ByModel)}
	for key, c := range outcomes {
		r.Outcomes = append(r.Outcomes, OutcomeCount{key.Action, key.Outcome, c.Decisions})
	}
	for key, c := range scores {
		r.Scores = append(r.Scores, ScoreCount{key.Score, c.Decisions})
	}
	for key, c := range filters {
		r.Filters = append(r.Filters, FilterCount{key.Filters, c.Decisions, c.Warnings})
	}
	gravity := func(o OutcomeCount) int {
		return slices.Index([]chain.Action{chain.ActionAllow, chain.ActionQueue, chain.ActionDeny}, o.Action)
	}
	slices.SortFunc(r.Outcomes, func(a, b OutcomeCount) int { return cmp.Or(gravity(a)-gravity(b), cmp.Compare(a.Outcome, b.Outcome)) })
	slices.SortFunc(r.Scores, func(a, b ScoreCount) int { return cmp.Compare(a.Score, b.Score) })
	slices.SortFunc(r.Filters, func(a, b FilterCount) int {
		return cmp.Or(cmp.Compare(b.Warnings, a.Warnings), cmp.Compare(b.Decisions, a.Decisions), cmp.Compare(a.Name, b.Name))
	})
	return r
}
