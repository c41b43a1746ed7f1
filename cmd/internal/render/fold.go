package render

import (
	"path"
	"slices"
	"strings"

	"agentaudit/recorder/query"
)

// fileGroup is a run of changes, in the order of a walk through the tree, that share a line.
type fileGroup []query.FileChange

// folder returns the deepest folder that holds, or is, each path of the group.
func (g fileGroup) folder() string {
	folder, last := g[0].Path, g[len(g)-1].Path
	for !query.Under(last, folder) && len(folder) > 1 {
		folder = path.Dir(folder)
	}
	return folder
}

// split returns a group for each entry of the folder; the last of most groups has all the rest. The
// folder's own change is left out where its contents tell the same.
func (g fileGroup) split(most int) (parts []fileGroup) {
	folder := g.folder()
	if g[0].Path == folder {
		if g[0].Change != g[1].Change && g[0].Change != query.Retouched {
			parts = append(parts, g[:1])
		}
		g = g[1:]
	}
	for len(g) > 0 {
		if len(parts) >= most-1 {
			return append(parts, g)
		}
		entry, start := g[0].Path, min(len(folder)+1, len(g[0].Path))
		if end := strings.IndexByte(entry[start:], '/'); end >= 0 {
			entry = entry[:start+end]
		}
		n := 1
		for n < len(g) && query.Under(g[n].Path, entry) {
			n++
		}
		parts, g = append(parts, g[:n]), g[n:]
	}
	return parts
}

// fold shares the changes out among at most room lines. It opens the smallest folders first.
func fold(changes []query.FileChange, room int) []fileGroup {
	if len(changes) == 0 {
		return nil
	}
	groups := []fileGroup{changes}
	closed := map[*query.FileChange]bool{}
	for {
		at := -1
		for i, g := range groups {
			if len(g) > 1 && !closed[&g[0]] && (at < 0 || len(g) < len(groups[at])) {
				at = i
			}
		}
		if at < 0 {
			return groups
		}
		g, free := groups[at], room-len(groups)+1
		parts := g.split(free + 1)
		switch {
		case query.Managed(g.folder()):
			closed[&g[0]] = true
		case len(parts) <= free:
			groups = slices.Replace(groups, at, at+1, parts...)
		case len(groups) == 1 && room >= 6: // some names say more than one count
			return g.split(room)
		default:
			closed[&g[0]] = true
		}
	}
}

func changeStyle(change query.Change) Style {
	switch change {
	case query.Created:
		return Green
	case query.Deleted:
		return Red
	case query.Modified, query.Renamed:
		return Yellow
	}
	return Dim
}

// fileLines lists changes on at most room lines.
func (p *storyPrinter) fileLines(indent int, changes []query.FileChange, room int) (lines []line) {
	if p.All {
		for i := range changes {
			lines = append(lines, p.groupLine(indent, changes[i:i+1]))
		}
		return lines
	}
	groups := fold(changes, room)
	for i, g := range groups {
		l := p.groupLine(indent, g)
		if len(g) > 1 && i > 0 && query.Under(groups[i-1][0].Path, g.folder()) && groups[i-1][0].Path != g.folder() && l.cells[1].Text == p.groupName(g) {
			l.cells[1].Text = "more in " + l.cells[1].Text
		}
		lines = append(lines, l)
	}
	return lines
}

func (p *storyPrinter) groupName(g fileGroup) string {
	if len(g) == 1 {
		return p.path(g[0].Path)
	}
	return strings.TrimSuffix(p.path(g.folder()), "/") + "/"
}

func (p *storyPrinter) groupLine(indent int, g fileGroup) line {
	verb := func(change query.Change) Cell { return Cell{Text: pad(string(change), 8), Style: changeStyle(change)} }
	switch change := g[0]; {
	case len(g) > 1:
	case change.Change == query.Renamed:
		return lineOf(indent, verb(change.Change), plain(p.path(change.From)+" -> "+p.path(change.Path)))
	case change.From != "":
		return lineOf(indent, verb(change.Change), plain(p.path(change.Path)), dim("(was "+p.path(change.From)+")"))
	default:
		return lineOf(indent, verb(change.Change), plain(p.path(change.Path)))
	}
	counts := map[query.Change]int{}
	for i := range g {
		counts[g[i].Change]++
	}
	folder := plain(p.groupName(g))
	if parts := g.split(4); g[0].Path != g.folder() && len(parts) < 4 && !query.Managed(g.folder()) {
		var names []string
		for _, part := range parts {
			names = append(names, p.groupName(part))
		}
		folder.Text = strings.Join(names, ", ")
	}
	if len(counts) == 1 {
		return lineOf(indent, verb(g[0].Change), folder, dim("("+Count(len(g), "file")+")"))
	}
	var kinds []string
	for _, change := range []query.Change{query.Created, query.Modified, query.Deleted, query.Renamed, query.Retouched, query.Transient} {
		if counts[change] > 0 {
			kinds = append(kinds, Number(counts[change])+" "+string(change))
		}
	}
	return lineOf(indent, Cell{Text: pad("changed", 8), Style: Yellow}, folder, dim("("+strings.Join(kinds, ", ")+")"))
}
