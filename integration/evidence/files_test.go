package evidence

import (
	"strings"
	"testing"

	"agentaudit/integration/harness"
)

func TestExportAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.record(day(0), 1, "é <&> \x7f \u202e \"\\")
	export := m.Audit("export")
	utf16 := []byte{0xff, 0xfe}
	for _, r := range export {
		utf16 = append(utf16, byte(r), byte(r>>8))
	}
	for _, saved := range []string{
		strings.ReplaceAll(export, "\n", "\r\n"), "\ufeff" + export, strings.TrimSpace(export), strings.ReplaceAll(export, "\n", "\n\n"), string(utf16),
	} {
		m.Write("export.jsonl", saved)
		m.verified(words("--path export.jsonl"), "5 records verified", "signed up to record 5")
	}
	m.Shell("audit export | audit verify --path /dev/stdin")
	m.Shell("audit export --type tool > filtered.jsonl; audit export --format json > page.json")
	m.refused(1, words("verify --path filtered.jsonl"), "cut or filtered")
	m.refused(2, words("verify --path page.json"), "not an export")
	m.refused(2, words("verify --path /etc/passwd"), "not an export")
	m.refused(2, words("verify --path absent"), "no such file")
	m.refused(2, words("verify --path ."), "is a directory")
	m.refused(2, words("verify --path /dev/zero"), "not an export")
}

func TestBundleAmongOtherSessions(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	ours := m.begin(day(0))
	m.record(day(0), 2, "someone else's business")
	ours.tool("ours")
	m.Shell("audit export --bundle --session " + ours.SessionID + " > early.jsonl")
	m.verified(words("--path early.jsonl"), "had not ended")
	ours.end()
	m.Audit("checkpoint")
	m.record(day(0), 2, "later")
	m.Audit("prune", "--before", date(1))
	bundle := m.Audit("export", "--bundle", "--session", ours.SessionID)
	elsewhere := newMachine(t)
	elsewhere.Write("bundle.jsonl", bundle)
	elsewhere.verified([]string{"--path", "bundle.jsonl", "--key", m.Audit("checkpoint", "--key")}, "bundle of session "+ours.SessionID+": 3 records", "with the given key")
	if strings.Contains(bundle, "business") || strings.Count(bundle, "\n") > 8 {
		t.Error(bundle)
	}
}

func TestDatabaseOnReadOnlyMedia(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.record(day(0), 1, "in the database")
	m.Shell("audit daemon stop; mkdir alone with-wal with-both; cp " + m.data("audit.db") + " alone")
	m.verified(words("--path alone/audit.db"), "5 records")
	if files := m.glob(m.Project, "alone/*"); len(files) != 1 {
		t.Errorf("verify left %v", files)
	}
	m.record(day(0), 1, "only in the WAL")
	m.Shell("cp " + m.data("audit.db{,-wal}") + " with-wal; cp " + m.data("audit.db*") + " with-both; chmod -R a-w alone with-*")
	for folder, want := range map[string]string{"alone": "5 records", "with-wal": "9 records", "with-both": "9 records"} {
		m.verified([]string{"--path", folder + "/audit.db"}, want)
	}
}

// examples returns the shell examples of a page of the manual, as one script.
func examples(t *testing.T, page string) (script string) {
	for _, block := range strings.Split(harness.Source(t, "docs/"+page), "```sh\n")[1:] {
		commands, _, _ := strings.Cut(block, "```")
		script += commands
	}
	return script
}

func TestExamplesInTheManual(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.Session("/bin/echo a leaked token")
	harness.Contains(t, m.Shell(examples(t, "trust.md")), "matches the given checkpoint", "bundle of session")
	harness.Contains(t, m.Shell(examples(t, "store.md")), "recorder running", "after:", "erased 1 record", "Chain status: writable", "started a new chain")
}
