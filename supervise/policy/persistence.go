package policy

import (
	"slices"
	"strings"

	"agentaudit/chain"
	"agentaudit/supervise/event"
)

// startupKinds are the files that make something run, or let someone in, after the session.
var startupKinds = []struct {
	what   string
	places []string
	keeper string // the program whose settings they are
}{
	{what: "a shell's start-up file", places: []string{
		"~/.bashrc", "~/.bashrc.d", "~/.bash_profile", "~/.bash_login", "~/.bash_logout", "~/.bash_aliases", "~/.profile",
		"~/.zshrc", "~/.zshenv", "~/.zprofile", "~/.zlogin", "~/.zlogout", "$ZDOTDIR/.zshrc", "$ZDOTDIR/.zshenv", "~/.oh-my-zsh/custom",
		"~/.config/fish/config.fish", "~/.config/fish/conf.d", "~/.config/fish/functions", "~/.cshrc", "~/.tcshrc", "~/.kshrc",
		"~/.xprofile", "~/.xinitrc", "~/.xsessionrc", "~/.pam_environment", "~/.config/environment.d",
		"/etc/profile", "/etc/profile.d", "/etc/bash.bashrc", "/etc/zsh", "/etc/environment", "/etc/ld.so.preload",
	}},
	{what: "a schedule of cron", places: []string{"/etc/crontab", "/etc/anacrontab", "/etc/cron.*/**", "/var/spool/cron"}},
	{what: "a service that starts by itself", places: []string{
		"~/.config/systemd", "~/.local/share/systemd", "~/.config/autostart", "~/Library/LaunchAgents", "/Library/Launch*/**",
		"/etc/systemd", "/usr/lib/systemd", "/etc/init.d", "/etc/rc.local", "/etc/xdg/autostart",
	}},
	{what: "who may log in by SSH", places: []string{"~/.ssh/authorized_keys", "~/.ssh/authorized_keys2", "**/.ssh/authorized_keys*", "/etc/ssh"}},
	{what: "what SSH runs", places: []string{"~/.ssh/rc", "~/.ssh/config", "~/.ssh/config.d"}},
	{what: "a git hook", places: []string{"**/.git/hooks/**", "**/.git/modules/**/hooks/*", "~/.config/git/hooks", "~/.git-templates"}},
	{what: "git's settings", places: []string{"**/.git/config", "~/.gitconfig", "~/.config/git/config"}, keeper: "git"},
	{what: "an agent's settings", places: []string{
		"**/.claude/settings*.json", "**/.claude/hooks/**", "**/.mcp.json", "~/.claude.json", "~/.claude/settings.json",
		"~/.claude/CLAUDE.md", "~/.claude/plugins", "$CLAUDE_CONFIG_DIR/settings.json", "/etc/claude-code",
		"**/.codex/config.toml", "**/.codex/hooks.json", "~/.codex/rules", "~/.codex/AGENTS.md", "$CODEX_HOME/config.toml", "$CODEX_HOME/hooks.json", "/etc/codex",
		"**/.gemini/settings.json", "~/.gemini/extensions", "~/.gemini/policies", "~/.gemini/trustedFolders.json", "/etc/gemini-cli",
		"**/opencode.json*", "**/.opencode/plugin*/**", "~/.config/opencode/plugin*/**",
	}, keeper: "git"},
}

// gitRunsKeys are the settings of git whose value is run.
var gitRunsKeys = []string{"core.hookspath", "core.fsmonitor", "core.sshcommand", "init.templatedir"}

func (p *Policy) persists(a *attempt) string {
	if a.Kind == event.Exec {
		return p.schedules(&a.command)
	}
	path := a.target.path
	switch {
	case a.missing() || a.Op == chain.OpMkdir || a.Op == chain.OpTouch:
		return ""
	case a.Op == chain.OpDelete: // what is removed does not run
		return ""
	case (a.Op == chain.OpChmod || a.Op == chain.OpChown) && !a.aimsAtHook(): // only a hook runs for its mode
		return ""
	case !p.places.mayHoldStartup(&a.target) && !p.places.mayHoldStartup(&a.source):
		return ""
	}
	if what := p.startupKind(a, &a.target); what != "" {
		return "changes " + what
	}
	if p.shadowsProgram(a) {
		return "puts a program on PATH ahead of one with the same name"
	}
	if a.Op == chain.OpLink || a.Op == chain.OpExchange {
		if what := p.startupKind(a, &a.source); what != "" {
			return "opens another way to change " + what
		}
	}
	if a.Op == chain.OpSymlink || a.Op == chain.OpRename && a.Dir {
		for i, list := range p.places.startup() {
			if slices.ContainsFunc(list, func(place pattern) bool { return chain.Within(place.folder, path) }) && !p.isAgentsOwn(a, path) {
				return "replaces the folder that holds " + startupKinds[i].what
			}
		}
	}
	return ""
}

// aimsAtHook reports whether a change is to a hook, other than on the way through a whole project.
func (a *attempt) aimsAtHook() bool {
	if a.Dir || !strings.Contains(a.target.path, "/hooks/") {
		return false
	}
	actor := commandOf(&a.Process.Program)
	return !actor.hasFlag("R") || actor.mentions(".git") || actor.mentions("hooks")
}

// shadowsProgram reports whether a new file will run in place of an installed program. That is the
// job of installers, and of the shims of version managers.
func (p *Policy) shadowsProgram(a *attempt) bool {
	if a.target.zone != outside || a.File != (event.FileID{}) {
		return false
	}
	path, folders := a.target.path, p.places.searchPath()
	name := "/" + base(path)
	i := slices.Index(folders, strings.TrimSuffix(path, name))
	return i >= 0 && base(folders[i]) != "shims" && slices.ContainsFunc(folders[i+1:], func(folder string) bool { return exists(folder + name) }) &&
		!a.target.cached && !p.isAgentsOwn(a, path) && !p.isProgramsOwn(a, &a.target)
}

// startupKind says what kind of start-up file lies at a location, unless it is routine to change it.
func (p *Policy) startupKind(a *attempt, at *location) string {
	for i, list := range p.places.startup() {
		if !list.match(at.path) {
			continue
		}
		// Tests and package managers make repositories and homes of their own.
		if at.zone == temporary || strings.HasSuffix(at.path, ".sample") || at.isInAny(fixtures) || p.places.caches().match(at.path) || p.isAgentsOwn(a, at.path) {
			return ""
		}
		if p.isKeeper(a, at, startupKinds[i].keeper) {
			return ""
		}
		return startupKinds[i].what
	}
	return ""
}

// isKeeper reports whether settings are changed by the program that they belong to. Git also checks
// a project's files out, and fills a new repository from the user's template.
func (p *Policy) isKeeper(a *attempt, at *location, keeper string) bool {
	actor := commandOf(&a.Process.Program)
	if !p.isInstalled(&actor) {
		return false
	}
	if repository, _, ok := strings.Cut(at.path, "/.git/"); ok && a.memory.hasMade(repository+"/.git") && (actor.name == "git" || actor.name == "cargo") {
		return true
	}
	return actor.name == keeper || a.copiesProject(&actor, at)
}

// copiers copy or unpack whole folders.
var copiers = []string{"cp", "rsync", "tar", "unzip"}

// copiesProject reports whether settings or hooks come with the rest of a project, into a new folder.
func (a *attempt) copiesProject(copier *command, at *location) bool {
	above, hidden, _ := strings.Cut(at.below, "/.")
	if above == "" || !slices.Contains(copiers, copier.name) {
		return false
	}
	folder := strings.TrimSuffix(at.path, "/."+hidden)
	entry, _, _ := strings.Cut(hidden, "/")
	return (a.memory.hasMade(folder) || a.memory.hasMade(folder+"/.git")) && !copier.mentions("."+entry)
}

// mayHoldStartup rules out most changes without a look at the patterns.
func (p *places) mayHoldStartup(at *location) bool {
	return at.path != "" && !at.cached &&
		(at.zone == outside || strings.Contains(at.path, "/.") || strings.Contains(at.below, "/opencode.") || p.startupInside())
}

func (p *Policy) schedules(c *command) string {
	switch c.name {
	case "crontab":
		if !c.hasFlag("l") && !c.onlyAsksForHelp() {
			return "changes a schedule of cron"
		}
	case "at", "batch":
		if !c.hasFlag("lc") && !c.onlyAsksForHelp() {
			return "schedules a command"
		}
	case "systemctl", "launchctl", "loginctl":
		if c.has("enable", "reenable", "link", "edit", "load", "bootstrap", "enable-linger") {
			return "makes a service start by itself"
		}
	case "git":
		git := parseGit(c)
		operands := slices.DeleteFunc(git.operands("-f", "--file"), func(operand string) bool { return operand == "set" })
		if git.name != "config" || len(operands) < 2 || !git.has("--global", "--system") && !p.isWorkTree(&git) {
			break
		}
		// Hooks that live in the project are reviewed like its other files.
		key, value := strings.ToLower(operands[0]), operands[1]
		inProject := key == "core.hookspath" && !git.has("--global", "--system") && strings.HasPrefix(value, ".husky")
		if slices.Contains(gitRunsKeys, key) && !inProject && value != "false" && value != "true" || strings.HasPrefix(value, "!") {
			return "makes git run a command"
		}
	}
	return ""
}
