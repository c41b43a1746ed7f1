package review

import (
	"bufio"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/clipperhouse/displaywidth"
	"github.com/creack/pty"

	"agentaudit/chain"
	"agentaudit/integration/harness"
)

var everyView = []string{
	"audit", "audit log", "audit sessions", "audit show", "audit show --all", "audit grep needle", "audit blame /srv",
	"audit show --only files,connections,tests,warnings,secrets,git,approvals,gaps,survivors,cost",
}

// withoutProgress leaves out the bar that a reader draws and clears if the machine holds it up.
func withoutProgress(shown string) string {
	return regexp.MustCompile("(\rreading [█░]+ [0-9]+%)+\r\x1b\\[K").ReplaceAllString(shown, "")
}

// everywhere records a session with text in every place that text can be.
func everywhere(m *harness.Machine, text string) {
	flagged := chain.Scored{Warned: true, Decision: &chain.Decision{Score: 5, Action: chain.ActionQueue, Reason: text, Filters: []chain.FilterScore{{Name: "secret-read"}, {Name: "git" + text}}}}
	s := begin(m, "dd", "2026-03-20", "/srv/"+text)
	s.call(text, text, false, func(o chain.Origin) {
		s.add(text, text, chain.Process{Origin: o, Argv: []string{"pytest", text}})
		s.write(o, chain.OpCreate, "/srv/"+text+"/"+text)
		s.add(text, text, chain.FileRead{Origin: o, Path: "/" + text, Scored: flagged})
		s.add(text, text, chain.Network{Origin: o, Address: text})
		s.add(text, text, chain.Permission{Answer: chain.AnswerDeny, By: chain.ByUser, ToolCallID: o.ToolCallID})
		s.add(text, text, chain.LLM{Model: text})
		s.add(text, text, chain.Gap{Reason: text})
	})
	s.end()
}

func TestRecordedTextCannotActOnATerminal(t *testing.T) {
	m := newMachine(t)
	everywhere(m, chain.Text("needle\x1b]0;title\a\r\n\u009b2J\x9b\u202e\x7f\b"))
	m.Env = append(m.Env, "NO_COLOR=1", "PAGER=")
	commands := []string{"audit export", "audit export --format json", "audit export --format csv --full", "audit export --bundle --session last"}
	for _, command := range everyView {
		commands = append(commands, command, command+" --json")
	}
	for _, command := range commands {
		for _, shown := range []string{m.Shell(command), withoutProgress(onTerminal(m, 400, 50, command))} {
			harness.Contains(t, shown, "needle")
			harness.Lacks(t, shown, "\x1b", "\a", "\r", "\x9b", "\u202e", "\x7f", "\b")
		}
	}
}

func TestLinesFitATerminalAndAreWholeInAPipe(t *testing.T) {
	m := newMachine(t)
	colour := regexp.MustCompile("\x1b\\[[0-9;]*m")
	long := strings.Repeat("wide 世界 ", 25) + "needle" + strings.Repeat(" text", 25)
	everywhere(m, long)
	m.Env = append(m.Env, "PAGER=")
	for _, command := range everyView {
		whole := m.Shell(command)
		harness.Contains(t, whole, long)
		harness.Lacks(t, whole, "\x1b", "read-only")
		for _, columns := range []uint16{80, 200} {
			shown := withoutProgress(onTerminal(m, columns, 50, command))
			harness.Contains(t, shown, "\x1b[", "read-only")
			for line := range strings.Lines(shown) {
				if width := displaywidth.String(colour.ReplaceAllString(line, "")); width > int(columns) {
					t.Errorf("%s: %d columns in %d:\n%s", command, width, columns, line)
				}
			}
		}
	}
	shown := onTerminal(m, 80, 50, "audit grep needle")
	harness.Equal(t, "highlights", strings.Count(shown, "\x1b[1;31mneedle\x1b[m") >= strings.Count(shown, "dd000000"), true)
	harness.Contains(t, onTerminal(m, 80, 50, "audit grep NEEDLE"), `no record matches "NEEDLE"`, "-i matches")
}

func TestPagerAndHead(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	s := begin(m, "ee", "2026-03-20", m.Project)
	for n := range 1600 {
		s.call("Bash", fmt.Sprint("echo ", n), false)
	}
	s.end()
	m.Env = append(m.Env, `PAGER=sed "s/^/paged $LESS /"`)
	harness.Equal(t, "paged lines", strings.Count(onTerminal(m, 80, 24, "audit"), "paged FRX "), 1601)
	harness.Lacks(t, onTerminal(m, 80, 24, "audit --tail 5; audit --tail 50 | cat; PAGER= audit --tail 50"), "paged")
	harness.Contains(t, onTerminal(m, 80, 24, "PAGER=no-such-pager audit; echo status $?"), "$PAGER", "status 2")
	shown := onTerminal(m, 80, 24, "PAGER='head -1' audit log; echo status $?")
	harness.Contains(t, shown, "status 0")
	harness.Lacks(t, shown, "pipe")
	for _, command := range []string{"", "log", "export", "grep echo", "show --all"} {
		result := m.Finish(m.Command("bash", "-c", "audit "+command+" | head -1"))
		harness.Equal(t, command, fmt.Sprint(strings.Count(result.Stdout, "\n"), result.Stderr), "1")
	}
	tail := m.Audit("--tail", "1500")
	harness.Equal(t, "a long tail", strings.Count(tail, "\n"), 1501)
	harness.Contains(t, tail, "echo 100\n", "echo 1599\n")
}

func TestLongWorkShowsItsProgress(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	s := begin(m, "ee", "2026-03-20", m.Project)
	for n := range 2000 {
		s.call("Bash", fmt.Sprint("echo ", n), false)
	}
	s.end()
	harness.Lacks(t, onTerminal(m, 80, 24, "audit export | { sleep 1; cat > /dev/null; }"), "reading")
	// The terminal takes no output for a while, which makes the work long on any machine.
	cmd := m.Command("audit", "export")
	terminal, err := pty.Start(cmd)
	harness.Check(t, err)
	defer terminal.Close()
	shown := bufio.NewReader(terminal)
	_, err = shown.ReadString('{')
	harness.Check(t, err)
	time.Sleep(600 * time.Millisecond)
	rest, _ := io.ReadAll(shown) // ends with EIO
	harness.Check(t, cmd.Wait())
	if !regexp.MustCompile("\n\rreading [█░]+ [0-9]+%\r\x1b\\[K").Match(rest) {
		t.Error("no bar was drawn between two lines, and then cleared")
	}
}
