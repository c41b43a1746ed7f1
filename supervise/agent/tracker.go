// Package agent knows what an agent says it does, and which tool call each process works for.
//
// An adapter sets its agent up for one run, without editing a file of the user's, and translates its
// hooks and its transcript. Where there is no adapter, or the hooks stay silent, each command that the
// agent starts is a tool call named Exec. Prompts, model output and file bodies never reach the [Sink].
package agent

import (
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"

	"agentaudit/chain"
	"agentaudit/supervise/event"
	"agentaudit/supervise/hook"
	"agentaudit/supervise/hook/client"
)

// Sink is told what an agent does. It is safe for concurrent use and never calls the Tracker.
type Sink interface {
	// CallStarted never blocks.
	CallStarted(*event.Call)
	// Authorize returns why a started call must not run, if so. It may wait for a person.
	Authorize(callID string) (denial string)
	// CallEnded follows CallStarted. It returns why system calls of the call were refused, if any were.
	CallEnded(*event.Call) (note string)
	Permission(chain.Permission)
	Usage(chain.LLM)
	// Gap makes one record and one warning for each distinct reason.
	Gap(reason string)
	// Hint makes one warning.
	Hint(msg string)
}

// Config describes a session.
type Config struct {
	Name      string // the agent's, or "" to tell from Argv
	Argv, Env []string
	Cwd       string
	SessionID string
	Self      string // a path that runs our binary for the whole session
	Traced    bool   // Observe will be called
	Confined  bool   // nothing may run outside the session
	StateDir  string // for what is remembered of installed agents
	IsSecret  func(path string) bool
	Prices    map[string]Price // by model; they win over the built-in ones
}

// Tracker follows the tool calls of one session.
type Tracker struct {
	config   Config
	sink     Sink
	listener *hook.Listener
	main     *run // of the session's command
	// disguised is what the latest agent was given whose command line does not name it.
	disguised atomic.Pointer[arguments]

	mu      sync.Mutex // guards all below, and every run with its adapter
	members map[*event.Process]*member
	callers map[int]*event.Process // by pid, processes that have connected to our socket
	hinted  map[*profile]bool
	named   int // calls that we gave an id
}

// Start prepares a session's command.
func Start(config Config, sink Sink) (*Tracker, error) {
	t := &Tracker{
		config: config, sink: sink,
		members: map[*event.Process]*member{}, callers: map[int]*event.Process{}, hinted: map[*profile]bool{},
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	var err error
	if t.main, err = t.newRun(launch{Name: config.Name, Argv: config.Argv, Env: config.Env, Cwd: config.Cwd}); err != nil {
		return nil, err
	}
	name := config.SessionID
	if t.main.profile == &geminiProfile {
		name = hook.Padded(name) // its preload connects
	}
	if t.listener, err = hook.Listen(name, t.serve); err != nil {
		return nil, fmt.Errorf("opening the socket for the agent's hooks: %w", err)
	}
	t.main.setenv("AUDIT_SESSION", config.SessionID)
	t.main.setenv(client.Variable, t.listener.Address)
	t.main.prepare()
	return t, nil
}

// Name returns the agent's name, or the command's.
func (t *Tracker) Name() string {
	if known := t.main.profile; known != nil && known != &genericProfile {
		return known.name
	}
	return filepath.Base(t.config.Argv[0])
}

// Command returns what to start.
func (t *Tracker) Command() (argv, env []string) { return t.main.Argv, t.main.Env }

// Coverage returns what the agent has been set up to report, or what Exec calls stand in for.
func (t *Tracker) Coverage() []chain.Coverage {
	switch {
	case t.main.expected:
		return []chain.Coverage{chain.CoverTools, chain.CoverUsage}
	case t.config.Traced:
		return []chain.Coverage{chain.CoverTools}
	}
	return nil
}

// Started names the command's process.
func (t *Tracker) Started(pid int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.main.pid = pid
}

// Close takes the last reports of a command that has ended, ends its open calls and removes its
// set-up. Survivors are still observed, and may still start agents.
func (t *Tracker) Close() {
	t.main.finish()
	if !t.config.Traced {
		_ = t.listener.Close()
	}
}
