package policy

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"agentaudit/supervise/event"
)

// This file says what well-known commands do with their arguments. It need not be complete: the
// kernel shows what they really do.

// wrappers run the command that follows their own flags and operands.
var wrappers = []struct {
	name       string
	valueFlags []string
	operands   int
}{
	{"sudo", []string{"-u", "-g", "-C", "-D", "-p"}, 0}, {"doas", []string{"-u"}, 0}, {"env", []string{"-u", "-C"}, 0},
	{"nohup", nil, 0}, {"setsid", nil, 0}, {"exec", []string{"-a"}, 0}, {"command", nil, 0}, {"builtin", nil, 0}, {"time", []string{"-f", "-o"}, 0},
	{"nice", []string{"-n"}, 0}, {"ionice", []string{"-c", "-n"}, 0}, {"stdbuf", nil, 0}, {"timeout", []string{"-s", "-k"}, 1},
	{"xargs", []string{"-I", "-n", "-P", "-d", "-L"}, 0},
}

// builtins start no process, so what the shell expands for them shows nowhere.
var builtins = []string{"echo", "printf", "test", "[", ":", "true", "false", "read", "unset", "set"}

// run announces a simple command.
func (f *forecast) run(in scope, words []word) {
	if f.steps += 1 + len(words)/16; len(words) == 0 || f.steps > mostSteps {
		return
	}
	argv := make([]string, 0, len(words))
	var from pipeID
	for i, w := range words {
		if i == 0 || !w.expanded || !slices.Contains(builtins, words[0].text) {
			argv = append(argv, w.text)
		}
		from = max(from, w.from)
	}
	switch argv[0] {
	case "cd", "pushd", "popd":
		*in.cwd = f.directory(in, argv)
		return
	case "eval":
		f.code(in, strings.Join(argv[1:], " "), from)
		return
	case "source", ".":
		argv = append([]string{shell}, argv[1:]...)
		if len(argv) > 1 {
			f.read(in, argv[1], false)
		}
	case "echo", "printf":
		in.stdin = from
	}
	program := f.program(in, argv)
	c := commandOf(&program)
	if fd, ok := c.scriptDescriptor(); ok && fd != "0" {
		in.stdin = from
	}
	child := f.exec(in, program)
	switch {
	case c.interpreter == shell && c.inline:
		f.code(child.subshell(), c.code, from)
	case c.interpreter == shell && c.fromStdin:
		child.input = ""
		_ = f.script(child.subshell(), in.input)
	default:
		f.effects(child, &c)
	}
	for _, wrapper := range wrappers {
		if wrapper.name != c.name || c.name == "command" && c.hasFlag("vV") {
			continue
		}
		rest := skipFlags(c.args, wrapper.valueFlags)
		for skip := wrapper.operands; len(rest) > 0 && (skip > 0 || strings.Contains(rest[0], "=")); skip-- {
			rest = rest[1:]
		}
		f.run(child, words[len(words)-len(rest):])
	}
}

func (f *forecast) directory(in scope, argv []string) string {
	operands := skipFlags(argv[1:], nil)
	switch {
	case len(operands) == 0 && argv[0] == "cd":
		return f.variable("HOME").text
	case len(operands) == 0 || operands[0] == "-" || in.abs(operands[0]) == "":
		return ""
	}
	return filepath.Clean(in.abs(operands[0]))
}

// code announces text that a shell runs, which may be another command's output.
func (f *forecast) code(in scope, text string, from pipeID) {
	if from != 0 && strings.TrimSpace(text) == unknown {
		in.stdin = from
		f.exec(in, f.program(in, []string{shell}))
		return
	}
	in.parent = &event.Process{Program: in.parent.Program, Parent: in.parent.Parent, CallID: in.parent.CallID, Forked: true}
	_ = f.script(in, text)
}

func (f *forecast) program(in scope, argv []string) event.Program {
	program := event.Program{Exe: "/usr/bin/" + argv[0], Argv: argv, Cwd: *in.cwd}
	switch binary := f.policy.config.Binary; {
	case strings.Contains(argv[0], "/"):
		program.Exe = resolve(cmp.Or(in.abs(argv[0]), argv[0]))
	case argv[0] == "audit" || argv[0] == base(binary):
		if found, err := exec.LookPath(argv[0]); err != nil || resolve(found) == binary {
			program.Exe = binary
		}
	}
	return program
}

// exec announces a program's start, and returns the scope of what it does.
func (f *forecast) exec(in scope, program event.Program) scope {
	f.judge(in, event.Event{Kind: event.Exec, Program: program})
	in.parent = &event.Process{Program: program, Parent: in.parent, CallID: in.parent.CallID}
	return in
}

func (f *forecast) kill(in scope, args []string) {
	signal := syscall.SIGTERM
	if len(args) > 2 && args[0] == "-s" {
		args = append([]string{"-" + args[1]}, args[2:]...)
	}
	if len(args) > 1 && strings.HasPrefix(args[0], "-") && args[0] != "--" {
		number, _ := strconv.Atoi(args[0][1:])
		signal = cmp.Or(syscall.Signal(number), unix.SignalNum("SIG"+strings.TrimPrefix(strings.ToUpper(args[0][1:]), "SIG")))
		args = args[1:]
	}
	for _, arg := range args {
		if target, err := strconv.Atoi(arg); err == nil && signal != 0 {
			f.judge(in, event.Event{Kind: event.Control, Target: target, Signal: int(signal)})
		}
	}
}

func (f *forecast) tmux(in scope, c *command) {
	socket := in.abs(c.value("-S"))
	if current, _, _ := strings.Cut(f.variable("TMUX").text, ","); socket == "" && current != unknown && c.value("-L") == "" {
		socket = current
	}
	if socket == "" {
		folder, _ := f.policy.places.getenv("TMUX_TMPDIR")
		socket = cmp.Or(folder, "/tmp") + "/tmux-" + strconv.Itoa(os.Getuid()) + "/" + cmp.Or(c.value("-L"), "default")
	}
	if socket = resolve(socket); !c.onlyAsksForHelp() && (f.assumeFiles || isListening(socket)) {
		f.judge(in, event.Event{Kind: event.Connect, Address: socket})
	}
}
