// Package cold reads and writes files of records: archives, exports and bundles.
//
// An archive is JSON Lines in zstd frames, a new one after each seq that [FrameRecords] divides.
// A skippable frame at its end says where each starts, so that a reader decodes only what it needs.
// Any other zstd file of the same lines is an archive too, only slower to search.
package cold

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"sort"

	"github.com/klauspost/compress/zstd"

	"agentaudit/chain"
)

// FrameRecords is the most records in one frame.
const FrameRecords = 256

const (
	skippableMagic = 0x184d2a5a
	tableMagic     = "AUDT"
	entrySize      = 16 // a frame's first seq and its offset
	footerSize     = 8  // the number of entries and tableMagic
)

// Writer writes an archive.
type Writer struct {
	to       io.Writer
	encoder  *zstd.Encoder
	lines    []byte
	table    []byte
	offset   int64
	first    int64
	standIns chain.Ranges
	held     *chain.Record // the latest record, which gets the checkpoint if it is the last
}

// NewWriter starts an archive.
func NewWriter(to io.Writer) (*Writer, error) {
	// Most of what is left is hashes, in which slower levels find nothing more.
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))
	return &Writer{to: to, encoder: encoder}, err
}

// Add appends the record that follows the one before.
func (w *Writer) Add(r chain.Record) error {
	if w.held == nil {
		w.held, w.first = new(chain.Record), r.Seq
	} else if err := w.release(w.held.Seq%FrameRecords == 0); err != nil {
		return err
	}
	if r.IsStandIn() {
		w.standIns.Add(r.Seq, r.Seq)
	}
	*w.held = r
	w.held.Checkpoint = ""
	return nil
}

func (w *Writer) release(endFrame bool) error {
	if len(w.lines) == 0 {
		w.table = binary.LittleEndian.AppendUint64(w.table, uint64(w.held.Seq))
		w.table = binary.LittleEndian.AppendUint64(w.table, uint64(w.offset))
	}
	w.lines = chain.AppendLine(w.lines, w.held)
	if !endFrame {
		return nil
	}
	n, err := w.to.Write(w.encoder.EncodeAll(w.lines, nil))
	w.offset, w.lines = w.offset+int64(n), w.lines[:0]
	return err
}

// Finish signs the last record and ends the file.
func (w *Writer) Finish(storeID string, signer *chain.Signer) error {
	if w.held == nil {
		return errors.New("an archive needs a record")
	}
	end, err := signer.Sign(chain.Checkpoint{StoreID: storeID, Seq: w.held.Seq, Hash: w.held.Hash, Archive: chain.NewExtent(w.first, w.standIns)})
	if err != nil {
		return err
	}
	w.held.Checkpoint = end.Note
	if err := w.release(true); err != nil {
		return err
	}
	frame := binary.LittleEndian.AppendUint32(nil, skippableMagic)
	frame = binary.LittleEndian.AppendUint32(frame, uint32(len(w.table)+footerSize))
	frame = binary.LittleEndian.AppendUint32(append(frame, w.table...), uint32(len(w.table)/entrySize))
	_, err = w.to.Write(append(frame, tableMagic...))
	return err
}

// Archive is an open archive. It is safe for concurrent use.
type Archive struct {
	file   *os.File
	size   int64
	table  int64 // where the table's entries start
	frames int   // 0 without a table
}

// Open opens an archive.
func Open(path string) (*Archive, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	a := &Archive{file: file, size: info.Size()}
	var footer [footerSize]byte
	if _, err := file.ReadAt(footer[:], a.size-footerSize); err == nil && string(footer[4:]) == tableMagic {
		frames := int64(binary.LittleEndian.Uint32(footer[:]))
		if a.table = a.size - footerSize - frames*entrySize; a.table > 0 {
			a.frames = int(frames)
		}
	}
	return a, nil
}

// Close closes the file.
func (a *Archive) Close() { a.file.Close() }

func (a *Archive) count() int { return max(a.frames, 1) }

// entry returns where a frame starts. A table that cannot be read gives frames that cannot be decoded.
func (a *Archive) entry(frame int) (seq, offset int64) {
	switch {
	case frame >= a.count():
		return 0, a.size
	case frame == 0:
		return 0, 0
	}
	var entry [entrySize]byte
	_, _ = a.file.ReadAt(entry[:], a.table+int64(frame)*entrySize)
	return int64(binary.LittleEndian.Uint64(entry[:])), int64(binary.LittleEndian.Uint64(entry[8:]))
}

// scan calls visit with each record of one frame, until it returns false. The frames together are the whole file.
func (a *Archive) scan(frame int, visit func(chain.Record) bool) error {
	seq, start := a.entry(frame)
	_, end := a.entry(frame + 1)
	d, err := NewDecoder(io.NewSectionReader(a.file, start, end-start))
	if err != nil {
		return err
	}
	defer d.Close()
	for count := 0; ; count++ {
		r, err := d.Next()
		switch {
		case err == io.EOF && count > 0: //nolint:errorlint // a wrapped EOF is a cut file
			return nil
		case err != nil:
			return err
		case count == 0 && frame > 0 && r.Seq != seq, count == FrameRecords && a.frames > 0:
			return errors.New("its table of frames is false")
		case !visit(r):
			return nil
		}
	}
}

// Part returns some of an archive's records, and what kept it from returning more.
type Part func() ([]chain.Record, error)

// Parts yields the whole archive in parts that can be decoded side by side.
func (a *Archive) Parts(yield func(Part) bool) {
	for frame := range a.frames {
		more := yield(func() (records []chain.Record, err error) {
			err = a.scan(frame, func(r chain.Record) bool {
				records = append(records, r)
				return true
			})
			return records, err
		})
		if !more {
			return
		}
	}
	if a.frames > 0 {
		return
	}
	var pending []chain.Record
	size, more := 0, true
	flush := func(err error) {
		records := pending
		pending, size, more = nil, 0, yield(func() ([]chain.Record, error) { return records, err })
	}
	err := a.scan(0, func(r chain.Record) bool {
		if pending, size = append(pending, r), size+256+len(r.Actor)+len(r.Summary)+len(r.Detail); size > 1<<20 {
			flush(nil)
		}
		return more
	})
	if more {
		flush(err)
	}
}

// Read appends the archive's records from first to last.
func (a *Archive) Read(records []chain.Record, first, last int64) ([]chain.Record, error) {
	frame := sort.Search(a.count()-1, func(frame int) bool {
		next, _ := a.entry(frame + 1)
		return next > first
	})
	var previous int64
	var disorder error
	for ; previous < last && frame < a.count(); frame++ {
		err := a.scan(frame, func(r chain.Record) bool {
			if r.Seq <= previous {
				disorder = fmt.Errorf("record %d is out of order", r.Seq)
			} else if r.Checkpoint = ""; first <= r.Seq && r.Seq <= last {
				records = append(records, r)
			}
			previous = r.Seq
			return disorder == nil && r.Seq < last
		})
		if err = errors.Join(err, disorder); err != nil {
			return records, err
		}
	}
	return records, nil
}
