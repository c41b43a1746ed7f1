// Package evidence tests that the store keeps every record, and shows every change.
package evidence

import (
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"agentaudit/chain"
	"agentaudit/integration/harness"
	"agentaudit/recorder"
	"agentaudit/recorder/cold"
	"agentaudit/recorder/spool"
)

func TestMain(m *testing.M) { harness.Main(m) }

var check = harness.Check

const secret = "zq7-not-masked-Xv93"

type machine struct{ *harness.Machine }

func newMachine(t testing.TB) machine { return machine{harness.New(t)} }

// in returns the machine as a subtest sees it.
func (m machine) in(t testing.TB) machine {
	copied := *m.Machine
	copied.T = t
	return machine{&copied}
}

func (m machine) place() recorder.Place {
	return recorder.Place{DataDir: m.Data, StateDir: m.Path("~/.local/state/audit")}
}

func (m machine) data(names ...string) string { return filepath.Join(m.Data, filepath.Join(names...)) }

var began = time.Now().UTC()

// day returns noon of a day to come. Only days after record 1's get archives of their own, so day 0 is
// one that the real clock does not reach, even if the tests run past midnight.
func day(n int) time.Time { return began.Truncate(24*time.Hour).AddDate(0, 0, 2+n).Add(12 * time.Hour) }

func date(n int) string { return day(n).Format(time.DateOnly) }

func (m machine) archive(n int) string { return m.data("cold", date(n)+".jsonl.zst") }

// session is a session that a test writes itself, to choose its times.
type session struct {
	*spool.Writer
	t  testing.TB
	at time.Time
}

func (m machine) begin(at time.Time) session {
	w, err := spool.Create(spool.Options{
		DataDir: m.Data, SessionID: chain.NewID(), StartRecorder: func() error { return nil }, Warnings: slog.New(slog.DiscardHandler),
	})
	check(m.T, err)
	s := session{w, m.T, at}
	s.add("audit", "sh", chain.SessionStart{Argv: []string{"sh"}, Cwd: "/project", Project: "/project", Agent: "sh"})
	return s
}

func (s session) add(actor, summary string, detail chain.Detail) {
	record, err := chain.New(s.at, actor, summary, detail)
	check(s.t, err)
	s.Append(record)
}

func (s session) files(n int) {
	for i := range n {
		path := fmt.Sprintf("/project/file-%d", i)
		s.add("touch", "create "+path, chain.FileWrite{Origin: chain.Origin{PID: 7}, Path: path, Op: chain.OpCreate})
	}
}

func (s session) tool(command string) {
	input, err := chain.Canonical(map[string]string{"command": command})
	check(s.t, err)
	s.add("Bash", command, chain.Tool{ToolName: "Bash", ToolCallID: "call-1", Input: input})
}

func (s session) end() {
	s.add("audit", "exit 0", chain.SessionEnd{Status: chain.Status{ExitCode: new(0)}, Records: s.Count() + 1})
	check(s.t, s.Close())
}

// record commits a session of files+3 records, whose last but one is a tool call. It returns the id.
func (m machine) record(at time.Time, files int, command string) string {
	s := m.begin(at)
	s.files(files)
	s.tool(command)
	s.end()
	m.Audit("checkpoint")
	return s.SessionID
}

// sql changes the database as someone with the sqlite3 program would.
func (m machine) sql(statements string) error {
	db, err := sql.Open("sqlite3", (&url.URL{Scheme: "file", Path: m.data("audit.db")}).String())
	check(m.T, err)
	defer db.Close()
	_, err = db.Exec(statements)
	return err
}

// tamper runs statements with the triggers out of the way, and puts those back. A running recorder sees
// all of that or none.
func (m machine) tamper(statements string) {
	m.T.Helper()
	check(m.T, m.sql(`BEGIN IMMEDIATE; CREATE TEMP TABLE saved AS SELECT * FROM sqlite_schema WHERE type = 'trigger';
		DROP TRIGGER records_no_update; DROP TRIGGER records_no_delete; DROP TRIGGER records_in_sequence;`+statements+`;
		PRAGMA writable_schema = ON; INSERT INTO sqlite_schema SELECT * FROM saved; COMMIT`))
}

func (m machine) glob(folder, pattern string) []string {
	names, err := fs.Glob(os.DirFS(folder), pattern)
	check(m.T, err)
	for i := range names {
		names[i] = filepath.Join(folder, names[i])
	}
	return names
}

// snapshot stops the recorder, and returns a function that brings the store and its key back to this moment.
func (m machine) snapshot() (restore func()) {
	m.Audit("daemon", "stop")
	live, saved := m.Path("~/.local"), filepath.Join(m.Root, chain.NewID())
	copyTree(m.T, live, saved)
	return func() { copyTree(m.T, saved, live) }
}

func copyTree(t testing.TB, from, to string) {
	check(t, os.RemoveAll(to))
	check(t, os.CopyFS(to, os.DirFS(from)))
}

// verified runs audit verify, which must pass and say all the parts.
func (m machine) verified(flags []string, parts ...string) {
	m.T.Helper()
	harness.Contains(m.T, m.Audit(append([]string{"verify"}, flags...)...), append(parts, "audit log OK: ")...)
}

// refused runs audit, which must end with the status and say all the parts.
func (m machine) refused(status int, args []string, parts ...string) {
	m.T.Helper()
	result := m.Try(args...)
	if result.Status != status {
		m.T.Errorf("audit %q: status %d, want %d\n%s%s", args, result.Status, status, result.Stdout, result.Stderr)
	}
	harness.Contains(m.T, result.Stdout+result.Stderr, parts...)
}

func words(text string) []string { return strings.Fields(text) }

func (m machine) noTempFiles() {
	m.T.Helper()
	check(m.T, filepath.WalkDir(m.Path("~/.local"), func(path string, _ fs.DirEntry, err error) error {
		if name := filepath.Base(path); strings.Contains(name, ".tmp") || strings.Contains(name, ".next") {
			m.T.Errorf("%s is left behind", path)
		}
		return err
	}))
}

// archived returns what zstdcat would make of the cold folder.
func (m machine) archived() (all []chain.Record) {
	for _, path := range m.glob(m.Data, "cold/*") {
		decoder, err := cold.OpenFile(path)
		check(m.T, err)
		for {
			r, err := decoder.Next()
			if errors.Is(err, io.EOF) {
				break
			}
			check(m.T, err)
			all = append(all, r)
		}
		decoder.Close()
	}
	return all
}

// nowhere demands that no file in the data folder holds the text, compressed or not.
func (m machine) nowhere(text string) {
	m.T.Helper()
	m.NotStored(text)
	if strings.Contains(string(lines(m.archived())), text) {
		m.T.Errorf("an archive holds %q", text)
	}
}
