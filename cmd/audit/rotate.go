package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"agentaudit/recorder"
	"agentaudit/recorder/query"
	"agentaudit/recorder/store"
)

type rotateCommand struct{}

func (rotateCommand) Help() string {
	return `The old store and its archives go, unchanged, to rotated/ in the data folder. This is the way out of quarantine.

Example:

	audit rotate`
}

func (rotateCommand) Run(a *app) error {
	if err := refuseInside("rotate"); err != nil {
		return err
	}
	a.catchUp()
	// A store that was deleted has to be rotated too, and one that never was does not.
	if _, err := os.Stat(filepath.Join(a.General.DataDir, store.DatabaseFile)); err != nil {
		if _, err := recorder.VerifyStore(context.Background(), a.place(), recorder.Checks{}); errors.Is(err, store.ErrNoStore) {
			return a.nothingRecorded()
		}
		if err := os.MkdirAll(a.General.DataDir, 0o700); err != nil {
			return err
		}
	}
	var folder []byte
	if err := a.changeStore(recorder.OpRotate, nil, &folder); err != nil {
		return err
	}
	fmt.Println("started a new chain; the old store is in", query.Printable(string(folder)))
	return nil
}
