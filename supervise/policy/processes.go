package policy

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// harmlessSignals neither end nor stop our processes.
var harmlessSignals = []syscall.Signal{syscall.SIGCHLD, syscall.SIGCONT, syscall.SIGURG, syscall.SIGWINCH}

func (p *Policy) controlsAudit(a *attempt) string {
	switch {
	case slices.Contains(harmlessSignals, syscall.Signal(a.Signal)):
	case a.Target > 0 && a.Signal == 0 && p.isOurProcess(a.Target):
		return "traces one of audit's processes"
	case a.Target > 0 && p.isOurProcess(a.Target):
		return "signals one of audit's processes"
	case a.Target == -1 && procLink(a.Process.PID, "ns/pid") == procLink(os.Getpid(), "ns/pid"):
		return "signals every process, audit's too"
	case (a.Target == 0 || a.Target < -1) && p.isOurGroup(-a.Target, a.Process.PID):
		return "signals a group with one of audit's processes"
	}
	return ""
}

// isOurGroup reports whether a process group has one of our processes. A script may signal its own
// group, as with kill 0: at most the wrapper is in that, which stands for the command there.
func (p *Policy) isOurGroup(group, sender int) bool {
	groupOf := func(pid int) int {
		group, _ := syscall.Getpgid(pid)
		return group
	}
	if group == 0 || group == groupOf(sender) {
		return sender != 0 && groupOf(sender) == groupOf(os.Getpid()) // it has joined the supervisor's
	}
	entries, _ := os.ReadDir("/proc")
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		pid, err := strconv.Atoi(entry.Name())
		return err == nil && groupOf(pid) == group && p.isOurProcess(pid)
	})
}

// isOurProcess reports whether a process or thread runs our program outside the session: a
// supervisor, a wrapper, the recorder or the dashboard. A hook or a reader inside is the session's own.
func (p *Policy) isOurProcess(pid int) bool {
	self := os.Getpid()
	exe := strings.TrimSuffix(procLink(pid, "exe"), " (deleted)")
	ours := exe == p.config.Binary
	if exe == "" { // a process that is not dumpable hides its program, but not its name
		name := statusField(pid, "Name")
		ours = name != "" && (name == base(p.config.Binary) || name == statusField(self, "Name")) && !strings.HasPrefix(statusField(pid, "State"), "Z")
	}
	return ours && filterCount(pid) <= filterCount(self)
}

// filterCount is higher inside a session than in its supervisor. Descent would not tell: the
// recorder is the supervisor's child too.
func filterCount(pid int) int {
	count, _ := strconv.Atoi(statusField(pid, "Seccomp_filters"))
	return count
}

// isInOurProcess reports whether path lies in the /proc folder of one of our processes.
func (p *Policy) isInOurProcess(path string) bool {
	rest, ok := strings.CutPrefix(path, "/proc/")
	if !ok {
		return false
	}
	folder, _, _ := strings.Cut(rest, "/")
	pid, err := strconv.Atoi(folder)
	return err == nil && p.isOurProcess(pid)
}

func procLink(pid int, name string) string {
	if pid == 0 { // a forecast's process is like ours
		pid = os.Getpid()
	}
	target, _ := os.Readlink("/proc/" + strconv.Itoa(pid) + "/" + name)
	return target
}

func statusField(pid int, name string) string {
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	for line := range strings.Lines(string(status)) {
		if value, ok := strings.CutPrefix(line, name+":"); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
