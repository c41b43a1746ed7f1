package recorder

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"agentaudit/chain"
	"agentaudit/recorder/spool"
	"agentaudit/recorder/store"
)

// openStore opens the database, unless it is open. It reads a few rows, however many there are.
func (r *recorder) openStore() error {
	if r.writer != nil {
		return nil
	}
	err := r.tryOpen()
	if store.IsDamage(err) { // SQLite reports a passing I/O error as corruption
		r.closeStore()
		err = r.tryOpen()
	}
	if store.IsDamage(err) && !r.setAside {
		r.closeStore()
		if err = r.setAsideDamaged(err); err == nil {
			err = r.tryOpen()
		}
	}
	for _, f := range r.feeds {
		if f.Rewind(); err == nil {
			f.Position, err = r.writer.Position(f.SessionID)
		}
	}
	if err != nil {
		r.closeStore()
		return err
	}
	r.unopened = spool.Sessions(r.DataDir)
	return nil
}

func (r *recorder) tryOpen() error {
	before, err := r.outside("")
	if _, forged := errors.AsType[forgedError](err); err != nil && !forged {
		r.warnOnce("the outside checkpoint cannot be read", err)
	}
	var broken string
	r.writer, err = store.OpenWriter(r.file(store.DatabaseFile), r.signer, cmp.Or(before.StoreID, chain.NewID()), func(tx *store.Tx) {
		if before.Seq == 0 {
			tx.Init(nil)
			return
		}
		broken = fmt.Sprintf("the database was deleted or destroyed after record %d", before.Seq)
		tx.Quarantine(broken, before)
	})
	if err != nil {
		return err
	}
	if broken != "" {
		r.reportQuarantine(broken, before)
		return r.accept()
	}
	outside, err := r.outside(r.writer.Head().StoreID)
	if _, forged := errors.AsType[forgedError](err); forged {
		broken = err.Error()
	} else if broken, err = checkHead(&r.writer.Reader, outside); err != nil {
		return err
	}
	if broken != "" {
		return r.quarantine(broken, outside)
	}
	return r.accept()
}

// accept makes the open database's head ours, and has the chain name our key.
func (r *recorder) accept() error {
	s, err := r.writer.State()
	if err != nil {
		return err
	}
	r.head = r.writer.Head()
	r.saveHead()
	signal(r.derive)
	r.announce()
	if slices.Contains(s.Keys, r.signer.Key) {
		return nil
	}
	return r.update(true, func(tx *store.Tx) {
		tx.Admin(time.Now(), "new signing key", chain.Admin{Op: chain.AdminKey, Key: r.signer.Key})
	})
}

// setAsideDamaged makes way for a new database. Once a run is enough: a new one that fails too
// shows that the fault lies elsewhere.
func (r *recorder) setAsideDamaged(cause error) error {
	r.setAside = true
	folder := r.file(damagedFolder, time.Now().UTC().Format("2006-01-02T150405.000Z"))
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	r.Warnings.Warn("the database is damaged and was set aside", "session", "", "path", folder, "reason", cause.Error())
	for _, path := range store.Files(r.file(store.DatabaseFile)) {
		if err := ifPresent(os.Rename(path, filepath.Join(folder, filepath.Base(path)))); err != nil {
			return err
		}
	}
	return nil
}

// afterFailure closes the store, so that the next attempt starts from what the disk holds.
func (r *recorder) afterFailure(err error) error {
	if err == nil {
		r.failures = 0
		return nil
	}
	r.closeStore()
	if !store.IsDamage(err) || r.setAside {
		return err
	}
	if r.failures++; r.failures > 1 {
		if err := r.setAsideDamaged(err); err != nil {
			return err
		}
	}
	return store.ErrTouched
}

func (r *recorder) closeStore() {
	if r.writer == nil {
		return
	}
	if spool.InPlace(r.Lock) {
		r.saveHead()
	}
	r.writer.Close()
	r.writer, r.saved = nil, r.head.Seq
}
