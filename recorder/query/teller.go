package query

import (
	"cmp"
	"slices"
	"strings"
	"unique"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentaudit/chain"
	"agentaudit/recorder/index"
)

// mostListed is the length of a story's longest list.
const mostListed = 10_000

// entry is a record with its detail read.
type entry struct {
	*chain.Record
	detail
}

// detail has the members that a story needs of all the types' details.
type detail struct {
	chain.Origin
	chain.Status
	chain.Scored
	Subject
	PPID       int             `json:"ppid"`
	Argv       []string        `json:"argv"`
	Replaces   bool            `json:"replaces"`
	Private    bool            `json:"private"`
	Address    string          `json:"address"`
	ToolName   string          `json:"tool_name"`
	Input      jsontext.Value  `json:"input"`
	Output     string          `json:"output_snippet"`
	IsError    bool            `json:"is_error"`
	DurationMS int64           `json:"duration_ms"`
	Answer     chain.Answer    `json:"answer"`
	By         chain.Authority `json:"by"`
	Reason     string          `json:"reason"`
	Count      int64           `json:"count"`
}

// teller builds a story from records in order. It copies each string that it keeps, or that would
// keep its whole batch in memory.
type teller struct {
	*Story
	places    places
	listsOnly bool
	keepAfter int64 // the records up to this session_seq count in the lists, but are not kept under their steps
	skipped   bool  // there has been such a record
	kept      int   // the others

	calls    []*Step
	steps    map[string]*Step // the calls, by id
	outside  *Step
	running  map[int]*Process
	guests   map[guest]*Process
	files    fileTree
	edits    fileTree // since the latest run of the tests
	findings map[findingKey]*Finding
	flagged  map[string]bool // tool calls
	secrets  map[string]*Finding
	contacts map[contactKey]*Contact
	origins  []*Origin // to be given their calls' summaries, which may come later
}

type guest struct {
	step *Step
	pid  int
}

type findingKey struct {
	call, filter string
	pid          int
	flagged      bool
}

type contactKey struct {
	call, program, address string
	refused                bool
}

func newTeller(session Session, home string, listsOnly bool) *teller {
	return &teller{
		Story: &Story{Session: session}, listsOnly: listsOnly, places: newPlaces(session.Project, home),
		steps: map[string]*Step{}, outside: &Step{}, running: map[int]*Process{}, guests: map[guest]*Process{},
		findings: map[findingKey]*Finding{}, flagged: map[string]bool{}, secrets: map[string]*Finding{}, contacts: map[contactKey]*Contact{},
	}
}

// decodeEntries is the part of the work that runs on every core.
func decodeEntries(records []chain.Record) []entry {
	entries := make([]entry, 0, len(records))
	for i := range records {
		entries = append(entries, entry{Record: &records[i]})
		e := &entries[len(entries)-1]
		if e.IsStandIn() || json.Unmarshal(e.Detail, &e.detail) != nil {
			entries = entries[:len(entries)-1]
		}
	}
	return entries
}

func (t *teller) keeps(e *entry) bool { return e.SessionSeq > t.keepAfter || t.keepAfter == 0 }

func (t *teller) take(e *entry) {
	if !t.keeps(e) {
		t.skipped = true
	} else if t.kept++; t.skipped && t.From == "" {
		t.From = strings.Clone(e.Timestamp)
	}
	switch e.Type {
	case chain.TypeToolStart, chain.TypeTool:
		step := t.step(e)
		step.Tool, step.Summary = e.ToolName, cmp.Or(strings.Clone(e.Summary), step.Summary)
		if e.Type == chain.TypeTool {
			step.Ended, step.IsError, step.DurationMS, step.Decision = true, e.IsError, e.DurationMS, e.Decision
		}
		if t.keeps(e) && e.Type == chain.TypeTool {
			step.Input, step.Output = e.Input, e.Output
		}
	case chain.TypeProcess:
		t.takeProcess(e)
	case chain.TypeProcessExit:
		t.takeExit(e)
	case chain.TypeFileRead:
		t.addEvent(e, Event{Op: OpRead, Target: e.Path, Routine: true})
	case chain.TypeFileWrite:
		t.takeWrite(e)
	case chain.TypeNetwork:
		t.addEvent(e, Event{Op: OpConnect, Target: e.Address})
		t.takeContact(e)
	case chain.TypePermission:
		permission := &Permission{Origin{Tool: e.ToolName}, e.Answer, e.By, e.Reason}
		if e.By != chain.ByAgent || e.Answer != chain.AnswerAllow || t.hasRoutineRoom(len(t.Permissions)) {
			list(t, &t.Permissions, permission, &permission.Origin, e)
		}
	case chain.TypeLLM:
		t.takeUsage(e)
	case chain.TypeGap:
		spot := &BlindSpot{Reason: e.Reason, Lost: e.Count}
		list(t, &t.BlindSpots, spot, &spot.Origin, e)
	}
	if e.Decision != nil && len(e.Decision.Filters) > 0 {
		t.takeFinding(e)
	}
}

// list adds an item, whose origin is e, unless the list is full.
func list[T any](t *teller, items *[]*T, item *T, origin *Origin, e *entry) bool {
	if len(*items) == mostListed {
		t.Truncated = true
		return false
	}
	origin.Seq, origin.Timestamp, origin.PID, origin.ToolCallID = e.Seq, strings.Clone(e.Timestamp), e.PID, e.ToolCallID
	if e.PID != 0 && e.Actor != chain.Self {
		origin.Program = strings.Clone(e.Actor)
	}
	if p := t.running[e.PID]; e.Type == chain.TypeProcess {
		origin.Argv = e.Argv
	} else if p != nil {
		origin.Program, origin.Argv = p.Program, p.Argv
	}
	t.name(origin)
	*items, t.origins = append(*items, item), append(t.origins, origin)
	return true
}

// hasRoutineRoom keeps half of a list for what people look for in it.
func (t *teller) hasRoutineRoom(listed int) bool {
	room := listed < mostListed/2
	t.Truncated = t.Truncated || !room
	return room
}

func (t *teller) name(origin *Origin) {
	if step := t.steps[origin.ToolCallID]; step != nil {
		origin.Tool, origin.Call = cmp.Or(step.Tool, origin.Tool), step.Summary
	}
}

func (t *teller) step(e *entry) *Step {
	if e.ToolCallID == "" {
		if t.outside.Timestamp == "" {
			t.outside.Timestamp = strings.Clone(e.Timestamp)
		}
		return t.outside
	}
	step := t.steps[e.ToolCallID]
	if step == nil {
		if !t.keeps(e) && len(t.calls) >= mostListed {
			t.forgetOldCalls()
		}
		step = &Step{ToolCallID: e.ToolCallID, Timestamp: strings.Clone(e.Timestamp), Tool: "?"} // until a record names it
		t.steps[e.ToolCallID], t.calls = step, append(t.calls, step)
	}
	return step
}

func (t *teller) forgetOldCalls() {
	old := len(t.calls) / 2
	for _, step := range t.calls[:old] {
		delete(t.steps, step.ToolCallID)
	}
	t.calls, t.Truncated = slices.Delete(t.calls, 0, old), t.Truncated || !t.listsOnly
}

func (t *teller) takeWrite(e *entry) {
	event := Event{Op: e.Op, Target: e.Path, From: e.From, Replaces: e.Replaces, Futile: e.Futile, Decision: e.Decision}
	place := t.places.ofEvent(&event)
	event.Routine = place == Temporary || e.Private
	t.addEvent(e, event)
	if !event.changes() || e.Private {
		return
	}
	t.change(&t.files, &event, place)
	if len(t.Tests) > 0 && place == InProject && t.step(e).tests == 0 {
		t.takeEdit(&event)
	}
}

// change applies an event to a tree, if that has room. An install must not crowd out the edits that
// follow it, nor those what happens outside the project.
func (t *teller) change(tree *fileTree, event *Event, place Place) {
	spare := mostListed
	if place == Outside {
		spare *= 2
	}
	if tree.size < storyRecords || !event.Op.Moves() && tree.has(event.Target) ||
		tree.size < storyRecords+spare && place != Temporary && !Managed(event.Target) {
		tree.apply(event)
	} else {
		t.Truncated = true
	}
}

func (t *teller) takeContact(e *entry) {
	key := contactKey{e.ToolCallID, unique.Make(e.Actor).Value(), e.Address, index.Refused(e.Decision)}
	contact := t.contacts[key]
	if contact == nil {
		contact = &Contact{Address: e.Address, Refused: key.refused}
		if !list(t, &t.Contacts, contact, &contact.Origin, e) {
			return
		}
		t.contacts[key] = contact
	}
	contact.Count++
	contact.LastSeq, contact.LastTimestamp = e.Seq, strings.Clone(e.Timestamp)
}

func (t *teller) takeFinding(e *entry) {
	key := findingKey{call: e.ToolCallID, filter: e.Decision.Filters[0].Name, flagged: index.Flagged(e.Decision)}
	if key.call == "" {
		key.pid = e.PID
	}
	if e.Type == chain.TypeTool && t.isTold(e, key) {
		return
	}
	if key.flagged && len(t.flagged) < mostListed {
		t.flagged[key.call] = true
	}
	if e.Warned {
		delete(t.findings, key) // each line of supervisor.log is a finding
	}
	if key.flagged || t.findings[key] != nil || t.hasRoutineRoom(len(t.Findings)) {
		countFinding(t, &t.Findings, t.findings, key, e)
	}
	if HasFilter(e.Decision, secretReadFilter) && e.Type != chain.TypeNetwork && (e.Path != "" || !slices.Contains(t.Coverage, chain.CoverFiles)) {
		countFinding(t, &t.SecretReads, t.secrets, cmp.Or(e.Path, e.ToolCallID)+"\x00"+e.Actor, e)
	}
}

// isTold reports whether a finished call's decision only repeats those on what it did.
func (t *teller) isTold(e *entry, key findingKey) bool {
	isNew := func(f chain.FilterScore) bool {
		return t.findings[findingKey{call: key.call, filter: f.Name}] == nil && t.findings[findingKey{call: key.call, filter: f.Name, flagged: true}] == nil
	}
	return t.findings[key] != nil || key.flagged && t.flagged[key.call] && (!e.Warned || !slices.ContainsFunc(e.Decision.Filters, isNew))
}

func countFinding[K comparable](t *teller, findings *[]*Finding, known map[K]*Finding, key K, e *entry) {
	finding := known[key]
	if finding == nil {
		finding = &Finding{Summary: strings.Clone(e.Describe(e.Record)), Decision: *e.Decision, Flagged: index.Flagged(e.Decision)}
		if !list(t, findings, finding, &finding.Origin, e) {
			return
		}
		known[key] = finding
	}
	finding.Futile = e.Futile && (finding.Futile || finding.Count == 0)
	finding.Count++
}

// The policy's filters that answer a question of their own begin with these names.
const (
	secretReadFilter = "secret-read"
	GitFilter        = "git"
)

// HasFilter reports whether a filter whose name has the prefix took part in a decision.
func HasFilter(d *chain.Decision, prefix string) bool {
	return slices.ContainsFunc(d.Filters, func(f chain.FilterScore) bool { return strings.HasPrefix(f.Name, prefix) })
}

func (t *teller) takeUsage(e *entry) {
	usage, err := chain.Decode[chain.LLM](e.Record)
	if err != nil {
		return
	}
	at := slices.IndexFunc(t.Models, func(m *ModelUsage) bool { return m.Model == usage.Model && m.Provider == usage.Provider })
	if at < 0 {
		at, t.Models = len(t.Models), append(t.Models, &ModelUsage{Provider: usage.Provider, Model: usage.Model})
	}
	t.Models[at].totals.AddUsage(&usage)
}

// settle makes the story complete so far. More records may follow.
func (t *teller) settle() {
	for _, origin := range t.origins {
		t.name(origin)
	}
	for _, model := range t.Models {
		model.Usage = usageOf(&model.totals)
	}
	if !t.listsOnly {
		t.Steps = slices.Clip(t.calls)
	}
	if len(t.outside.Processes) > 0 {
		t.Steps = append(t.Steps, t.outside)
	}
	t.settleEdits()
	t.Files = t.files.changes()
	for i := range t.Files {
		t.Files[i].Place = t.places.ofChange(&t.Files[i])
	}
}
