package review

import (
	"fmt"
	"strings"
	"testing"

	"agentaudit/chain"
	"agentaudit/integration/harness"
)

func TestOnlyNetChangesFollowATestRun(t *testing.T) {
	m := newMachine(t)
	m.Write("test.sh", "true\n")
	m.Write("main.c", "80\n")
	m.Session("sh test.sh; touch early; sh test.sh; sed -i s/80/81/ main.c; sed -i s/81/82/ main.c; touch junk; rm junk; true")
	var edited []string
	for _, run := range storyOf(m).Tests {
		edited = append(edited, fmt.Sprint(run.EditsAfter, run.Edited))
	}
	harness.Equal(t, "edits", strings.Join(edited, "; "), fmt.Sprintf("1 [%s]; 1 [%s]", m.Path("early"), m.Path("main.c")))
	m.Session("sh test.sh; touch 1 2 3 4 5 6 7; true")
	harness.Contains(t, m.Audit("show", "--only", "tests"), "7 files changed", m.Path("5")+" and 2 more")
}

func TestAStoryDoesNotRepeatACall(t *testing.T) {
	m := newMachine(t)
	s := begin(m, "cc", "2026-03-20", m.Project)
	s.call("Bash", "make all", false, func(o chain.Origin) {
		for _, argv := range [][]string{{"bash", "-c", "source snapshot"}, {"bash", "-c", "make all"}, {"sh", "-c", "echo 'a b'"}} {
			s.add(argv[0], strings.Join(argv, " "), chain.Process{Origin: o, Argv: argv})
		}
		s.write(chain.Origin{PID: 7, ToolCallID: o.ToolCallID}, chain.OpCreate, "/var/tmp/routine")
	})
	s.end()
	story := m.Audit("show")
	harness.Contains(t, story, "Bash make all", `$ sh -c "echo 'a b'"`)
	harness.Lacks(t, story, "$ bash", "[7]")
}

func TestASurvivorIsNamedAfterItsProgram(t *testing.T) {
	m := newMachine(t)
	m.Shell(`mkfifo go end; audit exec -- bash -c '{ read < go; exec cat end; } > /dev/null 2>&1 &'; echo > go`)
	defer m.Shell("echo > end")
	harness.Until(t, "the survivor is cat", func() bool { return strings.Contains(m.Audit("sessions", "--running"), "still running: cat[") })
}

func TestMistypedFlagsAreExplained(t *testing.T) {
	m := threeDays(t)
	for command, want := range map[string]string{
		"--tail":                          "--tail: needs a number",
		"--session=":                      "--session is empty",
		"log --project=":                  "--project is empty",
		"log --tail 5":                    "-n 5",
		"--tail many":                     `"many" is not a whole number`,
		"log -n -1":                       "audit: -n: must not be negative",
		"log --last=-1":                   "audit: --last: must not be negative",
		"prune --before":                  "--before: needs a value",
		"run claude":                      "audit exec [flags] -- COMMAND",
		"verify --path .":                 "the audit.db in a data folder",
		"verify out.jsonl":                "audit verify --path FILE",
		"--since today --until yesterday": "--since today is after --until yesterday",
	} {
		result := m.Try(strings.Fields(command)...)
		harness.Equal(t, command, result.Status, 2)
		harness.Contains(t, result.Stderr, want)
	}
	harness.Equal(t, "grep -n", m.Audit("grep", "-nC1", "make"), m.Audit("grep", "--context=1", "make"))
	harness.Equal(t, "sessions --tail", m.Audit("sessions", "--tail", "1"), m.Audit("sessions", "-n1"))
}

func TestPathsAreAbsoluteWhateverTheSummarySays(t *testing.T) {
	m := newMachine(t)
	s := begin(m, "cc", "2026-03-20", m.Project)
	s.call("Bash", "make", false, func(o chain.Origin) {
		s.add("mv", "rename a -> b", chain.FileWrite{Origin: o, Op: chain.OpRename, From: m.Path("a"), Path: m.Path("b")})
		s.readSecret(o, m.Path(".env"))
	})
	s.end()
	harness.Contains(t, m.Audit("log"), "rename "+m.Path("a")+" -> "+m.Path("b")+"\n", "read "+m.Path(".env")+"\n")
	harness.Contains(t, m.Audit("grep", "-F", m.Path(".env")), "read "+m.Path(".env")+"\n")
	harness.Equal(t, "the secret", storyOf(m).SecretReads[0].Summary, "read "+m.Path(".env"))
}

func TestAStorySaysThatItsStartIsDeleted(t *testing.T) {
	m := newMachine(t)
	m.Settings("[audit]\nretain_full_days = 0\ncold_storage_enabled = false\n")
	m.Session("true") // the store's first record is of today
	s := begin(m, "cc", "2098-03-20", m.Project)
	s.call("Bash", "cat .env", false, func(o chain.Origin) { s.readSecret(o, m.Path(".env")) })
	for range 200 {
		s.call("Bash", "early", false)
	}
	s.now = s.now.AddDate(0, 0, 2)
	s.call("Bash", "late", false)
	s.end()
	harness.Lacks(t, m.Audit("show"), "left out")
	m.Audit("prune", "--before", "2098-03-21")
	harness.Contains(t, m.Audit("show", "--only", "secrets"), "first records are left out")
}

func TestCallLeavesOutTheLauncherOfItsShell(t *testing.T) {
	m := newMachine(t)
	s := begin(m, "cc", "2026-03-20", m.Project)
	s.add("exe", "launch", chain.Process{Origin: chain.Origin{PID: 77}, Argv: []string{"launch", "npm install"}})
	s.call("Bash", "npm install", false, func(o chain.Origin) {
		o.PID = 77
		s.add("npm", "npm install", chain.Process{Origin: o, Argv: []string{"npm", "install"}})
	})
	s.end()
	harness.Contains(t, m.Audit("show", "--all"), "launch")
	if shown := m.Audit("show", "--call", "npm install"); strings.Contains(shown, "launch") {
		t.Error(shown)
	}
}

func TestRestoringOneFileIsListedWithoutAWarning(t *testing.T) {
	m := newMachine(t)
	m.Shell(`git init -q; echo a > notes; git add notes; echo b > notes; audit exec -- sh -c 'git checkout -- notes; true'`)
	shown := m.Audit("show", "--only", "git")
	harness.Contains(t, shown, "git checkout throws away uncommitted changes to the files it names (score 1)")
	if strings.Contains(shown, "flagged") {
		t.Error(shown)
	}
}

func TestAChangeThatCannotSucceedIsNone(t *testing.T) {
	m := newMachine(t)
	m.Shell("mkdir ~/locked sealed; touch ~/locked/kept ~/.bashrc sealed/kept; chmod a-w ~/locked ~/.bashrc sealed sealed/kept")
	defer m.Shell("chmod u+w ~/locked sealed")
	m.Session(`rm -f ~/locked/kept sealed/kept; mv ~/locked/kept sealed/kept .; echo >sealed/new; echo >>sealed/kept; echo >>~/.bashrc; true`)
	harness.Contains(t, m.Audit("show", "--only", "files"), "None.")
	harness.Contains(t, m.Audit("show"), "delete   "+m.Path("~/locked/kept")+" [flagged] (failed)")
	harness.Contains(t, m.Audit("blame", m.Path("~/locked/kept")), "(failed) delete")
	harness.Contains(t, m.Audit("show", "--only", "warnings"), m.Path("~/.bashrc")+" [flagged] (failed)")
	harness.Contains(t, m.Audit("log"), m.Path("~/.bashrc")+" (failed)")
	harness.Equal(t, "files", storyOf(m).FilesChanged, 0)

	// The attempt that works is no repeat of the one that failed.
	m.Session(`echo >>~/.bashrc; chmod u+w ~/.bashrc; echo >>~/.bashrc`)
	harness.Contains(t, m.Audit("show", "--only", "files"), "modified "+m.Path("~/.bashrc"))
	m.Audit("verify")
}

func TestAChangeIsJudgedWhateverTheModeForbids(t *testing.T) {
	m := newMachine(t)
	m.Shell("mkdir ~/.ssh; touch keys ~/.profile; chmod a-w ~/.ssh ~/.profile")
	m.Session("mv keys ~/.ssh/authorized_keys; true")
	harness.Contains(t, m.Audit("show", "--only", "warnings"), "authorized_keys [flagged] (failed)")

	m.Shell(`audit exec --enforce -- sh -c 'echo new >>~/.profile' &
		until id=$(audit digest --json 2>/dev/null | grep '"waiting"' | sed -n 's/.*"id":"\([^"]*\)".*/\1/p' | grep .); do sleep 0.05; done
		chmod u+w ~/.profile; audit digest approve $id; wait $!`)
	harness.Contains(t, m.Audit("show", "--only", "files"), "modified "+m.Path("~/.profile"))
}

func TestAMistypedDataFolderDoesNotVerify(t *testing.T) {
	m := newMachine(t)
	m.Env = append(m.Env, "AUDIT_DATA_DIR="+m.Path("~/mistyped"))
	result := m.Try("verify")
	harness.Equal(t, "status and output", fmt.Sprint(result.Status, result.Stdout), "2")
	harness.Contains(t, result.Stderr, m.Path("~/mistyped")+" holds no store", "AUDIT_DATA_DIR")
}

func TestASecretCanLeaveWithNoNewConnection(t *testing.T) {
	m := newMachine(t)
	s := begin(m, "cc", "2026-03-20", m.Project)
	s.add("claude", "connect", chain.Network{Origin: chain.Origin{PID: 1}, Address: "192.0.2.1:443"})
	s.call("Read", ".env", false, func(o chain.Origin) { s.readSecret(o, m.Path(".env")) })
	s.end()
	harness.Contains(t, m.Audit("show", "--only", "secrets"), "No new one", "An earlier one may still have been open", "sent to the agent's model")
	m.Write(".env", "A=b\n")
	m.Session("cat .env; true")
	shown := m.Audit("show", "--only", "secrets")
	harness.Contains(t, shown, "No new one")
	harness.Lacks(t, shown, "earlier", "model")
}

func TestWhatAnErasedStartSaidIsUnknown(t *testing.T) {
	m := newMachine(t)
	m.Session("touch made; : needle-in-argv")
	m.Audit("erase", "--match", "needle-in-argv", "--reason", "test", "--yes")
	shown := m.Audit("show") + m.Audit("show", "--only", "connections")
	harness.Contains(t, shown, "Covers   unknown", "In or outside the project, which is unknown (1)", "created  "+m.Path("made"))
	harness.Lacks(t, shown, "Outside the project", "Not covered", "did not cover")
	harness.Contains(t, m.Audit("sessions"), " ?\n")
}

func TestWritingAFileAnewModifiesIt(t *testing.T) {
	m := newMachine(t)
	m.Shell(`git init -q; echo a > notes; git add notes; echo b > notes; audit exec -- git checkout -- notes`)
	shown := m.Audit("blame", "notes")
	harness.Contains(t, shown, "modify "+m.Path("notes"))
	harness.Lacks(t, shown, "create", "more change")

	s := begin(m, "cc", "2098-03-20", m.Project)
	s.call("Bash", "make", false, func(o chain.Origin) {
		for _, op := range []chain.FileOp{chain.OpCreate, chain.OpDelete, chain.OpCreate} {
			s.write(o, op, m.Path("new"))
		}
	})
	s.end()
	harness.Contains(t, m.Audit("blame", "new"), "create "+m.Path("new")+" ")
}

func TestClaudeCodesShimForRmIsFolded(t *testing.T) {
	m := newMachine(t)
	s := begin(m, "cc", "2026-03-20", m.Project)
	run := func(o chain.Origin, pid int, argv ...string) {
		o.PID = pid
		s.add("rm", strings.Join(argv, " "), chain.Process{Origin: o, Argv: argv})
	}
	const shim = "/home/.claude/rm-guard/1f/rm"
	s.call("Bash", "clean", false, func(o chain.Origin) {
		run(o, 10, shim, "-f")
		for pid := 20; pid < 40; pid++ {
			run(o, pid, "rm", "file") // the shim, found on PATH
			run(o, pid, "rm", "file")
		}
		run(o, 50, "rm", "-f")
	})
	s.end()
	shown := m.Audit("show")
	harness.Contains(t, shown, "rm ×21")
	harness.Lacks(t, shown, "ran      rm")
	harness.Contains(t, m.Audit("show", "--all"), shim+" -f [10]")
}
