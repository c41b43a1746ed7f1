package evidence

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sys/unix"

	"agentaudit/chain"
	"agentaudit/recorder"
	"agentaudit/recorder/spool"
	"agentaudit/recorder/store"
)

// operation is a change to the store that is to be cut short.
type operation struct {
	op   spool.Op // or, for compact, none
	args any
}

func operations() map[string]operation {
	return map[string]operation{
		// It extends day 0's archive, and starts day 1's.
		"prune":   {recorder.OpPrune, recorder.PruneRequest{Before: chain.Timestamp(day(2)), Archive: true}},
		"erase":   {recorder.OpErase, recorder.EraseRequest{Seqs: chain.Ranges{{First: 5, Last: 5}, {First: 11, Last: 11}}, Text: []byte(secret), Reason: "test"}},
		"rotate":  {recorder.OpRotate, nil},
		"compact": {},
	}
}

func TestFailingEachChange(t *testing.T)   { cutShort(t, changingCalls(), unix.ENOSPC) }
func TestKillingAtEachChange(t *testing.T) { cutShort(t, changingCalls(), 0) }

// cutShort fails each of an operation's system calls in turn or, with no errno, kills it there.
func cutShort(t *testing.T, calls []uint32, errno unix.Errno) {
	t.Parallel()
	for name, o := range operations() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := inMemory(t).begunOn(0)
			m.record(day(0), 2, "echo "+secret)
			m.Audit("prune", "--before", date(1))
			m.record(day(0), 2, "echo "+secret)
			m.record(day(1), 0, "tomorrow")
			m.record(day(2), 0, "stays")
			m.Write(m.data("supervisor.log"), "msg="+secret+"\n")
			want := m.Records()
			restore := m.snapshot()
			for n := 1; !t.Failed(); n++ {
				restore()
				in := &injector{folder: m.Root, calls: calls, errno: errno, target: n}
				if m.attempt(o, in); in.struck() == "" {
					if t.Logf("%d calls", n-1); n < 10 {
						t.Fatal("too few calls were seen")
					}
					break
				}
				m.holds(want)
				m.recover(o, want)
				if t.Failed() {
					t.Logf("after call %d, %s\n%s", n, in.struck(), m.Warnings())
				}
			}
		})
	}
}

// inMemory returns a machine whose home is on tmpfs. A failed call or a kill leaves the same files
// there, and the thousands of syncs cost nothing.
func inMemory(t *testing.T) machine {
	m := newMachine(t).in(t)
	root, err := os.MkdirTemp("/dev/shm", "audit-test-")
	check(t, err)
	m.Root, m.Home = root, root
	m.Data, m.Env = m.Path("~/.local/share/audit"), append(m.Env, "HOME="+root)
	t.Cleanup(func() {
		m.Try("daemon", "stop")
		check(t, os.RemoveAll(root))
	})
	return m
}

func (m machine) attempt(o operation, in *injector) {
	if o.op == "" {
		in.arm()
		_ = in.start(m.T, m.Command("audit", "compact")).Wait()
		return
	}
	cmd := in.start(m.T, m.Command("audit", "daemon", "run"))
	check(m.T, m.ask(operation{recorder.OpPrune, recorder.PruneRequest{}})) // once this is answered, its start is over
	in.arm()
	if err := m.ask(o); err != nil && in.struck() == "" {
		m.T.Error(err)
	}
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
}

func (m machine) ask(o operation) error {
	conn, err := spool.Connect(m.Data, time.Minute, func() error { return nil })
	check(m.T, err)
	defer conn.Close()
	args, err := json.Marshal(o.args)
	return errors.Join(err, conn.Send(spool.Request{Op: o.op, Args: args}), conn.Receive(nil, time.Minute))
}

// holds demands that the store verifies, and that it or the one set aside shows each record once.
func (m machine) holds(want []chain.Record) {
	result, err := recorder.VerifyStore(context.Background(), m.place(), recorder.Checks{})
	if err != nil || len(result.Problems)+len(result.Away) > 0 {
		m.T.Errorf("verify: %v %v %v", err, result.Problems, result.Away)
		return
	}
	got := m.read(m.data("audit.db"))
	if got[0].Hash != want[0].Hash {
		for _, path := range m.place().SetAside() {
			if old := m.read(path); len(old) > 0 && old[0].Hash == want[0].Hash {
				got = old
				result, err = recorder.VerifyPath(context.Background(), m.place(), path, recorder.Checks{})
			}
		}
	}
	if err != nil || len(result.Problems) > 0 || len(got) < len(want) {
		m.T.Errorf("%d records of %d: %v %v", len(got), len(want), err, result.Problems)
		return
	}
	for i, r := range want {
		if got[i].Hash != r.Hash || got[i].IsStandIn() && !strings.Contains(r.Summary, secret) {
			m.T.Errorf("record %d is now %+v", r.Seq, got[i])
		}
	}
}

func (m machine) read(path string) (all []chain.Record) {
	reader, err := store.OpenFile(path)
	if err != nil {
		return nil // a copy that was cut short
	}
	defer reader.Close()
	all, _ = reader.Read(1, 1000)
	return all
}

// recover lets a recorder tidy up, and does the operation again.
func (m machine) recover(o operation, want []chain.Record) {
	quiet := slog.New(slog.DiscardHandler)
	options := recorder.Options{Place: m.place(), Settings: func() recorder.Settings { return recorder.Settings{} }, Warnings: quiet, Log: quiet}
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- recorder.Run(ctx, options) }()
	err := m.ask(operation{recorder.OpPrune, recorder.PruneRequest{}})
	m.archivesHoldEachOnce()
	if o.op != "" {
		err = errors.Join(err, m.ask(o))
	}
	stop()
	if err = errors.Join(err, <-ended); err != nil {
		m.T.Error(err)
	}
	m.holds(want)
	m.noTempFiles()
	if o.op == recorder.OpErase {
		m.nowhere(secret)
	}
}

// archivesHoldEachOnce demands that zstdcat of the cold folder gives what was pruned, and no more.
func (m machine) archivesHoldEachOnce() {
	reader, err := store.Open(m.Data)
	check(m.T, err)
	defer reader.Close()
	s, err := reader.State()
	if check(m.T, err); int64(len(m.archived())) != s.Pruned {
		m.T.Errorf("%d records are in archives, and %d were pruned", len(m.archived()), s.Pruned)
	}
}
