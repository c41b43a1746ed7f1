package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"agentaudit/chain"
	"agentaudit/cmd/internal/decisions"
	"agentaudit/supervise/approval"
	"agentaudit/supervise/policy"
)

type digestCommand struct {
	List    digestListCommand `cmd:"" default:"withargs" help:"List calls that wait for approval, then flagged ones. This is the default."`
	Approve approveCommand    `cmd:"" help:"Let a held call go on."`
	Deny    denyCommand       `cmd:"" help:"Refuse a held call."`
}

func (*digestCommand) Help() string {
	return `Examples:

	audit digest --since today
	audit digest approve 3f9a1c22`
}

type digestListCommand struct {
	Last count `help:"Only the last N flagged calls; 0 for all." short:"n" default:"20" placeholder:"N"`
	JSON bool  `help:"Print a JSON object a line." name:"json"`

	filterFlags `embed:""`
}

func (*digestListCommand) Help() string { return "Example:\n\n\taudit digest --session last" }

func (c *digestListCommand) Run(a *app) error {
	questions, err := approval.Waiting(a.General.DataDir)
	if err != nil {
		return err
	}
	return a.read(reader{filters: &c.filterFlags, paged: !c.JSON}, func(r *reading) error {
		configFor := func(project string) policy.Config { return a.policyConfig(project, "") }
		digest, err := decisions.Gather(r.Snapshot, r.filter, questions, int(c.Last), configFor)
		if err != nil {
			return err
		}
		if digest.More {
			r.note("these are the last %d flagged calls; -n 0 lists them all", c.Last)
		}
		switch entries := slices.Concat(digest.Waiting, digest.Flagged); {
		case len(entries) == 0:
			return nothing("no call is waiting or flagged"+c.String(), "audit check -- COMMAND says what the policy makes of a command")
		case c.JSON:
			for _, entry := range entries {
				err = cmp.Or(err, r.out.JSON(entry))
			}
		default:
			digest.Print(r.out, a.File)
		}
		return err
	})
}

// questionArgument names a held call.
type questionArgument struct {
	ID string `arg:"" help:"The id that audit digest and supervisor.log show."`
}

type approveCommand struct{ questionArgument }

func (*approveCommand) Help() string       { return "Example:\n\n\taudit digest approve 3f9a1c22" }
func (c *approveCommand) Run(a *app) error { return c.reply(a, true, "approved") }

type denyCommand struct{ questionArgument }

func (*denyCommand) Help() string       { return "Example:\n\n\taudit digest deny 3f9a1c22" }
func (c *denyCommand) Run(a *app) error { return c.reply(a, false, "denied") }

func (q *questionArgument) reply(a *app, allow bool, done string) error {
	question, err := approval.Reply(a.General.DataDir, strings.ToLower(q.ID), allow)
	if errors.Is(err, approval.ErrNotWaiting) {
		return exitError{exitFinding, withHint(fmt.Errorf("%s: %w", q.ID, err), "it may have been answered or timed out; audit digest lists the calls that wait")}
	} else if err != nil {
		return err
	}
	tell("%s: %s", done, chain.Bytes(cmp.Or(question.Call, question.Attempt.Summary)))
	return nil
}
