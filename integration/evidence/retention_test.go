package evidence

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"agentaudit/chain"
	"agentaudit/integration/harness"
	"agentaudit/recorder/store"
)

// begunOn gives the machine a store that has only its first record, which is of the given day.
func (m machine) begunOn(n int) machine {
	t := m.T
	check(t, os.MkdirAll(m.Data, 0o700))
	key, err := chain.GenerateKey(strings.NewReader(strings.Repeat("k", 32)))
	check(t, err)
	m.Write("~/.local/state/audit/signing.key", key)
	signer, err := chain.NewSigner(key)
	check(t, err)
	id := chain.NewID()
	w, err := store.OpenWriter(m.data("audit.db"), signer, id, func(tx *store.Tx) {
		tx.Admin(day(n), "started", chain.Admin{Op: chain.AdminInit, StoreID: id, Key: signer.Key})
	})
	check(t, err)
	check(t, w.Close())
	return m
}

// aged returns a machine whose store began 100 days before day 0. It has a session of 5 records from
// each of the given numbers of days before that day.
func aged(t *testing.T, ages ...int) machine {
	m := newMachine(t).begunOn(-100)
	m.Settings("[audit]\nretain_full_days = 0\n")
	for _, age := range ages {
		m.record(day(-age), 2, fmt.Sprintf("aged %d days", age))
	}
	m.Audit("daemon", "stop")
	m.Settings("")
	return m
}

func (m machine) projectFile() string {
	return m.data("projects", chain.Digest([]byte("/project"))[:16], "audit.jsonl")
}

func TestRetentionRunsAtStart(t *testing.T) {
	t.Parallel()
	m := aged(t, 50, 60, 40, 10, 45) // the second and the last came late
	calls := m.Audit("--json")
	if got := m.Read(m.projectFile()); got != calls {
		t.Errorf("the project's file is\n%swant\n%s", got, calls)
	}
	follower, err := os.Open(m.projectFile())
	check(t, err)
	defer follower.Close()
	m.Session("true")
	harness.Until(t, "retention has run", func() bool { return strings.Contains(m.Audit("verify"), "16 records archived") })
	if got, want := m.glob(m.Data, "cold/*"), []string{m.archive(-100), m.archive(-50), m.archive(-40)}; !slices.Equal(got, want) {
		t.Errorf("archives %v, want %v", got, want)
	}
	m.verified([]string{"--path", m.archive(-50)}, "10 records verified")
	harness.Contains(t, m.Audit("grep", "aged 60"), "aged 60 days")
	if after := m.Audit("--json"); !strings.HasPrefix(after, calls) {
		t.Errorf("tool calls changed to\n%s", after)
	}
	followed, err := follower.Stat()
	if left := m.Read(m.projectFile()); err != nil || strings.Count(left, "\n") != 1 || !strings.Contains(left, "aged 10") || followed.Size() != int64(len(left)) {
		t.Errorf("the project's file is\n%s", left)
	}
}

func TestArchiveMovedAway(t *testing.T) {
	t.Parallel()
	m := aged(t, 50, 40, 35, 0)
	harness.Contains(t, m.Audit("prune"), "archived 16 records (1-16)")
	check(t, os.Rename(m.archive(-40), m.Path("away.zst")))
	m.verified(nil, "archive "+date(-40)+".jsonl.zst is missing: records 7-11")
	harness.Contains(t, m.Audit("diagnose"), "writable", "Sequence gaps: 0", "is missing")
	export := m.Try("export")
	harness.Contains(t, export.Stderr, date(-40))
	m.Write("export.jsonl", export.Stdout)
	m.verified(words("--path export.jsonl"), "records 7-11 were pruned")
	m.refused(2, words("erase 8 --reason x --yes"), "moved away")
	m.refused(1, words("erase --match aged --reason x --yes"), "erased 3 records", "was not searched")
	check(t, os.Rename(m.Path("away.zst"), m.archive(-40)))
	m.verified(nil, "16 records archived", "3 records erased")

	m.Audit("prune", "--before", date(1))
	check(t, os.Rename(m.archive(0), m.Path("away.zst")))
	m.record(day(0), 2, "the same day again")
	m.Audit("prune", "--before", date(1))
	check(t, os.Link(m.Path("away.zst"), m.archive(0))) // its name was left free
	if out := m.Audit("verify"); strings.Contains(out, "missing") {
		t.Error(out)
	}
}

func TestRetentionWithoutArchives(t *testing.T) {
	t.Parallel()
	m := aged(t, 50, 0)
	m.Settings("[audit]\ncold_storage_enabled = false\n")
	harness.Contains(t, m.Audit("prune"), "deleted 6 records (1-6) without an archive")
	harness.Contains(t, fmt.Sprint(m.Warnings()), "deleted without an archive")
	m.verified(nil, "records 1-6 were deleted")
	m.Shell("audit export > export.jsonl; audit verify --path export.jsonl; audit daemon stop")
	m.nowhere("aged 50")
}

func TestCompactRecordsLoseTheirContent(t *testing.T) {
	t.Parallel()
	m := aged(t, 50, 20, 2)
	m.Audit("prune")
	m.Settings("[audit]\nretain_full_days = 0\nretain_compact_days = 7\n")
	m.Audit("prune")
	var standIns chain.Ranges
	for _, r := range m.Records() {
		if r.IsStandIn() {
			standIns.Add(r.Seq, r.Seq)
		}
	}
	if standIns.String() != "3-4,8-9" {
		t.Errorf("stand-ins: %s", standIns)
	}
	m.verified(nil, "4 records erased")
	m.verified([]string{"--path", m.archive(-50)}, "2 records erased")
}

func TestEraseLeavesTheTextInNoFile(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.Write("~/.ssh/id_"+secret, "key")
	m.record(day(0), 600, "echo "+secret)
	m.Session("cat ~/.ssh/id_" + secret)
	m.Audit("prune", "--before", date(1))
	live := m.begin(day(1)) // its spool stays
	for range 300 {
		live.files(2)
		live.tool(strings.Repeat("a long command ", 50) + secret)
	}
	check(t, live.WaitCommitted(time.Minute))
	warnings := m.Read(m.data("supervisor.log"))
	harness.Contains(t, warnings, secret)

	m.refused(2, []string{"erase", "--match", secret, "--reason", "leaked"}, "--yes")
	m.refused(2, []string{"erase", "--match", secret, "--reason", "it is " + secret, "--yes"}, "would keep it")
	m.refused(1, words("erase 1 --reason x --yes"), "admin record")
	m.refused(2, words("erase 99999 --reason x --yes"), "no record 99999")
	m.Shell("echo " + secret + " | audit erase --match - --reason leaked --yes")
	m.nowhere(secret)
	if after := m.Read(m.data("supervisor.log")); len(after) != len(warnings) || !strings.Contains(after, "level=WARN") {
		t.Errorf("supervisor.log is now %s", after)
	}
	live.tool("afterwards")
	live.end()
	m.verified(nil, "erased")
	harness.Contains(t, m.Read(m.projectFile()), "afterwards")
	m.Shell("audit export --bundle --session " + live.SessionID + " > bundle.jsonl")
	m.verified(words("--path bundle.jsonl"), "300 records erased")

	m.record(day(1), 1, secret)
	m.Audit("rotate")
	m.refused(1, []string{"erase", "--match", secret, "--reason", "leaked", "--yes"}, "set aside in "+m.data("rotated"))
}

func TestEraseBySeqClearsTheWarning(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.Write("~/.ssh/id_"+secret, "key")
	m.Session("cat ~/.ssh/id_*")
	harness.Contains(t, fmt.Sprint(m.Warnings()), secret)
	args := words("erase --reason test --yes")
	for _, r := range m.Records() {
		if strings.Contains(r.Summary+string(r.Detail), secret) {
			args = append(args, fmt.Sprint(r.Seq))
		}
	}
	m.Audit(args...)
	m.nowhere(secret)
}

func TestCompactUnderAnOpenReader(t *testing.T) {
	t.Parallel()
	m := newMachine(t).begunOn(0)
	m.record(day(0), 5000, "old")
	m.Shell("audit prune --before " + date(1) + "; audit daemon stop")
	size := func() int { return len(m.Shell("cat " + m.data("audit.db") + " | tr -c x x")) } // not from here: that would drop our locks
	before := size()
	db, err := sql.Open("sqlite3", m.data("audit.db"))
	check(t, err)
	defer db.Close()
	last := func() (seq int) {
		check(t, db.QueryRow(`SELECT max(seq) FROM records`).Scan(&seq))
		return seq
	}
	last()
	harness.Contains(t, m.Audit("compact"), fmt.Sprintf("before: %d bytes", before), fmt.Sprintf("after:  %d bytes", size()))
	m.record(day(1), 0, "new")
	if size() > before/5 || last() != 5009 {
		t.Errorf("%d bytes became %d, and the reader is at record %d", before, size(), last())
	}
	m.verified(nil, "5009 records")
}

func TestRotateDuringASession(t *testing.T) {
	t.Parallel()
	m := aged(t, 50)
	live := m.begin(day(0))
	live.files(3)
	m.Audit("prune")
	old := m.Records()
	m.Audit("rotate")
	live.files(2)
	live.end()
	records := m.Records()
	previous := harness.Details[chain.Admin](m.Machine)[0].Previous
	if len(records) != 5 || records[2].SessionSeq != 5 || previous.Hash != old[len(old)-1].Hash || len(m.glob(m.Data, "cold/*")) > 0 {
		t.Errorf("%+v", records)
	}
	m.verified(nil)
	m.verified([]string{"--path", filepath.Join(m.Data, previous.Folder, "audit.db")}, fmt.Sprint(len(old), " records verified"), "6 records archived")
}
