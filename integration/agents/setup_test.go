//go:build programs

package agents

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"agentaudit/chain"
	"agentaudit/integration/harness"
)

// giveOwnHook gives the user a hook, or a plugin, that touches ~/own-hook-ran before each tool call.
// It returns the file that holds it.
func giveOwnHook(r *Rig) (file string) {
	hooks := func(event string) object {
		return object{"hooks": object{event: []object{{"hooks": []object{{"type": "command", "command": "touch ~/own-hook-ran"}}}}}}
	}
	var content string
	switch r.Agent {
	case Claude:
		settings := hooks("PreToolUse")
		settings["env"] = object{
			"CLAUDE_CODE_ENABLE_TELEMETRY": "1", "OTEL_LOGS_EXPORTER": "otlp",
			"OTEL_EXPORTER_OTLP_PROTOCOL": "http/json", "OTEL_EXPORTER_OTLP_ENDPOINT": URL,
		}
		file, content = "~/.claude/settings.json", marshal(settings)
	case Codex:
		file, content = "~/.codex/hooks.json", marshal(hooks("PreToolUse"))
		r.Write("~/.codex/config.toml", r.Read("~/.codex/config.toml")+
			fmt.Sprintf("otel.exporter.otlp-http = {endpoint = %q, protocol = \"json\"}\n", URL+"/v1/logs"))
	case Gemini:
		r.Write("~/.gemini/extensions/own/gemini-extension.json", `{"name":"own","version":"1.0.0"}`)
		file, content = "~/.gemini/extensions/own/hooks/hooks.json", marshal(hooks("BeforeTool"))
	case Opencode:
		r.Write("~/own.js", `import fs from 'node:fs';
export const Own = async () => ({ 'tool.execute.before': async () => fs.writeFileSync(process.env.HOME + '/own-hook-ran', '') });`)
		r.Env = append(r.Env, `OPENCODE_CONFIG_CONTENT={"plugin":["file://`+r.Home+`/own.js"]}`)
		return "~/own.js"
	}
	r.Write(file, content)
	return file
}

func TestTheUsersOwnSetUpKeepsWorking(t *testing.T) {
	eachAgent(t, func(t *testing.T, r *Rig) {
		file := giveOwnHook(r)
		before := r.Read(file)
		args := map[string][]string{Codex: {"--dangerously-bypass-hook-trust"}, Gemini: {"-e", "own"}}[r.Agent]
		r.Play(Run{Wrapper: Audit(), Args: args, Script: Shells("env > seen.env")})
		recorded(t, r)
		r.Shell("test -e ~/own-hook-ran")
		if r.Read(file) != before {
			t.Errorf("%s has changed", file)
		}
		if hasCollector := r.Agent == Claude || r.Agent == Codex; hasCollector && r.Log().Telemetry == 0 {
			t.Error("the user's collector got nothing")
		}
		for _, trace := range []string{"audit-" + r.Agent, "npm_config_fetch"} {
			if strings.Contains(r.Read("seen.env"), trace) {
				t.Errorf("tools inherit our set-up: %s", trace)
			}
		}
		if r.Agent == Gemini { // it saves this on its first run
			harness.Contains(t, r.Read("~/.gemini/projects.json"), r.Project)
		}
	})
}

func TestSilentHooksBecomeOneGapAndExecCalls(t *testing.T) {
	eachAgent(t, func(t *testing.T, r *Rig) {
		r.Write(".gemini/settings.json", `{"hooksConfig":{"enabled":false}}`)
		args := map[string][]string{Claude: {"--bare"}, Codex: {"--disable", "hooks"}, Opencode: {"--pure"}}[r.Agent]
		r.Play(Run{Wrapper: Audit(), Args: args, Script: Shells("touch 'first file'", "exit 4")})
		if gaps := latest[chain.Gap](r); len(gaps) != 1 || len(r.Warnings()) != 1 || !strings.Contains(gaps[0].Reason, "hooks stayed silent") {
			t.Errorf("want one gap and one warning, got %+v and %q", gaps, r.Warnings())
		}
		tools := latest[chain.Tool](r)
		for _, command := range []string{"touch 'first file'", "exit 4"} {
			at := slices.IndexFunc(tools, func(tool chain.Tool) bool {
				return tool.ToolName == "Exec" && string(tool.Input) == marshal(object{"command": command})
			})
			if at < 0 || tools[at].IsError != (command == "exit 4") {
				t.Fatalf("no Exec call for %q:\n%s", command, r.Audit())
			}
			if !tools[at].IsError && !slices.Contains(changes(r)[tools[at].ToolCallID], "create first file") {
				t.Errorf("the file is not joined to %q", command)
			}
		}
		r.NotStored(Prompt)
	})
}

func TestSubcommandsPassThrough(t *testing.T) {
	eachAgent(t, func(t *testing.T, r *Rig) {
		for _, args := range [][]string{{"--version"}, {"mcp", "list"}} {
			command := append([]string{r.Agent}, args...)
			plain, wrapped := r.Finish(r.Isolated(command...)), r.Finish(r.Isolated(append(Audit(), command...)...))
			if plain.Stdout != wrapped.Stdout || plain.Status != 0 || wrapped.Status != 0 {
				t.Errorf("%q gives %+v, but wrapped %+v", command, plain, wrapped)
			}
			if start := latest[chain.SessionStart](r)[0]; !slices.Equal(start.Argv, command) {
				t.Errorf("stored as %q", start.Argv)
			}
			checkClean(t, r)
		}
	})
}

func TestCodexInItsOwnSandbox(t *testing.T) {
	r := New(harness.New(t), Codex)
	r.Play(Run{Wrapper: Audit(), Script: Basic(), Guarded: true, Args: []string{"--sandbox", "workspace-write"}})
	checkBasic(t, r)
	if !slices.ContainsFunc(latest[chain.Process](r), func(p chain.Process) bool { return strings.HasSuffix(p.Exe, "bwrap") && p.ToolCallID != "" }) {
		t.Error("no call ran in the sandbox")
	}
}

func TestCodexInCodeMode(t *testing.T) {
	r := New(harness.New(t), Codex)
	r.Play(Run{Wrapper: Audit(), CodeMode: true, Script: Basic()[:3]})
	var got []string
	done := changes(r)
	for _, tool := range latest[chain.Tool](r) {
		got = append(got, fmt.Sprint(tool.ToolName, " ", tool.IsError, done[tool.ToolCallID]))
	}
	want := []string{"Bash false []", "exec false []", "Bash true []", "exec false []", "apply_patch false [create plan.txt]", "exec false []"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	checkUsage(t, r)
	checkClean(t, r)
}

func TestCodexCommandThatOutlastsItsCall(t *testing.T) {
	r := New(harness.New(t), Codex)
	// Codex goes on to the second call after 10 s, and only that lets the first one end.
	r.Play(Run{Wrapper: Audit(), Script: Shells(
		"mkfifo .gate; echo $$ > .pid; cat .gate; touch late; exit 3",
		"echo opened > .gate; tail -s 0.1 -f /dev/null --pid $(cat .pid)",
	)})
	slow := recorded(t, r)[0]
	if !r.Log().Heard("Process running with session ID") {
		t.Error("Codex waited for the command")
	}
	if !slow.IsError || slow.DurationMS < 9000 || !slices.Equal(changes(r)[slow.ToolCallID], []string{"create late"}) {
		t.Errorf("%+v made the changes %q", slow, changes(r))
	}
	harness.Contains(t, slow.OutputSnippet, "opened")
}

func TestGeminisRoutingIsCounted(t *testing.T) {
	r := New(harness.New(t), Gemini)
	r.Play(Run{Wrapper: Audit("--completeness", "io"), Routed: true, Script: Shells("true")})
	if recorded(t, r); r.Log().Side == 0 {
		t.Error("it made no side request")
	}
	r.NotStored("side.jsonl")
}

func TestGeminiStartsNoProcessForOurHooks(t *testing.T) {
	r := New(harness.New(t), Gemini)
	r.Shell(`mkdir ~/bin; printf '#!/bin/sh\necho "$*" >>~/shells; exec /bin/bash "$@"\n' >~/bin/bash; chmod +x ~/bin/bash`)
	giveOwnHook(r)
	path := "PATH=" + r.Home + "/bin:" + r.Shell(`printf %s "$PATH"`)
	r.Play(Run{Wrapper: append([]string{"env", path}, Audit()...), Script: Script{{{Read: "README"}}}})
	recorded(t, r)
	harness.Equal(t, "the shells", r.Read("~/shells"), "-c touch ~/own-hook-ran\n")
}

func TestCodexWithoutATranscript(t *testing.T) {
	r := New(harness.New(t), Codex)
	r.Play(Run{Wrapper: Audit(), Args: []string{"--ephemeral"}, Script: Basic()[:2]})
	tools := recorded(t, r)
	if harness.Contains(t, tools[0].OutputSnippet, "good morning"); tools[0].IsError || !tools[1].IsError {
		t.Errorf("only the second call fails: %+v", tools)
	}
}

func TestOpencodeDoesNotWaitForADeadInstall(t *testing.T) {
	r := New(harness.New(t), Opencode)
	r.Play(Run{}) // without a network it ends before its install does
	r.Shell("touch -c -d tomorrow ~/.local/state/opencode/locks/*/heartbeat; ls ~/.local/state/opencode/locks/*/heartbeat")
	r.Play(Run{Wrapper: Audit()})
	recorded(t, r)
}

func TestASettingThatGeminiSavesIsKept(t *testing.T) {
	r := New(harness.New(t), Gemini)
	screen := r.Open(Run{Wrapper: Audit()})
	harness.Until(t, "it has answered", func() bool { return screen.Shows(Answer) })
	screen.Type("/vim")
	screen.PressUntil(func() bool { return strings.Contains(r.Read("~/.gemini/settings.json"), "vimMode") }, "Enter")
	screen.Type("/quit")
	screen.PressUntil(screen.Ended, "Enter")
	harness.Contains(t, r.Read("~/.gemini/settings.json"), `"vimMode": true`, "gemini-api-key")
	recorded(t, r)
}

func TestClaudeRunsWhereManagedSettingsForbidPlugins(t *testing.T) {
	r := New(harness.New(t), Claude)
	r.Write(r.Root+"/etc/claude-code/managed-settings.json", `{"disableSideloadFlags":true}`)
	if r.Finish(r.Prepare(Run{Args: []string{"--plugin-dir", r.Tmp}})).Status == 0 {
		t.Fatal("the setting has no effect")
	}
	r.Play(Run{Wrapper: Audit(), Script: Shells("touch made")})
	if gaps := latest[chain.Gap](r); len(gaps) != 1 || !strings.Contains(gaps[0].Reason, "disableSideloadFlags") {
		t.Errorf("gaps: %+v", gaps)
	}
	if got := calls(r.Machine); !slices.Contains(got, execCall("touch made", false)) {
		t.Errorf("calls: %q", got)
	}
}

func TestAnAgentUpdatesItselfWithoutAWarning(t *testing.T) {
	const prefix = "~/.nvm/versions/node/v22"
	const npm = "npm install --global --offline --no-audit --prefix " + prefix + " "
	for _, agent := range []struct{ name, program, pkg, update string }{
		{name: Claude, program: "~/.local/share/claude/versions/2.1.0", update: `mkdir -p ~/.cache/claude/staging; echo "
			const fs = require('fs'), staged = '$HOME/.cache/claude/staging/claude', link = '$HOME/.local/bin/claude'
			fs.writeFileSync(staged, 'renewed', {mode: 0o755}); fs.renameSync(staged, '${self%0}1')
			fs.symlinkSync('${self%0}1', link + '.tmp'); fs.renameSync(link + '.tmp', link); fs.unlinkSync('$self')
			" >$TMPDIR/update.js; node $TMPDIR/update.js`},
		{name: Opencode, program: "~/.opencode/bin/opencode", update: `echo renewed >$TMPDIR/new; mv $TMPDIR/new $self; chmod 755 $self`},
		{name: Codex, pkg: "@openai/codex"},
		{name: Gemini, pkg: "@google/gemini-cli"},
	} {
		m := harness.New(t)
		link := "~/.local/bin/" + agent.name
		// A stand-in, whose hook has reported: the update is its own doing, and no tool call's.
		const start = `set -e; [[ $* = *work ]] || exit 0; audit hook <<<'{"type":"hello"}'; self=$(realpath $0); `
		if agent.pkg == "" {
			install(m, agent.program, start+agent.update)
			m.Shell("mkdir -p ~/.local/bin; ln -s " + agent.program + " " + link)
		} else {
			for version, script := range []string{start + npm + "~/1.tgz", ": renewed"} {
				install(m, "~/package/cli.js", script)
				m.Write("~/package/package.json", marshal(object{"name": agent.pkg, "version": fmt.Sprint("1.0.", version), "bin": object{agent.name: "cli.js"}}))
				m.Shell(fmt.Sprintf("tar czf ~/%d.tgz -C ~ package", version))
			}
			m.Shell(npm + "~/0.tgz")
			link = prefix + "/bin/" + agent.name
		}
		m.Audit("exec", "--", m.Path(link), "work")
		if harness.Contains(t, m.Read(link), "renewed"); len(m.Warnings()) > 0 {
			t.Errorf("%s: %q", agent.name, m.Warnings())
		}
	}
}

func TestWithoutTracing(t *testing.T) {
	for _, agent := range []string{Claude, Codex} {
		r := New(harness.New(t), agent)
		r.Play(Run{Wrapper: Audit("--no-trace"), Script: Basic()[:3]})
		if tools := recorded(t, r); tools[0].IsError || !tools[1].IsError {
			t.Errorf("%s: only the second call fails: %+v", agent, tools)
		}
	}
}

func TestAnAgentJoinsTheSessionThatItStartsIn(t *testing.T) {
	r := New(harness.New(t), Claude)
	r.Write("outer.sh", `audit exec -- "$@"; echo done`)
	r.Play(Run{Wrapper: append(Audit(), "sh", "outer.sh"), Script: Basic()[:3]})
	var names []string
	for _, tool := range latest[chain.Tool](r) {
		names = append(names, tool.ToolName)
	}
	if want := []string{"Bash", "Bash", "Write", "Exec"}; !slices.Equal(names, want) || len(harness.Details[chain.SessionStart](r.Machine)) != 1 {
		t.Errorf("want one session with the calls %q, got %q", want, names)
	}
	checkUsage(t, r)
	checkClean(t, r)
}

func TestAgentFlagSetsUpAWrapperScript(t *testing.T) {
	r := New(harness.New(t), Claude)
	r.Shell(`printf '#!/bin/sh\nshift\nclaude "$@"\n' > start; chmod +x start`)
	r.Play(Run{Wrapper: append(Audit("--agent", "claude"), "./start"), Script: Basic()[:3]})
	recorded(t, r)
}

func TestQuestionsAnsweredYesThenNo(t *testing.T) {
	eachAgent(t, func(t *testing.T, r *Rig) {
		r.Write("opencode.json", `{"permission":{"bash":"ask"}}`)
		keys := map[string]struct{ question, yes, quit string }{
			Claude: {"Do you want to proceed?", "1", "/exit"}, Codex: {"Would you like to run", "y", "/quit"},
			Gemini: {"Allow execution", "1", "/quit"}, Opencode: {"Allow once", "Enter", "/exit"},
		}[r.Agent]
		screen := r.Open(Run{Wrapper: Audit(), Guarded: true, Script: Script{
			{{Shell: "touch wanted.txt", Escalate: true}}, {{Shell: "touch refused.txt", Escalate: true}},
		}})
		answers := func() (all []string) {
			for _, p := range harness.Details[chain.Permission](r.Machine) {
				all = append(all, fmt.Sprint(p.ToolCallID, " ", p.Answer, " ", p.By))
			}
			return all
		}
		for i, step := range []struct{ file, key string }{{"wanted.txt", keys.yes}, {"refused.txt", "Escape"}} {
			// An agent ignores keys for a moment after it shows a question.
			asks := func() bool { return len(r.Log().Calls) == i+1 && screen.Shows(keys.question, step.file) }
			harness.Until(t, "it asks about "+step.file, asks)
			screen.PressUntil(func() bool { return !asks() }, step.key)
		}
		harness.Until(t, "the answer is recorded as the session goes on", func() bool { return len(answers()) >= 4 })
		screen.Type(keys.quit)
		screen.PressUntil(screen.Ended, "Enter")

		tools, calls := recorded(t, r), r.Log().Calls
		if r.Agent == Codex && r.Log().Side == 0 {
			t.Error("it asked for no title, so side requests go untested")
		}
		want := []string{calls[0].ID + " allow user", calls[0].ID + " ask agent", calls[1].ID + " ask agent", calls[1].ID + " deny user"}
		if got := slices.Sorted(slices.Values(answers())); !slices.Equal(got, want) {
			t.Errorf("permissions: %q, want %q", got, want)
		}
		done := changes(r)
		if tools[0].IsError || !tools[1].IsError || !slices.Contains(done[calls[0].ID], "create wanted.txt") || done[calls[1].ID] != nil {
			t.Errorf("only the first call ran: %q, %+v", done, tools)
		}
	})
}
