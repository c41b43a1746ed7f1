package agents

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"agentaudit/chain"
	"agentaudit/integration/harness"
)

// calls returns each tool call as its name, its input and whether it failed.
func calls(m *harness.Machine) (all []string) {
	for _, tool := range harness.Details[chain.Tool](m, "--session", "last") {
		all = append(all, fmt.Sprintf("%s %s %t", tool.ToolName, tool.Input, tool.IsError))
	}
	return all
}

func execCall(command string, failed bool) string {
	return fmt.Sprintf("Exec %s %t", marshal(object{"command": command}), failed)
}

// install makes an executable script in the project.
func install(m *harness.Machine, name, script string) {
	m.Write(name, "#!/usr/bin/env bash\n"+script+"\n")
	harness.Check(m.T, os.Chmod(m.Path(name), 0o700))
}

func TestEachDirectCommandIsAnExecCall(t *testing.T) {
	m := harness.New(t)
	install(m, "work", `touch 'a b' $'\xff'; (cd /; ls missing; :); sh -c 'mkdir d; rmdir d'; exec rm 'a b'`)
	for _, prefix := range [][]string{nil, {"env", "A=1", "timeout", "100"}} {
		m.Audit(slices.Concat([]string{"exec", "--"}, prefix, []string{"./work"})...)
		harness.EqualSlices(t, "the calls", calls(m), execCall(`touch 'a b' $'\xff'`, false), execCall("ls missing", true),
			execCall("mkdir d; rmdir d", false), execCall("rm 'a b'", false))
	}
	for _, write := range harness.Details[chain.FileWrite](m) {
		if write.Path == m.Path("d") && write.ToolCallID != "exec-3" {
			t.Errorf("a grandchild's change is not joined to its call: %+v", write)
		}
	}
}

func TestTheManualsAgentAndPrices(t *testing.T) {
	manual := harness.Source(t, "docs/agents.md")
	block := func(language string) string {
		_, rest, _ := strings.Cut(manual, "```"+language+"\n")
		code, _, _ := strings.Cut(rest, "```")
		return code
	}
	for _, flags := range [][]string{nil, {"--no-trace"}} {
		m := harness.New(t)
		m.Settings(block("toml"))
		m.Session(block("sh"), flags...)
		harness.EqualSlices(t, "the calls", calls(m), `Bash {"command":"touch made.txt"} false`)
		if usage := harness.Details[chain.LLM](m); len(usage) != 1 || marshal(usage[0].CostUSD) != "0.012" {
			t.Errorf("usage: %s", marshal(usage))
		}
		joined := slices.ContainsFunc(harness.Details[chain.FileWrite](m), func(write chain.FileWrite) bool {
			return write.Path == m.Path("made.txt") && write.ToolCallID == "1"
		})
		if joined != (flags == nil) {
			t.Errorf("%q: the file is joined to its call: %t", flags, joined)
		}
	}
}

func TestABadPriceNamesItsLine(t *testing.T) {
	m := harness.New(t)
	m.Settings("[prices.x]\ninput = -1\n")
	harness.Contains(t, m.Try("config").Stderr, "config.toml:2", "not a price")
}

func TestHookNeverBlocksByAccident(t *testing.T) {
	m := harness.New(t)
	for script, want := range map[string]string{
		`head -c 1000000 /dev/zero | audit hook`:                  "0",
		`echo '{}' | audit hook --socket @audit/gone`:             "0",
		`echo '{}' | AUDIT_LOG_LEVEL=nonsense audit hook`:         "0",
		`audit hook --mistyped </dev/null`:                        "1",
		`echo '{"type":"later"}' | audit exec -- audit hook`:      "0",
		`head -c 1000000 /dev/zero | audit exec -- audit hook`:    "1",
		`echo '{"type":"tool_start"}' | audit exec -- audit hook`: "1",
	} {
		if got := m.Shell(script + " && echo 0 || echo $?"); got != want+"\n" {
			t.Errorf("%s printed %q, want the status %s", script, got, want)
		}
	}
}

func TestBadEventsAreNamedAndTheRestIsKept(t *testing.T) {
	m := harness.New(t)
	m.Write("events", "\ufeff"+`{"type":"llm","model":"m","input_tokens":"many"}`+"\r\n"+
		`{"type":"permission","answer":"allow","by":"policy"} {"type":"llm","model":"m","input_tokens":5,"extra":[1]}`)
	harness.Contains(t, m.Session("audit hook <events 2>&1 || :"), "input_tokens has the wrong type")
	if usage := harness.Details[chain.LLM](m); len(usage) != 1 || usage[0].CostUSD != nil {
		t.Errorf("want one request without a cost, got %s", marshal(usage))
	}
	if gaps := harness.Details[chain.Gap](m); len(gaps) != 2 || len(harness.Details[chain.Permission](m)) != 0 {
		t.Errorf("want a gap for each refused event, got %+v", gaps)
	}
}

func TestAToolCallCannotReport(t *testing.T) {
	for _, flags := range [][]string{nil, {"--agent", "generic"}, {"--no-trace"}} {
		m := harness.New(t)
		m.Write("usage", `{"type":"llm","model":"m"}`)
		said := m.Session(`command='audit hook <usage 2>&1; :'
			echo '{"type":"tool_start","tool_name":"Bash","tool_call_id":"1","input":{"command":"'$command'"}}' | audit hook
			sh -c "$command"; :`, flags...)
		harness.Contains(t, said, "only the session's agent may report")
		if gaps := harness.Details[chain.Gap](m); len(gaps) != 1 || len(harness.Details[chain.LLM](m)) != 0 {
			t.Errorf("%q: want no usage and one gap, got %+v", flags, gaps)
		}
	}
}

func TestAGenericAgentReportsThroughAScript(t *testing.T) {
	m := harness.New(t)
	install(m, "report", `echo "{\"type\":\"$1\",\"tool_name\":\"Tidy\",\"tool_call_id\":\"7\"}" | cat | audit hook`)
	m.Session(`./report tool_start; AUDIT_TOOL_CALL_ID=7 touch made; ./report tool`, "--agent", "generic")
	harness.EqualSlices(t, "the calls", calls(m), "Tidy {} false")
	if writes := harness.Details[chain.FileWrite](m); len(writes) != 1 || writes[0].ToolCallID != "7" || len(m.Warnings()) > 0 {
		t.Errorf("changes %+v, warnings %q", writes, m.Warnings())
	}
}

func TestASecretInAToolsInputIsMaskedEverywhere(t *testing.T) {
	m := harness.New(t)
	m.Write("event", marshal(object{"type": "tool", "tool_name": "deploy", "input": object{"token": []string{Token}, "zone": "a"}}))
	m.Session("audit hook <event")
	harness.Contains(t, m.Audit(), "deploy", "zone")
	m.NotStored(Token)
}

func TestADenialIsPrinted(t *testing.T) {
	m := harness.New(t)
	m.Settings("[policy]\napproval_timeout_seconds = 1\n")
	said := m.Session(`echo '{"type":"tool_start","tool_name":"Bash","tool_call_id":"1","input":{"command":"git push --force"}}' | audit hook`, "--enforce")
	harness.Contains(t, said, `{"deny":"`)
	harness.EqualSlices(t, "the calls", calls(m), `Bash {"command":"git push --force"} true`)
}

func TestAReportOf50MB(t *testing.T) {
	m := harness.New(t)
	body := strings.Repeat(Body+"\n", 50<<20/len(Body))
	m.Write("event", marshal(object{"type": "tool", "tool_name": "Write", "input": object{"path": "large", "content": body}}))
	// The supervisor is the command's parent.
	status := m.Session(`audit hook <event; status=$(</proc/$PPID/status); set -- ${status#*VmHWM:}; echo $1`)
	harness.EqualSlices(t, "the calls", calls(m), fmt.Sprintf(`Write {"content":{"sha256":"%x","size":%d},"path":"large"} false`, sha256.Sum256([]byte(body)), len(body)))
	m.NotStored(Body)
	var peak int
	if _, err := fmt.Sscan(status, &peak); err != nil || peak > 40<<10 && !harness.Race() {
		t.Errorf("the supervisor took %q kB", status)
	}
}

func TestAVersionThatIgnoresTheSetUpStillRuns(t *testing.T) {
	for _, agent := range All() {
		m := harness.New(t)
		install(m, agent, "touch made; ls missing; exit 0")
		m.Audit("exec", "--", "./"+agent, Prompt)
		harness.EqualSlices(t, "the calls", calls(m), execCall("touch made", false), execCall("ls missing", true))
		if gaps := harness.Details[chain.Gap](m); len(gaps) != 1 || len(m.Warnings()) != 1 {
			t.Errorf("%s: want one gap and one warning, got %+v and %q", agent, gaps, m.Warnings())
		}
		m.NotStored(Prompt)
	}
}

func TestAVersionThatRefusesOurFlagsStillRuns(t *testing.T) {
	for _, agent := range []struct{ pkg, name, flag string }{{"@anthropic-ai/claude-code", Claude, "--plugin-dir"}, {"@openai/codex", Codex, "-c"}} {
		m := harness.New(t)
		program := "~/lib/node_modules/" + agent.pkg + "/bin/" + agent.name
		// starts returns each start of the agent that a session causes: t for a trial, W for the work.
		starts := func(flags ...string) string {
			m.Write(m.Tmp+"/starts", "")
			m.Audit(slices.Concat([]string{"exec"}, flags, []string{"--", m.Path(program), "work"})...)
			return m.Read(m.Tmp + "/starts")
		}
		const count = `case $* in *work) printf W ;; *) printf t ;; esac >>$TMPDIR/starts; `
		install(m, program, count)
		harness.EqualSlices(t, "the starts", []string{starts("--enforce"), starts("--offline"), starts(), starts()}, "W", "W", "tW", "W")

		install(m, program, count+`case $1 in -*) exit 2 ;; work) touch made ;; esac`)
		harness.EqualSlices(t, "the starts", []string{starts(), starts("--enforce")}, "ttW", "W")
		harness.EqualSlices(t, "the calls", calls(m), execCall("touch made", false))
		if gaps := harness.Details[chain.Gap](m, "--session", "last"); len(gaps) != 1 || !strings.Contains(gaps[0].Reason, "refuse our "+agent.flag) {
			t.Errorf("%s: gaps: %+v", agent.name, gaps)
		}

		program = "~/bin/" + agent.name // the user's own script is never tried
		install(m, program, count)
		harness.EqualSlices(t, "the starts", []string{starts()}, "W")
	}
}

func TestAnAgentWithoutItsAdapterGetsOneHint(t *testing.T) {
	m := harness.New(t)
	m.Shell("cp /bin/true codex")
	m.Session(fmt.Sprintf("./codex --version; ./codex exec %q; ./codex %[1]q", Prompt))
	if warnings := m.Warnings(); len(warnings) != 1 || !strings.Contains(warnings[0], "--agent codex") {
		t.Errorf("warnings: %q", warnings)
	}
	m.NotStored(Prompt)
}

func TestAMistypedAgentIsAnError(t *testing.T) {
	result := harness.New(t).Try("exec", "--agent", "clade", "--", "true")
	if harness.Contains(t, result.Stderr, "clade", "claude, codex"); result.Status != 125 {
		t.Errorf("status %d", result.Status)
	}
}
