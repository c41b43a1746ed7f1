package store

import (
	"cmp"
	"database/sql"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"agentaudit/chain"
	"agentaudit/recorder/index"
)

// Tx is a change to the store. After a step fails the rest do nothing, and [Writer.Update] returns the error.
type Tx struct {
	writer   *Writer
	conn     *sql.Conn
	sql      *sql.Tx
	head     chain.Checkpoint
	keepHead bool
	appended int // records
	err      error
}

// Fail makes the change fail, unless err is nil.
func (tx *Tx) Fail(err error) { tx.err = cmp.Or(tx.err, err) }

func (tx *Tx) do(step func() error) {
	if tx.err == nil {
		tx.err = step()
	}
}

func (tx *Tx) exec(query string, args ...any) {
	tx.do(func() error {
		_, err := tx.sql.Exec(query, args...)
		return err
	})
}

func jsonText(v any) string {
	text, _ := json.Marshal(v) // only lists of names and of numbers come here
	return string(text)
}

// guard gives the database our triggers, and no others.
func (tx *Tx) guard() {
	var names []string
	tx.do(func() (err error) {
		names, err = collect(tx.sql, func(name *string) []any { return []any{name} }, `SELECT format('"%w"', name) FROM sqlite_schema WHERE type = 'trigger'`)
		return err
	})
	for _, name := range names {
		tx.exec(`DROP TRIGGER ` + name)
	}
	for _, t := range triggers {
		tx.exec(t.sql())
	}
}

// Touch tells readers that the store has changed in some way other than an append.
func (tx *Tx) Touch() { tx.exec(`UPDATE state SET changed = changed + 1`) }

func (tx *Tx) source(first, last int64) ([]chain.Record, error) {
	return tx.writer.read(tx.sql, first, last, nil)
}

// Admin appends a record about the store.
func (tx *Tx) Admin(at time.Time, summary string, detail chain.Admin) {
	r, err := chain.New(at, chain.Self, summary, detail)
	tx.Fail(err)
	tx.Append([]chain.Record{r})
	if detail.Key != "" {
		tx.exec(`UPDATE state SET keys = keys || ' ' || ?1 WHERE instr(keys, ?1) = 0`, detail.Key)
	}
}

// Init appends record 1. previous is nil, except after a rotation.
func (tx *Tx) Init(previous *chain.PreviousStore) {
	id := tx.head.StoreID
	tx.Admin(time.Now(), "started store "+id, chain.Admin{Op: chain.AdminInit, StoreID: id, Key: tx.writer.signer.Key, Previous: previous})
}

// Keep keeps a checkpoint for bundles.
func (tx *Tx) Keep(c chain.Checkpoint) {
	tx.exec(`INSERT OR REPLACE INTO checkpoints VALUES (?, ?)`, c.Seq, c.Note)
}

// KeepHead keeps the checkpoint of this commit.
func (tx *Tx) KeepHead() { tx.keepHead = true }

// ProjectFileSize returns the committed size of a project's file, or -1 if there is none.
func (tx *Tx) ProjectFileSize(name string) (size int64) {
	tx.do(func() error {
		return tx.sql.QueryRow(`SELECT coalesce((SELECT size FROM project_files WHERE project = ?), -1)`, name).Scan(&size)
	})
	return size
}

// SetProjectFileSize notes the size of a project's file.
func (tx *Tx) SetProjectFileSize(name string, size int64) {
	tx.exec(`INSERT OR REPLACE INTO project_files VALUES (?, ?)`, name, size)
}

// Quarantine marks the chain as broken, and starts a new segment past both its head and the outside
// checkpoint, which may be the zero value.
func (tx *Tx) Quarantine(reason string, outside chain.Checkpoint) {
	if outside.Seq > tx.head.Seq {
		tx.head.Seq, tx.head.Hash = outside.Seq, outside.Hash
	}
	reason, tx.head.Hash = chain.Text(reason), chain.Text(tx.head.Hash)
	tx.Admin(time.Now(), "new segment: "+reason, chain.Admin{Op: chain.AdminSegment, Reason: reason, StoreID: tx.head.StoreID, Key: tx.writer.signer.Key})
	tx.guard()
	tx.Touch()
	tx.exec(`UPDATE state SET quarantine = ? WHERE quarantine = ''`, reason)
	tx.exec(`DELETE FROM project_files`) // a file that has more than this database keeps it
}

// SetArchiving notes which archive is being written, so that a prune cut short can be undone.
func (tx *Tx) SetArchiving(name string) {
	tx.exec(`UPDATE state SET archiving = ?, changed = changed + 1`, name)
}

// Prune records a prune and removes the rows up to boundary. They are in the given archive, if it has a name.
func (tx *Tx) Prune(detail chain.Admin, boundary chain.Checkpoint, archive Archive) {
	summary := fmt.Sprintf("deleted records %s", detail.Ranges)
	if archive.Name != "" {
		summary = fmt.Sprintf("archived records %s in %s", detail.Ranges, archive.Name)
		tx.exec(`INSERT OR REPLACE INTO archives VALUES (?, ?, ?)`, archive.First, archive.Last, archive.Name)
	} else {
		tx.exec(`DELETE FROM checkpoints WHERE seq BETWEEN ? AND ?`, detail.Ranges[0].First, boundary.Seq)
	}
	tx.Admin(time.Now(), summary, detail)
	tx.Keep(boundary)
	tx.exec(`DELETE FROM records WHERE seq <= ?`, boundary.Seq)
	tx.Touch()
	tx.exec(`UPDATE state SET pruned = ?, boundary = ?, archiving = ''`, boundary.Seq, boundary.Note)
	if archive.Name == "" {
		tx.do(func() error { return index.Forget(tx.sql, detail.Deleted[len(detail.Deleted)-1]) })
	}
}

// Erase records an erasure and turns the rows into stand-ins. The erasure stays in [State.Erasing]
// until [Tx.FinishErasing].
func (tx *Tx) Erase(seqs chain.Ranges, reason string) {
	tx.Admin(time.Now(), fmt.Sprintf("erased %d of the records from %d to %d: %s", seqs.Count(), seqs[0].First, seqs[len(seqs)-1].Last, reason), chain.Admin{Op: chain.AdminErase, Ranges: seqs, Reason: reason})
	tx.exec(`UPDATE state SET erasing = ?`, jsonText(seqs))
	tx.Touch()
	var each []int64
	for _, run := range seqs {
		for first := run.First; first <= run.Last; first += BatchSize {
			rows, _, err := readRows(tx.sql, first, min(run.Last, first+BatchSize-1), nil)
			tx.Fail(err)
			for _, r := range rows {
				r.Blank()
				tx.exec(`UPDATE records SET actor = '', summary = '', detail = NULL, salt = NULL, body_hash = ? WHERE seq = ?`, r.BodyHash, r.Seq)
			}
		}
		for seq := run.First; seq <= run.Last; seq++ {
			each = append(each, seq)
		}
	}
	tx.do(func() error { return index.Erased(tx.sql, each, tx.source) })
}

// FinishErasing notes that the erasure has reached every file.
func (tx *Tx) FinishErasing() { tx.exec(`UPDATE state SET erasing = '', changed = changed + 1`) }

// SetRemnants notes whether erased bytes may be left in free space.
func (tx *Tx) SetRemnants(left bool) { tx.exec(`UPDATE state SET remnants = ?`, left) }

// SetThinned notes up to where compact records have lost their content.
func (tx *Tx) SetThinned(seq int64) { tx.exec(`UPDATE state SET thinned = ?`, seq) }
