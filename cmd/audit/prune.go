package main

import (
	"errors"
	"fmt"
	"time"

	"agentaudit/chain"
	"agentaudit/cmd/internal/render"
	"agentaudit/recorder"
	"agentaudit/recorder/query"
	"agentaudit/recorder/store"
)

type pruneCommand struct {
	Before string `help:"Prune records older than this, in place of retain_full_days: 2026-03-20, 7d, today." placeholder:"DATE"`
}

func (pruneCommand) Help() string {
	return `Pruned records go to cold/ in the data folder, where every command still reads them. With cold_storage_enabled off they are deleted.

Example:

	audit prune --before 7d`
}

func (c pruneCommand) Run(a *app) error {
	if err := refuseInside("prune"); err != nil {
		return err
	}
	request := retention(a.Settings).PruneRequest(time.Now())
	if c.Before != "" {
		limit, _, err := query.ParseTime(c.Before, time.Now())
		if err != nil {
			return fmt.Errorf("--before %q: %w", c.Before, err)
		}
		request.Before = chain.Timestamp(limit)
	}
	// Read first, since a recorder that has to start prunes by itself. viewStore reports any error.
	var before store.State
	_ = store.View(a.General.DataDir, func(_ *store.Reader, s store.State) error { before = s; return nil })
	err := a.viewStore(func(reader *store.Reader, _ store.State) error {
		if err := a.changeStore(recorder.OpPrune, request, nil); err != nil {
			return err
		}
		return reportPrune(reader, before, request)
	})
	if errors.Is(err, store.ErrNoStore) {
		fmt.Println("nothing to prune")
		return nil
	}
	return err
}

// reportPrune tells from the store what was done.
func reportPrune(reader *store.Reader, before store.State, request recorder.PruneRequest) error {
	after, err := reader.State()
	if err != nil {
		return err
	}
	pruned := chain.Ranges{}
	pruned.Add(before.Pruned+1, after.Pruned)
	deleted := pruned.Without(after.Stored)
	if archived := pruned.Without(deleted); len(archived) > 0 {
		fmt.Printf("archived %s (%s)\n", render.Count(archived.Count(), "record"), archived)
	}
	if len(deleted) > 0 {
		fmt.Printf("deleted %s (%s) without an archive, since cold_storage_enabled is off\n", render.Count(deleted.Count(), "record"), deleted)
	}
	switch {
	case after.Thinned > before.Thinned:
		fmt.Printf("erased the content of compact records up to record %d\n", after.Thinned)
	case len(pruned) == 0 && request.Before == "":
		fmt.Println("nothing to prune: retain_full_days is 0")
	case len(pruned) == 0:
		fmt.Printf("nothing to prune: the oldest record in the database is not from before %s\n", request.Before)
	}
	return nil
}
