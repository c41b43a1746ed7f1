package recorder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"agentaudit/chain"
	"agentaudit/recorder/store"
)

// One erase record covers at most this much, which keeps it and its commit small.
const (
	eraseRuns    = 10_000
	eraseRecords = 200_000
)

// EraseRequest asks for the content of records to be removed.
type EraseRequest struct {
	Seqs   chain.Ranges
	Text   []byte // also to be removed from the logs
	Reason string
}

// Matcher finds a text in records, as it was typed or as JSON escapes it.
type Matcher struct{ plain, escaped []byte }

// NewMatcher returns a matcher for any bytes.
func NewMatcher(text string) Matcher {
	text = chain.Text(text)
	quoted, _ := jsontext.AppendQuote(nil, text) // the text is valid now
	return Matcher{[]byte(text), quoted[1 : len(quoted)-1]}
}

func (m Matcher) in(data []byte) bool {
	return len(m.plain) > 0 && (bytes.Contains(data, m.plain) || bytes.Contains(data, m.escaped))
}

// Matches reports whether the record's content holds the text.
func (m Matcher) Matches(r *chain.Record) bool {
	return m.in(r.Detail) || strings.Contains(r.Summary, string(m.plain)) || strings.Contains(r.Actor, string(m.plain))
}

func (r *recorder) erase(ctx context.Context, request EraseRequest) error {
	return store.View(r.DataDir, func(reader *store.Reader, s store.State) error {
		if err := steps(func() error { return notQuarantined(s) }, func() error { return r.resume(ctx) }, func() error { return r.prepareRemoval(ctx) }); err != nil {
			return err
		}
		// The copies go first: if we are cut short, the records are still there to say what to look for.
		found := newTraces(string(request.Text))
		var seqs chain.Ranges
		for _, run := range chain.Union(request.Seqs) {
			for records, err := range reader.Batches(run.First, run.Last) {
				if err != nil {
					return err
				}
				for i := range records {
					if record := &records[i]; record.Type != chain.TypeAdmin && !record.IsStandIn() {
						seqs.Add(record.Seq, record.Seq)
						found.add(record)
					}
				}
			}
		}
		return steps(
			func() error { return r.filterProjects(found.inToolCall) },
			func() error { return r.scrubLogs(found) },
			func() error { return r.change(func(tx *store.Tx) { tx.SetRemnants(true) }) },
			func() error { return r.blank(ctx, seqs, request.Reason) },
			func() error { return r.removeRemnants(ctx) })
	})
}

// blank turns records into stand-ins.
func (r *recorder) blank(ctx context.Context, seqs chain.Ranges, reason string) error {
	for len(seqs) > 0 {
		var part chain.Ranges
		for room := int64(eraseRecords); len(part) < min(len(seqs), eraseRuns) && room > 0; {
			run := seqs[len(part)]
			run.Last = min(run.Last, run.First+room-1)
			part, room = append(part, run), room-(run.Last-run.First+1)
		}
		seqs = seqs.Without(part)
		r.Log.Info("erasing", "records", part.Count())
		err := steps(
			func() error { return r.checkArchives(part) },
			func() error { return r.change(func(tx *store.Tx) { tx.Erase(part, reason) }) },
			func() error { return r.finishErasing(ctx) })
		if err != nil {
			return err
		}
	}
	return nil
}

// checkArchives keeps an erasure from signing anew an archive that was tampered with.
func (r *recorder) checkArchives(seqs chain.Ranges) error {
	return store.View(r.DataDir, func(reader *store.Reader, s store.State) error {
		for _, archive := range s.Archives {
			if len(seqs.Within(archive.First, archive.Last)) == 0 {
				continue
			}
			problems, err := verifyArchiveAlone(reader, s, archive)
			if err = errors.Join(err, r.condemn(problems)); err != nil {
				return err
			}
		}
		return nil
	})
}

// finishErasing carries a recorded erasure out in every file.
func (r *recorder) finishErasing(ctx context.Context) error {
	return store.View(r.DataDir, func(reader *store.Reader, s store.State) error {
		if len(s.Erasing) == 0 {
			return nil
		}
		if err := notQuarantined(s); err != nil {
			return err
		}
		for _, archive := range s.Archives {
			if len(s.Erasing.Within(archive.First, archive.Last)) > 0 && exists(reader.ArchivePath(archive)) {
				if err := r.writeArchive(ctx, reader, s.ID, archive); err != nil {
					return err
				}
			}
		}
		if r.Erased != nil {
			if err := r.Erased(s.Erasing); err != nil {
				return err
			}
		}
		return r.change((*store.Tx).FinishErasing)
	})
}

// removeRemnants clears the places where erased bytes outlive their records: spools, free space and the WAL.
func (r *recorder) removeRemnants(ctx context.Context) error {
	return store.View(r.DataDir, func(_ *store.Reader, s store.State) error {
		if !s.Remnants || s.Quarantine != "" {
			return nil
		}
		wipe := func() error {
			for _, f := range r.feeds {
				if err := f.Blank(); err != nil {
					return err
				}
			}
			return steps(r.writer.Rebuild, r.writer.EmptyWAL)
		}
		err := steps(
			func() error { return r.commit(ctx, "", 0) },
			func() error { return r.exclusively(wipe) },
			func() error { return r.change(func(tx *store.Tx) { tx.SetRemnants(false) }) })
		if err != nil {
			return fmt.Errorf("erased bytes may be left on the disk until audit prune runs: %w", err)
		}
		return nil
	})
}

// thin erases the compact records that are older than before, up to the first record that is not.
func (r *recorder) thin(ctx context.Context, reader *store.Reader, s store.State, before string, prepare func() error) error {
	if before == "" {
		return nil
	}
	var seqs chain.Ranges
	through := s.Thinned
scan:
	for records, err := range reader.Batches(s.Thinned+1, s.Last) {
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		for i := range records {
			record := &records[i]
			if record.Timestamp >= before {
				break scan
			}
			if through = record.Seq; isCompact(record) {
				seqs.Add(through, through)
			}
		}
	}
	if len(seqs) > 0 {
		if err := steps(prepare, func() error { return r.blank(ctx, seqs, "retain_compact_days") }); err != nil {
			return err
		}
	}
	if through == s.Thinned {
		return nil
	}
	return r.change(func(tx *store.Tx) { tx.SetThinned(through) })
}

func isCompact(r *chain.Record) bool {
	switch r.Type {
	case chain.TypeProcess, chain.TypeProcessExit, chain.TypeFileWrite, chain.TypeFileRead, chain.TypeNetwork:
		// A quote inside a string is escaped, so only a member's name can look like this.
		return !r.IsStandIn() && !bytes.Contains(r.Detail, []byte(`"decision":{`))
	}
	return false
}
