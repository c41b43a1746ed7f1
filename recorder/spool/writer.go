package spool

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"agentaudit/chain"
)

// maxBacklog is the most memory that holds records while the spool cannot be written.
const maxBacklog = 8 << 20

// Options says where a session's records go.
type Options struct {
	DataDir, SessionID string
	StartRecorder      func() error // called whenever no recorder answers
	Warnings           *slog.Logger // each line gets the session added
}

// Writer is a session's end of the spool. It is safe for concurrent use.
type Writer struct {
	Options
	wake, urgent  chan struct{}
	closing, gone chan struct{}

	mu        sync.Mutex
	file      *os.File
	size      int64  // of the whole entries in the file
	opening   []byte // the session's first entry, for a spool that has to be made again
	backlog   []byte // entries not written yet
	count     int64  // the latest session_seq
	written   int64  // the latest in the file
	committed int64  // the latest in the store
	lost      int64  // records that no gap accounts for yet
	failure   error  // why the spool cannot be written
	delay     error  // why the recorder does not commit
	progress  chan struct{}
	warned    map[string]bool
}

// Create starts a session's spool.
func Create(options Options) (*Writer, error) {
	w := &Writer{
		Options: options, size: headerSize, warned: map[string]bool{}, progress: make(chan struct{}),
		wake: make(chan struct{}, 1), urgent: make(chan struct{}, 1), closing: make(chan struct{}), gone: make(chan struct{}),
	}
	var err error
	if w.file, err = create(w.DataDir, w.SessionID); err != nil {
		return nil, fmt.Errorf("cannot write a spool: %w", err)
	}
	go w.deliver()
	return w, nil
}

func create(dataDir, sessionID string) (*os.File, error) {
	for {
		if err := os.MkdirAll(Folder(dataDir), 0o700); err != nil {
			return nil, err
		}
		file, err := os.OpenFile(path(dataDir, sessionID), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return nil, err
		}
		if err = lock(file, unix.LOCK_EX); err == nil && !InPlace(file) {
			file.Close() // before we had the lock, the recorder took it for a dead session's
			continue
		}
		if err == nil {
			_, err = file.Write(le.AppendUint64(le.AppendUint64([]byte(magic), headerSize), 0))
		}
		if err != nil {
			return nil, errors.Join(err, os.Remove(file.Name()), file.Close())
		}
		return file, nil
	}
}

// Append adds a record from [chain.New] to the session. It never waits for the disk or the recorder.
func (w *Writer) Append(r chain.Record) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case len(r.Actor)+len(r.Summary)+len(r.Detail) > chain.MaxRecord:
		w.gap(fmt.Sprintf("a %s record is larger than the limit of %d MB", r.Type, chain.MaxRecord>>20), 1)
	case !utf8.ValidString(r.Actor) || !utf8.ValidString(r.Summary):
		r.Actor, r.Summary = chain.Text(r.Actor), chain.Text(r.Summary)
		fallthrough
	default:
		if len(w.backlog) > maxBacklog && r.Type != chain.TypeSessionEnd {
			w.lost++
			return
		}
		w.accountForLoss()
		w.add(&r)
	}
	if w.failure == nil { // else deliver tries again, off the hot path
		w.flush()
	}
	signal(w.wake)
}

func (w *Writer) add(r *chain.Record) {
	w.count++
	w.backlog = appendEntry(w.backlog, w.count, r)
	if w.count == 1 {
		w.opening = appendEntry(nil, 1, r)
	}
}

func (w *Writer) gap(reason string, count int64) {
	r, _ := chain.New(time.Now(), chain.Self, reason, chain.Gap{Reason: reason, Count: count}) // our own valid text
	w.add(&r)
	w.Warnings.Warn("records are missing", "session", w.SessionID, "reason", reason, "count", count)
}

func (w *Writer) accountForLoss() {
	if w.lost > 0 {
		w.gap("the spool could not be written: "+cause(w.failure), w.lost)
		w.lost = 0
	}
}

// cause returns the system's words for err, without a path.
func cause(err error) string {
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		err = errno
	}
	return chain.Text(err.Error())
}

// flush writes the backlog. A part that was written before a failure is written again, unchanged.
func (w *Writer) flush() {
	if len(w.backlog) == 0 {
		return
	}
	if _, err := w.file.WriteAt(w.backlog, w.size); err != nil {
		w.failure = err
		w.warnOnce("the spool cannot be written, so records wait in memory", err)
		return
	}
	w.size, w.written, w.backlog = w.size+int64(len(w.backlog)), w.count, w.backlog[:0]
	if cap(w.backlog) > 64<<10 {
		w.backlog = nil
	}
	if w.failure != nil {
		// On a full disk the first warning may not have been written either.
		w.warnOnce("the spool can be written again", w.failure)
		w.accountForLoss()
		w.failure = nil
		w.flush()
	}
}

// repair makes the spool again if it was deleted, and writes what waits.
func (w *Writer) repair() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !InPlace(w.file) {
		if err := w.recreate(); err != nil {
			w.delay = fmt.Errorf("the spool was deleted and cannot be made again: %w", err)
			w.warnOnce("the spool was deleted and cannot be made again", err)
			return
		}
		w.gap("the data folder or its spool was deleted during the session, so earlier records may be lost", 0)
	}
	w.flush()
}

func (w *Writer) recreate() error {
	start, err := header(w.file, startAt)
	if err != nil {
		return err
	}
	file, err := create(w.DataDir, w.SessionID)
	if err != nil {
		return err
	}
	// The recorder skips what it has already.
	var entries io.Reader = io.NewSectionReader(w.file, start, w.size-start)
	if start > headerSize {
		entries = io.MultiReader(bytes.NewReader(w.opening), entries)
	}
	copied, err := io.Copy(file, entries)
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()), file.Close())
	}
	w.file.Close()
	w.file, w.size = file, headerSize+copied
	return nil
}

func (w *Writer) warnOnce(message string, err error) {
	if !w.warned[message] {
		w.warned[message] = true
		w.Warnings.Warn(message, "session", w.SessionID, "reason", err.Error())
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Count returns the number of records in the session so far.
func (w *Writer) Count() int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.count + min(w.lost, 1)
}

// WaitCommitted waits until the store has every record appended so far.
func (w *Writer) WaitCommitted(timeout time.Duration) error {
	deadline := time.NewTimer(timeout)
	defer deadline.Stop()
	target := w.Count()
	for late := false; ; {
		w.mu.Lock()
		committed, progress, failure, delay, unwritten := w.committed, w.progress, w.failure, w.delay, w.count-w.written+w.lost
		w.mu.Unlock()
		switch {
		case committed >= target:
			return nil
		case late && failure != nil:
			return fmt.Errorf("%d records could not be written: %w", unwritten, failure)
		case late:
			return fmt.Errorf("%d records are waiting in the spool: %w", target-committed, cmp.Or(delay, ErrBusy))
		}
		signal(w.urgent)
		select {
		case <-progress:
		case <-deadline.C:
			late = true
		}
	}
}

// Close says that the supervisor ended in order.
func (w *Writer) Close() error {
	close(w.closing)
	<-w.gone
	w.repair()
	w.mu.Lock()
	defer w.mu.Unlock()
	// The header's block exists already, so even a full disk takes this.
	err := errors.Join(w.failure, setHeader(w.file, closedAt, 1+w.count-w.written+w.lost))
	if w.committed == w.count {
		return errors.Join(err, w.file.Close())
	}
	err = errors.Join(err, w.file.Sync(), w.file.Close())
	if conn, dialErr := Dial(w.DataDir); dialErr == nil {
		defer conn.Close()
		if conn.Send(Request{Op: OpCommit, Session: w.SessionID}) == nil { // else it has just left
			return err
		}
	}
	return errors.Join(err, w.StartRecorder())
}
