package agent

import (
	"errors"
	"io"
	"os"
	"syscall"

	"github.com/go-json-experiment/json/jsontext"

	"agentaudit/supervise/event"
	"agentaudit/supervise/hook"
	"agentaudit/supervise/hook/client"
)

var errNotAgent = errors.New("only the session's agent may report, not a process of one of its tool calls; " +
	"an agent that reports through a script needs audit exec --agent generic")

// serve handles one client of the session's socket.
func (t *Tracker) serve(conn *hook.Conn) {
	if conn.Purpose == client.Join {
		t.admit(conn)
		return
	}
	done := make(chan struct{})
	t.mu.Lock()
	r := t.reporter(conn.PID)
	if r != nil {
		r.clients[conn] = done
	}
	t.mu.Unlock()
	if r == nil {
		t.sink.Gap("a report through audit hook was refused: it came from a process other than the agent or its hooks")
		conn.Refuse(errNotAgent)
		return
	}
	defer func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(r.clients, conn)
		close(done)
	}()
	for {
		payload, err := readPayload(conn.Input)
		if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
			return
		} else if err != nil {
			t.sink.Gap("a report from the agent was cut short or is not JSON")
			conn.Refuse(err)
			return
		}
		r.handle(conn, payload)
	}
}

// handle takes one report and replies to it.
func (r *run) handle(conn *hook.Conn, payload jsontext.Value) {
	t := r.tracker
	if reader, ok := r.adapter.(transcribed); ok {
		reader.catchUp(payload) // the transcript may tell of the call before its hook does
	}
	t.mu.Lock()
	out, err := r.adapter.report(payload)
	if err == nil && !r.heard && (r.profile != nil || out.starts != nil) {
		r.heard, r.execs, r.backlog = true, false, nil
	}
	var id string
	if out.starts != nil {
		id = out.starts.ID
	}
	t.mu.Unlock()
	if err != nil {
		t.sink.Gap("a report from the agent was not understood: " + err.Error())
		conn.Fail(err)
		return
	}
	if id != "" {
		out.denial = r.authorize(out.starts, id)
	}
	var reply []byte
	if out.denial != "" || out.note != "" {
		reply = encode(r.adapter.answer(out))
	}
	conn.Reply(reply)
}

// authorize waits for the policy's decision. An agent that ends meanwhile does not wait with it.
func (r *run) authorize(c *call, id string) (denial string) {
	decided := make(chan string, 1)
	go func() { decided <- r.tracker.sink.Authorize(id) }()
	select {
	case denial = <-decided:
	case <-r.ending:
		return "the session has ended"
	}
	r.tracker.mu.Lock()
	defer r.tracker.mu.Unlock()
	if denial != "" {
		c.answered = true // the Sink has recorded by whom
		r.end(c, result{output: denial, failed: true})
	}
	return denial
}

// reporter returns the run that a process may report for.
func (t *Tracker) reporter(pid int) *run {
	if !t.config.Traced {
		return t.untracedReporter(pid)
	}
	p := t.callers[pid]
	if p == nil {
		return nil
	}
	if m := t.memberOf(p); !m.run.finished && (m.role == roleHook || m.role == roleAgent) {
		return m.run
	}
	return nil
}

// untracedReporter has only the present tree of processes to go by: the sender must descend from the
// command, and not through a tool call's shell.
func (t *Tracker) untracedReporter(pid int) *run {
	r := t.main
	for pid > 1 && pid != r.pid {
		parent, argv, err := hook.Inspect(pid)
		program := &event.Program{Argv: argv}
		if _, isTool := r.toolShell(&event.Event{Program: *program}); err != nil || isTool || r.runsCall(program) {
			return nil
		}
		if parent == os.Getpid() && r.pid == 0 {
			return r // it reports before Started
		}
		pid = parent
	}
	if pid != r.pid {
		return nil
	}
	return r
}

func (r *run) runsCall(program *event.Program) bool {
	script, _ := shellScript(program)
	return r.open(func(c *call) bool { return c.kind == kindShell && c.match != "" && c.match == script }) != nil
}
