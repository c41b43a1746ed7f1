package agent

import (
	"path/filepath"
	"slices"
	"strings"

	"agentaudit/supervise/event"
)

// promptMark stands in for a prompt.
const promptMark = "[prompt]"

// launchers are programs that start the one named among their arguments.
const launchers words = "env node nodejs bun bunx npx npm pnpm yarn deno mise asdf timeout nice ionice nohup setsid " +
	"stdbuf time sudo xargs command exec audit"

// grammar tells an agent's prompts from its other arguments. What it does not list counts as a prompt,
// so a new flag may lose its value from the record but cannot leak one.
type grammar struct {
	valued   words // flags whose value may be stored
	commands words // subcommands that hold a conversation
	passive  words // subcommands and flags that hold none
	remote   words // subcommands and flags whose conversation runs elsewhere
}

// arguments is what follows an agent's name.
type arguments struct {
	typed   []string
	stored  []string // as typed, without prompts
	passive bool
	remote  string // the argument that sends the conversation elsewhere
}

func (g *grammar) read(args []string) arguments {
	a := arguments{typed: args, stored: slices.Clone(args)}
	leading := true // only flags and subcommands so far
	subcommand := ""
	for i := 0; i < len(args); i++ {
		name, value, attached := strings.Cut(args[i], "=")
		isFlag := strings.HasPrefix(name, "-") && !strings.ContainsAny(name, " \t\n") && (len(name) <= 3 || name[1] == '-')
		isCommand := !isFlag && leading && subcommand == ""
		if g.remote.has(name) && (isFlag || isCommand) {
			a.remote = name
		}
		switch {
		case args[i] == "--":
			for i++; i < len(args); i++ {
				a.stored[i] = promptMark
			}
		case isCommand && g.passive.has(args[i]):
			a.passive = true
			return a
		case !isFlag && leading && (g.commands.has(args[i]) || a.remote == args[i]):
			subcommand = args[i]
		case !isFlag:
			if leading = false; !isConversationID(args[i]) {
				a.stored[i] = promptMark
			}
		case g.passive.has(name) || strings.HasPrefix(name, "--codex-run-as-"):
			a.passive = true
		case attached && !g.valued.has(name):
			a.stored[i] = name + "=" + promptMark
		case attached:
			a.stored[i] = name + "=" + settingWithoutPrompt(value)
		case g.valued.has(name) && i+1 < len(args) && !strings.HasPrefix(args[i+1], "-"):
			i++
			a.stored[i] = settingWithoutPrompt(args[i])
		}
	}
	return a
}

// settingWithoutPrompt is for a flag's value, which may be a setting such as developer_instructions=….
func settingWithoutPrompt(value string) string {
	if key, _, ok := strings.Cut(value, "="); ok && (strings.Contains(key, "instructions") || strings.Contains(key, "prompt")) {
		return key + "=" + promptMark
	}
	return value
}

func isConversationID(arg string) bool {
	return len(arg) == 36 && strings.Count(arg, "-") == 4 && strings.Trim(arg, "0123456789abcdef-") == ""
}

// has reports whether the agent was given a flag or a subcommand.
func (a *arguments) has(name string) bool {
	return slices.ContainsFunc(a.stored, func(arg string) bool { return arg == name || strings.HasPrefix(arg, name+"=") })
}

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

// WithoutPrompts returns a program's arguments as they may be stored.
func (t *Tracker) WithoutPrompts(program event.Program) []string {
	argv := program.Argv
	known, at := recognise(argv)
	if known == nil {
		known, at = namedByFlag(argv)
	}
	if known != nil {
		return slices.Concat(argv[:at+1], known.grammar.read(argv[at+1:]).stored)
	}
	argv = slices.Clone(argv)
	// Any program may be passing a command line on: a sandbox, ssh, a script.
	if at := slices.IndexFunc(argv, isShell); at >= 0 {
		if script := scriptAt(argv[at:]); script > 0 {
			argv[at+script] = t.scriptWithoutPrompts(argv[at+script])
		}
	}
	for _, known := range profiles() {
		at := slices.IndexFunc(argv, func(arg string) bool { return strings.HasSuffix(arg, known.name) && known.isNamedBy(arg) })
		if at < 0 {
			continue
		}
		// The name may be only a word here, so only what reads like a prompt goes.
		for i, stored := range known.grammar.read(argv[at+1:]).stored {
			if arg := &argv[at+1+i]; strings.ContainsAny(*arg, " \n") {
				*arg = stored
			}
		}
	}
	// Under --agent, a program of any name may be passing on what the agent was given.
	if line := t.disguised.Load(); line != nil {
		for i := 1; i < len(argv); i++ {
			if at := slices.Index(line.typed, argv[i]); at >= 0 {
				argv[i] = line.stored[at]
			}
		}
	}
	return argv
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
