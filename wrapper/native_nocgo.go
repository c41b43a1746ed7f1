//go:build !cgo

package wrapper

import (
	"errors"
	"os"
	"syscall"
)

// Without cgo every entry point fails on supported, and the rest only has to compile.

func supported() error {
	return errors.New("this build cannot run commands: it was made without cgo (build with CGO_ENABLED=1 and a C compiler)")
}

// Environ returns the environment.
func Environ() []string { return os.Environ() }

func encodeCommand(_, _ []string, _ signalState, _ Filter, _ link) []byte { return nil }

func launcher() (int, link, error)            { return 0, closedLink, supported() }
func startingSignals() signalState            { return signalState{} }
func closedAtStart(int) bool                  { return false }
func block(signalSet)                         {}
func unblock(signalSet)                       {}
func restoreActions(signalSet)                {}
func execvp(_, _ []string, _ signalSet) error { return supported() }
func catch(signalSet, int)                    {}
func suffer(syscall.Signal, bool)             {}
func forkWitness(int, []int) (int, error)     { return 0, supported() }
