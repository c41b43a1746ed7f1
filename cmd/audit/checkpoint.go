package main

import (
	"fmt"

	"agentaudit/chain"
	"agentaudit/recorder/store"
)

type checkpointCommand struct {
	Key bool `help:"Print the public key that signed it instead."`
}

func (checkpointCommand) Help() string {
	return `Keep it where this account cannot write, and nobody can change the records up to it unnoticed.

Example:

	audit checkpoint > today.checkpoint && audit verify --checkpoint today.checkpoint`
}

func (c checkpointCommand) Run(a *app) error {
	return a.viewStore(func(_ *store.Reader, s store.State) error {
		head, err := chain.OpenCheckpoint(s.Head)
		if err != nil {
			return exitError{exitFinding, withHint(fmt.Errorf("the store's checkpoint: %w", err), "audit diagnose says more")}
		}
		if c.Key {
			_, err = fmt.Println(head.Key)
		} else {
			_, err = fmt.Print(head.Note)
		}
		return err
	})
}
