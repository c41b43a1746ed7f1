package store

import (
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	_ "github.com/mattn/go-sqlite3" // the driver

	"agentaudit/recorder/spool"
)

// ErrNoStore means that nothing has been recorded in a data folder.
var ErrNoStore = errors.New("nothing has been recorded yet")

// Open opens the store in a data folder.
func Open(dataDir string) (*Reader, error) {
	r, err := openShared(filepath.Join(dataDir, DatabaseFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNoStore
	}
	return r, err
}

// View calls use with the store in a data folder, and with its present state.
func View(dataDir string, use func(*Reader, State) error) error {
	r, err := Open(dataDir)
	if err != nil {
		return err
	}
	defer r.Close()
	s, err := r.State()
	if err != nil {
		return err
	}
	return use(r, s)
}

// OpenFile opens a database, wherever it is. Its archives are those in the cold folder beside it.
func OpenFile(path string) (*Reader, error) {
	path, err := filepath.EvalSymlinks(path) // as SQLite does, to find the WAL
	if err != nil {
		return nil, err
	}
	_, noLock := os.Stat(filepath.Join(filepath.Dir(path), spool.LockFile))
	if _, noWAL := os.Stat(path + "-wal"); errors.Is(noLock, fs.ErrNotExist) && errors.Is(noWAL, fs.ErrNotExist) {
		return open(path, immutable) // a mere copy, beside which SQLite would leave files
	}
	return openShared(path)
}

const immutable = "mode=ro&immutable=1"

func openShared(path string) (*Reader, error) {
	r, err := open(path, "mode=ro")
	if !cannotShareWAL(err) {
		return r, err
	}
	// Nobody can be writing where the WAL's shared index cannot be made.
	if wal, err := os.Stat(path + "-wal"); err == nil && wal.Size() > 0 {
		return open(path, "mode=ro&vfs=unix-none&_locking_mode=EXCLUSIVE") // keeps that index in memory
	}
	return open(path, immutable)
}

// IsDatabase reports whether path is an SQLite database. This process must not have it open, since
// closing any descriptor of the file drops SQLite's locks.
func IsDatabase(path string) bool {
	const magic = "SQLite format 3\x00"
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false // looking into a pipe would use up its start
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, int64(len(magic))))
	return string(start) == magic
}

func connect(path, options string) (*sql.DB, error) {
	address := url.URL{Scheme: "file", Path: path, RawQuery: options + "&_busy_timeout=10000&_mutex=no&_stmt_cache_size=32"}
	return sql.Open("sqlite3", address.String())
}

func open(path, options string) (*Reader, error) {
	path, err := filepath.Abs(path)
	if err == nil {
		_, err = os.Stat(path)
	}
	if err != nil {
		return nil, err
	}
	db, err := connect(path, options)
	if err != nil {
		return nil, err
	}
	db.SetMaxIdleConns(workers() + 2)
	if err := checkVersion(db); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return &Reader{db: db, path: path}, nil
}

func checkVersion(db *sql.DB) error {
	var version, tables int
	err := db.QueryRow(`SELECT user_version, (SELECT count(*) FROM sqlite_schema) FROM pragma_user_version`).Scan(&version, &tables)
	switch {
	case err != nil:
		return err
	case tables == 0:
		return ErrNoStore // its recorder is about to make the tables
	case version > schemaVersion:
		return errNewer
	case version != schemaVersion:
		return ErrNotOurs
	}
	return nil
}

// ErrNotOurs means that a database is some other program's.
var ErrNotOurs = errors.New("not an audit store")

var errNewer = errors.New("written by a newer version of audit")
