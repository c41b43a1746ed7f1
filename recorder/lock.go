package recorder

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"agentaudit/filelock"
	"agentaudit/recorder/spool"
)

// Errors of taking and holding the lock.
var (
	ErrRunning   = errors.New("a recorder is running")
	ErrDisplaced = errors.New("the data folder was deleted or moved")
)

// lockPatience is how long a holder that does not answer may keep the lock. It may be a recorder that
// is starting or leaving, or [Running].
const lockPatience = 2 * time.Second

// Lock takes the writer lock, which is held while any process has the returned file open. Whoever
// starts a recorder takes the lock for it: so only one is started, and it is [Running] from then on.
func Lock(dataDir string) (*os.File, error) {
	if err := CheckFolder(dataDir); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dataDir, spool.LockFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	for began := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		switch err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); {
		case err == nil:
			return file, nil
		case !errors.Is(err, unix.EWOULDBLOCK):
			return nil, errors.Join(fmt.Errorf("cannot lock %s: %w", file.Name(), err), file.Close())
		case answers(dataDir) || time.Since(began) > lockPatience:
			return nil, errors.Join(ErrRunning, file.Close())
		}
	}
}

// InheritedLock returns the lock if standard input is the file that [Lock] gave to our starter, else nil.
func InheritedLock(dataDir string) *os.File {
	fd, err := unix.FcntlInt(os.Stdin.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	file := os.NewFile(uintptr(fd), filepath.Join(dataDir, spool.LockFile))
	if !spool.InPlace(file) {
		file.Close()
		return nil
	}
	return file
}

// unlock frees the lock, even if another descriptor shares it.
func unlock(file *os.File) {
	_ = unix.Flock(int(file.Fd()), unix.LOCK_UN) // it fails only on a bad descriptor
	file.Close()
}

// Announce writes the holder's pid, which also wakes whoever follows the log.
func Announce(lock *os.File, pid int) {
	_, _ = lock.WriteAt(fmt.Appendf(nil, "%-10d\n", pid), 0) // only a convenience
}

// Running reports whether a recorder, or audit compact, holds the data folder's lock.
func Running(dataDir string) bool {
	return filelock.Held(filepath.Join(dataDir, spool.LockFile))
}

func answers(dataDir string) bool {
	conn, err := spool.Dial(dataDir)
	if err == nil {
		conn.Close()
	}
	return err == nil
}
