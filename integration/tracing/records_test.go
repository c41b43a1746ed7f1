//go:build linux

package tracing

import (
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentaudit/chain"
	"agentaudit/integration/harness"
	"agentaudit/recorder/spool"
)

func lastProcess(m *harness.Machine) chain.Process {
	processes := harness.Details[chain.Process](m, "--session", "last")
	return processes[len(processes)-1]
}

func TestEveryWayToStartAProgram(t *testing.T) {
	m := harness.New(t)
	m.Audit("exec", "--", "actor", "memfd", "/bin/true", "from memory")
	if got := lastProcess(m); got.Exe != "/memfd:payload" || !slices.Equal(got.Argv, []string{"/bin/true", "from memory"}) {
		t.Errorf("memfd: %+v", got)
	}
	m.Audit("exec", "--", "actor", "execveat", "/usr/bin", "true", "")
	if got := lastProcess(m); got.Exe != "/usr/bin/true" || !slices.Equal(got.Argv, []string{"true", ""}) || got.Cwd != m.Project {
		t.Errorf("execveat: %+v", got)
	}
}

func TestADoubleForkStaysWithItsToolCall(t *testing.T) {
	m := harness.New(t)
	m.Session(`mkfifo go done; bash -c '( (read <go; echo >late; echo >done) & ); exit 0'; echo >go; read <done`)
	calls := harness.Details[chain.Tool](m)
	for _, change := range harness.Details[chain.FileWrite](m) {
		if change.Path == m.Path("late") {
			if !slices.ContainsFunc(calls, func(call chain.Tool) bool {
				return call.ToolCallID == change.ToolCallID && strings.Contains(string(call.Input), "late")
			}) {
				t.Errorf("%+v is not joined to its call", change)
			}
			return
		}
	}
	t.Error("the orphan's file is not recorded")
}

func TestSummariesNameFilesFromTheProject(t *testing.T) {
	m := harness.New(t)
	m.Session(`: >a; mv a b; ln -s "$PWD/b" c; : >"$TMPDIR/d"; : >"$PWD-e"`)
	var got []string
	for _, record := range m.Records() {
		if record.Type == chain.TypeFileWrite {
			got = append(got, record.Summary)
		}
	}
	harness.EqualSlices(t, "summaries", got, "create a", "rename a -> b", "symlink c -> "+m.Path("b"), "create "+m.Tmp+"/d", "create "+m.Project+"-e")
}

func TestExits(t *testing.T) {
	m := harness.New(t)
	result := m.Try("exec", "--", "bash", "-c", `sh -c 'exit 7'; sh -c 'kill -9 $$'; exit 3`)
	var got []string
	for _, record := range m.Records() {
		if record.Type == chain.TypeProcessExit || record.Type == chain.TypeSessionEnd {
			got = append(got, record.Actor+": "+record.Summary)
		}
	}
	slices.Sort(got)
	harness.EqualSlices(t, "exits", got, "audit: exit 3", "bash: exit 3", "sh: exit 7", "sh: killed by SIGKILL")
	if end := harness.Details[chain.SessionEnd](m)[0]; result.Status != 3 || int(end.Records) != len(m.Records("--session", "last")) {
		t.Errorf("status %d, end %+v", result.Status, end)
	}
}

func TestTheLastSurvivorsExitIsRecorded(t *testing.T) {
	m := harness.New(t)
	const sessions = 20
	for range sessions {
		// Unmapping its memory keeps it between the filter and its death for a while.
		m.Session(`mkfifo up; sort -S 64M <(head -c 30M /dev/zero; echo >up; exec sleep 100) & read <up; rm up; kill -9 $! $(cat /proc/$!/task/*/children) || true`)
	}
	harness.Until(t, "every supervisor is gone", func() bool { return len(spool.Live(m.Data)) == 0 })
	killed := 0
	for _, record := range m.Records() {
		if record.Type == chain.TypeProcessExit && record.Actor == "sort" {
			killed++
		}
	}
	if killed != sessions || len(m.Warnings()) > 0 {
		t.Errorf("%d exits of %d, warnings %q", killed, sessions, m.Warnings())
	}
}

func TestConnections(t *testing.T) {
	m := harness.New(t)
	var args, want []string
	// UDP has ports of its own, and the same address twice would be one record.
	var addUDP func(route, host string)
	addUDP = func(route, host string) {
		udp, err := net.ListenPacket("udp", host)
		harness.Check(t, err)
		t.Cleanup(func() { udp.Close() })
		if address := udp.LocalAddr().String(); slices.Contains(want, address) {
			addUDP(route, host)
		} else {
			args, want = append(args, route, address), append(want, address)
		}
	}
	for _, host := range []string{"127.0.0.1:0", "[::1]:0"} {
		tcp, err := net.Listen("tcp", host)
		harness.Check(t, err)
		defer tcp.Close()
		args, want = append(args, "connect", tcp.Addr().String()), append(want, tcp.Addr().String())
		for _, route := range []string{"sendto", "sendmsg", "sendmmsg"} {
			addUDP(route, host)
		}
	}
	addUDP("no-family", "127.0.0.1:0")
	local, err := net.Listen("unix", m.Path("server.sock"))
	harness.Check(t, err)
	defer local.Close()
	m.Audit(append([]string{"exec", "--", "actor", "network", "unix", "not-there", "unix", "server.sock"}, args...)...)
	var got []string
	for _, connection := range harness.Details[chain.Network](m) {
		got = append(got, connection.Address)
	}
	harness.EqualSlices(t, "addresses", got, append([]string{m.Path("server.sock")}, want...)...)
}

func TestOddBytesAreKept(t *testing.T) {
	m := harness.New(t)
	names := []string{"bad\xff\xfebytes", "two\nlines", "real\ufffdff", "\x1b[31mred"}
	m.Audit(append([]string{"exec", "--", "touch"}, names...)...)
	var paths, argv []string
	for _, change := range harness.Details[chain.FileWrite](m) {
		paths = append(paths, filepath.Base(chain.Bytes(change.Path)))
	}
	for _, arg := range lastProcess(m).Argv[1:] {
		argv = append(argv, chain.Bytes(arg))
	}
	harness.EqualSlices(t, "paths", paths, names...)
	harness.EqualSlices(t, "arguments", argv, names...)
	m.Audit("verify")
}

func TestLongArgumentsAreCutWithSizeAndHash(t *testing.T) {
	m := harness.New(t)
	argv := append([]string{"true"}, slices.Repeat([]string{strings.Repeat("é", 50_000)}, 10)...)
	m.Audit(append([]string{"exec", "--"}, argv...)...)
	whole, got := strings.Join(argv, "\x00")+"\x00", lastProcess(m)
	kept := strings.Join(got.Argv, "\x00")
	if got.ArgvSize != len(whole) || got.ArgvHash != chain.Digest([]byte(whole)) || len(kept) > 64<<10 || len(kept) < 63<<10 || !strings.HasPrefix(whole, kept) {
		t.Errorf("kept %d bytes, size %d, hash %s", len(kept), got.ArgvSize, got.ArgvHash)
	}
}

const work = `cat plain ~/.ssh/id_ed25519 >copy; actor network sendto "$SERVER"; true`

func withWork(t *testing.T) *harness.Machine {
	m := harness.New(t)
	server, err := net.ListenPacket("udp", "127.0.0.1:0")
	harness.Check(t, err)
	t.Cleanup(func() { server.Close() })
	m.Env = append(m.Env, "SERVER="+server.LocalAddr().String())
	m.Write("plain", "text")
	m.Write("~/.ssh/id_ed25519", "planted key")
	return m
}

func TestCompletenessLevels(t *testing.T) {
	want := []string{"session_end", "session_start", "tool", "tool_start", "full file_read"}
	for _, level := range []struct {
		name string
		adds []string
	}{{"decisions", nil}, {"spawns", []string{"process", "process_exit"}}, {"io", []string{"file_write", "network"}}, {"all", []string{"file_read"}}} {
		m := withWork(t)
		m.Session(work, "--completeness", level.name)
		kinds := map[string]bool{}
		for _, record := range m.Records("--session", "last") {
			if scored, _ := chain.Decode[chain.Scored](&record); scored.Decision == nil || record.Type == chain.TypeTool {
				kinds[string(record.Type)] = true
			} else if record.Type == chain.TypeFileRead && len(scored.ArgsHash) == 64 {
				kinds["full file_read"] = true
			}
		}
		want = append(want, level.adds...)
		harness.EqualSlices(t, level.name, slices.Sorted(maps.Keys(kinds)), slices.Sorted(slices.Values(want))...)
	}
}

func TestWarningsGoToTheLogAlone(t *testing.T) {
	for _, level := range []string{"error", "debug"} {
		m := withWork(t)
		m.Write("~/Documents/thesis", "text")
		result := m.Try("--log-level", level, "exec", "--", "bash", "-c", "cat ~/.ssh/id_ed25519 >/dev/null; rm ~/Documents/thesis plain; true")
		warnings := m.Warnings()
		if len(warnings) != 2 || result != (harness.Result{}) {
			t.Fatalf("%+v, warnings %q", result, warnings)
		}
		session := m.Records("--session", "last")[0].SessionID
		harness.Contains(t, warnings[0], "time=", "level=WARN", "msg=", "session="+session, "tool=Exec", "pid=", "reason=", "path="+m.Path("~/.ssh/id_ed25519"))
		harness.Contains(t, warnings[1], "path="+m.Path("~/Documents/thesis"))
		if debug := m.Read(m.Data + "/debug.log"); strings.Contains(debug, session) != (level == "debug") {
			t.Errorf("debug.log at %s: %q", level, debug)
		}
	}
}

func TestContentNoneKeepsOnlyHashes(t *testing.T) {
	m := harness.New(t)
	m.Settings("[audit]\ncontent = 'none'")
	m.Session("/bin/echo private-words; true")
	m.NotStored("private-words")
	call := harness.Details[chain.Tool](m)[0]
	if want := fmt.Sprintf(`{"sha256":%q}`, chain.Digest([]byte(`{"command":"/bin/echo private-words"}`))); string(call.Input) != want {
		t.Errorf("input %s, want %s", call.Input, want)
	}
}

func TestRepeatsAreOneRecord(t *testing.T) {
	m := harness.New(t)
	m.Write("log", "")
	m.Session(`for call in 1 2; do bash -c 'for i in 1 2 3; do echo >>log; done'; done; for i in 1 2; do echo >again; rm again; done`)
	harness.EqualSlices(t, "changes", story(m, harness.Details[chain.FileWrite](m)),
		"modify log", "modify log", "create again", "delete again", "create again", "delete again")
}
