package chain

import (
	"flag"
	"testing"
)

// TestMain seeds the property tests, so that every run tries the same. -rapid.seed=0 tries others.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}
