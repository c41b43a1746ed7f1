package release

import (
	"regexp"
	"strings"
	"testing"

	"agentaudit/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestEveryCommandHasAnExample(t *testing.T) {
	m := harness.New(t)
	commands := regexp.MustCompile(`(?m)^  ([a-z]+)  +[A-Z]`).FindAllStringSubmatch(m.Audit("--help"), -1)
	if len(commands) < 24 {
		t.Fatalf("only %d commands", len(commands))
	}
	harness.Contains(t, m.Audit("--help"), "audit exec -- claude")
	for _, command := range commands {
		if _, example, _ := strings.Cut(m.Audit(command[1], "--help"), "Example"); !strings.Contains(example, "audit ") {
			t.Errorf("%s has no example", command[1])
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	m := harness.New(t)
	m.Session("true")
	for _, mistake := range []struct {
		line   string
		status int
		want   string
	}{
		{"sesions", 2, `did you mean "sessions"`},
		{"log --jsno", 2, `did you mean "--json"`},
		{"--since 2026-13-45", 2, "2026-13-45"},
		{"show zzz", 2, "zzz"},
		{"exec --enfroce -- true", 125, `did you mean "--enforce"`},
		{"exec --completeness most -- true", 125, "decisions, spawns, io, all"},
		{"exec --agent clod -- true", 125, "claude"},
		{"run -- claude", 2, "unexpected argument run\naudit: hint: to run a command supervised: audit exec"},
		{"bash", 2, "audit exec [flags] -- COMMAND"},
		{"exec -enforce -- true", 125, "unknown flag -e\n"},
		{"exec", 125, "audit exec --help"},
		{"exec --", 125, "audit exec"},
	} {
		if result := m.Try(strings.Fields(mistake.line)...); result.Status != mistake.status || result.Stdout != "" || !strings.Contains(result.Stderr, mistake.want) {
			t.Errorf("audit %s: %+v", mistake.line, result)
		}
	}
	m.Settings("[audit]\ncompletness = 'all'\n")
	if result := m.Try("exec", "--", "echo", "ran"); result.Status != 125 || result.Stdout != "" || !strings.Contains(result.Stderr, "config.toml:2") {
		t.Errorf("a mistyped setting: %+v", result)
	}
	harness.Contains(t, m.Audit("completion", "bash"), "complete ") // a shell's start-up file runs this
	m.Settings("")                                                  // so that the recorder can be stopped
}

func TestExecWithoutTheDashes(t *testing.T) {
	m := harness.New(t)
	m.Env = append(m.Env, "AUDIT_QUIET=") // as good as unset
	if got := m.Audit("exec", "--quiet", "printf", "%s,", "--resume", "--quiet", "--", "-h", "x"); got != "--resume,--quiet,--,-h,x," {
		t.Errorf("the command got %q", got)
	}
}

func TestAnUnclearQuietVariableIsRefused(t *testing.T) {
	m := harness.New(t)
	m.Env = append(m.Env, "AUDIT_QUIET=off")
	harness.Equal(t, "the result", m.Try("exec", "--", "echo", "ran"), harness.Result{Stderr: "audit: AUDIT_QUIET: \"off\" is neither true nor false\n", Status: 125})
}

func TestTheDocumentedSettingsAreTheDefaults(t *testing.T) {
	m := harness.New(t)
	values := func() string {
		return regexp.MustCompile(`(?m) +(default|/\S+:\d+)$`).ReplaceAllString(m.Audit("config"), "")
	}
	defaults := values()
	_, file, _ := strings.Cut(harness.Source(t, "docs/settings.md"), "```toml\n")
	file, _, _ = strings.Cut(file, "```")
	m.Settings(file)
	if got := values(); got != defaults || strings.Count(m.Audit("config"), "config.toml:") != strings.Count(file, "=") {
		t.Errorf("with the documented file:\n%s\nwithout:\n%s", m.Audit("config"), defaults)
	}
}

func TestConfigListsRulesAndPrices(t *testing.T) {
	m := harness.New(t)
	m.Settings("[[policy.rules]]\nfilter = 'privilege'\nscore = 9\n[prices.'Mine-1.5']\ninput = 3\ncache_read = 0.3\n")
	file := m.Path("~/.config/audit/config.toml")
	harness.Contains(t, strings.Join(strings.Fields(m.Audit("config")), " "),
		`policy.rules "privilege" scores 9 `+file+":1", `prices."Mine-1.5" input 3, cache_read 0.3 `+file+":4")
}
