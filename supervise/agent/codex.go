package agent

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"agentaudit/chain"
	"agentaudit/supervise/event"
)

var codexProfile = profile{
	name: "codex",
	pkg:  "@openai/codex",
	grammar: grammar{
		valued: "-c --config --enable --disable -i --image -m --model --local-provider -p --profile -s --sandbox -C --cd " +
			"--add-dir -a --ask-for-approval --output-schema --color -o --output-last-message --base --commit --remote --env",
		commands: "exec e review resume fork app-server mcp-server debug",
		passive: "-V --version -h --help help login logout mcp plugin completion update doctor sandbox archive unarchive " +
			"delete migrate-rollouts migrate-nfs-db features exec-server apply",
		remote: "--remote --cloud cloud agents queue remote-control",
	},
	tools: toolKinds{
		shell: "Bash",
		read:  "view_image",
		patch: "apply_patch",
		// In code mode, exec runs a script that makes the real calls, and each of those is reported too.
		talk: "exec wait spawn_agent send_input send_message followup_task wait_agent close_agent resume_agent list_agents " +
			"interrupt_agent spawn_agents_on_csv update_plan request_user_input create_goal update_goal get_goal",
	},
	callID:       "CODEX_TOOL_CALL_ID",
	silenced:     "--disable hooks, a -c hooks setting, allow_managed_hooks_only or a newer version",
	harmless:     "features list",
	shellCommand: codexCommand,
	adapter:      func(r *run) adapter { return &codex{run: r, reviewer: chain.ByUser, provider: "openai"} },
}

// codexCommand finds CMD in a script that loads the user's shell settings and ends with `exec bash -c CMD`.
// The script is the last argument, also of the sandbox.
func codexCommand(program *event.Program, callID string) (command string, ok bool) {
	if callID == "" || len(program.Argv) == 0 {
		return "", false
	}
	command = program.Argv[len(program.Argv)-1]
	if last := strings.Index(command, "\nexec "); last >= 0 && strings.Contains(command[:last], "__CODEX_SNAPSHOT") {
		simpleCommands(command[last:], func(found, _ simpleCommand) {
			if at := scriptAt(found.argv[1:]); found.argv[0] == "exec" && at > 0 {
				command = found.argv[1+at]
			}
		})
	}
	return command, true
}

// codex takes tool calls from hooks, their exit status from the kernel, and the rest from the transcript.
// Side requests, such as for a title, are only in its telemetry.
type codex struct {
	*run
	reviewer chain.Authority // who answers its questions
	provider string          // of the latest conversation
	unhooked bool            // no hook follows a shell command
	lead     recent[int]     // by thread and tokens: how many more requests the transcript has told of than telemetry
}

// codexHook is one of our hooks. Codex knows its event by two names.
type codexHook struct {
	event, key string
	matcher    string // of the tools that it runs for, if not all
	timeout    int
}

// hooks returns as few as will do: Codex forks itself and starts a shell for each, while the model waits.
func (a *codex) hooks() []codexHook {
	hooks := []codexHook{
		{"SessionStart", "session_start", "", hookSeconds},
		{"PreToolUse", "pre_tool_use", "", hookSeconds},
		{"PermissionRequest", "permission_request", "", hookSeconds},
		{"SubagentStop", "subagent_stop", "", hookSeconds},
	}
	after := codexHook{"PostToolUse", "post_tool_use", "", hookSeconds}
	if !a.line.has("exec") && !a.line.has("e") {
		// The only hook of a run without a prompt. Codex allows it no more time.
		return append(hooks, after, codexHook{"SessionEnd", "session_end", "", 3})
	}
	// The transcript tells how a command ended, and unless the session is confined there is no note to add.
	if a.unhooked = !a.line.has("--ephemeral") && !a.line.has("review") && !a.tracker.config.Confined; a.unhooked {
		after.matcher = "^[^B]" // all but Bash; its patterns cannot say not
	}
	return append(hooks, after)
}

// setUp uses flags, which also keep the tools out of the server that Codex would otherwise share
// between terminals. Codex runs a hook only if its hash is on record, so the flags record ours.
func (a *codex) setUp() error {
	var flags, trusted []string
	command := encode(a.hookLine) // a JSON string is a TOML string too
	for _, h := range a.hooks() {
		var inTOML, inJSON string
		if h.matcher != "" {
			inTOML, inJSON = fmt.Sprintf(`,matcher=%q`, h.matcher), fmt.Sprintf(`,"matcher":%q`, h.matcher)
		}
		flags = append(flags, "-c", fmt.Sprintf(`hooks.%s=[{hooks=[{type="command",command=%s,timeout=%d}]%s}]`, h.event, command, h.timeout, inTOML))
		identity := fmt.Appendf(nil, `{"event_name":%q,"hooks":[{"async":false,"command":%s,"timeout":%d,"type":"command"}]%s}`, h.key, command, h.timeout, inJSON)
		trusted = append(trusted, fmt.Sprintf(`"/<session-flags>/config.toml:%s:0:0"={trusted_hash="sha256:%x"}`, h.key, sha256.Sum256(identity)))
	}
	flags = append(flags, "-c", "hooks.state={"+strings.Join(trusted, ",")+"}")
	if !a.hasTelemetry() {
		if url, err := a.receiveLogs(a.logged, contents(a.home()+"/.env")); err == nil {
			flags = append(flags, "-c", fmt.Sprintf(`otel.exporter={otlp-http={endpoint=%q,protocol="json"}}`, url))
		}
	}
	return a.addFlags(flags...)
}

func (a *codex) home() string { return cmp.Or(a.getenv("CODEX_HOME"), a.getenv("HOME")+"/.codex") }

// hasTelemetry reports whether the user's flags or settings say anything of telemetry.
func (a *codex) hasTelemetry() bool {
	settings := [][]byte{[]byte(strings.Join(a.Argv, " "))}
	for _, folder := range []string{a.home(), "/etc/codex"} {
		entries, _ := os.ReadDir(folder)
		for _, entry := range entries {
			if strings.HasSuffix(entry.Name(), ".toml") {
				settings = append(settings, contents(folder+"/"+entry.Name())...)
			}
		}
	}
	return slices.ContainsFunc(settings, regexp.MustCompile(`(\b|-c)otel\b`).Match)
}

// logged takes one record of the telemetry.
func (a *codex) logged(record attributes) {
	used := codexUsage{
		Input: record.count("input_token_count"), CacheRead: record.count("cached_token_count"),
		CacheWrite: record.count("cache_write_token_count"), Output: record.count("output_token_count"),
	}
	if record["event.kind"] == "response.completed" && used.Output > 0 { // each comes once more, without counts
		a.tally(fromTelemetry, record["conversation.id"], record["model"], a.provider, used)
	}
}

// The sources of usage, as steps of codex.lead.
const (
	fromTranscript = 1
	fromTelemetry  = -1
)

// tally counts a request unless the other source has. Telemetry gives no request's id.
func (a *codex) tally(source int, thread, model, provider string, used codexUsage) {
	key := fmt.Sprint(thread, used.Input, used.Output)
	lead := a.lead.get(key)
	if a.lead.put(key, lead+source); lead*source >= 0 {
		a.count("", chain.LLM{
			Provider: provider, Model: model, OutputTokens: used.Output,
			InputTokens: max(0, used.Input-used.CacheRead-used.CacheWrite), CacheReadTokens: used.CacheRead, CacheWriteTokens: used.CacheWrite,
		})
	}
}

type codexUsage struct {
	Input      int64 `json:"input_tokens"`
	CacheRead  int64 `json:"cached_input_tokens"`
	CacheWrite int64 `json:"cache_write_input_tokens"`
	Output     int64 `json:"output_tokens"`
}

func (a *codex) catchUp(payload jsontext.Value) {
	h := decode[toolHook](payload)
	a.followNamed(&h)
}

func (a *codex) report(payload jsontext.Value) (outcome, error) {
	h := decode[toolHook](payload)
	out := a.beforeTool(&h)
	if a.unhooked && h.Transcript == "" && out.starts != nil && out.starts.kind == kindShell {
		a.tracker.sink.Gap("codex keeps no transcript of a conversation, so the output of its commands is not recorded")
	}
	if h.Event == "PostToolUse" {
		c := a.plan(h.request())
		a.conclude(c, true, a.reviewer)
		res := result{output: text(h.ToolResponse), failed: decode[map[string]bool](h.ToolResponse)["isError"]}
		if c.exit != nil {
			res.failed = failed(*c.exit)
		} else if c.kind == kindShell && c.stage != ended && h.Transcript != "" {
			return out, nil // the transcript will tell how it exited
		}
		out.note = a.end(c, res)
	}
	return out, nil
}

func (a *codex) answer(out outcome) any { return answerHook(out) }

// codexEntry is a line of the transcript.
type codexEntry struct {
	Timestamp time.Time `json:"timestamp"`
	Type      string    `json:"type"`
	Payload   struct {
		Type     string `json:"type"`
		Provider string `json:"model_provider"`
		Reviewer string `json:"approvals_reviewer"`

		ID        string         `json:"id"`
		CallID    string         `json:"call_id"`
		Namespace string         `json:"namespace"`
		Name      string         `json:"name"`
		Arguments jsontext.Value `json:"arguments"`
		Input     jsontext.Value `json:"input"`
		Action    jsontext.Value `json:"action"`
		Output    jsontext.Value `json:"output"`
		Item      struct {
			Type   string `json:"type"`
			ID     string `json:"id"`
			Status string `json:"status"`
			Output string `json:"aggregated_output"`
			Stderr string `json:"stderr"`
		} `json:"item"`

		ThreadID   string     `json:"thread_id"`
		ResponseID string     `json:"response_id"`
		Model      string     `json:"model"`
		Usage      codexUsage `json:"usage"`
	} `json:"payload"`
}

func (a *codex) entry(from *transcript, line jsontext.Value) {
	e := decode[codexEntry](line)
	p := &e.Payload
	if e.Type == "session_meta" {
		from.provider = cmp.Or(p.Provider, a.provider)
		a.provider = from.provider
	}
	if a.isOld(e.Timestamp) {
		return
	}
	switch cmp.Or(p.Type, e.Type) {
	case "turn_context":
		if a.reviewer = chain.ByAgent; p.Reviewer == "user" || p.Reviewer == "" {
			a.reviewer = chain.ByUser
		}
	case "token_usage_record":
		isOwn := strings.Contains(from.path, p.ThreadID) // else copied from the thread that it forks
		if isOwn && a.isUncounted(p.ResponseID) {
			a.tally(fromTranscript, p.ThreadID, p.Model, cmp.Or(from.provider, a.provider), p.Usage)
		}
	case "function_call", "custom_tool_call":
		a.plan(e.request())
	case "tool_search_call":
		a.end(a.plan(request{id: p.CallID, tool: "tool_search", input: p.Arguments}), result{})
	case "web_search_call":
		a.end(a.plan(request{id: p.ID, tool: "web_search", input: p.Action}), result{})
	case "item_completed":
		if words("CommandExecution FileChange").has(p.Item.Type) {
			c := a.find(p.Item.ID)
			a.conclude(c, p.Item.Status != "declined", a.reviewer)
			a.end(c, result{output: cmp.Or(p.Item.Output, p.Item.Stderr), failed: p.Item.Status != "completed"})
		}
	case "function_call_output", "custom_tool_call_output":
		a.returned(a.find(p.CallID), text(p.Output))
	}
}

// request names a call as its hooks do.
func (e *codexEntry) request() request {
	p := &e.Payload
	q := request{id: p.CallID, tool: p.Name, input: p.Input}
	if p.Arguments != nil {
		q.input = jsontext.Value(text(p.Arguments))
	}
	switch {
	case p.Name == "exec_command":
		q.tool, q.input = "Bash", encode(map[string]string{"command": decode[map[string]string](q.input)["cmd"]})
	case p.Name == "apply_patch":
		q.input = encode(map[string]jsontext.Value{"command": p.Input})
	case strings.HasPrefix(p.Namespace, "mcp__"):
		q.tool = strings.TrimSuffix(p.Namespace, "__") + "__" + p.Name
	}
	return q
}

// returned takes what the model was told of a call. No field says whether it failed, but a call that
// hooks know of and that gets here without PostToolUse did.
func (a *codex) returned(c *call, output string) {
	header, _, _ := strings.Cut(output, "\nOutput:")
	if c == nil || c.kind == kindShell && strings.Contains(header, "Process running with session ID") {
		return
	}
	a.conclude(c, c.exit != nil || c.leader != nil, a.reviewer)
	a.end(c, result{output: output, failed: c.stage == started && !strings.Contains(header, "Process exited with code 0") || c.kind == kindShell && c.stage == planned})
}
