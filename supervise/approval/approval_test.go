package approval

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"agentaudit/chain"
)

func awaitQuestion(t *testing.T, dir string) Question {
	for {
		questions, err := Waiting(dir)
		if err != nil {
			t.Fatal(err)
		}
		if len(questions) > 0 {
			return questions[0]
		}
		time.Sleep(time.Millisecond)
	}
}

func TestEveryWayToEnd(t *testing.T) {
	dir := t.TempDir()
	q := New(dir, "session", time.Hour)
	for want, end := range map[Answer]func(id string){
		{Allow: true, By: chain.ByUser}: func(id string) { _, _ = Reply(dir, id, true) },
		{By: chain.ByUser}:              func(id string) { _, _ = Reply(dir, id, false) },
		{By: chain.ByPolicy}:            q.Withdraw,
	} {
		id, answer := q.Ask(Question{Call: "rm x"})
		if asked := awaitQuestion(t, dir); asked.ID != id || asked.Call != "rm x" || asked.SessionID != "session" {
			t.Errorf("asked %+v", asked)
		}
		end(id)
		if got := <-answer; got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	_, answer := q.Ask(Question{})
	if q.Close(); (<-answer).Allow {
		t.Error("closing allowed a call")
	}
	if left, _ := os.ReadDir(filepath.Join(dir, folder)); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

// The user is told that a call is approved exactly when it is.
func TestReplyRacesTheTimeout(t *testing.T) {
	dir := t.TempDir()
	for i := range 200 {
		id, answer := New(dir, "session", time.Duration(i)*10*time.Microsecond).Ask(Question{})
		time.Sleep(time.Millisecond)
		_, err := Reply(dir, id, true)
		if got := <-answer; got.Allow != (err == nil) || !got.Allow && (got.By != chain.ByTimeout || !errors.Is(err, ErrNotWaiting)) {
			t.Fatalf("answer %+v, reply %v", got, err)
		}
	}
}

func TestQuestionOfADeadSupervisorIsNotWaiting(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, folder, "12345678"+waiting)
	if err := errors.Join(os.Mkdir(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(`{"id":"12345678"}`), 0o600)); err != nil {
		t.Fatal(err)
	}
	if _, err := Reply(dir, "12345678", true); !errors.Is(err, ErrNotWaiting) {
		t.Errorf("got %v", err)
	}
	_, answer := New(dir, "session", 0).Ask(Question{})
	<-answer
	if left, _ := os.ReadDir(filepath.Dir(path)); len(left) > 0 {
		t.Errorf("the next question leaves %v", left)
	}
}

func TestQuestionThatCannotBePutIsDenied(t *testing.T) {
	_, answer := New(os.DevNull, "session", time.Hour).Ask(Question{})
	if got := <-answer; got.Allow || got.Err == nil {
		t.Errorf("got %+v", got)
	}
}
