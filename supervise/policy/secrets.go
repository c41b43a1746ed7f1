package policy

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"agentaudit/chain"
	"agentaudit/supervise/event"
)

// secrets knows the secret files by name and by identity.
type secrets struct {
	places *places

	surveyed sync.Once
	kinds    []secretKind
	patterns []patterns                   // for each kind
	current  atomic.Pointer[knownSecrets] // replaced whole, since reads are looked up without a lock
}

type knownSecrets struct {
	names map[string]bool
	files map[event.FileID]secretFile
	// sieve has a bit set for each name and each inode, which spares most reads the maps.
	sieve [sieveBits / 64]uint64
}

const sieveBits = 2048

// secretFile is known by the name that makes it secret, and may have been moved since.
type secretFile struct{ name, at string }

func (s *secrets) known() *knownSecrets {
	s.surveyed.Do(s.survey)
	return s.current.Load()
}

func (s *secrets) survey() {
	s.kinds = secretKinds()
	names, paths := make(map[string]bool, 64), map[event.FileID]string{}
	for _, kind := range s.kinds {
		list := s.places.compile(kind.places)
		s.patterns = append(s.patterns, list)
		for _, place := range list {
			if place.glob == "" {
				names[base(place.folder)] = true
				index(paths, place.folder, mostInFolder)
			} else if name := base(place.glob); !strings.Contains(name, "*") {
				names[name] = true
			}
		}
	}
	if s.places.project != "" {
		index(paths, s.places.project+"/.env", 0)
	}
	files := map[event.FileID]secretFile{}
	for file, path := range paths {
		files[file] = secretFile{path, path}
	}
	s.publish(names, files)
}

func (s *secrets) publish(names map[string]bool, files map[event.FileID]secretFile) {
	known := &knownSecrets{names: names, files: files}
	set := func(hash uint64) { known.sieve[hash%sieveBits/64] |= 1 << (hash % 64) }
	for name := range names {
		set(nameHash(name))
	}
	for file := range files {
		set(file.Inode)
	}
	s.current.Store(known)
}

func (k *knownSecrets) mayHave(hash uint64) bool {
	return k.sieve[hash%sieveBits/64]&(1<<(hash%64)) != 0
}

func nameHash(name string) uint64 {
	if name == "" {
		return 0
	}
	return uint64(len(name))*961 + uint64(name[0])*31 + uint64(name[len(name)-1])
}

// watches must be true for every name that a pattern with a wildcard in its last element matches.
func (s *secrets) watches(name string, file event.FileID) bool {
	known := s.known()
	if known.mayHave(file.Inode) && known.files[file].at != "" || known.mayHave(nameHash(name)) && known.names[name] {
		return true
	}
	if len(name) < 4 {
		return false
	}
	switch name[len(name)-4:] {
	case ".env", ".pem", ".key", "_key", ".gpg", "kdbx":
		return true
	}
	return name[:4] == ".env" || name[:3] == "id_"
}

// find returns the kind of secret in a file, and the name that makes it one.
func (s *secrets) find(path string, file event.FileID) (*secretKind, string) {
	if kind := s.kindAt(path); kind != nil {
		return kind, path
	}
	if known, ok := s.known().files[file]; ok && (isAt(file, known.at) || isAt(file, known.name)) {
		return s.kindAt(known.name), known.name
	}
	return nil, ""
}

func (s *secrets) kindAt(path string) *secretKind {
	s.surveyed.Do(s.survey)
	i := slices.IndexFunc(s.patterns, func(list patterns) bool { return list.match(path) })
	if i < 0 {
		return nil
	}
	kind, at := &s.kinds[i], s.places.locate(path)
	switch {
	case isPublic(path),
		kind.local && (at.isInAny(fixtures) || kind.what != dotenv && at.isInAny(testFolders)),
		kind.what == privateKey && !strings.Contains(head(path, keyHeaderWithin), "PRIVATE KEY"):
		return nil
	}
	return kind
}

// follow keeps secrets in view when they, or their folder, get another name.
func (s *secrets) follow(from, to string) {
	known := s.known()
	moved := map[event.FileID]secretFile{}
	for file, secret := range known.files {
		if chain.Within(secret.at, from) {
			moved[file] = secretFile{secret.name, to + secret.at[len(from):]}
		}
	}
	if len(moved) == 0 && len(known.files) < mostRemembered && s.watches(base(from), event.FileID{}) && s.kindAt(from) != nil {
		file, _ := identify(from)
		moved[file] = secretFile{from, to}
	}
	if delete(moved, event.FileID{}); len(moved) > 0 {
		files := maps.Clone(known.files)
		maps.Copy(files, moved)
		s.publish(known.names, files)
	}
}

// noteNew watches for a new file in a folder of secrets, where it can have any name.
func (s *secrets) noteNew(path string) {
	known, name := s.known(), base(path)
	if !chain.Within(path, s.places.home) || !strings.HasPrefix(path[len(s.places.home):], "/.") {
		return
	}
	if len(known.names) < mostRemembered && !s.watches(name, event.FileID{}) && s.kindAt(path) != nil {
		names := maps.Clone(known.names)
		names[name] = true
		s.publish(names, known.files)
	}
}

// below returns the known secret files in a folder.
func (s *secrets) below(folder string) []string {
	var paths []string
	for _, file := range s.known().files {
		if chain.Within(file.at, folder) {
			paths = append(paths, file.at)
		}
	}
	slices.Sort(paths)
	return paths
}
