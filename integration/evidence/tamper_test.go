package evidence

import (
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/klauspost/compress/zstd"

	"agentaudit/chain"
	"agentaudit/integration/harness"
	"agentaudit/recorder/cold"
)

// history is a store with some of everything:
//
//	1-11    archived on day 0    init, and a session
//	12-21   archived on day 1    a session whose record 20 is erased
//	22-321  in the database      a session
//	322-324                      two prunes and the erasure
//	325-334                      a session, the bundled one
type history struct {
	machine
	restore, restoreOlder func()
	export, bundle        []chain.Record
}

func newHistory(t *testing.T) *history {
	h := &history{machine: newMachine(t).begunOn(0)}
	h.record(day(0), 7, "first")
	h.record(day(1), 7, "echo "+secret)
	h.record(day(2), 297, "third")
	h.Audit("prune", "--before", date(2))
	h.Audit("erase", "20", "--reason", "a secret", "--yes")
	h.Audit("daemon", "stop")
	older := h.Read(h.data("audit.db"))
	h.restoreOlder = func() { h.Write(h.data("audit.db"), older) }
	id := h.record(day(2), 7, "fourth")
	h.export, h.bundle = h.Records(), h.Records("--bundle", "--session", id)
	h.verified(nil, "334 records verified", "21 records archived", "1 record erased", "signed up to record 334")
	h.restore = h.snapshot()
	return h
}

func lines(records []chain.Record) (text []byte) {
	for i := range records {
		text = chain.AppendLine(text, &records[i])
	}
	return text
}

func stranger(t testing.TB) *chain.Signer {
	key, err := chain.GenerateKey(rand.Reader)
	check(t, err)
	signer, err := chain.NewSigner(key)
	check(t, err)
	return signer
}

// rehash changes record 330 and hashes the rest anew. It returns the records, and a checkpoint by signer.
func (h *history) rehash(signer *chain.Signer) ([]chain.Record, chain.Checkpoint) {
	const seq = 330
	records := slices.Clone(h.export)
	records[seq-1].Summary = "something harmless"
	for i := seq - 1; i < len(records); i++ {
		records[i].Link(records[i-1].Seq, records[i-1].Hash)
	}
	last := &records[len(records)-1]
	head, err := chain.OpenCheckpoint(last.Checkpoint)
	check(h.T, err)
	if head.Hash = last.Hash; signer != nil {
		head, err = signer.Sign(head)
		check(h.T, err)
	}
	last.Checkpoint = head.Note
	return records, head
}

func (h *history) rehashRows(signer *chain.Signer) {
	records, head := h.rehash(signer)
	statements := fmt.Sprintf(`UPDATE records SET summary = 'something harmless' WHERE seq = 330; DELETE FROM checkpoints WHERE seq > 329; UPDATE state SET head = '%s'`, head.Note)
	for _, r := range records[329:] {
		statements += fmt.Sprintf(`; UPDATE records SET prev_hash = '%s', hash = '%s' WHERE seq = %d`, r.PrevHash, r.Hash, r.Seq)
	}
	h.tamper(statements)
}

func (h *history) ownKey() *chain.Signer {
	signer, err := chain.NewSigner(h.Read("~/.local/state/audit/signing.key"))
	check(h.T, err)
	return signer
}

func (h *history) outsideFile() string {
	return h.glob(h.place().StateDir, "checkpoints/*.checkpoint")[0]
}

// editArchive does what zstd -d, an editor and zstd would.
func (h *history) editArchive(n int, edit func(lines []string) []string) {
	decoder, _ := zstd.NewReader(nil)
	defer decoder.Close()
	text, err := decoder.DecodeAll([]byte(h.Read(h.archive(n))), nil)
	check(h.T, err)
	encoder, _ := zstd.NewWriter(nil)
	edited := strings.Join(edit(slices.Collect(strings.Lines(string(text)))), "")
	h.Write(h.archive(n), string(encoder.EncodeAll([]byte(edited), nil)))
}

func blanked(r chain.Record) chain.Record {
	r.Blank()
	return r
}

type tampering struct {
	name string
	do   func(h *history)
	want string // in the first problem
}

func bySQL(statements string) func(*history) { return func(h *history) { h.tamper(statements) } }

func ofStore() []tampering {
	all := []tampering{
		{"seq edited", bySQL(`UPDATE records SET seq = 400 WHERE seq = 100`), "record 100: it is missing"},
		{"seq made huge", bySQL(`UPDATE records SET seq = 9000000000000000000 WHERE seq = 100`), "record 100: it is missing"},
		{"v edited", bySQL(`UPDATE records SET v = 0 WHERE seq = 100`), "record 100: it has no hash form"},
		{"v unknown", bySQL(`UPDATE records SET v = 2 WHERE seq = 100`), "record 100: its hash form, 2,"},
		{"body_hash added", bySQL(`UPDATE records SET body_hash = hash WHERE seq = 100`), "record 100: it is a stand-in with content"},
		{"bytes that are no text", bySQL(`UPDATE records SET summary = x'41ff42' WHERE seq = 100`), "record 100: its content"},
		{"row removed", bySQL(`DELETE FROM records WHERE seq = 100`), "record 100: it is missing"},
		{"rows removed", bySQL(`DELETE FROM records WHERE seq BETWEEN 100 AND 120`), "record 100: it is missing, with the records up to 120"},
		{"first row removed", bySQL(`DELETE FROM records WHERE seq = 22`), "record 22: it is missing"},
		{"rows swapped", bySQL(`UPDATE records SET seq = -seq WHERE seq IN (100, 101); UPDATE records SET seq = 201 + seq WHERE seq < 0`), "record 100: its content"},
		{"row added before the first", bySQL(`INSERT INTO records SELECT 0, timestamp, session_id, type, actor, summary, detail, prev_hash, hash, session_seq, v, salt, NULL FROM records WHERE seq = 100`), "it is in the database, which should start at record 22"},
		{"row added at the end", func(h *history) {
			r := h.export[100]
			r.Link(334, h.export[333].Hash)
			check(h.T, h.sql(fmt.Sprintf(`INSERT INTO records VALUES (335, '%s', '%s', '%s', '%s', '%s', '%s', '%s', '%s', %d, 1, x'%s', NULL)`,
				r.Timestamp, r.SessionID, r.Type, r.Actor, r.Summary, []byte(r.Detail), r.PrevHash, r.Hash, r.SessionSeq, r.Salt)))
		}, "record 335: it is not signed"},
		{"tail cut", bySQL(`DELETE FROM records WHERE seq > 330`), "record 331: it is missing: the chain ends before it"},
		{"tail cut to a signed record", bySQL(`DELETE FROM records WHERE seq > 321; UPDATE state SET head = (SELECT note FROM checkpoints WHERE seq = 321)`), "record 322: it is missing: the chain ends before it, but the checkpoint kept outside"},
		{"table emptied", bySQL(`DELETE FROM records`), "record 22: it is missing: the table of records is empty"},
		{"table dropped", func(h *history) { check(h.T, h.sql(`DROP TABLE records`)) }, "the database is damaged"},
		{"database overwritten", func(h *history) { h.Write(h.data("audit.db"), strings.Repeat("x", 9000)) }, "the database is damaged"},
		{"database emptied", func(h *history) { h.Write(h.data("audit.db"), "") }, "the store was deleted"},
		{"database deleted", func(h *history) { check(h.T, os.Remove(h.data("audit.db"))) }, "the store was deleted"},
		{"data folder deleted", func(h *history) { check(h.T, os.RemoveAll(h.Data)) }, "the store was deleted"},
		{"older copy restored", func(h *history) { h.restoreOlder() }, "record 325: it is missing: the chain ends before it"},
		{"store replaced by a new one", func(h *history) {
			other := newMachine(h.T)
			other.record(day(0), 1, "innocent")
			other.Audit("daemon", "stop")
			copyTree(h.T, other.Data, h.Data)
		}, "was replaced by store"},
		{"history hashed anew", func(h *history) { h.rehashRows(nil) }, "record 334: its hash is not the one in"},
		{"history hashed anew and signed with our key", func(h *history) { h.rehashRows(h.ownKey()) }, "record 334: its hash is not the one in the checkpoint kept outside"},
		{"checkpoint forged with another key", func(h *history) {
			h.rehashRows(stranger(h.T))
			check(h.T, os.Remove(h.outsideFile()))
		}, "record 334: its checkpoint is forged: it is signed with a key that the chain does not name"},
		{"checkpoint edited", bySQL(`UPDATE state SET head = replace(head, 'seq 334', 'seq 333')`), "record 334: the store's own checkpoint is forged"},
		{"kept checkpoint edited", bySQL(`UPDATE checkpoints SET note = replace(note, 'seq 321', 'seq 320') WHERE seq = 321`), "record 321: the checkpoint kept for it is forged"},
		{"outside checkpoint edited", func(h *history) {
			h.Write(h.outsideFile(), strings.Replace(h.Read(h.outsideFile()), "seq 334", "seq 333", 1))
		}, "the checkpoint kept outside the store is forged"},
		{"content blanked", func(h *history) {
			h.tamper(fmt.Sprintf(`UPDATE records SET actor = '', summary = '', detail = NULL, salt = NULL, body_hash = '%s' WHERE seq = 100`, blanked(h.export[99]).BodyHash))
		}, "record 100: its content was removed, and no erasure accounts for that"},
		{"false prune boundary", bySQL(`DELETE FROM records WHERE seq <= 321; UPDATE state SET pruned = 321, boundary = (SELECT note FROM checkpoints WHERE seq = 321)`), "record 22: the prune boundary is false"},
		{"false prune boundary and archive", bySQL(`DELETE FROM records WHERE seq <= 100; UPDATE state SET pruned = 100; INSERT INTO archives VALUES (22, 100, 'away.jsonl.zst')`), "the prune boundary is for record 21, not 100"},
		{"archive disowned", bySQL(`DELETE FROM archives WHERE first = 12`), "record 12: it is missing, with the records up to 21"},
		{"archived records hidden as being erased", bySQL(`UPDATE state SET erasing = '[{"first":5,"last":5}]'`), "record 5: its content was removed"},
		{"trigger dropped", func(h *history) { check(h.T, h.sql(`DROP TRIGGER records_no_delete`)) }, "the trigger records_no_delete was dropped"},
		{"trigger added", func(h *history) {
			check(h.T, h.sql(`CREATE TRIGGER lose BEFORE INSERT ON records WHEN NEW.type = 'gap' BEGIN SELECT RAISE(IGNORE); END`))
		}, "the trigger lose is not ours"},
		{"search index blanked", bySQL(`UPDATE index_text SET filter = zeroblob(length(filter))`), "the search index does not match records 1 to"},
		{"session index edited", bySQL(`UPDATE index_sessions SET project = '/elsewhere'`), "the index of session"},
		{"archive edited", func(h *history) {
			h.editArchive(0, func(l []string) []string { l[4] = strings.Replace(l[4], "create", "modify", 1); return l })
		}, "record 5: " + date(0) + ".jsonl.zst: its content does not match"},
		{"archive's record blanked", func(h *history) {
			h.editArchive(1, func(l []string) []string { l[2] = string(lines([]chain.Record{blanked(h.export[13])})); return l })
		}, "record 14: " + date(1) + ".jsonl.zst: its content was removed"},
		{"archive's line removed", func(h *history) { h.editArchive(1, func(l []string) []string { return slices.Delete(l, 3, 4) }) }, "record 15: " + date(1) + ".jsonl.zst: it is missing"},
		{"archive's start cut", func(h *history) { h.editArchive(1, func(l []string) []string { return l[2:] }) }, "record 12: "},
		{"archive's end cut", func(h *history) { h.editArchive(1, func(l []string) []string { return l[:8] }) }, "record 19: " + date(1) + ".jsonl.zst: the file ends here without a checkpoint"},
		{"archive's bytes cut", func(h *history) { h.Write(h.archive(1), h.Read(h.archive(1))[:500]) }, "record 12: "},
		{"archive emptied", func(h *history) { h.Write(h.archive(1), "") }, "record 12: "},
		{"archive replaced by another", func(h *history) { h.Write(h.archive(1), h.Read(h.archive(0))) }, "record 12: "},
		{"archive written anew with another key", func(h *history) {
			var file strings.Builder
			w, err := cold.NewWriter(&file)
			check(h.T, err)
			for _, r := range h.export[11:21] {
				check(h.T, w.Add(blanked(r)))
			}
			head, _ := chain.OpenCheckpoint(h.export[333].Checkpoint)
			check(h.T, w.Finish(head.StoreID, stranger(h.T)))
			h.Write(h.archive(1), file.String())
		}, "record 21: its checkpoint is forged"},
	}
	for _, column := range words("timestamp session_id type actor summary detail prev_hash hash session_seq salt") {
		all = append(all, tampering{column + " edited", bySQL(fmt.Sprintf(`UPDATE records SET %[1]s = %[1]s || '0' WHERE seq = 100`, column)), "record 100: its content does not match its hash"})
	}
	return all
}

// caught demands that verify names the tampering first, and that diagnose lists it.
func (m machine) caught(want string, flags ...string) {
	m.T.Helper()
	m.refused(1, append([]string{"verify"}, flags...), "audit log BROKEN: ", want)
	result := m.Try(append([]string{"diagnose", "--json"}, flags...)...)
	var diagnosis struct {
		Verification string          `json:"full_verification"`
		Problems     []chain.Problem `json:"problems"`
	}
	check(m.T, json.Unmarshal([]byte(result.Stdout), &diagnosis))
	if result.Status != 1 || diagnosis.Verification != "failed" {
		m.T.Errorf("diagnose: status %d: %s", result.Status, result.Stdout)
	}
	harness.Contains(m.T, fmt.Sprint(diagnosis.Problems), want)
}

func TestTamperingIsNamed(t *testing.T) {
	t.Parallel()
	template := newHistory(t)
	for _, c := range ofStore() {
		t.Run(c.name, func(t *testing.T) {
			h := *template
			h.machine = h.in(t)
			h.restore()
			c.do(&h)
			h.caught(c.want)
		})
	}
	template.restore()
	t.Run("files", func(t *testing.T) { tamperWithFiles(t, template) })
}

func tamperWithFiles(t *testing.T, h *history) {
	edited := func(records []chain.Record, i int, edit func(*chain.Record)) []byte {
		records = slices.Clone(records)
		edit(&records[i])
		return lines(records)
	}
	without := func(records []chain.Record, from, to int) []byte {
		return lines(slices.Delete(slices.Clone(records), from, to))
	}
	rehashed, _ := h.rehash(nil)
	forged, _ := h.rehash(stranger(t))
	insider, _ := h.rehash(h.ownKey())
	whole := lines(h.export)
	h.Write("kept.checkpoint", h.Audit("checkpoint"))
	for _, c := range []struct {
		name    string
		content []byte
		want    string
		flags   []string
	}{
		{"line edited", edited(h.export, 99, func(r *chain.Record) { r.Actor = "nobody" }), "record 100: its content", nil},
		{"member added", []byte(strings.Replace(string(whole), `{"seq":100,`, `{"seq":100,"approved":true,`, 1)), "record 100: line 100 is not a record", nil},
		{"member added to the first line", []byte(strings.Replace(string(whole), `{"seq":1,`, `{"seq":1,"approved":true,`, 1)), "record 1: line 1 is not a record", nil},
		{"member twice", []byte(strings.Replace(string(whole), `{"seq":100,`, `{"seq":100,"summary":"x",`, 1)), "record 100: line 100 is not a record", nil},
		{"line removed", without(h.export, 99, 100), "record 100: it is missing", nil},
		{"line twice", lines(slices.Insert(slices.Clone(h.export), 99, h.export[99])), "record 100: its seq is used twice", nil},
		{"lines swapped", lines(slices.Concat(h.export[:99], h.export[100:101], h.export[99:100], h.export[101:])), "record 100: it is out of order", nil},
		{"first line removed", without(h.export, 0, 1), "record 1: it is missing", nil},
		{"last line removed", without(h.export, 333, 334), "record 333: the file ends here without a checkpoint", nil},
		{"last line torn", whole[:len(whole)-40], "record 334: line 334 is not a record", nil},
		{"emptied", nil, "the file has no records", nil},
		{"content blanked", edited(h.export, 99, (*chain.Record).Blank), "record 100: its content was removed", nil},
		{"erasure blanked", edited(h.export, 323, (*chain.Record).Blank), "record 20: its content was removed", nil},
		{"hashed anew", lines(rehashed), "record 334: its hash is not the one in the checkpoint on its line", nil},
		{"hashed anew with another key", lines(forged), "record 334: its checkpoint is forged", nil},
		{"hashed anew with our key", lines(insider), "record 334: its hash is not the one in the given checkpoint", words("--checkpoint kept.checkpoint")},
		{"another key", whole, "the given key did not sign it", []string{"--key", stranger(t).Key}},
		{"bundle's record disguised as a stand-in", edited(h.bundle, 3, (*chain.Record).Blank), "record 328: its content was removed", nil},
		{"bundle's start cut", without(h.bundle, 0, 2), "record 1: it is missing", nil},
		{"bundle's start cut and marked", edited(h.bundle[2:], 0, func(r *chain.Record) { r.Bundle = r.SessionID }), "record 327: a bundle must start", nil},
		{"bundle's end cut", without(h.bundle, 8, 10), "record 332: the file ends here without a checkpoint", nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := h.in(t)
			m.Write("file.jsonl", string(c.content))
			m.caught(c.want, append(c.flags, "--path", "file.jsonl")...)
		})
	}
}

func TestTriggersRefuseChanges(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.record(day(0), 2, "guarded")
	const row = `'t', '', 'gap', '', '', '{}', '', '', 0, 1, NULL, NULL`
	for _, statement := range []string{
		`UPDATE records SET summary = '' WHERE seq = 2`, `DELETE FROM records WHERE seq = 2`, `DELETE FROM records`,
		`REPLACE INTO records VALUES (2, ` + row + `)`, `REPLACE INTO records VALUES (6, ` + row + `)`, `INSERT INTO records VALUES (8, ` + row + `)`,
	} {
		if err := m.sql(statement); err == nil || !strings.Contains(err.Error(), "append-only") {
			t.Errorf("%s: %v", statement, err)
		}
	}
	m.verified(nil, "6 records")
}

func TestQuarantine(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		damage   func(machine)
		running  bool
		problems []string
	}{
		"tail cut":         {func(m machine) { m.tamper(`DELETE FROM records WHERE seq > 8`) }, false, []string{"record 9: it is missing, with the records up to 11", "Sequence gaps: 1", "Segments: 2"}},
		"under the writer": {func(m machine) { m.tamper(`DELETE FROM records WHERE seq > 8`) }, true, []string{"record 9: it is missing", "record 12: a new segment"}},
		"two rows edited":  {func(m machine) { m.tamper(`UPDATE records SET actor = 'x' WHERE seq IN (3, 6)`) }, false, []string{"record 3: its content", "record 6: its content"}},
		"database deleted": {func(m machine) { check(m.T, os.Remove(m.data("audit.db"))) }, false, []string{"record 1: it is missing, with the records up to 11", "deleted or destroyed"}},
		"database garbled": {func(m machine) { m.Write(m.data("audit.db"), strings.Repeat("x", 9000)) }, false, []string{"deleted or destroyed"}},
		"table of no use":  {func(m machine) { check(m.T, m.sql(`DROP TABLE index_state`)) }, false, []string{"deleted or destroyed"}},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.record(day(0), 7, "before")
			if !c.running {
				m.Audit("daemon", "stop")
			}
			c.damage(m)
			m.Session("echo the work goes on > file")
			harness.Contains(t, m.Audit("grep", "the work goes on"), "the work goes on")
			m.refused(1, words("prune --before 2999-01-01"), "quarantined", "audit rotate")
			m.refused(1, words("erase --match goes --reason test --yes"), "quarantined")
			m.Audit("daemon", "stop")
			m.refused(1, words("compact"), "quarantined")
			m.refused(1, words("diagnose"), append(c.problems, "Chain status: quarantined", "Full verification: failed")...)
			harness.Contains(t, fmt.Sprint(m.Warnings()), "quarantined")
			if kept := m.glob(m.place().StateDir, "checkpoints/*.kept"); len(kept) != 1 {
				t.Errorf("kept checkpoints: %q", kept)
			}

			m.Audit("rotate")
			m.Session("true")
			harness.Contains(t, m.Audit("diagnose"), "Chain status: writable", "Segments: 1", "Duplicate sequences: 0")
			first := harness.Details[chain.Admin](m.Machine)[0]
			m.refused(1, []string{"diagnose", "--path", m.data(first.Previous.Folder, "audit.db")}, c.problems...)
		})
	}
}
