package main

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"agentaudit/cmd/internal/config"
	"agentaudit/cmd/internal/render"
	"agentaudit/recorder"
	"agentaudit/supervise"
	"agentaudit/supervise/agent"
	"agentaudit/supervise/trace"
	"agentaudit/wrapper"
)

// reportSeparator stands between the closing line and any trouble, in what the wrapper is told.
const reportSeparator = "\x00"

// runSidecar is the supervisor: the command's parent, which stays until the last process is gone.
func runSidecar() error {
	// Several goroutines sit in system calls for good. Without spare Ps the runtime would keep taking
	// theirs away, and to do so wake every 20 µs. This stops the world, so it must come before them:
	// Go 1.26 can miss a goroutine that is just entering a call, and then waits a minute for it.
	runtime.GOMAXPROCS(8)
	monitor, err := wrapper.Attach()
	if err != nil {
		return exitError{exitExec, err}
	}
	defer monitor.Close()
	session, err := openSession(monitor.Argv, monitor.Payload)
	if err != nil {
		monitor.Fail(err.Error())
		return nil
	}
	argv, env, filter := session.Command()
	summary := session.Run(monitor.Start(argv, env, wrapper.Filter(filter)), monitor.Listener, monitor.Notify)
	monitor.Finish([]byte(closingLine(&summary)+reportSeparator+summary.Trouble), summary.Staying)
	return session.Close()
}

func openSession(argv []string, payload []byte) (*supervise.Session, error) {
	flags, err := decodeFlags(payload)
	if err != nil {
		return nil, err
	}
	a, err := (&globalFlags{LogLevel: config.LogLevel{Name: flags.logLevel}}).load()
	if err != nil {
		return nil, err
	}
	flags.completeness = cmp.Or(flags.completeness, supervise.Completeness(a.Audit.Completeness.Name))
	flags.enforce = flags.enforce || a.Policy.Mode.Name == "enforce"
	warnings, err := a.warningLog()
	if err != nil {
		return nil, err
	}
	if err := recorder.CheckFolder(a.General.DataDir); err != nil {
		return nil, err
	}
	cwd, err := syscall.Getwd()
	if err != nil {
		cwd = "/" // it has been deleted, so no file is inside the project
	}
	env := slices.DeleteFunc(wrapper.Environ(), func(entry string) bool { return strings.HasPrefix(entry, flagsVariable+"=") })
	return supervise.Open(supervise.Config{
		Agent: agent.Config{
			Name: flags.agent, Argv: argv, Cwd: cwd, Self: lastingSelf(), StateDir: a.StateDir, Prices: a.Prices.Table(),
			Env: append(env, flagsVariable+"="+strings.Join(flags.guarantees(), " ")),
		},
		Policy: a.policyConfig, DataDir: a.General.DataDir,
		Completeness: flags.completeness, HashesOnly: a.Audit.Content.Name == "none",
		Enforce: flags.enforce, Offline: flags.offline, NoTrace: flags.noTrace, ApprovalTimeout: a.Policy.Timeout.Duration(),
		StartRecorder: a.startRecorder, Warnings: warnings, Debug: a.backgroundLog(),
	})
}

// lastingSelf returns a path that runs this very binary for as long as this process lives, even if
// an upgrade replaces the file.
func lastingSelf() string {
	if trace.HasProc() {
		return "/proc/" + strconv.Itoa(os.Getpid()) + "/exe"
	}
	self, _ := os.Executable() // without it hooks fail, which is a gap
	return self
}

// closingLine sums a session up.
func closingLine(s *supervise.Summary) string {
	parts := []string{render.Count(s.ToolCalls, "tool call")}
	if s.Traced {
		parts = append(parts, render.Count(s.Processes, "program"), render.Count(s.FileChanges, "file change"))
	}
	line := fmt.Sprintf("session %.8s: %s, %s", s.SessionID, strings.Join(parts, ", "), render.Count(s.Warnings, "warning"))
	if s.Warnings > 0 {
		line += " (audit show)"
	}
	if !s.Traced {
		line += "; processes, files and connections were not recorded"
	}
	var names []string
	for _, survivor := range s.Survivors {
		if !slices.Contains(names, survivor.Name) {
			names = append(names, survivor.Name)
		}
	}
	if len(names) > 0 {
		line += "; still running, and supervised: " + strings.Join(names, ", ")
	}
	return line
}
