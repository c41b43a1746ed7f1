package main

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"agentaudit/recorder/analytics"
)

type statsCommand struct {
	By   []analytics.Dimension `help:"A row for each day, project, agent, model or tool, or several at once: project,model." enum:"day,project,agent,model,tool" placeholder:"WHAT"`
	JSON bool                  `help:"Print one JSON object or, with --by, one a line." name:"json"`

	filterFlags `embed:""`
}

func (*statsCommand) Help() string {
	return `Days are local. A cost of ? is unknown, and one that ends in + leaves out requests whose price is unknown.

Examples:

	audit stats --since today
	audit stats --since 7d --by project,model
	audit stats --project . --by day --json`
}

func (c *statsCommand) Run(a *app) error {
	if slices.Contains(c.By, analytics.ByModel) && slices.Contains(c.By, analytics.ByTool) {
		return errors.New("--by takes model or tool, not both: no agent says which request led to which call")
	}
	var days *time.Location
	if slices.Contains(c.By, analytics.ByDay) {
		days = time.Local
	}
	return a.read(reader{filters: &c.filterFlags, paged: !c.JSON}, func(r *reading) error {
		tally, err := analytics.Sum(a.General.DataDir, r.Snapshot, r.filter, days)
		if err != nil {
			return err
		}
		if tally = tally.Only(c.By...); len(c.By) == 0 && c.JSON {
			return r.out.JSON(tally.Report()) // a script wants zeros rather than nothing
		}
		switch {
		case len(tally) == 0 && slices.Contains(c.By, analytics.ByModel):
			return nothing("no request to a model is recorded"+c.String(), "try fewer filters; audit sessions shows which sessions cover usage")
		case len(tally) == 0:
			return nothing("there is nothing to count"+c.String(), "try fewer filters; "+firstHint)
		case len(c.By) == 0:
			r.out.Stats(new(tally.Report()))
		case c.JSON:
			for _, row := range tally.Rows(c.By...) {
				err = cmp.Or(err, r.out.JSON(row))
			}
		default:
			total := tally.Total()
			if r.out.StatsTable(c.By, tally.Rows(c.By...), &total); total.Unpriced > 0 {
				r.note("? and + mark requests whose price is unknown; [prices] in %s sets one", a.File)
			}
		}
		return err
	})
}
