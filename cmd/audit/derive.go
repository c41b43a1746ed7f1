package main

import (
	"context"
	"log/slog"
	"os"
	"time"

	"agentaudit/chain"
	"agentaudit/cmd/internal/config"
	"agentaudit/recorder"
	"agentaudit/recorder/analytics"
	"agentaudit/recorder/publish"
	"agentaudit/recorder/store"
	"agentaudit/supervise/agent"
	"agentaudit/supervise/policy"
)

// runRecorder runs the recorder together with what is derived from the chain: the aggregates, and sync.
func (a *app) runRecorder(ctx context.Context, options recorder.Options) error {
	publisher := a.publisher(options.Warnings)
	options.CatchUp = func(_ context.Context, reader *store.Reader) error {
		if err := analytics.CatchUp(reader, time.Now()); err != nil {
			return err
		}
		return publisher.Collect(reader)
	}
	options.Erased = func(erased chain.Ranges) error {
		return store.View(a.General.DataDir, func(reader *store.Reader, _ store.State) error {
			if err := analytics.Forget(reader, erased); err != nil {
				return err
			}
			return publisher.Forget(reader)
		})
	}
	// The publisher outlasts the recorder, to send what that counts as it leaves.
	publishing, stop := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		publisher.Run(publishing)
	}()
	err := recorder.Run(ctx, options)
	stop()
	<-done
	return err
}

func (a *app) publisher(warnings *slog.Logger) *publish.Publisher {
	names := publish.Names{Agents: agent.Names()}
	for _, filter := range policy.Filters() {
		names.Filters = append(names.Filters, filter.Name)
	}
	return publish.New(publish.Config{DataDir: a.General.DataDir, Names: names, Warnings: warnings, Settings: func() (publish.Settings, error) {
		now, err := config.Load()
		if err != nil {
			return publish.Settings{}, err
		}
		return syncSettings(now), nil
	}})
}

func syncSettings(s *config.Settings) publish.Settings {
	settings := publish.Settings{
		On: s.General.AuditSync, Changed: time.Now(), Endpoint: s.Sync.Endpoint.URL, Headers: s.Sync.Headers, Machine: s.Sync.Machine,
		Daily: s.Sync.Daily.Place, DailyHeaders: s.Sync.DailyHeaders, Recipients: s.Sync.Recipients,
	}
	// A file that a package manager made may be dated 1970, and must not give away all history.
	if info, err := os.Stat(s.File); err == nil && settings.Changed.Sub(info.ModTime()).Abs() < 7*24*time.Hour && info.ModTime().Before(settings.Changed) {
		settings.Changed = info.ModTime()
	}
	return settings
}
