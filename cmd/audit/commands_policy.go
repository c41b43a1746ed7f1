package main

import (
	"os"

	"github.com/adrg/xdg"

	"agentaudit/supervise/policy"
)

// policyCommands are the commands that explain and answer the policy.
type policyCommands struct {
	Digest digestCommand `cmd:"" help:"List calls that wait for approval and flagged ones; approve or deny."`
	Check  checkCommand  `cmd:"" help:"Say what the policy would decide for a command line. Runs nothing."`
}

// policyConfig describes this user's machine and settings to the policy.
func (a *app) policyConfig(project, agent string) policy.Config {
	binary, _ := os.Executable() // without it, the rest is still guarded
	return policy.Config{
		Home: xdg.Home, Project: project, Agent: agent,
		DataDir: a.General.DataDir, StateDir: a.StateDir, SettingsFile: a.File, Binary: binary,
		TempDirs: []string{os.TempDir(), "/tmp", "/var/tmp", "/dev/shm"},
		Env:      os.Environ(), Rules: a.Policy.Rules,
	}
}
