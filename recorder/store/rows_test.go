//go:build cgo

package store

import (
	"crypto/rand"
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mattn/go-sqlite3"

	"agentaudit/chain"
)

// SQLite's limit for one value is 1 GB, which a batch of the largest records exceeds.
func TestReadsMoreThanFitsOneValue(t *testing.T) {
	const records, limit = 20, 10_000
	key, _ := chain.GenerateKey(rand.Reader)
	signer, _ := chain.NewSigner(key)
	w, err := OpenWriter(filepath.Join(t.TempDir(), DatabaseFile), signer, chain.NewID(), func(tx *Tx) {
		for range records {
			tx.Admin(time.Now(), strings.Repeat("x", limit/4), chain.Admin{Op: chain.AdminCompact})
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	err = withDriver(w.db, func(conn *sqlite3.SQLiteConn) error {
		conn.SetLimit(sqlite3.SQLITE_LIMIT_LENGTH, limit)
		return nil
	})
	got, readErr := w.Read(1, records)
	if err = errors.Join(err, readErr); err != nil || len(got) != records || got[records-1].Hash != w.Head().Hash {
		t.Errorf("%d records: %v", len(got), err)
	}
}
