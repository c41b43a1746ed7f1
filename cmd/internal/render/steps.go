package render

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"agentaudit/chain"
	"agentaudit/recorder/index"
	"agentaudit/recorder/query"
)

// How much of a story is shown unless all is asked for.
const (
	mostSteps = 40
	stepsRoom = 80 // lines under the steps, in all
	callRoom  = 40 // lines under a call that was asked for
	mostDepth = 8
)

// steps returns the story proper. Of many steps it keeps the first, the last and those that went wrong.
func (p *storyPrinter) steps(steps []*query.Step) (lines []line) {
	shown := p.chooseSteps(steps)
	busy := 0
	for i, step := range steps {
		if shown[i] && len(step.Processes) > 0 {
			busy++
		}
	}
	room := min(max(stepsRoom/max(busy, 1), 2), callRoom)
	if !p.Call {
		room = min(room, callRoom/2)
	}
	for i := 0; i < len(steps); {
		if shown[i] {
			if body := p.stepBody(steps[i], room); len(body) > 0 || steps[i].Tool != "" {
				lines = append(append(lines, p.stepLine(steps[i])), body...)
			}
			i++
			continue
		}
		tools := map[string]int{}
		first := i
		for ; i < len(steps) && !shown[i]; i++ {
			tools[steps[i].Tool]++
		}
		p.folded = true
		lines = append(lines, lineOf(0, p.clock(steps[first].Timestamp), dim("… "+Count(i-first, "call")+": "+tally(tools))))
	}
	return lines
}

func (p *storyPrinter) chooseSteps(steps []*query.Step) []bool {
	shown, left := make([]bool, len(steps)), mostSteps
	if p.All {
		left = len(steps)
	}
	choose := func(most int, wanted func(i int) bool) {
		for i := len(steps) - 1; i >= 0 && min(most, left) > 0; i-- {
			if !shown[i] && wanted(i) {
				shown[i], left, most = true, left-1, most-1
			}
		}
	}
	warned := map[string]bool{}
	for _, finding := range p.story.Findings {
		warned[finding.ToolCallID] = warned[finding.ToolCallID] || finding.Flagged
	}
	choose(3, func(i int) bool { return i < 3 })
	choose(mostSteps/2, func(i int) bool { return warned[steps[i].ToolCallID] })
	choose(mostSteps/8, func(i int) bool { return steps[i].IsError })
	choose(left, func(int) bool { return true })
	return shown
}

// tally lists names, the commonest first.
func tally(counts map[string]int) string {
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	const most = 8
	var parts []string
	for _, name := range names[:min(len(names), most)] {
		parts = append(parts, name+times(counts[name]))
	}
	if len(names) > most {
		parts = append(parts, Number(len(names)-most)+" others")
	}
	return strings.Join(parts, ", ")
}

func times(n int) string {
	if n == 1 {
		return ""
	}
	return " ×" + Number(n)
}

func (p *storyPrinter) stepLine(step *query.Step) line {
	if step.Tool == "" {
		return lineOf(0, p.clock(step.Timestamp), Cell{Text: "Outside any tool call", Style: Cyan})
	}
	l := lineOf(0, p.clock(step.Timestamp), Cell{Text: step.Tool, Style: Cyan}, Cell{Text: p.paths(step.Summary), Style: Bold})
	switch {
	case step.Ended:
		l.cells = append(l.cells, dim("("+Duration(step.DurationMS)+")"))
	case p.story.Running:
		l.cells = append(l.cells, dim("(running)"))
	default:
		l.cells = append(l.cells, dim("(end not seen)"))
	}
	l.cells = append(l.cells, failure(step), verdict(step.Decision))
	return l
}

// failure says how a step went wrong. The kernel's word comes before the agent's.
func failure(step *query.Step) Cell {
	if index.Refused(step.Decision) {
		return Cell{}
	}
	for _, process := range step.Processes {
		if text, style := ending(process.Status); style == Red && isNamed(process, step, true) {
			return Cell{Text: text, Style: Red}
		}
	}
	if step.IsError {
		return Cell{Text: "failed", Style: Red}
	}
	return Cell{}
}

// isNamed reports whether a process is the shell or the program that a step's own line names.
func isNamed(process *query.Process, step *query.Step, outermost bool) bool {
	if step.Tool == "" {
		return false
	}
	// Codex's shell starts another, which is given the call's command.
	return isCommand(process.Argv, step.Summary) ||
		process.RunsScript() && (outermost || process.Argv[len(process.Argv)-1] == step.Summary)
}

// verdict marks what the policy objected to.
func verdict(d *chain.Decision) Cell {
	switch {
	case index.Refused(d):
		return Cell{Text: "[denied]", Style: Red}
	case !index.Flagged(d):
		return Cell{}
	case d.Outcome == chain.OutcomeApproved:
		return Cell{Text: "[approved]", Style: Magenta}
	}
	return Cell{Text: "[flagged]", Style: Magenta}
}

// futility marks an attempt that was let through and could not succeed.
func futility(futile bool, d *chain.Decision) Cell {
	if !futile || index.Refused(d) {
		return Cell{}
	}
	return dim(failedMark)
}

// stepBody returns as many levels of a step's processes as fit the room, and sums up the deeper ones.
func (p *storyPrinter) stepBody(step *query.Step, room int) []line {
	top := p.withoutWrappers(step)
	const indent = len("00:00:00 ")
	if p.All {
		return p.body(top, indent, -1, room)
	}
	best := p.body(top, indent, 0, room)
	for depth := 1; depth <= min(height(top), mostDepth); depth++ {
		deeper := p.body(top, indent, depth, room)
		if len(deeper) > room {
			p.folded = true
			break
		}
		best = deeper
	}
	return best
}

// withoutWrappers returns a step's processes as the children of one, but for those that would only
// repeat what is said already: the session's command, and the shell or program that the call names.
// What those did, the one does.
func (p *storyPrinter) withoutWrappers(step *query.Step) *query.Process {
	top := &query.Process{}
	var lift func(processes []*query.Process, outermost bool)
	lift = func(processes []*query.Process, outermost bool) {
		for _, process := range processes {
			if !p.All && (process.PID == p.story.PID || isNamed(process, step, outermost) || isShim(process)) && !index.Refused(process.Decision) {
				top.Events = append(top.Events, process.Events...)
				lift(process.Children, false)
			} else if p.All || !isProbe(process) {
				top.Children = append(top.Children, process)
			}
		}
	}
	lift(step.Processes, true)
	return top
}

// isShim reports whether a process only became another program with the same command line, as a shim on PATH does.
func isShim(process *query.Process) bool {
	return len(process.Children) == 1 && len(process.Events) == 0 && process.Decision == nil &&
		process.Children[0].PID == process.PID && slices.Equal(process.Children[0].Argv, process.Argv)
}

// isProbe knows the rm -f, with no file, by which Claude Code tries its shim for rm before each command.
func isProbe(process *query.Process) bool {
	argv := process.Argv
	return len(argv) == 2 && strings.Contains(argv[0], "/rm-guard/") && argv[1] == "-f" &&
		len(process.Events)+len(process.Children) == 0 && process.Decision == nil
}

func height(process *query.Process) (levels int) {
	for _, child := range process.Children {
		levels = max(levels, height(child)+1)
	}
	return levels
}

// body returns what a process did, with depth levels of its descendants; -1 is all, and unfolded.
func (p *storyPrinter) body(process *query.Process, indent, depth, room int) (lines []line) {
	if depth == 0 {
		return p.summary(process, indent, room)
	}
	lines = p.eventLines(eventsOf(&query.Process{Events: process.Events}, nil), indent, room)
	count := map[string]int{}
	for _, child := range process.Children {
		count[child.Program]++
	}
	crowded := depth > 0 && len(process.Children) > room/2
	for _, child := range process.Children {
		switch n := count[child.Program]; {
		case depth > 0 && len(lines) > room:
			return lines
		case !crowded || 0 < n && n < 3:
			// A guest is named only for what it did.
			if body := p.body(child, indent+2, depth-1, room); len(body) > 0 || !child.Guest {
				lines = append(append(lines, p.processLine(child, indent)), body...)
			}
		case n > 0:
			count[child.Program], p.folded = 0, true
			lines = append(lines, p.alike(process.Children, child.Program, indent, room)...)
		}
	}
	return lines
}

// alike sums up all the runs of one program among processes.
func (p *storyPrinter) alike(processes []*query.Process, program string, indent, room int) []line {
	var all query.Process
	runs, failed := 0, 0
	for _, process := range processes {
		if process.Program == program {
			all.Events, all.Children = append(all.Events, process.Events...), append(all.Children, process.Children...)
			if _, style := ending(process.Status); style == Red {
				failed++
			}
			runs++
		}
	}
	head := lineOf(indent, dim("$"), plain(program+times(runs)))
	if failed > 0 {
		head.cells = append(head.cells, Cell{Text: "(" + Number(failed) + " failed)", Style: Red})
	}
	return append([]line{head}, p.summary(&all, indent+2, room)...)
}

func (p *storyPrinter) processLine(process *query.Process, indent int) line {
	pid := pidCell(process.PID)
	if process.Guest {
		return lineOf(indent, dim("$"), plain(process.Program), pid)
	}
	l := lineOf(indent, dim("$"), plain(p.paths(p.commandOf(process.Argv, process.Program))), pid, verdict(process.Decision))
	if text, style := ending(process.Status); style == Red {
		l.cells = append(l.cells, Cell{Text: text, Style: style})
	} else if !process.Ended && p.story.Running && !index.Refused(process.Decision) {
		l.cells = append(l.cells, dim("running"))
	}
	return l
}

// summary returns what a process and all its descendants did, in a few lines.
func (p *storyPrinter) summary(process *query.Process, indent, room int) (lines []line) {
	programs := map[string]int{}
	events := eventsOf(process, programs)
	if len(programs) > 0 {
		lines = append(lines, lineOf(indent, dim(pad("ran", 8)), plain(tally(programs))))
	}
	return append(lines, p.eventLines(events, indent, room)...)
}

// eventsOf returns the events of a process and its descendants, and counts the latter's programs.
func eventsOf(process *query.Process, programs map[string]int) (events []*query.Event) {
	var gather func(*query.Process)
	gather = func(process *query.Process) {
		for i := range process.Events {
			events = append(events, &process.Events[i])
		}
		for _, child := range process.Children {
			if gather(child); !child.Guest && !isShim(child) {
				programs[child.Program]++
			}
		}
	}
	gather(process)
	return events
}

// eventSet tells apart the sets of events that are shown, as each is nested in or apart from the others.
type eventSet struct {
	first int64
	count int
}

func (p *storyPrinter) eventLine(event *query.Event, indent int) line {
	mark := verdict(event.Decision)
	op := Cell{Text: pad(string(event.Op), 8), Style: cmp.Or(mark.Style, Dim)}
	return lineOf(indent, op, plain(changeOf(event.Op, event.Target, event.From, p.path)), mark, futility(event.Futile, event.Decision))
}

// eventLines returns first what is of note, then connections, then changes.
func (p *storyPrinter) eventLines(events []*query.Event, indent, room int) (lines []line) {
	if len(events) == 0 {
		return nil
	}
	slices.SortFunc(events, func(a, b *query.Event) int { return cmp.Compare(a.Seq, b.Seq) })
	set, most := eventSet{events[0].Seq, len(events)}, max(room/4, 1)
	var flagged []line
	var writes []*query.Event
	addresses, flaggedCount := map[string]int{}, 0
	for _, event := range events {
		switch {
		case p.All || verdict(event.Decision).Text != "":
			if flaggedCount++; p.All || len(flagged) < most {
				flagged = append(flagged, p.eventLine(event, indent))
			}
		case event.Op == query.OpConnect:
			addresses[event.Target]++
		case !event.Routine:
			writes = append(writes, event)
		}
	}
	if lines = flagged; flaggedCount > len(flagged) {
		last := &lines[len(lines)-1]
		last.cells, p.folded = append(last.cells, Cell{Text: "and " + Number(flaggedCount-len(flagged)) + " more", Style: Magenta}), true
	}
	if len(addresses) > 0 {
		lines = append(lines, lineOf(indent, Cell{Text: pad("connect", 8), Style: Cyan}, plain(p.paths(tally(addresses)))))
	}
	changes, known := p.changes[set]
	if !known {
		changes = slices.DeleteFunc(query.NetChanges(writes), func(c query.FileChange) bool { return c.Change == query.Transient })
		if len(writes) > 1000 {
			p.changes[set] = changes
		}
	}
	return append(lines, p.fileLines(indent, changes, max(room/3, 1))...)
}
