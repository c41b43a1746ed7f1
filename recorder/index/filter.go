package index

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode"
	"unicode/utf8"
)

// gramSize is the length in bytes of the pieces of text that a filter knows. With three, the digits
// of numbered files and the letters of any English word are in nearly every block.
const gramSize = 4

// filter has a bit set for each gram in a block's text, whatever its letter case. Its length is a
// power of two. An empty filter rules nothing out.
type filter []byte

// gramSet is a filter of the largest size.
type gramSet [1 << 13]byte

func gramBit(text []byte) uint16 {
	// Setting 0x20 makes ASCII letters lower case. What else it confuses only costs a little precision.
	return uint16(uint64(binary.LittleEndian.Uint32(text)|0x20202020) * 0x9e3779b97f4a7c15 >> 48)
}

// add adds the grams of a text. Neighbours mostly start and end alike, so it skips what the text shares
// at either end with one that was added before.
func (g *gramSet) add(text, before []byte) {
	const word = 8
	le, most := binary.LittleEndian, min(len(text), len(before))-word
	head, tail := 0, 0
	for head <= most && le.Uint64(text[head:]) == le.Uint64(before[head:]) {
		head += word
	}
	for tail <= most && le.Uint64(text[len(text)-tail-word:]) == le.Uint64(before[len(before)-tail-word:]) {
		tail += word
	}
	for i, end := max(0, head-gramSize+1), len(text)-max(tail, gramSize-1); i < end; i++ {
		bit := gramBit(text[i : i+gramSize])
		g[bit/8] |= 1 << (bit % 8)
	}
}

// foldCase gives the same form to all the cases of a letter outside ASCII.
func foldCase(text []byte) []byte {
	var all uint64
	rest := text
	for ; len(rest) >= 8; rest = rest[8:] {
		all |= binary.LittleEndian.Uint64(rest)
	}
	for _, c := range rest {
		all |= uint64(c)
	}
	if all&0x8080808080808080 == 0 {
		return text
	}
	return bytes.Map(func(r rune) rune {
		least := r
		for other := unicode.SimpleFold(r); r >= utf8.RuneSelf && other != r; other = unicode.SimpleFold(other) {
			least = min(least, other)
		}
		return least
	}, text)
}

// filter halves the set for as long as no more than a quarter of its bits are then set.
func (g *gramSet) filter() filter {
	f := filter(g[:])
	for len(f) > cuts {
		half, ones := f.halved(), 0
		for i := 0; i < len(half); i += 8 {
			ones += bits.OnesCount64(binary.LittleEndian.Uint64(half[i:]))
		}
		if ones > len(half)*8/4 {
			break
		}
		f = half
	}
	return f
}

func (f filter) halved() filter {
	half := make(filter, len(f)/2)
	for i := 0; i < len(half); i += 8 {
		binary.LittleEndian.PutUint64(half[i:], binary.LittleEndian.Uint64(f[i:])|binary.LittleEndian.Uint64(f[len(half)+i:]))
	}
	return half
}

func (f filter) has(bit uint16) bool {
	return len(f) == 0 || f[int(bit/8)&(len(f)-1)]&(1<<(bit%8)) != 0
}

func (f filter) wellFormed() bool {
	return len(f) == 0 || len(f) >= cuts && len(f) <= len(gramSet{}) && bits.OnesCount(uint(len(f))) == 1
}

// covers reports whether f has every gram of the set.
func (f filter) covers(grams *gramSet) bool {
	if len(f) == 0 || !f.wellFormed() {
		return len(f) == 0
	}
	var lacking uint64
	for i := 0; i < len(grams); i += 8 {
		lacking |= binary.LittleEndian.Uint64(grams[i:]) &^ binary.LittleEndian.Uint64(f[i&(len(f)-1):])
	}
	return lacking == 0
}

// Need is a condition on a block's text. The zero Need holds for every block.
type Need struct {
	bits []uint16
	all  []Need
	any  []Need
}

// Text needs a piece of text, in any letter case.
func Text(literal string) Need {
	var need Need
	for text := foldCase([]byte(literal)); len(text) >= gramSize; text = text[1:] {
		need.bits = append(need.bits, gramBit(text))
	}
	return need
}

// All needs each of needs.
func All(needs ...Need) Need {
	var all Need
	for _, need := range needs {
		if !need.trivial() {
			all.all = append(all.all, need)
		}
	}
	return all
}

// Any needs at least one of needs.
func Any(needs ...Need) Need {
	for _, need := range needs {
		if need.trivial() {
			return Need{}
		}
	}
	return Need{any: needs}
}

// appendRows appends the rows of an era that the need looks at.
func (n *Need) appendRows(rows []int) []int {
	for _, bit := range n.bits {
		rows = append(rows, textRow(bit))
	}
	for _, part := range slices.Concat(n.all, n.any) {
		rows = part.appendRows(rows)
	}
	return rows
}

func (n *Need) trivial() bool { return len(n.bits)+len(n.all)+len(n.any) == 0 }

func (n *Need) metBy(has func(bit uint16) bool) bool {
	for _, bit := range n.bits {
		if !has(bit) {
			return false
		}
	}
	for i := range n.all {
		if !n.all[i].metBy(has) {
			return false
		}
	}
	for i := range n.any {
		if n.any[i].metBy(has) {
			return true
		}
	}
	return len(n.any) == 0
}
