package evidence

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"agentaudit/chain"
	"agentaudit/integration/harness"
	"agentaudit/recorder/spool"
)

var writeFixture = flag.String("write-fixture", "", "also write a new fixture, into this absolute folder")

// A fixture is a released store, so it never changes. For a new format, add a folder to testdata:
//
//	go test ./integration/evidence -run Fixtures -args -write-fixture /tmp/form2
func TestFixtures(t *testing.T) {
	t.Parallel()
	folders := []string{"testdata/form1", "testdata/form1-16k"}
	if *writeFixture != "" {
		makeFixture(t, *writeFixture)
		folders = append(folders, *writeFixture)
	}
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) { useFixture(t, folder) })
	}
}

func useFixture(t *testing.T, folder string) {
	m := newMachine(t)
	m.Settings("[audit]\nretain_full_days = 0\n")
	copyTree(t, folder, m.Path("fixture"))
	copyTree(t, filepath.Join(folder, "store"), m.Data)
	kept := words("--key fixture/key --checkpoint fixture/checkpoint")
	m.verified(kept, "329 records verified", "11 records archived", "2 records erased")
	m.verified(append(kept, "--path", "fixture/export.jsonl"), "329 records verified")
	m.verified(words("--key fixture/key --path fixture/bundle.jsonl"), "bundle of session")
	m.verified([]string{"--key", "fixture/key", "--path", m.glob(m.Data, "cold/*")[1]}, "10 records verified", "1 record erased")
	if m.Audit("export") != m.Read("fixture/export.jsonl") {
		t.Error("its export has changed")
	}
	harness.Contains(t, m.Audit("grep", "file-123"), "/project/file-123")
	harness.Contains(t, m.Audit("blame", "/project/file-3"), "touch")

	copyTree(t, filepath.Join(folder, "spool"), spool.Folder(m.Data))
	harness.Contains(t, m.Audit("--json"), "still in the spool")
	m.Session("true")
	m.Shell("audit prune --before 2999-01-01; audit erase 3 --reason test --yes; audit daemon stop; audit compact")
	m.verified(kept[2:], "3 records erased")
	m.Audit("rotate")
	m.verified(nil, "2 records verified")
	harness.EqualSlices(t, "warnings", m.Warnings())
}

func makeFixture(t *testing.T, folder string) {
	m := aged(t)
	m.Settings("[audit]\nretain_full_days = 0\n")
	m.record(day(-40), 7, "echo "+secret)
	s := m.begin(day(-1))
	origin, decision := chain.Origin{PID: 7, ToolCallID: "call-1"}, &chain.Decision{Score: 4.5, Action: chain.ActionQueue, Outcome: chain.OutcomeObserved}
	s.add("Bash", "Bash", chain.ToolStart{ToolName: "Bash", ToolCallID: "call-1"})
	s.add("user", "allow Bash", chain.Permission{Answer: chain.AnswerAllow, By: chain.ByUser})
	s.add("cat", "cat é", chain.Process{Origin: origin, Exe: "/bin/cat", Argv: []string{"cat", "é", chain.Text("\xff\n")}})
	s.add("cat", "read /project/.env", chain.FileRead{Origin: origin, Path: "/project/.env", Scored: chain.Scored{Decision: decision}})
	s.add("cat", "connect [::1]:80", chain.Network{Origin: origin, Address: "[::1]:80"})
	s.add("cat", "exit 0", chain.ProcessExit{Origin: origin})
	s.add("example", "model-1", chain.LLM{Provider: "example", Model: "model-1", InputTokens: 12, CostUSD: new(0.0000005)})
	s.add("audit", "an example", chain.Gap{Reason: "an example"})
	s.files(300)
	s.tool("make")
	s.end()
	m.Audit("checkpoint")
	last := m.record(day(-1), 0, "echo "+secret)
	m.Shell(`audit prune --before 30d; audit erase --match ` + secret + ` --reason example --yes; audit daemon stop; audit compact
		mkdir -p out/store; audit export > out/export.jsonl; audit export --bundle --session ` + last + ` > out/bundle.jsonl
		audit checkpoint > out/checkpoint; audit checkpoint --key > out/key; cp -r ` + m.data("{audit.db,cold}") + ` out/store`)
	waiting := m.begin(day(-1)) // no recorder runs, so its spool stays
	waiting.tool("still in the spool")
	waiting.end()
	copyTree(t, spool.Folder(m.Data), m.Path("out/spool"))
	check(t, os.CopyFS(folder, os.DirFS(m.Path("out"))))
}
