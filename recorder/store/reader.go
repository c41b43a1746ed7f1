// Package store keeps the chain in SQLite, and reads it back through the archives.
//
// Readers hold no transaction between calls, so they never keep the WAL from shrinking, and a prune
// may move records into an archive at any moment without a reader missing one.
package store

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"

	"agentaudit/chain"
	"agentaudit/recorder/cold"
)

// Reader reads a store. It is safe for concurrent use.
type Reader struct {
	db   *sql.DB
	path string
}

// State is the store at one moment.
type State struct {
	ID         string
	Keys       []string // every public key so far
	First      int64    // the first row's seq
	Last       int64    // the last row's seq
	Head       string   // the signed checkpoint of that row
	Pruned     int64    // records up to here are in archives, or deleted
	Boundary   string   // the signed checkpoint of that record
	Changed    int64    // grows with each change that is not an append
	Thinned    int64    // compact records up to here have lost their content
	Archiving  string   // the archive that a prune is writing
	Quarantine string   // why the chain is quarantined, if it is
	Archives   []Archive
	Stored     chain.Ranges // the seqs of the archives and the database

	// Erasing is an erasure that the chain records, but that may not have reached every file yet.
	// Reads show these records as stand-ins already.
	Erasing  chain.Ranges
	Remnants bool // erased bytes may be left in free space
}

// Archive is a file of pruned records. After a prune that was cut short it may hold later ones too,
// which do not count.
type Archive struct {
	chain.Range
	Name string
}

// Close closes the database.
func (r *Reader) Close() error { return r.db.Close() }

// DB returns the read-only database, for the tables that are derived from the records.
func (r *Reader) DB() *sql.DB { return r.db }

// Path returns where the database is.
func (r *Reader) Path() string { return r.path }

// ArchivePath returns where an archive belongs.
func (r *Reader) ArchivePath(a Archive) string {
	return filepath.Join(filepath.Dir(r.path), ColdFolder, filepath.Base(a.Name))
}

// State returns the store's present state.
func (r *Reader) State() (State, error) {
	tx, err := r.db.Begin()
	if err != nil {
		return State{}, err
	}
	defer func() { _ = tx.Rollback() }() // it only reads
	return readState(tx)
}

func readState(q querier) (State, error) {
	var s State
	var keys string
	var erasing []byte
	err := q.QueryRow(`SELECT store_id, keys, remnants, thinned, archiving, head, pruned, boundary, changed, quarantine, erasing,
		coalesce((SELECT min(seq) FROM records), 1), coalesce((SELECT max(seq) FROM records), 0) FROM state`).
		Scan(&s.ID, &keys, &s.Remnants, &s.Thinned, &s.Archiving, &s.Head, &s.Pruned, &s.Boundary, &s.Changed, &s.Quarantine, &erasing, &s.First, &s.Last)
	s.Keys = strings.Fields(keys)
	if err == nil && len(erasing) > 0 {
		err = json.Unmarshal(erasing, &s.Erasing)
	}
	if err == nil {
		s.Archives, err = collect(q, func(a *Archive) []any { return []any{&a.First, &a.Last, &a.Name} }, `SELECT first, last, name FROM archives ORDER BY first`)
	}
	if err != nil {
		return s, fmt.Errorf("read the store's state: %w", err)
	}
	runs := []chain.Range{{First: s.First, Last: s.Last}}
	for _, a := range s.Archives {
		runs = append(runs, a.Range)
	}
	s.Stored = chain.Union(runs)
	return s, nil
}

// Missing returns the archives that have been moved away. Reads skip their records.
func (r *Reader) Missing() ([]Archive, error) {
	s, err := r.State()
	var missing []Archive
	for _, a := range s.Archives {
		if _, err := os.Stat(r.ArchivePath(a)); errors.Is(err, fs.ErrNotExist) {
			missing = append(missing, a)
		}
	}
	return missing, err
}

// Predecessor returns the store that record 1 names, or the zero value.
func (r *Reader) Predecessor() (chain.PreviousStore, error) {
	records, err := r.Read(1, 1)
	if len(records) == 1 {
		if admin, _ := chain.Decode[chain.Admin](&records[0]); admin.Previous != nil { // verify is what finds a bad one
			return *admin.Previous, nil
		}
	}
	return chain.PreviousStore{}, err
}

// Read returns the records from first to last that exist, in order, from archives and the database.
func (r *Reader) Read(first, last int64) ([]chain.Record, error) {
	return r.ReadTypes(first, last, nil)
}

// ReadTypes is [Reader.Read], but if there are types it may leave out records of any other.
func (r *Reader) ReadTypes(first, last int64, types []chain.Type) ([]chain.Record, error) {
	return r.read(r.db, first, last, types)
}

func (r *Reader) read(q querier, first, last int64, types []chain.Type) ([]chain.Record, error) {
	rows, pruned, err := readRows(q, first, last, types)
	if err != nil || first > pruned {
		return rows, err
	}
	s, err := readState(q)
	if err != nil {
		return nil, err
	}
	var records []chain.Record
	for _, a := range s.Archives {
		from, to := max(first, a.First), min(last, a.Last, pruned)
		if from > to {
			continue
		}
		archive, err := cold.Open(r.ArchivePath(a))
		if err == nil {
			records, err = archive.Read(records, from, to)
			archive.Close()
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s: %w", r.ArchivePath(a), err)
		}
	}
	for i := range records {
		if s.Erasing.Contains(records[i].Seq) {
			records[i].Blank()
		}
	}
	return append(records, rows...), nil
}
