//go:build linux

package faults_test

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"agentaudit/chain"
	"agentaudit/integration/harness"
)

func TestFrozenRecorder(t *testing.T) {
	s := start(harness.New(t))
	recorder := s.find("a recorder", s.recorder)
	s.progress(100)
	harness.Check(t, unix.Kill(recorder, unix.SIGSTOP))
	defer unix.Kill(recorder, unix.SIGCONT) //nolint:errcheck // for a failed test's clean-up
	s.progress(1000)
	s.finish()
	harness.Contains(t, s.Read(s.stderr), "waiting in the spool")
	harness.Contains(t, strings.Join(s.Warnings(), ""), "recorder")
	harness.Contains(t, s.Session("echo a new session runs"), "a new session runs")
	harness.Check(t, unix.Kill(recorder, unix.SIGCONT))
	checkComplete(s.Machine)
	checkGaps(s.Machine, 0)
}

func TestRecorderToldToStop(t *testing.T) {
	s := start(harness.New(t))
	for range 2 {
		s.find("a recorder", s.recorder)
		s.progress(100)
		s.Audit("daemon", "stop")
	}
	s.progress(100)
	s.finish()
	checkComplete(s.Machine)
	checkGaps(s.Machine, 0)
}

func TestDeletedDataFolder(t *testing.T) {
	s := start(harness.New(t))
	s.find("a recorder", s.recorder)
	s.progress(200)
	harness.Until(t, "the data folder is deleted", func() bool { return os.RemoveAll(s.Data) == nil })
	harness.Until(t, "the loss is reported", func() bool { return strings.Contains(strings.Join(s.Warnings(), ""), "deleted") })
	s.progress(200)
	s.finish()
	if gaps := harness.Details[chain.Gap](s.Machine); len(gaps) == 0 {
		t.Error("no gap says that records were lost")
	}
	writes := harness.Details[chain.FileWrite](s.Machine)
	if len(writes) < 200 {
		t.Errorf("only %d changes are recorded, and at least 200 came afterwards", len(writes))
	}
}

func checkRefused(m *harness.Machine, result harness.Result, cause string) {
	m.T.Helper()
	if result.Status != 125 || unix.Access(m.Path("ran"), unix.F_OK) == nil {
		m.T.Errorf("the command must not run unrecorded: %+v", result)
	}
	harness.Contains(m.T, result.Stderr, cause, "AUDIT_DATA_DIR")
}

// chmodData changes the mode of all in the data folder. chmod fails if the recorder removes a file under it.
func chmodData(m *harness.Machine, mode string) {
	m.T.Helper()
	harness.Until(m.T, "the data folder is "+mode, func() bool { return m.Command("chmod", "-R", mode, m.Data).Run() == nil })
}

func TestReadOnlyDataFolder(t *testing.T) {
	t.Run("before the session", func(t *testing.T) {
		m := harness.New(t)
		m.Session("true")
		chmodData(m, "a-w")
		checkRefused(m, m.Try("exec", "--", "touch", "ran"), "permission denied")
		chmodData(m, "u+w")
	})
	t.Run("during the session", func(t *testing.T) {
		s := start(harness.New(t))
		recorder := s.find("a recorder", s.recorder)
		s.progress(100)
		chmodData(s.Machine, "a-w")
		harness.Check(t, unix.Kill(recorder, unix.SIGKILL)) // its open files would go on working
		s.progress(500)
		s.finish()
		harness.Contains(t, s.Read(s.stderr), "waiting in the spool")
		chmodData(s.Machine, "u+w")
		checkComplete(s.Machine)
	})
}

// onSmallDisk runs a script with the data folder on a tmpfs of its own. The script can call fill and
// free. Afterwards the folder is copied to its usual place.
func onSmallDisk(m *harness.Machine, script string) harness.Result {
	m.Write("~/script", `
		fill() { cat /dev/zero >~/disk/filler 2>/dev/null; }
		free() { rm -f ~/disk/filler; }
		make_files() { for ((i = $1; i <= $2; i++)); do : >f$i; done; }
		export -f fill free make_files
		export AUDIT_DATA_DIR=~/disk/data
		`+script+`
		status=$?
		free
		audit daemon stop &>/dev/null
		mkdir -p ~/.local/share ~/disk/data && cp -a ~/disk/data ~/.local/share/audit
		exit $status`)
	// The second namespace gives up the capabilities that mounting took.
	return m.Finish(m.Command("unshare", "-Urm", "sh", "-ec",
		"mkdir ~/disk; mount -t tmpfs -o size=16m none ~/disk; exec unshare --map-user=1000 --map-group=1000 bash ~/script"))
}

func TestFullDisk(t *testing.T) {
	t.Run("before the session", func(t *testing.T) {
		m := harness.New(t)
		checkRefused(m, onSmallDisk(m, "fill; audit exec -- touch ran"), "no space left")
	})
	t.Run("for a while", func(t *testing.T) {
		m := harness.New(t)
		result := onSmallDisk(m, "audit exec -- bash -c 'make_files 1 100; fill; make_files 101 2000; free; make_files 2001 2100; exit 7'")
		if result.Status != 7 || len(files(m)) != 2100 {
			t.Fatalf("the command was disturbed: %+v", result)
		}
		checkComplete(m)
		harness.Contains(t, strings.Join(m.Warnings(), ""), "no space left")
	})
	t.Run("until the end", func(t *testing.T) {
		m := harness.New(t)
		// The recorder gives back the space of what it has committed, so the disk is filled again and again.
		result := onSmallDisk(m, `audit exec -- bash -c 'for n in {0..19}; do cat /dev/zero >>~/disk/filler 2>/dev/null; make_files $((n*100)) $((n*100+99)); done; exit 7'`)
		if result.Status != 7 {
			t.Fatalf("the command was disturbed: %+v", result)
		}
		harness.Contains(t, result.Stderr, "no space left")
		// The supervisor may have got its records out after all, once there was room.
		harness.Until(t, "the session has ended", func() bool { return len(harness.Details[chain.SessionEnd](m)) == 1 })
		var lost int64
		for _, gap := range harness.Details[chain.Gap](m) {
			lost += gap.Count
		}
		if kept := len(harness.Details[chain.FileWrite](m)); kept+int(lost) < len(files(m)) {
			t.Errorf("%d files were made, but %d changes are recorded and %d reported lost", len(files(m)), kept, lost)
		}
		harness.Contains(t, m.Audit("verify"), "OK")
	})
}
