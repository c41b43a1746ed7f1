// Package spool carries a session's records to the recorder, through a file that outlives both.
//
// The supervisor appends to spool/<session>.spool and holds its flock while it lives, so the
// recorder can tell when it has gone. The file is a header and then entries, all little-endian:
//
//	header  "auditsp1", start (8), closed (8)
//	entry   size (4), CRC-32C (4), then size bytes: session_seq (8), and timestamp, type, actor,
//	        summary and detail, each after its length (4)
//
// start is the offset of the first entry: the recorder moves it, and blanks what lies before.
// closed stays 0 unless the supervisor ends in order, and is then 1 more than the number of records
// that it could not write.
package spool

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"agentaudit/chain"
	"agentaudit/filelock"
)

const (
	magic        = "auditsp1"
	startAt      = 8
	closedAt     = 16
	headerSize   = 24
	entryPrefix  = 8
	maxEntrySize = chain.MaxRecord + 1024
	extension    = ".spool"
)

var le = binary.LittleEndian

// Folder returns the folder of spools.
func Folder(dataDir string) string { return filepath.Join(dataDir, "spool") }

func path(dataDir, sessionID string) string {
	return filepath.Join(Folder(dataDir), filepath.Base(sessionID)+extension)
}

// Sessions returns the sessions that have a spool, the latest to write last.
func Sessions(dataDir string) []string {
	entries, _ := os.ReadDir(Folder(dataDir)) // no folder, no spools
	var ids []string
	written := map[string]time.Time{}
	for _, entry := range entries {
		id, ok := strings.CutSuffix(entry.Name(), extension)
		if info, err := entry.Info(); ok && err == nil {
			ids, written[id] = append(ids, id), info.ModTime()
		}
	}
	slices.SortStableFunc(ids, func(a, b string) int { return written[a].Compare(written[b]) })
	return ids
}

// Live returns the sessions whose supervisor is running.
func Live(dataDir string) []string {
	return slices.DeleteFunc(Sessions(dataDir), func(id string) bool { return !filelock.Held(path(dataDir, id)) })
}

func lock(file *os.File, how int) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Control(func(fd uintptr) {
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			err = unix.Flock(int(fd), how)
		}
	})
	return errors.Join(closed, err)
}

// InPlace reports whether an open file still has the name that it was opened by.
func InPlace(file *os.File) bool {
	open, err := file.Stat()
	named, namedErr := os.Stat(file.Name())
	return err == nil && namedErr == nil && os.SameFile(open, named)
}

func setHeader(file *os.File, at, value int64) error {
	_, err := file.WriteAt(le.AppendUint64(nil, uint64(value)), at)
	return err
}

func header(file *os.File, at int64) (int64, error) {
	var value [8]byte
	_, err := file.ReadAt(value[:], at)
	return int64(le.Uint64(value[:])), err
}

func checksum(payload []byte) uint32 {
	return crc32.Checksum(payload, crc32.MakeTable(crc32.Castagnoli))
}

func appendEntry(b []byte, seq int64, r *chain.Record) []byte {
	start := len(b)
	b = le.AppendUint64(append(b, make([]byte, entryPrefix)...), uint64(seq))
	for _, field := range [...]string{r.Timestamp, string(r.Type), r.Actor, r.Summary} {
		b = append(le.AppendUint32(b, uint32(len(field))), field...)
	}
	b = append(le.AppendUint32(b, uint32(len(r.Detail))), r.Detail...)
	payload := b[start+entryPrefix:]
	le.PutUint32(b[start:], uint32(len(payload)))
	le.PutUint32(b[start+4:], checksum(payload))
	return b
}

// parseEntry reads the entry at the start of b, whose bytes the record then shares.
// It returns a size of 0 for an entry that is not whole.
func parseEntry(b []byte) (r chain.Record, size int) {
	if len(b) < entryPrefix+8 || le.Uint32(b) < 8 || int64(le.Uint32(b)) > int64(len(b)-entryPrefix) {
		return r, 0
	}
	size = entryPrefix + int(le.Uint32(b))
	rest := b[entryPrefix:size]
	if checksum(rest) != le.Uint32(b[4:]) {
		return r, 0
	}
	r.SessionSeq, rest = int64(le.Uint64(rest)), rest[8:]
	var fields [5][]byte
	for i := range fields {
		if len(rest) < 4 || int64(le.Uint32(rest)) > int64(len(rest)-4) {
			return r, 0
		}
		end := 4 + le.Uint32(rest)
		fields[i], rest = rest[4:end:end], rest[end:]
	}
	text := func(field int) string { return unsafe.String(unsafe.SliceData(fields[field]), len(fields[field])) }
	r.Timestamp, r.Type, r.Actor, r.Summary, r.Detail = text(0), chain.Type(text(1)), text(2), text(3), fields[4]
	return r, size
}
