//go:build cgo

package store

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mattn/go-sqlite3"

	"agentaudit/chain"
)

func newWriter(t *testing.T, start func(*Tx)) *Writer {
	key, _ := chain.GenerateKey(rand.Reader)
	signer, _ := chain.NewSigner(key)
	w, err := OpenWriter(filepath.Join(t.TempDir(), DatabaseFile), signer, chain.NewID(), start)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { w.Close() })
	return w
}

func TestWALStartsOverWhenCommitsLeaveTime(t *testing.T) {
	w := newWriter(t, func(tx *Tx) { tx.Init(nil) })
	for range 3 * shortWAL / (2 * pageSize) { // each writes at least two pages
		if err := w.Update(func(tx *Tx) { tx.Admin(time.Now(), "", chain.Admin{Op: chain.AdminCompact}) }); err != nil {
			t.Fatal(err)
		}
		w.wal.wait()
	}
	if wal, err := os.Stat(w.path + "-wal"); err != nil || wal.Size() > 2*shortWAL {
		t.Errorf("%+v, %v", wal, err)
	}
}

func TestReadTypesCannotBeDodged(t *testing.T) {
	w := newWriter(t, func(tx *Tx) {
		tx.Append([]chain.Record{{Type: chain.TypeTool}, {Type: chain.TypeToolStart}, {Type: chain.TypeGap}})
		tx.exec(`UPDATE records SET type = CAST(type AS BLOB) WHERE seq = 3`)
	})
	got, err := w.ReadTypes(1, 3, []chain.Type{chain.TypeTool, chain.TypeGap})
	if err != nil || len(got) != 2 || got[0].Seq != 1 || got[1].Seq != 3 {
		t.Errorf("%+v, %v", got, err)
	}
}

// SQLite's limit for one value is 1 GB, which a batch of the largest records exceeds.
func TestReadsMoreThanFitsOneValue(t *testing.T) {
	const records, limit = 20, 10_000
	w := newWriter(t, func(tx *Tx) {
		for range records {
			tx.Admin(time.Now(), strings.Repeat("x", limit/4), chain.Admin{Op: chain.AdminCompact})
		}
	})
	err := withDriver(w.db, func(conn *sqlite3.SQLiteConn) error {
		conn.SetLimit(sqlite3.SQLITE_LIMIT_LENGTH, limit)
		return nil
	})
	got, readErr := w.Read(1, records)
	if err = errors.Join(err, readErr); err != nil || len(got) != records || got[records-1].Hash != w.Head().Hash {
		t.Errorf("%d records: %v", len(got), err)
	}
}
