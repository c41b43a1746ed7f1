package main

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/go-json-experiment/json"

	"agentaudit/recorder"
	"agentaudit/supervise"
	"agentaudit/supervise/agent"
	"agentaudit/supervise/trace"
	"agentaudit/wrapper"
)

// runSidecar is the supervisor: the command's parent, which stays until the last process is gone.
func runSidecar() error {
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
	summary := session.Run(monitor.Start(session.Command()), monitor.Notify)
	report, err := json.Marshal(summary)
	monitor.Finish(report, summary.Staying)
	return errors.Join(err, session.Close())
}

func openSession(argv []string, payload []byte) (*supervise.Session, error) {
	var flags sessionFlags
	if err := json.Unmarshal(payload, &flags); err != nil {
		return nil, err
	}
	a, err := flags.Global.load()
	if err != nil {
		return nil, err
	}
	flags.Completeness = cmp.Or(flags.Completeness, &a.Audit.Completeness)
	flags.Enforce = flags.Enforce || a.Policy.Mode.Name == "enforce"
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
			Name: flags.Agent, Argv: argv, Cwd: cwd, Self: lastingSelf(), StateDir: a.StateDir, Prices: a.Prices.Table(),
			Env: append(env, flagsVariable+"="+strings.Join(flags.guarantees(), " ")),
		},
		Policy: a.policyConfig, DataDir: a.General.DataDir,
		Completeness: supervise.Completeness(flags.Completeness.Name), HashesOnly: a.Audit.Content.Name == "none",
		Enforce: flags.Enforce, Offline: flags.Offline, NoTrace: flags.NoTrace, ApprovalTimeout: a.Policy.Timeout.Duration(),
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

// runLauncher becomes the command, under the filter if the session is traced.
func runLauncher() error {
	return commandFailure(wrapper.Launch(func(link *os.File) error {
		if link == nil {
			return nil
		}
		return trace.Install(link)
	}))
}

func commandFailure(err error) error {
	if failure, ok := errors.AsType[*wrapper.CommandError](err); ok {
		return exitError{failure.Status(), err}
	}
	return exitError{exitExec, err}
}
