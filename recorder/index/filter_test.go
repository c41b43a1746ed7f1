package index

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSkippingSharedEndsLosesNoGram(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	some := func(most int) []byte {
		text := make([]byte, random.IntN(most))
		for i := range text {
			text[i] = byte('a' + random.IntN(26))
		}
		return text
	}
	for range 2000 {
		before := some(60)
		text := slices.Concat(before[:random.IntN(len(before)+1)], some(4), before[random.IntN(len(before)+1):])
		var got, want gramSet
		got.add(before, nil)
		got.add(text, before)
		for _, each := range [][]byte{before, text} {
			for _, bit := range Text(string(each)).bits {
				want[bit/8] |= 1 << (bit % 8)
			}
		}
		if got != want {
			t.Fatalf("%q after %q", text, before)
		}
	}
}
