package query

import (
	"cmp"
	"slices"
	"strings"
	"unique"

	"agentaudit/recorder/index"
)

// mostDepth is how deep processes nest in a story. A deeper one stands at the top of its step.
const mostDepth = 64

func (t *teller) newProcess(e *entry, step *Step) *Process {
	return &Process{PID: e.PID, Timestamp: strings.Clone(e.Timestamp), Program: unique.Make(e.Actor).Value(), step: step}
}

func (t *teller) takeProcess(e *entry) {
	step := t.step(e)
	p := t.newProcess(e, step)
	p.Argv, p.Decision, p.kept = e.Argv, e.Decision, t.keeps(e)
	switch parent := cmp.Or(t.running[e.PID], t.running[e.PPID]); {
	case !t.keeps(e):
	case parent == nil || parent.step != step || !parent.kept || parent.depth == mostDepth:
		step.Processes = append(step.Processes, p)
	default:
		parent.Children, p.depth = append(parent.Children, p), parent.depth+1
	}
	if index.Refused(e.Decision) {
		return
	}
	t.adoptFork(p)
	p.replaced, t.running[e.PID] = t.running[e.PID], p
	if p.replaced != nil && p.replaced.step == t.outside && step != t.outside {
		p.replaced.launcher = true
	}
	if step.tests == 0 && runsTests(p.Argv) {
		t.settleEdits()
		t.edits = fileTree{}
		run := new(TestRun)
		if list(t, &t.Tests, run, &run.Origin, e) {
			p.test = run
			step.tests++
		}
	}
}

// adoptFork gives a program what its process did before starting it, as a shell's redirections.
func (t *teller) adoptFork(p *Process) {
	fork := t.guests[guest{p.step, p.PID}]
	if fork == nil || t.running[p.PID] != nil {
		return
	}
	p.Events = fork.Events
	delete(t.guests, guest{p.step, p.PID})
	for i, other := range slices.Backward(p.step.Processes) {
		if other == fork {
			p.step.Processes = slices.Delete(p.step.Processes, i, i+1)
			break
		}
	}
}

func (t *teller) takeExit(e *entry) {
	for p := t.running[e.PID]; p != nil; p = p.replaced {
		p.Ended, p.Status, p.DurationMS = true, e.Status, e.DurationMS
		if run := p.test; run != nil {
			run.Ended, run.Status, run.DurationMS = true, e.Status, e.DurationMS
			p.step.tests--
		}
	}
	delete(t.running, e.PID)
}

func (t *teller) addEvent(e *entry, event Event) {
	if !t.keeps(e) {
		return
	}
	step := t.step(e)
	p := t.running[e.PID]
	if p == nil || p.step != step || !p.kept {
		if p = t.guests[guest{step, e.PID}]; p == nil {
			p = t.newProcess(e, step)
			p.Guest, t.guests[guest{step, e.PID}], step.Processes = true, p, append(step.Processes, p)
		}
	}
	event.Seq, event.Decision, event.Routine = e.Seq, e.Decision, event.Routine && !index.Flagged(e.Decision)
	p.Events = append(p.Events, event)
}
