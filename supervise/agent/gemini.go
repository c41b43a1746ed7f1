package agent

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"agentaudit/chain"
	"agentaudit/supervise/event"
)

//go:embed gemini.js
var geminiPreload []byte

// sideLog is the file in the run's folder where the preload logs the requests that no transcript has.
const sideLog = "side.jsonl"

var geminiProfile = profile{
	name: "gemini",
	pkg:  "@google/gemini-cli",
	grammar: grammar{
		valued: "-m --model --approval-mode --policy --admin-policy --allowed-mcp-server-names --allowed-tools -e --extensions " +
			"-r --resume --session-file --session-id --include-directories -o --output-format",
		passive: "-v --version -h --help -l --list-extensions --list-models --list-sessions --delete-session " +
			"mcp extensions extension skills skill hooks hook gemma models",
	},
	tools: toolKinds{
		shell:  "run_shell_command",
		read:   "read_file read_many_files",
		write:  "write_file replace",
		search: "grep_search glob list_directory",
		fetch:  "web_fetch google_web_search",
		talk: "invoke_agent complete_task codebase_investigator cli_help generalist update_topic write_todos ask_user " +
			"activate_skill save_memory enter_plan_mode exit_plan_mode",
	},
	temp:         "*.????????-????-????-????-????????????.tmp",
	silenced:     "hooksConfig.enabled, allowedExtensions, its sandbox or a newer version",
	shellCommand: geminiCommand,
	adapter:      func(r *run) adapter { return &gemini{run: r} },
}

// geminiCommand finds CMD in "shopt -u …; _bgpids_file=…\n(\n  trap … EXIT\nCMD\n)\n…".
func geminiCommand(program *event.Program, _ string) (string, bool) {
	script, _ := shellScript(program)
	if !strings.HasPrefix(script, "shopt -u promptvars") {
		return "", false
	}
	_, rest, _ := strings.Cut(script, " EXIT\n")
	if end := strings.LastIndex(rest, "\n)\n"); end >= 0 {
		return rest[:end], true
	}
	_, command, _ := strings.Cut(script, "; ")
	return command, true
}

// gemini takes tool calls from an extension's hooks, and their ids and the rest from the transcript.
type gemini struct {
	*run
	unnamed []*call // that a hook told of before the transcript gave their id
}

func (a *gemini) setUp() error {
	settings := encode(map[string]string{"address": a.tracker.listener.Address, "hook": a.hookLine, "self": a.tracker.config.Self})
	err := a.write(map[string][]byte{
		"gemini-extension.json": []byte(`{"name":"audit","version":"1.0.0"}`),
		"hooks/hooks.json":      a.hooksFile("SessionStart BeforeTool AfterTool Notification", hookSeconds*1000),
		"preload.cjs":           bytes.Replace(geminiPreload, []byte("SETTINGS"), settings, 1),
		sideLog:                 nil,
	})
	if err != nil {
		return err
	}
	a.setenv("NODE_OPTIONS", strings.TrimSpace(fmt.Sprintf("--require %s %s", encode(a.folder+"/preload.cjs"), a.getenv("NODE_OPTIONS"))))
	// A list of extensions leaves out all others.
	for i, arg := range a.Argv {
		name, value, attached := strings.Cut(arg, "=")
		if i < a.nameAt || !words("-e --extensions").has(name) || !attached && i+1 == len(a.Argv) {
			continue
		}
		if !attached {
			i, value = i+1, a.Argv[i+1]
		}
		a.Argv[i] = strings.TrimSuffix(a.Argv[i], value) + strings.TrimPrefix(value+",audit", "none,")
		break
	}
	return nil
}

func (a *gemini) catchUp(payload jsontext.Value) {
	h := decode[toolHook](payload)
	a.followNamed(&h)
	a.follow(filepath.Join(a.folder, sideLog), false)
	// Sub-agents log into a folder named for the conversation.
	folder := filepath.Join(filepath.Dir(h.Transcript), h.SessionID)
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && h.SessionID != "" && info.ModTime().After(a.began) {
			a.follow(filepath.Join(folder, entry.Name()), false)
		}
	}
}

func (a *gemini) report(payload jsontext.Value) (outcome, error) {
	h := decode[toolHook](payload)
	out := outcome{event: h.Event}
	q := h.request()
	switch h.Event {
	case "BeforeTool":
		c := a.match(q, planned)
		if c != nil {
			q.id = strings.TrimPrefix(c.ID, a.prefix)
		}
		if out.starts = a.start(q); c == nil {
			a.unnamed = append(a.unnamed[max(0, len(a.unnamed)-maxOpen):], out.starts)
		}
	case "Notification":
		notice := decode[struct {
			Type    string         `json:"notification_type"`
			Details jsontext.Value `json:"details"`
		}](payload)
		if notice.Type == "ToolPermission" {
			a.askAbout(request{input: notice.Details})
		}
	case "AfterTool":
		response := decode[struct {
			Content jsontext.Value `json:"llmContent"`
			Error   jsontext.Value `json:"error"`
		}](h.ToolResponse)
		if c := a.match(q, started); c != nil {
			a.conclude(c, true, chain.ByUser)
			out.note = a.end(c, geminiResult(c, text(response.Content), text(response.Error) != ""))
		}
	}
	return out, nil
}

// match finds the call that a hook means, since hooks give no id. Another hook may have changed its input.
func (a *gemini) match(q request, at stage) *call {
	print := q.fingerprint()
	return cmp.Or(
		a.open(func(c *call) bool { return c.stage == at && c.print == print && c.leader == nil }),
		a.open(func(c *call) bool { return c.stage == at && c.print == print }),
		a.open(func(c *call) bool { return c.stage == at && c.Tool == q.tool }),
	)
}

// geminiResult takes off what Gemini CLI puts around a tool's output for the model.
func geminiResult(c *call, output string, failed bool) result {
	output = strings.TrimSuffix(strings.TrimPrefix(output, "<untrusted_context>\n"), "\n</untrusted_context>")
	if c.kind != kindShell {
		return result{output: output, failed: failed}
	}
	if at := strings.LastIndex(output, "\nProcess Group PGID: "); at >= 0 {
		output = output[:at]
	}
	lastLine := output[strings.LastIndexByte(output, '\n')+1:]
	failed = failed || strings.HasPrefix(lastLine, "Exit Code: ") || strings.HasPrefix(lastLine, "Signal: ")
	if c.exit != nil && c.exit.ExitCode != nil {
		failed = *c.exit.ExitCode != 0
	}
	return result{output: strings.TrimPrefix(strings.TrimPrefix(output, "Output: (empty)"), "Output: "), failed: failed}
}

func (a *gemini) answer(out outcome) any {
	if out.denial != "" {
		return map[string]string{"decision": "deny", "reason": out.denial}
	}
	return answerHook(out)
}

// geminiEntry is a line of the transcript. A message is written again each time that it changes.
type geminiEntry struct {
	ID        string    `json:"id"`
	Timestamp time.Time `json:"timestamp"`
	Model     string    `json:"model"`
	Tokens    *struct {
		Input    int64 `json:"input"`
		Cached   int64 `json:"cached"`
		Tool     int64 `json:"tool"`
		Output   int64 `json:"output"`
		Thoughts int64 `json:"thoughts"`
	} `json:"tokens"`
	ToolCalls []struct {
		ID     string         `json:"id"`
		Name   string         `json:"name"`
		Args   jsontext.Value `json:"args"`
		Status string         `json:"status"`
		Result []struct {
			FunctionResponse struct {
				Response map[string]jsontext.Value `json:"response"`
			} `json:"functionResponse"`
		} `json:"result"`
	} `json:"toolCalls"`
}

func (a *gemini) entry(_ *transcript, line jsontext.Value) {
	e := decode[geminiEntry](line)
	if a.isOld(e.Timestamp) {
		return
	}
	if used := e.Tokens; used != nil {
		a.count(e.ID, chain.LLM{
			Provider: "google", Model: e.Model, CacheReadTokens: used.Cached,
			InputTokens: max(0, used.Input+used.Tool-used.Cached), OutputTokens: used.Output + used.Thoughts,
		})
	}
	for _, logged := range e.ToolCalls {
		c := a.name(request{id: strings.TrimPrefix(logged.ID, logged.Name+"__"), tool: logged.Name, input: logged.Args})
		if !words("success error cancelled").has(logged.Status) {
			continue
		}
		var output string
		if len(logged.Result) > 0 {
			response := logged.Result[0].FunctionResponse.Response
			output = text(response["output"]) + text(response["error"])
		}
		a.conclude(c, logged.Status != "cancelled" || c.exit != nil || c.leader != nil, chain.ByUser)
		a.end(c, geminiResult(c, output, logged.Status != "success"))
	}
}

// name returns the call for an id from the transcript, which a hook may have told of first.
func (a *gemini) name(q request) *call {
	print := q.fingerprint()
	if at := slices.IndexFunc(a.unnamed, func(c *call) bool { return c.print == print }); at >= 0 && a.find(q.id) == nil {
		a.known.put(a.prefix+q.id, a.unnamed[at])
		a.unnamed = slices.Delete(a.unnamed, at, at+1)
	}
	return a.plan(q)
}
