package wrapper

import (
	"encoding/binary"
	"errors"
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

func (s *stage) catch(signals ...caughtSignal) {
	caught, _ := binary.Append(nil, binary.NativeEndian, signals)
	_, _ = unix.Write(s.handler, caught)
}

func expect(t *testing.T, got, want arrivals) {
	t.Helper()
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

const stranger = 1 << 30 // no process's pid

func TestASecondGroupSignalIsNotTakenForADirectOne(t *testing.T) {
	s, interrupt := newStage(t), caughtSignal{int32(unix.SIGINT), stranger}
	s.catch(interrupt)
	s.answers <- func() signalSet {
		s.catch(interrupt) // the witness holds the two as one
		return setOf(unix.SIGINT)
	}
	expect(t, s.take(0), arrivals{group: setOf(unix.SIGINT)})
	expect(t, s.take(0), arrivals{})
	s.catch(interrupt)
	expect(t, s.take(0), arrivals{direct: setOf(unix.SIGINT)})
}

// As when the wrapper itself was stopped by SIGSTOP.
func TestSIGCONTToUsCancelsTheGroupsStop(t *testing.T) {
	s := newStage(t)
	s.catch(caughtSignal{int32(unix.SIGCONT), stranger})
	s.answers <- func() signalSet { return setOf(unix.SIGTSTP) }
	expect(t, s.take(0), arrivals{direct: setOf(unix.SIGCONT)})
	s.catch(caughtSignal{int32(unix.SIGTSTP), stranger})
	expect(t, s.take(0), arrivals{direct: setOf(unix.SIGTSTP)})
}

func TestWaking(t *testing.T) {
	stop, goOn := setOf(unix.SIGTSTP), setOf(unix.SIGCONT)
	ctrlZ, direct := []caughtSignal{{int32(unix.SIGTSTP), kernel}}, []caughtSignal{{int32(unix.SIGCONT), stranger}}
	for name, c := range map[string]struct {
		caught, late []caughtSignal
		witnessed    signalSet
		first, then  arrivals
	}{
		"the Ctrl-Z that stopped us is caught late": {late: ctrlZ, witnessed: goOn, first: arrivals{group: goOn}},
		"kill -TSTP %1, and then fg":                {caught: []caughtSignal{{int32(unix.SIGTSTP), stranger}}, witnessed: goOn, first: arrivals{group: goOn}},
		"Ctrl-Z right after fg":                     {caught: ctrlZ, witnessed: stop, first: arrivals{group: stop}},
		"the same, caught late":                     {late: ctrlZ, witnessed: stop, then: arrivals{direct: stop}},
		"fg and Ctrl-Z just before we stopped":      {caught: direct, witnessed: stop},
		"SIGCONT to us alone":                       {witnessed: stop},
		"another SIGCONT after fg":                  {late: direct, witnessed: goOn, first: arrivals{group: goOn}, then: arrivals{direct: goOn}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.catch(c.caught...)
			s.answers <- func() signalSet { return c.witnessed }
			expect(t, s.takeOnWaking(), c.first)
			s.catch(c.late...)
			expect(t, s.take(0), c.then)
		})
	}
}
