package wrapper

import (
	"encoding/binary"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// signalSet has bit n-1 for signal n.
type signalSet uint64

func setOf(signals ...syscall.Signal) signalSet {
	var set signalSet
	for _, sig := range signals {
		set |= 1 << (sig - 1)
	}
	return set
}

func (s signalSet) has(sig syscall.Signal) bool { return s&setOf(sig) != 0 }

// stopOrGo are the two signals that cancel each other.
func stopOrGo() signalSet { return setOf(unix.SIGTSTP, unix.SIGCONT) }

// then adds later signals, as the kernel does to those that are pending.
func (s signalSet) then(later signalSet) signalSet {
	if later&stopOrGo() != 0 {
		s &^= stopOrGo()
	}
	return s | later
}

// inOrder lists the signals with SIGCONT last: a stopped command must wake up with the others pending.
func (s signalSet) inOrder() []syscall.Signal {
	var signals []syscall.Signal
	for sig := syscall.Signal(1); sig <= 64; sig++ {
		if s.has(sig) && sig != unix.SIGCONT {
			signals = append(signals, sig)
		}
	}
	if s.has(unix.SIGCONT) {
		signals = append(signals, unix.SIGCONT)
	}
	return signals
}

// signalState is what a program inherits across exec.
type signalState struct{ ignored, blocked signalSet }

// relayed is every signal but those that the kernel and the Go runtime send for our own doings.
func relayed() signalSet { return ^setOf(unix.SIGCHLD, unix.SIGURG, unix.SIGTTIN, unix.SIGTTOU) }

// caughtSignal is what the signal handler writes.
type caughtSignal struct{ Number, Sender int32 }

// kernel is the sender of a signal that no process sent, such as that of a key.
const kernel = -1

// arrivals are the signals that have come, by whom they were sent to.
type arrivals struct {
	direct signalSet // this process alone
	group  signalSet // its whole process group
}

func (a arrivals) all() signalSet { return a.direct | a.group }

// receiver catches signals, and tells those sent to this process from those sent to its group, such
// as Ctrl-C or "kill %1". The kernel does not say which it was, so a witness stands by: a forked
// process in the same group that blocks every signal, and says on request which it has got.
type receiver struct {
	caught     int // a pipe of caughtSignal
	witness    link
	witnessPID int
	sidecar    int
	early      signalSet // known before our own copy was read: any thread may catch that, and be held up
	met        signalSet // all that the group has been known to get
}

// witnessPatience bounds the wait for a witness that somebody has stopped.
const witnessPatience = 3 * time.Second

// newReceiver must be called on a locked thread that outlives the command.
func newReceiver() (*receiver, error) {
	var ends [2]int
	if err := unix.Pipe(ends[:]); err != nil {
		return nil, err
	}
	for _, fd := range ends {
		unix.CloseOnExec(fd)
		_ = unix.SetNonblock(fd, true) // cannot fail on a new pipe
	}
	catch(relayed(), ends[1])
	signal.Ignore(unix.SIGTTIN, unix.SIGTTOU) // we stop only when the command does; the sidecar inherits this
	return &receiver{caught: ends[0], witness: closedLink}, nil
}

// summonWitness is given the descriptors whose closing somebody waits for.
func (r *receiver) summonWitness(unwanted []int) error {
	ours, theirs, err := newLink()
	if err != nil {
		return err
	}
	defer theirs.close()
	r.witness = ours
	r.witnessPID, err = forkWitness(int(theirs), append(unwanted, int(ours)))
	return err
}

func (r *receiver) dismissWitness() {
	r.witness.close()
	if r.witnessPID != 0 {
		_ = unix.Kill(r.witnessPID, unix.SIGKILL) // our child, and not yet reaped
		reap(r.witnessPID)
		r.witnessPID = 0
	}
}

// witnessed returns the signals sent to the group since the last call. The kernel signals a group's
// newest member first, so the witness has whatever we have.
func (r *receiver) witnessed() signalSet {
	var answer [8]byte
	if r.witness.write([]byte{0}, nil) != nil || !ready(int(r.witness), unix.POLLIN, witnessPatience) {
		r.dismissWitness()
	}
	_, _ = r.witness.read(answer[:]) // with no witness, every signal counts as direct
	return signalSet(binary.NativeEndian.Uint64(answer[:])) & relayed()
}

// take returns what has come, apart from own, which we have just sent to our group.
func (r *receiver) take(own signalSet) arrivals { return r.collect(own, 0) }

// takeOnWaking is take after [suffer], which hides our copy of SIGCONT.
func (r *receiver) takeOnWaking() arrivals {
	r.met |= setOf(unix.SIGTSTP)
	got := r.collect(0, setOf(unix.SIGCONT))
	got.direct &^= setOf(unix.SIGCONT) // it came before the stop
	return got
}

// collect starts from the copies that have reached this process uncaught.
func (r *receiver) collect(own, copies signalSet) arrivals {
	var got arrivals
	var typed signalSet
	// What comes while the witness is asked may be in its answer, and so belongs to this batch.
	const mostRounds = 8 // in a flood
	for round := range mostRounds {
		caught := r.readCaught()
		if round > 0 && len(caught) == 0 {
			break
		}
		for _, c := range slices.DeleteFunc(caught, r.isOurDoing) {
			one := setOf(syscall.Signal(c.Number))
			got.direct, copies = got.direct.then(one&^r.early), copies|one // direct, until the witness says otherwise
			if c.Sender == kernel {
				typed |= one & setOf(unix.SIGINT, unix.SIGQUIT, unix.SIGTSTP)
			}
		}
		got.group = got.group.then(r.witnessed() &^ own)
	}
	if stop := setOf(unix.SIGTSTP); copies.has(unix.SIGCONT) && got.group&stop&^copies != 0 {
		// Only the witness has it, so SIGCONT has cancelled our copy. Should that come after all, it counts.
		got.group, r.early, r.met = got.group&^stop, r.early&^stop, r.met&^stop
	}
	got.direct = got.direct.then(got.group) // of the group's SIGTSTP and SIGCONT, the witness has only the last
	known := r.early | got.group
	r.met |= known | own
	// A key is for the whole group. One that the witness lacks was caught by a thread that was held up.
	r.early, got.direct = known&^copies, got.direct&^known&^(typed&r.met)
	return got
}

func (r *receiver) readCaught() []caughtSignal {
	var buffer [512]byte
	n, _ := unix.Read(r.caught, buffer[:])
	caught := make([]caughtSignal, max(n, 0)/binary.Size(caughtSignal{}))
	_, _ = binary.Decode(buffer[:], binary.NativeEndian, caught)
	return caught
}

func (r *receiver) isOurDoing(c caughtSignal) bool {
	return int(c.Sender) == os.Getpid() || int(c.Sender) == r.sidecar && syscall.Signal(c.Number) == unix.SIGCONT
}
