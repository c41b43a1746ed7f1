// Package supervise turns what a session does into decided, masked records. It joins what the
// kernel reports (trace) with what the agent reports (agent), has each scored (policy), carries the
// decision out, and appends the result to the session's spool. Nothing is written before it is masked.
package supervise

import (
	"errors"
	"fmt"
	"sync"
	"syscall"
	"time"

	"agentaudit/chain"
	"agentaudit/recorder/spool"
	"agentaudit/supervise/agent"
	"agentaudit/supervise/approval"
	"agentaudit/supervise/event"
	"agentaudit/supervise/policy"
	"agentaudit/supervise/redact"
	"agentaudit/supervise/trace"
)

// commitWait is the longest that a command's end waits for its records to reach the store.
const commitWait = 2 * time.Second

// Session supervises one command and all that it starts.
type Session struct {
	config    Config
	id        string
	project   string
	started   time.Time
	tracer    *trace.Tracer // nil when untraced
	filter    trace.Filter
	tracker   *agent.Tracker
	policy    *policy.Policy
	masker    *redact.Masker
	spool     *spool.Writer
	approvals *approval.Queue
	asking    sync.WaitGroup

	mu      sync.Mutex
	early   []chain.Record // made before session_start could be
	begun   bool
	scopes  scopes
	repeats memo[repeatKey, repeat]
	recent  recentChanges
	said    memo[string, bool] // what must be said only once
	pending map[*warning]bool
	summary Summary
}

// Summary is what the user is told when the command has ended.
type Summary struct {
	SessionID                                   string
	ToolCalls, Processes, FileChanges, Warnings int
	Coverage                                    []chain.Coverage
	Traced                                      bool
	Survivors                                   []chain.Survivor
	Staying                                     bool   // the session goes on, for processes that outlive the command
	Trouble                                     string // why the records are not in the store yet
}

// Open prepares a session. If it fails, the command must not be started.
func Open(config Config) (*Session, error) {
	s := &Session{
		config: config, id: chain.NewID(), project: Project(config.Agent.Cwd),
		masker: redact.New(config.Agent.Env), pending: map[*warning]bool{},
	}
	s.approvals = approval.New(config.DataDir, s.id, config.ApprovalTimeout)

	untraceable := errors.New("--no-trace was given")
	if !config.NoTrace {
		untraceable = trace.Probe()
	}
	if untraceable != nil && (config.Enforce || config.Offline) {
		return nil, fmt.Errorf("enforcing and offline sessions need system call tracing, but %w", untraceable)
	}
	if untraceable != nil && !config.NoTrace {
		s.Gap("processes, files and connections are not recorded: " + untraceable.Error())
	}
	if err := s.prepare(untraceable == nil); err != nil {
		if s.tracker != nil {
			s.tracker.Close()
		}
		return nil, err
	}
	return s, nil
}

func (s *Session) prepare(traced bool) (err error) {
	setup := s.config.Agent
	setup.SessionID, setup.Traced = s.id, traced
	setup.Confined = s.config.Enforce || s.config.Offline
	setup.IsSecret = func(path string) bool { return s.policy.IsSecret(path) }
	if s.tracker, err = agent.Start(setup, s); err != nil {
		return err
	}
	if s.policy, err = policy.New(s.config.Policy(s.project, s.tracker.Name())); err != nil {
		return err
	}
	s.summary.SessionID, s.summary.Traced = s.id, traced
	s.summary.Coverage = append([]chain.Coverage{}, s.tracker.Coverage()...)
	if traced {
		s.summary.Coverage = append(s.summary.Coverage, chain.CoverProcesses, chain.CoverFiles, chain.CoverNetwork)
		options := trace.Options{Offline: s.config.Offline}
		if s.config.Completeness != All {
			options.WatchesRead = s.policy.WatchesRead
		}
		if s.tracer, s.filter, err = trace.New(options); err != nil {
			return err
		}
	}
	s.spool, err = spool.Create(spool.Options{
		DataDir: s.config.DataDir, SessionID: s.id, StartRecorder: s.config.StartRecorder, Warnings: s.config.Warnings,
	})
	if err != nil {
		return fmt.Errorf("%w\nhint: make room there, or set AUDIT_DATA_DIR to a folder that you can write to", err)
	}
	return nil
}

// Command returns what to start, and under which filter. An untraced session's is empty.
func (s *Session) Command() (argv, env []string, filter trace.Filter) {
	argv, env = s.tracker.Command()
	return argv, env, s.filter
}

// Run supervises the started command until it ends, and passes on each change of its state. listener
// gives the filter's listener.
func (s *Session) Run(pid int, listener func() (int, error), notify func(syscall.WaitStatus)) Summary {
	s.begin(pid)
	s.tracker.Started(pid)
	ended := make(chan syscall.WaitStatus, 1)
	report := func(status syscall.WaitStatus) {
		if notify(status); status.Exited() || status.Signaled() {
			ended <- status
		}
	}
	if s.tracer != nil {
		fd, err := listener()
		if err == nil {
			err = s.tracer.Attach(pid, fd)
		}
		if err != nil {
			// Nothing runs unseen: the launcher has ended, or cannot exec. Its status says so.
			s.config.Debug.Info("the command was not started", "session", s.id, "reason", err)
			s.tracer = nil
		}
	}
	if s.tracer != nil {
		s.tracer.Run(s.handle, report)
	} else {
		go trace.Reap(pid, func(child int, status syscall.WaitStatus) {
			if child == pid {
				report(status)
			}
		})
	}
	return s.end(<-ended)
}

func (s *Session) begin(pid int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.begun, s.started = true, time.Now()
	command := s.config.Agent.Argv
	argv := s.arguments(s.tracker.WithoutPrompts(event.Program{Exe: command[0], Argv: command}))
	s.record(chain.Self, argv.summary(), chain.SessionStart{
		Argv: argv.kept, Cwd: s.text(s.config.Agent.Cwd), Project: s.text(s.project), Agent: s.text(s.tracker.Name()),
		PID: pid, Coverage: s.summary.Coverage, Completeness: string(s.config.Completeness),
		Enforce: s.config.Enforce, Offline: s.config.Offline,
	})
	for _, record := range s.early {
		s.spool.Append(record)
	}
	s.config.Debug.Info("session started", "session", s.id, "pid", pid, "coverage", s.summary.Coverage)
}

func (s *Session) end(status syscall.WaitStatus) Summary {
	var survivors []chain.Survivor
	if s.tracer != nil {
		survivors = s.tracer.Survivors()
	}
	s.tracker.Close()

	s.mu.Lock()
	s.flushWarnings()
	for i := range survivors {
		survivors[i].Name = s.text(survivors[i].Name)
	}
	detail := chain.SessionEnd{
		Status: trace.Status(status), DurationMS: time.Since(s.started).Milliseconds(),
		Records: s.spool.Count() + 1, Survivors: survivors,
	}
	s.record(chain.Self, describe(detail.Status), detail)
	summary := s.summary
	s.mu.Unlock()

	summary.Survivors, summary.Staying = survivors, s.tracer != nil && !s.tracer.Idle()
	// A busy recorder is no trouble: readers wait for it.
	if err := s.spool.WaitCommitted(commitWait); err != nil && !errors.Is(err, spool.ErrBusy) {
		summary.Trouble = s.text(err.Error())
	}
	s.config.Debug.Info("command ended", "session", s.id, "records", detail.Records, "survivors", len(survivors))
	return summary
}

// Close goes on supervising until the last survivor is gone.
func (s *Session) Close() error {
	if s.tracer != nil {
		s.tracer.Wait()
	}
	s.approvals.Close()
	s.asking.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flushWarnings()
	return s.spool.Close()
}
