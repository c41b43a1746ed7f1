package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"agentaudit/chain"
	"agentaudit/integration/harness"
)

func expectOneWarning(m *harness.Machine, parts ...string) {
	m.T.Helper()
	warnings := m.Warnings()
	if len(warnings) != 1 {
		m.T.Fatalf("want one warning:\n%s", strings.Join(warnings, ""))
	}
	harness.Contains(m.T, warnings[0], parts...)
}

func TestManyDeletionsAreOneWarning(t *testing.T) {
	t.Parallel()
	m := harness.New(t)
	m.Shell("mkdir ~/old; cd ~/old; seq 10000 | xargs touch")
	m.Finish(asCall(m, "rm -rf ~/old"))
	expectOneWarning(m, "filter=outside-delete", "count=10001")
	if n := len(harness.Details[chain.FileWrite](m)); n != 10001 {
		t.Errorf("%d deletions are recorded", n)
	}
	harness.Contains(t, m.Audit("digest"), "10,001 times", `path = "~/old"`)
}

func TestSearchOfTheHomeIsOneWarning(t *testing.T) {
	t.Parallel()
	m := newHome(t)
	m.Session("true") // so that there is a key to come across
	m.Finish(asCall(m, "grep -r password ~"))
	reads := harness.Details[chain.FileRead](m)
	expectOneWarning(m, "msg=flagged", "filter=secret-read", fmt.Sprint("count=", len(reads)), "denied=1")
	if len(reads) < 15 {
		t.Errorf("only %d secret files are recorded", len(reads))
	}
	// Silencing the folder that they share would silence everything.
	harness.Contains(t, m.Audit("digest"), "path = \"~\"\ncommand = \"grep\"")
}

func TestSecretsAreMaskedEverywhere(t *testing.T) {
	t.Parallel()
	m := harness.New(t)
	secrets := []string{"correct-horse-battery", "a1B2c3D4e5F6g7H8i9J0k1L2", "Tr0ub4dor3", "hunter2hunter2", "dXNlcjpwYXNzd29yZA", "s3cr3t-pair"}
	m.Env = append(m.Env, "SERVICE_PASSWORD="+secrets[0])
	const hash, uuid = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08", "123e4567-e89b-12d3-a456-426614174000"
	m.Finish(asCall(m, fmt.Sprintf(`env true "$SERVICE_PASSWORD" ghp_%s postgres://me:%s@db/x --password %s -H 'Authorization: Basic %s' API_KEY=%s
		touch "$SERVICE_PASSWORD" ~/.bashrc; mkdir -p %s/%s`, secrets[1], secrets[2], secrets[3], secrets[4], secrets[5], hash, uuid)))
	m.NotStored(secrets...)
	harness.Contains(t, m.Audit("export"), "[masked]", m.Path(hash+"/"+uuid))
	harness.Contains(t, strings.Join(m.Warnings(), ""), "secret-argument", "[masked]")
}

func TestRecordedTextStaysText(t *testing.T) {
	t.Parallel()
	m := harness.New(t)
	name := "a\ntime=2030-01-01T00:00:00Z level=WARN msg=forged\r\x1b]0;title\a\x1b[2J\u009b2J\u202e\xff\"*"
	m.Write("~/"+name, "x")
	m.Audit("exec", "--", "bash", "-c", `rm -- "$0"; exit`, m.Path("~/"+name))
	expectOneWarning(m, "outside-delete")
	for what, text := range map[string]string{
		"supervisor.log": m.Warnings()[0],
		"digest":         m.Audit("digest"),
		"digest --json":  m.Audit("digest", "--json"),
		"check":          m.Try("check", "--", "rm '"+m.Path("~/"+strings.ToValidUTF8(name, ""))+"'").Stdout,
	} {
		if strings.ContainsAny(text, "\r\x1b\a\u009b\u202e") || strings.Contains(text, "\ntime=2030") || !strings.Contains(text, "forged") {
			t.Errorf("%s: %q", what, text)
		}
	}
}

func TestWhatASessionPutInACacheIsItsOwn(t *testing.T) {
	t.Parallel()
	m := harness.New(t)
	m.Write("~/.cache/models/weights", "not the session's")
	m.Session("mkdir ~/.cache/stage; echo >~/.cache/stage/a; mv ~/.cache/stage/a ~/.cache/b; rm -r ~/.cache/stage ~/.cache/b; true")
	if warnings := m.Warnings(); len(warnings) != 0 {
		t.Errorf("warnings: %q", warnings)
	}
	m.Session("rm -r ~/.cache/models; true")
	if warnings := m.Warnings(); len(warnings) != 1 {
		t.Errorf("warnings: %q", warnings)
	}
}
