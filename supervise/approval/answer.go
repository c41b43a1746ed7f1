package approval

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"agentaudit/filelock"
)

// ErrNotWaiting means that a question is unknown, answered, timed out, or its session has ended.
var ErrNotWaiting = errors.New("no such call is waiting")

// Waiting returns the questions of all sessions, oldest first. It changes nothing.
func Waiting(dataDir string) ([]Question, error) {
	dir := filepath.Join(dataDir, folder)
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var questions []Question
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if !strings.HasSuffix(path, waiting) || !filelock.Held(path) {
			continue
		}
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue // just answered
		}
		var question Question
		if err == nil {
			err = json.Unmarshal(text, &question)
		}
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", path, err)
		}
		questions = append(questions, question)
	}
	slices.SortFunc(questions, func(a, b Question) int { return a.Asked.Compare(b.Asked) })
	return questions, nil
}

// Reply answers the question with this id in the user's name, and returns it.
func Reply(dataDir, id string, allow bool) (Question, error) {
	questions, err := Waiting(dataDir)
	if err != nil {
		return Question{}, err
	}
	i := slices.IndexFunc(questions, func(q Question) bool { return q.ID == id })
	if i < 0 {
		return Question{}, ErrNotWaiting
	}
	path, ending := filepath.Join(dataDir, folder, id), denied
	if allow {
		ending = allowed
	}
	if err = os.Rename(path+waiting, path+ending); errors.Is(err, fs.ErrNotExist) {
		err = ErrNotWaiting
	}
	return questions[i], err
}
