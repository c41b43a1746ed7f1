package render

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"agentaudit/chain"
	"agentaudit/recorder/index"
	"agentaudit/recorder/query"
)

// noneOf says that nothing of a kind is recorded, and whether it would have been.
func (p *storyPrinter) noneOf(kind chain.Coverage, none string, levels ...string) string {
	switch s := p.story; {
	case s.StartUnknown:
		return "Unknown: none is recorded, but the record of what this session covered is gone."
	case !slices.Contains(s.Coverage, kind):
		return "Unknown: this session did not cover " + string(kind) + "."
	case slices.Contains(levels, s.Completeness):
		return "Unknown: at completeness " + s.Completeness + " only those that a filter scores are recorded."
	case s.Gaps > 0:
		return none + " But the record has " + Count(s.Gaps, "gap") + ": --only gaps."
	}
	return none
}

func (p *storyPrinter) files() (string, [][]line, string) {
	byPlace := map[query.Place][]query.FileChange{}
	transient := 0
	for _, change := range p.story.Files {
		if change.Change == query.Transient && !p.All {
			transient++
		} else {
			byPlace[change.Place] = append(byPlace[change.Place], change)
		}
	}
	var lines []line
	list := func(place query.Place, title string, room int) {
		if changes := byPlace[place]; len(changes) > 0 {
			files := p.fileLines(4, changes, room)
			lines = append(append(lines, lineOf(2, plain(title), dim("("+Number(len(changes))+")"))), files...)
			p.folded = p.folded || len(changes) > room && len(files) < len(changes)
		}
	}
	list(query.InProject, "In the project", p.room()/2+8)
	list(query.Outside, "Outside the project", p.room()/4+6)
	list(query.Unplaced, "In or outside the project, which is unknown", p.room()/2+8)
	var routine []string
	if n := len(byPlace[query.Temporary]); p.All {
		list(query.Temporary, "In temporary folders", n)
	} else if n > 0 {
		routine = append(routine, Count(n, "file")+" in temporary folders")
	}
	if transient > 0 {
		routine = append(routine, Count(transient, "file")+" came and went")
	}
	if len(routine) > 0 {
		lines = append(lines, lineOf(2, dim(strings.Join(routine, "; "))))
	}
	return "Files changed", itemIfAny(lines), p.noneOf(chain.CoverFiles, "None.", "decisions", "spawns")
}

func itemIfAny(lines []line) [][]line {
	if len(lines) == 0 {
		return nil
	}
	return [][]line{lines}
}

// by is the line that names the process behind an item.
func (p *storyPrinter) by(origin *query.Origin) []line {
	if origin.PID == 0 {
		return nil
	}
	return []line{lineOf(itemIndent, append([]Cell{dim("by")}, p.who(origin, p.paths)...)...)}
}

// itemIndent puts text under what follows an item's time.
const itemIndent = len("  00:00:00 ")

func (p *storyPrinter) connections() (string, [][]line, string) {
	return "Connections", p.contacts(p.story.Contacts, false), p.noneOf(chain.CoverNetwork, "None.", "decisions", "spawns")
}

// contacts lists each program's contacts with an address once, those that leave the machine first.
func (p *storyPrinter) contacts(contacts []*query.Contact, latest bool) (items [][]line) {
	var merged []*query.Contact
	known := map[[3]string]*query.Contact{}
	for _, contact := range contacts {
		key := [3]string{contact.Address, contact.Program, strconv.FormatBool(contact.Refused)}
		if first := known[key]; first != nil && !p.All {
			first.Count += contact.Count
			continue
		}
		known[key] = new(*contact)
		merged = append(merged, known[key])
	}
	slices.SortStableFunc(merged, func(a, b *query.Contact) int { return cmp.Compare(reachOf(b.Address), reachOf(a.Address)) })
	for _, contact := range merged {
		at := contact.Timestamp
		if latest {
			at = contact.LastTimestamp
		}
		l := lineOf(2, p.clock(at), Cell{Text: p.path(contact.Address) + times(contact.Count), Style: Cyan})
		if contact.Refused {
			l.cells = append(l.cells, Cell{Text: "[denied]", Style: Red})
		}
		l.cells = append(append(l.cells, dim("by")), p.who(&contact.Origin, p.paths)...)
		items = append(items, []line{l})
	}
	return items
}

// reachOf ranks an address: a socket's path, then loopback, then the network.
func reachOf(address string) int {
	parsed, err := netip.ParseAddrPort(address)
	switch {
	case err != nil:
		return 0
	case parsed.Addr().IsLoopback():
		return 1
	}
	return 2
}

func (p *storyPrinter) tests() (string, [][]line, string) {
	const heading = "Tests"
	runs := p.story.Tests
	if len(runs) == 0 {
		return heading, nil, p.noneOf(chain.CoverProcesses, "No known test command ran.", "decisions")
	}
	var lines []line
	if hidden := len(runs) - p.room()/4; hidden > 0 && !p.All {
		runs, lines = runs[hidden:], append(lines, lineOf(2, dim("… "+Count(hidden, "earlier run"))))
	}
	for _, run := range runs {
		text, style := ending(run.Status)
		if !run.Ended {
			text, style = "end not seen", Magenta
		}
		lines = append(lines, lineOf(2, slices.Concat([]Cell{p.clock(run.Timestamp)}, p.who(&run.Origin, p.paths), []Cell{{Text: text, Style: style}})...))
	}
	last := runs[len(runs)-1]
	if last.EditsAfter == 0 {
		lines = append(lines, p.sentence(2, Plain, p.noneOf(chain.CoverFiles, "No file in the project was edited after the last run.", "spawns"))...)
	} else {
		names := p.paths(strings.Join(last.Edited, ", "))
		if more := last.EditsAfter - len(last.Edited); more > 0 {
			names += " and " + Number(more) + " more"
		}
		lines = append(lines, p.sentence(2, Magenta, Count(last.EditsAfter, "file")+" changed after the last run: "+names)...)
	}
	return heading, [][]line{lines}, ""
}

func (p *storyPrinter) findings(findings []*query.Finding, wanted func(*query.Finding) bool) (items [][]line) {
	for _, f := range findings {
		if !wanted(f) {
			continue
		}
		head := lineOf(2, p.clock(f.Timestamp), Cell{Text: p.paths(f.Summary), Style: Bold})
		if f.Count > 1 {
			head.cells = append(head.cells, plain("and "+Number(f.Count-1)+" more"))
		}
		head.cells = append(head.cells, verdict(&f.Decision), futility(f.Futile, &f.Decision))
		item := append([]line{head}, p.sentence(itemIndent, Magenta, fmt.Sprintf("%s (score %g)", p.tilde(f.Decision.Reason), f.Decision.Score))...)
		if !isCommand(f.Argv, f.Summary) {
			item = append(item, p.by(&f.Origin)...)
		}
		if f.Call != f.Summary {
			item = append(item, during(&f.Origin, itemIndent, p.paths)...)
		}
		items = append(items, item)
	}
	return items
}

func (p *storyPrinter) warnings() (string, [][]line, string) {
	items := p.findings(p.story.Findings, func(f *query.Finding) bool { return f.Flagged })
	return "Warnings", items, p.noneOf(chain.CoverProcesses, "None.")
}

func (p *storyPrinter) secrets() (string, [][]line, string) {
	const heading = "Secrets read"
	reads := p.story.SecretReads
	if len(reads) == 0 {
		return heading, nil, p.noneOf(chain.CoverFiles, "None.")
	}
	const most = 6
	after := slices.DeleteFunc(slices.Clone(p.story.Contacts), func(c *query.Contact) bool { return c.LastSeq < reads[0].Seq })
	lines := p.firstOf(p.findings(reads, func(*query.Finding) bool { return true }), most)
	lines = append(lines, line{}, lineOf(0, Cell{Text: "Connections afterwards", Style: Bold}))
	if len(after) == 0 {
		lines = append(lines, p.sentence(2, Plain, p.noneOf(chain.CoverNetwork, "No new one.", "decisions", "spawns"))...)
	}
	lines = append(lines, p.firstOf(p.contacts(after, true), 2*most)...)
	if slices.ContainsFunc(p.story.Contacts, func(c *query.Contact) bool { return c.Seq < reads[0].Seq && !c.Refused }) {
		lines = append(lines, p.sentence(2, Plain, "An earlier one may still have been open: --only connections.")...)
	}
	if slices.ContainsFunc(reads, reachesModel) {
		lines = append(lines, p.sentence(2, Magenta, "What a tool call returns is sent to the agent's model.")...)
	}
	return heading, [][]line{lines}, ""
}

// reachesModel reports whether a read was let through for a tool call that a model has asked for.
func reachesModel(read *query.Finding) bool {
	return read.Tool != "" && read.Tool != chain.ExecTool && !index.Refused(&read.Decision)
}

func (p *storyPrinter) git() (string, [][]line, string) {
	items := p.findings(p.story.Findings, func(f *query.Finding) bool { return query.HasFilter(&f.Decision, query.GitFilter) })
	return "Git work thrown away", items, p.noneOf(chain.CoverProcesses, "None.")
}

func (p *storyPrinter) approvals() (string, [][]line, string) {
	var items [][]line
	answered := map[string]bool{}
	for _, permission := range p.story.Permissions {
		answered[permission.ToolCallID] = answered[permission.ToolCallID] || permission.Answer != chain.AnswerAsk
	}
	automatic := 0
	for _, permission := range p.story.Permissions {
		answer := Cell{Text: "allowed by " + string(permission.By), Style: Green}
		switch {
		case permission.Answer == chain.AnswerDeny:
			answer = Cell{Text: "denied by " + string(permission.By), Style: Red}
		case permission.Answer == chain.AnswerAsk && (p.All || !answered[permission.ToolCallID]):
			answer = Cell{Text: "asked by " + string(permission.By), Style: Magenta}
		case permission.Answer == chain.AnswerAsk:
			continue
		case permission.By == chain.ByAgent && !p.All:
			automatic++
			continue
		}
		answer.Text = pad(answer.Text, len("denied by timeout"))
		what := cmp.Or(permission.Call, permission.Reason)
		items = append(items, []line{lineOf(2, p.clock(permission.Timestamp), answer, Cell{Text: permission.Tool, Style: Cyan}, plain(p.paths(what)))})
	}
	if automatic > 0 && len(p.Only) > 0 {
		items = slices.Insert(items, 0, p.sentence(2, Plain, Count(automatic, "call")+" allowed by the agent's own settings, without a question: --all lists them."))
	}
	return "Approvals", items, p.noneOf(chain.CoverTools, "Nobody was asked.")
}

func (p *storyPrinter) gaps() (string, [][]line, string) {
	s := p.story
	var items [][]line
	if s.StartUnknown {
		items = append(items, p.sentence(2, Magenta, "What this session covered is unknown: its first record is gone."))
	} else if lacks := unseen(&s.Session); len(lacks) > 0 && (len(p.Only) > 0 || !slices.Contains(s.Coverage, chain.CoverProcesses)) {
		items = append(items, p.sentence(2, Magenta, "Not covered: "+strings.Join(lacks, ", ")+". Covered: "+covered(&s.Session)+"."))
	}
	if s.Completeness == "decisions" || s.Completeness == "spawns" {
		items = append(items, p.sentence(2, Magenta, "At completeness "+s.Completeness+", files and connections are recorded only if a filter scores them."))
	}
	for _, spot := range s.BlindSpots {
		text := spot.Reason
		if spot.Lost > 0 {
			text += " (" + Count(spot.Lost, "record") + " lost)"
		}
		item := p.sentence(itemIndent, Red, text)
		item[0] = lineOf(2, p.clock(spot.Timestamp), item[0].cells[0])
		items = append(items, append(item, p.by(&spot.Origin)...))
	}
	if len(s.BlindSpots) == 0 && s.Gaps == 0 && len(p.Only) > 0 {
		items = append(items, p.sentence(2, Plain, "No gap: the session never reported being blind. audit verify proves that no record was changed or removed."))
	}
	return "Gaps", items, "None in this part of the session."
}

func (p *storyPrinter) survivors() (string, [][]line, string) {
	var items [][]line
	for _, survivor := range p.story.Survivors {
		state := dim("has ended since")
		if survivor.Running {
			state = Cell{Text: "still running", Style: Magenta}
		}
		items = append(items, []line{lineOf(2, plain(survivor.Name), pidCell(survivor.PID), state)})
	}
	if !p.story.Ended {
		return "Survivors", nil, "The session has not ended."
	}
	return "Survivors", items, "Nothing outlived the command."
}

func (p *storyPrinter) cost() (string, [][]line, string) {
	var items [][]line
	item := func(name string, usage query.Usage) {
		tokens := fmt.Sprintf("%s; tokens: %s in, %s out, %s cache read, %s cache write", Count(usage.Requests, "request"),
			Number(usage.InputTokens), Number(usage.OutputTokens), Number(usage.CacheReadTokens), Number(usage.CacheWriteTokens))
		cost := Cost(usage)
		if usage.Unpriced > 0 {
			cost += " (no price is known for " + Count(usage.Unpriced, "request") + ")"
		}
		items = append(items, append([]line{lineOf(2, plain(name), Cell{Text: cost, Style: Bold})}, p.sentence(4, Dim, tokens)...))
	}
	for _, model := range p.story.Models {
		item(model.Model, model.Usage)
	}
	if s := p.story; s.Requests > 0 && (len(s.Models) != 1 || s.Models[0].Requests != s.Requests) {
		item("The whole session", s.Usage)
	}
	return "Cost", items, p.noneOf(chain.CoverUsage, "No request to a model was reported.")
}
