package supervise

import (
	"slices"
	"time"

	"agentaudit/chain"
	"agentaudit/supervise/event"
)

// A call starts again as soon as its signal's handler has returned.
const (
	restartWindow = time.Second
	mostBetween   = 64 // changes by other threads
)

// change is all that a call has in common with its own restart.
type change struct {
	thread     int
	op         chain.FileOp
	path, from string
	file       event.FileID
	futile     bool
	score      float64
	outcome    chain.Outcome
}

type timedChange struct {
	change
	at time.Time
}

// recentChanges tells a call that a signal has restarted from a new one. Before Linux 6.18 the kernel
// may drop our answer when a signal comes, and ask again.
type recentChanges []timedChange

// add reports whether the thread's last change was the very same, and nothing has touched its path since.
func (r *recentChanges) add(ev *event.Event, decision *chain.Decision) (restarted bool) {
	next := timedChange{change{ev.Thread, ev.Op, ev.Path, ev.From, ev.File, ev.Fails(), decision.Score, decision.Outcome}, time.Now()}
	for _, last := range slices.Backward(*r) {
		if last.thread == next.thread || chain.Within(next.path, last.path) || last.op.Moves() && chain.Within(next.path, last.from) {
			restarted = last.change == next.change && next.at.Sub(last.at) < restartWindow
			break
		}
	}
	if len(*r) == 2*mostBetween {
		*r = slices.Delete(*r, 0, mostBetween)
	}
	*r = append(*r, next)
	return restarted
}
