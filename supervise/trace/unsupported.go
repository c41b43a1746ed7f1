//go:build !linux

package trace

import (
	"errors"
	"syscall"

	"agentaudit/chain"
)

var errUnsupported = errors.New("only Linux has seccomp")

// Tracer cannot be had on this system: [Probe] says so, and [New] fails.
type Tracer struct{}

func Probe() error                         { return errUnsupported }
func Features() []Feature                  { return nil }
func Inside() bool                         { return false }
func BlocksPrivilege() bool                { return false }
func New(Options) (*Tracer, Filter, error) { return nil, Filter{}, errUnsupported }

func (*Tracer) Attach(_, _ int) error                 { return errUnsupported }
func (*Tracer) Run(Handler, func(syscall.WaitStatus)) {}
func (*Tracer) Survivors() []chain.Survivor           { return nil }
func (*Tracer) Idle() bool                            { return true }
func (*Tracer) Wait()                                 {}

// HasProc reports whether there is a /proc of Linux's kind.
func HasProc() bool { return false }
