// Package analytics sums records up: decisions, sessions, tool calls, tokens and cost.
//
// digest.db holds the sums of each day, and of its parts down to quarters of an hour, for 90 days.
// It only saves work. Whatever it lacks is counted from the chain, so an answer is exact for any
// period, and is the same without it as long as the records exist.
package analytics

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"agentaudit/chain"
	"agentaudit/recorder/index"
	"agentaudit/recorder/query"
)

// Erased stands for a name whose records are erased.
const Erased = "(erased)"

// Key is what counts are told apart by. A member that does not apply is empty.
type Key struct {
	Day             string // only in a sum by day
	Project, Agent  string
	Tool            string
	Provider, Model string
	Action          chain.Action
	Outcome         chain.Outcome
	Score           float64
	Filters         string // a name a line
}

func (k *Key) names() []*string {
	return []*string{&k.Project, &k.Agent, &k.Tool, &k.Provider, &k.Model, &k.Filters}
}

// FilterNames returns the filters that took part in the decision or the warning.
func (k Key) FilterNames() []string {
	return strings.FieldsFunc(k.Filters, func(r rune) bool { return r == '\n' })
}

// Counts add up the same in any order.
type Counts struct {
	Sessions                           int64 // that started
	ToolCalls, FailedCalls, DurationMS int64
	// Decisions has one for each tool call, the gravest on anything that it did, and one for each
	// warning outside a call.
	Decisions, Warnings, Gaps         int64
	Requests, Unpriced                int64
	InputTokens, OutputTokens         int64
	CacheReadTokens, CacheWriteTokens int64
	NanoUSD                           int64
}

func (c *Counts) each() [14]*int64 {
	return [...]*int64{
		&c.Sessions, &c.ToolCalls, &c.FailedCalls, &c.DurationMS, &c.Decisions, &c.Warnings, &c.Gaps,
		&c.Requests, &c.Unpriced, &c.InputTokens, &c.OutputTokens, &c.CacheReadTokens, &c.CacheWriteTokens, &c.NanoUSD,
	}
}

func (c Counts) plus(other Counts) Counts {
	sums := c.each()
	for i, n := range other.each() {
		*sums[i] += *n
	}
	return c
}

// Tally is counts by key.
type Tally map[Key]Counts

// Add adds counts under a key.
func (t Tally) Add(key Key, counts Counts) { t[key] = t[key].plus(counts) }

// Item is what one record adds.
type Item struct {
	Key
	Counts
	At         time.Time
	Session    string
	SessionSeq int64
}

// Scan calls visit with what each record that passes the filter adds. The filter's seqs, times,
// session and project count.
func Scan(s *query.Snapshot, f query.Filter, visit func(Item)) error {
	return (&scanner{Snapshot: s}).scan(f, visit)
}

type scanner struct {
	*query.Snapshot
	origins map[string]origin
	// headOnly ends the scan of one session where that session's own sums begin.
	headOnly bool
}

type origin struct{ project, agent string }

func (s *scanner) scan(f query.Filter, visit func(Item)) error {
	typed, warned := f, f
	typed.Types = []chain.Type{chain.TypeSessionStart, chain.TypeTool, chain.TypeLLM, chain.TypeGap}
	warned.Types, warned.Warned = []chain.Type{chain.TypeProcess, chain.TypeFileWrite, chain.TypeFileRead, chain.TypeNetwork}, true
	for _, f := range []query.Filter{typed, warned} {
		for r, err := range s.Records(f) {
			if err != nil {
				return err
			}
			if s.headOnly && r.SessionSeq > sessionHead {
				break
			}
			item := itemOf(r)
			from, err := s.origin(item.Session, r)
			if err != nil {
				return err
			}
			item.Project, item.Agent = from.project, from.agent
			visit(item)
		}
	}
	return nil
}

// origin returns where a record's session ran. A start says so itself, which spares a query.
func (s *scanner) origin(id string, r *chain.Record) (origin, error) {
	if from, known := s.origins[id]; known || id == "" {
		return from, nil
	}
	const mostRemembered = 4096
	if s.origins == nil || len(s.origins) == mostRemembered {
		s.origins = map[string]origin{}
	}
	var from origin
	if r.Type == chain.TypeSessionStart {
		start, _ := chain.Decode[chain.SessionStart](r) // a stand-in has none
		from = origin{start.Project, start.Agent}
	} else if session, err := s.Session(id, query.Filter{}); err == nil {
		from = origin{session.Project, session.Agent}
	} else if !errors.Is(err, query.ErrNoSession) {
		return from, err
	}
	if from.project == "" {
		from = origin{Erased, Erased}
	}
	s.origins[id] = from
	return from, nil
}

// itemOf counts a stand-in as far as its type tells: a request's price is then unknown.
func itemOf(r *chain.Record) Item {
	item := Item{At: query.TimeOf(r.Timestamp), Session: strings.Clone(r.SessionID), SessionSeq: r.SessionSeq}
	switch r.Type {
	case chain.TypeSessionStart:
		item.Sessions = 1
	case chain.TypeGap:
		item.Gaps = 1
	case chain.TypeLLM:
		usage, err := chain.Decode[chain.LLM](r)
		if err != nil {
			usage = chain.LLM{Provider: Erased, Model: Erased}
		}
		var t index.Totals
		t.AddUsage(&usage)
		item.Provider, item.Model = usage.Provider, usage.Model
		item.Counts = Counts{
			Requests: t.Requests, Unpriced: t.Unpriced, InputTokens: t.InputTokens, OutputTokens: t.OutputTokens,
			CacheReadTokens: t.CacheReadTokens, CacheWriteTokens: t.CacheWriteTokens, NanoUSD: t.NanoUSD,
		}
	default:
		item.takeScored(r)
	}
	return item
}

func (item *Item) takeScored(r *chain.Record) {
	detail, _ := chain.Decode[struct { // a stand-in has none
		ToolName   string `json:"tool_name"`
		ToolCallID string `json:"tool_call_id"`
		IsError    bool   `json:"is_error"`
		DurationMS int64  `json:"duration_ms"`
		chain.Scored
	}](r)
	if r.Type == chain.TypeTool {
		const longest = 1 << 36 // it is the agent's word, and sums must not overflow
		item.Tool, item.ToolCalls, item.DurationMS = cmp.Or(detail.ToolName, Erased), 1, min(max(detail.DurationMS, 0), longest)
		if detail.IsError {
			item.FailedCalls = 1
		}
	}
	if detail.Warned {
		item.Warnings = 1
	}
	d := detail.Decision
	if d == nil {
		return
	}
	for _, filter := range d.Filters {
		item.Filters += filter.Name + "\n"
	}
	if r.Type == chain.TypeTool || detail.ToolCallID == "" {
		item.Action, item.Outcome, item.Score, item.Decisions = d.Action, d.Outcome, d.Score, 1
	}
}
