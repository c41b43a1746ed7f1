package agent

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentaudit/chain"
	"agentaudit/supervise/event"
)

// role is what a process is to a run.
type role uint8

const (
	roleHelper role = iota // anything else that the agent starts for itself: git, an MCP server, the user's hooks
	roleAgent              // the agent, or a launcher on the way to it
	roleHook               // our hook, or its shell
	roleWorker             // works for a tool call
)

// member is a process that has started a program, or that leads a call.
type member struct {
	run     *run
	role    role
	passing bool // the agent has started itself to prepare for another program
	leads   *call
	joined  *member   // what it was before it began a run, which ends with it
	since   time.Time // for a helper: when the agent started it, or its ancestor
}

// Observe takes every trace event, in turn, before it is decided. It returns the tool call that the
// event belongs to, and whether the event is only our own doing. It may rewrite the event.
func (t *Tracker) Observe(ev *event.Event) (callID string, hidden bool) {
	t.mu.Lock()
	p := ev.Process
	m := t.memberOf(p)
	hidden = m.role == roleHook
	var over *run
	switch {
	case ev.Kind == event.Exec && !ev.Futile:
		hidden = t.exec(ev, m).role == roleHook
	case ev.Kind == event.Exit:
		over = t.exit(ev)
	case ev.Kind == event.Connect && ev.Address == t.listener.Address:
		t.callers[p.PID], hidden = p, true
	case m.role == roleAgent && ev.Kind == event.Connect:
		hidden = ev.Address == m.run.receiver
	case m.role == roleAgent && ev.Kind == event.Write:
		hidden = m.run.foldRename(ev) || ev.Op == chain.OpModify && m.run.folder != "" && ev.Path == m.run.folder+"/"+sideLog
	}
	callID = p.CallID
	if m.role <= roleAgent && callID == m.run.outer {
		hidden = hidden || m.run.folder != "" && chain.Within(ev.Path, m.run.folder) && ev.Kind == event.Read
		if c := m.run.open(func(c *call) bool { return c.stage == started && m.actsFor(c, ev) }); c != nil {
			callID = c.ID
		}
	}
	t.mu.Unlock()
	if over != nil {
		over.finish()
	}
	return callID, hidden
}

// memberOf returns what a process is. One that has only forked is what its parent is.
func (t *Tracker) memberOf(p *event.Process) member {
	found, direct := member{run: t.main, since: p.Started}, true
	for q := p; q != nil; q = q.Parent {
		if m := t.members[q]; m != nil {
			found.run = m.run
			if q == p {
				found = *m
			} else if direct {
				found.role, found.since = m.role, m.since
			}
			break
		}
		direct = direct && q.Forked // else it descends from a program that has ended
	}
	if p.CallID != found.run.outer {
		found.role = roleWorker
	}
	return found
}

// exec works out what a process is once it runs ev.Program.
func (t *Tracker) exec(ev *event.Event, was member) *member {
	p, r, m := ev.Process, was.run, &was
	launching := p.Root && t.members[p] == nil
	t.members[p] = m
	if launching {
		m.role = roleAgent
		return m
	}
	if m.role != roleWorker {
		r.cast(ev, m)
	}
	if m.role != roleAgent {
		t.hint(&ev.Program)
	}
	return m
}

// actsFor reports whether an event of the agent or a helper is a call's doing. File tools and fetches
// run inside the agent, and MCP tools in a server that it started earlier.
func (m *member) actsFor(c *call, ev *event.Event) bool {
	touches := func(path string) bool {
		return ev.Path == path || ev.From == path ||
			ev.Kind == event.Write && ev.Op == chain.OpMkdir && chain.Within(path, ev.Path) ||
			ev.Kind == event.Read && c.kind == kindSearch && chain.Within(ev.Path, path)
	}
	switch {
	case slices.ContainsFunc(c.paths, touches):
		return true
	case c.kind == kindShell:
		// Claude Code reads for itself a file that a command has just shown.
		return m.role == roleAgent && ev.Kind == event.Read && c.exit != nil && strings.HasSuffix(c.match, filepath.Base(ev.Path))
	case c.kind == kindFetch:
		return m.role == roleAgent && ev.Kind == event.Connect
	case c.kind == kindOther && m.role == roleHelper && m.since.Before(c.since) && ev.Kind != event.Exit:
		// With two such calls open, nothing tells whose it is.
		return m.run.open(func(other *call) bool { return other != c && other.kind == kindOther && other.stage == started }) == nil
	}
	return false
}

// foldRename makes one change of a file that the agent writes aside and then renames. It reports
// whether the event concerns only the temporary name.
func (r *run) foldRename(ev *event.Event) (hidden bool) {
	if r.profile == nil || r.profile.temp == "" {
		return false
	}
	isTemporary := func(path string) bool {
		matches, _ := filepath.Match(r.profile.temp, filepath.Base(path))
		return matches
	}
	if ev.Op != chain.OpRename {
		return !ev.Dir && isTemporary(ev.Path)
	}
	if !ev.Dir && isTemporary(ev.From) {
		ev.Op, ev.From = chain.OpModify, ""
		if ev.File == (event.FileID{}) {
			ev.Op = chain.OpCreate
		}
	}
	return false
}

// exit forgets a process. It returns the joined run that ends with it.
func (t *Tracker) exit(ev *event.Event) *run {
	p := ev.Process
	m := t.members[p]
	delete(t.members, p)
	delete(t.callers, p.PID)
	if m == nil {
		return nil
	}
	var over *run
	for m.joined != nil {
		over, m = m.run, m.joined
	}
	if c := m.leads; c != nil && c.stage != ended {
		status := ev.Status
		c.leader, c.exit, c.ran = nil, &status, time.Since(c.since)
		if c.kind == kindExec && c.stage == started {
			m.run.abandon(c)
		}
	}
	return over
}
