package supervise

import (
	"time"

	"agentaudit/chain"
	"agentaudit/supervise/approval"
	"agentaudit/supervise/policy"
)

// question is a call held for the user. Whatever else its scope does meanwhile waits on the same answer.
type question struct {
	id      string
	outcome chain.Outcome // empty while it waits
	waiting []func(chain.Outcome)
}

func refused(outcome chain.Outcome) bool {
	return outcome == chain.OutcomeDenied || outcome == chain.OutcomeTimedOut
}

// stored returns a decision that is fit to store.
func (s *Session) stored(decision chain.Decision) chain.Decision {
	decision.Reason = s.text(decision.Reason)
	return decision
}

// unenforced is the outcome of a call that nothing stops.
func unenforced(action chain.Action) chain.Outcome {
	if action == chain.ActionQueue || action == chain.ActionDeny {
		return chain.OutcomeObserved
	}
	return chain.OutcomeAllowed
}

// outcome says what happens to a call, or nothing if that is up to the user.
func (s *Session) outcome(sc *scope, verdict *policy.Verdict) chain.Outcome {
	switch seen := unenforced(verdict.Action); {
	case verdict.Guard:
		return chain.OutcomeDenied
	case seen == chain.OutcomeAllowed || !s.config.Enforce:
		return seen
	case verdict.Action == chain.ActionDeny:
		return chain.OutcomeDenied
	}
	if q := sc.questions[sc.topic(&verdict.Decision)]; q != nil {
		return q.outcome
	}
	return ""
}

// hold asks the user, unless the scope already has, and calls then with the lock held.
func (s *Session) hold(sc *scope, a *attempt, decision chain.Decision, then func(outcome chain.Outcome, asked bool)) {
	topic := sc.topic(&decision)
	q, asked := sc.questions[topic]
	if !asked {
		q = s.ask(sc, a, decision)
		if sc.questions == nil {
			sc.questions = map[string]*question{}
		}
		sc.questions[topic] = q
	}
	q.waiting = append(q.waiting, func(outcome chain.Outcome) { then(outcome, !asked) })
}

func (s *Session) ask(sc *scope, a *attempt, decision chain.Decision) *question {
	// Should this fail, so will the record itself, which makes a gap.
	held, _ := chain.New(time.Now(), a.actor, a.summary, a.detail(chain.Scored{Decision: &decision}))
	id, answers := s.approvals.Ask(approval.Question{Tool: sc.tool, ToolCallID: sc.callID, Call: sc.summary, Attempt: held, Decision: decision})
	q := &question{id: id}
	permission := chain.Permission{
		Answer: chain.AnswerAsk, By: chain.ByPolicy, ToolName: sc.tool, ToolCallID: sc.callID, QuestionID: id, Reason: decision.Reason,
	}
	s.record(chain.Self, "ask: "+a.summary, permission)
	s.warnHeld(sc, a, decision, id)
	s.asking.Go(func() {
		answer := <-answers
		s.mu.Lock()
		defer s.mu.Unlock()
		permission.Answer, permission.By, q.outcome = chain.AnswerDeny, answer.By, chain.OutcomeDenied
		switch {
		case answer.Allow:
			permission.Answer, q.outcome = chain.AnswerAllow, chain.OutcomeApproved
		case answer.By == chain.ByTimeout:
			q.outcome = chain.OutcomeTimedOut
		case answer.Err != nil:
			s.warn("a call was denied because it could not be queued", "reason", answer.Err)
		}
		s.record(chain.Self, string(permission.Answer)+": "+a.summary, permission)
		for _, then := range q.waiting {
			then(q.outcome)
		}
		q.waiting = nil
	})
	return q
}

// denial tells the agent why something was refused.
func denial(what string, decision *chain.Decision) string {
	why := ""
	if decision.Outcome == chain.OutcomeTimedOut {
		why = " (the user did not approve it in time)"
	} else if decision.Action == chain.ActionQueue {
		why = " (the user did not approve it)"
	}
	return "audit: denied " + what + ": " + decision.Reason + why
}
