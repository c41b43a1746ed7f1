package recorder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentaudit/chain"
	"agentaudit/recorder/cold"
	"agentaudit/recorder/store"
)

const archiveSuffix = ".jsonl.zst"

// PruneRequest asks for retention to run. Its times are timestamps, and "" is never.
type PruneRequest struct {
	Before        string // older records leave the database
	CompactBefore string // older compact records lose their content
	Archive       bool
}

// PruneRequest returns what the settings ask for at a given time.
func (s Settings) PruneRequest(now time.Time) PruneRequest {
	before := func(age time.Duration) string {
		if age == 0 {
			return ""
		}
		return chain.Timestamp(now.Add(-age))
	}
	return PruneRequest{before(s.RetainFull), before(s.RetainCompact), s.Archive}
}

func (r *recorder) retain(ctx context.Context, request PruneRequest) error {
	if err := r.resume(ctx); err != nil {
		return err
	}
	prepared := false
	prepare := func() error {
		if prepared {
			return nil
		}
		prepared = true
		return r.prepareRemoval(ctx)
	}
	return store.View(r.DataDir, func(reader *store.Reader, s store.State) error {
		return steps(
			func() error { return notQuarantined(s) },
			func() error { return r.thin(ctx, reader, s, request.CompactBefore, prepare) },
			func() error { return r.prune(ctx, reader, s, request, prepare) })
	})
}

// day is a run of records that belong in one archive.
type day struct {
	chain.Range
	date string
}

// expired returns the oldest records, up to the first that is not older than before. Timestamps are
// not in order, so a record's day is the latest seen up to it.
func expired(reader *store.Reader, s store.State, before string) ([]day, error) {
	first, err := reader.Read(s.First, s.First)
	if err != nil || len(first) == 0 || first[0].Timestamp >= before {
		return nil, err
	}
	var days []day
	latest := ""
	if n := len(s.Archives); n > 0 {
		latest = dateOf(s.Archives[n-1].Name)
	}
	for records, err := range reader.Batches(s.First, s.Last) {
		if err != nil {
			return nil, err
		}
		for _, record := range records {
			if record.Timestamp >= before {
				return days, nil
			}
			if date := dateOf(record.Timestamp); date > latest || days == nil {
				latest = strings.Clone(max(latest, date))
				days = append(days, day{chain.Range{First: record.Seq}, latest})
			}
			days[len(days)-1].Last = record.Seq
		}
	}
	return days, nil
}

func dateOf(text string) string { return text[:min(len(text), len(time.DateOnly))] }

func (r *recorder) prune(ctx context.Context, reader *store.Reader, s store.State, request PruneRequest, prepare func() error) error {
	days, err := expired(reader, s, request.Before)
	if err != nil || len(days) == 0 {
		return err
	}
	if err := prepare(); err != nil {
		return err
	}
	// First, since nothing would bring us back here after a crash.
	err = r.filterProjects(func(line []byte) bool {
		return string(bytes.TrimPrefix(line, []byte(`{"timestamp":"`))) < request.Before
	})
	if err != nil {
		return err
	}
	for _, d := range days {
		if err := r.pruneDay(ctx, reader, d, request.Archive); err != nil {
			return errors.Join(err, r.undoArchiving())
		}
	}
	if !request.Archive {
		r.Warnings.Warn("old records were deleted without an archive, since cold_storage_enabled is off",
			"session", "", "first", days[0].First, "last", days[len(days)-1].Last)
	}
	return nil
}

func (r *recorder) pruneDay(ctx context.Context, reader *store.Reader, d day, archiving bool) error {
	s, err := reader.State()
	if err != nil {
		return err
	}
	var archive store.Archive
	stored := s.Stored.Without(chain.Ranges{d.Range})
	if archiving {
		if archive, err = chooseArchive(reader, s, d); err != nil {
			return err
		}
		stored = s.Stored
		err := steps(
			func() error { return r.change(func(tx *store.Tx) { tx.SetArchiving(archive.Name) }) },
			func() error { return r.writeArchive(ctx, reader, s.ID, archive) })
		if err != nil {
			return err
		}
	}
	detail := chain.Admin{Op: chain.AdminPrune, Ranges: chain.Ranges{d.Range}, Keys: s.Keys, Deleted: chain.Ranges{{First: 1, Last: d.Last}}.Without(stored)}
	if detail.Boundaries, err = boundaries(reader, append(chain.Ranges{d.Range}, detail.Deleted...)); err != nil {
		return err
	}
	last := detail.Boundaries[len(detail.Boundaries)-1]
	boundary, err := r.signer.Sign(chain.Checkpoint{StoreID: s.ID, Seq: last.Seq, Hash: last.Hash})
	if err != nil {
		return err
	}
	r.Log.Info("pruning", "records", d.String(), "archive", archive.Name)
	return r.change(func(tx *store.Tx) { tx.Prune(detail, boundary, archive) })
}

// boundaries returns, in order, the record before each run and the last in it, where their hashes are known.
func boundaries(reader *store.Reader, runs []chain.Range) ([]chain.Boundary, error) {
	var seqs []int64
	for _, run := range runs {
		seqs = append(seqs, run.First-1, run.Last)
	}
	var found []chain.Boundary
	for _, seq := range slices.Compact(slices.Sorted(slices.Values(seqs))) {
		records, err := reader.Read(seq, seq+1)
		switch {
		case err != nil:
			return nil, err
		case len(records) > 0 && records[0].Seq == seq:
			found = append(found, chain.Boundary{Seq: seq, Hash: records[0].Hash})
		case len(records) > 0:
			found = append(found, chain.Boundary{Seq: seq, Hash: records[0].PrevHash})
		}
	}
	if len(found) == 0 || found[len(found)-1].Seq != runs[0].Last {
		return nil, store.ErrTouched
	}
	return found, nil
}

// chooseArchive extends the day's archive, if there is one. It never picks a file that holds other records.
func chooseArchive(reader *store.Reader, s store.State, d day) (store.Archive, error) {
	if n := len(s.Archives); n > 0 && s.Archives[n-1].Last == d.First-1 && dateOf(s.Archives[n-1].Name) == d.date {
		latest := s.Archives[n-1]
		problems, err := verifyArchiveAlone(reader, s, latest)
		if latest.Last = d.Last; ifPresent(err) != nil || err == nil && len(problems) == 0 {
			return latest, err
		}
	}
	archive := store.Archive{Range: d.Range, Name: filepath.Base(d.date) + archiveSuffix}
	if exists(reader.ArchivePath(archive)) || slices.ContainsFunc(s.Archives, func(a store.Archive) bool { return a.Name == archive.Name }) {
		archive.Name = fmt.Sprintf("%s_%d%s", filepath.Base(d.date), d.First, archiveSuffix)
	}
	return archive, nil
}

// writeArchive writes an archive's records as a reader sees them now, checking them on the way.
func (r *recorder) writeArchive(ctx context.Context, reader *store.Reader, storeID string, archive store.Archive) error {
	return writeDurably(reader.ArchivePath(archive), func(to io.Writer) error {
		w, err := cold.NewWriter(to)
		if err != nil {
			return err
		}
		next, hash := archive.First, ""
		for records, err := range reader.Batches(archive.First, archive.Last) {
			if err = errors.Join(err, ctx.Err()); err != nil {
				return err
			}
			for _, record := range records {
				if record.Seq != next || record.Fault() != "" || hash != "" && record.PrevHash != hash {
					return fmt.Errorf("record %d changed while it was being archived", next)
				}
				if err := w.Add(record); err != nil {
					return err
				}
				next, hash = next+1, record.Hash
			}
		}
		if err := w.Finish(storeID, r.signer); err != nil || next == archive.Last+1 {
			return err
		}
		return fmt.Errorf("record %d went missing while it was being archived", next)
	})
}

// undoArchiving takes out of the cold folder what a prune wrote and did not commit.
func (r *recorder) undoArchiving() error {
	return store.View(r.DataDir, func(reader *store.Reader, s store.State) error {
		if s.Archiving == "" || s.Quarantine != "" {
			return nil
		}
		// A commit that reported failure could still come true after a crash, until another follows it.
		err := r.exclusively(func() (err error) {
			if s, err = r.writer.State(); err != nil || s.Archiving == "" {
				return err
			}
			return r.update(false, func(tx *store.Tx) { tx.SetArchiving(s.Archiving) })
		})
		if err != nil || s.Archiving == "" {
			return err
		}
		path := reader.ArchivePath(store.Archive{Name: s.Archiving})
		undo := func() error { return remove(path, path+tempSuffix) }
		if n := len(s.Archives); n > 0 && s.Archives[n-1].Name == s.Archiving && exists(path) {
			undo = func() error { return r.writeArchive(context.Background(), reader, s.ID, s.Archives[n-1]) }
		}
		return steps(undo, func() error { return r.change(func(tx *store.Tx) { tx.SetArchiving("") }) })
	})
}
