package policy

import (
	"cmp"
	"slices"
	"strings"

	"agentaudit/chain"
	"agentaudit/supervise/event"
)

// mostRemembered bounds each of a session's memories. Forgetting can cost a needless warning, or
// miss a pipeline whose programs start this many others apart.
const mostRemembered = 4096

// memory is what the policy remembers of a session.
type memory struct {
	// made holds the files and folders that the session made, where it matters: they are its own
	// to change and remove. What lies in such a folder has no entry.
	made            map[string]struct{}
	cached          map[string]struct{}     // the same in caches, where a build's many files must not displace those
	stages          map[pipeID][]stage      // by the pipes that they read and write
	unseen          []int                   // processes whose pipes have not been looked at; see findPipes
	alert           int                     // how many more programs have theirs looked at as they start
	servers         []string                // the sockets of tmux servers that the session started
	watched, linked map[event.FileID]string // see otherName
	flagged         map[string]bool         // secret files that a tool call has read, with a warning
	earlier         *memory                 // for a forecast, the session's
}

// hasMade reports whether the session made path or a folder above it.
func (m *memory) hasMade(path string) bool {
	for rest := path; len(m.made)+len(m.cached) > 0 && rest != ""; rest = parent(rest) {
		_, made := m.made[rest]
		if _, cached := m.cached[rest]; made || cached {
			return true
		}
	}
	return m.earlier != nil && m.earlier.hasMade(path)
}

func (m *memory) noteMade(path string) {
	if !m.hasMade(path) {
		put(&m.made, path, struct{}{})
	}
}

// remember keeps what later attempts are judged by.
func (p *Policy) remember(a *attempt, findings []Finding) {
	if slices.ContainsFunc(findings, func(f Finding) bool { return f.Filter == secretFilter && f.Score > 0 }) {
		a.state.secret = true
		if a.Kind == event.Read && a.Process.CallID != "" {
			put(&a.memory.flagged, a.Path, true)
		}
	}
	switch {
	case a.Futile:
	case a.Kind == event.Connect && !isLocalSocket(a.Address):
		a.state.connected, a.state.address = a.Process, a.Address
	case a.Kind == event.Exec && a.announced && a.command.name == "git" && a.command.has("clone"):
		a.state.cloned = unknown
	case a.Kind == event.Write:
		p.rememberWrite(a)
	}
}

func (p *Policy) rememberWrite(a *attempt) {
	path, name := a.target.path, base(a.target.path)
	switch a.Op {
	case chain.OpRename, chain.OpLink:
		if a.Op == chain.OpRename && a.target.zone == outside && a.File == (event.FileID{}) && a.memory.hasMade(a.source.path) {
			a.memory.noteMade(path)
		}
		if a.announced {
			return
		}
		if !a.target.cached {
			p.secrets.noteNew(path)
		}
		p.secrets.follow(a.source.path, path)
		if a.Op == chain.OpLink && a.source.zone == outside && !a.source.cached {
			file, _ := identify(a.source.path)
			put(&p.memory.linked, file, a.source.path)
		}
	case chain.OpCreate, chain.OpMkdir, chain.OpSymlink:
		lasting := a.target.zone == outside && !a.target.cached
		madeUpSecret := p.secrets.watches(name, event.FileID{}) && !a.state.copying && !a.state.secret
		if lasting || madeUpSecret || name == ".git" {
			a.memory.noteMade(path)
		} else if a.target.cached && !a.memory.hasMade(path) {
			put(&a.memory.cached, path, struct{}{})
		}
		if name == ".git" && a.Op == chain.OpMkdir && base(a.Process.Exe) == "git" && slices.Contains(a.Process.Argv, "clone") {
			a.state.cloned = parent(path)
		}
		if lasting && !a.announced {
			p.secrets.noteNew(path)
		}
	}
	if a.Op != chain.OpCreate && a.Op != chain.OpModify {
		return
	}
	switch writer := programName(a.Process.Exe); {
	case isDownloader(writer):
		a.state.noteDownload(path)
	case writer == "tmux" && strings.HasSuffix(path, ".lock") && len(a.memory.servers) < mostRemembered:
		// Only a client that is about to start the server takes this lock.
		a.memory.servers = append(a.memory.servers, strings.TrimSuffix(path, ".lock"))
	}
}

// otherName returns the file that a hard link or a bind mount leads to, if that is guarded, is a
// start-up file, or lies outside and was linked to in this session.
func (p *Policy) otherName(file event.FileID) string {
	if p.memory.watched == nil {
		p.memory.watched = map[event.FileID]string{}
		for _, place := range slices.Concat(p.places.startup()...) {
			if place.glob == "" && chain.Within(place.folder, p.places.home) {
				index(p.memory.watched, place.folder, mostInFolder)
			}
		}
		for _, place := range p.guard.places {
			if place.glob == "" {
				index(p.memory.watched, place.folder, mostRemembered)
			}
		}
	}
	if path := cmp.Or(p.memory.watched[file], p.memory.linked[file]); path != "" && isAt(file, path) {
		return path
	}
	return ""
}

// put adds an entry to a memory, which starts again when it is full.
func put[K comparable, V any](memory *map[K]V, key K, value V) {
	if *memory == nil || len(*memory) >= mostRemembered {
		*memory = map[K]V{}
	}
	(*memory)[key] = value
}
