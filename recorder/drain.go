package recorder

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"agentaudit/chain"
	"agentaudit/recorder/spool"
	"agentaudit/recorder/store"
)

const (
	feedBytes     = 2 << 20 // read from one spool for one commit
	commitRecords = 8192    // after which a commit takes no further spool
	openSpools    = 256     // of those that nobody waits for
)

// feed is an open spool, and how much of it the store has.
type feed struct {
	*spool.Reader
	store.Position
	more bool // it may have records that were not read
	done bool // it can be closed after this commit
}

// batch is the content of one commit.
type batch struct {
	*spool.Pile
	positions []store.Position
	toolCalls map[string][]byte // lines, by project
	ends      bool              // a session ends in it
	after     []func()
}

// drain makes one commit, and answers the waiters that it satisfies.
func (r *recorder) drain(waiters []waiter) (unanswered []waiter, err error) {
	if err = r.openStore(); err == nil {
		if err = r.openFeeds(waiters); err == nil {
			err = r.commitSpools()
		}
		err = r.afterFailure(err)
	}
	if errors.Is(err, store.ErrTouched) {
		for i := range waiters {
			waiters[i].begun = false
		}
		signal(r.work)
		return waiters, nil
	}
	if err != nil {
		r.warnOnce("the recorder cannot commit, so records wait in the spool", err)
	}
	if time.Since(r.savedAt) >= saveInterval {
		r.saveHead()
	}
	more := len(r.unopened) > 0 && len(r.feeds) < openSpools || slices.ContainsFunc(r.feeds, func(f *feed) bool { return f.more })
	if r.behind.Store(more && err == nil); r.behind.Load() {
		signal(r.work)
	} else if len(r.feeds) == 0 && cap(r.pile.Records) > commitRecords {
		r.pile = spool.Pile{} // a backlog's memory
	}
	for _, w := range waiters {
		f := r.feedOf(w.session)
		switch {
		case err != nil:
			w.done <- err
		case w.session == "" && more, f != nil && f.Seq < w.seq && f.more:
			unanswered = append(unanswered, w)
		case w.seq > 0 && (f == nil || f.Seq < w.seq):
			w.done <- errors.New("the recorder cannot read the session's spool")
		default:
			w.done <- nil
		}
	}
	return unanswered, err
}

func (r *recorder) feedOf(session string) *feed {
	if i := slices.IndexFunc(r.feeds, func(f *feed) bool { return f.SessionID == session }); i >= 0 {
		return r.feeds[i]
	}
	return nil
}

// openFeeds opens the spools that are waited for, and as many others as there is room for.
func (r *recorder) openFeeds(waiters []waiter) error {
	var wanted []string
	for i, w := range waiters {
		if w.session != "" {
			wanted = append(wanted, w.session)
		} else if !w.begun {
			r.unopened, waiters[i].begun = spool.Sessions(r.DataDir), true
		}
	}
	room := min(len(r.unopened), max(0, openSpools-len(r.feeds)))
	wanted, r.unopened = slices.Concat(r.unopened[:room], wanted), r.unopened[room:]
	for _, session := range wanted {
		if f := r.feedOf(session); f != nil {
			if !f.Replaced() {
				continue
			}
			r.closeFeed(f)
		}
		if err := r.openFeed(session); err != nil {
			return err
		}
	}
	return nil
}

func (r *recorder) openFeed(session string) error {
	position, err := r.writer.Position(session)
	if err != nil {
		return err
	}
	reader, err := spool.Open(r.DataDir, session)
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, spool.ErrEmpty) {
			r.warnOnce("a spool cannot be read", err)
		}
		return nil
	}
	r.feeds = append(r.feeds, &feed{Reader: reader, Position: position})
	if !reader.Abandoned() {
		go func() {
			reader.AwaitAbandoned()
			signal(r.work)
		}()
	}
	return nil
}

func (r *recorder) closeFeed(f *feed) {
	r.feeds = slices.DeleteFunc(r.feeds, func(other *feed) bool { return other == f })
	f.Close()
}

func (r *recorder) commitSpools() error {
	r.pile.Clear()
	b := batch{Pile: &r.pile, toolCalls: map[string][]byte{}}
	for _, f := range r.feeds {
		f.done = false
		if f.more = len(b.Records) >= commitRecords; !f.more {
			if err := r.read(f, &b); err != nil {
				return err
			}
		}
	}
	if len(b.positions) > 0 {
		err := r.update(b.ends, func(tx *store.Tx) {
			tx.Append(b.Records)
			for _, position := range b.positions {
				tx.SetPosition(position)
			}
			if b.ends {
				tx.KeepHead()
			}
			r.appendToProjects(tx, b.toolCalls)
		})
		if err != nil {
			return err
		}
		r.Log.Debug("committed", "records", len(b.Records), "seq", r.head.Seq)
	}
	for _, then := range b.after {
		then()
	}
	if b.ends {
		r.publish(r.head)
	}
	for _, f := range slices.Clone(r.feeds) {
		tidy := f.Committed
		if f.done {
			tidy = f.Remove
		}
		if err := tidy(); err != nil {
			r.warnOnce("a spool cannot be cleared", err)
		}
		if f.done {
			r.closeFeed(f)
		}
	}
	return nil
}

// read adds a spool's new records to the batch.
func (r *recorder) read(f *feed, b *batch) error {
	// Asked first, so that nothing can be written between the read and the verdict.
	abandoned := f.Abandoned()
	earlier := len(b.Records)
	more, err := f.Read(b.Pile, feedBytes)
	if err != nil {
		return err
	}
	f.more = more
	before := f.Position
	read := b.Records[earlier:]
	b.Records = b.Records[:earlier] // the new ones are sifted in place
	for _, record := range read {
		if record.SessionSeq > f.Seq && f.Stage != store.Finished {
			b.add(f, record)
		}
	}
	switch {
	case !abandoned || more:
	case f.Replaced():
		f.done, r.unopened = true, append(r.unopened, before.SessionID)
	default:
		if err := r.finish(f, b); err != nil {
			return err
		}
	}
	if f.Position != before {
		b.positions = append(b.positions, f.Position)
	}
	return nil
}

func (b *batch) add(f *feed, added chain.Record) {
	b.Records = append(b.Records, added)
	record := &b.Records[len(b.Records)-1]
	f.Seq = record.SessionSeq
	if f.Stage == store.Ended {
		f.Stage = store.Outlived
	}
	switch record.Type {
	case chain.TypeSessionStart:
		start, _ := chain.Decode[chain.SessionStart](record) // without a project there is no project file
		f.Project, f.Started = start.Project, strings.Clone(record.Timestamp)
	case chain.TypeSessionEnd:
		f.Stage, b.ends = store.Ended, true
	case chain.TypeTool:
		if lines, err := chain.AppendToolCall(b.toolCalls[f.Project], record); err == nil && f.Project != "" {
			b.toolCalls[f.Project] = lines
		}
	}
}

// finish adds what a supervisor that has gone left unsaid.
func (r *recorder) finish(f *feed, b *batch) error {
	f.done = true
	gap, lastWrite, err := f.Ending()
	if err != nil || f.Stage == store.Finished || gap.Reason == "" && (f.Stage == store.Ended || f.Seq == 0) {
		return err
	}
	add := func(summary string, detail chain.Detail) {
		record, _ := chain.New(time.Now(), chain.Self, summary, detail) // our own valid text
		record.SessionID, record.SessionSeq = f.SessionID, f.Seq+1
		b.add(f, record)
	}
	began := f.Seq > 0 // or else the gap is all there is to say
	if gap.Reason != "" {
		add(gap.Reason, gap)
		b.after = append(b.after, func() {
			r.Warnings.Warn("records are missing", "session", f.SessionID, "reason", gap.Reason, "count", gap.Count)
		})
	}
	if f.Stage == store.Running && began {
		end := chain.SessionEnd{Records: f.Seq + 1}
		if started, err := time.Parse(chain.TimeLayout, f.Started); err == nil {
			end.DurationMS = max(0, lastWrite.Sub(started).Milliseconds())
		}
		add("ended unseen", end)
	}
	f.Stage, b.ends = store.Finished, true
	return nil
}
