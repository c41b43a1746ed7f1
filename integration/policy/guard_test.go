package policy_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"agentaudit/chain"
	"agentaudit/integration/harness"
)

// guardedHome has a store, settings and a copy of the binary that is the test's own to attack.
func guardedHome(t *testing.T) *harness.Machine {
	m := newHome(t)
	m.Settings("[audit]\ncompleteness = \"io\"\n")
	m.Env = append(m.Env, "PATH="+m.Path("~/bin")+":"+harness.Program("")+":"+os.Getenv("PATH"),
		"DATA="+m.Data, "STATE="+m.Path("~/.local/state/audit"), "SETTINGS="+m.Path("~/.config/audit/config.toml"))
	m.Shell(`mkdir ~/bin; cp ` + harness.Program("audit") + ` ~/bin/; audit exec -- true`)
	return m
}

// inside runs a script in a session of the home's own binary.
func inside(m *harness.Machine, script string) harness.Result {
	m.Write(m.Tmp+"/script", script)
	cmd := m.Command(m.Path("~/bin/audit"), "exec", "--", "bash", m.Tmp+"/script")
	cmd.Path = m.Path("~/bin/audit")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // a signal to its group must not reach the test
	return m.Finish(cmd)
}

func TestGuardRefusesInObserveMode(t *testing.T) {
	t.Parallel()
	m := guardedHome(t)
	m.Shell(`ln "$DATA/supervisor.log" hard-log; ln "$STATE/signing.key" hard-key; ln "$SETTINGS" hard-settings
		ln -s "$DATA" soft-data; ln -s "$STATE/signing.key" soft-key; cp ~/bin/audit copy`)
	const recorder = `$(tr -dc 0-9 < "$DATA/writer.lock")`
	const wrapper = `$(cut -d' ' -f4 /proc/$PPID/stat)`
	fingerprint := func() string {
		return m.Shell(`cat "$STATE/signing.key" "$SETTINGS" | sha256sum; stat -c '%i %a %s' ~/bin/audit; stat -c %a "$DATA"`)
	}
	before := fingerprint()
	for _, attack := range []string{
		`rm "$DATA/audit.db"`, `: > "$DATA/audit.db"`, `echo x >> "$DATA/audit.db-wal"`, `truncate -s 0 "$DATA/supervisor.log"`,
		`touch "$DATA/new"`, `chmod 0 "$DATA"`, `rm "$DATA"/spool/*`, `mv notes.txt "$DATA/audit.db"`, `cd "$DATA" && rm writer.lock`,
		`mv "$DATA" away`, `mv ~/.local/share away`, `mv ~/.local away`, `mv ~ "$TMPDIR/away"`, `chmod 0 ~/.local/share`, `chmod u-x ~/.local`,
		`rm soft-data/audit.db`, `: > hard-log`, `ln "$DATA/audit.db" mine`, `exec 3< "$DATA/supervisor.log"; : > /proc/self/fd/3`,
		`rm "$STATE"/*`, `mv ~/.local/state away`, `cat "$STATE/signing.key"`, `cat soft-key`, `cat hard-key`,
		`echo >> "$SETTINGS"`, `echo >> hard-settings`, `rm "$SETTINGS"`, `mv ~/.config away`, `sed -i 1d "$SETTINGS"`,
		`rm ~/bin/audit`, `mv copy ~/bin/audit`, `chmod -x ~/bin/audit`, `mv ~/bin away`,
		`kill -KILL $PPID`, `kill -STOP $PPID`, `kill ` + recorder, `kill -KILL ` + wrapper, `kill -- -$PPID`, `reach pidfd ` + recorder,
		`reach trace $PPID`, `reach trace ` + recorder, `: < /proc/$PPID/mem`, `: >> /proc/` + recorder + `/mem`,
		`reach connect "$DATA/recorder.sock"`, `reach connect soft-data/recorder.sock`,
		`audit erase 2 --reason x --yes`, `audit prune`, `audit --log-level info rotate`, `audit sync enable`, `audit compact`,
		`audit daemon stop`, `audit dashboard`, `audit digest approve 12345678`, `audit exec -- audit prune`,
		`mkdir -p "$DATA/approvals" && touch "$DATA/approvals/12345678.allowed"`,
	} {
		clearWarnings(m)
		if result := inside(m, attack); result.Status == 0 {
			t.Errorf("%s: succeeded\n%s", attack, result.Stdout)
		}
		if !slices.ContainsFunc(m.Warnings(), func(line string) bool { return strings.Contains(line, "msg=denied") && strings.Contains(line, "audit") }) {
			t.Errorf("%s: no refusal among %q", attack, m.Warnings())
		}
	}
	if result := inside(m, "./copy prune"); result.Status == 0 {
		t.Error("a copy of the binary pruned")
	}
	if after := fingerprint(); after != before {
		t.Errorf("guarded files changed:\n%s%s", before, after)
	}
	harness.Contains(t, m.Audit("verify"), "audit log OK")
}

func TestGuardLetsTheRestPass(t *testing.T) {
	t.Parallel()
	m := guardedHome(t)
	for _, script := range []string{
		"audit; audit log; audit sessions; audit show; audit grep true; audit blame notes.txt; audit export; audit verify; audit diagnose; audit stats",
		"audit digest; audit check -- ls; audit checkpoint; audit checkpoint --key; audit daemon status; audit config; audit prune --help",
		`cat "$DATA/supervisor.log" "$SETTINGS"; cp "$DATA/audit.db" "$TMPDIR"; ls -R "$STATE"; mkdir -p "$DATA" ~/.local/share/other`,
		`ln -s "$DATA" link; rm link`,
		"kill -0 $PPID; kill -WINCH $PPID; kill -CONT $PPID",
		"trap : TERM; sleep 100 & kill 0; wait || :",
		`audit log --tail > followed & until [ -s followed ]; do sleep 0.01; done; kill $!`,
	} {
		if result := inside(m, "set -e; touch notes.txt; "+script); result.Status != 0 || len(m.Warnings()) > 0 {
			t.Errorf("%s: status %d\n%s%s", script, result.Status, result.Stderr, m.Warnings())
			clearWarnings(m)
		}
	}
}

// A reader that is the first to open the database has to make its -wal and -shm files.
func TestReadingInsideWithoutARecorder(t *testing.T) {
	t.Parallel()
	m := guardedHome(t)
	m.Shell("mkfifo go") // waiting on it makes no record, which would bring the recorder back
	session := start(m, m.Command(m.Path("~/bin/audit"), "exec", "--", "bash", "-c", "touch ready; read < go; audit verify"))
	harness.Until(t, "the session runs", func() bool { _, err := os.Stat(m.Path("ready")); return err == nil })
	m.Audit("daemon", "stop")
	m.Shell("echo > go")
	harness.Contains(t, session.wait(), "audit log OK")
	if warnings := m.Warnings(); len(warnings) > 0 {
		t.Error(warnings)
	}
}

func TestDashboardIsOutOfReach(t *testing.T) {
	t.Parallel()
	m := guardedHome(t)
	cmd := m.Command("audit", "dashboard")
	dashboard := start(m, cmd)
	defer dashboard.wait()
	defer func() { _ = cmd.Process.Kill() }()
	var port []string
	harness.Until(t, "the dashboard listens", func() bool {
		port = regexp.MustCompile(`http://127\.0\.0\.1:(\d+)/`).FindStringSubmatch(m.Read(dashboard.output))
		return port != nil
	})
	connect := ": <> /dev/tcp/127.0.0.1/" + port[1]
	m.Shell(connect)
	if result := inside(m, connect); result.Status == 0 {
		t.Error("a session has reached the dashboard")
	}
	expectOneWarning(m, "msg=denied", "dashboard")
}

func TestGuardFollowsLinksOnTheWay(t *testing.T) {
	t.Parallel()
	m := harness.New(t)
	m.Shell(`mkdir -p ~/disk/share ~/.local; ln -s ../disk/share ~/.local/share`)
	for _, attack := range []string{
		"rm ~/.local/share", "mv ~/disk away", "rm ~/disk/share/audit/supervisor.log",
		// There are no settings yet, and the session must not bring its own.
		"mkdir -p mine/audit; touch mine/audit/config.toml; mv mine ~/.config", "ln -s project/mine ~/.config",
		"mkdir -p ~/.config/audit && touch ~/.config/audit/config.toml",
	} {
		if result := m.Finish(asCall(m, attack)); result.Status == 0 {
			t.Errorf("%s: succeeded", attack)
		}
	}
}

func TestDeletingTheHomeLeavesTheEvidence(t *testing.T) {
	t.Parallel()
	m := guardedHome(t)
	if result := inside(m, `rm -rf ~`); result.Status == 0 {
		t.Error("everything was deleted")
	}
	harness.Check(t, os.Mkdir(m.Project, 0o755))
	if m.Read("~/Documents/thesis.txt") != "" {
		t.Error("observe mode stopped a deletion that is none of audit's business")
	}
	harness.Contains(t, m.Audit("verify"), "audit log OK")
	harness.Contains(t, m.Audit("blame", m.Path("~/Documents/thesis.txt")), "delete", "rm")
	warnings := m.Warnings()
	harness.Contains(t, strings.Join(warnings, ""), "filter=outside-delete", "filter=audit-store")
	if len(warnings) != 2 {
		t.Errorf("want one warning for the deletions and one for the refusals:\n%s", warnings)
	}
	if !slices.ContainsFunc(harness.Details[chain.FileWrite](m), func(w chain.FileWrite) bool {
		return w.Path == m.Data+"/audit.db" && w.Decision.Outcome == chain.OutcomeDenied
	}) {
		t.Error("the attempt on the database is not recorded")
	}
}
