package query

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"syscall"
	"time"

	"agentaudit/chain"
	"agentaudit/recorder/index"
)

// Session is one session in brief.
type Session struct {
	ID         string `json:"session_id"`
	Start      string `json:"start"`
	DurationMS int64  `json:"duration_ms"` // up to its latest record, if it has not ended
	Agent      string `json:"agent"`
	Project    string `json:"project"`
	Command    string `json:"command"` // its start, if it is long
	Ended      bool   `json:"ended"`
	chain.Status
	// Running is set while the command, or anything that outlived it, is still supervised.
	Running   bool       `json:"running"`
	Survivors []Survivor `json:"survivors"`

	ToolCalls    int64 `json:"tool_calls"`
	Processes    int64 `json:"processes"`
	Connections  int64 `json:"connections"`
	FilesChanged int64 `json:"files_changed"`
	// FilesEstimated is set when there were too many files to count exactly. The error is about 1%.
	FilesEstimated bool  `json:"files_estimated,omitzero"`
	Warnings       int64 `json:"warnings"`
	Usage

	// StartUnknown is set when the first record is erased or deleted, and with it the project, mode and coverage.
	StartUnknown bool             `json:"start_unknown,omitzero"`
	Coverage     []chain.Coverage `json:"coverage"`
	Gaps         int64            `json:"gaps"`
	Enforce      bool             `json:"enforce"`
	Offline      bool             `json:"offline"`

	Records  int64 `json:"records"`
	Erased   int64 `json:"erased"`
	FirstSeq int64 `json:"first_seq"`
	LastSeq  int64 `json:"last_seq"`
}

// Sessions is a stream of sessions. It ends after an error.
type Sessions = iter.Seq2[Session, error]

// Survivor is a process that outlived its session's command.
type Survivor struct {
	chain.Survivor
	Running bool `json:"running"`
}

// Usage sums requests to models.
type Usage struct {
	Requests         int64    `json:"requests"`
	InputTokens      int64    `json:"input_tokens"`
	OutputTokens     int64    `json:"output_tokens"`
	CacheReadTokens  int64    `json:"cache_read_tokens"`
	CacheWriteTokens int64    `json:"cache_write_tokens"`
	CostUSD          *float64 `json:"cost_usd,omitzero"`          // nil if no price is known
	Unpriced         int64    `json:"unpriced_requests,omitzero"` // not in CostUSD
}

func usageOf(t *index.Totals) Usage {
	usage := Usage{t.Requests, t.InputTokens, t.OutputTokens, t.CacheReadTokens, t.CacheWriteTokens, nil, t.Unpriced}
	if t.Requests > t.Unpriced {
		usage.CostUSD = new(float64(t.NanoUSD) / 1e9)
	}
	return usage
}

func (s *Snapshot) brief(indexed *index.Session) Session {
	session := Session{
		ID: indexed.ID, Start: indexed.FirstTime, Project: indexed.Project, StartUnknown: indexed.Start == nil,
		DurationMS: TimeOf(indexed.LastTime).Sub(TimeOf(indexed.FirstTime)).Milliseconds(),
		ToolCalls:  indexed.ToolCalls, Processes: indexed.Processes, Connections: indexed.Connections,
		FilesChanged: indexed.Files.Count, FilesEstimated: indexed.Files.Level > 0,
		Warnings: indexed.Warnings, Gaps: indexed.Gaps, Usage: usageOf(&indexed.Totals),
		Records: indexed.Records, Erased: indexed.Erased, FirstSeq: indexed.FirstSeq, LastSeq: indexed.LastSeq,
	}
	if start := indexed.Start; start != nil {
		session.Agent, session.Command, session.Coverage = start.Agent, start.Command, start.Coverage
		session.Enforce, session.Offline = start.Enforce, start.Offline
	}
	end := indexed.End
	if end == nil || len(end.Survivors) > 0 {
		session.Running = slices.Contains(s.live(), indexed.ID)
	}
	if end != nil {
		session.Ended, session.Status = true, end.Status
		if end.Records > 0 { // or else it is erased
			session.DurationMS = end.DurationMS
		}
		for _, survivor := range end.Survivors {
			session.Survivors = append(session.Survivors, Survivor{survivor, session.Running && alive(survivor.PID)})
		}
	}
	return session
}

// alive reports whether a process of this user has the pid. While its session is supervised, that
// is the survivor unless pids have gone round.
func alive(pid int) bool { return pid > 0 && syscall.Kill(pid, 0) == nil }

// TimeOf reads a record's timestamp.
func TimeOf(timestamp string) time.Time {
	t, _ := time.Parse(time.RFC3339Nano, timestamp) // verify is what finds a bad one
	return t
}

func (f Filter) sessionSearch() index.SessionSearch {
	return index.SessionSearch{Prefix: f.Session, Project: f.Project, Since: timestamp(f.Since), Until: timestamp(f.Until)}
}

func (s *Snapshot) findSessions(search index.SessionSearch, limit int) ([]*index.Session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.view.Sessions(search, limit)
}

// Sessions yields, oldest first, the sessions that pass the filter's session, project and times.
func (s *Snapshot) Sessions(f Filter) Sessions { return s.listSessions(f, true) }

// NewestSessions is [Snapshot.Sessions] newest first.
func (s *Snapshot) NewestSessions(f Filter) Sessions {
	return s.listSessions(f, false)
}

// LastSessions yields the last n of [Snapshot.Sessions], and reports whether there are earlier ones.
func (s *Snapshot) LastSessions(f Filter, n int) (last Sessions, more bool, err error) {
	for session, err := range s.NewestSessions(f) {
		if err != nil {
			return nil, false, err
		}
		if more = n == 0; more {
			break
		}
		f.FirstSeq, n = session.FirstSeq, n-1
	}
	return s.Sessions(f), more, nil
}

// RunningSessions is [Snapshot.Sessions] for the last n, or with 0 all, of those that are still supervised.
func (s *Snapshot) RunningSessions(f Filter, n int) Sessions {
	return func(yield func(Session, error) bool) {
		var running []Session
		for _, id := range s.live() {
			search := f.sessionSearch()
			search.Prefix = id
			found, err := s.findSessions(search, 1)
			if err != nil {
				yield(Session{}, err)
				return
			}
			if len(found) > 0 && (f.Session == "" || f.Session == id) {
				running = append(running, s.brief(found[0]))
			}
		}
		running = slices.DeleteFunc(running, func(session Session) bool { return !session.Running })
		slices.SortFunc(running, func(a, b Session) int { return cmp.Compare(a.FirstSeq, b.FirstSeq) })
		if 0 < n && n < len(running) {
			running = running[len(running)-n:]
		}
		for _, session := range running {
			if err := s.traceSurvivors(&session); err != nil {
				yield(Session{}, err)
				return
			}
			if !yield(session, nil) {
				return
			}
		}
	}
}

// traceSurvivors says which survivors have exited, and names each after the program that it ran last.
// The last line of a script often starts one that is still a fork of the shell when the session ends.
func (s *Snapshot) traceSurvivors(session *Session) error {
	unnamed := map[int]*Survivor{}
	for i := range session.Survivors {
		unnamed[session.Survivors[i].PID] = &session.Survivors[i]
	}
	if len(unnamed) == 0 {
		return nil
	}
	types := []chain.Type{chain.TypeProcess, chain.TypeProcessExit, chain.TypeSessionEnd}
	for r, err := range s.Newest(Filter{Session: session.ID, FirstSeq: session.FirstSeq, LastSeq: session.LastSeq, Types: types}) {
		if err != nil || r.Type == chain.TypeSessionEnd {
			return err
		}
		process, _ := chain.Decode[chain.Process](r) // an exit has the pid too, and a stand-in none
		switch survivor := unnamed[process.PID]; {
		case survivor == nil || index.Refused(process.Decision):
		case r.Type == chain.TypeProcessExit:
			survivor.Running = false
		default:
			survivor.Name = strings.Clone(r.Actor)
			delete(unnamed, process.PID)
		}
	}
	return nil
}

// listSessions takes the filter's seqs to mean where a session begins, which lets a caller page.
func (s *Snapshot) listSessions(f Filter, oldestFirst bool) Sessions {
	return func(yield func(Session, error) bool) {
		search := f.sessionSearch()
		search.Oldest, search.AfterSeq = oldestFirst, f.FirstSeq-1
		if f.LastSeq > 0 {
			search.BeforeSeq = f.LastSeq + 1
		}
		for pageSize := 128; ; pageSize = min(2*pageSize, 4096) {
			page, err := s.findSessions(search, pageSize)
			if err != nil {
				yield(Session{}, err)
				return
			}
			for _, session := range page {
				if !yield(s.brief(session), nil) {
					return
				}
			}
			if len(page) < pageSize {
				return
			}
			if last := page[len(page)-1].FirstSeq; oldestFirst {
				search.AfterSeq = last
			} else {
				search.BeforeSeq = last
			}
		}
	}
}

// Last names the latest session.
const Last = "last"

// ErrNoSession means that a name fits no session.
var ErrNoSession = errors.New("no session")

// AmbiguousError means that several sessions have a prefix.
type AmbiguousError struct {
	Prefix     string
	Candidates []Session // the latest few
}

func (e *AmbiguousError) Error() string {
	return fmt.Sprintf("more than one session starts with %q", e.Prefix)
}

// Session returns the session with a prefix of its id or, for [Last], the latest that passes the
// filter's project and times.
func (s *Snapshot) Session(name string, f Filter) (Session, error) {
	search, limit := index.SessionSearch{Prefix: strings.ToLower(name)}, mostCandidates
	if search.Prefix == Last {
		f.Session = ""
		search, limit = f.sessionSearch(), 1
	}
	indexed, err := s.findSessions(search, limit)
	if err != nil {
		return Session{}, err
	}
	var found []Session
	for _, session := range indexed {
		found = append(found, s.brief(session))
	}
	return only(name, found)
}

const mostCandidates = 10

func only(name string, found []Session) (Session, error) {
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return Session{}, &AmbiguousError{name, found}
	case strings.EqualFold(name, Last):
		return Session{}, fmt.Errorf("%w matches", ErrNoSession)
	}
	return Session{}, fmt.Errorf("%w starts with %q", ErrNoSession, name)
}
