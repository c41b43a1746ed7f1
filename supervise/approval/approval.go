// Package approval carries a session's questions to the user's other terminal, and the answers back.
//
// A waiting question is a file in the data folder, locked by the supervisor that asks. An answer
// renames that file and a timeout removes it, so exactly one of them wins. A session cannot answer
// for itself because it cannot change the data folder.
package approval

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"agentaudit/chain"
	"agentaudit/filelock"
)

const (
	folder = "approvals"

	// The endings of a question's file.
	draft   = ".draft"
	waiting = ".waiting"
	allowed = ".allowed"
	denied  = ".denied"

	idBytes = 4
	// pollInterval is how often a held call looks for its answer.
	pollInterval = 25 * time.Millisecond
)

// Question is a held call. Its text is masked and has passed through [chain.Text].
type Question struct {
	// Ask sets these.
	ID        string    `json:"id"`
	SessionID string    `json:"session_id"`
	Asked     time.Time `json:"asked"`
	Deadline  time.Time `json:"deadline"`

	Tool       string `json:"tool_name,omitzero"`
	ToolCallID string `json:"tool_call_id,omitzero"`
	Call       string `json:"call,omitzero"` // the tool call's summary
	// Attempt is the record that the held system call or tool call gives.
	Attempt  chain.Record   `json:"attempt"`
	Decision chain.Decision `json:"decision"`
}

// Answer ends a question.
type Answer struct {
	Allow bool
	By    chain.Authority
	Err   error // why the question could not be put, which denies it
}

// Queue asks one session's questions. It is safe for concurrent use.
type Queue struct {
	dir, sessionID string
	timeout        time.Duration

	mu   sync.Mutex
	open map[string]chan struct{} // closed to withdraw the question
	held sync.WaitGroup
}

// New returns a queue whose questions are denied after timeout. It touches nothing until the first Ask.
func New(dataDir, sessionID string, timeout time.Duration) *Queue {
	return &Queue{dir: filepath.Join(dataDir, folder), sessionID: sessionID, timeout: timeout, open: map[string]chan struct{}{}}
}

// Ask puts a question without blocking. Exactly one answer arrives.
func (q *Queue) Ask(question Question) (id string, answer <-chan Answer) {
	var random [idBytes]byte
	_, _ = rand.Read(random[:]) // never fails
	id = hex.EncodeToString(random[:])
	question.ID, question.SessionID, question.Asked = id, q.sessionID, time.Now().UTC()
	question.Deadline = question.Asked.Add(q.timeout)

	withdrawn, answers := make(chan struct{}), make(chan Answer, 1)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.open[id] = withdrawn
	q.held.Go(func() {
		answers <- q.hold(&question, withdrawn)
		q.Withdraw(id)
	})
	return id, answers
}

// Withdraw ends a question that nobody waits for any more. Unless it is answered, the policy denies it.
func (q *Queue) Withdraw(id string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if withdrawn, ok := q.open[id]; ok {
		close(withdrawn)
		delete(q.open, id)
	}
}

// Close withdraws every question.
func (q *Queue) Close() {
	q.mu.Lock()
	for _, withdrawn := range q.open {
		close(withdrawn)
	}
	clear(q.open)
	q.mu.Unlock()
	q.held.Wait()
}

func (q *Queue) hold(question *Question, withdrawn <-chan struct{}) Answer {
	path := filepath.Join(q.dir, question.ID)
	lock := flock.New(path + draft)
	defer lock.Close()
	if err := q.publish(question, path, lock); err != nil {
		_ = os.Remove(path + draft)
		return Answer{By: chain.ByPolicy, Err: fmt.Errorf("cannot ask for approval: %w", err)}
	}
	by := q.wait(path+waiting, withdrawn)
	// If this removal fails, an answer came first.
	switch err := os.Remove(path + waiting); {
	case err == nil:
		return Answer{By: by}
	case os.Remove(path+allowed) == nil:
		return Answer{Allow: true, By: chain.ByUser}
	case os.Remove(path+denied) == nil:
		return Answer{By: chain.ByUser}
	default:
		return Answer{By: chain.ByPolicy, Err: fmt.Errorf("the question was lost: %w", err)}
	}
}

// publish makes the question appear whole and already locked.
func (q *Queue) publish(question *Question, path string, lock *flock.Flock) error {
	text, err := json.Marshal(question)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(q.dir, 0o700); err != nil {
		return err
	}
	q.sweep()
	if err := errors.Join(os.WriteFile(path+draft, text, 0o600), lock.Lock()); err != nil {
		return err
	}
	return os.Rename(path+draft, path+waiting)
}

// sweep removes the questions of supervisors that were killed. Only a draft is ever unlocked while it lives.
func (q *Queue) sweep() {
	entries, _ := os.ReadDir(q.dir) // what stays is only ignored
	for _, entry := range entries {
		if path := filepath.Join(q.dir, entry.Name()); filepath.Ext(path) != draft && filelock.Abandoned(path) {
			_ = os.Remove(path)
		}
	}
}

// wait returns who ended the wait for the question at path.
func (q *Queue) wait(path string, withdrawn <-chan struct{}) chain.Authority {
	timeout, poll := time.After(q.timeout), time.NewTicker(pollInterval)
	defer poll.Stop()
	for {
		select {
		case <-withdrawn:
			return chain.ByPolicy
		case <-timeout:
			return chain.ByTimeout
		case <-poll.C:
			if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
				return chain.ByUser
			}
		}
	}
}
