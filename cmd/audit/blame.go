package main

import (
	"cmp"
	"path/filepath"

	"agentaudit/recorder/query"
)

// What blame's list holds when nothing says otherwise.
const (
	usualBlameEntries = 10
	usualBlameChanges = 50_000
)

type blameCommand struct {
	Path string `arg:"" help:"A file or folder. It need not exist any more."`
	Last *count `help:"Only the last N entries; 0 for all. Without --json it is 10." short:"n" placeholder:"N"`
	JSON bool   `help:"Print a JSON object for each change." name:"json"`

	filterFlags `embed:""`
}

func (*blameCommand) Help() string {
	return `The newest change comes first. Renames are followed, also those of folders.

Examples:

	audit blame src/main.go
	audit blame ~/.ssh --since 7d`
}

func (c *blameCommand) Run(a *app) error {
	paths, err := query.RecordedNames(c.Path)
	if err != nil {
		return err
	}
	return a.read(reader{filters: &c.filterFlags, paged: !c.JSON, ifEmpty: exitFinding}, func(r *reading) error {
		show := c.list
		if c.JSON {
			show = c.json
		}
		found, err := show(r, paths)
		if err == nil && !found {
			return nothing("no change to "+query.Printable(paths[0])+" is recorded"+c.String(),
				"only traced sessions record changes; audit grep -F "+query.Printable(filepath.Base(paths[0]))+" finds the name anywhere")
		}
		return err
	})
}

func (c *blameCommand) json(r *reading, paths []string) (found bool, err error) {
	n := 0
	for change, err := range r.Blame(paths, r.filter) {
		if err == nil {
			err = r.out.JSON(change)
		}
		if n++; err != nil || c.Last != nil && n == int(*c.Last) {
			return true, err
		}
	}
	return n > 0, nil
}

func (c *blameCommand) list(r *reading, paths []string) (found bool, err error) {
	list, most, changes := r.out.Blame(paths[0]), int(*cmp.Or(c.Last, new(count(usualBlameEntries)))), 0
	for change, err := range r.Blame(paths, r.filter) {
		taken := false
		if err == nil && (c.Last != nil || changes < usualBlameChanges) {
			taken, err = list.Add(&change, most)
		}
		if err != nil {
			return true, err
		}
		if changes++; !taken {
			r.note("these are the latest changes; -n 0 lists them all")
			break
		}
	}
	return changes > 0, list.Flush()
}
