package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/adrg/xdg"
	"golang.org/x/text/encoding/unicode"
)

// load reads file as the settings of a user whose home is /home/user.
func load(t testing.TB, file string, variables ...string) (*Settings, error) {
	t.Helper()
	folder := t.TempDir()
	for _, key := range new(Settings).Keys() {
		if key.Variable != "" {
			t.Setenv(key.Variable, "")
		}
	}
	for _, variable := range append([]string{"HOME=/home/user", "XDG_DATA_HOME=/data", "XDG_CONFIG_HOME=" + folder}, variables...) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	xdg.Reload()
	if err := os.Mkdir(filepath.Join(folder, "audit"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(folder, "audit", "config.toml"), []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load()
}

func TestDefaults(t *testing.T) {
	s, err := load(t, "")
	if err != nil {
		t.Fatal(err)
	}
	if s.General.DataDir != "/data/audit" || s.Audit.Completeness.Name != "io" || s.Audit.RetainFullDays.N != 30 ||
		!s.Audit.ColdStorageEnabled || s.Policy.Mode.Name != "observe" || s.General.AuditSync {
		t.Errorf("got %+v", s)
	}
}

func TestVariablesWinOverTheFile(t *testing.T) {
	s, err := load(t, "[general]\naudit_dir = '~/logs'\n[audit]\ncompleteness = 'all'\nretain_full_days = 0\n", "AUDIT_COMPLETENESS=spawns")
	if err != nil {
		t.Fatal(err)
	}
	if s.General.DataDir != "/home/user/logs" || s.Audit.Completeness.Name != "spawns" || s.Audit.RetainFullDays.N != 0 {
		t.Errorf("got %+v", s)
	}
	if s.Sources["audit.completeness"] != "AUDIT_COMPLETENESS" || s.Sources["audit.retain_full_days"] != s.File+":5" {
		t.Errorf("sources: %v", s.Sources)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "[audit]\nretain_full_days = 7\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, file := range map[string]string{
		"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "BOM": "\ufeff" + clean, "UTF-16": utf16,
		"no final newline": strings.TrimSpace(clean), "inline": "audit = { # why\n retain_full_days = 7, # a week\n}", "dotted": "audit.retain_full_days = 7", "quoted": "[audit]\nretain_full_days = '7'",
	} {
		if s, err := load(t, file); err != nil || s.Audit.RetainFullDays.N != 7 {
			t.Errorf("%s: %+v, %v", name, s, err)
		}
	}
}

const rule = "[[policy.rules]]\nfilter = 'privilege'\nscore = 0\n"

func TestRulesKnowTheirLines(t *testing.T) {
	for file, want := range map[string][]int{
		rule + "\n[audit]\n" + rule:                                        {1, 6},
		strings.ReplaceAll(strings.ReplaceAll(rule, "[[", "["), "]]", "]"): {1},
		"[policy]\nrules = [ # ours\n{filter = 'privilege', score = 0}, # why\n\n{filter = 'privilege', score = 1}]": {3, 5},
	} {
		s, err := load(t, file)
		if err != nil || len(s.Policy.Rules) != len(want) {
			t.Fatalf("%q: %+v, %v", file, s, err)
		}
		for i, line := range want {
			if got := s.Policy.Rules[i].Source; got != s.at(line) {
				t.Errorf("%q: rule %d is at %s, want line %d", file, i, got, line)
			}
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	for _, rules := range []int{0, 10, 100, 1000} {
		b.Run(fmt.Sprint(rules, " rules"), func(b *testing.B) {
			_, err := load(b, strings.Repeat(rule, rules))
			for b.Loop() && err == nil {
				_, err = Load()
			}
			if err != nil {
				b.Fatal(err)
			}
		})
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for _, mistake := range []struct{ file, variable, want string }{
		{file: "[audit]\n\ncompletness = 'all'", want: `config.toml:3: unknown setting "audit.completness"`},
		{file: "[audti]\ncontent = 'none'", want: `config.toml:1: unknown setting "audti"`},
		{file: "[audit]\ncompleteness = 'most'", want: `config.toml:2: "most" is not one of decisions, spawns, io, all`},
		{file: "[audit]\nretain_full_days = -1", want: `config.toml:2: "-1" is not a whole number`},
		{file: "[audit]\nretain_full_days = 1.5", want: `config.toml:2: "1.5" is not a whole number`},
		{file: "[audit]\n\ncold_storage_enabled = 'no'", want: "config.toml:3: audit.cold_storage_enabled takes true or false"},
		{file: "[audit]\ncheckpoint_command = 'tee log'", want: "config.toml:2: audit.checkpoint_command takes a list"},
		{file: "[audit]\ncontent = ['none']", want: "config.toml:2: audit.content takes text"},
		{file: "[policy]\nmode = {name = 'any'}", want: "config.toml:2: policy.mode takes text"},
		{file: "[policy]\nmode = “enforce”", want: "straight quotes"},
		{file: "[policy]\nmode =\u00a0'enforce'", want: `config.toml:2: a value cannot start with '\u00a0'`},
		{file: "[policy]\nmode =\n", want: "config.toml:2: "},
		{file: "[policy]\nmode = ", want: "config.toml:2: "},
		{file: "mode = 'enforce'", want: "mode belongs under [policy]"},
		{file: "[general]\ncontent = 'none'", want: "content belongs under [audit]"},
		{file: "[audit]\nretain_days = 3", want: "retain_full_days, retain_compact_days"},
		{file: "[polcy]", want: "the tables are general, audit, policy, prices, sync"},
		{file: "\ngeneral = {audit_dir = 'logs'}", want: `config.toml:2: audit_dir "logs" must start with`},
		{file: "[audit]\ncontent = 'none'\ncontent = 'none'", want: "config.toml:3: "},
		{file: "[policy]\nmode = enforce", want: "config.toml:2: "},
		{file: "[general]\naudit_dir = 'logs'", want: `config.toml:2: audit_dir "logs" must start with`},
		{file: "[audit]\ncontent = 'none'\nContent = 'snippets'", want: "config.toml:3: audit.content is already set on line 2"},
		{file: "policy = 'enforce'", want: "config.toml:1: policy takes a table, under a line [policy]"},
		{file: "[[audit]]\ncontent = 'none'", want: "config.toml:1: audit takes a table"},
		{file: "[policy.mode]\nname = 'any'", want: "config.toml:1: policy.mode takes text"},
		{file: "[audit]\ncheckpoint_command = ['head', 1]", want: "config.toml:2: audit.checkpoint_command takes a list"},
		{file: "[sync]\nheaders = {Retries = 3}", want: "config.toml:2: sync.headers.Retries takes text"},
		{file: "[policy]\nrules = ['privilege']", want: "config.toml:2: policy.rules takes tables"},
		{file: "policy.rules.score = 1", want: "config.toml:1: policy.rules takes tables"},
		{file: "[[policy.rules]]\nscore = '0'", want: "config.toml:2: policy.rules.score takes a number"},
		{file: "[[policy.rules]]\nscroe = 0", want: "policy.rules has filter, name, path"},
		{file: rule + "[[policy.rules]]\nfilter = 'privilege'", want: "config.toml:4: a rule needs a score"},
		{file: rule + "[[policy.rules]]\nscore = 0\nfilter = 'sudo'", want: `config.toml:6: there is no filter "sudo"`},
		{file: "policy.rules = [\n{filter = 'privilege', score = 0},\n{filter = 'sudo', score = 0},\n]", want: `config.toml:3: there is no filter "sudo"`},
		{file: "[prices.gpt-5.5]\ninput = 1", want: `needs quotes: [prices."gpt-5.5"]`},
		{file: "[prices.mine]\ninput = {amount = -1}", want: "config.toml:2: prices.mine.input takes a number"},
		{variable: "HOME=", want: "HOME must name your home folder"},
		{variable: "AUDIT_LOG_LEVEL=loud", want: `AUDIT_LOG_LEVEL: "loud" is not one of`},
		{variable: "AUDIT_COLD_STORAGE_ENABLED=maybe", want: "AUDIT_COLD_STORAGE_ENABLED: "},
	} {
		if _, err := load(t, mistake.file, strings.Fields(mistake.variable)...); err == nil || !strings.Contains(err.Error(), mistake.want) {
			t.Errorf("%+v: got %v", mistake, err)
		}
	}
}

func TestNoRuleIsLost(t *testing.T) {
	for file, want := range map[string]string{
		rule + strings.Replace(rule, "rules", "Rules", 1):     ":4: policy.rules must be written in the same letter case",
		"[policy]\nrules = {filter = 'privilege', score = 0}": ":2: policy.rules takes tables",
	} {
		if _, err := load(t, file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", file, err)
		}
	}
}
