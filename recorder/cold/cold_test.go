package cold

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"agentaudit/chain"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sample returns records from seq 200 on, as an archive and as plain lines.
func sample(t testing.TB, n int) (records []chain.Record, archive, lines []byte) {
	var file bytes.Buffer
	w, err := NewWriter(&file)
	check(t, err)
	previous := chain.Record{Seq: 199, Hash: chain.Genesis}
	for i := range n {
		r, err := chain.New(time.Unix(1, 0), "cat", "read", chain.FileRead{Path: fmt.Sprintf("/\x7f/%d", i)})
		r.Salt = chain.NewID()
		r.Link(previous.Seq, previous.Hash)
		check(t, errors.Join(err, w.Add(r)))
		records, previous, lines = append(records, r), r, chain.AppendLine(lines, &r)
	}
	key, _ := chain.GenerateKey(rand.Reader)
	signer, err := chain.NewSigner(key)
	check(t, errors.Join(err, w.Finish("store", signer)))
	return records, file.Bytes(), lines
}

func compress(text []byte) []byte {
	encoder, _ := zstd.NewWriter(nil)
	return encoder.EncodeAll(text, nil)
}

func open(t testing.TB, content []byte) *Archive {
	path := filepath.Join(t.TempDir(), "archive")
	check(t, os.WriteFile(path, content, 0o600))
	a, err := Open(path)
	check(t, err)
	t.Cleanup(a.Close)
	return a
}

func TestReadFindsAnyRange(t *testing.T) {
	records, archive, lines := sample(t, 600)
	for _, content := range [][]byte{archive, compress(lines)} {
		a := open(t, content)
		for _, r := range [][2]int64{{1, 200}, {200, 799}, {256, 256}, {256, 257}, {257, 512}, {513, 900}, {799, 799}} {
			got, err := a.Read(nil, r[0], r[1])
			if want := records[max(r[0], 200)-200 : min(r[1], 799)-199]; err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%v: %d records, want %d: %v", r, len(got), len(want), err)
			}
		}
	}
}

func TestReadDecodesOnlyItsFrames(t *testing.T) {
	_, archive, _ := sample(t, 600)
	archive[100] ^= 0xff
	a := open(t, archive)
	if got, err := a.Read(nil, 300, 799); err != nil || len(got) != 500 {
		t.Errorf("%d records, %v", len(got), err)
	}
	if _, err := a.Read(nil, 200, 799); err == nil {
		t.Error("the damage was not noticed")
	}
}

func TestABadLineIsExplained(t *testing.T) {
	for line, want := range map[string]string{
		`{"seq":1,"extra":1}`: `it has the unknown member "extra"`,
		`{"seq":1.5}`:         "its seq is not a whole number",
		`{"seq":"1"}`:         "its seq is not a whole number",
		`{"seq":1,"type":7}`:  "its type is not a string",
		`{"seq":1,`:           "it is not valid JSON: unexpected EOF",
		`{}`:                  "it has no seq",
		`7`:                   "it is not a JSON object",
	} {
		d, err := NewDecoder(strings.NewReader(line))
		check(t, err)
		if _, err := d.Next(); err == nil || !strings.HasSuffix(err.Error(), ": "+want) {
			t.Errorf("%s: got %v, want %s", line, err, want)
		}
	}
}

// endless repeats a text, and counts what was taken.
type endless struct {
	text  []byte
	taken int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.taken%len(e.text):])
	e.taken += n
	return n, nil
}

func TestEndlessInputIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		start, repeated []byte
	}{
		"string":            {[]byte(`{"summary":"`), bytes.Repeat([]byte("a"), 1<<16)},
		"spaces":            {nil, bytes.Repeat([]byte(" "), 1<<16)},
		"nesting":           {[]byte(`{"detail":`), bytes.Repeat([]byte("["), 1<<16)},
		"compressed string": {compress([]byte(`{"summary":"`)), compress(bytes.Repeat([]byte("a"), 1<<20))},
		"compressed blanks": {nil, compress(bytes.Repeat([]byte("\n"), 1<<20))},
	} {
		source := &endless{text: c.repeated}
		d, err := NewDecoder(io.MultiReader(bytes.NewReader(c.start), source))
		check(t, err)
		if _, err := d.Next(); err == nil || !strings.Contains(err.Error(), "limit") && name != "nesting" || source.taken > 2*chain.MaxLine {
			t.Errorf("%s: %v, after %d bytes", name, err, source.taken)
		}
		d.Close()
	}
}

func FuzzDecoder(f *testing.F) {
	_, archive, lines := sample(f, 2)
	f.Add(archive)
	f.Add(lines)
	f.Add([]byte("\xef\xbb\xbf" + `{"seq":1,"type":"tool","detail":{"a":"\u003c"},"prev_hash":"genesis","hash":""}` + "\r\n"))
	f.Add([]byte(`{"seq":9,"v":1,"type":"admin","bundle":"s","detail":{"op":"prune","ranges":[{"first":1,"last":8}],"boundaries":[{"seq":8}]}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		d, err := NewDecoder(bytes.NewReader(data))
		check(t, err)
		defer d.Close()
		var v chain.Verifier
		for range 100 {
			r, err := d.Next()
			if err != nil {
				break
			}
			v.Add(chain.NewBatch([]chain.Record{r}))
			if r.Fault() != "" {
				continue
			}
			again, err := NewDecoder(bytes.NewReader(chain.AppendLine(nil, &r)))
			check(t, err)
			if back, err := again.Next(); err != nil || back.Fault() != "" {
				t.Fatalf("%+v came back as %+v, %v", r, back, err)
			}
		}
		v.FinishFile()
	})
}
