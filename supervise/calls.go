package supervise

import (
	"cmp"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"agentaudit/chain"
	"agentaudit/supervise/event"
)

// The methods in this file make a session an [agent.Sink].

// CallStarted scores what a tool call says that it will do.
func (s *Session) CallStarted(call *event.Call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sc := s.callScope(call.ID)
	sc.tool, sc.summary = s.text(call.Tool), shorten(s.text(call.Summary))
	if s.config.HashesOnly {
		sc.summary = sc.tool
	}
	s.record(sc.tool, sc.summary, chain.ToolStart{ToolName: sc.tool, ToolCallID: sc.callID})

	sc.declared = s.policy.Call(call, &sc.state)
	sc.readSecret = sc.readSecret || sc.declared.ReadSecret
	// Until a hook or the kernel lets us stop it, the call is only seen.
	decision := s.stored(sc.declared.Decision)
	decision.Action, decision.Outcome = cmp.Or(decision.Action, chain.ActionAllow), unenforced(decision.Action)
	sc.note(decision)
	if decision.Outcome = s.outcome(sc, &sc.declared); decision.Outcome != "" {
		sc.warned = s.flag(sc, nil, decision)
	} else {
		sc.input, _ = s.input(call)
	}
}

// Authorize carries out the decision on a started call. It may wait for the user.
func (s *Session) Authorize(callID string) string {
	result := make(chan chain.Decision, 1)
	s.authorize(callID, result)
	if decision := <-result; refused(decision.Outcome) {
		return denial("this tool call", &decision)
	}
	return ""
}

func (s *Session) authorize(callID string, result chan<- chain.Decision) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sc := s.callScope(callID)
	decision := s.stored(sc.declared.Decision)
	conclude := func(outcome chain.Outcome, asked bool) {
		decision.Outcome, sc.warned = outcome, sc.warned || asked
		if len(decision.Filters) > 0 {
			sc.note(decision)
		}
		result <- decision
	}
	outcome := s.outcome(sc, &sc.declared)
	if outcome == "" {
		s.hold(sc, &attempt{actor: sc.tool, summary: sc.summary, detail: func(scored chain.Scored) chain.Detail {
			return chain.Tool{ToolName: sc.tool, ToolCallID: sc.callID, Input: sc.input, Scored: scored}
		}}, decision, conclude)
		return
	}
	conclude(outcome, false)
	if refused(outcome) {
		s.record(chain.Self, "deny: "+sc.summary, chain.Permission{
			Answer: chain.AnswerDeny, By: chain.ByPolicy, ToolName: sc.tool, ToolCallID: sc.callID, Reason: decision.Reason,
		})
	}
}

// input returns a call's input as it is stored, and the hash of its masked form.
func (s *Session) input(call *event.Call) (jsontext.Value, string) {
	input := s.masker.JSON(call.Input).Clone()
	_ = input.Canonicalize() // the masker's result always can be
	hash := chain.Digest(input)
	if s.config.HashesOnly {
		input = fmt.Appendf(nil, `{"sha256":%q}`, hash)
	}
	return input, hash
}

// CallEnded records a tool call, under the gravest decision on it or on anything that it did.
func (s *Session) CallEnded(call *event.Call) string {
	input, hash := s.input(call)
	snippet := chain.Text(s.masker.Snippet(call.Output))
	s.mu.Lock()
	defer s.mu.Unlock()
	sc := s.callScope(call.ID)
	s.closeScope(sc)
	decision := sc.worst
	detail := chain.Tool{
		ToolName: sc.tool, ToolCallID: sc.callID, Input: input, IsError: call.IsError, DurationMS: call.Duration.Milliseconds(),
		Scored: chain.Scored{ArgsHash: hash, Decision: &decision, Warned: sc.warned},
	}
	switch {
	case sc.readSecret:
	case s.config.HashesOnly:
		detail.OutputHash = chain.Digest([]byte(snippet))
	default:
		detail.OutputSnippet = snippet
	}
	sc.input = nil
	s.summary.ToolCalls++
	s.record(sc.tool, sc.summary, detail)
	return sc.refusal
}

// Permission records a question or answer of the agent's own.
func (s *Session) Permission(p chain.Permission) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p.ToolName, p.Reason = s.text(p.ToolName), s.text(p.Reason)
	subject := p.ToolName
	if p.ToolCallID != "" {
		sc := s.callScope(p.ToolCallID)
		p.ToolCallID, subject = sc.callID, cmp.Or(sc.summary, subject)
	}
	s.record(cmp.Or(p.ToolName, string(p.By)), string(p.Answer)+": "+subject, p)
}

// Usage records a model request.
func (s *Session) Usage(usage chain.LLM) {
	s.mu.Lock()
	defer s.mu.Unlock()
	usage.Provider, usage.Model = s.text(usage.Provider), s.text(usage.Model)
	summary := fmt.Sprintf("%s: %d tokens in, %d out", usage.Model, usage.InputTokens+usage.CacheReadTokens+usage.CacheWriteTokens, usage.OutputTokens)
	s.record(cmp.Or(usage.Provider, "unknown"), summary, usage)
}

// Gap records and warns that something is not seen, once for each reason.
func (s *Session) Gap(reason string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gap(chain.Gap{Reason: s.text(reason)})
}

// Hint warns once.
func (s *Session) Hint(message string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.firstTime("hint " + message) {
		s.warn(s.text(message))
	}
}
