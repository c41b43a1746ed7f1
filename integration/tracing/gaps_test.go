//go:build linux

package tracing

import (
	"net"
	"slices"
	"strings"
	"testing"

	"agentaudit/chain"
	"agentaudit/integration/harness"
)

// oneGap checks that a blind spot gave one record and one warning, and shows where people look.
func oneGap(t *testing.T, m *harness.Machine, cause string) {
	t.Helper()
	gaps, warnings := harness.Details[chain.Gap](m), m.Warnings()
	if len(gaps) != 1 || len(warnings) != 1 {
		t.Fatalf("gaps %+v, warnings %q", gaps, warnings)
	}
	for _, text := range []string{gaps[0].Reason, warnings[0], m.Audit("show")} {
		harness.Contains(t, text, cause)
	}
	harness.Contains(t, m.Audit("sessions"), "gap")
}

func TestAHiddenProcessIsSeenAsFarAsItCanBe(t *testing.T) {
	m := harness.New(t)
	address, _, _ := strings.Cut(m.Audit("exec", "--", "actor", "hidden", "first", "second"), "\n")
	harness.EqualSlices(t, "changes", story(m, harness.Details[chain.FileWrite](m)), "create by-full-path", "mkdir by-child")
	if got := harness.Details[chain.Network](m); len(got) != 1 || got[0].Address != address {
		t.Errorf("connections: %+v", got)
	}
	harness.EqualSlices(t, "the hidden exec", lastProcess(m).Argv, "/bin/mkdir", m.Path("by-child"))
	oneGap(t, m, "not dumpable")
	m.Shell("test -e first -a -e second")
}

func TestEnforcingAllowsNoUnseenChange(t *testing.T) {
	m := harness.New(t)
	harness.Contains(t, m.Audit("exec", "--enforce", "--", "actor", "hidden", "unseen"), "open unseen: permission denied")
	m.Shell("test -e by-full-path -a ! -e unseen")
}

func TestArgumentsInAWriteOnlyPageAreSeen(t *testing.T) {
	m := harness.New(t)
	harness.EqualSlices(t, "changes", story(m, explainsTree(t, m, "actor", "unreadable", "write-only")), "mkdir made")
	harness.EqualSlices(t, "the exec", lastProcess(m).Argv, "/bin/true")
}

func TestArgumentsInSecretMemoryAreAGap(t *testing.T) {
	m := harness.New(t)
	if said := m.Audit("exec", "--", "actor", "unreadable", "secret"); strings.Contains(said, "no secret memory") {
		t.Log(said)
		harness.EqualSlices(t, "warnings", m.Warnings())
		return
	}
	oneGap(t, m, "secret memory")
	harness.EqualSlices(t, "the exec", lastProcess(m).Argv, "/bin/true")
	m.Shell("rmdir made")
	harness.Contains(t, m.Audit("exec", "--enforce", "--", "actor", "unreadable", "secret"), "mkdir: EACCES")
}

func TestABadPointerIsNoGap(t *testing.T) {
	m := harness.New(t)
	harness.Equal(t, "the results", m.Audit("exec", "--enforce", "--", "actor", "unreadable", "forbidden"), "mkdir: EFAULT\nexec: EFAULT\n")
	harness.EqualSlices(t, "changes", story(m, harness.Details[chain.FileWrite](m)))
	harness.EqualSlices(t, "warnings", m.Warnings())
}

func TestAPathTooLongToTellIsAGap(t *testing.T) {
	m := harness.New(t)
	m.Audit("exec", "--", "actor", "deep")
	oneGap(t, m, "too long")
}

func TestWithoutTracing(t *testing.T) {
	for cause, launcher := range map[string][]string{
		"another seccomp supervisor": {"listen"},
		"function not implemented":   {"without", "seccomp"},
	} {
		m := harness.New(t)
		audit := func(args ...string) harness.Result {
			return m.Finish(m.Command("actor", slices.Concat(launcher, []string{"audit"}, args)...))
		}
		if result := audit("exec", "--", "sh", "-c", "echo ran; exit 4"); result != (harness.Result{Stdout: "ran\n", Status: 4}) {
			t.Errorf("%s: %+v", cause, result)
		}
		harness.EqualSlices(t, "coverage", harness.Details[chain.SessionStart](m)[0].Coverage)
		oneGap(t, m, cause)
		for _, flag := range []string{"--enforce", "--offline"} {
			if result := audit("exec", flag, "--", "echo", "ran"); result.Status != 125 || result.Stdout != "" || !strings.Contains(result.Stderr, cause) {
				t.Errorf("%s: %+v", flag, result)
			}
		}
		if result := audit("doctor"); result.Status != 1 || !strings.Contains(result.Stdout, cause) {
			t.Errorf("doctor: %+v", result)
		}
	}
}

func TestNoTraceLeavesPrivilegeAlone(t *testing.T) {
	m := harness.New(t)
	const status = "grep -E '^(NoNewPrivs|Seccomp):' /proc/self/status"
	if inside, outside := m.Session(status, "--no-trace"), m.Shell(status); inside != outside {
		t.Errorf("inside %q, outside %q", inside, outside)
	}
	harness.EqualSlices(t, "coverage", harness.Details[chain.SessionStart](m)[0].Coverage)
	harness.EqualSlices(t, "warnings", m.Warnings())
}

func TestASetuidProgramGetsAWarningWithTheWayOut(t *testing.T) {
	m := harness.New(t)
	m.Session("test -u /bin/su && su --version && su --version")
	blocked := slices.DeleteFunc(m.Warnings(), func(line string) bool { return !strings.Contains(line, "no_new_privs") })
	if len(blocked) != 1 {
		t.Fatalf("warnings: %q", m.Warnings())
	}
	harness.Contains(t, blocked[0], "/su ", "--no-trace")
}

func TestOlderKernelsAndContainers(t *testing.T) {
	for lacking, doctorSays := range map[string]string{
		"sync-wake": "synchronous wake-up", "killable": "killable wait", "pidfd-info": "pidfd information", "pidfd-getfd": "pidfd_getfd",
		"vm-read": "", "ptrace": "", "sync-wake,killable,pidfd-info,pidfd-getfd": "killable wait",
	} {
		t.Run(lacking, func(t *testing.T) {
			m := withScript(t)
			server, err := net.Listen("tcp", "127.0.0.1:0")
			harness.Check(t, err)
			defer server.Close()
			out := m.Run("actor", "without", lacking, "audit", "exec", "--offline", "--", "bash", "-c",
				m.Root+"/script; sh -c 'kill -9 $$'; actor network connect "+server.Addr().String())
			changes, exits := harness.Details[chain.FileWrite](m), harness.Details[chain.ProcessExit](m)
			if len(story(m, changes)) != 12 || len(exits) < 14 || out != "<nil>\n" {
				t.Errorf("changes %q, %d exits, output %q", story(m, changes), len(exits), out)
			}
			harness.EqualSlices(t, "warnings", m.Warnings())
			if doctorSays != "" {
				harness.Contains(t, m.Run("actor", "without", lacking, "audit", "doctor"), "no   "+doctorSays)
			}
		})
	}
}
