package supervise

import (
	"maps"
	"slices"
	"strings"
	"time"

	"agentaudit/chain"
	"agentaudit/supervise/policy"
)

// A warning counts like events until its tool call or process ends, or one of these has passed.
const (
	quietTime   = 5 * time.Second // since the last event
	longestWait = time.Minute     // since the first
)

// warning is a line of supervisor.log that still counts events.
type warning struct {
	scope            *scope
	filters, reasons []string // of every event that brought a new filter
	first            *attempt // nil while only the tool call's own words are flagged
	decision         chain.Decision
	count, denied    int
	began, last      time.Time
	timer            *time.Timer
}

func (s *Session) warn(message string, attrs ...any) {
	s.summary.Warnings++
	s.config.Warnings.Warn(message, append([]any{"session", s.id}, attrs...)...)
}

// flag counts a decision towards its scope's warning, and reports whether that took a new one.
// Without an attempt, the decision is on the tool call itself.
func (s *Session) flag(sc *scope, a *attempt, decision chain.Decision) bool {
	if decision.Action == chain.ActionAllow || len(decision.Filters) == 0 {
		return false
	}
	if decision.Action == chain.ActionQueue && sc.questions[sc.topic(&decision)] != nil {
		return false // the question was the warning
	}
	w := sc.warnings[decision.Filters[0].Name]
	fresh := w == nil
	if fresh {
		w = &warning{scope: sc, decision: decision, began: time.Now()}
		w.timer = time.AfterFunc(quietTime, func() { s.flushIfDue(w) })
		s.pending[w] = true
		sc.join(w)
	}
	w.add(a, decision)
	return fresh
}

// add counts an event, and keeps the most telling one as the example.
func (w *warning) add(a *attempt, decision chain.Decision) {
	w.last = time.Now()
	known := len(w.filters)
	for _, filter := range decision.Filters {
		if !slices.Contains(w.filters, filter.Name) {
			w.filters = append(w.filters, filter.Name)
		}
	}
	if len(w.filters) > known {
		w.reasons = append(w.reasons, decision.Reason)
	}
	if a != nil && a.key != "argv" {
		if w.count++; refused(decision.Outcome) {
			w.denied++
		}
	}
	if ours, theirs := telling(w.first, &w.decision), telling(a, &decision); theirs > ours || theirs == ours && decision.Score > w.decision.Score {
		w.first, w.decision = a, decision
	}
}

// telling ranks examples. A call's words and a program's arguments only announce what later events
// do to real files, and what happened matters more than what was refused.
func telling(a *attempt, decision *chain.Decision) int {
	switch {
	case a == nil:
		return 0
	case a.key == "argv":
		return 1
	case refused(decision.Outcome):
		return 2
	}
	return 3
}

// join makes w the scope's warning for each of its filters that has none.
func (sc *scope) join(w *warning) {
	if sc.warnings == nil {
		sc.warnings = map[string]*warning{}
	}
	for i, filter := range w.decision.Filters {
		// Refused attacks on the log must not hide behind what else a call did.
		if sc.warnings[filter.Name] == nil && (i == 0 || filter.Name != policy.GuardFilter) {
			sc.warnings[filter.Name] = w
		}
	}
}

// warnHeld writes a question at once, since the user has to act on it.
func (s *Session) warnHeld(sc *scope, a *attempt, decision chain.Decision, id string) {
	w := warning{scope: sc}
	w.add(a, decision)
	s.warn("waiting for approval", append(w.attrs(), "id", id, "hint", "audit digest approve|deny "+id)...)
}

func (s *Session) flushIfDue(w *warning) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if left := min(quietTime-time.Since(w.last), longestWait-time.Since(w.began)); left > 0 && s.pending[w] {
		w.timer.Reset(left)
	} else {
		s.flush(w)
	}
}

func (s *Session) flush(w *warning) {
	if !s.pending[w] {
		return
	}
	delete(s.pending, w)
	w.timer.Stop()
	for key, held := range w.scope.warnings {
		if held == w {
			delete(w.scope.warnings, key)
		}
	}
	message := "flagged"
	if refused(w.decision.Outcome) {
		message = "denied"
	}
	s.warn(message, w.attrs()...)
}

func (s *Session) flushWarnings() {
	for _, w := range slices.SortedFunc(maps.Keys(s.pending), func(a, b *warning) int { return a.began.Compare(b.began) }) {
		s.flush(w)
	}
}

func (w *warning) attrs() []any {
	attrs := []any{"reason", w.decision.Reason, "filter", strings.Join(w.filters, ","), "score", w.decision.Score}
	if len(w.filters) > len(w.decision.Filters) {
		others := slices.DeleteFunc(slices.Clone(w.reasons), func(reason string) bool { return reason == w.decision.Reason })
		attrs = append(attrs, "also", strings.Join(others, "; "))
	}
	if w.count > 1 {
		attrs = append(attrs, "count", w.count)
	}
	if w.denied > 0 && w.denied < w.count {
		attrs = append(attrs, "denied", w.denied)
	}
	if a := w.first; a != nil && a.pid != 0 {
		attrs = append(attrs, a.key, a.subject, "program", a.actor, "pid", a.pid)
	}
	return append(attrs, w.scope.attrs()...)
}

func (sc *scope) attrs() []any {
	if sc.callID == "" {
		return nil
	}
	return []any{"tool", sc.tool, "input", sc.summary, "call", sc.callID}
}
