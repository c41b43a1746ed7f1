package analytics

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentaudit/chain"
	"agentaudit/recorder/query"
	"agentaudit/recorder/store"
)

// CatchUp adds the records that the aggregates lack, and drops the days that are too old. Only the
// recorder calls it.
func CatchUp(reader *store.Reader, now time.Time) error {
	s, err := query.Take(reader)
	if err != nil {
		return err
	}
	present := s.State().Stored
	missing, err := reader.Missing()
	if err != nil {
		return err
	}
	for _, archive := range missing {
		present = present.Without(chain.Ranges{archive.Range})
	}
	return change(reader, func(d *digest) error { return d.catchUp(&scanner{Snapshot: s}, present, floor(now.Unix(), day)-kept) })
}

// change opens the file for work, and starts it anew if it is damaged.
func change(reader *store.Reader, work func(*digest) error) error {
	dataDir := filepath.Dir(reader.Path())
	attempt := func() error {
		d := openDigest(dataDir, true)
		defer d.close()
		if d.err != nil {
			return d.err
		}
		return errors.Join(work(d), d.err)
	}
	err := attempt()
	if fault, ours := errors.AsType[digestError](err); !ours || !store.IsDamage(fault) {
		return err
	}
	for _, name := range []string{File + "-journal", File} {
		if err := os.Remove(filepath.Join(dataDir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return attempt()
}

func (d *digest) catchUp(s *scanner, present chain.Ranges, horizon int64) error {
	state := s.State()
	if d.StoreID != state.ID || len(d.Counted) > 0 && d.Counted[len(d.Counted)-1].Last > state.Last {
		d.exec(`DELETE FROM sums`)
		d.progress = progress{StoreID: state.ID}
	}
	todo, absent := present.Without(d.Counted), d.Counted.Without(present).Count()
	if len(todo) == 0 && horizon <= d.Horizon && d.Earlier && absent == d.Absent {
		return nil
	}
	// What passes the horizon is counted anew, so that nothing outlives both its records and its days.
	var passed query.Filter
	if d.Earlier && absent == d.Absent {
		passed.Since = time.Unix(d.Horizon, 0)
	} else {
		d.exec(`DELETE FROM sums WHERE length = ?`, earlier)
	}
	if horizon > d.Horizon {
		d.Horizon = horizon
		d.exec(`DELETE FROM sums WHERE length != ? AND start < ?`, earlier, horizon)
	}
	if passed.Until = time.Unix(d.Horizon, 0); passed.Since.Before(passed.Until) {
		if err := d.count(s, d.Counted, passed); err != nil {
			return err
		}
	}
	if err := d.count(s, todo, query.Filter{}); err != nil {
		return err
	}
	d.Counted, d.Earlier, d.Absent = chain.Union(d.Counted, todo), true, absent
	d.commit()
	return nil
}

// count adds the records among seqs that pass the filter.
func (d *digest) count(s *scanner, seqs chain.Ranges, f query.Filter) error {
	pending := sums{}
	add := func(session string, item *Item) {
		if item.At.Unix() < d.Horizon {
			pending.add(place{session, earlier, earlier}, item.Key, item.Counts)
			return
		}
		for _, length := range lengths {
			pending.add(place{session, length, floor(item.At.Unix(), length)}, item.Key, item.Counts)
		}
	}
	err := s.scanSeqs(seqs, f, func(item Item) {
		if add("", &item); item.SessionSeq > sessionHead {
			add(item.Session, &item)
		}
		const mostPending = 1000
		if len(pending) > mostPending {
			d.add(pending)
			clear(pending)
		}
	})
	d.add(pending)
	return err
}

func (s *scanner) scanSeqs(seqs chain.Ranges, f query.Filter, visit func(Item)) error {
	for _, run := range seqs {
		f.FirstSeq, f.LastSeq = run.First, run.Last
		if err := s.scan(f, visit); err != nil {
			return err
		}
	}
	return nil
}

// Forget removes the names that came from records that are now stand-ins, down to the bytes in the
// file. Their numbers stay. A name stays too on a day when another record has it.
func Forget(reader *store.Reader, erased chain.Ranges) error {
	snapshot, err := query.Take(reader)
	if err != nil {
		return err
	}
	s := &scanner{Snapshot: snapshot}
	days, err := s.daysTouched(reader, erased)
	if err != nil {
		return err
	}
	return change(reader, func(d *digest) error {
		for start, anyName := range days {
			if start < d.Horizon {
				d.Earlier = false
			} else if err := d.forgetNames(s, start, anyName); err != nil {
				return err
			}
		}
		if !d.Earlier {
			d.exec(`DELETE FROM sums WHERE length = ?`, earlier)
		}
		d.commit()
		d.do(func() error { _, err := d.db.Exec(`VACUUM`); return err })
		return nil
	})
}

// daysTouched returns the starts of the days whose sums may hold text from the erased records. The
// value is false if that can only be the names of filters, as when compact records are erased.
func (s *scanner) daysTouched(reader *store.Reader, erased chain.Ranges) (map[int64]bool, error) {
	days := map[int64]bool{}
	var started []string
	for part := range reader.Parts(s.State(), 1, s.State().Last) {
		runs := erased.Within(part.First, part.Last)
		if len(runs) == 0 {
			continue
		}
		records, err := reader.Read(runs[0].First, runs[len(runs)-1].Last)
		if err != nil {
			return nil, err
		}
		for _, r := range slices.DeleteFunc(records, func(r chain.Record) bool { return !runs.Contains(r.Seq) }) {
			start := floor(query.TimeOf(r.Timestamp).Unix(), day)
			days[start] = days[start] || r.Type == chain.TypeTool || r.Type == chain.TypeLLM
			if r.Type == chain.TypeSessionStart {
				started = append(started, strings.Clone(r.SessionID))
			}
		}
	}
	// A session's project and agent are in the sums of all its days.
	for _, id := range started {
		if err := s.scan(query.Filter{Session: id}, func(item Item) { days[floor(item.At.Unix(), day)] = true }); err != nil {
			return nil, err
		}
	}
	return days, nil
}

// forgetNames replaces, in one day's sums, the names that none of its records has any longer.
func (d *digest) forgetNames(s *scanner, start int64, anyName bool) error {
	recorded := map[string]bool{"": true}
	err := s.scan(query.Filter{Since: time.Unix(start, 0), Until: time.Unix(start+day, 0)}, func(item Item) {
		for _, name := range item.names() {
			recorded[*name] = true
		}
	})
	if err != nil {
		return err
	}
	renamed := sums{}
	d.rows(func(at place, key Key, counts Counts) {
		for _, name := range key.names() {
			if !recorded[*name] && (anyName || name == &key.Filters) {
				*name = Erased
			}
		}
		renamed.add(at, key, counts)
	}, `DELETE FROM sums WHERE length != ? AND start >= ? AND start < ? RETURNING *`, earlier, start, start+day)
	d.add(renamed)
	return nil
}
