package agent

import (
	"slices"
	"strings"
)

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
	given   []string // the names of its flags and subcommands
	passive bool
	remote  string // the argument that sends the conversation elsewhere
}

func (g *grammar) read(args []string) arguments {
	a := arguments{typed: args, stored: slices.Clone(args)}
	leading := true // only flags and subcommands so far
	hasCommand := false
	for i := 0; i < len(args); i++ {
		name, value, attached := strings.Cut(args[i], "=")
		isFlag := strings.HasPrefix(name, "-") && !strings.ContainsAny(name, " \t\n") && (len(name) <= 3 || name[1] == '-')
		isCommand := !isFlag && leading && !hasCommand
		if isFlag {
			a.given = append(a.given, name)
		}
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
			a.given, hasCommand = append(a.given, args[i]), true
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
func (a *arguments) has(name string) bool { return slices.Contains(a.given, name) }
