//go:build !linux

package trace

import (
	"errors"
	"os"
	"syscall"

	"agentaudit/chain"
)

var errUnsupported = errors.New("only Linux has seccomp")

// Tracer cannot be had on this system: [Probe] says so, and [New] fails.
type Tracer struct{}

func Probe() error                           { return errUnsupported }
func Features() []Feature                    { return nil }
func Inside() bool                           { return false }
func BlocksPrivilege() bool                  { return false }
func Install(*os.File) error                 { return errUnsupported }
func New(Options) (*Tracer, *os.File, error) { return nil, nil, errUnsupported }

func (*Tracer) Attach(int) error                      { return errUnsupported }
func (*Tracer) Run(Handler, func(syscall.WaitStatus)) {}
func (*Tracer) Survivors() []chain.Survivor           { return nil }
func (*Tracer) Idle() bool                            { return true }
func (*Tracer) Wait()                                 {}

// HasProc reports whether there is a /proc of Linux's kind.
func HasProc() bool { return false }
