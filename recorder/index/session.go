package index

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"agentaudit/chain"
)

// Session is what the index knows of one session.
type Session struct {
	ID                  string `json:"-"`
	Project             string `json:"-"`
	FirstSeq, LastSeq   int64  `json:"-"`
	FirstTime, LastTime string `json:"-"` // the earliest and latest timestamp

	Start *Start            `json:"start,omitzero"`
	End   *chain.SessionEnd `json:"end,omitzero"`
	Totals
	Files FileSet `json:"files,omitzero"`
}

// Start is how a session began.
type Start struct {
	Command  string           `json:"command,omitzero"` // its first commandLimit bytes
	Agent    string           `json:"agent,omitzero"`
	Coverage []chain.Coverage `json:"coverage,omitzero"`
	Enforce  bool             `json:"enforce,omitzero"`
	Offline  bool             `json:"offline,omitzero"`
}

const commandLimit = 200

// Totals count a session's records. Erasure takes nothing away from them.
type Totals struct {
	Records          int64 `json:"records,omitzero"`
	Erased           int64 `json:"erased,omitzero"`
	ToolCalls        int64 `json:"calls,omitzero"`
	Processes        int64 `json:"processes,omitzero"`
	Connections      int64 `json:"connections,omitzero"`
	Warnings         int64 `json:"warnings,omitzero"`
	Gaps             int64 `json:"gaps,omitzero"`
	Requests         int64 `json:"requests,omitzero"` // to a model
	Unpriced         int64 `json:"unpriced,omitzero"` // requests whose price is unknown
	InputTokens      int64 `json:"in,omitzero"`
	OutputTokens     int64 `json:"out,omitzero"`
	CacheReadTokens  int64 `json:"cache_read,omitzero"`
	CacheWriteTokens int64 `json:"cache_write,omitzero"`
	NanoUSD          int64 `json:"nano_usd,omitzero"` // whole numbers add up the same in any order
}

func (t *Totals) counters() [14]*int64 {
	return [...]*int64{
		&t.Records, &t.Erased, &t.ToolCalls, &t.Processes, &t.Connections, &t.Warnings, &t.Gaps, &t.Requests, &t.Unpriced,
		&t.InputTokens, &t.OutputTokens, &t.CacheReadTokens, &t.CacheWriteTokens, &t.NanoUSD,
	}
}

func (s *Session) add(r *chain.Record, f *facts) {
	s.FirstSeq, s.LastSeq = cmp.Or(s.FirstSeq, r.Seq), r.Seq
	s.FirstTime, s.LastTime = min(s.FirstTime, r.Timestamp), max(s.LastTime, r.Timestamp)
	s.Records++
	if r.IsStandIn() {
		s.Erased++
	}
	if f.warned {
		s.Warnings++
	}
	switch r.Type {
	case chain.TypeTool:
		s.ToolCalls++
	case chain.TypeProcess:
		s.Processes++
	case chain.TypeNetwork:
		s.Connections++
	case chain.TypeGap:
		s.Gaps++
	case chain.TypeFileWrite:
		if !r.IsStandIn() && !f.refused && !f.futile && !f.private {
			s.Files.add(f.pathHash.spread())
		}
	case chain.TypeLLM:
		if usage, err := chain.Decode[chain.LLM](r); err == nil {
			s.AddUsage(&usage)
		}
	case chain.TypeSessionStart:
		if start, err := chain.Decode[chain.SessionStart](r); err == nil {
			command := strings.Join(start.Argv, " ")
			command = strings.ToValidUTF8(command[:min(len(command), commandLimit)], "")
			s.Project, s.Start = start.Project, &Start{strings.Clone(command), start.Agent, start.Coverage, start.Enforce, start.Offline}
		}
	case chain.TypeSessionEnd:
		end, _ := chain.Decode[chain.SessionEnd](r) // an erased end is still an end
		if s.End = &end; len(end.Survivors) == 0 {
			end.Survivors = nil // as it is once stored and read again
		}
	}
}

// AddUsage counts one request. The figures are the agent's word, so they are kept within reason:
// a total must never fall.
func (t *Totals) AddUsage(usage *chain.LLM) {
	sane := func(n int64) int64 { return min(max(n, 0), 1<<44) }
	t.Requests++
	t.InputTokens += sane(usage.InputTokens)
	t.OutputTokens += sane(usage.OutputTokens)
	t.CacheReadTokens += sane(usage.CacheReadTokens)
	t.CacheWriteTokens += sane(usage.CacheWriteTokens)
	if usage.CostUSD == nil {
		t.Unpriced++
	} else {
		t.NanoUSD += sane(int64(math.Round(min(max(*usage.CostUSD, 0), 1e6) * 1e9)))
	}
}

// merge adds what other records of the session say.
func (s *Session) merge(other *Session) {
	s.FirstSeq, s.LastSeq = min(cmp.Or(s.FirstSeq, other.FirstSeq), other.FirstSeq), max(s.LastSeq, other.LastSeq)
	s.FirstTime, s.LastTime = min(s.FirstTime, other.FirstTime), max(s.LastTime, other.LastTime)
	s.Project, s.Start, s.End = cmp.Or(other.Project, s.Project), cmp.Or(other.Start, s.Start), cmp.Or(other.End, s.End)
	counters := s.counters()
	for i, n := range other.counters() {
		*counters[i] += *n
	}
	for _, h := range other.Files.hashes {
		s.Files.add(h)
	}
}

func newSession(id string) *Session { return &Session{ID: strings.Clone(id), FirstTime: endOfTime} }

// sessionList gathers sessions in the order of their first records.
type sessionList struct {
	all    []*Session
	byID   map[string]*Session
	latest *Session
}

func (l *sessionList) get(id string) *Session {
	if l.latest != nil && l.latest.ID == id {
		return l.latest
	}
	if l.latest = l.byID[id]; l.latest == nil {
		if l.byID == nil {
			l.byID = map[string]*Session{}
		}
		l.latest = newSession(id)
		l.all, l.byID[l.latest.ID] = append(l.all, l.latest), l.latest
	}
	return l.latest
}

// exactFiles is how many different paths a FileSet counts exactly.
const exactFiles = 1 << 15

// FileSet counts different paths in bounded space. Past exactFiles it keeps only the hashes that
// start with Level zero bits, each of which then stands for 2^Level paths.
type FileSet struct {
	Count  int64 `json:"count,omitzero"` // valid after settle
	Level  uint8 `json:"level,omitzero"`
	Base   int64 `json:"base,omitzero"` // counted before an erasure took the hashes away
	hashes []uint64
}

// IsZero tells the JSON encoder that there is nothing to store.
func (s FileSet) IsZero() bool { return s.Count == 0 }

func (s *FileSet) add(h uint64) {
	if h <= math.MaxUint64>>s.Level {
		if s.hashes = append(s.hashes, h); len(s.hashes) > 2*exactFiles {
			s.settle()
		}
	}
}

func (s *FileSet) settle() {
	sortTail(s.hashes)
	for s.hashes = slices.Compact(s.hashes); len(s.hashes) > exactFiles; {
		s.Level++
		n, _ := slices.BinarySearch(s.hashes, math.MaxUint64>>s.Level+1)
		s.hashes = s.hashes[:n]
	}
	s.Count = s.Base + int64(len(s.hashes))<<s.Level
}

// sortTail sorts a list of which only the end is out of order, as when a few were added to many.
func sortTail(list []uint64) {
	sorted := min(1, len(list))
	for sorted < len(list) && list[sorted-1] <= list[sorted] {
		sorted++
	}
	tail := slices.Clone(list[sorted:])
	slices.Sort(tail)
	for i, h := range slices.Backward(tail) {
		at, _ := slices.BinarySearch(list[:sorted], h)
		copy(list[at+i+1:], list[at:sorted])
		list[at+i], sorted = h, at
	}
}
