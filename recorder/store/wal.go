package store

import (
	"database/sql"
	"errors"
	"sync"
)

const (
	// shortWAL is how much is left in the WAL before it is moved. A WAL that starts over soon stays
	// in blocks that the file has already, and those are the quickest to sync.
	shortWAL = 1 << 20
	// longWAL is the length at which SQLite moves the rest within a commit, as it must during a backlog.
	longWAL = 32 << 20
)

// walMover copies commits from the WAL into the database, while nobody waits for it.
type walMover struct {
	unmoved int        // bytes, roughly
	moving  sync.Mutex // held to use db
	db      *sql.DB
}

// grew notes a commit.
func (m *walMover) grew(path string, records int) {
	const commitSize, recordSize = 4 * pageSize, 512
	if m.unmoved += commitSize + records*recordSize; m.unmoved < shortWAL || !m.moving.TryLock() {
		return
	}
	m.unmoved = 0
	go func() {
		defer m.moving.Unlock()
		var err error
		if m.db == nil {
			m.db, err = connect(path, "mode=rw&_sync=FULL")
		}
		if err == nil {
			_, _ = m.db.Exec(`PRAGMA wal_checkpoint(PASSIVE)`) // what it fails to move stays safe in the WAL
		}
	}()
}

func (m *walMover) wait() {
	m.moving.Lock()
	defer m.moving.Unlock()
}

func (m *walMover) close() error {
	if m.wait(); m.db == nil {
		return nil
	}
	return m.db.Close()
}

// ErrReading means that a reader keeps old pages alive.
var ErrReading = errors.New("another program is in the middle of reading the database")

// EmptyWAL moves the WAL into the database, and cuts both to size.
func (w *Writer) EmptyWAL() error {
	w.wal.wait()
	var busy bool
	var frames, moved int
	if err := w.db.QueryRow(`PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &frames, &moved); err != nil || !busy {
		return err
	}
	return ErrReading
}
