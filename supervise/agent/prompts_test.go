package agent

import (
	"slices"
	"strings"
	"testing"

	"agentaudit/supervise/event"
)

func TestPromptsLeaveArguments(t *testing.T) {
	// In each line SECRET must become the mark, and all else must stay.
	for _, line := range []string{
		"claude SECRET", "claude -p SECRET --model opus", "/bin/claude --model=opus --append-system-prompt=SECRET SECRET",
		"claude --new-flag SECRET", "claude -- SECRET", "claude --help SECRET", "claude mcp add notes ./server",
		"claude --resume 0b1e7c52-9d3a-4f6e-8a41-2c5d7e9f1b30 SECRET", "/home/u/.local/share/claude/versions/2.1.0 SECRET",
		"codex exec -m gpt-5.5 SECRET", "codex exec resume --last SECRET", "codex -c developer_instructions=SECRET -c a=b",
		"codex queue SECRET", "codex --codex-run-as-apply-patch SECRET", "node /lib/node_modules/@openai/codex/bin/codex.js e SECRET",
		"node --max-old-space-size=9 /bin/gemini -i SECRET -m pro", "npx -y @google/gemini-cli@latest -p SECRET",
		"opencode run SECRET SECRET -m a/b", "env A=1 timeout -s KILL 10 opencode --prompt SECRET",
		"audit exec --agent claude -- ./start SECRET", "audit exec --enforce -- claude SECRET",
		"/lib/@openai/codex-linux-x64/bin/codex SECRET", "node /lib/@anthropic-ai/claude-code/cli.js SECRET",
		"bash /shims/claude SECRET", "bash /shims/codex -c a=b exec SECRET", "bash -e /shims/claude -c SECRET",
		"sh -c claude name", "grep claude notes.txt", "env -i grep claude notes.txt", "rm -rf codex gemini", "npm install opencode-ai left-pad", "ugrep -r word",
	} {
		got := (&Tracker{}).WithoutPrompts(event.Program{Argv: strings.Fields(line)})
		if want := strings.Fields(strings.ReplaceAll(line, "SECRET", promptMark)); !slices.Equal(got, want) {
			t.Errorf("%s: got %q", line, got)
		}
	}
	for _, prompt := range []string{"- a list item", "--why is this=slow", "-pSECRET", "mcp servers, explained"} {
		if got := (&Tracker{}).WithoutPrompts(event.Program{Argv: []string{"gemini", prompt}}); got[1] != promptMark {
			t.Errorf("%q is stored as %q", prompt, got[1])
		}
	}
	if got := (&Tracker{}).WithoutPrompts(event.Program{}); len(got) != 0 {
		t.Errorf("no arguments became %q", got)
	}
}

func TestPromptsLeaveScripts(t *testing.T) {
	for script, want := range map[string]string{
		`cd x && claude -p "a secret" --model opus | tee out`:         `cd x && claude -p '[prompt]' --model opus | tee out`,
		`echo $(codex exec "a $(cat secret)")`:                        `echo $(codex exec '[prompt]')`,
		`eval 'gemini -p '"'"'a secret'"'" && pwd`:                    `eval "gemini -p '[prompt]'" && pwd`,
		`bash -lc "claude a\ secret"`:                                 `bash -lc "claude '[prompt]'"`,
		"claude -p <<'END'\na secret\nEND\nls":                        "claude -p <<'END'\n[prompt]\nEND\nls",
		`docker run image claude -p "a secret" x`:                     `docker run image claude -p '[prompt]' x`,
		`bwrap -- sh -c 'codex e secret'`:                             `bwrap -- sh -c "codex e '[prompt]'"`,
		`bash -c -o pipefail 'claude secret'`:                         `bash -c -o pipefail "claude '[prompt]'"`,
		`bash -euo pipefail --norc -c 'claude secret'`:                `bash -euo pipefail --norc -c "claude '[prompt]'"`,
		`. ~/.codex/x;"$HOME"/bin/codex secret`:                       `. ~/.codex/x;"$HOME"/bin/codex '[prompt]'`,
		`npx @google/gemini-cli@1 secret`:                             `npx @google/gemini-cli@1 '[prompt]'`,
		`~/.local/share/claude/versions/$V secret`:                    `~/.local/share/claude/versions/$V '[prompt]'`,
		`audit exec --agent=claude -- ./start secret`:                 `audit exec --agent=claude -- ./start '[prompt]'`,
		`claude -p <<< "a secret"`:                                    `claude -p <<< '[prompt]'`,
		`echo "a secret" | claude -p`:                                 `echo '[prompt]' | claude -p`,
		"cat <<END | codex exec\na secret\nEND":                       "cat <<END | codex exec\n[prompt]\nEND",
		`a=secret; export p="a $a" m=opus; claude -p "$p" --model $m`: `a='[prompt]'; export p='[prompt]' m=opus; claude -p '[prompt]' --model $m`,
		`for p in "a secret" b; do echo "$p" | codex exec; done`:      `for p in '[prompt]' '[prompt]'; do echo '[prompt]' | codex exec; done`,
		"claude secret\necho a; .\xbb":                                "claude '[prompt]'\necho a; .\xbb",
		`grep -r claude . # 'unclosed`:                                `grep -r claude . # 'unclosed`,
	} {
		if got := (&Tracker{}).scriptWithoutPrompts(script); got != want {
			t.Errorf("%s\n got %s\nwant %s", script, got, want)
		}
	}
}

func FuzzAnyScriptCanBeRead(f *testing.F) {
	f.Add(strings.Repeat(`eval "$(`, 200) + "claude x" + strings.Repeat(`)"`, 200))
	f.Add("claude `codex \\`gemini a\\``<<-E\r\n\t$(claude ${x:-y})\r\nE")
	f.Add("echo claude; .\xbb")
	f.Add(strings.Repeat("(", 128<<10) + "claude")
	f.Add("echo a | claude <<E | sh -c 'codex $'\nE")
	f.Fuzz(func(t *testing.T, script string) {
		stored := (&Tracker{}).scriptWithoutPrompts(script)
		if stored != script && !strings.Contains(stored, promptMark) {
			t.Errorf("%q became %q", script, stored)
		}
	})
}
