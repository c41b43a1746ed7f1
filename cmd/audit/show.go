package main

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	"agentaudit/chain"
	"agentaudit/cmd/internal/render"
	"agentaudit/recorder/query"
)

// storyMemory is twice what the longest story keeps. Within a reader's usual limit the collector would never rest.
const storyMemory = 96 << 20

type showCommand struct {
	Name string   `arg:"" optional:"" name:"session" help:"A prefix of the session's id. Without it, the latest."`
	Only []string `help:"Only these lists: files, connections, tests, warnings, secrets, git, approvals, gaps, survivors, cost." placeholder:"LIST" xor:"part"`
	Call string   `help:"Only the tool calls and processes that mention this text, more fully." placeholder:"TEXT" xor:"part"`
	All  bool     `help:"Fold nothing, and show routine activity." short:"a"`
	JSON bool     `help:"Print the story as one JSON object." name:"json"`

	filterFlags `embed:""`
}

func (*showCommand) Help() string {
	return `Examples:

	audit show
	audit show a1b2 --only files,tests
	audit show --call 'npm install'`
}

func (c *showCommand) Run(a *app) error {
	for _, name := range c.Only {
		if !slices.Contains(render.Sections(), name) {
			return withHint(fmt.Errorf("--only %q: no such list", name), "the lists are "+strings.Join(render.Sections(), ", "))
		}
	}
	if c.Name != "" && c.Session != "" {
		return errors.New("name the session once: as an argument or with --session")
	}
	c.Session = cmp.Or(c.Name, c.Session, query.Last)
	return a.read(reader{filters: &c.filterFlags, paged: !c.JSON, ifEmpty: exitFinding}, func(r *reading) error {
		if r.filter.Project != "" && r.session.Project != r.filter.Project {
			return nothing("no session is recorded"+c.String(), "that session's project is "+query.Printable(r.session.Project))
		}
		debug.SetMemoryLimit(storyMemory)
		narrator := query.Narrator{Filter: r.filter, Home: r.out.Home, Lists: len(c.Only) > 0}
		story, err := narrator.Tell(r.Snapshot, r.session)
		if err != nil {
			return err
		}
		if c.Call != "" {
			if story.Steps = story.Focus(chain.Text(c.Call)); len(story.Steps) == 0 {
				hint := "audit grep searches every session"
				if story.From != "" {
					hint = "processes before " + r.out.Time(story.From).Text + " were not searched; --until TIME opens them"
				}
				return nothing(fmt.Sprintf("no tool call or process of session %s mentions %q", render.ShortID(story.ID), c.Call), hint)
			}
		}
		if c.JSON {
			return r.out.JSON(story)
		}
		r.out.Story(story, render.StoryOptions{Only: c.Only, Call: c.Call != "", All: c.All})
		return nil
	})
}
