package release

import (
	"strings"
	"testing"

	"agentaudit/integration/harness"
)

func TestOddDataFolders(t *testing.T) {
	for _, name := range []string{"my logs? #1 café%20&x=y", strings.Repeat("long", 50)} {
		m := harness.New(t)
		m.Data = m.Root + "/" + name
		m.Env = append(m.Env, "AUDIT_DATA_DIR="+m.Data)
		m.Write("~/.ssh/id_ed25519", "planted key")
		m.Session("cp ~/.ssh/id_ed25519 copy; ! rm -f \"$AUDIT_DATA_DIR/audit.db\" \"$AUDIT_DATA_DIR/supervisor.log\"")
		for _, line := range []string{"show", "blame copy", "digest", "grep copy"} {
			harness.Contains(t, m.Audit(strings.Fields(line)...), "cp ")
		}
		for _, line := range []string{"stats", "prune --before 2999-01-01", "daemon stop", "compact", "diagnose", "doctor", "rotate", "verify"} {
			m.Audit(strings.Fields(line)...)
		}
		if warnings := m.Warnings(); len(warnings) < 2 {
			t.Errorf("warnings: %q", warnings)
		}
	}
}

func TestDoctorRefusesAFileInAFoldersPlace(t *testing.T) {
	for _, variable := range []string{"AUDIT_DATA_DIR", "XDG_STATE_HOME"} {
		m := harness.New(t)
		m.Write("file", "")
		m.Env = append(m.Env, variable+"="+m.Path("file"))
		result := m.Try("doctor")
		harness.Equal(t, variable, result.Status, 1)
		harness.Contains(t, result.Stdout, "not a directory", "Set "+variable)
	}
}
