package agent

import "github.com/go-json-experiment/json/jsontext"

// toolHook is a hook's report in Claude Code's form, which Codex and Gemini CLI have taken over.
type toolHook struct {
	Event           string         `json:"hook_event_name"`
	SessionID       string         `json:"session_id"`
	Transcript      string         `json:"transcript_path"`
	AgentID         string         `json:"agent_id"`
	AgentTranscript string         `json:"agent_transcript_path"`
	Cwd             string         `json:"cwd"`
	ToolName        string         `json:"tool_name"`
	ToolUseID       string         `json:"tool_use_id"`
	ToolInput       jsontext.Value `json:"tool_input"`
	ToolResponse    jsontext.Value `json:"tool_response"`
	Error           string         `json:"error"`
	DurationMS      float64        `json:"duration_ms"`
}

func (h *toolHook) request() request {
	return request{id: h.ToolUseID, tool: h.ToolName, cwd: h.Cwd, input: h.ToolInput}
}

// followNamed follows a hook's transcripts.
func (r *run) followNamed(h *toolHook) {
	r.follow(h.Transcript, h.Event == "SessionStart")
	r.follow(h.AgentTranscript, false)
}

// beforeTool takes the hooks that come before a tool runs, which Claude Code and Codex send alike.
func (r *run) beforeTool(h *toolHook) outcome {
	out := outcome{event: h.Event}
	switch h.Event {
	case "PreToolUse":
		out.starts = r.start(h.request())
	case "PermissionRequest":
		r.askAbout(h.request())
	}
	return out
}

// hookAnswer is a hook's output in Claude Code's form.
type hookAnswer struct {
	Specific struct {
		Event    string `json:"hookEventName"`
		Decision string `json:"permissionDecision,omitzero"`
		Reason   string `json:"permissionDecisionReason,omitzero"`
		Context  string `json:"additionalContext,omitzero"`
	} `json:"hookSpecificOutput"`
}

// answerHook never says "allow": that would skip the agent's own question to its user.
func answerHook(out outcome) (a hookAnswer) {
	a.Specific.Event, a.Specific.Context = out.event, out.note
	if out.denial != "" {
		a.Specific.Decision, a.Specific.Reason = "deny", out.denial
	}
	return a
}
