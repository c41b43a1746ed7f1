package chain

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

// A pointer takes the general way. Make fills every member, so a new one cannot be forgotten.
func TestChangeIsEncodedAsAnyDetailIs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		change := rapid.Make[FileWrite]().Draw(t, "change")
		change.PID, change.Scored = int(int32(change.PID)), Scored{}
		got, gotErr := Canonical(change)
		want, wantErr := Canonical(&change)
		if string(got) != string(want) || gotErr != nil || wantErr != nil {
			t.Fatalf("got %s, %v; want %s, %v", got, gotErr, want, wantErr)
		}
	})
	if _, err := Canonical(FileWrite{Path: "\xff"}); err == nil {
		t.Error("text that is not UTF-8 is encoded")
	}
}

func TestTimestampHasItsLayout(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		at := time.Unix(rapid.Int64Range(0, 1<<33).Draw(t, "seconds"), rapid.Int64Range(0, 1e9-1).Draw(t, "nanoseconds"))
		if got, want := Timestamp(at.In(time.FixedZone("", 3600))), at.UTC().Format(TimeLayout); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}
