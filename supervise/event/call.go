package event

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Call is one tool call. Its prompts and file bodies are already gone; its secrets are not.
type Call struct {
	ID      string
	Tool    string
	Input   jsontext.Value // a JSON object
	Summary string         // the command, path or pattern that a person knows the call by
	Command string         // the command line, if the tool runs one in a shell
	Argv    []string       // what Command quotes, if it is one program that no shell starts
	Reads   []string       // absolute paths that a file tool says it reads
	Writes  []string       // absolute paths that a file tool says it changes
	Cwd     string

	// These are set when the call ends.
	Output   string // its start, longer than a snippet so that masking sees a secret whole
	IsError  bool
	Duration time.Duration
}
