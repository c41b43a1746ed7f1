// Package review tests the commands that read records.
package review

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/go-json-experiment/json"

	"agentaudit/chain"
	"agentaudit/integration/harness"
	"agentaudit/recorder/spool"
)

func TestMain(m *testing.M) { harness.Main(m) }

// newMachine returns a machine whose recorder prunes only when asked.
func newMachine(t testing.TB) *harness.Machine {
	m := harness.New(t)
	m.Settings("[audit]\nretain_full_days = 0\n")
	return m
}

// session writes a spool as a supervisor would, for records that a real session cannot give: old
// ones, or very many.
type session struct {
	m     *harness.Machine
	spool *spool.Writer
	now   time.Time
	calls int
}

var fullCoverage = []chain.Coverage{chain.CoverTools, chain.CoverUsage, chain.CoverProcesses, chain.CoverFiles, chain.CoverNetwork}

// begin starts a session whose id has the given prefix. The next reader starts the recorder.
func begin(m *harness.Machine, prefix, day, project string) *session {
	m.T.Helper()
	writer, err := spool.Create(spool.Options{
		DataDir: m.Data, SessionID: prefix + strings.Repeat("0", 32-len(prefix)),
		StartRecorder: func() error { return nil }, Warnings: slog.New(slog.DiscardHandler),
	})
	harness.Check(m.T, err)
	now, err := time.Parse(time.DateTime, day+" 09:00:00")
	harness.Check(m.T, err)
	s := &session{m: m, spool: writer, now: now}
	s.add("audit", "claude", chain.SessionStart{Argv: []string{"claude"}, Cwd: project, Project: project, Agent: "claude", PID: 1, Coverage: fullCoverage})
	return s
}

func (s *session) add(actor, summary string, detail chain.Detail) {
	s.now = s.now.Add(time.Millisecond)
	r, err := chain.New(s.now, actor, summary, detail)
	harness.Check(s.m.T, err)
	s.spool.Append(r)
}

// call adds a tool call, and within it what work adds.
func (s *session) call(tool, command string, failed bool, work ...func(chain.Origin)) {
	s.calls++
	origin := chain.Origin{PID: 100 + s.calls, ToolCallID: fmt.Sprint("call", s.calls)}
	s.add(tool, command, chain.ToolStart{ToolName: tool, ToolCallID: origin.ToolCallID})
	for _, do := range work {
		do(origin)
	}
	input, err := chain.Canonical(map[string]string{"command": command})
	harness.Check(s.m.T, err)
	s.add(tool, command, chain.Tool{
		ToolName: tool, ToolCallID: origin.ToolCallID, Input: input, OutputSnippet: "first line\nsaid \"" + command + "\"", IsError: failed, DurationMS: int64(100 * s.calls),
		Scored: chain.Scored{Decision: &chain.Decision{Action: chain.ActionAllow, Outcome: chain.OutcomeAllowed}},
	})
}

func (s *session) write(origin chain.Origin, op chain.FileOp, path string) {
	s.add("tool", string(op)+" "+strings.TrimPrefix(path, s.m.Project+"/"), chain.FileWrite{Origin: origin, Op: op, Path: path})
}

func (s *session) readSecret(origin chain.Origin, path string) {
	s.add("cat", "read "+strings.TrimPrefix(path, s.m.Project+"/"), chain.FileRead{Origin: origin, Path: path, Scored: chain.Scored{
		Warned: true, Decision: &chain.Decision{Score: 5, Action: chain.ActionQueue, Reason: "reads a secret", Filters: []chain.FilterScore{{Name: "secret-read", Score: 5}}},
	}})
}

// end ends the session and waits until the store has it.
func (s *session) end() {
	s.m.T.Helper()
	s.add("audit", "exit 0", chain.SessionEnd{Status: chain.Status{ExitCode: new(0)}, DurationMS: 1000, Records: s.spool.Count() + 1})
	harness.Check(s.m.T, s.spool.Close())
	harness.Until(s.m.T, "the spool is drained", func() bool {
		s.m.Audit("log", "-n", "0")
		return len(spool.Sessions(s.m.Data)) == len(spool.Live(s.m.Data))
	})
}

// threeDays records three small sessions in two projects.
func threeDays(t testing.TB) *harness.Machine {
	m := newMachine(t)
	s := begin(m, "aa11", "2026-03-19", m.Project)
	s.call("Bash", "make", false, func(o chain.Origin) { s.write(o, chain.OpCreate, m.Path("old.txt")) })
	s.end()
	s = begin(m, "aa22", "2026-03-20", "/srv/other")
	s.call("Read", "notes.txt", true)
	s.call("Bash", "RM -rf build", false)
	s.add("anthropic", "model", chain.LLM{Provider: "anthropic", Model: "known", InputTokens: 1200, CostUSD: new(0.25)})
	s.add("anthropic", "model", chain.LLM{Provider: "anthropic", Model: "novel", InputTokens: 5})
	s.add("audit", "hooks are silent", chain.Gap{Reason: "hooks are silent"})
	s.end()
	s = begin(m, "bb33", "2026-03-21", m.Project)
	s.call("Bash", "=cmd|calc", true)
	s.end()
	return m
}

// onTerminal runs a shell command with a terminal of the given size, and returns what that shows.
func onTerminal(m *harness.Machine, columns, rows uint16, command string) string {
	m.T.Helper()
	cmd := m.Command("bash", "-c", command)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: columns, Rows: rows})
	harness.Check(m.T, err)
	defer terminal.Close()
	var shown bytes.Buffer
	_, _ = io.Copy(&shown, terminal) // ends with EIO
	if err := cmd.Wait(); cmd.ProcessState == nil {
		m.T.Fatal(err)
	}
	return strings.ReplaceAll(shown.String(), "\r\n", "\n")
}

// decodeLines reads JSON Lines.
func decodeLines[T any](t testing.TB, text string) (values []T) {
	t.Helper()
	for line := range strings.Lines(text) {
		var value T
		harness.Check(t, json.Unmarshal([]byte(line), &value))
		values = append(values, value)
	}
	return values
}

// stop ends a command that would run for ever.
func stop(cmd *exec.Cmd) {
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
}
