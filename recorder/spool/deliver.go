package spool

import (
	"errors"
	"os"
	"time"
)

const (
	// gather is how long records wait for others to share their commit.
	gather = 8 * time.Millisecond
	// rest is the least time from a commit of busy records or more to the next. A commit costs about as
	// much as 200 records, in processor time that the agent could use.
	rest, busy = 70 * time.Millisecond, 4
	// attempt is how long the recorder gets to commit before the spool is synced instead.
	attempt = 400 * time.Millisecond
	// slow is how long a running recorder may stay silent before that is a warning.
	slow = 30 * time.Second
)

// deliver tells the recorder whenever the spool has grown, and learns what it has committed. With
// nothing to tell, it sleeps.
func (w *Writer) deliver() {
	defer close(w.gone)
	link := link{Writer: w}
	defer link.drop()
	_ = link.connect(0) // a recorder that has to start may as well do so now
	for next := (time.Time{}); w.await(next); {
		before := link.answered
		for since, synced := time.Now(), int64(0); ; {
			began := time.Now()
			w.repair()
			written, err := link.commit()
			if w.note(link.answered, err, time.Since(since)) {
				break
			}
			if written > synced {
				synced = written
				_ = w.file.Sync() // only this goroutine replaces the file; the recorder reports a bad disk
			}
			select {
			case <-w.closing:
				return
			case <-time.After(attempt/4 - time.Since(began)):
			}
		}
		if link.answered-before >= busy {
			next = time.Now().Add(rest)
		}
	}
}

func (w *Writer) await(next time.Time) (open bool) {
	select {
	case <-w.wake:
	case <-w.closing:
		return false
	}
	select {
	case <-time.After(max(gather, time.Until(next))):
	case <-w.urgent:
	case <-w.closing:
		return false
	}
	return true
}

// note publishes the result of an attempt, and reports whether all went well.
func (w *Writer) note(committed int64, err error, waited time.Duration) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if errors.Is(err, ErrStopped) || err != nil && waited > slow || IsRefusal(err) {
		w.warnOnce("records are waiting in the spool", err)
	}
	w.committed, w.delay = committed, err
	close(w.progress)
	w.progress = make(chan struct{})
	if w.written > committed {
		signal(w.wake)
	}
	return err == nil && w.failure == nil
}

// link is the connection to the recorder, with at most one request under way.
type link struct {
	*Writer
	conn     *Conn
	started  time.Time // when we last started a recorder
	startErr error
	asked    int64 // the session_seq of the request under way, or 0
	answered int64
}

// commit asks the recorder to commit what is written, and waits for one attempt.
func (l *link) commit() (written int64, err error) {
	l.mu.Lock()
	written = l.written
	l.mu.Unlock()
	if written == l.answered {
		return written, nil
	}
	reused := l.conn != nil
	if err := l.connect(attempt); err != nil {
		return written, err
	}
	if l.asked == 0 {
		l.asked = written
		err = l.conn.Send(Request{Op: OpCommit, Session: l.SessionID, Seq: written})
	}
	if err == nil {
		err = l.conn.Receive(nil, attempt)
	}
	switch {
	case err == nil:
		l.answered, l.asked = l.asked, 0
	case IsRefusal(err):
		l.asked = 0
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = l.conn.Silence()
	default:
		if l.drop(); reused {
			return l.commit() // that recorder has left: the next one need not wait
		}
	}
	return written, err
}

func (l *link) connect(patience time.Duration) (err error) {
	if l.conn == nil {
		l.conn, err = Connect(l.DataDir, patience, func() error {
			if time.Since(l.started) >= time.Second {
				l.started, l.startErr = time.Now(), l.StartRecorder()
			}
			return l.startErr
		})
	}
	if err == nil {
		l.started = time.Time{}
	}
	return err
}

func (l *link) drop() {
	if l.conn != nil {
		l.conn.Close()
	}
	l.conn, l.asked = nil, 0
}
