package policy

import (
	"slices"
	"strings"

	"agentaudit/chain"
	"agentaudit/supervise/event"
)

// gitValueFlags come before the subcommand and take the next argument.
var gitValueFlags = []string{"-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env"}

// carefulGit are the subcommands that run reset, clean or checkout themselves, having saved the work.
var carefulGit = []string{"stash", "worktree", "rebase", "submodule", "submodule--helper", "clone", "pull", "merge", "am", "bisect", "gc", "maintenance", "subtree"}

// hookRunners set unstaged changes aside while they check a commit.
var hookRunners = []string{"pre-commit", "pre_commit", "lint-staged", "lefthook"}

// parseGit returns the subcommand as a command of its own, whose cwd is the work tree.
func parseGit(c *command) command {
	rest := skipFlags(c.args, gitValueFlags)
	if len(rest) == 0 {
		return command{}
	}
	global := command{args: c.args[:len(c.args)-len(rest)], cwd: c.cwd}
	for i, arg := range global.args {
		if arg == "-C" && i+1 < len(global.args) {
			global.cwd = global.abs(global.args[i+1])
		}
	}
	if dir := global.value("--work-tree"); dir != "" {
		global.cwd = global.abs(dir)
	}
	return command{name: rest[0], args: rest[1:], cwd: global.cwd}
}

// isWorkTree reports whether git works on a person's repository, and not on a test's or a tool's.
func (p *Policy) isWorkTree(git *command) bool {
	if !strings.HasPrefix(git.cwd, "/") { // a forecast lost track of the folder
		return false
	}
	at := p.places.locate(resolve(git.cwd))
	return at.zone != temporary && !at.isInAny(builtFolders) && !p.places.caches().match(at.path)
}

// isFreshClone reports whether the same tool call clones a work tree, which then holds nobody's work.
// A forecast leaves that to the kernel if the folder is yet to be made.
func (a *attempt) isFreshClone(folder string) bool {
	if a.announced {
		return a.state.cloned != "" && !exists(folder)
	}
	return a.state.cloned == resolve(folder)
}

func (p *Policy) destroysGitWork(a *attempt) string {
	if a.Kind == event.Write {
		return p.damagesRepository(a)
	}
	return p.judgeGit(a, gitLoss)
}

func (p *Policy) restoresFiles(a *attempt) string { return p.judgeGit(a, namedLoss) }

// judgeGit returns what loss says of a git command, unless nobody's work is at stake.
func (p *Policy) judgeGit(a *attempt, loss func(git *command) string) string {
	if a.command.name != "git" {
		return ""
	}
	git := parseGit(&a.command)
	if a.Getenv != nil && a.Getenv("GIT_WORK_TREE") != "" {
		git.cwd = git.abs(a.Getenv("GIT_WORK_TREE"))
	}
	reason := loss(&git)
	if reason == "" || git.name != "push" && (!p.isWorkTree(&git) || a.isFreshClone(git.cwd)) {
		return ""
	}
	// Until the exec, the process still runs the program that forked it.
	switch caller := commandOf(&a.Process.Program); {
	case caller.name == "git" && slices.Contains(carefulGit, parseGit(&caller).name):
		return ""
	case caller.name == "gh" && caller.has("merge") && git.name == "branch" && p.isInstalled(&caller): // the branch that it has merged
		return ""
	}
	for c := range p.lineage(a.Process) {
		if git.name != "push" && slices.Contains(hookRunners, c.name) && p.isInstalled(&c) {
			return ""
		}
	}
	if p.worksForAgent(a.Process) && (p.places.agent().match(git.cwd) || p.places.agent().match(a.command.value("--git-dir"))) {
		return "" // its plug-ins and snapshots
	}
	return reason
}

// gitLoss says what a subcommand of git throws away.
func gitLoss(git *command) string {
	// Git takes any unambiguous start of a long flag.
	long := func(flag string, shortest int) bool {
		return slices.ContainsFunc(git.args, func(arg string) bool { return len(arg) >= shortest && strings.HasPrefix(flag, arg) })
	}
	force, dryRun := git.hasFlag("f") || long("--force", 3), git.hasFlag("n") || long("--dry-run", 4)
	everything := git.has(".", "./", ":/", "*")
	switch git.name {
	case "reset":
		if long("--hard", 3) {
			return "git reset --hard throws away uncommitted changes"
		}
	case "clean":
		if !dryRun && !git.hasFlag("ih") && !git.has("--help") { // a setting can make -f needless
			return "git clean deletes untracked files"
		}
	case "checkout", "switch":
		if force || git.has("--discard-changes") || everything && !git.hasFlag("p") {
			return "git " + git.name + " throws away uncommitted changes"
		}
	case "restore":
		if everything && restoresWorkTree(git) {
			return "git restore throws away uncommitted changes"
		}
	case "rm":
		if force && everything && !dryRun && !git.has("--cached") {
			return "git rm -f throws away uncommitted changes"
		}
	case "push":
		rewrites := slices.ContainsFunc(git.args, func(arg string) bool {
			return strings.HasPrefix(arg, "--force-w") || len(arg) > 1 && (arg[0] == '+' || arg[0] == ':')
		})
		if !dryRun && (force || rewrites || git.hasFlag("d") || long("--delete", 4) || long("--mirror", 3) || git.has("--prune")) {
			return "git push overwrites or deletes history on the remote"
		}
	case "branch":
		if git.hasFlag("D") || force && (git.hasFlag("d") || long("--delete", 3)) {
			return "git branch -D deletes a branch whether or not it is merged"
		}
	case "stash":
		if action := git.subcommand(); action == "drop" || action == "clear" {
			return "git stash " + action + " throws away stashed changes"
		}
	case "reflog":
		if action := git.subcommand(); !dryRun && (action == "expire" || action == "delete" || action == "drop") {
			return "git reflog " + action + " removes the way back to lost commits"
		}
	case "gc":
		if git.has("--prune=now", "--prune=all") {
			return "git gc --prune removes the way back to lost commits"
		}
	case "filter-branch", "filter-repo":
		return "git " + git.name + " rewrites history"
	}
	return ""
}

// namedLoss is [gitLoss] for the files that a command names, which is mostly an edit being undone.
func namedLoss(git *command) string {
	restores := git.name == "restore" && restoresWorkTree(git) || git.name == "checkout" && slices.Contains(git.args[:max(len(git.args)-1, 0)], "--")
	if !restores || git.onlyAsksForHelp() || gitLoss(git) != "" {
		return ""
	}
	return "git " + git.name + " throws away uncommitted changes to the files it names"
}

func restoresWorkTree(restore *command) bool {
	return !restore.has("--staged") && !restore.hasFlag("S") || restore.has("--worktree") || restore.hasFlag("W")
}

// gitWorkers change a repository's own files as git does.
var gitWorkers = []string{"git", "jj", "cargo", "sl", "gh"}

// gitHistory is what holds the work in a .git folder.
var gitHistory = []string{"/objects", "/refs", "/logs", "/HEAD", "/index", "/packed-refs", "/modules"}

// gitScratch is what people edit or remove by hand, as git itself advises. Unless it is named, it is
// the first of all that goes.
var gitScratch = []string{"/info", "/rebase-merge", "/rebase-apply", "/MERGE_MSG", "/gc.log"}

// damagesRepository objects to anything but git removing or overwriting a .git folder in the
// project. Outside it, any deletion is flagged.
func (p *Policy) damagesRepository(a *attempt) string {
	inside, reason := "", "removes git's history"
	var ok bool
	switch a.Op {
	case chain.OpDelete:
		inside, ok = a.inRepository(&a.target)
	case chain.OpRename, chain.OpExchange:
		inside, ok = a.inRepository(&a.source)
	}
	if !ok && (a.Op == chain.OpModify || a.Truncate) {
		inside, ok = a.inRepository(&a.target)
		ok = ok && isHistory(inside)
		reason = "overwrites git's history"
	}
	if !ok || a.missing() || strings.HasSuffix(inside, ".lock") || strings.HasSuffix(inside, ".swp") {
		return ""
	}
	actor := commandOf(&a.Process.Program)
	if slices.Contains(gitWorkers, actor.name) && p.isInstalled(&actor) {
		return ""
	}
	for _, part := range gitScratch {
		if chain.Within(inside, part) && actor.mentions(".git"+part) {
			return ""
		}
	}
	// An editor or a hook that git has started keeps its own files beside the message.
	for c := range p.lineage(a.Process) {
		if c.name == "git" && inside != "" && !isHistory(inside) {
			return ""
		}
	}
	return reason
}

func isHistory(inside string) bool {
	return slices.ContainsFunc(gitHistory, func(part string) bool { return chain.Within(inside, part) })
}

// builtFolders hold repositories that a build has fetched.
var builtFolders = []string{"/node_modules/", "/_deps/", "/target/", "/.venv/", "/.terraform/", "/.build/", "/bundler/gems/"}

// inRepository returns the part of a path below .git, if that is a repository with work in it.
func (a *attempt) inRepository(at *location) (string, bool) {
	if at.zone != project {
		return "", false
	}
	before, inside, ok := strings.Cut(at.below, "/.git/")
	if ok {
		inside = "/" + inside
	} else if before, ok = strings.CutSuffix(at.below, "/.git"); !ok {
		return "", false
	}
	// The project's own repository counts even if the session began it.
	return inside, before == "" || !at.isInAny(builtFolders) && !a.memory.hasMade(at.path)
}

// isGitsOwn reports whether git keeps its own books in a file, as for a worktree or a local remote.
func isGitsOwn(c *command, path string) bool {
	switch git := parseGit(c); git.name {
	case "receive-pack", "unpack-objects", "index-pack":
		if chain.Within(path, c.cwd) {
			return true
		}
	case "worktree": // unless forced, it removes none that has changes
		if !git.hasFlag("f") && !slices.ContainsFunc(git.args, func(arg string) bool { return strings.HasPrefix(arg, "--f") }) {
			return true
		}
	}
	return strings.Contains(path, ".git/")
}
