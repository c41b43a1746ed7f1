package wrapper

import (
	"encoding/binary"
	"errors"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// stage is a receiver whose signal handler and witness a test plays.
type stage struct {
	*receiver
	handler int
	answers chan func() signalSet // what the witness does and says when next asked
}

func newStage(t *testing.T) *stage {
	var pipe [2]int
	ours, theirs, err := newLink()
	if err = errors.Join(err, unix.Pipe(pipe[:]), unix.SetNonblock(pipe[0], true)); err != nil {
		t.Fatal(err)
	}
	s := &stage{&receiver{caught: pipe[0], witness: ours}, pipe[1], make(chan func() signalSet, 1)}
	t.Cleanup(func() {
		s.dismissWitness()
		_ = errors.Join(unix.Close(pipe[0]), unix.Close(pipe[1]))
	})
	go func() {
		defer theirs.close()
		for {
			if _, err := theirs.read(make([]byte, 1)); err != nil {
				return
			}
			var seen signalSet
			if len(s.answers) > 0 {
				seen = (<-s.answers)()
			}
			_ = theirs.write(binary.NativeEndian.AppendUint64(nil, uint64(seen)), nil)
		}
	}()
	return s
}

func (s *stage) catch(sig syscall.Signal, sender int32) {
	caught, _ := binary.Append(nil, binary.NativeEndian, caughtSignal{int32(sig), sender})
	_, _ = unix.Write(s.handler, caught)
}

func (s *stage) expect(t *testing.T, own signalSet, want arrivals) {
	t.Helper()
	if got := s.take(own); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

const stranger = 1 << 30 // no process's pid

func TestASecondGroupSignalIsNotTakenForADirectOne(t *testing.T) {
	s := newStage(t)
	s.catch(unix.SIGINT, stranger)
	s.answers <- func() signalSet {
		s.catch(unix.SIGINT, stranger) // the witness holds the two as one
		return setOf(unix.SIGINT)
	}
	s.expect(t, 0, arrivals{group: setOf(unix.SIGINT)})
	s.expect(t, 0, arrivals{})
	s.catch(unix.SIGINT, stranger)
	s.expect(t, 0, arrivals{direct: setOf(unix.SIGINT)})
}

func TestCtrlZThatTheWitnessLacks(t *testing.T) {
	s := newStage(t)
	s.catch(unix.SIGTSTP, kernel)
	s.expect(t, 0, arrivals{earlyStop: true})

	// After a stop and fg, it is one whose handler ran late.
	s.catch(unix.SIGTSTP, kernel)
	s.answers <- func() signalSet { return setOf(unix.SIGCONT) }
	s.expect(t, setOf(unix.SIGTSTP), arrivals{group: setOf(unix.SIGCONT)})
}
