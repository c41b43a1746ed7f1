package policy

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"agentaudit/chain"
	"agentaudit/supervise/event"
	"agentaudit/supervise/shellscript"
)

const (
	// longestScript is the most that Linux passes to a shell in one argument.
	longestScript = 128 << 10
	longestWord   = 8 << 10
	// mostSteps bounds the commands and files of one forecast, since eval and variables can multiply them.
	mostSteps = 4096
	mostFiles = 64 // of one wildcard

	// unknown stands for the part of a word that only running the command would tell.
	unknown = "\ufffc"
)

// forecast turns a tool call into the attempts that it announces, and judges those. It runs
// nothing, and takes every branch.
type forecast struct {
	policy      *Policy
	state       CallState
	memory      memory
	assumeFiles bool // that every file which is named exists

	variables map[string]word
	steps     int
	parsed    int // bytes
	pipes     pipeID

	findings   []Finding
	readSecret bool
}

// scope is where a command runs.
type scope struct {
	cwd           *string // empty once it is not known
	stdin, stdout pipeID
	input         string // a here-document
	parent        *event.Process
}

// word is an argument, as far as it can be known.
type word struct {
	text     string
	from     pipeID // it holds the output of a command
	glob     bool
	expanded bool
}

func (p *Policy) newForecast(declared []string) *forecast {
	return &forecast{policy: p, state: CallState{declared: declared}, memory: memory{earlier: &p.memory}, variables: map[string]word{}}
}

// errForecast is a fault of ours.
var errForecast = errors.New("the command line could not be followed")

func (f *forecast) call(call *event.Call) (err error) {
	// The text is the agent's, and a supervisor that dies takes the session with it.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errForecast, cause)
		}
	}()
	agent := scope{cwd: new(call.Cwd), parent: &event.Process{Root: true}}
	for _, path := range call.Reads {
		f.read(agent, path, false)
	}
	for _, path := range call.Writes {
		f.write(agent, path, true)
	}
	inShell := scope{cwd: agent.cwd, parent: &event.Process{Program: event.Program{Exe: "/bin/sh", Argv: []string{shell, "-c", ""}}, Forked: true, CallID: "forecast"}}
	if call.Argv == nil {
		return f.script(inShell, call.Command)
	}
	words := make([]word, len(call.Argv))
	for i, arg := range call.Argv {
		words[i].text = arg
	}
	f.run(inShell, words)
	return nil
}

func (f *forecast) script(in scope, text string) error {
	if f.parsed += len(text); len(text) > longestScript || f.parsed > 4*longestScript {
		return fmt.Errorf("the command line is longer than %d KB", longestScript>>10)
	}
	statements, mistake := shellscript.Parse(text)
	for _, statement := range statements {
		f.statement(in, statement)
	}
	if mistake != nil {
		return fmt.Errorf("not a shell command: %w", mistake)
	}
	return nil
}

func (s scope) subshell() scope {
	s.cwd = new(*s.cwd)
	return s
}

func (f *forecast) newPipe() pipeID {
	f.pipes++
	return f.pipes
}

func (f *forecast) statement(in scope, statement *syntax.Stmt) {
	if f.steps++; f.steps > mostSteps {
		return
	}
	var output string
	for _, redirect := range statement.Redirs {
		target := f.word(in, redirect.Word)
		switch redirect.Op {
		case syntax.RdrIn:
			in.stdin = target.from
			f.read(in, target.text, false)
		case syntax.RdrOut, syntax.RdrClob, syntax.RdrAll, syntax.AppOut, syntax.AppAll, syntax.RdrInOut:
			f.write(in, target.text, redirect.Op == syntax.RdrOut || redirect.Op == syntax.RdrClob || redirect.Op == syntax.RdrAll)
			if redirect.N == nil || redirect.N.Value == "1" {
				in.stdout, output = 0, target.text
			}
		case syntax.Hdoc, syntax.DashHdoc:
			target = f.word(in, redirect.Hdoc)
			fallthrough
		case syntax.WordHdoc:
			in.stdin, in.input = target.from, target.text
		}
	}
	switch node := statement.Cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		f.simple(in, node, output)
	case *syntax.BinaryCmd:
		left, right := in, in
		if node.Op == syntax.Pipe || node.Op == syntax.PipeAll {
			left, right = in.subshell(), in.subshell()
			left.stdout = f.newPipe()
			right.stdin = left.stdout
		}
		f.statement(left, node.X)
		f.statement(right, node.Y)
	case *syntax.Subshell:
		f.inside(in.subshell(), node)
	default:
		f.inside(in, node)
	}
}

// inside goes through the statements, assignments and words of a compound command.
func (f *forecast) inside(in scope, compound syntax.Node) {
	syntax.Walk(compound, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			f.statement(in, node)
		case *syntax.Assign:
			f.assign(in, node)
		case *syntax.Word:
			f.word(in, node)
		case *syntax.WordIter:
			f.variables[node.Name.Value] = word{text: unknown}
			return true
		default:
			return true
		}
		return false
	})
}

func (f *forecast) assign(in scope, assign *syntax.Assign) {
	if assign.Name == nil || assign.Naked {
		return
	}
	value := f.word(in, assign.Value)
	if !value.expanded {
		f.exec(in, f.program(in, []string{"export", assign.Name.Value + "=" + value.text}))
	}
	if assign.Append || assign.Array != nil {
		value.text = unknown
	}
	f.variables[assign.Name.Value] = value
}

func (f *forecast) simple(in scope, call *syntax.CallExpr, output string) {
	var words []word
	for _, arg := range call.Args {
		w := f.word(in, arg)
		matches := f.glob(in, w)
		for _, match := range matches {
			words = append(words, word{text: match})
		}
		if matches == nil {
			words = append(words, w)
		}
	}
	for _, assign := range call.Assigns {
		if len(words) > 0 && assign.Name != nil { // it holds for this command alone
			defer func(before word) { f.variables[assign.Name.Value] = before }(f.variable(assign.Name.Value))
		}
		f.assign(in, assign)
	}
	if len(words) > 0 && output != "" && isDownloader(programName(words[0].text)) {
		f.state.noteDownload(resolve(in.abs(output)))
	}
	if len(words) > 0 && output != "" && slices.Contains(builtins, words[0].text) {
		return // its arguments are no more than a file's new text
	}
	f.run(in, words)
}

// glob expands a wildcard in a path's last element. More could read the whole disk.
func (f *forecast) glob(in scope, w word) []string {
	path := in.abs(w.text)
	if !w.glob || path == "" || strings.ContainsAny(filepath.Dir(path), wildcards) {
		return nil
	}
	if f.steps += mostFiles; f.steps > mostSteps {
		return nil
	}
	var visible []string
	matches, _ := filepath.Glob(path)
	for _, match := range matches {
		if len(visible) < mostFiles && (base(match)[0] != '.' || base(path)[0] == '.') {
			visible = append(visible, match)
		}
	}
	return visible
}

// abs returns the absolute path for an argument, or nothing if it is not known.
func (s scope) abs(path string) string {
	switch {
	case path == "" || len(path) > longestWord || strings.Contains(path, unknown):
		return ""
	case filepath.IsAbs(path):
		return path
	case *s.cwd == "" || len(*s.cwd) > longestWord:
		return ""
	}
	return *s.cwd + "/" + path
}

func (f *forecast) word(in scope, node *syntax.Word) word {
	var w word
	if node == nil {
		return w
	}
	var text strings.Builder
	f.parts(in, node.Parts, false, &text, &w)
	w.text = text.String()
	if first, ok := node.Parts[0].(*syntax.Lit); ok && (first.Value == "~" && len(node.Parts) == 1 || strings.HasPrefix(first.Value, "~/")) {
		w.text = f.variable("HOME").text + w.text[1:]
	}
	return w
}

func (f *forecast) parts(in scope, parts []syntax.WordPart, quoted bool, text *strings.Builder, w *word) {
	substitute := func(statements []*syntax.Stmt) {
		inner := in.subshell()
		inner.stdout = f.newPipe()
		w.from, w.expanded = inner.stdout, true
		for _, statement := range statements {
			f.statement(inner, statement)
		}
	}
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			w.glob = w.glob || !quoted && strings.ContainsAny(part.Value, "*?[")
			unescape(text, part.Value, quoted)
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			f.parts(in, part.Parts, true, text, w)
		case *syntax.CmdSubst:
			substitute(part.Stmts)
			text.WriteString(unknown)
		case *syntax.ProcSubst:
			substitute(part.Stmts)
			text.WriteString("/dev/fd/" + strconv.Itoa(int(w.from)))
		case *syntax.ParamExp:
			value := word{text: unknown}
			if part.Param != nil && part.Exp == nil && part.Repl == nil && part.Slice == nil && part.Index == nil && !part.Length && !part.Excl {
				value = f.variable(part.Param.Value)
			}
			if part.Param != nil && part.Param.Value == "PWD" && *in.cwd != "" {
				value.text = *in.cwd
			}
			if text.Len()+len(value.text) > longestWord {
				value.text = unknown
			}
			w.from, w.expanded = max(w.from, value.from), true
			text.WriteString(value.text)
		default:
			w.expanded = true
			text.WriteString(unknown)
		}
	}
}

func (f *forecast) variable(name string) word {
	if value, ok := f.variables[name]; ok {
		return value
	}
	if name == "HOME" {
		return word{text: f.policy.config.Home}
	}
	if value, ok := f.policy.places.getenv(name); ok && name != "PWD" && name != "OLDPWD" {
		return word{text: value}
	}
	return word{text: unknown}
}

func unescape(out *strings.Builder, literal string, quoted bool) {
	for i := 0; i < len(literal); i++ {
		if literal[i] == '\\' && i+1 < len(literal) && (!quoted || strings.IndexByte("\"\\$`", literal[i+1]) >= 0) {
			i++
		}
		out.WriteByte(literal[i])
	}
}

// judge passes one announced event through the filters.
func (f *forecast) judge(in scope, ev event.Event) {
	if f.steps++; f.steps > mostSteps {
		return
	}
	ev.Process = in.parent
	a := &attempt{Event: ev, state: &f.state, memory: &f.memory, announced: true, stdin: in.stdin, stdout: in.stdout}
	f.findings = append(f.findings, f.policy.judge(a)...)
	f.readSecret = f.readSecret || a.readSecret
}

// fileEvent describes an attempt on the file that an argument names. It is not ok if that is not known.
func (f *forecast) fileEvent(in scope, op chain.FileOp, name string, followLink bool) (ev event.Event, ok bool) {
	path := in.abs(name)
	if path == "" || f.steps > mostSteps || isDescriptor(filepath.Clean(path)) {
		return ev, false
	}
	ev = event.Event{Kind: event.Write, Op: op, Path: resolve(path)}
	ev.File, ev.Dir = identify(path)
	if folder, last := filepath.Split(path); !followLink && last != "" && last != "." && last != ".." {
		if entry := filepath.Join(resolve(folder), last); entry != ev.Path {
			ev.Path, ev.Dir = entry, false
		}
	}
	return ev, true
}

// isDescriptor reports whether a path means another file in each process. Here it would be one of audit's.
func isDescriptor(path string) bool {
	return chain.Within(path, "/dev/fd") || strings.HasPrefix(path, "/dev/std") || chain.Within(path, "/proc/self") || chain.Within(path, "/proc/thread-self")
}
