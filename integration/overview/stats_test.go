package overview

import (
	"os"
	"strings"
	"testing"
	"time"

	"agentaudit/integration/harness"
	"agentaudit/recorder/analytics"
)

func TestWhatDidThisWeekCost(t *testing.T) {
	m := harness.New(t)
	now := time.Now()
	record(m, now.AddDate(0, 0, -8), "/srv/shop", request("opus", 100))
	record(m, now.AddDate(0, 0, -6), "/srv/shop", request("opus", 4.5), request("opus", 1.25), request("local", 0))
	record(m, now, "/srv/blog", request("haiku", 1.02), call("Bash", "make"), call("Bash", "git reset --hard", "git-destroy"))
	command, table, _ := strings.Cut(example(page(t, "stats.md"), "console"), "\n")
	harness.Equal(t, "the page's example", m.Shell(strings.TrimPrefix(command, "$ ")), table)
	harness.Contains(t, m.Audit("stats"), "3 started, 1 warning", "1 allow", "1 queue: 1 observed", "1 at 0, 1 up to 8; highest 5", "git-destroy", "$106.77+", "Bash")
	harness.Lacks(t, strings.Split(m.Audit("stats", "--by", "model", "--json"), "\n")[2], "cost_usd")
	harness.Equal(t, "the last session's calls", decode[analytics.Report](t, m.Audit("stats", "--json", "--session", "last")).ToolCalls, 2)

	for hint, args := range map[string][]string{"not both": {"--by", "model,tool"}, `"agent"`: {"--by", "week"}, "nothing to count": {"--until", "2020-01-01"}} {
		harness.Contains(t, m.Try(append([]string{"stats"}, args...)...).Stderr, hint)
	}
}

func TestDaysAreLocal(t *testing.T) {
	m := harness.New(t)
	evening := time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, -3).Add(18*time.Hour + 15*time.Minute) // midnight in Nepal
	record(m, evening.Add(-time.Microsecond), "/a", request("opus", 1))
	record(m, evening, "/a", request("opus", 2))
	m.Audit("daemon", "stop")
	m.Env = append(m.Env, "TZ=Asia/Kathmandu")
	next := evening.AddDate(0, 0, 1).Format(time.DateOnly)
	row := decode[analytics.Row](t, m.Audit("stats", "--by", "day", "--json", "--since", next))
	harness.Equal(t, "the day", row.Day, next)
	harness.Equal(t, "its cost", *row.CostUSD, 2)
}

func TestLosingTheAggregatesLosesNothing(t *testing.T) {
	m := harness.New(t)
	for _, age := range []int{200, 45, 0} {
		record(m, time.Now().AddDate(0, 0, -age), "/a", request("opus", 1), call("Bash", "make"))
	}
	m.Audit("prune")
	answers := func() string { return m.Audit("stats", "--json") + m.Audit("stats", "--by", "day") }
	m.Audit("daemon", "stop")
	want := answers()
	harness.Contains(t, want, `"cost_usd":3`)
	harness.Check(t, os.Remove(m.Data+"/digest.db"))
	harness.Equal(t, "without the file", answers(), want)
	m.Write(m.Data+"/digest.db", strings.Repeat("damaged", 1000))
	harness.Equal(t, "with a damaged file", answers(), want)
	m.Audit("prune")
	m.Audit("daemon", "stop")
	harness.Contains(t, m.Read(m.Data+"/digest.db"), "opus")
	harness.Equal(t, "with a new file", answers(), want)
}

func TestAggregatesCatchUpBeforeRecordsAreDeleted(t *testing.T) {
	m := harness.New(t)
	m.Settings("[audit]\ncold_storage_enabled = false\n")
	record(m, time.Now().AddDate(0, 0, -45), "/a", request("opus", 7))
	m.Audit("prune", "--before", "1d")
	m.Audit("daemon", "stop")
	m.Audit("prune", "--before", "0s")
	harness.Lacks(t, m.Audit("export"), "opus")
	harness.Contains(t, m.Audit("stats", "--by", "model"), "opus", "$7.00")
}

func TestErasedNamesLeaveEveryFile(t *testing.T) {
	harness.AwayFromMidnight()
	m := harness.New(t)
	record(m, time.Now(), "/srv/hunter2", request("model-hunter2", 3), call("tool-hunter2", "make"), call("Bash", "make"))
	m.Audit("sync", "enable", "--yes", "--daily", m.Tmp, "--recipient", newIdentity(t).Recipient().String())
	m.Audit("daemon", "stop")
	harness.Contains(t, m.Read(m.Data+"/sync.json"), "hunter2")
	m.Audit("erase", "--match", "hunter2", "--reason", "test", "--yes")
	m.NotStored("hunter2")
	harness.Contains(t, m.Audit("stats", "--by", "project,model"), "(erased)  (erased)", "$3.00")
}
