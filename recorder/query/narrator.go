package query

import (
	"math"

	"agentaudit/chain"
	"agentaudit/recorder/index"
	"agentaudit/recorder/store"
)

// Narrator tells sessions, each whole and in bounded memory. Asked again about the same session, it
// reads only what is new, and changes the story that it gave before.
type Narrator struct {
	Filter        // only its times count
	Home   string // tells temporary folders from the user's own
	Lists  bool   // leaves out the steps

	teller *teller
	seen   store.State // the teller has had the session's records up to here
}

// storyRecords is how many of a session's last records are kept under their steps.
const storyRecords = 400 * index.BlockSize

// Tell returns the story of a session.
func (n *Narrator) Tell(s *Snapshot, session Session) (*Story, error) {
	f := Filter{Session: session.ID, FirstSeq: session.FirstSeq, LastSeq: session.LastSeq, Since: n.Since, Until: n.Until}
	t := n.teller
	n.teller = nil // one that fails has had a part of some records
	if t != nil && t.ID == session.ID && n.seen.ID == s.state.ID && n.seen.Changed == s.state.Changed && t.kept < 2*storyRecords {
		f.FirstSeq = max(f.FirstSeq, n.seen.Last+1)
	} else {
		t, n.seen = newTeller(session, n.Home, n.Lists), s.state
		if err := t.begin(s, f); err != nil {
			return nil, err
		}
	}
	if f.FirstSeq <= f.LastSeq {
		if err := t.read(s, f); err != nil {
			return nil, err
		}
	}
	n.teller, n.seen.Last, t.Session = t, max(n.seen.Last, s.state.Last), session
	return t.Story, s.traceSurvivors(&t.Session)
}

// begin reads the session's start, which is needed whatever the times, and decides what to keep.
func (t *teller) begin(s *Snapshot, f Filter) error {
	first, err := s.reader.Read(t.FirstSeq, t.FirstSeq)
	if err != nil {
		return err
	}
	if t.Partial = len(first) == 0 || first[0].SessionSeq > 1; !t.Partial {
		if start, err := chain.Decode[chain.SessionStart](&first[0]); err == nil {
			t.PID, t.Argv, t.Cwd, t.Completeness = start.PID, start.Argv, start.Cwd, start.Completeness
		}
	}
	if t.listsOnly {
		t.keepAfter = math.MaxInt64
	} else if t.Records > storyRecords {
		for last, err := range s.Tail(f, 1) {
			if err != nil {
				return err
			}
			t.keepAfter = max(last.SessionSeq-storyRecords, 0)
		}
	}
	return nil
}

func (t *teller) read(s *Snapshot, f Filter) error {
	parts, err := s.parts(f.search())
	if err != nil {
		return err
	}
	for entries, err := range scan(s, parts, f, decodeEntries) {
		if err != nil {
			return err
		}
		for i := range entries {
			t.take(&entries[i])
		}
	}
	t.settle()
	return nil
}
