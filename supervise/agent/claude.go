package agent

import (
	"bytes"
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"agentaudit/chain"
	"agentaudit/supervise/event"
)

var claudeProfile = profile{
	name: "claude",
	pkg:  "@anthropic-ai/claude-code",
	grammar: grammar{
		valued: "--model --fallback-model --permission-mode --add-dir --agent --allowedTools --allowed-tools --disallowedTools " +
			"--disallowed-tools --tools --effort --input-format --output-format --max-budget-usd --max-turns --plugin-dir " +
			"--setting-sources --session-id --debug-file --system-prompt-file --append-system-prompt-file",
		passive: "-v --version -h --help accept-program auth auto-mode config doctor gateway import install logs mcp " +
			"plugin plugins purge rm setup-token stop kill update upgrade",
		remote: "--bg --background --cloud --desktop --environment agents attach respawn ultrareview",
	},
	tools: toolKinds{
		shell:  "Bash Monitor",
		read:   "Read ReadMcpResourceTool",
		write:  "Write Edit MultiEdit NotebookEdit",
		search: "Grep Glob",
		fetch:  "WebFetch WebSearch",
		talk: "Agent Task TaskCreate TaskUpdate TaskOutput TaskGet TaskList TodoWrite SendMessage SendUserMessage Skill Workflow " +
			"ExitPlanMode AskUserQuestion ScheduleWakeup ReportFindings StructuredOutput PushNotification",
	},
	temp:         "*.tmp.[0-9]*.[0-9a-f]*",
	silenced:     "--bare, --safe-mode, disableAllHooks, allowManagedHooksOnly or a newer version",
	harmless:     "plugin list --json",
	shellCommand: claudeCommand,
	adapter:      func(r *run) adapter { return &claude{run: r} },
}

// claudeCommand finds CMD in `… && eval 'CMD' < /dev/null && pwd -P >| …`, also inside the sandbox's own shell.
func claudeCommand(program *event.Program, _ string) (command string, ok bool) {
	const mark = "pwd -P"
	script, _ := shellScript(program)
	var search func(script string)
	search = func(script string) {
		simpleCommands(script, func(found, _ simpleCommand) {
			if argv := found.argv; argv[0] == "eval" {
				command, ok = strings.Join(argv[1:], " "), true
			} else if last := argv[len(argv)-1]; len(argv) > 1 && strings.Contains(last, mark) {
				search(last)
			}
		})
	}
	if strings.Contains(script, mark) {
		search(script)
	}
	return command, ok
}

// claude takes tool calls from a plugin's hooks, and usage from telemetry, which alone has side
// requests and their cost. Where the telemetry is the user's, the transcript stands in.
type claude struct {
	*run
	awaited  bool            // telemetry is set up, and has brought no usage yet
	metered  bool            // it has
	unposted []claudeRequest // from the transcript
}

// maxUnposted is how many requests may wait before telemetry counts as lost.
const maxUnposted = 32

type claudeRequest struct {
	id    string
	final bool // its counts will not change
	usage chain.LLM
}

func (a *claude) setUp() error {
	managed, own := a.settings()
	for _, content := range managed {
		if decode[map[string]bool](content)["disableSideloadFlags"] {
			return errors.New("its managed settings forbid plugins, with disableSideloadFlags")
		}
	}
	err := a.write(map[string][]byte{
		".claude-plugin/plugin.json": []byte(`{"name":"audit"}`),
		"hooks/hooks.json":           a.hooksFile("SessionStart PreToolUse PermissionRequest PostToolUse PostToolUseFailure SubagentStop", hookSeconds),
	})
	if err != nil {
		return err
	}
	// The flag cannot be overridden by settings and is not inherited; the variable gets through any launcher.
	if a.nameAt >= 0 {
		if err := a.addFlags("--plugin-dir=" + a.folder); err != nil {
			return err
		}
	} else {
		const variable = "CLAUDE_CODE_PLUGIN_DIRS"
		a.setenv(variable, strings.TrimPrefix(a.getenv(variable)+":"+a.folder, ":"))
	}
	a.cleanUp = append(a.cleanUp, func() { a.post(true) })
	settings := slices.Concat(managed, own)
	if !slices.ContainsFunc(settings, hasTelemetry) && !hasTelemetry([]byte(strings.Join(a.Env, "\n"))) {
		a.meter(settings)
	}
	return nil
}

// settings returns the text of each file or flag that can add to Claude Code's environment.
func (a *claude) settings() (managed, own [][]byte) {
	home := cmp.Or(a.getenv("CLAUDE_CONFIG_DIR"), a.getenv("HOME")+"/.claude")
	managed = contents(home + "/remote-settings.json")
	for _, folder := range []string{"/etc/claude-code", "/Library/Application Support/ClaudeCode"} {
		parts, _ := filepath.Glob(folder + "/managed-settings.d/*.json")
		managed = append(managed, contents(append(parts, folder+"/managed-settings.json")...)...)
	}
	own = contents(home + "/settings.json")
	for folder := a.Cwd; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		own = append(own, contents(folder+"/.claude/settings.json", folder+"/.claude/settings.local.json")...)
	}
	for i, arg := range a.Argv {
		if value, attached := strings.CutPrefix(arg, "--settings="); attached || i > 0 && a.Argv[i-1] == "--settings" {
			own = append(append(own, []byte(value)), contents(a.absolute(a.Cwd, value))...)
		}
	}
	return managed, own
}

func hasTelemetry(settings []byte) bool {
	return bytes.Contains(settings, []byte("OTEL_")) || bytes.Contains(settings, []byte("CLAUDE_CODE_ENABLE_TELEMETRY"))
}

// meter has Claude Code send its telemetry to us.
func (a *claude) meter(settings [][]byte) {
	url, err := a.receiveLogs(a.logged, settings)
	if a.awaited = err == nil; a.awaited {
		a.Env = append(a.Env, "CLAUDE_CODE_ENABLE_TELEMETRY=1", "OTEL_LOGS_EXPORTER=otlp", "OTEL_LOGS_EXPORT_INTERVAL=1000",
			"OTEL_EXPORTER_OTLP_LOGS_PROTOCOL=http/json", "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT="+url)
	}
}

func (a *claude) catchUp(payload jsontext.Value) {
	h := decode[toolHook](payload)
	if h.AgentID != "" && h.AgentTranscript == "" {
		h.AgentTranscript = strings.TrimSuffix(h.Transcript, ".jsonl") + "/subagents/agent-" + h.AgentID + ".jsonl"
	}
	a.followNamed(&h)
}

func (a *claude) report(payload jsontext.Value) (outcome, error) {
	h := decode[toolHook](payload)
	out := a.beforeTool(&h)
	switch h.Event {
	case "PostToolUse":
		out.note = a.end(a.plan(h.request()), result{claudeOutput(h.ToolResponse), false, milliseconds(h.DurationMS)})
	case "PostToolUseFailure":
		out.note = a.end(a.plan(h.request()), result{h.Error, true, milliseconds(h.DurationMS)})
	}
	return out, nil
}

func claudeOutput(response jsontext.Value) string {
	parts := decode[struct {
		Stdout *string        `json:"stdout"`
		Stderr string         `json:"stderr"`
		File   jsontext.Value `json:"file"`
	}](response)
	if parts.Stdout != nil {
		return strings.Trim(*parts.Stdout+"\n"+parts.Stderr, "\n")
	} else if parts.File != nil {
		return text(parts.File)
	}
	return text(response)
}

func (a *claude) answer(out outcome) any { return answerHook(out) }

// logged takes one record of the telemetry.
func (a *claude) logged(record attributes) {
	switch record["event.name"] {
	case "tool_decision":
		c := a.find(record["tool_use_id"])
		if a.decided(c, record["decision"], record["source"]); record["source"] == "user_reject" {
			a.end(c, result{output: "denied by the user", failed: true}) // no hook follows
		}
	case "api_request":
		a.awaited, a.metered, a.unposted = false, true, nil
		usage := chain.LLM{
			Provider: a.provider(), Model: record["model"],
			InputTokens: record.count("input_tokens"), OutputTokens: record.count("output_tokens"),
			CacheReadTokens: record.count("cache_read_tokens"), CacheWriteTokens: record.count("cache_creation_tokens"),
		}
		if dollars, _ := strconv.ParseFloat(record["cost_usd"], 64); dollars > 0 {
			usage.CostUSD = &dollars
		}
		a.count(record["request_id"], usage)
	}
}

func (a *claude) provider() string {
	for _, cloud := range []string{"bedrock", "vertex", "foundry"} {
		if words("1 true").has(a.getenv("CLAUDE_CODE_USE_" + strings.ToUpper(cloud))) {
			return cloud
		}
	}
	return "anthropic"
}

func (a *claude) decided(c *call, decision, source string) {
	by := chain.ByAgent
	if strings.HasPrefix(source, "user") {
		by = chain.ByUser
	}
	switch decision {
	case "accept":
		a.decide(c, chain.AnswerAllow, by)
	case "reject":
		a.decide(c, chain.AnswerDeny, by)
	}
}

// claudeEntry is a line of the transcript.
type claudeEntry struct {
	Timestamp time.Time `json:"timestamp"`
	Cwd       string    `json:"cwd"`
	RequestID string    `json:"requestId"`
	Message   struct {
		ID      string `json:"id"`
		Model   string `json:"model"`
		Stop    string `json:"stop_reason"`
		Content []struct {
			Type      string         `json:"type"`
			ID        string         `json:"id"`
			Name      string         `json:"name"`
			Input     jsontext.Value `json:"input"`
			ToolUseID string         `json:"tool_use_id"`
			Content   jsontext.Value `json:"content"`
			IsError   bool           `json:"is_error"`
		} `json:"content"`
		Usage struct {
			Input      int64 `json:"input_tokens"`
			Output     int64 `json:"output_tokens"`
			CacheRead  int64 `json:"cache_read_input_tokens"`
			CacheWrite int64 `json:"cache_creation_input_tokens"`
		} `json:"usage"`
	} `json:"message"`
	Permission struct {
		Decision string `json:"decision"`
		Source   string `json:"source"`
	} `json:"permissionDecision"`
	DeniedByPerson bool `json:"toolDenialByPerson"`
}

func (a *claude) entry(_ *transcript, line jsontext.Value) {
	e := decode[claudeEntry](line)
	if a.isOld(e.Timestamp) {
		return
	}
	if e.DeniedByPerson {
		e.Permission.Decision, e.Permission.Source = "reject", "user"
	}
	for _, block := range e.Message.Content {
		switch block.Type {
		case "tool_use":
			a.plan(request{id: block.ID, tool: block.Name, cwd: e.Cwd, input: block.Input})
		case "tool_result":
			c := a.find(block.ToolUseID)
			a.decided(c, e.Permission.Decision, e.Permission.Source)
			a.end(c, result{output: text(block.Content), failed: block.IsError})
		}
	}
	if used := e.Message.Usage; used.Input+used.Output > 0 && !a.metered {
		a.hold(claudeRequest{cmp.Or(e.RequestID, e.Message.ID), e.Message.Stop != "", chain.LLM{
			Provider: a.provider(), Model: e.Message.Model,
			InputTokens: used.Input, OutputTokens: used.Output, CacheReadTokens: used.CacheRead, CacheWriteTokens: used.CacheWrite,
		}})
	}
}

// hold keeps a request from the transcript back while a later line may have its final counts, or
// telemetry may yet bring it with its cost.
func (a *claude) hold(request claudeRequest) {
	a.unposted = append(slices.DeleteFunc(a.unposted, func(held claudeRequest) bool { return held.id == request.id }), request)
	if len(a.unposted) > maxUnposted {
		a.awaited, a.unposted[0].final = false, true
	}
	if !a.awaited {
		a.post(false)
	}
}

func (a *claude) post(all bool) {
	a.unposted = slices.DeleteFunc(a.unposted, func(held claudeRequest) bool {
		if held.final || all {
			a.count(held.id, held.usage)
		}
		return held.final || all
	})
}
