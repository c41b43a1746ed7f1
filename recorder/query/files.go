package query

import (
	"cmp"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"agentaudit/chain"
)

// Change is what became of a path, all told.
type Change string

// The changes.
const (
	Created   Change = "created"
	Modified  Change = "modified"
	Deleted   Change = "deleted"
	Renamed   Change = "renamed"
	Retouched Change = "metadata"  // only its mode, owner, times or attributes
	Transient Change = "transient" // it came and went
)

// Place is where a path lies.
type Place string

// The places.
const (
	InProject Place = "project"
	Outside   Place = "outside"
	Temporary Place = "temporary"
	Unplaced  Place = "unknown" // since the project is
)

// FileChange is the net change of one path.
type FileChange struct {
	Path   string `json:"path"`
	Change Change `json:"change"`
	From   string `json:"from,omitzero"` // its name at first
	Place  Place  `json:"place"`
}

type places struct {
	project, home string
	temporary     []string
	elsewhere     Place
}

func newPlaces(project, home string) places {
	elsewhere := Outside
	if project == "" {
		elsewhere = Unplaced
	}
	if Under(home, project) {
		project = "" // the home folder is nobody's project
	}
	return places{project, home, []string{"/tmp", "/var/tmp", "/dev/shm", "/proc", path.Clean(os.TempDir())}, elsewhere}
}

func (p places) of(path string) Place {
	if Under(path, p.project) {
		return InProject
	}
	for _, folder := range p.temporary {
		// A home folder is not temporary for lying in a temporary one.
		if Under(path, folder) && (!Under(path, p.home) || Under(folder, p.home)) {
			return Temporary
		}
	}
	return p.elsewhere
}

// ofMove returns whichever place matters more. from may be empty.
func (p places) ofMove(from, to string) Place {
	place := p.of(to)
	if from != "" && place != Outside && p.of(from) != Temporary {
		return p.of(from)
	}
	return place
}

func (p places) ofChange(change *FileChange) Place { return p.ofMove(change.From, change.Path) }

func (p places) ofEvent(event *Event) Place {
	if event.Op.Moves() {
		return p.ofMove(event.From, event.Target)
	}
	return p.of(event.Target)
}

// NetChanges returns, by path, what the events did to files. It sorts them, and sets no Place.
func NetChanges(events []*Event) []FileChange {
	slices.SortFunc(events, func(a, b *Event) int { return cmp.Compare(a.Seq, b.Seq) })
	var tree fileTree
	for _, event := range events {
		if event.changes() {
			tree.apply(event)
		}
	}
	return tree.changes()
}

// fileTree is a tree so that a renamed folder takes its contents along in one step.
type fileTree struct {
	root fileNode
	size int
}

type fileNode struct {
	children map[string]*fileNode
	change   Change
	path     string // when it was last named, which spares making the string again
	from     string
	moved    bool // it is listed under its new name
}

func (t *fileTree) node(path string) *fileNode {
	node := &t.root
	for name := range strings.SplitSeq(path, "/") {
		child := node.children[name]
		if child == nil {
			if node.children == nil {
				node.children = map[string]*fileNode{}
			}
			child = new(fileNode)
			node.children[name] = child
			t.size++
		}
		node = child
	}
	node.path = path
	return node
}

func (t *fileTree) has(path string) bool {
	node := &t.root
	for name := range strings.SplitSeq(path, "/") {
		if node = node.children[name]; node == nil {
			return false
		}
	}
	return true
}

// isNew reports whether nothing had the node's path when the events began, as far as they tell.
func (n *fileNode) isNew() bool { return n.change == Created || n.change == Transient }

func (t *fileTree) apply(event *Event) {
	node := t.node(event.Target)
	switch event.Op {
	case chain.OpCreate, chain.OpMkdir, chain.OpLink, chain.OpSymlink:
		node.write(node.change != "")
	case chain.OpModify:
		node.write(true)
	case chain.OpExchange:
		node.write(true)
		t.node(event.From).write(true)
	case chain.OpDelete:
		t.remove(node)
	case chain.OpRename:
		// The kernel refuses to move a folder into itself, or over one that holds it.
		if !Under(event.Target, event.From) && !Under(event.From, event.Target) {
			t.rename(t.node(event.From), node, event)
		}
	default:
		node.change = cmp.Or(node.change, Retouched)
	}
}

func (n *fileNode) write(existed bool) {
	if n.isNew() || !existed {
		n.change = Created
	} else {
		n.change = Modified
	}
	n.moved = false
}

func (t *fileTree) remove(node *fileNode) {
	switch {
	case node.from != "": // as when an editor sets a file aside, writes it anew and removes the old one
		t.node(node.from).moved = false
		node.change, node.from = Transient, ""
	case node.isNew():
		node.change = Transient
	default:
		node.change = Deleted
	}
}

func (t *fileTree) rename(source, target *fileNode, event *Event) {
	if len(source.children) > 0 {
		target.children, source.children = source.children, nil
	}
	first := cmp.Or(source.from, event.From)
	if source.isNew() || first == event.Target {
		target.write(event.Replaces || target.change != "")
		source.change, source.from = Transient, ""
		return
	}
	if target.from != "" {
		t.remove(target)
	}
	target.change, target.from, target.moved = Renamed, first, false
	if source.from == "" {
		source.change, source.moved = Deleted, true
	} else {
		source.change, source.from = Transient, ""
	}
}

// changes lists the tree with each folder before its contents.
func (t *fileTree) changes() []FileChange {
	changes := make([]FileChange, 0, t.size)
	var walk func(folder string, parent *fileNode)
	walk = func(folder string, parent *fileNode) {
		for _, name := range slices.Sorted(maps.Keys(parent.children)) {
			node := parent.children[name]
			if node.change != "" && !node.moved {
				if rest, ok := strings.CutPrefix(node.path, folder); !ok || rest != name {
					node.path = folder + name
				}
				changes = append(changes, FileChange{Path: node.path, Change: node.change, From: node.from})
			}
			if len(node.children) > 0 {
				walk(folder+name+"/", node)
			}
		}
	}
	walk("", &t.root)
	return changes
}
