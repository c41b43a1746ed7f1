package agent

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"agentaudit/supervise/event"
	"agentaudit/supervise/shellscript"
)

func isShell(program string) bool {
	return words("sh bash dash zsh ksh fish").has(programName(program))
}

// scriptAt returns where a shell's arguments hold the script that follows -c, or 0.
func scriptAt(argv []string) int {
	if len(argv) == 0 || !isShell(argv[0]) {
		return 0
	}
	wanted := false
	for i := 1; i < len(argv); i++ {
		switch arg := argv[i]; {
		case words("--rcfile --init-file").has(arg):
			i++
		case strings.HasPrefix(arg, "--"):
		case strings.IndexAny(arg, "-+") == 0:
			wanted = wanted || strings.Contains(arg, "c")
			i += strings.Count(strings.ToLower(arg), "o") // each takes an option's name
		case wanted:
			return i
		default:
			return 0 // a script's file: any -c after it is that script's
		}
	}
	return 0
}

// shellScript returns what a program was told to run with -c, if it is a shell.
func shellScript(program *event.Program) (script string, ok bool) {
	if at := scriptAt(program.Argv); at > 0 {
		return program.Argv[at], true
	}
	return "", false
}

// quoteAll returns a command line that a shell turns into argv.
func quoteAll(argv []string) string {
	quoted := slices.Clone(argv)
	for i, arg := range argv {
		const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%"
		if arg == "" || strings.Trim(arg, plain) != "" {
			quoted[i], _ = syntax.Quote(arg, syntax.LangBash) // fails only for a NUL, which no argument holds
		}
	}
	return strings.Join(quoted, " ")
}

// simpleCommand is a command in a script.
type simpleCommand struct {
	argv      []string // unquoted, not expanded
	words     []*syntax.Word
	redirects []*syntax.Redirect
}

// simpleCommands calls visit for each simple command of a script, with the one that is piped into it.
func simpleCommands(script string, visit func(command, piped simpleCommand)) {
	statements, _ := shellscript.Parse(script)
	for _, stmt := range statements {
		feeds := map[*syntax.Stmt]*syntax.Stmt{}
		syntax.Walk(stmt, func(node syntax.Node) bool {
			if pipe, ok := node.(*syntax.BinaryCmd); ok && pipe.Op == syntax.Pipe {
				feeds[pipe.Y] = pipe.X
			} else if stmt, ok := node.(*syntax.Stmt); ok {
				if command := simpleCommandOf(script, stmt); command.argv != nil {
					visit(command, simpleCommandOf(script, feeds[stmt]))
				}
			}
			return true
		})
	}
}

func simpleCommandOf(script string, stmt *syntax.Stmt) (command simpleCommand) {
	if stmt == nil {
		return command
	}
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok {
		command.words, command.redirects = call.Args, stmt.Redirs
		for _, word := range call.Args {
			command.argv = append(command.argv, unquote(script, word.Parts, false))
		}
	}
	return command
}

func unquote(script string, parts []syntax.WordPart, inQuotes bool) string {
	var word strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.SglQuoted:
			word.WriteString(part.Value)
		case *syntax.DblQuoted:
			word.WriteString(unquote(script, part.Parts, true))
		case *syntax.Lit:
			for i := 0; i < len(part.Value); i++ {
				if part.Value[i] == '\\' && i+1 < len(part.Value) && (!inQuotes || strings.IndexByte("$`\"\\", part.Value[i+1]) >= 0) {
					i++
				}
				word.WriteByte(part.Value[i])
			}
		default:
			// A long substitution is walked in its own right. Reading it again at each level would take exponential time.
			if from, to := part.Pos().Offset(), part.End().Offset(); to-from <= 48 && to <= uint(len(script)) {
				word.WriteString(script[from:to])
			} else {
				word.WriteString("$…")
			}
		}
	}
	return word.String()
}

type assignment struct {
	name  string
	value *syntax.Word
}

// assignments returns the values that a script gives to variables, those of loops included.
func assignments(script string) (all []assignment) {
	statements, _ := shellscript.Parse(script)
	for _, stmt := range statements {
		syntax.Walk(stmt, func(node syntax.Node) bool {
			if assign, ok := node.(*syntax.Assign); ok && assign.Name != nil && assign.Value != nil {
				all = append(all, assignment{assign.Name.Value, assign.Value})
			} else if loop, ok := node.(*syntax.WordIter); ok {
				for _, item := range loop.Items {
					all = append(all, assignment{loop.Name.Value, item})
				}
			}
			return true
		})
	}
	return all
}
