package agent

import (
	"time"

	"agentaudit/chain"
	"agentaudit/supervise/event"
)

// maxBacklog is more commands than an agent starts before its first hook.
const maxBacklog = 512

// newExec describes a command as a tool call. Its command line is worked out if it is not given.
func (r *run) newExec(program *event.Program, command string) *call {
	t := r.tracker
	if command == "" && len(program.Argv) == 3 {
		command, _ = shellScript(program)
	}
	var argv []string
	if command = t.scriptWithoutPrompts(command); command == "" {
		argv = t.WithoutPrompts(*program)
		command = quoteAll(argv)
	}
	var kept clip
	kept.add([]byte(command))
	command = string(kept.bytes())
	return &call{kind: kindExec, since: time.Now(), Call: event.Call{
		ID: t.newID("exec"), Tool: chain.ExecTool, Input: encode(map[string]string{"command": command}),
		Summary: command, Command: command, Argv: argv, Cwd: program.Cwd,
	}}
}

// startExec begins the call for a command that nothing else accounts for. It ends with its process.
func (r *run) startExec(program *event.Program, command string) *call {
	c := r.newExec(program, command)
	r.calls = append(r.calls, c) // as many as there are processes
	r.announce(c)
	return c
}

// remember keeps a command that an agent starts before its first hook. It is the agent's own
// start-up if a hook follows, and an Exec call if none does.
func (r *run) remember(program *event.Program) *call {
	if !r.expected || r.heard || r.finished {
		return nil
	}
	c := r.newExec(program, "")
	if r.backlog = append(r.backlog, c); len(r.backlog) == maxBacklog {
		r.giveUp()
		r.recordBacklog()
	}
	return c
}

func (r *run) recordBacklog() {
	for _, c := range r.backlog {
		r.calls = append(r.calls, c)
		if r.announce(c); c.exit != nil {
			r.abandon(c)
		}
	}
	r.backlog = nil
}
