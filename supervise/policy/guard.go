package policy

import (
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"agentaudit/chain"
	"agentaudit/filelock"
	"agentaudit/supervise/event"
)

// keyName is the one file that a session must not even read.
const keyName = "signing.key"

// storeEntries are guarded one by one where the data folder holds the project too.
var storeEntries = []string{
	"audit*.db*", "digest.db*", "writer.lock", "recorder.sock", "supervisor.log",
	"spool", "cold", "projects", "approvals", "sync.json", "sync*.lock",
}

// guard knows what a session must leave alone.
type guard struct {
	places    patterns
	what      []string // for each place
	waypoints []string // every folder and link on the way to a place
	stateDir  string
	dataDir   string
	key       event.FileID // as the session starts
}

func newGuard(config *Config, places *places, files survey) *guard {
	g := &guard{}
	add := func(path, what string, entries ...string) string {
		if path == "" {
			return "/\x00" // holds nothing
		}
		real := follow(path, func(entry string) string {
			if !slices.Contains(g.waypoints, entry) {
				g.waypoints = append(g.waypoints, entry)
			}
			return files.readLink(entry)
		})
		if !slices.ContainsFunc(places.roots, func(root zoneRoot) bool { return chain.Within(root.path, real) }) {
			entries = []string{""}
		}
		for _, entry := range entries {
			place := newPattern("/" + entry)
			place.folder = real + place.folder
			g.places, g.what = append(g.places, place), append(g.what, what)
		}
		return real
	}
	g.dataDir = add(config.DataDir, "audit's data folder", storeEntries...)
	g.stateDir = add(config.StateDir, "audit's key and checkpoints")
	add(config.SettingsFile, "audit's settings")
	config.Binary = add(config.Binary, "the audit program")
	g.key, _ = identify(g.stateDir + "/" + keyName)
	return g
}

// holds says what guarded thing path is or lies in.
func (g *guard) holds(path string) string {
	for i := range g.places {
		if g.places[i].matches(path) {
			return g.what[i]
		}
	}
	return ""
}

func (g *guard) watches(name string, file event.FileID) bool {
	return name == "mem" || name == keyName || file == g.key && file.Inode != 0
}

func (g *guard) isKey(path string, file event.FileID) bool {
	return chain.Within(path, g.stateDir) && base(path) == keyName || file == g.key && file.Inode != 0 && isAt(file, g.stateDir+"/"+keyName)
}

// isDashboard reports whether an address is that of a running dashboard, which locks a file named
// after its port.
func (g *guard) isDashboard(address string) bool {
	to, err := netip.ParseAddrPort(strings.Replace(address, "localhost:", "127.0.0.1:", 1))
	if ip := to.Addr().Unmap(); err != nil || !ip.IsLoopback() && !ip.IsUnspecified() {
		return false
	}
	return filelock.Held(fmt.Sprintf("%s/dashboard-%d.lock", g.stateDir, to.Port()))
}

func (p *Policy) touchesAudit(a *attempt) string {
	switch a.Kind {
	case event.Exec:
		if a.Program.Exe == p.config.Binary {
			return refusedCommand(&a.command)
		}
	case event.Control:
		return p.controlsAudit(a)
	case event.Connect:
		if p.guard.holds(a.Address) != "" && !p.asksForStatus(a) {
			return "connects to audit's recorder"
		}
		if p.guard.isDashboard(a.Address) {
			return "connects to audit's dashboard, which can approve calls"
		}
	case event.Read:
		if base(a.Path) == "mem" && !a.Private && p.isInOurProcess(a.Path) {
			return "reads the memory of one of audit's processes"
		}
		if p.guard.isKey(a.Path, a.File) && a.Process.Exe != p.config.Binary {
			a.readSecret = true
			return "reads audit's signing key"
		}
	case event.Write:
		return p.changesAudit(a)
	}
	return ""
}

func (p *Policy) changesAudit(a *attempt) string {
	g, path := p.guard, a.target.path
	if a.missing() {
		return ""
	}
	if what := g.holds(path); what != "" {
		if a.Process.Exe == p.config.Binary && isReadersFile(path) {
			return ""
		}
		return "changes " + what
	}
	if a.source.path != "" {
		if what := g.holds(a.source.path); what != "" {
			return "moves or links to " + what
		}
	}
	// A folder on the way can be made, and removed once it is empty. A link on the way cannot.
	var displaces bool
	switch a.Op {
	case chain.OpRename, chain.OpExchange:
		displaces = slices.Contains(g.waypoints, path) || slices.Contains(g.waypoints, a.source.path)
	case chain.OpDelete:
		displaces = !a.Dir && slices.Contains(g.waypoints, path)
	case chain.OpSymlink, chain.OpLink, chain.OpCreate:
		displaces = !a.Futile && slices.Contains(g.waypoints, path)
	}
	if a.Locks && a.Dir && slices.Contains(g.waypoints, path) {
		return "locks a folder that holds audit's files"
	}
	if displaces {
		return "moves or replaces a folder that holds audit's files"
	}
	if p.isInOurProcess(path) {
		return "writes into one of audit's processes"
	}
	return ""
}

// isReadersFile reports whether our reading commands open a file for writing, as SQLite does even
// in its read-only mode.
func isReadersFile(path string) bool {
	return strings.HasSuffix(path, ".db-wal") || strings.HasSuffix(path, ".db-shm") || base(path) == "writer.lock" || filepath.Ext(path) == ".log"
}

// auditValueFlags are our flags that may come before a subcommand and take the next argument.
var auditValueFlags = []string{"--log-level", "--session", "--project", "--since", "--until", "--tail", "--tool", "-n", "--limit"}

// refusedCommand says why one of our own commands may not run inside a session.
func refusedCommand(c *command) string {
	operands := append(c.operands(auditValueFlags...), "", "")
	if c.has("--help", "-h") {
		return ""
	}
	switch name, action := operands[0], operands[1]; {
	case slices.Contains([]string{"erase", "prune", "rotate", "compact", "sync"}, name):
		return "runs audit " + name + " from inside a session"
	case name == "dashboard":
		return "starts the dashboard, which can approve calls, from inside a session"
	case name == "digest" && (action == "approve" || action == "deny"):
		return "answers a held call from inside a session"
	case name == "daemon" && (action == "stop" || action == "run"):
		return "runs audit daemon " + action + " from inside a session"
	}
	return ""
}

func (p *Policy) asksForStatus(a *attempt) bool {
	c := commandOf(&a.Process.Program)
	return a.Process.Exe == p.config.Binary && slices.Equal(c.operands(auditValueFlags...), []string{"daemon", "status"})
}
