package agent

import (
	"path/filepath"
	"slices"
	"strings"
)

// launchers are programs that start the one named among their arguments.
const launchers words = "env node nodejs bun bunx npx npm pnpm yarn deno mise asdf timeout nice ionice nohup setsid " +
	"stdbuf time sudo xargs command exec audit"

// programName returns a program's name without its folder, and without the endings that npm packages use.
func programName(path string) string {
	return strings.TrimSuffix(strings.TrimSuffix(filepath.Base(path), ".js"), ".exe")
}

// isNamedBy reports whether a word is the agent's command, package or script.
func (p *profile) isNamedBy(word string) bool {
	name := programName(word)
	return name == p.name && !strings.Contains(word, "=") || word == p.pkg || strings.HasPrefix(word, p.pkg+"@") ||
		(name == "cli" || name == "index") && strings.Contains(word, "/"+p.pkg+"/") ||
		strings.HasSuffix(filepath.Dir(word), "/"+p.name+"/versions")
}

// mayStartIn reports whether some word of a script could name the agent. It spares the parser the
// preambles of agents' own shells, which are long and mention only the agent's folders.
func (p *profile) mayStartIn(script string) bool {
	const separators = " \t\r\n;&|()<>`'\"\\$="
	for {
		at := strings.Index(script, p.name)
		if at < 0 {
			return false
		}
		from, to := strings.LastIndexAny(script[:at], separators)+1, len(script)
		if length := strings.IndexAny(script[at:], separators); length >= 0 {
			to = at + length
		}
		if p.isNamedBy(script[from:to]) {
			return true
		}
		script = script[to:]
	}
}

// position returns where a command line starts the agent, or -1.
func (p *profile) position(argv []string) int {
	for i, arg := range argv {
		if p.isNamedBy(arg) && (i == 0 || argv[i-1] != "--agent") {
			return i
		}
		if !isLauncher(argv[i:]) && (i == 0 || isOperand(argv, i)) {
			break
		}
	}
	return -1
}

// isLauncher reports whether a command line's program starts one that is named among its arguments.
func isLauncher(argv []string) bool {
	return launchers.has(programName(argv[0])) || isShell(argv[0]) && scriptAt(argv) == 0
}

// isOperand reports whether a launcher's argument must be some other program: it is no flag,
// flag's value, variable, number or subcommand. The word claude after it is then only a word.
func isOperand(argv []string, i int) bool {
	const valued words = "-u -g -n -s -k -C -I -P -p --user --signal --package --require --agent --completeness"
	arg := argv[i]
	return !words("x dlx").has(arg) && !strings.Contains(arg, "=") &&
		strings.IndexAny(arg, "-0123456789") != 0 && !valued.has(argv[i-1])
}

// recognise returns the agent that a command line starts, and where its name stands.
func recognise(argv []string) (*profile, int) {
	for _, known := range profiles() {
		if at := known.position(argv); at >= 0 {
			return known, at
		}
	}
	return nil, -1
}

// namedByFlag is recognise for audit exec --agent NAME -- CMD.
func namedByFlag(argv []string) (*profile, int) {
	end := slices.Index(argv, "--")
	if end < 0 || end == len(argv)-1 || programName(argv[0]) != "audit" {
		return nil, -1
	}
	flags := strings.ReplaceAll(strings.Join(argv[:end], " "), "=", " ")
	for _, known := range profiles() {
		if strings.Contains(flags, "--agent "+known.name) {
			return known, end + 1
		}
	}
	return nil, -1
}
