// Package recorder is the single writer. It moves records from the spools into the store exactly
// once, signs each commit, and does whatever else changes a store: prune, erase, rotate and compact.
// Each of those can be cut short at any point without losing a record.
package recorder

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"agentaudit/chain"
	"agentaudit/recorder/spool"
	"agentaudit/recorder/store"
)

// Settings are the settings that the recorder follows.
type Settings struct {
	RetainFull, RetainCompact time.Duration // 0 is for ever
	Archive                   bool
	PruneInterval             time.Duration // 0 is only at start
	CheckpointCommand         []string      `json:"-"`
}

// Options are what a recorder is given.
type Options struct {
	Place
	// Settings is called at each use, since a recorder may outlive an edit.
	Settings      func() Settings
	Warnings, Log *slog.Logger
	// Idle is how long the recorder stays without a session or a request. 0 is for ever.
	Idle time.Duration
	// Lock is the writer lock, if it is held already.
	Lock *os.File

	// CatchUp, if set, lets whatever is derived from the chain read the new records. It is called at
	// start, within seconds of a commit, before leaving, and before any record is pruned,
	// erased or rotated away, which an error then prevents. Commits go on meanwhile.
	CatchUp func(context.Context, *store.Reader) error
	// Erased, if set, removes what was derived from the content of these records, which are now
	// stand-ins, down to the bytes in its files. It is called until it succeeds, and never during CatchUp.
	Erased func(chain.Ranges) error
}

type recorder struct {
	Options
	signer   *chain.Signer
	warned   sync.Map
	work     chan struct{} // there is something to commit
	derive   chan struct{} // there is something to catch up with
	behind   atomic.Bool   // the spools have more than the last commit took
	commands sync.WaitGroup

	queue   sync.Mutex
	waiting []waiter
	busy    int // requests and upkeep under way

	mu        sync.Mutex // held to use all that follows
	writer    *store.Writer
	feeds     []*feed
	pile      spool.Pile       // the latest commit's records
	unopened  []string         // sessions that may have a spool, and have no feed
	head      chain.Checkpoint // the latest that this recorder knows to be good
	saved     int64            // the seq of the outside checkpoint
	savedAt   time.Time
	failures  int // in a row, that the database is to blame for
	setAside  bool
	published chan struct{} // closed when the latest checkpoint_command has ended
}

func (p Place) file(names ...string) string {
	return filepath.Join(p.DataDir, filepath.Join(names...))
}

func acquire(options Options) (r *recorder, err error) {
	if options.Lock == nil {
		if options.Lock, err = Lock(options.DataDir); err != nil {
			return nil, err
		}
	}
	r = &recorder{Options: options, work: make(chan struct{}, 1), derive: make(chan struct{}, 1)}
	r.announce()
	if r.signer, err = r.Place.signer(); err != nil {
		r.warnOnce("the signing key cannot be used, so checkpoints get a temporary one", err)
	}
	return r, nil
}

func (r *recorder) announce() { Announce(r.Lock, os.Getpid()) }

func (r *recorder) release() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closeStore()
	for _, f := range r.feeds {
		f.Close()
	}
	unlock(r.Lock)
}

// Run records until it is stopped, its context ends, or it has been idle for long enough.
func Run(ctx context.Context, options Options) error {
	r, err := acquire(options)
	if err != nil {
		return err
	}
	defer r.commands.Wait()
	defer r.release()
	listener, err := spool.Listen(r.DataDir)
	if err != nil {
		return err
	}
	r.Log.Info("recorder started", "folder", r.DataDir)
	defer r.Log.Info("recorder stopped")
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	jobs := make(chan job)
	var helpers sync.WaitGroup
	helpers.Go(func() { r.serve(ctx, listener, jobs, stop) })
	helpers.Go(func() { r.upkeep(ctx, jobs) })

	err = r.record(ctx)
	if err == nil {
		_ = remove(r.file(spool.SocketFile)) // the next recorder would remove it too
	}
	stop()
	helpers.Wait()
	return err
}

// record is the main loop. With nothing to do, it sleeps until it is time to leave.
func (r *recorder) record(ctx context.Context) error {
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	var waiters []waiter
	active, healthy, failing := time.Now(), time.Now(), false
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-r.work:
			active = time.Now()
		case <-alarm.C:
		}
		if !spool.InPlace(r.Lock) {
			return ErrDisplaced
		}
		r.queue.Lock()
		waiters, r.waiting = append(waiters, r.waiting...), nil
		busy := r.busy > 0
		r.queue.Unlock()

		r.mu.Lock()
		var err error
		waiters, err = r.drain(waiters)
		unsaved, open := r.saved != r.head.Seq, len(r.feeds) > 0
		r.mu.Unlock()

		if err == nil || !failing {
			healthy = time.Now()
		}
		failing = err != nil
		idle := time.Since(active)
		switch {
		case r.Idle > 0 && time.Since(healthy) > max(r.Idle, time.Second):
			return nil // the next one may start without what hinders this one, such as a ulimit
		case r.Idle > 0 && idle >= r.Idle && !busy && !open:
			return nil
		case err != nil, unsaved:
			alarm.Reset(saveInterval)
		case r.Idle > 0 && !busy && !open:
			alarm.Reset(r.Idle - idle)
		}
	}
}

// working keeps the recorder from leaving until the returned function is called.
func (r *recorder) working() (done func()) {
	add := func(n int) {
		r.queue.Lock()
		defer r.queue.Unlock()
		r.busy += n
	}
	add(1)
	return func() {
		add(-1)
		signal(r.work)
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// warnOnce keeps a lasting fault from flooding supervisor.log.
func (r *recorder) warnOnce(message string, err error) {
	if _, seen := r.warned.LoadOrStore(message+err.Error(), true); !seen {
		r.Warnings.Warn(message, "session", "", "reason", err.Error())
	}
}
