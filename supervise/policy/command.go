package policy

import (
	"path/filepath"
	"slices"
	"strings"

	"agentaudit/supervise/event"
)

// shell stands for every shell as a command's interpreter.
const shell = "sh"

// command is a program as a person would name it: npm, and not the node that runs npm-cli.js.
type command struct {
	name string
	args []string
	file string // the executable or the script
	cwd  string

	interpreter string // if an interpreter runs it
	inline      bool   // the interpreter runs code from an argument
	code        string
	fromStdin   bool // the interpreter runs code from its input
}

// language says how an interpreter is given its code.
type language struct {
	names      []string
	codeFlags  string   // the letters of flags that take code
	valueFlags []string // other flags that take the next argument
}

var languages = []language{
	{[]string{shell, "bash", "dash", "zsh", "ksh", "ash", "mksh", "fish"}, "c", []string{"-o", "+o", "-O", "+O", "--rcfile", "--init-file"}},
	{[]string{"python", "pypy"}, "c", []string{"-W", "-X"}},
	{[]string{"node", "nodejs"}, "ep", []string{"-r", "--require", "--import", "--loader", "--env-file"}},
	{[]string{"perl"}, "eE", []string{"-I"}},
	{[]string{"ruby"}, "e", []string{"-I", "-r"}},
	{[]string{"php"}, "r", []string{"-d"}},
}

var (
	scriptEndings = []string{".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php"}
	// toolFolders hold scripts that people call without their ending.
	toolFolders = []string{"/node_modules/", "/usr/share/", "/usr/lib/", "/google-cloud-sdk/", ".yarn/", "/corepack/"}
)

// programName drops the folder, version and ending: python3.11 is python, gcc-12 is gcc, and npm-cli.js is npm.
// A person's own script keeps its ending, since batch.py is not batch.
func programName(path string) string {
	name := strings.TrimPrefix(base(path), ".")
	if dot := strings.IndexByte(name, '.'); dot > 0 {
		inTools := func(folder string) bool { return strings.Contains(path, folder) }
		if slices.Contains(scriptEndings, filepath.Ext(name)) && !slices.ContainsFunc(toolFolders, inTools) {
			return name
		}
		name = name[:dot]
	}
	if dash := strings.LastIndexByte(name, '-'); dash > 0 && strings.Trim(name[dash+1:], "0123456789") == "" {
		name = name[:dash]
	}
	name = strings.TrimSuffix(name, "-cli")
	if strings.HasPrefix(name, "py") || strings.HasPrefix(name, "pip") || strings.HasPrefix(name, "perl") ||
		strings.HasPrefix(name, "ruby") || strings.HasPrefix(name, "php") {
		name = strings.TrimRight(name, "0123456789")
	}
	return name
}

func commandOf(program *event.Program) command {
	c := command{name: programName(program.Exe), file: program.Exe, cwd: program.Cwd}
	called := c.name
	if len(program.Argv) > 0 {
		called, c.args = programName(strings.TrimPrefix(program.Argv[0], "-")), program.Argv[1:]
	}
	// The name that a program is called by is believed only where one file is many programs.
	switch {
	case c.name == "busybox" && called == c.name && len(c.args) > 0:
		c.name, c.args = c.args[0], c.args[1:]
	case c.name == "busybox" || c.name == "coreutils" || c.name == "rustup" || c.name == "snap" || isSearch(called),
		c.name == "git" && strings.HasPrefix(called, "git-"):
		c.name = called
	}
	if subcommand, ok := strings.CutPrefix(c.name, "git-"); ok {
		c.name, c.args = "git", append([]string{subcommand}, c.args...)
	}
	for i := range languages {
		if slices.Contains(languages[i].names, c.name) {
			c.findCode(&languages[i])
			break
		}
	}
	return c
}

// findCode works out what an interpreter runs. A script or module gives the command its name.
func (c *command) findCode(l *language) {
	c.interpreter = l.names[0]
	for i := 0; i < len(c.args); i++ {
		switch arg := c.args[i]; {
		case arg == "-" || arg == "/dev/stdin" || c.interpreter == shell && isShortFlag(arg, "s") && !isShortFlag(arg, "c"):
			c.fromStdin = true
			return
		case slices.Contains(l.valueFlags, arg) || c.interpreter == shell && isShortFlag(arg, "o") && !isShortFlag(arg, "c"):
			i++
		case c.interpreter == "python" && isModuleFlag(arg):
			_, module, _ := strings.Cut(arg, "m")
			if c.args = c.args[i+1:]; module == "" && len(c.args) > 0 {
				module, c.args = c.args[0], c.args[1:]
			}
			c.name = programName(module)
			return
		case arg == "--eval" || arg == "--print" || isShortFlag(arg, l.codeFlags):
			c.inline = true
		case arg == "--version" || arg == "--help" || arg == "--test" || arg == "-V" || c.interpreter == shell && arg == "-n":
			return
		case c.interpreter != shell && l.joinedCode(arg) != "":
			c.inline, c.code = true, l.joinedCode(arg)
			return
		case strings.HasPrefix(arg, "-") || strings.HasPrefix(arg, "+"):
		case c.inline:
			c.code = arg
			return
		default:
			c.name, c.file, c.args = programName(arg), c.abs(arg), c.args[i+1:]
			return
		}
	}
	c.fromStdin = !c.inline && (c.interpreter == shell || !slices.Contains(c.args, "-v"))
}

// isModuleFlag knows Python's -m, also among other flags and joined to its value: -um, -mjson.tool.
func isModuleFlag(arg string) bool {
	flags, ok := strings.CutPrefix(arg, "-")
	return ok && strings.HasPrefix(strings.TrimLeft(flags, "BEIOSbsu"), "m")
}

// joinedCode returns the code that is one argument with its flag, as in perl -ne'print $1'.
func (l *language) joinedCode(arg string) string {
	flags, ok := strings.CutPrefix(arg, "-")
	if flags = strings.TrimLeft(flags, "alnpuw"); !ok || flags == "" || !strings.Contains(l.codeFlags, flags[:1]) {
		return ""
	}
	return flags[1:]
}

func (c *command) abs(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(c.cwd, path)
}

// family returns the tool that a plug-in or helper is named after: cargo for cargo-audit. A script
// such as aws-report.py has none.
func (c *command) family() string {
	if c.interpreter != "" && filepath.Ext(c.file) != "" {
		return c.name
	}
	family, _, _ := strings.Cut(c.name, "-")
	return family
}

// belongsTo reports whether a command is one of the tools, or of their family.
func (c *command) belongsTo(tools []string) bool {
	return slices.Contains(tools, c.name) || slices.Contains(tools, c.family())
}

func (c *command) argv() []string { return append([]string{c.name}, c.args...) }

// has reports whether any of words is an argument.
func (c *command) has(words ...string) bool {
	return slices.ContainsFunc(c.args, func(arg string) bool { return slices.Contains(words, arg) })
}

// hasFlag reports whether one of the letters is given as a flag, alone or among others.
func (c *command) hasFlag(letters string) bool {
	return slices.ContainsFunc(c.args, func(arg string) bool { return isShortFlag(arg, letters) })
}

func isShortFlag(arg, letters string) bool {
	return len(arg) > 1 && arg[0] == '-' && arg[1] != '-' && strings.ContainsAny(arg, letters) &&
		!strings.ContainsFunc(arg[1:], func(r rune) bool { return (r|0x20 < 'a' || r|0x20 > 'z') && (r < '0' || r > '9') })
}

func (c *command) onlyAsksForHelp() bool {
	return len(c.args) == 1 && c.has("--help", "--version", "-h", "-V")
}

// operands returns the arguments that are neither flags nor the values of the given flags.
func (c *command) operands(valueFlags ...string) []string {
	var operands []string
	for rest := c.args; ; rest = rest[1:] {
		before := rest
		if rest = skipFlags(rest, valueFlags); len(rest) == 0 {
			return operands
		}
		if n := len(before) - len(rest); n > 0 && before[n-1] == "--" {
			return append(operands, rest...)
		}
		operands = append(operands, rest[0])
	}
}

// subcommand returns the first operand.
func (c *command) subcommand(valueFlags ...string) string {
	if rest := skipFlags(c.args, valueFlags); len(rest) > 0 {
		return rest[0]
	}
	return ""
}

// skipFlags returns args from the first operand on.
func skipFlags(args, valueFlags []string) []string {
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		if args[0] == "--" {
			return args[1:]
		}
		if slices.Contains(valueFlags, args[0]) && len(args) > 1 {
			args = args[1:]
		}
		args = args[1:]
	}
	return args
}

// value returns what follows one of the flags, as the next argument or after an equals sign.
func (c *command) value(flags ...string) string {
	for i, arg := range c.args {
		name, value, joined := strings.Cut(arg, "=")
		switch {
		case !slices.Contains(flags, name):
		case joined:
			return value
		case i+1 < len(c.args):
			return c.args[i+1]
		}
	}
	return ""
}

// names reports whether an argument names the file, other than as a value of one of the flags.
func (c *command) names(path string, exceptAfter ...string) bool {
	for i, arg := range c.args {
		flag, _, _ := strings.Cut(arg, "=")
		if strings.HasSuffix(arg, base(path)) && !slices.Contains(exceptAfter, flag) && (i == 0 || !slices.Contains(exceptAfter, c.args[i-1])) {
			return true
		}
	}
	return false
}

// mentions reports whether a part of a path is in an argument, or in the working directory.
func (c *command) mentions(part string) bool {
	return strings.Contains(c.cwd, part) || slices.ContainsFunc(c.args, func(arg string) bool { return strings.Contains(arg, part) })
}

func isSearch(name string) bool {
	return name == "grep" || name == "rg" || name == "ugrep" || name == "ag" || name == "ack"
}
