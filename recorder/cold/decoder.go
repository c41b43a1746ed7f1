package cold

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"agentaudit/chain"
)

const (
	zstdMagic = "\x28\xb5\x2f\xfd"
	// maxWindow is the most that the zstd program decodes without being told to.
	maxWindow = 128 << 20
)

// ErrNotRecords means that a file does not start with a record.
var ErrNotRecords = errors.New("not an export, an archive or a bundle")

// Decoder reads the records of an export, an archive or a bundle, however their JSON is laid out.
type Decoder struct {
	source  budgetReader
	json    *jsontext.Decoder
	count   int
	release func()
}

// OpenFile opens a file of records, compressed or not.
func OpenFile(path string) (*Decoder, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	d, err := NewDecoder(file)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	release := d.release
	d.release = func() { release(); file.Close() }
	return d, nil
}

// NewDecoder reads records from r, compressed or not.
func NewDecoder(r io.Reader) (*Decoder, error) {
	buffered := bufio.NewReaderSize(r, 64<<10)
	d := &Decoder{release: func() {}}
	d.source.from = transform.NewReader(buffered, unicode.BOMOverride(transform.Nop))
	magic, err := buffered.Peek(len(zstdMagic))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if string(magic) == zstdMagic {
		expanded, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return nil, err
		}
		d.source.from, d.release = expanded, expanded.Close
	}
	d.json = jsontext.NewDecoder(&d.source, json.RejectUnknownMembers(true))
	return d, nil
}

// Close releases the decoder, and its file if it opened one.
func (d *Decoder) Close() { d.release() }

// Next returns the next record, or [io.EOF].
func (d *Decoder) Next() (chain.Record, error) {
	var r chain.Record
	d.source.left = chain.MaxLine
	d.count++
	kind := d.json.PeekKind()
	err := json.UnmarshalDecode(d.json, &r)
	if err == nil && r.Seq < 1 {
		err = errors.New("it has no seq")
	}
	err = inPlainWords(err)
	switch {
	case err == nil:
	case err == io.EOF: //nolint:errorlint // a wrapped EOF is a cut file
		return r, err
	case d.count == 1 && kind == '[':
		return r, fmt.Errorf("%w: it is a JSON array, and those have a record on each line (jq -c '.[]')", ErrNotRecords)
	case d.count == 1 && r.Seq == 0:
		return r, fmt.Errorf("%w: line 1: %w", ErrNotRecords, err)
	default:
		return r, fmt.Errorf("line %d is not a record: %w", d.count, err)
	}
	// Escapes and layout are the line's own business: form 1 hashes the canonical detail.
	if r.V != 0 && len(r.Detail) > 0 && r.Fault() != "" {
		err = r.Detail.Canonicalize()
	}
	return r, err
}

// inPlainWords says what is wrong with a line's JSON without naming Go's types.
func inPlainWords(err error) error {
	if bad, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("it is not valid JSON: %w", bad.Err)
	}
	switch bad, ok := errors.AsType[*json.SemanticError](err); {
	case !ok:
		return err
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("it has the unknown member %q", bad.JSONPointer.LastToken())
	case bad.JSONPointer == "":
		return errors.New("it is not a JSON object")
	case bad.GoType != nil && bad.GoType.Kind() == reflect.String:
		return fmt.Errorf("its %s is not a string", bad.JSONPointer.LastToken())
	default:
		return fmt.Errorf("its %s is not a whole number", bad.JSONPointer.LastToken())
	}
}

// budgetReader bounds what is read for one record.
type budgetReader struct {
	from io.Reader
	left int
}

func (b *budgetReader) Read(p []byte) (int, error) {
	if b.left <= 0 {
		return 0, fmt.Errorf("longer than the limit of %d MB", chain.MaxLine>>20)
	}
	n, err := b.from.Read(p[:min(len(p), b.left)])
	b.left -= n
	return n, err
}
