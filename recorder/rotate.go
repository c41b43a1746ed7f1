package recorder

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"agentaudit/chain"
	"agentaudit/recorder/spool"
	"agentaudit/recorder/store"
)

// The folders of what has been set aside.
const (
	rotatedFolder = "rotated"
	damagedFolder = "damaged"
)

// SetAside returns the databases that rotation or damage has set aside in the data folder.
func (p Place) SetAside() []string {
	var paths []string
	for _, parent := range []string{rotatedFolder, damagedFolder} {
		folders, _ := list(p.file(parent), "*") // none that we could name
		for _, folder := range folders {
			paths = append(paths, filepath.Join(folder, store.DatabaseFile))
		}
	}
	return paths
}

// rotate copies the database to rotated/<store id>.tmp, with links to its archives, and then swaps
// in a new chain. Until that swap, the copy is only a temporary file.
func (r *recorder) rotate(ctx context.Context) (folder string, err error) {
	if err := r.settleRotation(); err != nil {
		return "", err
	}
	// A broken store must not bar the way out of quarantine.
	err = errors.Join(r.resume(ctx), r.catchUp(ctx))
	if err != nil && store.View(r.DataDir, func(_ *store.Reader, s store.State) error { return notQuarantined(s) }) == nil {
		return "", err
	}
	err = r.exclusively(func() error {
		old := r.head
		name := filepath.Join(rotatedFolder, filepath.Base(old.StoreID))
		for exists(r.file(name)) {
			name += "+"
		}
		folder = r.file(name)
		return steps(
			func() error { return r.copyStore(folder + tempSuffix) },
			func() error {
				return r.startChain(&chain.PreviousStore{StoreID: old.StoreID, Folder: name, Boundary: chain.Boundary{Seq: old.Seq, Hash: old.Hash}})
			})
	})
	return folder, errors.Join(err, r.settleRotation())
}

// copyStore copies the files as they are, so that whatever is wrong with them stays to be seen.
func (r *recorder) copyStore(folder string) error {
	if err := r.writer.EmptyWAL(); err != nil && !errors.Is(err, store.ErrReading) {
		return err
	}
	r.closeStore() // closing the descriptor of a copy would drop SQLite's locks
	for _, name := range []string{store.DatabaseFile, store.DatabaseFile + "-wal"} {
		if info, err := os.Stat(r.file(name)); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
			continue
		}
		if err := copyDurably(r.file(name), filepath.Join(folder, name)); err != nil {
			return err
		}
	}
	archives, err := list(r.file(store.ColdFolder), "*"+archiveSuffix)
	linked := filepath.Join(folder, store.ColdFolder)
	err = errors.Join(err, os.MkdirAll(linked, 0o700))
	for _, path := range archives {
		if to := filepath.Join(linked, filepath.Base(path)); os.Link(path, to) != nil {
			err = errors.Join(err, copyDurably(path, to))
		}
	}
	return errors.Join(err, syncFolder(linked), syncFolder(folder), syncFolder(r.DataDir), r.openStore())
}

func (r *recorder) startChain(previous *chain.PreviousStore) error {
	var positions []store.Position
	for _, session := range spool.Sessions(r.DataDir) {
		position, err := r.writer.Position(session)
		if err != nil {
			return err
		}
		positions = append(positions, position)
	}
	err := r.swap(func(path string) (*store.Writer, error) {
		return r.writer.OpenSuccessor(path, func(tx *store.Tx) {
			tx.Init(previous)
			tx.Admin(time.Now(), "set the store aside in "+previous.Folder, chain.Admin{Op: chain.AdminRotate, Previous: previous})
			for _, position := range positions {
				tx.SetPosition(position)
			}
		})
	})
	r.unopened = spool.Sessions(r.DataDir)
	signal(r.work)
	return err
}

// swap gives the database the content of the one that build makes.
func (r *recorder) swap(build func(path string) (*store.Writer, error)) error {
	scratch := store.Files(r.file(store.DatabaseFile + tempSuffix))
	if err := remove(scratch...); err != nil {
		return err
	}
	defer func() { _ = remove(scratch...) }() // or else the next recorder does
	other, err := build(scratch[len(scratch)-1])
	if other != nil {
		defer other.Close()
	}
	if err != nil {
		return err
	}
	if err := r.writer.Become(other); err != nil {
		return err
	}
	r.saved = 0
	return r.accept()
}

// rotatedFrom reports whether the store is the rightful successor of the one that a checkpoint is for.
func rotatedFrom(reader *store.Reader, s store.State, outside chain.Checkpoint) bool {
	if outside.Seq == 0 || outside.StoreID == s.ID {
		return false
	}
	head, _ := chain.OpenCheckpoint(s.Head) // a false one has no key
	previous, _ := reader.Predecessor()
	return head.Key == outside.Key && previous.StoreID == outside.StoreID && previous.Seq >= outside.Seq
}

// settleRotation finishes a rotation that got as far as the swap, and undoes one that did not.
func (r *recorder) settleRotation() error {
	if err := remove(store.Files(r.file(store.DatabaseFile + tempSuffix))...); err != nil {
		return err
	}
	unsettled, err := list(r.file(rotatedFolder), "*"+tempSuffix)
	if err != nil || len(unsettled) == 0 {
		return err
	}
	return r.exclusively(func() error {
		// A swap that reported failure could still come true after a crash, until another commit follows it.
		if err := r.update(false, func(tx *store.Tx) { tx.Touch() }); err != nil {
			return err
		}
		for _, temp := range unsettled {
			folder := strings.TrimSuffix(temp, tempSuffix)
			if strings.TrimRight(filepath.Base(folder), "+") == r.head.StoreID {
				err = errors.Join(err, os.RemoveAll(temp))
				continue
			}
			archives, listErr := list(filepath.Join(temp, store.ColdFolder), "*")
			for i, path := range archives {
				archives[i] = r.file(store.ColdFolder, filepath.Base(path))
			}
			err = errors.Join(err, steps(
				func() error { return listErr },
				func() error { return remove(archives...) },
				func() error { return os.Rename(temp, folder) },
				func() error { return syncFolder(r.file(rotatedFolder)) }))
		}
		return err
	})
}
