package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"agentaudit/chain"
	"agentaudit/recorder/index"
)

// ErrTouched means that another program changed the database under its writer.
var ErrTouched = errors.New("another program changed the database")

// pageSize is that of a new database. Half a row is lost at the end of each page, and even the
// smallest commit writes four.
const pageSize = 16 << 10

// Writer is the one connection that changes a database. It is not safe for concurrent use.
type Writer struct {
	Reader
	appender
	wal         walMover
	signer      *chain.Signer
	file        fs.FileInfo
	pageSize    int
	dataVersion int64
	head        chain.Checkpoint
}

// OpenWriter opens a database. If it is new, it gets its tables and the given id, and start adds its
// first records in the same transaction.
func OpenWriter(path string, signer *chain.Signer, id string, start func(*Tx)) (*Writer, error) {
	return openWriter(path, signer, id, start, pageSize)
}

// OpenSuccessor is [OpenWriter] for a new store that w can [Writer.Become], which takes pages of one size.
func (w *Writer) OpenSuccessor(path string, start func(*Tx)) (*Writer, error) {
	return openWriter(path, w.signer, chain.NewID(), start, w.pageSize)
}

func openWriter(path string, signer *chain.Signer, id string, start func(*Tx), pageSize int) (*Writer, error) {
	// SQLite would make the file readable by all. It gives the WAL the database's mode.
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		file.Close()
	}
	// A whole commit fits the cache, so no page is written twice.
	db, err := connect(path, "mode=rw&_txlock=immediate&_sync=FULL&_secure_delete=on&_cache_size=-16384&"+withoutTriggers())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	w := &Writer{Reader: Reader{db: db, path: path}, signer: signer, pageSize: pageSize, appender: appender{statements: map[int]string{}}}
	if err := w.prepare(id, start); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return w, nil
}

func (w *Writer) prepare(id string, start func(*Tx)) (err error) {
	if w.file, err = os.Stat(w.path); err != nil {
		return err
	}
	if err = checkVersion(w.db); err != nil && !errors.Is(err, ErrNoStore) {
		return err
	}
	isNew := err != nil
	if !isNew {
		if err := w.db.QueryRow(`PRAGMA page_size`).Scan(&w.pageSize); err != nil {
			return err
		}
	}
	_, err = w.db.Exec(fmt.Sprintf(`PRAGMA page_size = %d; PRAGMA journal_mode = WAL; PRAGMA temp_store = FILE;
		PRAGMA wal_autocheckpoint = %d; PRAGMA journal_size_limit = %d`, w.pageSize, longWAL/w.pageSize, longWAL*3/2))
	if err != nil {
		return err
	}
	if err := w.db.QueryRow(`PRAGMA data_version`).Scan(&w.dataVersion); err != nil {
		return err
	}
	if isNew {
		w.head = chain.Checkpoint{StoreID: id, Hash: chain.Genesis}
		err := w.Update(func(tx *Tx) {
			tx.exec(fmt.Sprintf(`%s PRAGMA user_version = %d; INSERT INTO state (store_id) VALUES (?)`, schema, schemaVersion), id)
			tx.guard()
			tx.do(func() error { return index.Create(tx.sql) })
			start(tx)
		})
		if err != nil {
			return err
		}
	}
	return w.loadHead()
}

func (w *Writer) loadHead() error {
	s, err := w.State()
	if err != nil {
		return err
	}
	if s.Last > 1<<53 {
		return fmt.Errorf("a row has the impossible seq %d", s.Last)
	}
	w.head = chain.Checkpoint{StoreID: s.ID, Seq: s.Last, Note: s.Head}
	return w.db.QueryRow(`SELECT coalesce((SELECT hash FROM records WHERE seq = ?), ?)`, s.Last, chain.Genesis).Scan(&w.head.Hash)
}

// Head returns the last record's seq and hash, and the note that the database holds for it.
func (w *Writer) Head() chain.Checkpoint { return w.head }

// Update runs change in a transaction, signs the new head and commits durably. After an error it is
// not known whether the commit happened: open the database again.
func (w *Writer) Update(change func(*Tx)) error {
	if now, err := os.Stat(w.path); err != nil || !os.SameFile(now, w.file) {
		return ErrTouched
	}
	conn, err := w.db.Conn(context.Background())
	if err != nil {
		return err
	}
	defer conn.Close()
	begun, err := conn.BeginTx(context.Background(), nil)
	if err != nil {
		return err
	}
	defer func() { _ = begun.Rollback() }() // nothing to do after a commit
	var version int64
	if err := begun.QueryRow(`PRAGMA data_version`).Scan(&version); err != nil {
		return err
	}
	if version != w.dataVersion {
		return ErrTouched
	}
	tx := &Tx{writer: w, conn: conn, sql: begun, head: w.head}
	change(tx)
	if tx.head.Seq != w.head.Seq {
		tx.do(func() (err error) {
			tx.head, err = w.signer.Sign(tx.head)
			return err
		})
		tx.exec(`UPDATE state SET head = ?`, tx.head.Note)
	}
	if tx.keepHead {
		tx.Keep(tx.head)
	}
	if tx.appended >= bulkSize {
		w.wal.wait() // or else a backlog would never let the WAL start over
	}
	if tx.do(begun.Commit); tx.err != nil {
		return tx.err
	}
	w.head = tx.head
	w.wal.grew(w.path, tx.appended)
	return nil
}

// Close closes the database.
func (w *Writer) Close() error { return errors.Join(w.wal.close(), w.db.Close()) }

// CopyTo writes a copy of the database that has no free space.
func (w *Writer) CopyTo(path string) error {
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return err
	}
	_, err := w.db.Exec(`VACUUM INTO ?`, path)
	return err
}

// Become replaces the database's content with another's. The swap is one transaction, so unlike a
// rename it is safe for programs that have the database open.
func (w *Writer) Become(other *Writer) error {
	if err := copyPages(w.db, other.db); err != nil {
		return err
	}
	return w.loadHead()
}

// Rebuild writes every page anew, so that none holds a remnant of what was removed.
func (w *Writer) Rebuild() error {
	_, err := w.db.Exec(`VACUUM`)
	return err
}

// Files returns the names of the files that make up a database.
func Files(path string) []string {
	return []string{path + "-wal", path + "-shm", path + "-journal", path}
}
