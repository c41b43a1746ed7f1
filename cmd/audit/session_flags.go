package main

import (
	"fmt"
	"slices"

	"agentaudit/supervise"
)

// sessionFlags is what the sidecar is told. It reads the settings itself.
type sessionFlags struct {
	agent                     string
	enforce, offline, noTrace bool
	completeness              supervise.Completeness // empty if not given
	logLevel                  string
}

// flagsFormat is plain text, since JSON is slow at its first use and the command waits.
const flagsFormat = "%q %t %t %t %q %q"

func (f sessionFlags) encode() []byte {
	return fmt.Appendf(nil, flagsFormat, f.agent, f.enforce, f.offline, f.noTrace, f.completeness, f.logLevel)
}

func decodeFlags(text []byte) (f sessionFlags, err error) {
	_, err = fmt.Sscanf(string(text), flagsFormat, &f.agent, &f.enforce, &f.offline, &f.noTrace, &f.completeness, &f.logLevel)
	return f, err
}

// flagsVariable tells an audit exec inside a session what that session already guarantees.
const flagsVariable = "AUDIT_SESSION_FLAGS"

// guarantees lists the promises that these flags make.
func (f sessionFlags) guarantees() []string {
	var flags []string
	for _, level := range supervise.Levels[:slices.Index(supervise.Levels, f.completeness)+1] {
		flags = append(flags, "--completeness="+string(level))
	}
	if f.enforce {
		flags = append(flags, "--enforce")
	}
	if f.offline {
		flags = append(flags, "--offline")
	}
	return flags
}
