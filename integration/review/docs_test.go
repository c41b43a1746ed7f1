//go:build programs

package review

import (
	"bufio"
	_ "embed"
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"agentaudit/chain"
	"agentaudit/integration/harness"
)

//go:embed testdata/setup.sh
var setup string

// examples returns the blocks of docs/review.md in a language.
func examples(t *testing.T, language string) (blocks []string) {
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(harness.Source(t, "docs/review.md"), -1) {
		blocks = append(blocks, block[1])
	}
	return blocks
}

// workday records the sessions that the page is about.
func workday(t *testing.T) *harness.Machine {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Check(t, err)
	t.Cleanup(func() { server.Close() })
	m := newMachine(t)
	keeper := m.Command("sleep", "infinity") // the survivor lives as long as it does
	harness.Check(t, keeper.Start())
	t.Cleanup(func() {
		stop(keeper)
		harness.Until(t, "the survivor ends", func() bool { return m.Audit("sessions", "--running") == "" })
	})
	m.Env = append(m.Env, fmt.Sprint("PORT=", server.Addr().(*net.TCPAddr).Port), fmt.Sprint("TEST_PID=", keeper.Process.Pid), "NO_COLOR=1", "PAGER=")
	m.Shell(setup)
	paid := begin(m, "cc", time.Now().AddDate(0, 0, -2).Format(time.DateOnly), m.Path("~/site"))
	for range 2 {
		paid.add("anthropic", "model", chain.LLM{Provider: "anthropic", Model: "claude-sonnet-5-5", InputTokens: 4500, OutputTokens: 300, CostUSD: new(0.125)})
	}
	paid.end()
	m.Shell(`cd ~/site; audit exec --enforce -- bash -c 'rm ~/draft.txt; true' &
		until id=$(audit digest --json 2>/dev/null | jq -r 'select(.state == "waiting").id' | grep .); do sleep 0.05; done
		audit digest approve $id; wait $!`)
	m.Audit("exec", "--", "bash", "work.sh")
	return m
}

// Each line of an example must appear, in order, but for ids, numbers, durations and spacing.
func TestTheTwelveQuestions(t *testing.T) {
	harness.AwayFromMidnight() // times of another day are shown with their date
	m := workday(t)
	varying := regexp.MustCompile(`\b[0-9a-f]{8}\b|\b[0-9a-f]{32}\b|(\d+m)?[\d.]+m?s\b|\d+`)
	shape := func(line string) string {
		return strings.Join(strings.Fields(varying.ReplaceAllString(line, "0")), " ")
	}
	harness.Contains(t, m.Audit("stats", "--since", "7d", "--by", "project,model"), "9,000", "$0.25")
	blocks := examples(t, "console")
	harness.Equal(t, "examples", len(blocks), 13)
	for _, block := range blocks {
		command, output, _ := strings.Cut(strings.TrimPrefix(block, "$ "), "\n")
		cmd := m.Command("bash", "-c", "exec "+command)
		terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 100, Rows: 24})
		harness.Check(t, err)
		lines, shown := bufio.NewScanner(terminal), ""
		for want := range strings.Lines(output) {
			found := want == "…\n"
			for !found && lines.Scan() {
				shown, found = shown+lines.Text()+"\n", shape(lines.Text()) == shape(want)
			}
			if !found {
				t.Errorf("%s lacks\n%sin:\n%s", command, want, shown)
				break
			}
		}
		if strings.HasSuffix(command, "--tail") {
			stop(cmd)
		} else if _, _ = io.Copy(io.Discard, terminal); cmd.Wait() != nil {
			t.Errorf("%s failed:\n%s", command, shown)
		}
		terminal.Close()
	}
}

func TestTheScripts(t *testing.T) {
	m := threeDays(t)
	m.Write("~/notes.txt", "")
	m.Session("rm ~/notes.txt")
	commands := strings.Split(strings.TrimSpace(examples(t, "sh")[0]), "\n")
	wants := []string{"RM -rf build\n2026-03-21", "133.33", "Read\nBash\n", "Bash: RM -rf build", m.Path("~/notes.txt")}
	harness.Equal(t, "commands", len(commands), len(wants))
	for i, command := range commands {
		harness.Contains(t, m.Shell(command), wants[i])
	}
}
