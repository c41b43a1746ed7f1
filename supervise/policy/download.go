package policy

import (
	"slices"
	"strconv"
	"strings"

	"agentaudit/chain"
	"agentaudit/supervise/event"
)

// pipeID is a pipe's inode, or in a forecast any number. Zero is no pipe.
type pipeID uint64

// stage is a program in a pipeline.
type stage struct {
	command       command
	stdin, stdout pipeID
}

const (
	longestPipeline = 16
	mostDownloads   = 64  // remembered for one tool call
	mostUnseen      = 128 // programs that may start between a pipeline's middle and its download
)

func isDownloader(name string) bool {
	switch name {
	case "curl", "wget", "wget2", "xh", "aria2c", "nc", "ncat", "netcat", "socat":
		return true
	}
	return false
}

func (s *CallState) noteDownload(path string) {
	if len(s.downloaded) < mostDownloads {
		s.downloaded = append(s.downloaded, path)
	}
}

// scriptDescriptor returns the descriptor from which an interpreter reads its code, if any.
func (c *command) scriptDescriptor() (string, bool) {
	if c.fromStdin {
		return "0", true
	}
	if fd, ok := strings.CutPrefix(c.file, "/dev/fd/"); ok {
		return fd, true
	}
	return strings.CutPrefix(c.file, "/proc/self/fd/")
}

// findPipes looks at the descriptors that a starting program inherits. Those of a program that could
// only be the middle of a pipeline matter when there is a download, and are left until then.
func (a *attempt) findPipes() {
	m, pid := a.memory, a.Process.PID
	fd, runsInput := a.command.scriptDescriptor()
	downloads := isDownloader(a.command.name)
	switch {
	case downloads:
		for _, earlier := range m.unseen {
			if stdin := pipeOf(procLink(earlier, "fd/0")); stdin != 0 && earlier != pid {
				m.noteStage(stage{stdin: stdin, stdout: pipeOf(procLink(earlier, "fd/1"))})
			}
		}
		m.unseen, m.alert = nil, mostRemembered
	case m.alert > 0:
		m.alert--
	case !runsInput:
		m.unseen = append(m.unseen[max(0, len(m.unseen)-mostUnseen):], pid)
		return
	}
	if !runsInput {
		fd = "0"
	}
	input := procLink(pid, "fd/"+fd)
	if a.stdin = pipeOf(input); a.command.fromStdin && strings.HasPrefix(input, "/") {
		a.command.file = input // sh < script
	}
	if a.stdin != 0 || downloads {
		output := procLink(pid, "fd/1")
		if a.stdout = pipeOf(output); downloads && strings.HasPrefix(output, "/") && !chain.Within(output, "/dev") {
			a.state.noteDownload(output)
		}
	}
}

// pipeOf returns the pipe that a descriptor's link leads to, if any.
func pipeOf(target string) pipeID {
	digits, ok := strings.CutPrefix(target, "pipe:[")
	if !ok {
		return 0
	}
	inode, _ := strconv.ParseUint(strings.TrimSuffix(digits, "]"), 10, 64)
	return pipeID(inode)
}

func (p *Policy) runsDownload(a *attempt) string {
	const reason = "runs a download as a script, unread"
	c := &a.command
	if len(a.state.downloaded) > 0 && slices.Contains(a.state.downloaded, resolve(c.file)) {
		return reason
	}
	downloads := isDownloader(c.name)
	if a.stdin == 0 && (!downloads || a.stdout == 0) {
		return ""
	}
	// The programs of a pipeline start in any order, so whichever completes it is flagged.
	self := stage{*c, a.stdin, a.stdout}
	from, fromFound := a.memory.walk(self, true)
	to, toFound := a.memory.walk(self, false)
	a.memory.noteStage(self)
	switch {
	case fromFound && toFound:
		if p.worksForAgent(a.Process) && slices.ContainsFunc(from.args, p.isAgentsSite) {
			return "" // it updates itself
		}
		a.pipeline = []command{from, to}
	case c.interpreter == shell && c.fromStdin && a.state.connected != nil && a.state.connected == a.Process.Parent && !p.isAgent(a.Process.Parent):
		// A script has fetched something itself, and feeds a shell.
	case downloads && !a.announced && p.isSubstituted(a):
	default:
		return ""
	}
	return reason
}

func (p *Policy) isAgentsSite(link string) bool {
	return strings.HasPrefix(link, "https://"+p.config.Agent+".ai/")
}

// walk follows pipes upstream to a download, or downstream to an interpreter that runs its input.
func (m *memory) walk(from stage, upstream bool) (command, bool) {
	front := []stage{from}
	for range longestPipeline {
		var next []stage
		for _, at := range front {
			_, runsInput := at.command.scriptDescriptor()
			if upstream && isDownloader(at.command.name) || !upstream && runsInput && at.stdin != 0 {
				return at.command, true
			}
			pipe := at.stdout
			if upstream {
				pipe = at.stdin
			}
			for _, other := range m.stages[pipe] {
				if len(next) < longestPipeline && (upstream && other.stdout == pipe || !upstream && other.stdin == pipe) {
					next = append(next, other)
				}
			}
		}
		front = next
	}
	return command{}, false
}

func (m *memory) noteStage(s stage) {
	// Only the two ends are ever quoted, and arguments can be long.
	if _, runsInput := s.command.scriptDescriptor(); !runsInput && !isDownloader(s.command.name) {
		s.command = command{}
	}
	for _, pipe := range []pipeID{s.stdin, s.stdout} {
		if pipe != 0 {
			// A session whose input is a pipe hands that to every program.
			kept := m.stages[pipe]
			put(&m.stages, pipe, append(kept[max(0, len(kept)-longestPipeline):], s))
		}
	}
}

// isSubstituted reports whether the shell that starts a download will run its output, as in
// eval "$(curl …)". No pipe shows that, but the shell's script does.
func (p *Policy) isSubstituted(a *attempt) bool {
	caller := commandOf(&a.Process.Program)
	script := caller.code
	if !caller.inline {
		script = head(caller.file, longestScript)
		if first, _, _ := strings.Cut(script, "\n"); caller.interpreter != shell && (!strings.HasPrefix(first, "#!") || !strings.Contains(first, "sh")) {
			return false
		}
	} else if caller.interpreter != shell {
		return false
	}
	forecast := p.newForecast(nil)
	_ = forecast.call(&event.Call{Command: script, Cwd: a.Program.Cwd})
	return slices.ContainsFunc(forecast.findings, func(f Finding) bool {
		return f.Filter == downloadFilter && slices.EqualFunc(f.Subject.Argv, a.command.argv(), func(announced, real string) bool {
			return announced == real || strings.Contains(announced, unknown)
		})
	})
}
