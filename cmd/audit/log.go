package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/alecthomas/kong"

	"agentaudit/chain"
	"agentaudit/cmd/internal/render"
	"agentaudit/recorder/query"
	"agentaudit/recorder/store"
)

type logCommand struct {
	Last *count     `help:"Only the last N records. With --tail and without --since it is 10." short:"n" placeholder:"N"`
	Tail followFlag `help:"Keep printing records as they are committed." short:"f" aliases:"follow"`
	JSON bool       `help:"Print records as export does." name:"json"`

	typeFlag    `embed:""`
	filterFlags `embed:""`
}

// followFlag is log's --tail, which unlike that of audit itself takes no number.
type followFlag bool

// IsBool implements [kong.BoolMapperValue].
func (*followFlag) IsBool() bool { return true }

// Decode implements [kong.MapperValue].
func (f *followFlag) Decode(context *kong.DecodeContext) error {
	if n, err := strconv.ParseUint(context.Scan.Peek().String(), 10, 0); err == nil {
		return fmt.Errorf("follows the log and takes no number; -n %d gives the last records", n)
	}
	*f = true
	return nil
}

func (*logCommand) Help() string {
	return `Examples:

	audit log --tail
	audit log --session last --type process,network`
}

func (c *logCommand) Run(a *app) error {
	types, err := c.types()
	if err != nil {
		return err
	}
	if c.Tail {
		return a.explain(c.follow(a, types), 0)
	}
	return a.read(reader{filters: &c.filterFlags, paged: !c.JSON}, func(r *reading) error {
		r.filter.Types = types
		n, err := c.print(r, r.out.RecordTable(), c.Last)
		if err == nil && n == 0 && (c.Last == nil || *c.Last > 0) {
			return nothing("no such record"+c.String(), "try fewer filters; audit sessions says what each session covers")
		}
		return err
	})
}

func (c *logCommand) print(r *reading, table *render.Table, last *count) (int, error) {
	records := r.Records(r.filter)
	if last != nil {
		records = r.Tail(r.filter, int(*last))
	}
	n, err := each(records, func(record *chain.Record) error {
		if c.JSON {
			return r.writeLine(record)
		}
		return table.Add(r.out.RecordRow(record, "")...)
	})
	return n, cmp.Or(err, table.Flush())
}

func (c *logCommand) follow(a *app, types []chain.Type) (err error) {
	r := &reading{out: render.Stdout(false)}
	if r.filter, err = c.filter(); err != nil {
		return err
	}
	r.filter.Types = types
	table := r.out.RecordTable()
	seen, err := c.printPast(a, r, table)
	if errors.Is(err, store.ErrNoStore) && c.Session == "" {
		tell("nothing has been recorded yet; waiting")
	} else if err != nil {
		return err
	}
	return query.Follow(context.Background(), a.General.DataDir, seen, func(s *query.Snapshot, firstNew int64) error {
		r.Snapshot, r.filter.FirstSeq = s, firstNew
		_, err := c.print(r, table, nil)
		return cmp.Or(err, r.out.Flush())
	})
}

// printPast prints the records that lead up to now, and returns the state from which to follow.
func (c *logCommand) printPast(a *app, r *reading, table *render.Table) (store.State, error) {
	db, err := a.openStore("")
	if err != nil {
		return store.State{}, err
	}
	defer db.Close()
	if err := r.begin(db, &c.filterFlags); err != nil {
		return store.State{}, err
	}
	r.tellNotes()
	last := c.Last
	if last == nil && c.Since == "" {
		last = new(count(10))
	}
	_, err = c.print(r, table, last)
	return r.State(), cmp.Or(err, r.out.Flush())
}
