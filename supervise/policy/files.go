package policy

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"agentaudit/supervise/event"
)

const maxLinks = 40 // as in the kernel

// resolve follows the links in an absolute path, whose end need not exist.
func resolve(path string) string {
	return follow(path, func(entry string) string {
		target, _ := os.Readlink(entry)
		return target
	})
}

// follow is [resolve], and asks readLink about every entry on the way.
func follow(path string, readLink func(entry string) (target string)) string {
	done, links := "", 0
	for path != "" {
		var element string
		switch element, path, _ = strings.Cut(path, "/"); element {
		case "", ".":
			continue
		case "..":
			done = parent(done)
			continue
		}
		entry := done + "/" + element
		target := readLink(entry)
		if target == "" || links == maxLinks {
			done = entry
			continue
		}
		if links++; filepath.IsAbs(target) {
			done = ""
		}
		path = target + "/" + path
	}
	return cmp.Or(done, "/")
}

// survey resolves many paths at one moment. It looks no entry up twice, and none in a missing folder.
type survey map[string]surveyed

type surveyed struct {
	target  string
	missing bool
}

func (s survey) resolve(path string) string { return follow(path, s.readLink) }

func (s survey) readLink(entry string) string {
	found, ok := s[entry]
	if !ok {
		if found.missing = s[parent(entry)].missing; !found.missing {
			target, err := os.Readlink(entry)
			found = surveyed{target, errors.Is(err, syscall.ENOENT)}
		}
		s[entry] = found
	}
	return found.target
}

// identify returns the identity of the file at path, or zero, and whether it is a folder.
func identify(path string) (file event.FileID, dir bool) {
	var stat syscall.Stat_t
	if syscall.Stat(path, &stat) != nil {
		return event.FileID{}, false
	}
	return event.FileID{Dev: uint64(stat.Dev), Inode: stat.Ino}, stat.Mode&syscall.S_IFMT == syscall.S_IFDIR //nolint:unconvert // not on macOS
}

// isAt reports whether file is still the one at path: the number of a deleted file is used again.
func isAt(file event.FileID, path string) bool {
	now, _ := identify(path)
	return now == file
}

// head returns the start of a regular file, or nothing.
func head(path string, limit int64) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return "" // opening a pipe or a device can block, or have an effect
	} else if info.Size() < limit {
		limit = info.Size()
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	text := make([]byte, limit)
	n, _ := file.Read(text)
	return string(text[:n])
}

func exists(path string) bool {
	file, _ := identify(path)
	return file != event.FileID{}
}

// mostInFolder bounds the secret or start-up files that are looked up by identity below one folder.
const mostInFolder = 128

// index notes the identity of the file at path, or of up to limit files below it.
func index(files map[event.FileID]string, path string, limit int) {
	switch file, dir := identify(path); {
	case dir:
		_ = filepath.WalkDir(path+"/", func(entry string, info fs.DirEntry, err error) error {
			if limit--; limit < 0 {
				return fs.SkipAll
			}
			if err == nil && !info.IsDir() {
				if file, dir := identify(entry); !dir && file != (event.FileID{}) {
					files[file] = entry
				}
			}
			return nil
		})
	case file != (event.FileID{}):
		if null, _ := identify("/dev/null"); file != null {
			files[file] = path
		}
	}
}
