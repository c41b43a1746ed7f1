package supervise

import (
	"cmp"
	"fmt"
	"strconv"

	"agentaudit/chain"
	"agentaudit/supervise/event"
)

// attempt is a system call in masked words. It can wait for its outcome, as an event cannot.
type attempt struct {
	pid            int
	actor, summary string
	key, subject   string // what a warning shows: path, address, argv or target
	hash           func() string
	detail         func(chain.Scored) chain.Detail
}

func (s *Session) actor(program *event.Program) string {
	return s.text(cmp.Or(program.Invoked, "unknown"))
}

// attemptOf words an event. Its summary names the files under folder, if one is given, from there.
func (s *Session) attemptOf(ev *event.Event, sc *scope, folder string) *attempt {
	origin := chain.Origin{PID: ev.Process.PID, ToolCallID: sc.callID}
	a := &attempt{pid: origin.PID, actor: s.actor(&ev.Process.Program)}
	a.hash = func() string { return hashOf(a.summary) }
	switch ev.Kind {
	case event.Exec:
		argv := s.arguments(s.tracker.WithoutPrompts(ev.Program))
		detail := chain.Process{Origin: origin, PPID: recordedParent(ev.Process), Exe: s.text(ev.Program.Exe), Argv: argv.kept, Cwd: s.text(ev.Program.Cwd)}
		if argv.size > 0 {
			detail.ArgvSize, detail.ArgvHash = argv.size, argv.hash()
		}
		a.actor, a.summary, a.hash = s.actor(&ev.Program), argv.summary(), argv.hash
		a.key, a.subject = "argv", a.summary
		a.detail = func(scored chain.Scored) chain.Detail { detail.Scored = scored; return detail }
	case event.Write:
		detail := chain.FileWrite{
			Origin: origin, Path: s.text(ev.Path), Op: ev.Op, From: s.text(ev.From),
			Replaces: ev.Op == chain.OpRename && ev.Truncate, Private: ev.Private, Futile: ev.Fails(),
		}
		a.key, a.subject, a.summary = "path", detail.Path, describeChange(&detail, folder)
		a.detail = func(scored chain.Scored) chain.Detail { detail.Scored = scored; return detail }
	case event.Read:
		a.key, a.subject = "path", s.text(ev.Path)
		a.summary = "read " + relative(a.subject, folder)
		a.detail = func(scored chain.Scored) chain.Detail {
			return chain.FileRead{Origin: origin, Path: a.subject, Scored: scored}
		}
	case event.Connect:
		a.key, a.subject = "address", s.text(ev.Address)
		a.summary = "connect " + a.subject
		a.detail = func(scored chain.Scored) chain.Detail {
			return chain.Network{Origin: origin, Address: a.subject, Scored: scored}
		}
	default: // Control has no record type of its own: what matters is that it was or was not let through.
		a.key, a.subject = "target", strconv.Itoa(ev.Target)
		a.summary = fmt.Sprintf("send signal %d to process %d", ev.Signal, ev.Target)
		if ev.Signal == 0 {
			a.summary = "take control of process " + a.subject
		}
		a.detail = func(scored chain.Scored) chain.Detail {
			answer := chain.AnswerAllow
			if refused(scored.Decision.Outcome) {
				answer = chain.AnswerDeny
			}
			return chain.Permission{Answer: answer, By: chain.ByPolicy, ToolName: sc.tool, ToolCallID: sc.callID, Reason: scored.Decision.Reason}
		}
	}
	return a
}

func describeChange(change *chain.FileWrite, folder string) string {
	from := change.From
	if change.Op != chain.OpSymlink { // whose From is the link's own text
		from = relative(from, folder)
	}
	return string(change.Op) + " " + change.Op.Operands(relative(change.Path, folder), from)
}

func relative(path, folder string) string {
	if folder != "" && len(path) > len(folder) && chain.Within(path, folder) {
		return path[len(folder)+1:]
	}
	return path
}

// recordedParent skips subshells, which have no record for a reader to hang their children on.
func recordedParent(process *event.Process) int {
	parent := process.Parent
	for parent != nil && parent.Forked && parent.Parent != nil {
		parent = parent.Parent
	}
	if parent == nil {
		return 0
	}
	return parent.PID
}
