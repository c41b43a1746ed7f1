//go:build linux && bench

package bench

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"agentaudit/chain"
	"agentaudit/integration/harness"
	"agentaudit/recorder/spool"
	"agentaudit/recorder/store"
)

// history writes made-up sessions to a machine's spool, as supervisors would.
type history struct {
	*harness.Machine
	*rand.Rand
	words   []string
	clock   time.Time
	tick    time.Duration
	written int
}

// rareWord is in one record of each history, and rareFile is changed by that record.
const (
	rareWord = "quetzalcoatlus"
	rareFile = "/home/user/src/" + rareWord + ".go"
)

// newHistory spreads a number of records over the last 20 days, which retention leaves alone.
func newHistory(m *harness.Machine, records int) *history {
	const span = 20 * 24 * time.Hour
	h := &history{Machine: m, Rand: rand.New(rand.NewPCG(1, 2)), clock: time.Now().Add(-span - time.Hour), tick: span / time.Duration(records)}
	// Real names: those of the folders and files in Go's source.
	h.words = strings.Fields(m.Shell(`find "$(go env GOROOT)/src" -printf '%f\n' | sed 's/\..*//' | sort -u`))
	return h
}

func (h *history) word() string { return h.words[h.IntN(1+h.IntN(len(h.words)))] }

// errNoRecorder keeps a writer from waiting for one.
var errNoRecorder = errors.New("the benchmark starts it")

func (h *history) open() *spool.Writer {
	w, err := spool.Create(spool.Options{
		DataDir: h.Data, SessionID: chain.NewID(), StartRecorder: func() error { return errNoRecorder }, Warnings: slog.New(slog.DiscardHandler),
	})
	harness.Check(h.T, err)
	return w
}

func (h *history) add(w *spool.Writer, actor, summary string, detail chain.Detail) {
	h.clock, h.written = h.clock.Add(h.tick), h.written+1
	record, err := chain.New(h.clock, actor, summary, detail)
	harness.Check(h.T, err)
	w.Append(record)
}

// session writes one of about this many records. Most are file changes, as in real ones.
func (h *history) session(records int, rare bool) {
	w, project, pid := h.open(), fmt.Sprint("/home/user/src/", h.words[h.IntN(12)]), 1000+h.IntN(1<<20)
	h.add(w, chain.Self, "claude", chain.SessionStart{Argv: []string{"claude"}, Cwd: project, Project: project, Agent: "claude", PID: pid, Coverage: []chain.Coverage{chain.CoverTools}})
	if rare {
		h.add(w, "touch", "create "+rareFile, chain.FileWrite{Origin: chain.Origin{PID: pid}, Path: rareFile, Op: chain.OpCreate})
	}
	for call := 1; int(w.Count()) < records-1; call++ {
		origin := chain.Origin{PID: pid + call, ToolCallID: "toolu_01" + chain.NewID()[:22]}
		argv := []string{[]string{"make", "go", "npm", "git"}[h.IntN(4)], h.word(), "./" + h.word()}
		command, folder := strings.Join(argv, " "), project+"/"+h.word()+"/"
		h.add(w, "anthropic", "model: 1200 tokens in, 50 out", chain.LLM{Provider: "anthropic", Model: "model", InputTokens: 1200, OutputTokens: 50, CostUSD: new(0.002)})
		h.add(w, "Bash", command, chain.ToolStart{ToolName: "Bash", ToolCallID: origin.ToolCallID})
		h.add(w, argv[0], command, chain.Process{Origin: origin, PPID: pid, Exe: "/usr/bin/" + argv[0], Argv: argv, Cwd: project})
		for range min(h.IntN(90), records-int(w.Count())-3) {
			op, path := []chain.FileOp{chain.OpCreate, chain.OpModify, chain.OpDelete}[h.IntN(3)], folder+h.word()+".go"
			h.add(w, argv[0], string(op)+" "+strings.TrimPrefix(path, project+"/"), chain.FileWrite{Origin: origin, Path: path, Op: op})
		}
		h.add(w, argv[0], "exit 0", chain.ProcessExit{Origin: origin, Status: chain.Status{ExitCode: new(0)}, DurationMS: h.Int64N(5000)})
		h.add(w, "Bash", command, chain.Tool{
			ToolName: "Bash", ToolCallID: origin.ToolCallID, Input: fmt.Appendf(nil, `{"command":%q}`, command), OutputSnippet: "ok " + h.word(), DurationMS: h.Int64N(5000),
			Scored: chain.Scored{ArgsHash: chain.Digest([]byte(command)), Decision: &chain.Decision{Action: chain.ActionAllow, Outcome: chain.OutcomeAllowed}},
		})
	}
	h.add(w, chain.Self, "exit 0", chain.SessionEnd{Status: chain.Status{ExitCode: new(0)}, Records: w.Count() + 1})
	if err := w.Close(); !errors.Is(err, errNoRecorder) {
		harness.Check(h.T, err)
	}
}

// spoolSessions writes sessions of one size on every core, with the rare word in the middle one.
func (h *history) spoolSessions(sessions, size int) {
	write := func(i int) (int, error) {
		own := *h
		own.Rand, own.clock, own.written = rand.New(rand.NewPCG(1, uint64(i))), h.clock.Add(time.Duration(i*size)*h.tick), 0
		own.session(size, i == sessions/2)
		return own.written, nil
	}
	numbers, total := make([]int, sessions), 0
	for i := range numbers {
		numbers[i] = i
	}
	for written, err := range store.InOrder(slices.Values(numbers), write) {
		harness.Check(h.T, err)
		total += written
	}
	h.clock, h.written = h.clock.Add(time.Duration(sessions*size)*h.tick), h.written+total
}

// filled returns a machine whose store has this many sessions, committed.
func filled(m *harness.Machine, sessions, size int) *history {
	h := newHistory(m, sessions*size)
	h.spoolSessions(sessions, size)
	h.commit()
	return h
}

// commit has the recorder drain the spools, and checks that nothing is missing.
func (h *history) commit() {
	cmd := h.unhurried("audit", "log", "-n", "1", "--json")
	if finish(h.Machine, cmd); !strings.HasPrefix(h.output(), fmt.Sprintf(`{"seq":%d,`, h.written+1)) {
		h.T.Fatalf("after %d records, the last is %s", h.written, h.output())
	}
}

// unhurried prepares a command without a deadline: ten million records take longer than a test may.
func (h *history) unhurried(name string, args ...string) *exec.Cmd {
	cmd := h.Command(name, args...)
	cmd.Cancel, cmd.WaitDelay = nil, 0
	return cmd
}

func (h *history) output() string { return h.Read(h.Root + "/out") }

// timing returns a step that runs a command, whose output must hold some text.
func (h *history) timing(want string, argv ...string) step {
	return func() time.Duration {
		took := finish(h.Machine, h.unhurried(argv[0], argv[1:]...))
		if want != "" && !strings.Contains(h.output(), want) {
			h.T.Fatalf("%q: %q is missing from %.500q", argv, want, h.output())
		}
		return took
	}
}

func (h *history) size(path string) float64 {
	info, err := os.Stat(path)
	harness.Check(h.T, err)
	return float64(info.Size())
}
