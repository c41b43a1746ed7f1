package publish

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

const (
	interval     = 10 * time.Second // between two requests that succeed
	firstBackoff = time.Second
	lastBackoff  = 5 * time.Minute
	lastChance   = 3 * time.Second // for a recorder that is leaving
)

// route is one of the two places that figures go to.
type route struct {
	name     string
	lockFile string // held while sending
	delivery func(*State) *Delivery
	// due returns when there is something to send, or the zero time if there is nothing.
	due  func(*State, Settings) time.Time
	send func(context.Context, Settings) error
}

func (p *Publisher) collector() route {
	return route{"the collector", "sync-collector.lock", func(s *State) *Delivery { return &s.Collector }, (*State).totalsDue, p.sendTotals}
}

func (p *Publisher) files() route {
	return route{"the place for daily files", "sync-files.lock", func(s *State) *Delivery { return &s.Files }, (*State).dayDue, p.sendDays}
}

// SendNow makes one attempt to bring the collector up to date, if one is due.
func (p *Publisher) SendNow(ctx context.Context) error { return p.attempt(ctx, p.collector()) }

// Run delivers whatever [Publisher.Collect] counts until the context ends, and then tries once more.
func (p *Publisher) Run(ctx context.Context) {
	var both sync.WaitGroup
	for i, r := range []route{p.collector(), p.files()} {
		both.Go(func() { p.follow(ctx, r, p.wake[i]) })
	}
	both.Wait()
}

func (p *Publisher) follow(ctx context.Context, r route, wake <-chan struct{}) {
	// A request under way is given time to end too.
	sending, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	context.AfterFunc(ctx, func() { time.AfterFunc(lastChance, stop) })
	var (
		alarm   <-chan time.Time
		rested  time.Time
		backoff time.Duration
	)
	for leaving, woken := false, false; !leaving; {
		select {
		case <-ctx.Done():
			if !woken && len(wake) == 0 {
				return // sync is off, or another recorder has the store
			}
			leaving, rested = true, time.Time{}
		case <-wake:
			woken = true
		case <-alarm:
		}
		_, due := p.next(r)
		if alarm = nil; due.IsZero() {
			continue
		}
		if wait := max(time.Until(due), time.Until(rested)); wait > 0 {
			alarm = time.After(min(wait, time.Hour)) // timers stand still while a laptop sleeps
			continue
		}
		pause := interval
		if p.attempt(sending, r) == nil {
			backoff = 0
		} else {
			backoff = min(max(2*backoff, firstBackoff), lastBackoff)
			pause = backoff/2 + rand.N(backoff)
		}
		rested, alarm = time.Now().Add(pause), time.After(pause)
	}
}

func (p *Publisher) next(r route) (Settings, time.Time) {
	settings, err := p.Settings()
	if err != nil || !settings.On {
		return settings, time.Time{}
	}
	s, err := ReadState(p.DataDir)
	if err != nil {
		return settings, time.Time{} // Collect reports it
	}
	due, notBefore := r.due(s, settings), r.delivery(s).NotBefore
	if !due.IsZero() && notBefore.After(due) {
		due = notBefore
	}
	return settings, due
}

// attempt sends what is due, and notes how that went. A recorder that is leaving, its successor and
// audit sync enable take turns, so that none sends what another is sending.
func (p *Publisher) attempt(ctx context.Context, r route) error {
	turn := flock.New(filepath.Join(p.DataDir, r.lockFile))
	defer turn.Close()
	if _, err := turn.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return fmt.Errorf("waiting for a turn to send: %w", err)
	}
	settings, due := p.next(r)
	if due.IsZero() || time.Until(due) > 0 {
		return nil
	}
	err := r.send(ctx, settings)
	later, passing := errors.AsType[tryLater](err)
	if err != nil && !passing {
		p.warn("sync could not deliver to "+r.name, err)
	}
	return errors.Join(err, p.update(func(s *State) error {
		if d := r.delivery(s); err == nil {
			*d = Delivery{Succeeded: time.Now()}
		} else {
			d.Error, d.NotBefore = strings.ToValidUTF8(err.Error(), "?"), later.notBefore
		}
		return nil
	}))
}

// Unsent reports whether the collector is yet to be sent the latest totals.
func (s *State) Unsent(settings Settings) bool {
	return settings.Endpoint != "" && len(s.Totals) > 0 && (s.Answered != s.Version || s.Asked != settings.asking())
}

// Failing reports whether the last attempt failed, at a place that is still in use.
func (s *State) Failing(settings Settings) bool {
	return s.Collector.Error != "" && settings.Endpoint != "" || s.Files.Error != "" && settings.Daily != ""
}

func (s *State) totalsDue(settings Settings) time.Time {
	if !s.Unsent(settings) {
		return time.Time{}
	}
	return time.Unix(0, 0)
}

// sendTotals never repeats a request that was refused, as OTLP demands. The next totals include its figures.
func (p *Publisher) sendTotals(ctx context.Context, settings Settings) error {
	s, err := ReadState(p.DataDir)
	if err != nil {
		return err
	}
	body, err := s.report(settings, s.Totals, cumulative, s.Start, time.Now()).Encode()
	if err != nil {
		return err
	}
	answer, err := exchange(ctx, http.MethodPost, settings.Endpoint, "application/json", settings.Headers, body)
	if _, passing := errors.AsType[tryLater](err); passing {
		return err
	}
	return errors.Join(err, rejection(answer), p.update(func(saved *State) error {
		saved.Answered, saved.Asked = s.Version, settings.asking()
		return nil
	}))
}
