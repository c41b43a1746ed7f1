package agent

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"agentaudit/supervise/event"
)

// promptMark stands in for a prompt.
const promptMark = "[prompt]"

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

// scriptWithoutPrompts removes the prompts that a script gives to agents as arguments or on stdin,
// also by way of its variables.
func (t *Tracker) scriptWithoutPrompts(script string) string {
	if !slices.ContainsFunc(profiles(), func(known *profile) bool { return known.mayStartIn(script) }) {
		return script
	}
	type edit struct {
		from, to uint
		text     string
	}
	var edits []edit
	variables := map[string]bool{} // that a prompt is made of
	replace := func(word *syntax.Word, text string) {
		edits = append(edits, edit{word.Pos().Offset(), word.End().Offset(), text})
		syntax.Walk(word, func(node syntax.Node) bool {
			if use, ok := node.(*syntax.ParamExp); ok && use.Param != nil {
				variables[use.Param.Value] = true
			}
			_, runs := node.(*syntax.CmdSubst)
			return !runs
		})
	}
	quotedMark := quoteAll([]string{promptMark})
	simpleCommands(script, func(command, piped simpleCommand) {
		stored := t.WithoutPrompts(event.Program{Argv: command.argv})
		for i, arg := range command.argv {
			if command.argv[0] == "eval" && i > 0 {
				stored[i] = t.scriptWithoutPrompts(arg)
			}
			if stored[i] != arg {
				replace(command.words[i], quoteAll(stored[i:i+1]))
			}
		}
		if known, _ := recognise(command.argv); known == nil {
			return
		}
		if piped.argv != nil && words("echo printf").has(piped.argv[0]) {
			for _, word := range piped.words[1:] {
				replace(word, quotedMark)
			}
		}
		for _, redirect := range slices.Concat(command.redirects, piped.redirects) {
			if redirect.Op == syntax.WordHdoc {
				replace(redirect.Word, quotedMark)
			} else if redirect.Hdoc != nil {
				replace(redirect.Hdoc, promptMark+"\n"+unquote(script, redirect.Word.Parts, false))
			}
		}
	})
	if len(variables) > 0 {
		// Backwards, since one variable may be made of an earlier one.
		for _, given := range slices.Backward(assignments(script)) {
			if variables[given.name] {
				replace(given.value, quotedMark)
			}
		}
	}
	slices.SortStableFunc(edits, func(a, b edit) int { return int(a.from) - int(b.from) })
	var out strings.Builder
	var done uint
	for _, e := range edits {
		if done <= e.from && e.from <= e.to && e.to <= uint(len(script)) { // else it lies inside a word that is gone
			out.WriteString(script[done:e.from] + e.text)
			done = e.to
		}
	}
	return out.String() + script[done:]
}
