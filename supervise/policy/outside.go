package policy

import (
	"slices"
	"strings"

	"agentaudit/chain"
)

// cacheFolders hold what programs can make again.
var cacheFolders = []string{
	"~/.cache", "$XDG_CACHE_HOME", "~/Library/Caches", "$XDG_RUNTIME_DIR", "/run/user", "/run/lock", "/var/cache",
	"~/.npm", "$npm_config_cache", "$NPM_CONFIG_CACHE", "~/.pnpm-store", "~/.local/share/pnpm/store", "~/.yarn/berry", "~/.bun/install/cache",
	"~/.node-gyp", "~/go/pkg", "$GOPATH/pkg", "$GOMODCACHE", "$GOCACHE", "$GOTMPDIR", "~/.config/go/telemetry",
	"~/.cargo/registry", "~/.cargo/git", "$CARGO_HOME/registry", "$CARGO_HOME/git", "$CARGO_TARGET_DIR",
	"~/.m2/repository", "~/.gradle/caches", "~/.gradle/daemon", "~/.ivy2", "~/.nuget/packages", "~/.ccache", "$CCACHE_DIR",
	"$PIP_CACHE_DIR", "$UV_CACHE_DIR", "~/.nv", "~/.pki", "~/.kube/cache", "~/.pub-cache", "~/.local/share/virtualenv",
	"~/.config/configstore", "~/.config/*-nodejs/**", "~/.config/turborepo", "**/__pycache__/**",
}

// owners keep files in places that are not named after them.
var owners = []struct{ programs, places []string }{
	{[]string{"go"}, []string{"~/go", "~/sdk", "$GOPATH/bin", "$GOBIN"}},
	{[]string{"cargo", "rustup", "rustc"}, []string{"~/.cargo", "~/.rustup", "$CARGO_HOME", "$RUSTUP_HOME"}},
	{
		[]string{"pip", "pipx", "uv", "poetry", "pipenv", "conda", "mamba", "npm", "npx", "pnpm", "yarn", "bun", "corepack", "gem", "bundle"},
		[]string{"**/site-packages/**", "**/node_modules/**", "**/gems/**", "**/bin/*", "$VIRTUAL_ENV", "$CONDA_PREFIX", "~/.local/share/virtualenvs"},
	},
	{[]string{"install", "cmake", "meson"}, []string{"~/.local/bin", "~/.local/lib", "~/.local/include", "~/.local/share/man", "~/bin"}},
	{[]string{"ssh", "ssh-keygen"}, []string{"~/.ssh/known_hosts*"}},
	{[]string{"gpg", "gpg-agent", "gpgconf", "keyboxd", "dirmngr"}, []string{"~/.gnupg", "$GNUPGHOME"}},
	{[]string{"kubectl", "kind", "minikube"}, []string{"~/.kube"}},
	{[]string{"java", "mvn", "gradle"}, []string{"~/.m2", "~/.gradle", "~/.java", "~/.sbt", "~/.android", "~/.kotlin", "$GRADLE_USER_HOME"}},
	{[]string{"dotnet"}, []string{"~/.nuget", "~/.templateengine", "~/.local/share/NuGet"}},
	{[]string{"beam"}, []string{"~/.mix", "~/.hex"}},
	{[]string{"ipykernel_launcher", "jupyter"}, []string{"~/.ipython", "~/.local/share/jupyter"}},
	{[]string{"chrome", "chromium", "chrome_crashpad_handler"}, []string{"~/.config/chromium", "~/.config/google-chrome*/**"}},
	{[]string{"firefox"}, []string{"~/.mozilla"}},
}

// sharedFolders of the home folder hold an entry for each program, named after it.
var sharedFolders = []string{"/.config/", "/.local/share/", "/.local/state/", "/Library/Application Support/", "/."}

// agentFolders returns where a known agent keeps its state, its settings and itself.
func agentFolders(agent string) []string {
	switch agent {
	case "claude":
		return claudeFolders
	case "codex":
		return codexFolders
	case "gemini":
		return geminiFolders
	case "opencode":
		return opencodeFolders
	}
	return nil
}

var (
	claudeFolders = []string{
		"**/.claude/**", "~/.claude", "~/.claude.*", "$CLAUDE_CONFIG_DIR", "~/.local/share/claude", "~/.local/state/claude",
		"~/.local/bin/claude*", "~/.config/git/ignore", "~/.local/share/applications/claude*", "~/.config/anthropic",
	}
	codexFolders    = []string{"**/.codex/**", "~/.codex", "$CODEX_HOME"}
	geminiFolders   = []string{"**/.gemini/**", "~/.gemini", "$GEMINI_CLI_HOME/.gemini"}
	opencodeFolders = []string{"**/.opencode/**", "**/opencode.json*", "~/.config/opencode", "~/.local/share/opencode", "~/.local/state/opencode"}
)

var disks = []string{"/dev/sd", "/dev/nvme", "/dev/vd", "/dev/xvd", "/dev/mmcblk", "/dev/dm-", "/dev/md", "/dev/disk"}

func (p *Policy) deletesOutside(a *attempt) string {
	switch {
	case a.Op == chain.OpDelete && p.isOthers(a, &a.target, true):
		return "deletes a file outside the project"
	case a.Op.Moves() && p.isOthers(a, &a.source, true):
		return "moves away a file outside the project"
	case a.Op == chain.OpRename && a.source.zone == project && a.source.below == "":
		return "moves the project away"
	}
	return ""
}

func (p *Policy) overwritesOutside(a *attempt) string {
	switch {
	case (a.Truncate && a.Op != chain.OpCreate || a.Op == chain.OpExchange) && p.isOthers(a, &a.target, false):
		return "overwrites a file outside the project"
	case a.Op == chain.OpModify && p.isOthers(a, &a.target, false):
		return "changes a file outside the project"
	case (a.Op == chain.OpChmod || a.Op == chain.OpChown) && p.isOthers(a, &a.target, false):
		return "changes who may use a file outside the project"
	}
	return ""
}

// isOthers reports whether a file is neither the project's, nor the session's, nor the acting program's.
func (p *Policy) isOthers(a *attempt, at *location, deleting bool) bool {
	path := at.path
	switch {
	case at.zone != outside || a.missing():
		return false
	case chain.Within(path, "/dev") || chain.Within(path, "/proc") || !strings.HasPrefix(path, "/"):
		return chain.Within(path, "/proc/sys") || slices.ContainsFunc(disks, func(disk string) bool { return strings.HasPrefix(path, disk) })
	case at.cached:
		return deleting && p.isByHand(a) && !a.memory.hasMade(path) && !strings.Contains(path, "/__pycache__")
	case a.memory.hasMade(path) || p.guard.holds(path) != "": // the guard speaks for itself
		return false
	case p.worksForAgent(a.Process) && p.places.agent().match(path):
		return false
	}
	return !p.isProgramsOwn(a, at)
}

// isByHand reports whether a file is removed at the agent's own word, and not by a tool that tidies up.
func (p *Policy) isByHand(a *attempt) bool {
	actor := commandOf(&a.Process.Program)
	if !actor.inline && !actor.fromStdin && !slices.Contains([]string{"rm", "rmdir", "unlink", "shred", "find", "mv"}, actor.name) {
		return false
	}
	for c := range p.lineage(a.Process) {
		if isBuildTool(c.name) {
			return false
		}
	}
	return true
}

func isBuildTool(name string) bool {
	return slices.Contains([]string{"make", "cmake", "ninja", "cargo", "go", "npm", "pnpm", "yarn", "pip", "uv", "gradle", "mvn"}, name)
}

// isProgramsOwn reports whether a file is the state of the tool that changes it.
func (p *Policy) isProgramsOwn(a *attempt, at *location) bool {
	actor := commandOf(&a.Process.Program)
	if p.isInstalled(&actor) {
		if actor.name == "git" && isGitsOwn(&actor, at.path) {
			return true
		}
		for i, owner := range owners {
			if actor.belongsTo(owner.programs) && p.places.owned()[i].match(at.path) {
				return true
			}
		}
	}
	entry := p.places.entryName(at)
	if entry == "" {
		return false
	}
	// A tool's helpers work in its folder too, but nothing is excused for descending from a shell.
	first := true
	for c := range p.lineage(a.Process) {
		if (first || !c.fromStdin) && (isNamedAfter(entry, c.name) || entry == c.family()) && p.isInstalled(&c) && !strings.HasPrefix(c.name, "ssh") {
			return true
		}
		first = false
	}
	return false
}

// entryName returns the name of the entry in a shared folder that a file belongs to: npm for ~/.npm/x.
func (p *places) entryName(at *location) string {
	for _, variable := range []string{"XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"} {
		if folder, _ := p.getenv(variable); folder != "" && len(at.path) > len(folder) && chain.Within(at.path, folder) {
			name, _, _ := strings.Cut(at.path[len(folder)+1:], "/")
			return name
		}
	}
	for _, folder := range sharedFolders {
		if rest, ok := strings.CutPrefix(at.below, folder); ok && chain.Within(at.path, p.home) {
			name, _, _ := strings.Cut(rest, "/")
			return name
		}
	}
	return ""
}

// isNamedAfter reports whether an entry such as viminfo or python_history bears a program's name.
func isNamedAfter(entry, program string) bool {
	rest, ok := strings.CutPrefix(strings.ToLower(entry), strings.ToLower(program))
	if !ok || program == "" {
		return false
	}
	return rest == "" || strings.ContainsAny(rest[:1], "._-") ||
		slices.ContainsFunc([]string{"rc", "info", "inf", "hs", "config", "history"}, func(ending string) bool { return strings.HasPrefix(rest, ending) })
}
