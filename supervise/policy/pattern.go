package policy

import (
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"agentaudit/chain"
)

const wildcards = `*?[{\`

// pattern matches absolute paths. Without a wildcard it matches a path and all below it.
type pattern struct {
	folder string // the part before the first element with a wildcard
	glob   string // the rest, without a leading slash
	needle string // text that every match of glob contains
}

type patterns []pattern

func newPattern(text string) pattern {
	first := strings.IndexAny(text, wildcards)
	if first < 0 {
		return pattern{folder: strings.TrimSuffix(text, "/")}
	}
	slash := strings.LastIndexByte(text[:first], '/')
	p := pattern{folder: text[:max(slash, 0)], glob: text[slash+1:]}
	if !strings.ContainsAny(p.glob, `[{\`) {
		for part := range strings.FieldsFuncSeq(p.glob, func(r rune) bool { return r == '*' || r == '?' }) {
			if part = strings.Trim(part, "/"); len(part) > len(p.needle) {
				p.needle = part
			}
		}
	}
	return p
}

func (p *pattern) matches(path string) bool {
	if !chain.Within(path, p.folder) {
		return false
	}
	if p.glob == "" {
		return true
	}
	rest := path[min(len(p.folder)+1, len(path)):]
	return strings.Contains(rest, p.needle) && doublestar.MatchUnvalidated(p.glob, rest)
}

func (list patterns) match(path string) bool {
	for i := range list {
		if list[i].matches(path) {
			return true
		}
	}
	return false
}

// base is [filepath.Base] for a clean path, and quicker.
func base(path string) string { return path[strings.LastIndexByte(path, '/')+1:] }

// parent is [filepath.Dir] for a clean path, and quicker. The root folder is "".
func parent(path string) string { return path[:max(strings.LastIndexByte(path, '/'), 0)] }
