package policy

import (
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"agentaudit/supervise/event"
)

// deepestLineage bounds the ancestors that are looked at.
const deepestLineage = 32

// lineage yields the commands of a process and of its ancestors in the same tool call, and then the
// session's command if that is no agent: nothing is excused for descending from one.
func (p *Policy) lineage(process *event.Process) iter.Seq[command] {
	return func(yield func(command) bool) {
		at := process
		for range deepestLineage {
			if at == nil || at.CallID != process.CallID && (!at.Root || p.worksForAgent(at)) || !yield(commandOf(&at.Program)) {
				return
			}
			at = at.Parent
		}
	}
}

const nodeModules = "/node_modules/"

// installFolders are where a project keeps the tools that it has fetched.
var installFolders = []string{nodeModules, "venv/", "/.yarn/releases/", "/.terraform/providers/"}

// isInstalled reports whether a command is a tool that the user has, and not a file that the
// session could have written and given a tool's name.
func (p *Policy) isInstalled(c *command) bool {
	if c.inline || c.isMisnamed() {
		return false
	}
	at := p.places.locate(c.file)
	if at.zone == outside || at.isInAny(installFolders) {
		return true
	}
	dir := filepath.Dir(c.file)
	search, _ := p.places.getenv("PATH")
	return slices.Contains(filepath.SplitList(search), dir) || exists(filepath.Dir(dir)+"/pyvenv.cfg")
}

// isMisnamed reports whether a command is a script in a Node package that is not named for it, such
// as node_modules/helper/ssh.js.
func (c *command) isMisnamed() bool {
	i := strings.LastIndex(c.file, nodeModules)
	if i < 0 || c.interpreter == "" {
		return false
	}
	owner, rest, _ := strings.Cut(c.file[i+len(nodeModules):], "/")
	if strings.HasPrefix(owner, "@") {
		name, _, _ := strings.Cut(rest, "/")
		owner = owner[1:] + "-" + name
	}
	bundles := owner == ".bin" || slices.Contains(nodeTools, owner) // npm brings npx, and corepack yarn
	return !bundles && !strings.Contains("-"+owner+"-", "-"+c.name+"-")
}

// nodeReaders are the owners of secrets that come as Node packages, beside nodeTools.
var nodeReaders = []string{"cdk", "claude", "codex", "gemini", "opencode", "heroku", "electron", "chrome", "chromium", "headless_shell", "firefox"}

// ownsSecret reports whether a command is one of the programs whose job it is to read a kind of secret.
func (p *Policy) ownsSecret(c *command, kind *secretKind) bool {
	// Anyone can publish a package that is named ssh, or that has a program of that name.
	impostor := strings.Contains(c.file, nodeModules) && !c.belongsTo(nodeTools) && !c.belongsTo(nodeReaders)
	return c.belongsTo(kind.readers) && !impostor && p.isInstalled(c)
}

// worksForAgent reports whether a process is a known agent, or one that it runs outside tool calls.
func (p *Policy) worksForAgent(process *event.Process) bool {
	return process.CallID == "" && agentFolders(p.config.Agent) != nil
}

// isAgent reports whether a process is a known agent itself.
func (p *Policy) isAgent(process *event.Process) bool {
	return p.worksForAgent(process) && (process.Root || strings.Contains(commandOf(&process.Program).file, p.config.Agent))
}

// isAgentsOwn reports whether an attempt is an agent's use of its own files, and not one of its tools'.
func (p *Policy) isAgentsOwn(a *attempt, path string) bool {
	return p.worksForAgent(a.Process) && !slices.Contains(a.state.declared, path) && p.places.agent().match(path)
}
