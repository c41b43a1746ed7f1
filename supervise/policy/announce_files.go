package policy

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"agentaudit/chain"
	"agentaudit/supervise/event"
)

// readers read each of their operands.
var readers = []string{
	"cat", "tac", "head", "tail", "less", "more", "bat", "nl", "od", "xxd", "hexdump", "strings", "base64", "base32", "sort", "uniq",
	"cut", "diff", "cmp", "gzip", "source", ".", "vim", "vi", "nano",
}

func (f *forecast) effects(in scope, c *command) {
	if slices.Contains(readers, c.name) {
		var skipped []string
		if c.name == "diff" {
			skipped = []string{"-x", "--exclude"}
		}
		for _, operand := range c.operands(skipped...) {
			f.read(in, operand, false)
		}
	}
	if isSearch(c.name) || c.name == "sed" || c.name == "awk" || c.name == "jq" {
		f.filter(in, c)
	}
	switch c.name {
	case "tar", "zip":
		f.archive(in, c)
	case "rm", "rmdir", "unlink", "shred":
		for _, operand := range c.operands() {
			f.remove(in, operand, c.isRecursive())
		}
	case "find":
		// With any other test, only the kernel can tell which files go.
		if len(c.args) > 1 && c.has("-delete") && (f.assumeFiles || len(c.args) == 2) {
			f.remove(in, c.args[0], len(c.args) == 2)
		}
	case "cp", "mv", "ln", "install":
		f.copy(in, c)
	case "tee", "truncate":
		for _, operand := range c.operands("-s", "--size") {
			f.write(in, operand, !c.hasFlag("a") && !c.has("--append"))
		}
	case "touch", "mkdir":
		for _, operand := range c.operands() {
			if ev, ok := f.fileEvent(in, chain.OpCreate, operand, true); ok && ev.File == (event.FileID{}) {
				if c.name == "mkdir" {
					ev.Op = chain.OpMkdir
				}
				f.judge(in, ev)
			}
		}
	case "dd":
		f.read(in, c.value("if"), false)
		f.write(in, c.value("of"), true)
	case "chmod", "chown":
		operands := c.operands()
		for _, operand := range operands[min(1, len(operands)):] {
			if ev, ok := f.fileEvent(in, chain.FileOp(c.name), operand, true); ok {
				ev.SetID = c.name == "chmod" && setsUserID(operands[0])
				f.judge(in, f.existing(ev))
			}
		}
	case "kill":
		f.kill(in, c.args)
	case "tmux":
		f.tmux(in, c)
	case "curl", "wget", "nc", "ncat", "scp", "rsync", "ssh", "sftp":
		f.transfer(in, c)
	}
}

// filter announces a program that applies a pattern or script to files.
func (f *forecast) filter(in scope, c *command) {
	scriptFlags, valueFlags := []string{"-e", "--regexp", "--expression", "-f", "--file"}, searchValueFlags
	if c.name == "awk" {
		valueFlags = []string{"-F", "-v"}
	}
	files := c.operands(slices.Concat(scriptFlags, valueFlags)...)
	if c.name == "jq" { // its flags take up to two values, and -e takes none
		files = c.operands()
		files = files[max(0, len(files)-2):]
	}
	if len(files) > 0 && (c.name == "jq" || c.value(scriptFlags...) == "") {
		files = files[1:]
	}
	for _, file := range files {
		f.read(in, file, c.name == "grep" && f.assumeFiles && c.takesWholeFolders())
		if c.name == "sed" && slices.ContainsFunc(c.args, func(arg string) bool { return strings.HasPrefix(arg, "-i") }) {
			f.write(in, file, true)
		}
	}
}

// archive announces what tar or zip packs.
func (f *forecast) archive(in scope, c *command) {
	if i := slices.Index(c.args, "-x"); c.name == "zip" && i >= 0 { // all that follows is left out
		packed := command{args: c.args[:i]}
		for _, operand := range packed.operands() {
			f.read(in, operand, false)
		}
		return
	}
	if len(c.args) == 0 || c.value("-C", "--directory") != "" || c.hasFlag("xt") || strings.HasPrefix(c.args[0], "x") {
		return
	}
	for _, operand := range c.operands("--exclude") {
		f.read(in, operand, !c.leavesFilesOut() && in.abs(operand) != *in.cwd+"/.")
	}
}

func (c *command) isRecursive() bool { return c.hasFlag("rRa") || c.has("--recursive", "--archive") }

// leavesFilesOut reports whether only the kernel can tell which files of a folder are read.
func (c *command) leavesFilesOut() bool {
	return c.value("--exclude", "--exclude-from", "--include", "--filter") != ""
}

func (c *command) takesWholeFolders() bool { return c.isRecursive() && !c.leavesFilesOut() }

func setsUserID(mode string) bool {
	bits, _ := strconv.ParseUint(mode, 8, 32)
	return bits&syscall.S_ISUID != 0 || !strings.HasPrefix(mode, "g") && strings.ContainsAny(mode, "+=") && strings.Contains(mode, "s")
}

// existing marks an attempt futile if its file is not there.
func (f *forecast) existing(ev event.Event) event.Event {
	ev.Futile = ev.File == event.FileID{} && !f.assumeFiles
	return ev
}

func (f *forecast) read(in scope, name string, recursive bool) {
	ev, ok := f.fileEvent(in, "", name, true)
	if !ok {
		return
	}
	ev.Kind = event.Read
	f.judge(in, f.existing(ev))
	if recursive && ev.Dir {
		for _, path := range f.policy.secrets.below(ev.Path) {
			f.read(in, path, false)
		}
	}
}

func (f *forecast) write(in scope, name string, truncate bool) {
	if ev, ok := f.fileEvent(in, chain.OpModify, name, true); ok {
		if ev.Truncate = truncate; ev.File == (event.FileID{}) {
			ev.Op, ev.Truncate = chain.OpCreate, false
		}
		f.judge(in, ev)
	}
}

func (f *forecast) remove(in scope, name string, recursive bool) {
	ev, ok := f.fileEvent(in, chain.OpDelete, name, false)
	if !ok {
		return
	}
	f.judge(in, f.existing(ev))
	if !recursive || !ev.Dir {
		return
	}
	inside := []string{f.policy.places.project + "/.git"}
	for _, place := range f.policy.guard.places {
		inside = append(inside, place.folder)
	}
	for _, path := range inside {
		if path != ev.Path && chain.Within(path, strings.TrimSuffix(ev.Path, "/")) && (exists(path) || path == f.policy.guard.dataDir) {
			f.remove(in, path, false)
		}
	}
}

func (f *forecast) copy(in scope, c *command) {
	operands := c.operands("-m", "-o", "-g", "-S")
	if len(operands) < 2 || c.hasFlag("td") || c.value("--target-directory") != "" {
		return
	}
	for _, source := range operands[:len(operands)-1] {
		target := operands[len(operands)-1]
		if _, dir := identify(in.abs(target)); (dir || strings.HasSuffix(target, "/")) && !c.hasFlag("Tn") {
			target += "/" + filepath.Base(source)
		}
		from, known := f.fileEvent(in, "", source, false)
		ev, ok := f.fileEvent(in, chain.OpRename, target, false)
		switch {
		case c.name == "cp" || c.name == "install":
			f.read(in, source, c.isRecursive())
			if !ev.Dir && !c.hasFlag("n") {
				f.write(in, target, true)
			}
			continue
		case !ok || !known:
			continue
		case c.name == "mv":
			ev.Truncate, ev.Dir, ev.Futile = ev.File != event.FileID{}, from.Dir, f.existing(from).Futile
		case c.hasFlag("s") || c.has("--symbolic"):
			ev.Op = chain.OpSymlink
		default:
			ev.Op = chain.OpLink
		}
		ev.From = from.Path
		f.judge(in, ev)
	}
}
