package agent

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"agentaudit/supervise/event"
)

// profiles registers the agents that have an adapter.
func profiles() []*profile {
	return []*profile{
		&claudeProfile,
		&codexProfile,
		&geminiProfile,
		&opencodeProfile,
	}
}

// Names returns the agents that have an adapter.
func Names() (names []string) {
	for _, known := range profiles() {
		names = append(names, known.name)
	}
	return names
}

// The names that --agent takes beside those of the profiles.
const (
	nameGeneric = "generic" // it reports through audit hook
	nameNone    = "none"    // set nothing up
)

// profile holds the facts about one agent.
type profile struct {
	name     string // also its command
	pkg      string // its npm package
	grammar  grammar
	tools    toolKinds
	callID   string // a variable that holds the tool call's id in its shell's environment
	temp     string // matches the end of a file's name while the agent writes it aside, to rename it later
	silenced string // what is known to keep its hooks from running
	harmless string // a subcommand to try our flags on; it must never read as a prompt

	// shellCommand returns a tool call's command, if program is the shell that runs it.
	shellCommand func(program *event.Program, callID string) (command string, ok bool)
	adapter      func(*run) adapter
}

// adapter serves one run of an agent. The Tracker's lock is held in report and answer.
type adapter interface {
	// setUp makes the agent report. An error says why it cannot; the agent then starts as it is.
	setUp() error
	// report takes what a hook sent.
	report(payload jsontext.Value) (outcome, error)
	// answer puts a denial or a note in the form that the agent understands.
	answer(outcome) any
}

// outcome is what a hook's report leads to.
type outcome struct {
	event  string // the agent's name for the hook
	starts *call  // the call waits for the policy's decision
	denial string
	note   string
}

// words is a list of names, separated by spaces. Unlike a map it costs nothing when a program starts.
type words string

func (w words) has(name string) bool {
	return strings.Contains(string(w), name) && slices.Contains(strings.Fields(string(w)), name)
}

// choose returns the profile for --agent, or else for a command line. A plain command has none.
func choose(name string, argv []string) (*profile, error) {
	switch name {
	case nameNone:
		return nil, nil
	case nameGeneric:
		return &genericProfile, nil
	case "":
		if programName(argv[0]) == "audit" {
			return nil, nil // the inner audit exec sets its agent up
		}
		known, _ := recognise(argv)
		return known, nil
	}
	for _, known := range profiles() {
		if known.name == name {
			return known, nil
		}
	}
	return nil, fmt.Errorf("--agent %q is not one of %s", name, strings.Join(append(Names(), nameGeneric, nameNone), ", "))
}
