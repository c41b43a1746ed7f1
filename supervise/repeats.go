package supervise

import (
	"slices"
	"time"

	"agentaudit/chain"
	"agentaudit/supervise/event"
)

// repeatWindow bounds folding outside tool calls, where a process may go on all day.
const repeatWindow = time.Minute

type repeatKey struct {
	process *event.Process
	kind    event.Kind
	subject string
	fails   bool // an attempt that works is no repeat of one that did not
}

// repeat is what has been recorded of one process and one path or address.
type repeat struct {
	callID  string
	since   time.Time
	ops     []chain.FileOp
	score   float64
	outcome chain.Outcome
}

// isRepeat reports whether an event adds nothing to an earlier record: the same process doing the
// same again within one tool call. Whatever makes or removes a name is news, unless it is the same call.
func (s *Session) isRepeat(ev *event.Event, callID string, decision *chain.Decision) bool {
	if ev.Kind == event.Exec || ev.Kind == event.Control {
		return false
	}
	if ev.Kind == event.Write && s.recent.add(ev, decision) {
		return true
	}
	key := repeatKey{ev.Process, ev.Kind, ev.Path + ev.Address, ev.Fails()}
	fresh := repeat{callID: callID, since: time.Now(), score: decision.Score, outcome: decision.Outcome}
	switch ev.Op {
	case chain.OpDelete, chain.OpRename, chain.OpExchange, chain.OpLink:
		s.repeats.remove(key)
		if ev.Op == chain.OpExchange || ev.Op == chain.OpRename && ev.Dir {
			s.repeats = memo[repeatKey, repeat]{} // any number of paths now mean other files
		}
		return false
	case chain.OpCreate, chain.OpMkdir, chain.OpSymlink:
		// Filling and stamping a new file is part of making it.
		fresh.ops = []chain.FileOp{chain.OpModify, chain.OpTouch, chain.OpChown}
		s.repeats.put(key, fresh)
		return false
	}
	last, ok := s.repeats.get(key)
	if !ok || last.callID != callID || decision.Score > last.score || decision.Outcome != last.outcome ||
		callID == "" && time.Since(last.since) > repeatWindow {
		last = fresh
	}
	if slices.Contains(last.ops, ev.Op) {
		return true
	}
	last.ops = append(last.ops, ev.Op)
	s.repeats.put(key, last)
	return false
}
