package evidence

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"agentaudit/chain"
	"agentaudit/integration/harness"
	"agentaudit/recorder"
	"agentaudit/recorder/spool"
)

// eachOnce demands that every session is whole, and returns how many files each created.
func (m machine) eachOnce() map[string]int {
	m.T.Helper()
	seen, ended, created := map[string]int64{}, map[string]bool{}, map[string]int{}
	for _, r := range m.Records() {
		if r.SessionID == "" {
			continue
		}
		if seen[r.SessionID]++; r.SessionSeq != seen[r.SessionID] || r.Type == chain.TypeGap {
			m.T.Fatalf("record %d of its session is %+v", seen[r.SessionID], r)
		}
		ended[r.SessionID] = ended[r.SessionID] || r.Type == chain.TypeSessionEnd
		if r.Type == chain.TypeFileWrite {
			created[r.SessionID]++
		}
	}
	for id := range seen {
		if !ended[id] {
			m.T.Errorf("session %s has no end", id)
		}
	}
	return created
}

func TestSixteenSessionsAtOnce(t *testing.T) {
	m := newMachine(t)
	m.Shell(`for i in $(seq 16); do
		AUDIT_LOG_LEVEL=info audit exec -- bash -c "for n in {1..50}; do : > file-$i-\$n; done" & pids+=($!)
	done; for pid in "${pids[@]}"; do wait $pid; done`)
	m.verified(nil)
	created := m.eachOnce()
	for id, n := range created {
		if n != 50 {
			t.Errorf("session %s created %d files", id, n)
		}
	}
	started := strings.Count(m.Read(m.data("debug.log")), "recorder started")
	if admin := harness.Details[chain.Admin](m.Machine); len(created) != 16 || started != 1 || len(admin) != 1 || len(m.Warnings()) > 0 {
		t.Errorf("%d sessions, %d recorders, %+v, %s", len(created), started, admin, m.Warnings())
	}
}

func TestNoFalseAlarm(t *testing.T) {
	m := newMachine(t)
	m.record(day(1), 300, "first")
	var verifications, sessions, prunes, kills, erasures atomic.Int64
	progress := func() int64 { return min(verifications.Load(), prunes.Load()*4, kills.Load()*4, erasures.Load()*8) }
	busy := func() bool { return !t.Failed() && min(progress(), sessions.Load()*2) < 32 }
	// The other work takes longer as the store grows, and on a slow machine would fall ever further behind.
	keepPace := func() {
		for sessions.Load() > 2*progress()+2 && busy() {
			time.Sleep(time.Millisecond)
		}
	}
	var workers sync.WaitGroup
	repeat := func(count *atomic.Int64, step func() bool) {
		workers.Go(func() {
			for deadline := time.Now().Add(4 * time.Minute); busy(); {
				if step() {
					count.Add(1)
				}
				if time.Now().After(deadline) {
					t.Error("too slow")
				}
			}
		})
	}
	succeeds := func(args ...string) bool { return m.Command("audit", args...).Run() == nil }
	repeat(&verifications, func() bool {
		if out, err := m.Command("audit", "verify").CombinedOutput(); err != nil {
			t.Errorf("%v: %s", err, out)
		}
		return true
	})
	repeat(&sessions, func() bool {
		keepPace()
		return succeeds("exec", "--", "bash", "-c", "for n in {1..20}; do : > $$-$n; done")
	})
	repeat(&sessions, func() bool { // its clock jumps back and forth by days
		keepPace()
		s := m.begin(day(int(sessions.Load())%5 - 2))
		s.files(100)
		s.end()
		return succeeds("checkpoint")
	})
	repeat(&prunes, func() bool { return succeeds("prune", "--before", date(int(prunes.Load())%5)) })
	repeat(&erasures, func() bool { return succeeds("erase", fmt.Sprint(3+erasures.Load()), "--reason", "test", "--yes") })
	repeat(&kills, func() bool {
		// Let one kind of work get through, so that the kill meets the others at any point.
		for before := erasures.Load() + prunes.Load(); erasures.Load()+prunes.Load() < before+2 && busy(); {
			time.Sleep(time.Millisecond)
		}
		return m.killRecorder()
	})
	workers.Wait()
	m.Audit("prune")
	m.verified(nil)
	m.eachOnce()
	m.Audit("daemon", "stop")
	m.noTempFiles()
	if warnings := fmt.Sprint(m.Warnings()); strings.Contains(warnings, "quarantined") || strings.Contains(warnings, "missing") {
		t.Error(warnings)
	}
}

// killRecorder kills this machine's recorder, if one answers.
func (m machine) killRecorder() bool {
	conn, err := spool.Dial(m.Data)
	if err != nil {
		return false
	}
	defer conn.Close()
	pid := spool.RecorderPID(m.Data)
	return pid > 0 && syscall.Kill(pid, syscall.SIGKILL) == nil
}

func TestMovedStore(t *testing.T) {
	t.Parallel()
	m := newMachine(t).begunOn(0)
	m.record(day(0), 3, "one")
	m.Audit("prune", "--before", date(1))
	m.Audit("daemon", "stop")
	first := m.Data
	m.Data = m.Path("~/moved")
	check(t, os.Rename(first, m.Data))
	m.Env = append(m.Env, "AUDIT_DATA_DIR="+m.Data)
	m.verified(nil, "this machine's key", "matches the checkpoint kept outside")
	m.record(day(1), 3, "two")
	m.Audit("daemon", "stop")
	harness.Contains(t, m.Shell("AUDIT_DATA_DIR= audit verify"), "0 records") // the old folder is free for a new store

	laptop := newMachine(t)
	copyTree(t, m.Data, laptop.Data)
	laptop.verified(nil, "not this machine's key", "end unchecked")
	laptop.record(day(1), 3, "three")
	laptop.verified(nil, "with this machine's key", "matches the checkpoint kept outside")
	laptop.Audit("prune", "--before", date(2))
	laptop.verified(nil, "21 records archived")
	if admin := harness.Details[chain.Admin](laptop.Machine); admin[2].Op != chain.AdminKey || len(laptop.Warnings()) > 0 {
		t.Errorf("%+v %s", admin, laptop.Warnings())
	}
}

func TestAwkwardDataFolders(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"my data?mode=memory#é 100%25 [a]*", strings.Repeat("long-", 40)} {
		m := newMachine(t)
		m.Data = m.Path("~/" + name)
		m.Env = append(m.Env, "AUDIT_DATA_DIR="+m.Data)
		m.Session("echo " + secret + " > file; /bin/true")
		m.Shell(`audit prune --before 2999-01-01; audit erase --match ` + secret + ` --reason test --yes; audit daemon stop; audit compact`)
		m.verified(nil, "archived", "erased")
		m.nowhere(secret)
		m.Shell(`audit rotate; audit daemon stop; audit verify --path "$AUDIT_DATA_DIR"/rotated/*/audit.db | grep archived`)
		check(t, filepath.WalkDir(m.Data, func(path string, entry fs.DirEntry, err error) error {
			if info, _ := entry.Info(); info.Mode().Perm()&0o077 != 0 || strings.Contains(path, ".tmp") {
				t.Errorf("%s: %v", path, info.Mode())
			}
			return err
		}))
		if warnings := m.Warnings(); len(warnings) > 0 {
			t.Error(warnings)
		}
	}
}

func TestDaemonCommands(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.refused(1, words("daemon status"), "not running")
	m.Audit("daemon", "stop")
	daemon := m.Command("audit", "daemon", "run")
	check(t, daemon.Start())
	harness.Until(t, "it runs", func() bool { return spool.RecorderPID(m.Data) == daemon.Process.Pid })
	m.Session("true")
	harness.Contains(t, m.Audit("daemon", "status"), fmt.Sprint("pid ", daemon.Process.Pid))
	m.refused(1, words("daemon run"), "a recorder is running")
	m.refused(1, words("compact"), "audit daemon stop")
	harness.Contains(t, m.Session("audit verify; audit checkpoint; audit diagnose"), "audit log OK", "with this machine's key", "matches the checkpoint")
	if warnings := m.Warnings(); len(warnings) > 0 {
		t.Error(warnings)
	}
	for _, command := range []string{"prune", "rotate", "compact", "daemon stop", "erase 2 --reason x --yes"} {
		if result := m.Try(append(words("exec -- audit"), words(command)...)...); result.Status == 0 {
			t.Errorf("a session could run audit %s", command)
		}
	}
	m.Audit("daemon", "stop")
	if check(t, daemon.Wait()); recorder.Running(m.Data) {
		t.Error("it is still running")
	}
}

func TestCheckpointCommand(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.Settings(fmt.Sprintf("[audit]\ncheckpoint_command = ['sh', '-c', 'cat >> %s']\n", m.Path("kept")))
	m.record(day(0), 1, "one")
	m.record(day(0), 1, "two")
	latest := m.Audit("checkpoint")
	harness.Until(t, "the command has had both", func() bool { return strings.HasSuffix(m.Read("kept"), latest) })
	harness.Contains(t, m.Read("kept"), "seq 5\n", "seq 9\n")
	m.Write("windows", "\ufeff"+strings.ReplaceAll(m.Read("kept"), "\n", "  \r\n\t"))
	m.verified([]string{"--checkpoint", "windows", "--key", m.Audit("checkpoint", "--key")}, "matches the given checkpoint", "with the given key")
	m.refused(2, words("verify --checkpoint /etc/passwd"), "not a checkpoint")
	m.refused(2, words("verify --key nonsense"), "neither a public key")

	m.Settings("[audit]\ncheckpoint_command = ['false']\n")
	m.record(day(0), 1, "three")
	harness.Until(t, "its failure is a warning", func() bool { return strings.Contains(fmt.Sprint(m.Warnings()), "checkpoint_command failed") })
}
