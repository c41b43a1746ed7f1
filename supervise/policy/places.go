package policy

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"agentaudit/chain"
)

// zone says whose business a file is.
type zone uint8

const (
	outside zone = iota
	project
	temporary
)

// location is a path with its zone.
type location struct {
	path  string
	zone  zone
	below string // the part below the project, home or temporary folder
	// cached is set for a change outside, if the file lies in a cache.
	cached bool
}

func (l *location) isInAny(folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.Contains(l.below, folder) })
}

type zoneRoot struct {
	path string
	zone zone
}

// places knows the folders of one user's machine.
type places struct {
	home, project string // resolved; project is empty if nothing counts as inside it
	roots         []zoneRoot
	env           []string

	// These are worked out when the session first changes a file, since that takes many look-ups.
	caches, agent  func() patterns
	startup, owned func() []patterns // for each of startupKinds and owners
	searchPath     func() []string
	startupInside  func() bool // a start-up file lies in, or is linked into, the project or a temporary folder
}

func newPlaces(config *Config, files survey) *places {
	p := &places{home: files.resolve(config.Home), env: config.Env}
	p.roots = []zoneRoot{{p.home, outside}}
	if root := files.resolve(config.Project); root != "/" && !chain.Within(p.home, root) {
		p.project = root
		p.roots = append(p.roots, zoneRoot{root, project})
	}
	for _, dir := range config.TempDirs {
		if dir = files.resolve(dir); dir != "/" && !slices.Contains(p.roots, zoneRoot{dir, temporary}) {
			p.roots = append(p.roots, zoneRoot{dir, temporary})
		}
	}
	// The innermost decides: a home folder is not temporary for lying in /tmp.
	slices.SortStableFunc(p.roots, func(a, b zoneRoot) int { return len(b.path) - len(a.path) })

	p.caches = sync.OnceValue(func() patterns { return p.compileWithLinks(survey{}, cacheFolders) })
	p.agent = sync.OnceValue(func() patterns { return p.compileWithLinks(survey{}, agentFolders(config.Agent)) })
	p.startup = sync.OnceValue(func() (all []patterns) {
		files := survey{}
		for _, kind := range startupKinds {
			all = append(all, p.compileWithLinks(files, kind.places))
		}
		return all
	})
	p.startupInside = sync.OnceValue(func() bool {
		return slices.ContainsFunc(slices.Concat(p.startup()...), func(place pattern) bool {
			return place.folder != "" && (p.locate(place.folder).zone != outside || place.glob == "" && chain.Within(p.project, place.folder))
		})
	})
	p.owned = sync.OnceValue(func() (all []patterns) {
		files := survey{}
		for _, owner := range owners {
			all = append(all, p.compileWithLinks(files, owner.places))
		}
		return all
	})
	p.searchPath = sync.OnceValue(func() []string {
		search, _ := p.getenv("PATH")
		var folders []string
		for _, folder := range filepath.SplitList(search) {
			if filepath.IsAbs(folder) {
				folders = append(folders, resolve(folder))
			}
		}
		return folders
	})
	return p
}

func (p *places) locate(path string) location {
	for _, root := range p.roots {
		if chain.Within(path, root.path) {
			return location{path: path, zone: root.zone, below: path[len(root.path):]}
		}
	}
	return location{path: path, zone: outside, below: path}
}

func (p *places) locateChange(path string) location {
	at := p.locate(path)
	at.cached = at.zone == outside && p.caches().match(path)
	return at
}

func (p *places) getenv(name string) (string, bool) {
	for _, entry := range slices.Backward(p.env) {
		if len(entry) > len(name) && entry[len(name)] == '=' && entry[:len(name)] == name {
			return entry[len(name)+1:], true
		}
	}
	return "", false
}

// compile makes patterns of texts that start with /, **/, ~/ or $VARIABLE. What lies in ~/.config
// or ~/.local/share is also looked for where the XDG variables point.
func (p *places) compile(texts []string) patterns {
	list := make(patterns, 0, len(texts))
	add := func(folder, rest string) {
		pattern := newPattern(rest)
		pattern.folder = strings.TrimSuffix(folder, "/") + pattern.folder
		list = append(list, pattern)
	}
	addVariable := func(name, rest string) {
		// A variable that names the home folder would make all of it a cache.
		if folder, _ := p.getenv(name); filepath.IsAbs(folder) {
			if folder = filepath.Clean(folder); rest != "" || folder != "/" && !chain.Within(p.home, folder) {
				add(folder, rest)
			}
		}
	}
	for _, text := range texts {
		switch text[0] {
		case '~':
			add(p.home, text[1:])
			if rest, ok := strings.CutPrefix(text, "~/.config"); ok {
				addVariable("XDG_CONFIG_HOME", rest)
			} else if rest, ok := strings.CutPrefix(text, "~/.local/share"); ok {
				addVariable("XDG_DATA_HOME", rest)
			}
		case '$':
			name, _, _ := strings.Cut(text[1:], "/")
			addVariable(name, text[1+len(name):])
		default:
			add("", text)
		}
	}
	return list
}

// compileWithLinks also matches where the patterns' links lead, as into a repository of dotfiles:
// the paths of events are resolved.
func (p *places) compileWithLinks(files survey, texts []string) patterns {
	list := p.compile(texts)
	for _, pattern := range list {
		if real := files.resolve(pattern.folder); real != pattern.folder && real != "/" && real != "/dev/null" {
			pattern.folder = real
			list = append(list, pattern)
		}
	}
	return list
}
