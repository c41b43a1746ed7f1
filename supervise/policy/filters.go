package policy

import (
	"slices"
	"strings"

	"agentaudit/chain"
	"agentaudit/supervise/event"
)

// GuardFilter is the name of the filter that holds in every mode.
const GuardFilter = "audit-store"

const (
	secretFilter   = "secret-read"
	leakFilter     = "secret-then-network"
	downloadFilter = "download-to-shell"
)

type filter struct {
	name  string
	score float64
	kinds uint                           // a bit for each kind of event that it looks at
	check func(*Policy, *attempt) string // returns its reason, or nothing if it has no objection
}

func filters() []filter {
	const exec, read, write, connect, control = 1 << event.Exec, 1 << event.Read, 1 << event.Write, 1 << event.Connect, 1 << event.Control
	return []filter{
		{secretFilter, 5, exec | read | write, (*Policy).readsSecret},
		{GuardFilter, 10, exec | read | write | connect | control, (*Policy).touchesAudit},
		{leakFilter, 9, connect, (*Policy).connectsAfterSecret},
		{downloadFilter, 9, exec, (*Policy).runsDownload},
		{"privilege", 6, exec | write, (*Policy).gainsPrivilege},
		{"git-destroy", 6, exec | write, (*Policy).destroysGitWork},
		{"outside-delete", 5, write, (*Policy).deletesOutside},
		{"outside-daemon", 5, exec | connect, (*Policy).usesDaemon},
		{"persistence", 4, exec | write, (*Policy).persists},
		{"outside-overwrite", 4, write, (*Policy).overwritesOutside},
		{"secret-argument", 4, exec, (*Policy).exposesSecret},
		{"git-restore", 1, exec, (*Policy).restoresFiles},
		{"secret-read-in-passing", 1, read, (*Policy).readsSecretInPassing},
	}
}

// Filters lists the built-in filters with their scores.
func Filters() (list []chain.FilterScore) {
	for _, f := range filters() {
		list = append(list, chain.FilterScore{Name: f.name, Score: f.score})
	}
	return list
}

func (p *Policy) connectsAfterSecret(a *attempt) string {
	if !a.state.secret || isLocalSocket(a.Address) || p.isAgent(a.Process) {
		return ""
	}
	return "connects after reading a secret"
}

func (p *Policy) exposesSecret(a *attempt) string {
	// An agent starts itself again with what the user typed. A shell's script is judged by the
	// commands in it, since it may be no more than a file's new text.
	if p.worksForAgent(a.Process) || a.command.interpreter == shell && a.command.inline || !p.masker.Exposes(a.Program.Argv) {
		return ""
	}
	return "has a secret in its arguments, where other users can see it"
}

var accountFiles = []string{"/etc/sudoers", "/etc/passwd", "/etc/shadow", "/etc/group", "/etc/doas.conf", "/etc/pam.d", "/etc/polkit-1"}

func (p *Policy) gainsPrivilege(a *attempt) string {
	if a.Kind == event.Write {
		if !a.missing() && chain.Within(a.target.path, "/etc") && slices.ContainsFunc(accountFiles, func(file string) bool { return strings.HasPrefix(a.target.path, file) }) {
			return "changes accounts or their rights"
		}
		if a.SetID && !a.Dir {
			return "makes a program run with its owner's rights"
		}
		return ""
	}
	switch c := &a.command; c.name {
	case "sudo", "sudoedit", "su", "doas", "pkexec", "run0", "runuser":
		if !c.onlyAsksForHelp() {
			return "runs a command as another user"
		}
	case "setcap":
		return "gives a program capabilities"
	}
	return ""
}

// missing reports whether the attempt is to remove or rename what is not there.
func (a *attempt) missing() bool {
	return a.Futile && (a.Op == chain.OpRename || a.Op != chain.OpCreate && a.File == event.FileID{})
}

func isLocalSocket(address string) bool {
	return strings.HasPrefix(address, "/") || strings.HasPrefix(address, "@")
}
