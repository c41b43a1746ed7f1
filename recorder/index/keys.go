package index

import (
	"bytes"
	"encoding/binary"
	"strconv"
	"strings"

	"agentaudit/chain"
)

// Key is the hash of something that a block mentions. Two things may share a key.
type Key = uint32

// Keys that need no argument.
const (
	anyKey     Key = iota // stands for every key
	KeyFailed             // a tool call that failed
	KeyFlagged            // a record that the policy objected to
	KeyWarned             // a record with a line in supervisor.log
)

// KeySession is the key of a session's records.
func KeySession(id string) Key { return hashOf("s").and(id).key() }

// KeyType is the key of the records of a type.
func KeyType(t chain.Type) Key { return hashOf("t").and(string(t)).key() }

// KeyTool is the key of the finished calls of a tool, in any letter case.
func KeyTool(name string) Key {
	return hashOf("n").and(strings.ToLower(string(foldCase([]byte(name))))).key()
}

// KeyCall is the key of the start and the end of a tool call.
func KeyCall(id string) Key { return hashOf("c").and(id).key() }

// KeyProcess is the key of the programs that a process started.
func KeyProcess(pid int) Key { return hashOf("p").and(strconv.Itoa(pid)).key() }

// KeyChanged is the key of the changes to a path, and to anything under it.
func KeyChanged(path string) Key { return hashOf("f").and(path).key() }

// KeyMoved is the key of the renames from and to a path.
func KeyMoved(path string) Key { return hashOf("m").and(path).key() }

// hash is 64-bit FNV-1a. Unlike hash/fnv it gives the hash of every folder on the way to a path's,
// without allocating.
type hash uint64

func hashOf(text string) hash { return hash(14695981039346656037).and(text) }

func (h hash) andByte(c byte) hash { return (h ^ hash(c)) * 1099511628211 }

func (h hash) and(text string) hash {
	for i := range len(text) {
		h = h.andByte(text[i])
	}
	return h
}

// spread makes the high bits depend on the last bytes too.
func (h hash) spread() uint64 { return uint64(h^h>>32) * 0x9e3779b97f4a7c15 }

func (h hash) key() Key { return Key(h.spread() >> 32) }

// keySet gathers a block's keys. Neighbours mostly share a session, a type and a folder.
type keySet struct {
	keys       []Key
	session    string
	recordType chain.Type
	folder     []byte
	folderHash hash
}

func (s *keySet) add(r *chain.Record, f *facts) {
	if r.SessionID != s.session {
		s.keys, s.session = append(s.keys, KeySession(r.SessionID)), r.SessionID
	}
	if r.Type != s.recordType {
		s.keys, s.recordType = append(s.keys, KeyType(r.Type)), r.Type
	}
	if f.failed {
		s.keys = append(s.keys, KeyFailed)
	}
	if f.flagged {
		s.keys = append(s.keys, KeyFlagged)
	}
	if f.warned {
		s.keys = append(s.keys, KeyWarned)
	}
	if r.IsStandIn() {
		return
	}
	switch r.Type {
	case chain.TypeToolStart, chain.TypeTool:
		s.keys = append(s.keys, KeyTool(string(f.tool)), KeyCall(string(f.call)))
	case chain.TypeProcess:
		s.keys = append(s.keys, hashOf("p").and(string(f.pid)).key())
	case chain.TypeFileWrite:
		if chain.FileOp(f.op).Moves() {
			s.addPath(f.from)
			s.keys = append(s.keys, KeyMoved(string(f.from)), KeyMoved(string(f.path)))
		}
		f.pathHash = s.addPath(f.path)
	}
}

func (s *keySet) addPath(path []byte) hash {
	name := bytes.LastIndexByte(path, '/') + 1
	if s.folder == nil || !bytes.Equal(path[:name], s.folder) {
		s.folder, s.folderHash = path[:name], hashOf("f")
		for _, c := range s.folder {
			if c == '/' {
				s.keys = append(s.keys, s.folderHash.key())
			}
			s.folderHash = s.folderHash.andByte(c)
		}
	}
	h := s.folderHash
	for _, c := range path[name:] {
		h = h.andByte(c)
	}
	s.keys = append(s.keys, h.key())
	return h
}

// pack and unpack store numbers in a blob.
func pack[T uint32 | uint64](values []T) []byte {
	data, _ := binary.Append([]byte{}, binary.LittleEndian, values) // cannot fail for these types
	return data
}

func unpack[T uint32 | uint64](data []byte) []T {
	values := make([]T, len(data)/binary.Size(T(0)))
	_, _ = binary.Decode(data, binary.LittleEndian, values) // data is long enough
	return values
}
