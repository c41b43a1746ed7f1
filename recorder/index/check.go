package index

import (
	"bytes"
	"cmp"
	"database/sql"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// maxProblems keeps the report of a wholly wrong index short.
const maxProblems = 20

// Checker proves that the index hides nothing from a query. Records may be added and archived while
// it works, but not erased or forgotten.
type Checker struct {
	db       *sql.DB
	open     int64 // when the check began
	loose    []int64
	newest   int64 // the last seq seen
	era      int64 // the last whose check has begun
	eras     []chan eraCheck
	run      span  // the unbroken run of seqs that is being seen
	matched  int64 // rows of sessions that begin in the run, and have records there
	sessions map[string]*checkedSession
	problems []string
}

type checkedSession struct{ stored, derived *Session }

// NewChecker begins a check.
func NewChecker(db *sql.DB) (*Checker, error) {
	open, loose, err := unindexed(db)
	return &Checker{db: db, open: open, loose: loose, era: -1, run: span{1, 0}, sessions: map[string]*checkedSession{}}, err
}

// Add checks the index of the next records. Records may be left out, as those of a missing archive are.
func (c *Checker) Add(part Part) error {
	for _, b := range part.blocks {
		if c.newest = b.lastSeq; b.number >= c.open {
			continue
		}
		if broken := b.records != b.lastSeq-b.firstSeq+1; broken || b.firstSeq != c.run.last+1 {
			if err := c.endRun(); err != nil {
				return err
			}
			if c.run.first = b.firstSeq; broken {
				c.run.first = b.lastSeq + 1
			}
		}
		c.run.last = b.lastSeq
		c.beginEra(b.number / eraSize)
		if err := cmp.Or(c.checkBlock(b), c.checkSessions(b)); err != nil {
			return err
		}
	}
	return nil
}

// Finish returns what is wrong with the index.
func (c *Checker) Finish() ([]string, error) {
	err := cmp.Or(c.endEras(), c.endRun())
	for _, s := range c.sessions {
		c.compare(s, false)
	}
	if err != nil {
		return c.problems, err
	}
	// Readers add the records after a session's row to it, so no row may claim to be further on than the index.
	var ahead int64
	err = c.db.QueryRow(`SELECT count(*) FROM index_sessions, index_state WHERE last_seq > open_block * ?`, BlockSize).Scan(&ahead)
	open, errOpen := openBlock(c.db)
	if ahead > 0 || errOpen == nil && open < BlockOf(c.newest+1) {
		c.report("the index does not end where the records do")
	}
	err = cmp.Or(err, errOpen, c.checkSchema())
	return c.problems, err
}

// checkSchema finds a table that was made anew, perhaps to sort or compare in another way.
func (c *Checker) checkSchema() error {
	var name, statement string
	return eachRow(c.db, `SELECT name, sql FROM sqlite_schema WHERE tbl_name LIKE 'index\_%' ESCAPE '\' AND type != 'trigger' AND sql IS NOT NULL`, nil,
		[]any{&name, &statement}, func() {
			if !strings.Contains(schema, statement+";") {
				c.report("the index's table %q is not ours", name)
			}
		})
}

func (c *Checker) report(format string, args ...any) {
	if len(c.problems) < maxProblems {
		c.problems = append(c.problems, fmt.Sprintf(format, args...))
	}
}

func (c *Checker) checkBlock(b *block) error {
	stored, err := loadBlock(c.db, b.number)
	if err != nil {
		return err
	}
	if stored == nil || stored.firstTime > b.firstTime || stored.lastTime < b.lastTime || !stored.filter.covers(b.grams) || !hasKeys(stored.keys, b.keys) {
		c.report("the search index does not match records %d to %d", b.firstSeq, b.lastSeq)
	}
	return nil
}

func hasKeys(stored, wanted []Key) bool {
	return slices.Equal(stored, wanted) || slices.IsSorted(stored) && !slices.ContainsFunc(wanted, func(key Key) bool { return !mentions(stored, key) })
}

// eraCheck is whether an era's rows are what those of its blocks make.
type eraCheck struct {
	number int64
	good   bool
	err    error
}

// beginEra checks a full era on the side, since no records are needed and they would wait meanwhile.
func (c *Checker) beginEra(number int64) {
	if number == c.era || number >= c.open/eraSize {
		return
	}
	result := make(chan eraCheck, 1)
	c.era, c.eras = number, append(c.eras, result)
	go func() {
		good, err := eraMatches(c.db, number)
		result <- eraCheck{number, good, err}
	}()
}

func (c *Checker) endEras() (err error) {
	for _, result := range c.eras {
		era := <-result
		if err = cmp.Or(err, era.err); era.err == nil && !era.good {
			c.report("the search index does not match records %d to %d", era.number*eraSize*BlockSize+1, (era.number+1)*eraSize*BlockSize)
		}
	}
	return err
}

func eraMatches(db *sql.DB, number int64) (bool, error) {
	tx, err := db.Begin() // one snapshot of both tables
	if err != nil {
		return false, err
	}
	defer tx.Rollback() //nolint:errcheck // nothing was written
	derived, err := cutEra(tx, number)
	if err != nil {
		return false, err
	}
	all := make([]int, len(derived))
	for row := range all {
		all[row] = row
	}
	stored, err := loadEra(tx, number, all)
	return slices.EqualFunc(stored[:], derived[:], bytes.Equal), err
}

func (c *Checker) checkSessions(b *block) error {
	if slices.Contains(c.loose, b.number) {
		return nil
	}
	rows, err := loadSessions(c.db, slices.DeleteFunc(idsIn(b), func(id string) bool { return c.sessions[id] != nil }))
	if err != nil {
		return err
	}
	for _, later := range b.sessions {
		s := c.sessions[later.ID]
		if s == nil {
			stored := rows[later.ID]
			s = &checkedSession{stored, newSession(later.ID)}
			c.sessions[later.ID] = s
			if stored.FirstSeq >= c.run.first && stored.FirstSeq <= later.FirstSeq {
				c.matched++
			}
		}
		if s.derived.merge(later); s.derived.LastSeq >= s.stored.LastSeq {
			c.compare(s, s.stored.FirstSeq >= c.run.first && s.derived.Erased == 0)
			delete(c.sessions, later.ID)
		}
	}
	return nil
}

// compare demands equality where all of a session's content was seen, and otherwise that the row
// holds at least what was.
func (c *Checker) compare(s *checkedSession, whole bool) {
	stored, derived := s.stored, s.derived
	derived.Files.settle()
	good := stored.FirstSeq <= derived.FirstSeq && stored.LastSeq >= derived.LastSeq &&
		stored.FirstTime <= derived.FirstTime && stored.LastTime >= derived.LastTime &&
		(derived.Start == nil || stored.Project == derived.Project && reflect.DeepEqual(stored.Start, derived.Start)) &&
		(derived.End == nil || reflect.DeepEqual(stored.End, derived.End))
	counters := stored.counters()
	for i, n := range derived.counters() {
		good = good && *counters[i] >= *n
	}
	if whole {
		good = good && stored.FirstSeq == derived.FirstSeq && stored.LastSeq == derived.LastSeq && stored.Totals == derived.Totals &&
			stored.FirstTime == derived.FirstTime && stored.LastTime == derived.LastTime && stored.Project == derived.Project &&
			(stored.Start == nil) == (derived.Start == nil) && (stored.End == nil) == (derived.End == nil) &&
			stored.Files.Count == derived.Files.Count && stored.Files.Level == derived.Files.Level && stored.Files.Base == 0 &&
			slices.Equal(stored.Files.hashes, derived.Files.hashes)
	}
	if !good {
		c.report("the index of session %.8s does not match its records, %d to %d", derived.ID, derived.FirstSeq, derived.LastSeq)
	}
}

// endRun looks for rows of sessions whose first or last record the run does not bear out.
func (c *Checker) endRun() error {
	for id, s := range c.sessions {
		if c.run.holds(s.stored.LastSeq) {
			c.compare(s, true)
			delete(c.sessions, id)
		}
	}
	var rows int64
	err := c.db.QueryRow(`SELECT count(*) FROM index_sessions WHERE first_seq BETWEEN ? AND ?`, c.run.first, c.run.last).Scan(&rows)
	if rows > c.matched {
		c.report("the index has a session that records %d to %d do not", c.run.first, c.run.last)
	}
	c.matched = 0
	return err
}
