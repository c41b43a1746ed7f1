package review

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"

	"agentaudit/chain"
	"agentaudit/integration/harness"
	"agentaudit/recorder/query"
)

func TestFiltersOfCalls(t *testing.T) {
	m := threeDays(t)
	for flags, want := range map[string]string{
		"":                     "1 2 2 3",
		"--tail 2":             "2 3",
		"--tail 0":             "",
		"--tool bASH":          "1 2 3",
		"--errors":             "2 3",
		"--errors --tool read": "2",
		"--tail 100 --tool Bash --since 2026-03-20": "2 3",
		"--since 2026-03-20 --until 2026-03-20":     "2 2",
		"--until 2026-03-20T10:00+02:00":            "1",
		"--project .":                               "1 3",
		"--project=~/project":                       "1 3",
		"--project /srv/other/":                     "2 2",
		"--session AA2":                             "2 2",
		"--session last":                            "3",
		"--session last --project /srv/other":       "2 2",
		"--session bb --project /srv/other":         "",
	} {
		var got []string
		for _, call := range decodeLines[chain.ToolCall](t, m.Audit(append(strings.Fields(flags), "--json")...)) {
			got = append(got, call.SessionID[2:3])
		}
		harness.Equal(t, flags, strings.Join(got, " "), want)
	}
	harness.Equal(t, "the table", m.Audit("--session", "aa22"), `TIMESTAMP            SESSION   TOOL  DURATION  STATUS  INPUT
2026-03-20 09:00:00  aa220000  Read     100ms  error   notes.txt
2026-03-20 09:00:00  aa220000  Bash     200ms  ok      RM -rf build
`)
	harness.Contains(t, m.Shell("TZ=Etc/GMT+10 audit --until 2026-03-18"), "2026-03-18 23:00:00")
	harness.Equal(t, "log", strings.Count(m.Audit("log", "-n", "3", "--type", "llm,gap", "--type", "session_start"), "\n"), 3)
}

func TestSessions(t *testing.T) {
	m := threeDays(t)
	table := m.Audit("sessions")
	harness.Contains(t, strings.Join(strings.Fields(table), " "), "aa220000 2026-03-20 09:00:00 1.0s claude /srv/other 0 2 0 0 $0.25+ 1 gap", "0 1 1 0 - full")
	sessions := decodeLines[query.Session](t, m.Audit("sessions", "--json", "-n", "2"))
	if s := sessions[0]; len(sessions) != 2 || s.InputTokens != 1205 || *s.CostUSD != 0.25 || s.Unpriced != 1 || s.Gaps != 1 || sessions[1].CostUSD != nil {
		t.Errorf("%+v", sessions)
	}
	harness.Contains(t, m.Audit("show", "aa22"), "hooks are silent", "novel ? (no price is known for 1 request)", "known $0.25")
}

func TestMistakesAndEmptyResultsAreExplained(t *testing.T) {
	try := func(m *harness.Machine, command string, status int, said ...string) {
		t.Helper()
		result := m.Try(strings.Fields(command)...)
		harness.Equal(t, command, fmt.Sprint(result.Status, result.Stdout), fmt.Sprint(status, ""))
		harness.Contains(t, result.Stderr, said...)
	}
	empty := newMachine(t)
	for command, status := range map[string]int{"": 0, "log": 0, "sessions": 0, "export": 0, "show": 1, "grep x": 1, "blame x": 1} {
		try(empty, command, status, "nothing has been recorded yet", "audit exec --")
	}
	if _, err := os.Stat(empty.Data); err == nil {
		t.Error("reading made a data folder")
	}
	m := threeDays(t)
	try(m, "show aa", 2, "more than one session", "aa1100000000  2026-03-19", "aa2200000000", "/srv/other")
	try(m, "grep x --session cc", 2, `no session starts with "cc"`, "audit sessions")
	try(m, "--since 20.3.2026", 2, "--since", "2026-03-20")
	try(m, "--since 2026-03-21 --until 2026-03-19", 2, "is after")
	try(m, "--tail=-1", 2, "negative")
	try(m, "--tool Write --since 2026-01-01", 0, "no call of Write is recorded with --since 2026-01-01")
	try(m, "log --type files", 2, "file_write")
	try(m, "grep (", 2, "missing closing )", "-F")
	try(m, "show --only nothing", 2, "files, connections")
	try(m, "blame never.txt", 1, "no change to "+m.Path("never.txt"))
	try(m, "export --bundle", 2, "--session")
	try(m, "export --limit 5", 2, "--format")
	try(m, "export --path nowhere", 2, "no such file")
	try(m, "export --path .", 2, "directory")
}

func TestFollowingMissesNothing(t *testing.T) {
	m := newMachine(t)
	follower := m.Command("audit", "log", "--tail", "--json")
	stdout, err := follower.StdoutPipe()
	harness.Check(t, err)
	stderr, err := follower.StderrPipe()
	harness.Check(t, err)
	harness.Check(t, follower.Start())
	defer stop(follower)
	waiting, _ := bufio.NewReader(stderr).ReadString('\n')
	harness.Contains(t, waiting, "waiting")

	lines := bufio.NewScanner(stdout)
	expect := func(records []chain.Record) {
		t.Helper()
		for _, want := range records {
			var got chain.Record
			if !lines.Scan() || json.Unmarshal(lines.Bytes(), &got) != nil || got.Hash != want.Hash {
				t.Fatalf("got %s, want record %d", lines.Text(), want.Seq)
			}
		}
	}
	catchUp := func(from int) int {
		t.Helper()
		records := m.Records()
		expect(records[from:])
		// A rotation in the middle of a read would have it repeat records.
		harness.Until(t, "the follower has closed the store", func() bool {
			open, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", follower.Process.Pid))
			return !slices.ContainsFunc(open, func(link string) bool {
				file, _ := os.Readlink(link) // it may be closed by now
				return strings.HasPrefix(file, m.Data+"/audit.db")
			})
		})
		return len(records)
	}
	m.Shell(`for n in 1 2 3; do audit exec -- bash -c 'touch $0-{1..400}' $n & done; wait`)
	seen := catchUp(0)
	m.Shell("audit daemon stop; audit compact; audit exec -- touch compacted")
	catchUp(seen)
	m.Shell("audit rotate; audit exec -- touch rotated")
	seen = catchUp(0)

	// A follower that sleeps through rotations still gets the ends of the old stores.
	harness.Check(t, follower.Process.Signal(syscall.SIGSTOP))
	var missed []chain.Record
	for range 2 {
		m.Shell("audit exec -- touch unseen")
		missed, seen = append(missed, m.Records()[seen:]...), 0
		m.Audit("rotate")
	}
	harness.Check(t, follower.Process.Signal(syscall.SIGCONT))
	expect(missed)
	catchUp(0)
}

func TestReadersGoThroughArchivesAndStandIns(t *testing.T) {
	m := threeDays(t)
	commands := []string{"", "--json", "sessions", "show aa11", "show aa22 --json", "grep old.txt", "blame old.txt", "log --session aa22", "export --project .", "export --format csv --session aa11"}
	before := map[string]string{}
	for _, command := range commands {
		before[command] = m.Audit(strings.Fields(command)...)
	}
	m.Shell("audit daemon stop; audit prune --before 2099-01-01")
	archives, _ := filepath.Glob(m.Data + "/cold/*.zst")
	if len(archives) == 0 {
		t.Fatal("nothing was archived")
	}
	for _, command := range commands {
		harness.Equal(t, command, m.Audit(strings.Fields(command)...), before[command])
	}

	harness.Check(t, os.Rename(archives[0], m.Path("away.zst")))
	for _, command := range []string{"log", "sessions", "show", "grep old.txt", "blame old.txt", "export"} {
		harness.Contains(t, m.Try(strings.Fields(command)...).Stderr, archives[0]+" is missing")
	}
	harness.Contains(t, m.Audit("export", "--path", "away.zst"), "old.txt")
	harness.Check(t, os.Rename(m.Path("away.zst"), archives[0]))

	m.Audit("erase", "--match", "claude", "--reason", "test", "--yes")
	m.Audit("erase", "--match", "old.txt", "--reason", "test", "--yes")
	m.Audit("erase", "--match", "notes.txt", "--reason", "test", "--yes")
	for _, command := range commands {
		result := m.Try(strings.Fields(command)...)
		if harness.Lacks(t, result.Stdout, "claude", "old.txt", "notes.txt"); result.Status > 1 {
			t.Errorf("%s: %+v", command, result)
		}
	}
	harness.Contains(t, m.Audit()+m.Audit("show", "aa11"), "(erased)", "2 records has been erased")
	m.Audit("verify")
}
