// Package query answers questions about a store, as plain data. The command line and the dashboard
// both call it.
//
// Every answer reads through to the archives, copes with stand-ins, and takes bounded memory. The
// index only saves work: each record that it lets through is tested again.
package query

import (
	"cmp"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"agentaudit/chain"
	"agentaudit/recorder/index"
	"agentaudit/recorder/spool"
	"agentaudit/recorder/store"
)

// Records is a stream of records. It ends after an error.
type Records = iter.Seq2[*chain.Record, error]

// Snapshot is a store up to the record that was its last when the snapshot was taken. Taking one is
// cheap. It serves one caller at a time.
type Snapshot struct {
	// Progress, if set, is told how far a long read has come, on the caller's goroutine.
	Progress func(done, total int)

	reader *store.Reader
	state  store.State
	live   func() []string // the sessions that are supervised now

	mu       sync.Mutex // guards the rest, which workers use too
	view     *index.View
	sessions map[string]*index.Session
}

// Take returns a snapshot of the store as it is now.
func Take(reader *store.Reader) (*Snapshot, error) {
	state, err := reader.State()
	if err != nil {
		return nil, err
	}
	view, err := index.NewView(reader.DB(), reader.Read, state.Last)
	live := sync.OnceValue(func() []string { return spool.Live(filepath.Dir(reader.Path())) })
	return &Snapshot{reader: reader, state: state, live: live, view: view, sessions: map[string]*index.Session{}}, err
}

// State returns the store's state when the snapshot was taken.
func (s *Snapshot) State() store.State { return s.state }

// Records yields the records that pass the filter, oldest first.
func (s *Snapshot) Records(f Filter) Records { return s.records(f, false) }

// Newest yields the records that pass the filter, newest first.
func (s *Snapshot) Newest(f Filter) Records { return s.records(f, true) }

// Tail yields the last n records that pass the filter, oldest first.
func (s *Snapshot) Tail(f Filter, n int) Records {
	return func(yield func(*chain.Record, error) bool) {
		if n <= 0 {
			return
		}
		// A long tail is found first and then read again, so that it need not be held.
		const mostHeld = 1000
		var held []chain.Record
		found, from := 0, f
		for r, err := range s.Newest(f) {
			if err != nil {
				yield(nil, err)
				return
			}
			if from.FirstSeq = r.Seq; found < mostHeld {
				held = append(held, detach(r))
			}
			if found++; found == n {
				break
			}
		}
		if found > mostHeld {
			s.Records(from)(yield)
			return
		}
		for i := range slices.Backward(held) {
			if !yield(&held[i], nil) {
				return
			}
		}
	}
}

func (s *Snapshot) records(f Filter, newestFirst bool) Records {
	return func(yield func(*chain.Record, error) bool) {
		searches := []index.Search{f.search()}
		// Whoever starts at the end mostly stops near it, so the index is asked about the rest only later.
		const near = 32 * index.BlockSize
		if cut := (min(cmp.Or(f.LastSeq, s.state.Last), s.state.Last)/near - 1) * near; newestFirst && cut > max(f.FirstSeq, 0) {
			searches = append(searches, searches[0])
			searches[0].FirstSeq, searches[1].LastSeq = cut+1, cut
		}
		for _, search := range searches {
			if !s.yieldFound(search, f, newestFirst, yield) {
				return
			}
		}
	}
}

// yieldFound reports whether more records are wanted.
func (s *Snapshot) yieldFound(search index.Search, f Filter, newestFirst bool, yield func(*chain.Record, error) bool) bool {
	parts, err := s.parts(search)
	if err != nil {
		yield(nil, err)
		return false
	}
	if newestFirst {
		slices.Reverse(parts)
	}
	for records, err := range scan(s, parts, f, func(records []chain.Record) []chain.Record { return records }) {
		if err != nil {
			yield(nil, err)
			return false
		}
		if newestFirst {
			slices.Reverse(records)
		}
		for i := range records {
			if !yield(&records[i], nil) {
				return false
			}
		}
	}
	return true
}

// parts returns the runs of seqs that may hold wanted records.
func (s *Snapshot) parts(search index.Search) ([]chain.Range, error) {
	blocks, err := s.blocks(search)
	return s.partsOf(blocks), err
}

func (s *Snapshot) blocks(search index.Search) ([]int64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.view.Blocks(search)
}

func (s *Snapshot) partsOf(blocks []int64) []chain.Range {
	parts := make([]chain.Range, len(blocks))
	for i, block := range blocks {
		first, last := index.Seqs(block)
		parts[i] = chain.Range{First: first, Last: min(last, s.state.Last)}
	}
	return parts
}

// scan reads the parts on every core, and yields in order what work makes of the records that pass.
func scan[R any](s *Snapshot, parts []chain.Range, f Filter, work func([]chain.Record) R) iter.Seq2[R, error] {
	passes := f.test()
	read := func(part chain.Range) (result R, err error) {
		records, err := s.reader.ReadTypes(part.First, part.Last, f.Types)
		if err != nil {
			return result, err
		}
		kept := records[:0]
		for i := range records {
			if passes(&records[i]) {
				kept = append(kept, records[i])
			}
		}
		if f.Project != "" {
			if kept, err = s.inProject(kept, f.Project); err != nil {
				return result, err
			}
		}
		return work(kept), nil
	}
	return func(yield func(R, error) bool) {
		done := 0
		for result, err := range store.InOrder(slices.Values(parts), read) {
			if done++; s.Progress != nil {
				s.Progress(done, len(parts))
			}
			if !yield(result, err) || err != nil {
				return
			}
		}
	}
}

func (s *Snapshot) inProject(records []chain.Record, project string) ([]chain.Record, error) {
	var ids []string
	for i := range records {
		if i == 0 || records[i].SessionID != records[i-1].SessionID {
			ids = append(ids, records[i].SessionID)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	in, err := s.view.InProject(ids, project)
	return slices.DeleteFunc(records, func(r chain.Record) bool { return !in[r.SessionID] }), err
}

// indexed returns what the index knows of a session, which may be nothing.
func (s *Snapshot) indexed(id string) (*index.Session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if session := s.sessions[id]; session != nil {
		return session, nil
	}
	session := &index.Session{}
	if id != "" {
		found, err := s.view.Sessions(index.SessionSearch{Prefix: id}, 1)
		if err != nil {
			return nil, err
		}
		if len(found) > 0 {
			session = found[0]
		}
	}
	const mostRemembered = 4096
	if len(s.sessions) == mostRemembered {
		clear(s.sessions)
	}
	s.sessions[session.ID] = session
	return session, nil
}

// detach copies a record, which otherwise keeps all the records that were read with it in memory.
func detach(r *chain.Record) chain.Record {
	c := *r
	for _, field := range []*string{&c.Timestamp, (*string)(&c.Type), &c.Actor, &c.Summary, &c.SessionID, &c.Salt, &c.BodyHash, &c.PrevHash, &c.Hash} {
		*field = strings.Clone(*field)
	}
	c.Detail = slices.Clone(c.Detail)
	return c
}
