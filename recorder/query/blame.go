package query

import (
	"cmp"
	"iter"
	"path"
	"slices"
	"strings"

	"agentaudit/chain"
	"agentaudit/recorder/index"
)

// Blamed is one attempt to change a file, and who made it.
type Blamed struct {
	Origin
	SessionID string       `json:"session_id"`
	Op        chain.FileOp `json:"op"`
	Path      string       `json:"path"`
	From      string       `json:"from,omitzero"`
	Replaces  bool         `json:"replaces,omitzero"`
	Refused   bool         `json:"refused,omitzero"`
	Futile    bool         `json:"futile,omitzero"`
}

// Blame yields, newest first, the changes to the paths and to anything under them. It follows a file
// back through its earlier names and, if it was renamed away, on to its later ones.
func (s *Snapshot) Blame(paths []string, f Filter) iter.Seq2[Blamed, error] {
	return func(yield func(Blamed, error) bool) {
		b := &blame{Snapshot: s, read: map[int64][]chain.Record{}, since: timestamp(f.Since)}
		passes := f.test()
		names, err := b.withLaterNames(paths)
		if err == nil {
			err = b.walk(names, func(r *chain.Record, write *chain.FileWrite) (bool, error) {
				if !passes(r) {
					return true, nil
				}
				if session, err := s.indexed(r.SessionID); err != nil || f.Project != "" && session.Project != f.Project {
					return true, err
				}
				origin, err := b.origin(r, write)
				return err == nil && yield(Blamed{origin, r.SessionID, write.Op, write.Path, write.From, write.Replaces, index.Refused(write.Decision), write.Futile}, nil), err
			})
		}
		if err != nil {
			yield(Blamed{}, err)
		}
	}
}

// isVoid reports whether an attempt is known to have changed nothing.
func isVoid(write *chain.FileWrite) bool { return write.Futile || index.Refused(write.Decision) }

type blame struct {
	*Snapshot
	since   string
	read    map[int64][]chain.Record // the blocks last read
	last    Origin                   // the last that was looked up
	session string                   // of last
}

// name is a path that the file had for a time.
type name struct {
	path   string
	after  int64   // it had the name after this seq
	former bool    // it took the name at some time, before which the name was another file's
	absent bool    // nothing had the name at the point that the walk has reached
	blocks []int64 // yet to be read
}

// mostNames bounds the renames that are followed at once.
const mostNames = 64

func (b *blame) withLaterNames(paths []string) ([]name, error) {
	var names []name
	for _, path := range paths {
		names = append(names, name{path: path})
	}
	for i := 0; i < len(names) && len(names) < mostNames; i++ {
		current := names[i]
		err := b.walk([]name{current}, func(r *chain.Record, write *chain.FileWrite) (bool, error) {
			if isVoid(write) {
				return true, nil
			}
			if write.Op == chain.OpRename && Under(current.path, write.From) {
				names = append(names, name{path: write.Path + current.path[len(write.From):], after: r.Seq})
			}
			return false, nil
		})
		if err != nil {
			return nil, err
		}
	}
	return names, nil
}

// walk visits the changes to the names, newest first, for as long as visit wants more.
func (b *blame) walk(names []name, visit func(*chain.Record, *chain.FileWrite) (bool, error)) error {
	for block := index.BlockOf(b.state.Last) + 1; ; {
		next := int64(-1)
		for i := range names {
			previous, err := b.blockBefore(&names[i], block)
			if err != nil {
				return err
			}
			next = max(next, previous)
		}
		if block = next; block < 0 {
			return nil
		}
		records, err := b.block(block)
		if err != nil {
			return err
		}
		for i := range slices.Backward(records) {
			r := &records[i]
			if r.Type != chain.TypeFileWrite {
				continue
			}
			write, err := chain.Decode[chain.FileWrite](r)
			if err != nil || write.Private { // a stand-in, or a file in a sandbox
				continue
			}
			var concerned bool
			if names, concerned = stepBack(names, r.Seq, &write); concerned {
				if more, err := visit(r, &write); !more || err != nil {
					return err
				}
			}
		}
	}
}

// blockBefore returns the last block before the given one that may concern a name, or -1.
func (b *blame) blockBefore(n *name, block int64) (previous int64, err error) {
	if n.blocks == nil {
		keys := []index.Key{index.KeyChanged(strings.TrimSuffix(n.path, "/"))}
		for folder := path.Dir(n.path); len(folder) > 1; folder = path.Dir(folder) {
			keys = append(keys, index.KeyMoved(folder))
		}
		_, last := index.Seqs(block)
		n.blocks, err = b.blocks(index.Search{FirstSeq: n.after + 1, LastSeq: last, Since: b.since, Keys: [][]index.Key{keys}})
		n.blocks = append([]int64{-1}, n.blocks...)
	}
	at, _ := slices.BinarySearch(n.blocks, block)
	return n.blocks[at-1], err
}

// stepBack returns the names that the file had before a change, and whether the change concerned it.
func stepBack(names []name, seq int64, write *chain.FileWrite) (before []name, concerned bool) {
	if !slices.ContainsFunc(names, func(n name) bool {
		return Under(write.Path, n.path) || write.Op.Moves() && (Under(write.From, n.path) || Under(n.path, write.From) || Under(n.path, write.Path))
	}) {
		return names, false
	}
	var earlier []string
	for _, n := range names {
		if seq <= n.after {
			continue
		}
		within := Under(write.Path, n.path) || write.Op.Moves() && Under(write.From, n.path)
		if isVoid(write) {
			before, concerned = append(before, n), concerned || within
			continue
		}
		arrives := write.Op.Moves() && Under(n.path, write.Path) && (!n.absent || n.path == write.Path)
		leaves := write.Op.Moves() && Under(n.path, write.From) || write.Op == chain.OpDelete && n.path == write.Path
		born := n.path == write.Path && slices.Contains([]chain.FileOp{chain.OpCreate, chain.OpMkdir, chain.OpLink, chain.OpSymlink}, write.Op)
		if arrives {
			earlier = append(earlier, write.From+n.path[len(write.Path):])
		}
		if write.Op == chain.OpExchange && leaves {
			earlier = append(earlier, write.Path+n.path[len(write.From):])
		} else if n.former && leaves {
			continue // that was the file which had the name before
		}
		if within || arrives || leaves {
			concerned, n.absent = true, born || arrives && n.path != write.Path
		}
		if !n.former || !born && !arrives {
			before = append(before, n)
		}
	}
	for _, path := range earlier {
		if len(before) < mostNames && !slices.ContainsFunc(before, func(n name) bool { return n.path == path }) {
			before = append(before, name{path: path, former: true})
		}
	}
	return before, concerned
}

func (b *blame) block(number int64) (records []chain.Record, err error) {
	const mostKept = 16
	if records = b.read[number]; records == nil {
		if len(b.read) == mostKept {
			clear(b.read)
		}
		first, last := index.Seqs(number)
		records, err = b.reader.Read(first, min(last, b.state.Last))
		b.read[number] = records
	}
	return records, err
}

// origin finds the command line and the tool call behind a change.
func (b *blame) origin(r *chain.Record, write *chain.FileWrite) (Origin, error) {
	origin := Origin{Seq: r.Seq, Timestamp: r.Timestamp, PID: write.PID, Program: r.Actor, ToolCallID: write.ToolCallID}
	var errProcess, errCall error
	if r.SessionID == b.session && origin.PID == b.last.PID && origin.Program == b.last.Program {
		origin.Argv = b.last.Argv
	} else {
		errProcess = b.findBefore(r, index.KeyProcess(write.PID), chain.TypeProcess, func(earlier *chain.Record) bool {
			process, err := chain.Decode[chain.Process](earlier)
			found := err == nil && process.PID == write.PID && !index.Refused(process.Decision)
			if found && earlier.Actor == r.Actor { // or else the pid has come round
				origin.Argv = process.Argv
			}
			return found
		})
	}
	if r.SessionID == b.session && origin.ToolCallID == b.last.ToolCallID {
		origin.Tool, origin.Call = b.last.Tool, b.last.Call
	} else if write.ToolCallID != "" {
		errCall = b.findBefore(r, index.KeyCall(write.ToolCallID), chain.TypeToolStart, func(earlier *chain.Record) bool {
			call, err := chain.Decode[chain.ToolStart](earlier)
			found := err == nil && call.ToolCallID == write.ToolCallID
			if found {
				origin.Tool, origin.Call = call.ToolName, earlier.Summary
			}
			return found
		})
	}
	b.last, b.session = origin, r.SessionID
	return origin, cmp.Or(errProcess, errCall)
}

// findBefore offers the records of a type with a key that precede r in its session, newest first,
// until one is found.
func (b *blame) findBefore(r *chain.Record, key index.Key, t chain.Type, found func(*chain.Record) bool) error {
	session, err := b.indexed(r.SessionID)
	if err != nil {
		return err
	}
	blocks, err := b.blocks(index.Search{FirstSeq: session.FirstSeq, LastSeq: r.Seq, Keys: [][]index.Key{{key}}})
	for _, block := range slices.Backward(blocks) {
		records, err := b.block(block)
		if err != nil {
			return err
		}
		for i := range slices.Backward(records) {
			if earlier := &records[i]; earlier.Seq < r.Seq && earlier.Type == t && earlier.SessionID == r.SessionID && found(earlier) {
				return nil
			}
		}
	}
	return err
}
