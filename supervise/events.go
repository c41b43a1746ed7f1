package supervise

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"agentaudit/chain"
	"agentaudit/supervise/event"
	"agentaudit/supervise/policy"
	"agentaudit/supervise/trace"
)

// handle decides and records one event from the kernel.
func (s *Session) handle(ev *event.Event) trace.Verdict {
	callID, hidden := s.tracker.Observe(ev)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch ev.Kind {
	case event.Exit:
		s.exited(ev, callID, hidden)
		return trace.Verdict{}
	case event.Blind:
		return s.blind(ev, callID)
	}
	sc := s.scopeOf(callID, ev.Process)
	verdict := s.judge(ev, sc, hidden)
	if len(verdict.Filters) > 0 {
		return s.carryOut(ev, sc, verdict)
	}
	s.notePrivilege(ev, sc)
	if !hidden && !ev.Fails() && s.keeps(ev.Kind) && !s.isRepeat(ev, callID, &verdict.Decision) {
		s.write(s.attemptOf(ev, sc, s.project), chain.Scored{}) // most records are these, so they are kept short
	}
	return trace.Verdict{}
}

// offlineFilter names the decisions that --offline makes.
const offlineFilter = "offline"

func (s *Session) judge(ev *event.Event, sc *scope, hidden bool) policy.Verdict {
	verdict := s.policy.Event(ev, &sc.state)
	sc.readSecret = sc.readSecret || verdict.ReadSecret
	if ev.Outward && !hidden {
		const score = 10
		verdict.Filters = slices.Insert(slices.Clone(verdict.Filters), 0, chain.FilterScore{Name: offlineFilter, Score: score})
		verdict.Score += score
		verdict.Action, verdict.Reason, verdict.Guard = chain.ActionDeny, "the session is offline", true
	}
	// No program starts for a call that is held or refused. There may have been no hook to stop it,
	// and after one refusal execvp tries the next folder of PATH.
	if ev.Kind == event.Exec && sc.declared.Score > verdict.Score && !verdict.Guard {
		if outcome := s.outcome(sc, &sc.declared); outcome == "" || refused(outcome) {
			return sc.declared
		}
	}
	return verdict
}

func (s *Session) keeps(kind event.Kind) bool {
	switch level := s.config.Completeness; kind {
	case event.Exec, event.Exit:
		return level != Decisions
	case event.Write, event.Connect:
		return level == IO || level == All
	default:
		return level == All && kind == event.Read
	}
}

// carryOut acts on a scored event.
func (s *Session) carryOut(ev *event.Event, sc *scope, verdict policy.Verdict) trace.Verdict {
	decision := s.stored(verdict.Decision)
	errno := syscall.EACCES
	if ev.Outward {
		errno = syscall.ENETUNREACH
	} else if ev.Kind == event.Control {
		errno = syscall.EPERM
	}
	if decision.Outcome = s.outcome(sc, &verdict); decision.Outcome == "" {
		held := *ev
		held.Futile, held.Barred = false, false // what is in its way may be gone by the answer
		a := s.attemptOf(&held, sc, "")
		later := make(chan trace.Verdict, 1)
		s.hold(sc, a, decision, func(outcome chain.Outcome, warned bool) {
			decision.Outcome = outcome
			s.write(a, chain.Scored{ArgsHash: a.hash(), Decision: &decision, Warned: warned})
			later <- sc.conclude(a, decision, errno)
		})
		return trace.Verdict{Later: later}
	}
	a := s.attemptOf(ev, sc, "")
	if !refused(decision.Outcome) {
		s.notePrivilege(ev, sc)
	}
	if !s.isRepeat(ev, sc.callID, &decision) {
		// An offline agent keeps trying the same few addresses.
		warned := (!ev.Outward || s.firstTime("offline "+a.subject)) && s.flag(sc, a, decision)
		s.write(a, chain.Scored{ArgsHash: a.hash(), Decision: &decision, Warned: warned})
	}
	return sc.conclude(a, decision, errno)
}

// conclude turns a final decision into the kernel's answer.
func (sc *scope) conclude(a *attempt, decision chain.Decision, errno syscall.Errno) trace.Verdict {
	sc.note(decision)
	if !refused(decision.Outcome) {
		return trace.Verdict{}
	}
	if sc.refusal != "" {
		return trace.Verdict{Errno: errno} // once is enough for a call that goes on trying
	}
	sc.refusal = denial(fmt.Sprintf("%q", a.summary), &decision)
	return trace.Verdict{Errno: errno, Message: sc.refusal}
}

func (s *Session) write(a *attempt, scored chain.Scored) {
	detail := a.detail(scored)
	if scored.Decision == nil || !refused(scored.Decision.Outcome) {
		switch detail := detail.(type) {
		case chain.Process:
			s.summary.Processes++
		case chain.FileWrite:
			if !detail.Futile {
				s.summary.FileChanges++
			}
		}
	}
	s.record(a.actor, a.summary, detail)
}

func (s *Session) exited(ev *event.Event, callID string, hidden bool) {
	process := ev.Process
	if sc := s.scopes.processes[process]; sc != nil {
		s.closeScope(sc)
		delete(s.scopes.processes, process)
	}
	if !hidden && !process.Forked && s.keeps(event.Exit) {
		s.record(s.actor(&process.Program), describe(ev.Status), chain.ProcessExit{
			Origin: chain.Origin{PID: process.PID, ToolCallID: s.text(callID)},
			Status: ev.Status, DurationMS: time.Since(process.Started).Milliseconds(),
		})
	}
}

// blind makes a gap for each program, not each process: a browser starts hundreds alike.
func (s *Session) blind(ev *event.Event, callID string) trace.Verdict {
	s.gap(chain.Gap{
		Reason: s.actor(&ev.Process.Program) + " is not fully seen: " + ev.Reason,
		PID:    ev.Process.PID, ToolCallID: s.text(callID),
	})
	switch {
	case ev.Changes && s.config.Enforce:
		return trace.Verdict{Errno: syscall.EACCES}
	case ev.Outward:
		return trace.Verdict{Errno: syscall.ENETUNREACH}
	}
	return trace.Verdict{}
}

// notePrivilege explains why sudo and its like are about to fail.
func (s *Session) notePrivilege(ev *event.Event, sc *scope) {
	if !ev.Gains || !trace.BlocksPrivilege() || worksWithoutPrivilege(ev.Program.Name()) || !s.firstTime("privilege "+ev.Program.Exe) {
		return
	}
	s.warn("a program cannot gain its privilege here", append(sc.attrs(),
		"pid", ev.Process.PID, "path", s.text(ev.Program.Exe),
		"reason", "tracing without root needs no_new_privs, which turns off setuid, setgid and file capabilities",
		"hint", "run it outside the session, or start the session with audit exec --no-trace")...)
}

// worksWithoutPrivilege knows the programs that ordinary work starts and that do not miss it: it
// only keeps debuggers out of ssh-agent, and lists a terminal in utmp. ping has ICMP sockets.
func worksWithoutPrivilege(name string) bool {
	return name == "ssh-agent" || name == "utempter" || name == "ping"
}
