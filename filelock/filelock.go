// Package filelock tells whether a file's holder is alive. The kernel frees a flock however its holder
// ends, so the answer is never stale, as a pid in a file can be.
package filelock

import (
	"os"

	"github.com/gofrs/flock"
)

// Held reports whether a process has an exclusive lock on the file.
func Held(path string) bool {
	free, err := probe(path)
	return err == nil && !free
}

// Abandoned reports whether the file is there, and known not to be held.
func Abandoned(path string) bool {
	free, _ := probe(path)
	return free
}

func probe(path string) (free bool, err error) {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	return lock.TryRLock()
}
