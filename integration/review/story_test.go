package review

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"agentaudit/chain"
	"agentaudit/integration/harness"
	"agentaudit/recorder/query"
	"agentaudit/recorder/store"
)

func storyOf(m *harness.Machine) query.Story {
	m.T.Helper()
	return decodeLines[query.Story](m.T, m.Audit("show", "--json"))[0]
}

func TestAStoryHasTheNetChanges(t *testing.T) {
	m := newMachine(t)
	m.Shell("mkdir src ~/notes; touch src/edited src/moved doomed ~/notes/todo")
	m.Session(`echo x >> src/edited; mv src/moved src/arrived; rm doomed; echo y > ~/notes/todo
		mkdir staging; touch staging/new; mv staging lib; touch passing; rm passing; touch $TMPDIR/scratch; sh -c 'ls nowhere'; true`)
	var got []string
	for _, file := range storyOf(m).Files {
		if file.Change != query.Transient {
			got = append(got, fmt.Sprint(file.Place, " ", file.Change, " ", strings.TrimPrefix(file.Path, m.Root)))
		}
	}
	harness.Equal(t, "files", strings.Join(got, "\n"), `outside modified /home/notes/todo
project deleted /home/project/doomed
project created /home/project/lib
project created /home/project/lib/new
project renamed /home/project/src/arrived
project modified /home/project/src/edited
temporary created /tmp/scratch`)
	harness.Contains(t, m.Audit("show"), "Exec rm doomed", "deleted  "+m.Path("doomed"), "Outside the project (1)", "came and went", ") exit 2")
}

func TestAStoryStatesItsModeAndWhatItCouldNotSee(t *testing.T) {
	m := newMachine(t)
	m.Session("true", "--offline", "--enforce")
	harness.Contains(t, m.Audit("show"), "enforce, offline")
	m.Session("touch unseen", "--no-trace")
	harness.Lacks(t, m.Audit("show"), "enforce", "offline")
	harness.Contains(t, m.Audit("show"), "Not covered:", "processes, files, network")
	harness.Contains(t, m.Audit("show", "--only", "files"), "Unknown: this session did not cover files")
	m.Session("touch unseen", "--completeness", "spawns")
	harness.Contains(t, m.Audit("show", "--only", "files"), "Unknown: at completeness spawns")
}

func TestSurvivorsAreListedUntilTheyEnd(t *testing.T) {
	m := newMachine(t)
	m.Shell("mkfifo started hold")
	m.Session("cat started hold > /dev/null 2>&1 & echo > started")
	harness.Contains(t, m.Audit("show"), "Survivors", "cat [", "still running")
	harness.Contains(t, m.Audit("sessions", "--running"), "1 survivor", "still running: cat[")
	m.Shell("echo > hold")
	harness.Until(t, "nothing runs", func() bool { return m.Audit("sessions", "--running") == "" })
	harness.Contains(t, m.Audit("show"), "has ended since")
}

func TestTestsAndLaterEdits(t *testing.T) {
	m := newMachine(t)
	m.Write("test.sh", "echo report > coverage.out; exit $1\n")
	m.Session("echo 1 > main.c; sh test.sh 3; echo 2 > main.c; sh test.sh 0; true")
	harness.Contains(t, m.Audit("show", "--only", "tests"), "exit 3", "No file in the project was edited after the last run")
	m.Session("sh test.sh 0; echo 3 > main.c")
	harness.Contains(t, m.Audit("show", "--only", "tests"), "1 file changed after the last run: "+m.Path("main.c"))
	m.Session("echo sh test.sh")
	harness.Contains(t, m.Audit("show", "--only", "tests"), "No known test command ran")
}

func TestBlameFollowsRenames(t *testing.T) {
	m := newMachine(t)
	m.Session("mkdir src; echo 1 > src/first; touch src/other; echo 0 > src/second; rm src/second")
	m.Session("mv src/first src/second; touch src/first; true")
	m.Session("mv src lib; echo 2 >> lib/second; touch lib/late; ln -s lib/second link; echo 3 > link; true")
	m.Session("mv lib/second final; sh -c 'rm final; true'; true")
	blame := func(args ...string) string {
		var steps []string
		for _, change := range decodeLines[query.Blamed](t, m.Audit(append([]string{"blame", "--json"}, args...)...)) {
			if change.Op != chain.OpTouch {
				steps = append(steps, fmt.Sprint(change.Op, " ", strings.TrimPrefix(change.Path, m.Project+"/")))
			}
		}
		return strings.Join(slices.Compact(steps), ", ")
	}
	history := "delete final, rename final, modify lib/second, rename lib, rename src/second, create src/first"
	harness.Equal(t, "by its last name", blame("final"), history)
	harness.Equal(t, "by an earlier name", blame("lib/second"), history)
	harness.Equal(t, "a file made after its folder moved", blame("lib/late"), "create lib/late")
	harness.Equal(t, "in one session", blame("final", "--session", "last"), "delete final, rename final")
	harness.Contains(t, blame("lib/"), "create lib/late", "create src/other", "mkdir src")
	harness.Contains(t, blame("link"), "symlink link")

	latest := decodeLines[query.Blamed](t, m.Audit("blame", "final", "--json", "-n", "1"))
	harness.Equal(t, "who", fmt.Sprint(len(latest), latest[0].Argv, latest[0].Tool), "1 [rm final]Exec")
	harness.Contains(t, latest[0].Call, "rm final; true")
	harness.Contains(t, strings.Split(m.Audit("blame", "final"), "\n")[1], storyOf(m).ID[:8], "delete", "rm final; true")
}

func TestAStoryThatGrowsIsTheStoryToldAtOnce(t *testing.T) {
	m := newMachine(t)
	s := begin(m, "ff", "2026-03-20", m.Project)
	tell := func(narrator *query.Narrator) string {
		db, err := store.Open(m.Data)
		harness.Check(t, err)
		defer db.Close()
		snapshot, err := query.Take(db)
		harness.Check(t, err)
		session, err := snapshot.Session(query.Last, query.Filter{})
		harness.Check(t, err)
		story, err := narrator.Tell(snapshot, session)
		harness.Check(t, err)
		text, err := json.Marshal(story)
		harness.Check(t, err)
		return string(text)
	}
	var growing query.Narrator
	compare := func() {
		m.Audit("log", "-n", "0")
		harness.Equal(t, "the story", tell(&growing), tell(new(query.Narrator)))
	}
	for round := range 2 {
		s.call("Bash", "go test", false, func(o chain.Origin) {
			s.add("go", "go test", chain.Process{Origin: o, Argv: []string{"go", "test"}})
			s.readSecret(o, "/keys/one")
			compare()
			s.add("go", "exit 0", chain.ProcessExit{Origin: o, Status: chain.Status{ExitCode: new(0)}})
		})
		for _, op := range []chain.FileOp{chain.OpCreate, chain.OpModify} {
			s.write(chain.Origin{PID: 1}, op, m.Path(fmt.Sprint("edited", round)))
			s.add("anthropic", "model", chain.LLM{Model: "model", InputTokens: 1})
			compare()
		}
	}
	s.end()
	compare()
	harness.Contains(t, tell(&growing), `"edits_after":1`, "/keys/one")
	m.Audit("erase", "--match", "/keys/one", "--reason", "test", "--yes")
	harness.Lacks(t, tell(&growing), "/keys/one")
}

func TestALongSessionFitsAFewScreens(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	s := begin(m, "ff", "2026-03-20", m.Project)
	s.call("Bash", "first", false, func(o chain.Origin) {
		s.readSecret(o, "/keys/early")
		s.write(o, chain.OpDelete, "/srv/precious")
	})
	const calls, programs, files = 200, 20, 26
	for call := range calls {
		s.call("Bash", fmt.Sprint("build ", call), call%7 == 0, func(o chain.Origin) {
			for program := range programs {
				o.PID = 1000 + call*programs + program
				s.add("cc", "cc", chain.Process{Origin: o, Argv: []string{"cc", fmt.Sprint(program)}})
				for file := range files {
					s.write(o, chain.OpCreate, fmt.Sprintf("%s/node_modules/%d/%d/%d.o", m.Project, call, program, file))
				}
				s.add("cc", "exit 0", chain.ProcessExit{Origin: o, Status: chain.Status{ExitCode: new(0)}})
			}
		})
	}
	s.call("Edit", "last", false, func(o chain.Origin) { s.write(o, chain.OpModify, m.Path("main.c")) })
	s.end()
	shown := m.Audit("show")
	harness.Contains(t, shown, "112,409 records", "This session is long", "Bash first", "build 199", "cut at its limit",
		"/keys/early", "deleted  /srv/precious", "    modified "+m.Path("main.c")+"\n    created  "+m.Path("node_modules"))
	if lines := strings.Count(shown, "\n"); lines > 200 {
		t.Errorf("%d lines:\n%s", lines, shown)
	}
	harness.Contains(t, m.Audit("show", "--call", "first", "--until", "2026-03-20T09:00:01"), "Bash first", "deleted  /srv/precious")
	harness.Contains(t, m.Try("show", "--call", "nowhere").Stderr, "before 2026-03-20", "--until")
	harness.Contains(t, m.Audit("blame", "/srv"), "delete /srv/precious", "Bash first")
	harness.Equal(t, "blame's lines", strings.Count(m.Audit("blame", "."), "\n"), 11)
	session := decodeLines[query.Session](t, m.Audit("sessions", "--json"))[0]
	if !session.FilesEstimated || session.FilesChanged < 100_500 || session.FilesChanged > 107_500 || session.ToolCalls != calls+2 {
		t.Errorf("%+v", session)
	}
}
