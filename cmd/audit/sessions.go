package main

import (
	"cmp"

	"agentaudit/cmd/internal/render"
	"agentaudit/recorder/query"
)

// usualSessions is how many sessions the table has when nothing says otherwise.
const usualSessions = 100

type sessionsCommand struct {
	Last    *count `help:"Only the last N sessions; 0 for all. A table without filters has 100." short:"n" aliases:"tail" placeholder:"N"`
	Running bool   `help:"Only sessions of which something is still running."`
	JSON    bool   `help:"Print a JSON object a line." name:"json"`

	filterFlags `embed:""`
}

func (*sessionsCommand) Help() string {
	return `Examples:

	audit sessions --project . --since 7d
	audit sessions --running`
}

func (c *sessionsCommand) Run(a *app) error {
	return a.read(reader{filters: &c.filterFlags, paged: !c.JSON}, func(r *reading) error {
		sessions, err := c.choose(r)
		if err != nil {
			return err
		}
		table := r.out.SessionTable()
		n, err := each(sessions, func(s query.Session) error {
			if c.JSON {
				return r.out.JSON(s)
			}
			err := table.Add(r.out.SessionRow(&s)...)
			if c.Running {
				for _, row := range render.SurvivorRows(&s) {
					err = table.Add(row...)
				}
			}
			return err
		})
		switch {
		case err != nil || n > 0:
			return cmp.Or(err, table.Flush())
		case c.Running:
			return nothing("nothing is running under audit"+c.String(), "audit sessions lists the sessions that have ended")
		}
		return nothing("no session is recorded"+c.String(), "try fewer filters; "+firstHint)
	})
}

func (c *sessionsCommand) choose(r *reading) (query.Sessions, error) {
	last := int(*cmp.Or(c.Last, new(count)))
	if c.Running {
		return r.RunningSessions(r.filter, last), nil
	}
	if c.Last == nil && !c.JSON && r.filter.IsZero() {
		last = usualSessions
	}
	if last == 0 {
		return r.Sessions(r.filter), nil
	}
	sessions, more, err := r.LastSessions(r.filter, last)
	if more && c.Last == nil {
		r.note("these are the last %d sessions; -n 0 lists them all", last)
	}
	return sessions, err
}
