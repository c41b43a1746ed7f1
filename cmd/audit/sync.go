package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"time"

	"agentaudit/cmd/internal/config"
	"agentaudit/cmd/internal/render"
	"agentaudit/recorder/publish"
	"agentaudit/recorder/query"
	"agentaudit/recorder/store"
)

type syncCommand struct {
	Enable  syncEnableCommand  `cmd:"" help:"Show what would be sent, ask, and turn sync on."`
	Disable syncDisableCommand `cmd:"" help:"Turn sync off."`
	Status  syncStatusCommand  `cmd:"" help:"Say where figures go and what waits. Exits 1 if a delivery is failing."`
	Preview syncPreviewCommand `cmd:"" help:"Show what would be sent, and send nothing."`
}

func (*syncCommand) Help() string {
	return `Records never leave the machine. Sync sends counts, as OTLP metrics and as an encrypted file for each day.

Example:

	audit sync enable --endpoint https://collector.example:4318`
}

type syncEnableCommand struct {
	Endpoint  *config.Endpoint `help:"Your collector's address for OTLP over HTTP." placeholder:"URL"`
	Daily     *string          `help:"A folder or an HTTPS address for each closed day's encrypted file." placeholder:"PLACE"`
	Recipient []string         `help:"An age public key that can open the daily files. May be repeated." placeholder:"KEY"`
	Machine   *string          `help:"A name to send with the figures. Without one they have only a random id." placeholder:"NAME"`
	Yes       bool             `help:"Do not ask." short:"y"`
}

func (*syncEnableCommand) Help() string {
	return `The flags are saved in the settings file.

Examples:

	audit sync enable --endpoint https://collector.example:4318
	audit sync enable --daily /mnt/team/audit --recipient "$(age-keygen -y team.key)"`
}

func (c *syncEnableCommand) Run(a *app) error {
	changes, err := c.apply(&a.Sync)
	if err = errors.Join(refuseInside("sync"), err); err != nil {
		return err
	}
	if err := a.checkSync(); err != nil {
		return err
	}
	report, keep, err := a.previewSync()
	if err != nil {
		return err
	}
	out := render.Stdout(false)
	out.SyncPreview(report)
	fmt.Fprintln(out)
	out.SyncPlaces(a.shownSync(), new(publish.State))
	if err = out.Close(); err == nil && !c.Yes {
		err = confirm("\nSend these figures, and keep them up to date?", "nothing was changed or sent")
	}
	if err != nil {
		return err
	}
	warnings, err := a.warningLog()
	if err == nil && !a.General.AuditSync {
		err = keep()
	}
	if err != nil {
		return err
	}
	if err := a.Save(append(changes, config.Change{Table: "general", Key: "audit_sync", Value: true})...); err != nil {
		return err
	}
	tell("sync is on, in %s; audit sync status says how it goes", a.File)
	if len(report.Figures) == 0 {
		return nil
	}
	// A wrong address or header is best found now.
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if err := a.publisher(warnings).SendNow(ctx); err != nil {
		tell("the first delivery failed, and its figures are kept: %v", err)
	}
	return a.startRecorder()
}

// apply lays the flags over the settings, and returns them as changes to the file.
func (c *syncEnableCommand) apply(s *config.Sync) (changes []config.Change, err error) {
	set := func(key string, value any) {
		changes = append(changes, config.Change{Table: "sync", Key: key, Value: value})
	}
	if c.Endpoint != nil {
		s.Endpoint = *c.Endpoint
		set("endpoint", s.Endpoint.URL)
	}
	if c.Daily != nil {
		place := config.ExpandHome(*c.Daily)
		if place != "" && !strings.Contains(place, "://") {
			if place, err = filepath.Abs(place); err != nil {
				return nil, err
			}
		}
		if err := s.Daily.UnmarshalText([]byte(place)); err != nil {
			return nil, fmt.Errorf("--daily: %w", err)
		}
		set("daily", place)
	}
	if c.Recipient != nil {
		s.Recipients = c.Recipient
		set("recipients", s.Recipients)
	}
	if c.Machine != nil {
		s.Machine = *c.Machine
		set("machine", s.Machine)
	}
	return changes, nil
}

func (a *app) checkSync() error {
	err := syncSettings(a.Settings).Check()
	switch {
	case errors.Is(err, publish.ErrNowhere):
		return withHint(err, "audit sync enable takes --endpoint URL, or --daily PLACE with --recipient KEY")
	case errors.Is(err, publish.ErrRecipient):
		return withHint(err, "age-keygen makes a key, and audit sync enable --recipient takes its public half")
	}
	return err
}

// shownSync is the settings without the secrets that an address may hold.
func (a *app) shownSync() publish.Settings {
	endpoint, _ := a.Sync.Endpoint.MarshalText() // neither fails
	daily, _ := a.Sync.Daily.MarshalText()
	return publish.Settings{Endpoint: string(endpoint), Daily: string(daily), Recipients: a.Sync.Recipients}
}

func (a *app) previewSync() (report *publish.Report, keep func() error, err error) {
	var snapshot *query.Snapshot
	reader, err := a.openStore("")
	if err == nil {
		defer reader.Close()
		snapshot, err = query.Take(reader)
	}
	if err != nil && !errors.Is(err, store.ErrNoStore) {
		return nil, nil, err
	}
	return a.publisher(slog.Default()).Preview(snapshot, syncSettings(a.Settings))
}

type syncPreviewCommand struct {
	JSON bool `help:"Print the body of the request to the collector." name:"json"`
}

func (*syncPreviewCommand) Help() string { return "Example:\n\n\taudit sync preview --json" }

func (c *syncPreviewCommand) Run(a *app) error {
	report, _, err := a.previewSync()
	if err != nil {
		return err
	}
	out := render.Stdout(!c.JSON)
	if c.JSON {
		body, err := report.Encode()
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s\n", query.AppendSafeJSON(nil, body))
	} else {
		out.SyncPreview(report)
	}
	return a.explain(out.Close(), 0)
}

type syncDisableCommand struct{}

func (*syncDisableCommand) Help() string {
	return "What happens while sync is off is never sent.\n\nExample:\n\n\taudit sync disable"
}

func (*syncDisableCommand) Run(a *app) error {
	if err := refuseInside("sync"); err != nil {
		return err
	}
	if a.General.AuditSync {
		if err := a.Save(config.Change{Table: "general", Key: "audit_sync", Value: false}); err != nil {
			return err
		}
	}
	tell("sync is off")
	return a.publisher(slog.Default()).Pause()
}

type syncStatusCommand struct{}

func (*syncStatusCommand) Help() string { return "Example:\n\n\taudit sync status" }

func (*syncStatusCommand) Run(a *app) error {
	if !a.General.AuditSync {
		fmt.Println("sync is off: nothing leaves this machine")
		return nil
	}
	state, err := publish.ReadState(a.General.DataDir)
	if err != nil {
		return err
	}
	out, settings := render.Stdout(false), syncSettings(a.Settings)
	out.SyncStatus(a.shownSync(), state, state.Unsent(settings))
	if err := out.Close(); err != nil {
		return err
	}
	if err := a.checkSync(); err != nil || state.Failing(settings) {
		return exitError{exitFinding, err}
	}
	return nil
}
