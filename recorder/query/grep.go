package query

import (
	"iter"
	"slices"

	"agentaudit/chain"
	"agentaudit/recorder/index"
)

// Search is a search of the records that pass a filter.
type Search struct {
	Filter
	Pattern       *Pattern
	Invert        bool
	Before, After int  // records of context
	Max           int  // stop after this many matches; 0 for no limit
	NewestFirst   bool // turns Before and After round too
}

// Hit is a record that a search found, or one of its context.
type Hit struct {
	*chain.Record
	Match bool
	// Apart is set, when there is context, if records lie between this hit and the one before.
	Apart bool
}

// Grep yields what a search finds.
func (s *Snapshot) Grep(search Search) iter.Seq2[Hit, error] {
	return func(yield func(Hit, error) bool) {
		parts, err := s.partsToSearch(&search)
		if err != nil {
			yield(Hit{}, err)
			return
		}
		context := surroundings{search: &search, yield: yield}
		for hits, err := range scan(s, parts, search.Filter, search.mark) {
			if err != nil {
				yield(Hit{}, err)
				return
			}
			for _, hit := range hits {
				if !context.take(hit) {
					return
				}
			}
		}
	}
}

func (search *Search) hasContext() bool { return search.Before > 0 || search.After > 0 }

func (s *Snapshot) partsToSearch(search *Search) ([]chain.Range, error) {
	wanted := search.search()
	if !search.Invert {
		wanted.Text = search.Pattern.need
	}
	blocks, err := s.blocks(wanted)
	if err == nil && len(blocks) > 0 && search.hasContext() {
		blocks, err = s.withContext(blocks, search)
	}
	parts := s.partsOf(blocks)
	if search.NewestFirst {
		slices.Reverse(parts)
	}
	return parts, err
}

// withContext adds the blocks that context may come from, and enough more to show that hits are
// apart. Under a filter, or past a hole in the chain, a record's neighbour may be any distance away.
func (s *Snapshot) withContext(blocks []int64, search *Search) ([]int64, error) {
	all, err := s.blocks(search.search())
	if missing, _ := s.reader.Missing(); err != nil || !search.IsZero() || len(s.state.Stored) > 1 || len(missing) > 0 {
		return all, err
	}
	reach := int64(max(search.Before, search.After)/index.BlockSize + 1)
	return slices.DeleteFunc(all, func(block int64) bool {
		next, _ := slices.BinarySearch(blocks, block-reach)
		return next == len(blocks) || blocks[next] > block+reach
	}), nil
}

// mark returns the matches among records and, if there is context, the others too.
func (search *Search) mark(records []chain.Record) (hits []Hit) {
	a := search.Pattern.automata.Get().(*automaton)
	defer search.Pattern.automata.Put(a)
	for i := range records {
		a.text = search.Pattern.appendText(a.text[:0], &records[i])
		if match := (a.find(a.text) >= 0) != search.Invert; match || search.hasContext() {
			hits = append(hits, Hit{Record: &records[i], Match: match})
		}
	}
	if search.NewestFirst {
		slices.Reverse(hits)
	}
	return hits
}

// surroundings passes on matches with their context.
type surroundings struct {
	search  *Search
	yield   func(Hit, error) bool
	before  []Hit
	after   int // records of context still owed
	matches int
	skipped bool
}

// take reports whether more hits are wanted.
func (c *surroundings) take(hit Hit) bool {
	enough := func() bool { return c.search.Max > 0 && c.matches == c.search.Max }
	switch {
	case hit.Match && !enough():
		group := append(c.before, hit)
		group[0].Apart = c.skipped && c.matches > 0
		for _, hit := range group {
			if !c.yield(hit, nil) {
				return false
			}
		}
		c.before, c.after, c.skipped = group[:0], c.search.After, false
		c.matches++
	case c.after > 0:
		c.after--
		if !c.yield(Hit{Record: hit.Record}, nil) {
			return false
		}
	default:
		if c.before = append(c.before, hit); len(c.before) > c.search.Before {
			c.before, c.skipped = c.before[1:], true
		}
	}
	return !enough() || c.after > 0
}
