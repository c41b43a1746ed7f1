package recorder

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// CheckFolder returns an error if a recorder cannot work in an existing data folder.
func CheckFolder(dataDir string) error {
	var fs unix.Statfs_t
	if err := unix.Access(dataDir+"/", unix.W_OK); err != nil {
		return fmt.Errorf("cannot write to %s: %w", dataDir, err)
	}
	if unix.Statfs(dataDir, &fs) == nil && isRemote(&fs) {
		return fmt.Errorf("%s is on a network file system, where SQLite's WAL is not safe: set AUDIT_DATA_DIR to a local folder", dataDir)
	}
	return nil
}
