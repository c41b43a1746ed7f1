package query

import (
	"path"
	"slices"
	"strings"

	"agentaudit/chain"
)

// TestRun is a run of a known test command, as the kernel saw it.
type TestRun struct {
	Origin
	Ended bool `json:"ended"`
	chain.Status
	DurationMS int64 `json:"duration_ms"`
	// EditsAfter counts the project's files that differ between this run and the next. What the tests
	// themselves write does not count, nor does .git, nor a file that came and went.
	EditsAfter int      `json:"edits_after"`
	Edited     []string `json:"edited"` // the first few of those files
}

// takeEdit notes a change in the project that follows a run of the tests.
func (t *teller) takeEdit(event *Event) {
	edits := event.Op.Moves() || slices.Contains([]chain.FileOp{chain.OpCreate, chain.OpModify, chain.OpDelete, chain.OpLink, chain.OpSymlink}, event.Op)
	if edits && !strings.Contains(event.Target+"/", "/.git/") {
		t.change(&t.edits, event, InProject)
	}
}

// settleEdits gives the latest run of the tests the edits since.
func (t *teller) settleEdits() {
	if len(t.Tests) == 0 {
		return
	}
	const mostNamed = 5
	run := t.Tests[len(t.Tests)-1]
	run.EditsAfter, run.Edited = 0, nil
	for _, change := range t.edits.changes() {
		if change.Change != Transient {
			if run.EditsAfter++; len(run.Edited) < mostNamed {
				run.Edited = append(run.Edited, change.Path)
			}
		}
	}
}

// runsTests reports whether a command line is one of the usual ways to run tests.
func runsTests(argv []string) bool {
	if len(argv) == 0 {
		return false
	}
	name, args := strings.TrimRight(path.Base(argv[0]), "0123456789."), argv[1:]
	first := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "+") })
	switch name {
	case "pytest", "py.test", "tox", "nox", "jest", "vitest", "mocha", "ava", "rspec", "phpunit", "pest", "ctest", "bats", "prove", "gotestsum", "unittest":
		return !slices.Contains(args, "--version") && !slices.Contains(args, "--help")
	case "manage.py", "go", "cargo", "dotnet", "swift", "deno", "mix", "rails", "zig", "bazel", "playwright", "flutter", "dart", "meson", "stack", "cabal":
		return first >= 0 && (args[first] == "test" || args[first] == "nextest")
	case "npm", "pnpm", "yarn", "bun", "composer":
		if first >= 0 && (args[first] == "run" || args[first] == "run-script") {
			return runsTests(append([]string{name}, args[first+1:]...))
		}
		return first >= 0 && (args[first] == "t" || isTestTarget(args[first]))
	case "make", "gmake", "just", "task", "rake", "mvn", "mvnw", "gradle", "gradlew", "sbt", "ninja":
		return slices.ContainsFunc(args, func(arg string) bool { return arg == "check" || isTestTarget(arg) })
	case "node":
		return slices.Contains(args, "--test") || first >= 0 && runsTests(args[first:])
	case "python", "bash", "sh":
		return first >= 0 && !slices.Contains(args[:first], "-c") && runsTests(args[first:])
	}
	name = strings.TrimSuffix(strings.TrimSuffix(name, ".sh"), ".py")
	script := name != "test" || strings.HasSuffix(argv[0], ".sh") || strings.HasSuffix(argv[0], ".py") // not test(1)
	return script && slices.Contains([]string{"test", "tests", "runtests", "run_tests", "run-tests"}, name)
}

func isTestTarget(name string) bool {
	rest, ok := strings.CutPrefix(name, "test")
	return ok && (rest == "" || rest == "s" || strings.ContainsAny(rest[:1], ":-_"))
}
