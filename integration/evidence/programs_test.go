//go:build programs

package evidence

import (
	"strings"
	"testing"

	"agentaudit/integration/harness"
)

func TestRewalkWithoutOurCode(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.Write("rewalk.py", harness.Source(t, "docs/rewalk.py"))
	m.Session(`touch $'\xff\n\x7f\e é🙂"'; /bin/echo ` + secret)
	m.Audit("erase", "--match", secret, "--reason", "test", "--yes")
	records := m.Records()
	harness.Contains(t, m.Shell(examples(t, "format.md")), "records link up to "+records[len(records)-1].Hash)
	for edit, want := range map[string]string{`3s/"timestamp":"2/"timestamp":"1/`: "record 3 is broken", "3d": "record 3 is broken", "3{h;d};4G": "record 3 is broken", "$d": "was cut"} {
		harness.Contains(t, m.Shell("! audit export | sed '"+edit+"' | python3 rewalk.py 2>&1"), want)
	}
	copyTree(t, "testdata/form1", m.Path("fixture"))
	harness.Contains(t, m.Shell("python3 rewalk.py < fixture/export.jsonl"), "329 records")
}

func TestOtherProgramsReadOurFiles(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	copyTree(t, "testdata/form1", m.Path("fixture"))
	m.Write("format.md", harness.Source(t, "docs/format.md"))
	m.Shell(`grep '^{"seq"' format.md | grep -v '"v":1' > form0.jsonl
		for flags in -c -S -ac; do
			jq $flags . fixture/export.jsonl | audit verify --path /dev/stdin --key fixture/key
		done
		head -1 form0.jsonl | jq . | audit verify --path /dev/stdin | grep 'end unchecked'
		zstdcat fixture/store/cold/* | audit verify --path /dev/stdin | grep '11 records verified'
		for archive in fixture/store/cold/*; do zstdcat $archive | zstd -19 > new; mv new $archive; done
		audit verify --path fixture/store/audit.db | grep '11 records archived'`)
	row := m.Run("sqlite3", "fixture/store/audit.db", `SELECT seq, type, actor, detail ->> 'exe', length(hash) FROM records WHERE type = 'process'`)
	if strings.TrimSpace(row) != "15|process|cat|/bin/cat|64" {
		t.Error(row)
	}
}

// strace writes NFS's magic number over the type that the kernel gives for the data folder.
func TestNetworkFileSystemIsRefused(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.Shell("mkdir -p " + m.Data)
	result := m.Finish(m.Command("strace", words("-f -o /dev/null -e trace=statfs -e inject=statfs:poke_exit=@arg2=6969000000000000 audit daemon run")...))
	harness.Contains(t, result.Stderr, "network file system", "AUDIT_DATA_DIR")
	harness.Equal(t, "status", result.Status, 2)
	harness.EqualSlices(t, "databases", m.glob(m.Data, "*.db*"))
}
