package main

import (
	"cmp"
	"errors"
	"os"

	"agentaudit/chain"
	"agentaudit/cmd/internal/render"
	"agentaudit/recorder/query"
	"agentaudit/recorder/store"
)

const usualPage = 1000

type exportCommand struct {
	Format string `help:"jsonl: every record, oldest first. json or csv: a page, newest first." enum:"jsonl,json,csv" default:"jsonl"`
	Offset count  `help:"With json or csv: skip the newest N records." placeholder:"N"`
	Limit  *count `help:"With json or csv: the size of the page, at first 1000; 0 for all." placeholder:"N"`
	Full   bool   `help:"With csv: every column."`
	Bundle bool   `help:"With --session: write that session so that it verifies alone."`
	Path   string `help:"Read this database, export, archive or bundle instead of the store." placeholder:"FILE"`

	typeFlag    `embed:""`
	filterFlags `embed:""`
}

func (*exportCommand) Help() string {
	return `Only a whole export and a bundle end with a checkpoint, so only they verify as complete.

Examples:

	audit export > all.jsonl
	audit export --format csv --since 7d > week.csv
	audit export --bundle --session last > session.jsonl`
}

func (c *exportCommand) check() error {
	switch {
	case c.Format == "jsonl" && (c.Offset > 0 || c.Limit != nil):
		return errors.New("--offset and --limit need --format json or csv")
	case c.Bundle && c.Session == "":
		return errors.New("--bundle needs --session, such as --session last")
	case c.Bundle && (c.Format != "jsonl" || c.Since != "" || c.Until != "" || len(c.Type) > 0):
		return errors.New("a bundle is a whole session as JSON Lines: leave out --format, --type, --since and --until")
	}
	return nil
}

func (c *exportCommand) Run(a *app) error {
	types, err := c.types()
	if err = cmp.Or(c.check(), err); err != nil {
		return err
	}
	how := reader{filters: &c.filterFlags, path: c.Path}
	if c.Path != "" {
		if how.ifEmpty = exitUsage; !store.IsDatabase(c.Path) {
			return a.explain(c.exportFile(types), 0)
		}
	}
	return a.read(how, func(r *reading) error {
		if c.Bundle {
			return r.Bundle(r.out, r.session)
		}
		r.filter.Types = types
		return c.export(r, r.Snapshot)
	})
}

func (c *exportCommand) exportFile(types []chain.Type) error {
	info, err := os.Stat(c.Path)
	if err != nil {
		return err
	}
	if c.Bundle {
		return withHint(errors.New("a bundle needs a database, which has each session's checkpoint"), "leave out --path")
	}
	r, file := &reading{out: render.Stdout(false)}, query.OpenFile(c.Path)
	if r.filter, err = c.filter(); err != nil {
		return err
	}
	if c.Session != "" {
		if !info.Mode().IsRegular() {
			return withHint(errors.New("--session reads the file twice, which a pipe does not allow"), "save it to a file first")
		}
		if r.filter.Session, err = file.SessionID(c.Session, r.filter); err != nil {
			return err
		}
	}
	r.filter.Types = types
	return r.end(c.export(r, file))
}

func (c *exportCommand) export(r *reading, source query.Source) (err error) {
	var n int
	var more bool
	if c.Format == "jsonl" {
		n, err = source.Export(r.out, r.filter)
	} else {
		page := query.Page{Offset: int(c.Offset), Limit: int(*cmp.Or(c.Limit, new(count(usualPage)))), CSV: c.Format == "csv", Full: c.Full}
		n, more, err = page.Write(r.out, source, r.filter)
	}
	switch {
	case err != nil:
	case more:
		r.note("more records remain: --offset %d gives the next page, --limit 0 all of them", int(c.Offset)+n)
	case n == 0 && c.Offset > 0:
		r.note("no record is left after --offset %d", c.Offset)
	case n == 0:
		r.note("no such record%s", c)
	}
	return err
}
