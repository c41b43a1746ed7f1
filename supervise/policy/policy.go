// Package policy scores what a session does.
//
// One table of filters judges every attempt. A system call is an attempt as it stands. A tool call
// is parsed into the attempts that it announces, which pass through the same table. The scores of
// the filters that match add up: up to 3 allows, above 3 queues, above 8 denies.
//
// The guard is the one filter that holds in every mode and that no rule can change. It stops
// accidents and direct attempts on the evidence. It is no sandbox.
package policy

import (
	"fmt"
	"slices"
	"strings"

	"agentaudit/chain"
	"agentaudit/supervise/event"
	"agentaudit/supervise/redact"
)

// The highest scores that still allow and queue.
const (
	allowUpTo = 3
	queueUpTo = 8
)

// Config says where a session runs and what the user has ruled. Paths are absolute.
type Config struct {
	Home, Project, Agent                    string
	DataDir, StateDir, SettingsFile, Binary string
	TempDirs, Env                           []string
	Rules                                   []Rule
}

// Verdict is the policy's answer. With no Filters, nothing was scored. The first filter is the one
// that like attempts have in common. The reason may quote a path, and is not masked.
type Verdict struct {
	chain.Decision
	Guard      bool // refuse in every mode
	ReadSecret bool // the tool call gets no snippet
}

// Finding is one filter's objection to one attempt.
type Finding struct {
	Filter  string
	Score   float64
	Reason  string
	Subject Subject
	Rule    *Rule // the user's rule that set the score, if any
}

// Subject is what a finding is about: a path, an address or a command line.
type Subject struct {
	Path, Address string
	Argv          []string
	Program       string // with Path: the one that acts
}

// CallState is what the policy remembers of one tool call. The zero value is ready.
type CallState struct {
	declared   []string       // the files that a file tool names
	secret     bool           // a secret file was read, and no rule excused it
	copying    bool           // the files that it makes may be copies of secret ones
	connected  *event.Process // the last that connected to a network address
	address    string         // that address
	downloaded []string
	cloned     string // the work tree that git clone made last
}

// Policy decides for one session. Only IsSecret and WatchesRead are safe for concurrent use.
type Policy struct {
	config  Config
	filters []filter
	rules   []compiledRule
	masker  *redact.Masker
	places  *places
	secrets *secrets
	guard   *guard
	memory  memory
	current attempt // reused, so that judging a system call allocates nothing
}

// attempt is an event with what the filters work out about it.
type attempt struct {
	event.Event
	state  *CallState
	memory *memory

	target, source location  // of Path, and of From where the old name matters
	opens          secretUse // of Path, if it is opened for reading
	command        command   // Exec
	stdin, stdout  pipeID    // Exec
	announced      bool      // read from a tool call, not seen in the kernel

	pipeline   []command // the ends of a pipe from a download to a shell
	readSecret bool
}

// New returns the policy for a session.
func New(config Config) (*Policy, error) {
	p := &Policy{config: config, filters: filters(), masker: redact.New(config.Env)}
	files := survey{}
	p.places = newPlaces(&p.config, files)
	p.guard = newGuard(&p.config, p.places, files)
	p.secrets = &secrets{places: p.places}
	for i := range config.Rules {
		rule := &config.Rules[i]
		if _, err := rule.Check(); err != nil {
			return nil, fmt.Errorf("policy rule %d: %w", i+1, err)
		}
		p.rules = append(p.rules, p.compile(rule))
	}
	go p.secrets.known() // while the command starts; its first read waits for this
	return p, nil
}

// WatchesRead reports whether reading a file of this name or identity could be scored.
func (p *Policy) WatchesRead(name string, file event.FileID) bool {
	if p.secrets.watches(name, file) || p.guard.watches(name, file) {
		return true
	}
	for i := range p.rules {
		if p.rules[i].watches(name) {
			return true
		}
	}
	return false
}

// IsSecret reports whether the file at path holds secrets.
func (p *Policy) IsSecret(path string) bool {
	path = resolve(path)
	file, dir := identify(path)
	kind, _ := p.secrets.find(path, file)
	return !dir && kind != nil || p.guard.isKey(path, file)
}

// Event decides a system call.
func (p *Policy) Event(ev *event.Event, state *CallState) Verdict {
	a := &p.current
	*a = attempt{Event: *ev, state: state, memory: &p.memory}
	hadSecret := state.secret
	findings := p.judge(a)
	if len(findings) == 0 {
		return Verdict{Decision: chain.Decision{Action: chain.ActionAllow}, ReadSecret: a.readSecret}
	}
	// curl connects before it opens a form's file, so its connection is judged again.
	if state.secret && !hadSecret && state.connected == ev.Process && isDownloader(programName(ev.Process.Exe)) {
		again := attempt{Event: event.Event{Kind: event.Connect, Process: ev.Process, Address: state.address}, state: state, memory: &p.memory}
		findings = append(findings, slices.DeleteFunc(p.judge(&again), func(f Finding) bool { return f.Filter != leakFilter })...)
	}
	return Verdict{Decision: Decide(findings), Guard: slices.ContainsFunc(findings, isGuards), ReadSecret: a.readSecret}
}

func isGuards(finding Finding) bool { return finding.Filter == GuardFilter }

// Call decides a tool call from what it announces. It never sets Guard: the kernel's view is exact,
// and refuses the one system call instead of the whole tool call.
func (p *Policy) Call(call *event.Call, state *CallState) Verdict {
	for _, path := range slices.Concat(call.Reads, call.Writes) {
		state.declared = append(state.declared, resolve(path))
	}
	forecast := p.newForecast(state.declared)
	_ = forecast.call(call) // what cannot be parsed is still seen in the kernel
	findings := Strongest(forecast.findings)
	// The guard comes last, so that its refusals do not stand for what is let through.
	if i := slices.IndexFunc(findings, isGuards); i >= 0 {
		findings = slices.Concat(findings[:i], findings[i+1:], findings[i:i+1])
	}
	for i, finding := range findings {
		if finding.Subject.Path != "" {
			findings[i].Reason += ": " + finding.Subject.Path
		}
	}
	return Verdict{Decision: Decide(findings), ReadSecret: forecast.readSecret}
}

// Explain returns every finding that a tool call would have if the files that it names exist.
func (p *Policy) Explain(call *event.Call) ([]Finding, error) {
	forecast := p.newForecast(slices.Concat(call.Reads, call.Writes))
	forecast.assumeFiles = true
	err := forecast.call(call)
	return forecast.findings, err
}

// judge passes an attempt through the filters and the user's rules.
func (p *Policy) judge(a *attempt) []Finding {
	if !p.prepare(a) {
		return nil
	}
	var findings []Finding
	for i := range p.filters {
		if f := &p.filters[i]; f.kinds&(1<<a.Kind) != 0 {
			if reason := f.check(p, a); reason != "" {
				findings = append(findings, Finding{Filter: f.name, Score: f.score, Reason: reason, Subject: a.subject()})
			}
		}
	}
	findings = p.applyRules(a, findings)
	p.remember(a, findings)
	return findings
}

// prepare works out what several filters need. It reports whether there is anything to judge.
func (p *Policy) prepare(a *attempt) bool {
	switch a.Kind {
	case event.Exec:
		if a.Futile { // a miss in PATH
			return false
		}
		a.command = commandOf(&a.Program)
		if !a.announced {
			a.findPipes()
		}
	case event.Read:
		a.target = p.places.locate(a.Path)
	case event.Write:
		if !p.prepareChange(a) {
			return false
		}
	}
	if a.Kind == event.Read || a.Reads {
		a.opens = p.useOfSecret(a, &a.target, a.File)
	}
	return true
}

func (p *Policy) prepareChange(a *attempt) bool {
	switch a.Op {
	case chain.OpMkdir:
		if a.Futile { // as by mkdir -p
			return false
		}
	case chain.OpRename, chain.OpExchange, chain.OpLink:
		a.source = p.places.locateChange(a.From)
	case chain.OpCreate, chain.OpDelete, chain.OpSymlink:
	default: // these change the file under all its names
		if path := p.otherName(a.File); path != "" {
			a.target = p.places.locateChange(path)
			return true
		}
	}
	a.target = p.places.locateChange(a.Path)
	return !a.Private // a sandbox furnishing itself changes nothing of the user's
}

func (a *attempt) subject() Subject {
	switch a.Kind {
	case event.Exec:
		if len(a.pipeline) > 0 {
			return Subject{Argv: a.pipeline[0].argv()}
		}
		return Subject{Argv: a.command.argv()}
	case event.Connect:
		return Subject{Address: a.Address}
	case event.Control:
		return Subject{}
	}
	subject := Subject{Path: a.target.path, Program: commandOf(&a.Process.Program).name}
	if a.source.path != "" && !a.Truncate {
		subject.Path = a.source.path
	}
	return subject
}

// Strongest returns the highest finding of each filter, since a filter counts once in a decision.
func Strongest(findings []Finding) []Finding {
	var strongest []Finding
	for _, finding := range findings {
		i := slices.IndexFunc(strongest, func(f Finding) bool { return f.Filter == finding.Filter })
		if i < 0 {
			strongest = append(strongest, finding)
		} else if finding.Score > strongest[i].Score {
			strongest[i] = finding
		}
	}
	return strongest
}

// Decide adds up findings of different filters. One that a rule has silenced leaves no trace.
func Decide(findings []Finding) chain.Decision {
	decision := chain.Decision{Action: chain.ActionAllow}
	var reasons []string
	for _, finding := range findings {
		if finding.Score > 0 {
			decision.Score += finding.Score
			decision.Filters = append(decision.Filters, chain.FilterScore{Name: finding.Filter, Score: finding.Score})
			reasons = append(reasons, finding.Reason)
		}
	}
	decision.Reason = strings.Join(reasons, "; ")
	switch {
	case decision.Score > queueUpTo:
		decision.Action = chain.ActionDeny
	case decision.Score > allowUpTo:
		decision.Action = chain.ActionQueue
	}
	return decision
}
