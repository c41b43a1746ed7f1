package spool

import (
	"errors"
	"log/slog"
	"os"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"agentaudit/chain"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func record(summary string) chain.Record {
	r, _ := chain.New(time.Unix(1, 0), "sh", summary, chain.FileRead{Path: "/a"})
	return r
}

// begin starts a session that no recorder serves.
func begin(t testing.TB) (*Writer, *strings.Builder) {
	warnings := new(strings.Builder) // the writer logs under its lock
	w, err := Create(Options{DataDir: t.TempDir(), SessionID: "s", StartRecorder: func() error { return nil }, Warnings: slog.New(slog.NewTextHandler(warnings, nil))})
	check(t, err)
	return w, warnings
}

func readAll(t testing.TB, dataDir string) (all []chain.Record, gap chain.Gap) {
	r, err := Open(dataDir, "s")
	check(t, err)
	defer r.Close()
	var pile Pile
	for more := true; more; all = pile.Records {
		more, err = r.Read(&pile, 4096)
		check(t, err)
	}
	for i, record := range all {
		if record.SessionSeq != int64(i+1) || record.SessionID != "s" {
			t.Fatalf("record %d is %+v", i+1, record)
		}
	}
	gap, _, err = r.Ending()
	check(t, err)
	return all, gap
}

func gaps(t testing.TB, records []chain.Record) (found []chain.Gap) {
	for _, r := range records {
		if r.Type == chain.TypeGap {
			gap, err := chain.Decode[chain.Gap](&r)
			check(t, err)
			found = append(found, gap)
		}
	}
	return found
}

func TestConcurrentAppends(t *testing.T) {
	w, _ := begin(t)
	var writers sync.WaitGroup
	for n := range 8 {
		writers.Go(func() {
			for range 100 {
				w.Append(record(strings.Repeat("x", n*1000)))
			}
		})
	}
	writers.Wait()
	if live := Live(w.DataDir); len(live) != 1 {
		t.Errorf("live sessions: %v", live)
	}
	check(t, w.Close())
	if all, gap := readAll(t, w.DataDir); len(all) != 800 || gap.Reason != "" || len(Live(w.DataDir)) > 0 {
		t.Errorf("%d records, %+v", len(all), gap)
	}
}

func TestTornEntryIsCutOff(t *testing.T) {
	w, _ := begin(t)
	w.Append(record("whole"))
	whole := w.size
	w.Append(record("torn"))
	check(t, w.Close())
	for size := w.size - 1; size > whole; size-- {
		check(t, os.Truncate(path(w.DataDir, "s"), size))
		if all, gap := readAll(t, w.DataDir); len(all) != 1 || !strings.Contains(gap.Reason, "damaged") {
			t.Fatalf("at %d bytes: %d records, %+v", size, len(all), gap)
		}
	}
}

func TestHeader(t *testing.T) {
	w, _ := begin(t)
	w.Append(record("whole"))
	check(t, w.Close())
	file, err := os.OpenFile(path(w.DataDir, "s"), os.O_WRONLY, 0)
	check(t, err)
	defer file.Close()
	_, err = file.WriteAt([]byte("auditsp2"), 0)
	check(t, err)
	if _, err := Open(w.DataDir, "s"); err == nil || !strings.Contains(err.Error(), "newer version") {
		t.Errorf("a newer spool: %v", err)
	}
	_, err = file.WriteAt(make([]byte, headerSize), 0)
	check(t, err)
	if all, gap := readAll(t, w.DataDir); len(all) != 1 || gap.Reason == "" {
		t.Errorf("a garbled spool: %d records, %+v", len(all), gap)
	}
}

// breakDisk makes writes fail until the returned function is called.
func breakDisk(t *testing.T, w *Writer) (mend func()) {
	readOnly, err := os.Open(path(w.DataDir, "s"))
	check(t, err)
	w.mu.Lock()
	defer w.mu.Unlock()
	writable := w.file
	w.file = readOnly
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.file = writable
		readOnly.Close()
	}
}

func TestFailingDiskIsCounted(t *testing.T) {
	w, warnings := begin(t)
	mend := breakDisk(t, w)
	const sent = 300
	for range sent {
		w.Append(record(strings.Repeat("x", 100<<10)))
	}
	if err := w.WaitCommitted(time.Millisecond); err == nil || !strings.Contains(err.Error(), "300 records could not be written") {
		t.Errorf("WaitCommitted: %v", err)
	}
	w.mu.Lock()
	held := len(w.backlog)
	w.mu.Unlock()
	mend()
	check(t, w.Close())
	all, _ := readAll(t, w.DataDir)
	lost := gaps(t, all)
	if held > maxBacklog+200<<10 || len(lost) != 1 || int64(len(all)-1)+lost[0].Count != sent || w.Count() != int64(len(all)) {
		t.Errorf("held %d bytes, kept %d records, %+v", held, len(all), lost)
	}
	if !strings.Contains(warnings.String(), "records are missing") {
		t.Errorf("warnings: %s", warnings)
	}
}

func TestOversizedRecordIsAGap(t *testing.T) {
	w, _ := begin(t)
	w.Append(record(strings.Repeat("x", chain.MaxRecord-100)))
	w.Append(record(strings.Repeat("x", chain.MaxRecord)))
	check(t, w.Close())
	if all, _ := readAll(t, w.DataDir); len(all) != 2 || len(gaps(t, all)) != 1 {
		t.Errorf("%d records, %+v", len(all), gaps(t, all))
	}
}

func TestDeletedSpoolIsMadeAgain(t *testing.T) {
	w, _ := begin(t)
	w.Append(record("before"))
	w.mu.Lock() // or it may be made again in the middle of the removal
	err := os.RemoveAll(w.DataDir)
	w.mu.Unlock()
	check(t, err)
	w.Append(record("after"))
	check(t, w.Close())
	if all, _ := readAll(t, w.DataDir); len(all) != 3 || len(gaps(t, all)) != 1 {
		t.Errorf("%+v", all)
	}
}

func TestBlankLeavesOnlyWhatIsNotCommitted(t *testing.T) {
	w, _ := begin(t)
	defer w.Close()
	w.Append(record("committed"))
	r, err := Open(w.DataDir, "s")
	check(t, err)
	defer r.Close()
	_, err = r.Read(new(Pile), 4096)
	w.Append(record("pending"))
	check(t, errors.Join(err, r.Committed(), r.Blank()))
	again, err := Open(w.DataDir, "s")
	check(t, err)
	defer again.Close()
	var pile Pile
	_, err = again.Read(&pile, 4096)
	records := pile.Records
	content, _ := os.ReadFile(path(w.DataDir, "s"))
	if err != nil || len(records) != 1 || records[0].Summary != "pending" || strings.Contains(string(content), "committed") {
		t.Errorf("%+v, %v, %q", records, err, content)
	}
}

func FuzzEntry(f *testing.F) {
	seed := record("seed")
	f.Add(appendEntry(nil, 1, &seed)[entryPrefix:], true)
	f.Add(appendEntry(nil, 1, &seed), false)
	f.Fuzz(func(t *testing.T, data []byte, seal bool) {
		if seal { // or the checksum would turn nearly every input away
			data = append(le.AppendUint32(le.AppendUint32(nil, uint32(len(data))), checksum(data)), data...)
		}
		r, size := parseEntry(data)
		if size == 0 {
			return
		}
		if again, _ := parseEntry(appendEntry(nil, r.SessionSeq, &r)); size > len(data) || !reflect.DeepEqual(again, r) {
			t.Fatalf("%+v became %+v", r, again)
		}
	})
}

func BenchmarkAppend(b *testing.B) {
	w, _ := begin(b)
	defer w.Close()
	for r := record("read /a"); b.Loop(); {
		w.Append(r)
	}
}
