package recorder

import (
	"cmp"
	"context"
	"errors"
	"time"

	"agentaudit/recorder/spool"
	"agentaudit/recorder/store"
)

// deriveInterval is how often, while commits go on, what is derived from them catches up.
const deriveInterval = 5 * time.Second

// upkeep does, one at a time, the work that must not hold up commits.
func (r *recorder) upkeep(ctx context.Context, jobs <-chan job) {
	retention := time.NewTimer(0)
	defer retention.Stop()
	derive := r.derive
	var rested <-chan time.Time
	var derivedAt time.Time
	for {
		select {
		case <-ctx.Done():
			r.attempt(ctx, "aggregates", func() error { return r.catchUp(context.WithoutCancel(ctx)) })
			return
		case <-retention.C:
			// In whole intervals, or else each start would find a little more to prune, and verify every row for it.
			settings := r.Settings()
			request := settings.PruneRequest(time.Now().Truncate(cmp.Or(settings.PruneInterval, 24*time.Hour)))
			r.attempt(ctx, "retention", func() error {
				return steps(
					func() error { return r.commit(ctx, "", 0) },
					r.forgetSpools,
					func() error { return r.retain(ctx, request) })
			})
			if settings.PruneInterval > 0 {
				retention.Reset(settings.PruneInterval)
			}
		case <-derive:
			derive, rested = nil, time.After(max(time.Second, deriveInterval-time.Since(derivedAt)))
		case <-rested:
			// Recording comes first.
			if derive, rested = r.derive, nil; r.behind.Load() {
				signal(r.derive)
			} else {
				derivedAt = time.Now()
				r.attempt(ctx, "aggregates", func() error { return r.catchUp(ctx) })
			}
		case job := <-jobs:
			done := r.working()
			job.answer(r.do(ctx, job.Request))
			done()
		}
	}
}

// attempt does work that nobody waits for. Quarantine and a store that cannot be opened have their own warnings.
func (r *recorder) attempt(ctx context.Context, what string, work func() error) {
	defer r.working()()
	if err := work(); err != nil && ctx.Err() == nil && !errors.Is(err, ErrQuarantined) {
		r.warnOnce(what+" could not be brought up to date", err)
	}
}

func (r *recorder) catchUp(ctx context.Context) error {
	if r.CatchUp == nil || !spool.InPlace(r.Lock) {
		return nil
	}
	return store.View(r.DataDir, func(reader *store.Reader, _ store.State) error { return r.CatchUp(ctx, reader) })
}

// exclusively uses the writer between two commits.
func (r *recorder) exclusively(use func() error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !spool.InPlace(r.Lock) {
		return ErrDisplaced
	}
	if err := r.openStore(); err != nil {
		return err
	}
	err := use()
	if err != nil {
		r.closeStore()
		signal(r.work)
	}
	return err
}

// change commits a step of upkeep.
func (r *recorder) change(step func(*store.Tx)) error {
	return r.exclusively(func() error {
		s, err := r.writer.State()
		return steps(func() error { return err }, func() error { return notQuarantined(s) }, func() error { return r.update(true, step) })
	})
}

// prepareRemoval is what must hold before any content goes: the chain is sound, and whatever is
// derived from it has caught up.
func (r *recorder) prepareRemoval(ctx context.Context) error {
	result, err := VerifyStore(ctx, r.Place, Checks{DatabaseOnly: true})
	if len(result.Problems) > 0 { // SQLite reports a passing I/O error as corruption
		result, err = VerifyStore(ctx, r.Place, Checks{DatabaseOnly: true})
	}
	if err != nil {
		return err
	}
	if err := r.condemn(result.Problems); err != nil {
		return err
	}
	return r.catchUp(ctx)
}

// forgetSpools drops the positions of sessions whose spools are gone for good.
func (r *recorder) forgetSpools() error {
	return r.exclusively(func() error {
		if err := syncFolder(spool.Folder(r.DataDir)); err != nil {
			return ifPresent(err)
		}
		return r.update(false, func(tx *store.Tx) {
			tx.ForgetPositions(spool.Sessions(r.DataDir))
		})
	})
}

// resume finishes or undoes whatever was cut short.
func (r *recorder) resume(ctx context.Context) error {
	if err := r.settleRotation(); err != nil {
		return err
	}
	return store.View(r.DataDir, func(_ *store.Reader, s store.State) error {
		if s.Archiving == "" && len(s.Erasing) == 0 && !s.Remnants {
			return nil
		}
		return steps(r.undoArchiving, func() error { return r.finishErasing(ctx) }, func() error { return r.removeRemnants(ctx) })
	})
}
