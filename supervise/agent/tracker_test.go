package agent

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"agentaudit/chain"
	"agentaudit/supervise/event"
)

// diary is a Sink that keeps what it is told as text.
type diary struct {
	mu      sync.Mutex
	entries []string
}

func (d *diary) add(format string, args ...any) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.entries = append(d.entries, fmt.Sprintf(format, args...))
}

// take returns the entries so far and forgets them.
func (d *diary) take() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	all := strings.Join(d.entries, "\n")
	d.entries = nil
	return all
}

func (d *diary) CallStarted(*event.Call)       {}
func (d *diary) Authorize(string) string       { return "" }
func (d *diary) Permission(p chain.Permission) { d.add("%s by %s", p.Answer, p.By) }
func (d *diary) Usage(u chain.LLM)             { d.add("usage %d", u.OutputTokens) }
func (d *diary) Gap(reason string)             { d.add("gap: %s", reason) }
func (d *diary) Hint(message string)           { d.add("hint: %s", message) }
func (d *diary) CallEnded(c *event.Call) string {
	d.add("%s %s %q %q failed=%t", c.Tool, c.Input, c.Summary, c.Output, c.IsError)
	return ""
}

// track starts a Tracker for a command line, in a home folder with the given files.
func track(t *testing.T, line string, files map[string]string, env ...string) (*Tracker, *diary) {
	home := t.TempDir()
	for name, content := range files {
		if err := os.MkdirAll(filepath.Dir(filepath.Join(home, name)), 0o700); err != nil {
			t.Fatal(err)
		}
		appendTo(t, filepath.Join(home, name), content)
	}
	sink := &diary{}
	tracker, err := Start(Config{
		Argv: strings.Fields(line), Env: append(env, "HOME="+home), Cwd: home, SessionID: rand.Text(), Self: "/bin/audit", Traced: true,
		IsSecret: func(path string) bool { return strings.HasSuffix(path, ".env") },
	}, sink)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if !tracker.main.finished {
			tracker.Close()
		}
	})
	return tracker, sink
}

func appendTo(t *testing.T, path, text string) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := file.WriteString(text); err != nil {
		t.Fatal(err)
	}
}

func TestNoBodyOrPromptReachesTheSink(t *testing.T) {
	for _, test := range []struct {
		agent, tool, input string
		hashed             bool
	}{
		{"claude", "Write", `{"file_path":"/a","content":"PLANTED"}`, true},
		{"claude", "Write", `{"file_path":"/a/.env","content":"PLANTED"}`, false},
		{"claude", "Read", `{"file_path":"/a"}`, true},
		{"claude", "Read", `{"file_path":".env"}`, false},
		{"claude", "MultiEdit", `{"file_path":"/a","edits":[{"old_string":"PLANTED"}]}`, true},
		{"claude", "NotebookEdit", `{"notebook_path":"/a","new_source":"PLANTED"}`, true},
		{"claude", "Agent", `{"subagent_type":"x","prompt":"PLANTED","added_later":"PLANTED"}`, false},
		{"claude", "WebFetch", `{"url":"http://a/","prompt":"PLANTED"}`, false},
		{"claude", "mcp__files__write_file", `{"path":"/a","more":[{"content":"PLANTED"}]}`, true},
		{"claude", "mcp__files__read_text_file", `{"path":"/a"}`, true},
		{"codex", "apply_patch", `{"command":"*** Begin Patch\n*** Add File: a\n+PLANTED"}`, true},
		{"codex", "apply_patch", `{"command":"*** Update File: a\n*** Move to: .env\n+PLANTED"}`, false},
		{"codex", "exec", `"PLANTED"`, false},
		{"codex", "read_mcp_resource", `{"uri":"file:///a"}`, false},
		{"gemini", "write_file", `{"file_path":"/a","content":"","ai_proposed_content":"PLANTED"}`, true},
		{"gemini", "web_fetch", `{"prompt":"PLANTED in http://a/"}`, false},
		{"opencode", "apply_patch", `{"patchText":"*** Add File: a\n+PLANTED"}`, true},
	} {
		tracker, sink := track(t, test.agent, nil)
		r := tracker.main
		q := request{tool: test.tool, input: jsontext.Value(test.input)}
		r.end(r.start(q), result{output: "PLANTED"})
		r.end(r.start(q), result{output: "no match for 'PLANTED' in:\nPLANTED", failed: true})
		if told := sink.take(); strings.Contains(told, "PLANTED") || strings.Contains(told, "sha256") != test.hashed || !strings.Contains(told, "no match for") {
			t.Errorf("%s %s:\n%s", test.tool, test.input, told)
		}
	}
}

func TestClaudesTelemetryIsTakenOnlyWhenItIsFree(t *testing.T) {
	const own = `{"env":{"OTEL_EXPORTER_OTLP_ENDPOINT":"http://collector"}}`
	taken := func(line string, files map[string]string, env ...string) bool {
		tracker, _ := track(t, line, files, env...)
		return tracker.main.getenv("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT") != ""
	}
	if !taken("claude", nil) {
		t.Error("free telemetry is not used")
	}
	if taken("claude", nil, "OTEL_METRICS_EXPORTER=otlp") || taken("claude --settings "+own, nil) ||
		taken("claude --settings=own.json", map[string]string{"own.json": own}) {
		t.Error("telemetry from the environment or a flag is taken over")
	}
	if taken("claude", map[string]string{".claude/settings.json": `{"env":{"HTTPS_PROXY":"http://proxy"}}`}) {
		t.Error("ours goes to the proxy that the settings name")
	}
	for _, file := range []string{"settings.json", "settings.local.json", "remote-settings.json"} {
		if taken("claude", map[string]string{".claude/" + file: own}) {
			t.Errorf("telemetry from %s is taken over", file)
		}
	}
}

func TestCodexsTelemetryIsTakenOnlyWhenItIsFree(t *testing.T) {
	taken := func(line, settings string, env ...string) bool {
		tracker, _ := track(t, line, map[string]string{".codex/config.toml": settings}, env...)
		return tracker.main.receiver != ""
	}
	if !taken("codex", `[projects."/hotel"]`) || !taken("codex", "", "HTTP_PROXY=http://proxy", "no_proxy=localhost,127.0.0.1") {
		t.Error("free telemetry is not used")
	}
	if taken("codex", "[otel.exporter]") || taken("codex -c otel.exporter=none", "") || taken("codex", "", "HTTP_PROXY=http://proxy") {
		t.Error("the user's telemetry is taken over, or ours goes to a proxy")
	}
	if tracker, _ := track(t, "codex", map[string]string{".codex/.env": "http_proxy=http://proxy"}); tracker.main.receiver != "" {
		t.Error("ours goes to the proxy that its .env names")
	}
}

func TestCodexLeavesACommandsEndOnlyToATranscript(t *testing.T) {
	for line, want := range map[string]bool{"codex exec": true, "codex": false, "codex -C exec": false, "codex exec --ephemeral": false} {
		tracker, sink := track(t, line, nil)
		argv, _ := tracker.Command()
		_, err := tracker.main.adapter.report(jsontext.Value(`{"hook_event_name":"PreToolUse","tool_name":"Bash","transcript_path":null}`))
		if told := sink.take(); err != nil || strings.Contains(strings.Join(argv, " "), "matcher") != want || strings.Contains(told, "no transcript") != want {
			t.Errorf("%s starts as %q, and a call without a transcript gives %q, %v", line, argv, told, err)
		}
	}
}

func TestAnAgentThatCannotBeSetUpStartsAsTyped(t *testing.T) {
	locked := map[string]string{".claude/remote-settings.json": `{"model":"x","disableSideloadFlags":true}`}
	for line, cause := range map[string]string{
		"claude":                "disableSideloadFlags",
		"codex --remote ws://a": "--remote",
		"opencode attach url":   "attach",
		"opencode":              "OPENCODE_CONFIG_CONTENT",
	} {
		tracker, sink := track(t, line, locked, "OPENCODE_CONFIG_CONTENT={/* a comment */}")
		argv, env := tracker.Command()
		tracker.Close()
		if told := sink.take(); !slices.Equal(argv, strings.Fields(line)) || len(env) != 4 || strings.Count(told, "gap:") != 1 || !strings.Contains(told, cause) {
			t.Errorf("%s starts as %q with %q:\n%s", line, argv, env, told)
		}
	}
}

func TestTranscriptsAreReadOnceWhateverTheirState(t *testing.T) {
	tracker, sink := track(t, "gemini", nil)
	path := filepath.Join(t.TempDir(), "log.jsonl")
	line := func(tokens int, at time.Time) string {
		return fmt.Sprintf(`{"id":"m%d","timestamp":%q,"tokens":{"output":%[1]d,"input":"a new type"}}`+"\n", tokens, at.Format(time.RFC3339Nano))
	}
	now := time.Now()
	for _, step := range []struct{ written, want string }{
		{"{}\n" + line(1, now), ""}, // the history of a resumed conversation
		{line(2, now) + line(2, now) + line(3, now.Add(-time.Hour)), "usage 2"},
		{line(4, now)[:20], ""},
		{line(4, now)[20:], "usage 4"},
		{"{\"torn\":\"li\n\n\nnot JSON\n{\"torn\":1,\n" + line(5, now), "usage 5"},
	} {
		appendTo(t, path, step.written)
		tracker.main.follow(path, true)
		if got := sink.take(); got != step.want {
			t.Errorf("after %q: got %q, want %q", step.written, got, step.want)
		}
	}
}

func TestMemoryDoesNotGrowWithTheSession(t *testing.T) {
	tracker, sink := track(t, "claude", nil)
	r, root := tracker.main, &event.Process{Root: true}
	tracker.Observe(&event.Event{Kind: event.Exec, Process: root, Program: event.Program{Argv: []string{"claude"}}})
	r.heard = true
	heapAfter := func(calls int) uint64 {
		for range calls {
			c := r.start(request{tool: "Bash", input: jsontext.Value(`{"command":"ls"}`)})
			shell := &event.Process{Parent: root, Forked: true}
			if id, _ := tracker.Observe(&event.Event{Kind: event.Exec, Process: shell, Program: event.Program{Argv: []string{"sh", "-c", "ls"}}}); id != c.ID {
				t.Fatalf("the shell is joined to %q, want %q", id, c.ID)
			}
			tracker.Observe(&event.Event{Kind: event.Exit, Process: shell})
			r.count(c.ID, chain.LLM{CostUSD: new(1.0)})
			r.end(c, result{})
			sink.take()
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	if early, late := heapAfter(2*recentSize), heapAfter(8*recentSize); late > early+200<<10 {
		t.Errorf("the heap grew from %d to %d bytes", early, late)
	}
}
