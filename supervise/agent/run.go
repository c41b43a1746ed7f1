package agent

import (
	"fmt"
	"os"
	"slices"
	"time"

	"agentaudit/supervise/hook"
)

// launch is a command about to start.
type launch struct {
	Name      string
	Argv, Env []string
	Cwd       string
}

// run is one start of an agent or a plain command: the session's own, or one that joined it.
type run struct {
	launch  // with the set-up
	tracker *Tracker
	profile *profile // nil for a plain command
	adapter adapter
	began   time.Time
	pid     int
	outer   string // the tool call that it started in
	prefix  string // keeps its calls' ids apart from those of other runs

	nameAt   int           // where the agent's name stands in Argv, or -1
	line     arguments     // what the agent was given
	folder   string        // temporary, with the set-up's files
	receiver string        // the address for its telemetry
	hookLine string        // the shell command of its hooks
	cleanUp  []func()      // called when the agent has ended
	ending   chan struct{} // closed when the agent has ended

	expected bool // it should report its tool calls
	heard    bool // it does
	execs    bool // the commands that it starts become Exec calls
	finished bool
	backlog  []*call // commands that it started before it was heard

	calls       []*call // open, oldest first
	known       recent[*call]
	counted     recent[bool] // model requests
	transcripts transcripts
	clients     map[*hook.Conn]chan struct{} // each closed when its client is served
}

func (t *Tracker) newRun(command launch) (*run, error) {
	known, err := choose(command.Name, command.Argv)
	if err != nil {
		return nil, err
	}
	command.Argv, command.Env = slices.Clone(command.Argv), slices.Clone(command.Env)
	r := &run{launch: command, tracker: t, profile: known, began: time.Now(), ending: make(chan struct{}), clients: map[*hook.Conn]chan struct{}{}}
	r.adapter, r.execs = generic{r}, known == nil
	if known != nil && known != &genericProfile {
		r.nameAt = known.position(r.Argv)
		r.line = known.grammar.read(command.Argv[max(r.nameAt, 0)+1:])
		if r.nameAt < 0 {
			t.disguised.Store(&r.line)
		}
	}
	return r, nil
}

// fallBack records that the agent does not report, and goes on with Exec calls.
func (r *run) fallBack(cause string) {
	r.execs = true
	instead := "the commands that it starts are recorded as Exec calls"
	if !r.tracker.config.Traced {
		instead = "nothing stands in for them"
	}
	r.tracker.sink.Gap(fmt.Sprintf("%s does not report its tool calls, and perhaps not its usage (%s); %s", r.profile.name, cause, instead))
}

// giveUp stops waiting for hooks that should have run by now.
func (r *run) giveUp() {
	r.fallBack("its hooks stayed silent: " + r.profile.silenced)
}

// finish ends a run whose agent has ended.
func (r *run) finish() {
	close(r.ending)
	r.drain()
	r.closeTranscripts()
	if r.folder != "" {
		_ = os.RemoveAll(r.folder) // it holds nothing of the user's
	}
	r.tracker.mu.Lock()
	defer r.tracker.mu.Unlock()
	r.finished = true
	for _, f := range r.cleanUp {
		f()
	}
	if r.expected && !r.heard && !r.execs {
		r.giveUp()
		r.recordBacklog()
	}
	for len(r.calls) > 0 {
		r.abandon(r.calls[0])
	}
	r.usageLost()
}

// drain waits for the reports that are on their way.
func (r *run) drain() {
	var served []chan struct{}
	r.tracker.mu.Lock()
	for conn, done := range r.clients {
		conn.Finish()
		served = append(served, done)
	}
	r.tracker.mu.Unlock()
	for _, done := range served {
		<-done
	}
}
