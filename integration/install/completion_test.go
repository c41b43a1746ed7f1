//go:build programs

package install

import (
	"strings"
	"testing"

	"agentaudit/integration/harness"
)

// Each shell finds the installed script by itself, and gets a real Tab key from tmux.
func TestShellsCompleteAsTheUserTypes(t *testing.T) {
	prefix := harness.Program("tarball")
	for shell, setUp := range map[string]string{
		"bash --norc": "source /usr/share/bash-completion/bash_completion",
		"zsh -f":      "fpath+=" + prefix + "/share/zsh/site-functions; autoload compinit; compinit -uD",
		"fish":        "set fish_autosuggestion_enabled 0",
	} {
		t.Run(shell, func(t *testing.T) {
			m := harness.New(t)
			m.Write("kept.jsonl", "")
			m.Write("~/.local/share/fish/generated_completions/none", "") // or fish reads every man page
			m.Env = append(m.Env, "XDG_DATA_DIRS="+prefix+"/share:/usr/share")
			tmux := func(args ...string) string {
				return m.Run("tmux", append([]string{"-S", m.Tmp + "/tmux"}, args...)...)
			}
			shows := func(text string) {
				defer func() {
					if t.Failed() {
						t.Log(tmux("capture-pane", "-p"))
					}
				}()
				harness.Until(t, "the screen shows "+text, func() bool { return strings.Contains(tmux("capture-pane", "-p"), text) })
			}
			tmux("new-session", "-d", "-x", "200", "exec "+shell)
			defer tmux("kill-server")
			tmux("send-keys", setUp+"; expr 12345 + 1", "Enter")
			shows("12346")
			for typed, want := range map[string]string{
				"audit --err":                "audit --errors",
				"audit sess":                 "audit sessions",
				"audit exec --off":           "audit exec --offline",
				"audit daemon sto":           "audit daemon stop",
				"audit export --format c":    "audit export --format csv",
				"audit export --format=c":    "audit export --format=csv",
				"audit verify --path kep":    "audit verify --path kept.jsonl",
				"audit blame kep":            "audit blame kept.jsonl",
				"audit exec -- sha256s":      "audit exec -- sha256sum",
				"audit exec -- cat ./kept.j": "audit exec -- cat ./kept.jsonl",
			} {
				tmux("send-keys", "C-u", typed, "Tab")
				shows(want)
			}
		})
	}
}
