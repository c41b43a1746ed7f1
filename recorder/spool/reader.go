package spool

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"agentaudit/chain"
)

// ErrEmpty means that a supervisor has not begun its spool yet, or never did.
var ErrEmpty = errors.New("the spool is empty")

// Reader is the recorder's end of a spool.
type Reader struct {
	sessionID string
	file      *os.File
	start     int64 // what lies before is blank
	kept      int64 // what lies before is in the store
	next      int64 // what lies before has been read
}

// Open opens a session's spool. An empty one that has no supervisor is removed.
func Open(dataDir, sessionID string) (*Reader, error) {
	file, err := os.OpenFile(path(dataDir, sessionID), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	r := &Reader{sessionID: sessionID, file: file}
	abandoned := r.Abandoned()
	var head [headerSize]byte
	_, err = file.ReadAt(head[:], 0)
	// A header that a power cut has garbled leaves the entries to speak for themselves.
	version, ours := strings.CutPrefix(string(head[:len(magic)]), magic[:len(magic)-1])
	if r.start = headerSize; ours {
		r.start = max(headerSize, int64(le.Uint64(head[startAt:])))
	}
	r.kept, r.next = r.start, r.start
	switch {
	case errors.Is(err, io.EOF) && abandoned:
		err = errors.Join(ErrEmpty, os.Remove(file.Name()))
	case errors.Is(err, io.EOF):
		err = ErrEmpty
	case err != nil:
	case ours && !strings.HasSuffix(magic, version):
		err = fmt.Errorf("%s is from a newer version of audit: audit daemon stop makes way for it", file.Name())
	default:
		return r, nil
	}
	return nil, errors.Join(err, file.Close())
}

// Close closes the spool.
func (r *Reader) Close() { r.file.Close() }

// Abandoned reports whether the supervisor has let go of the spool.
func (r *Reader) Abandoned() bool { return lock(r.file, unix.LOCK_SH|unix.LOCK_NB) == nil }

// AwaitAbandoned blocks until the supervisor lets go of the spool.
func (r *Reader) AwaitAbandoned() { _ = lock(r.file, unix.LOCK_SH) } // Abandoned tells the result

// Replaced reports whether the supervisor has made the spool anew, because it was deleted.
func (r *Reader) Replaced() bool {
	_, err := os.Stat(r.file.Name())
	return err == nil && !InPlace(r.file)
}

// Pile is records from spools, and the memory that they share.
type Pile struct {
	Records []chain.Record
	bytes   []byte
}

// Clear lets new records overwrite the old.
func (p *Pile) Clear() { p.Records, p.bytes = p.Records[:0], p.bytes[:0] }

// Read adds the next records, about limit bytes of them, and says whether more may be there.
func (r *Reader) Read(to *Pile, limit int64) (more bool, err error) {
	info, err := r.file.Stat()
	if err != nil || info.Size() <= r.next {
		return false, err
	}
	available := info.Size() - r.next
	used, size := len(to.bytes), int(min(available, limit))
	if cap(to.bytes)-used < size {
		to.bytes, used = make([]byte, 0, 2*(used+size)), 0 // earlier records keep the old
	}
	to.bytes = to.bytes[:used+size]
	chunk := to.bytes[used:]
	if _, err := r.file.ReadAt(chunk, r.next); err != nil {
		return false, err
	}
	before := r.next
	to.Records = slices.Grow(to.Records, len(chunk)/256) // about right for compact records
	for {
		record, size := parseEntry(chunk)
		if size == 0 {
			break
		}
		record.SessionID = r.sessionID
		to.Records, chunk, r.next = append(to.Records, record), chunk[size:], r.next+int64(size)
	}
	if r.next == before && available > limit && limit < maxEntrySize {
		return r.Read(to, maxEntrySize)
	}
	return r.next > before && available > limit, nil
}

// Rewind goes back to the first record that is not in the store.
func (r *Reader) Rewind() { r.next = r.kept }

// Committed notes that all that was read is in the store. Now and then it frees the space.
func (r *Reader) Committed() error {
	if r.kept = r.next; r.kept-r.start < 16<<20 {
		return nil
	}
	return r.Blank()
}

// Blank removes from the spool what is in the store.
func (r *Reader) Blank() error {
	if err := errors.Join(setHeader(r.file, startAt, r.kept), r.file.Sync()); err != nil {
		return err
	}
	r.start = r.kept
	if r.kept == headerSize || punchHole(r.file, headerSize, r.kept-headerSize) == nil {
		return nil
	}
	zeros := make([]byte, 64<<10)
	for at := int64(headerSize); at < r.kept; at += int64(len(zeros)) {
		if _, err := r.file.WriteAt(zeros[:min(int64(len(zeros)), r.kept-at)], at); err != nil {
			return err
		}
	}
	return nil
}

// Ending says how and when an abandoned spool that has been read to its end was left. The gap has no
// reason if nothing is missing.
func (r *Reader) Ending() (gap chain.Gap, lastWrite time.Time, err error) {
	closed, err := header(r.file, closedAt)
	info, statErr := r.file.Stat()
	switch {
	case err != nil || statErr != nil:
		return gap, lastWrite, errors.Join(err, statErr)
	case closed == 0:
		gap.Reason = "the supervisor died, so what the session did next was not seen"
	case closed > 1:
		gap = chain.Gap{Reason: "the spool could not be written: the disk was full or failed", Count: closed - 1}
	case info.Size() > r.next:
		gap.Reason = fmt.Sprintf("the last %d bytes of the spool are damaged", info.Size()-r.next)
	}
	return gap, info.ModTime(), nil
}

// Remove deletes the spool.
func (r *Reader) Remove() error {
	if !InPlace(r.file) {
		return nil
	}
	return os.Remove(r.file.Name())
}
