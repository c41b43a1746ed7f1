package store

import (
	"fmt"
	"strconv"
	"strings"
	"unsafe"

	"agentaudit/chain"
)

// separator is a byte that no UTF-8 text holds.
const separator = 0xff

const columns = 13

// packQuery returns a range of rows as one value, since each value fetched from SQLite costs a call
// into C. concat_ws would skip a NULL, so a forbidden one becomes a separator too many instead.
const packQuery = `SELECT count(*), CAST(group_concat(concat_ws(x'ff', seq,
  coalesce(timestamp, x'ff'), coalesce(session_id, x'ff'), coalesce(type, x'ff'), coalesce(actor, x'ff'),
  coalesce(summary, x'ff'), coalesce(detail, ''), coalesce(prev_hash, x'ff'), coalesce(hash, x'ff'),
  coalesce(session_seq, x'ff'), coalesce(v, x'ff'), hex(salt), coalesce(body_hash, '')), x'ff') AS BLOB),
  (SELECT pruned FROM state)
FROM records WHERE seq BETWEEN ? AND ?`

// ofTypes narrows packQuery. A blob with a type's bytes verifies, so it must not hide from this.
const ofTypes = ` AND CAST(type AS TEXT) IN (SELECT value FROM json_each(?))`

// blob takes the driver's own copy of a value, which database/sql would copy again.
type blob []byte

func (b *blob) Scan(value any) error {
	*b, _ = value.([]byte)
	return nil
}

// readRows returns the database's records from first to last, and the prune boundary at that moment.
// A row that cannot be a record comes back with only its seq, so that it fails verification.
func readRows(q querier, first, last int64, types []chain.Type) (records []chain.Record, pruned int64, err error) {
	var count int
	var packed blob
	query, args := packQuery, []any{first, last}
	if len(types) > 0 {
		query, args = query+ofTypes, append(args, jsonText(types))
	}
	err = q.QueryRow(query, args...).Scan(&count, &packed, &pruned)
	switch records, ok := unpack(packed, count); {
	case isTooBig(err) && first < last: // large records may not fit one value
	case err != nil:
		return nil, 0, fmt.Errorf("read records %d to %d: %w", first, last, err)
	case ok:
		return records, pruned, nil
	case first == last:
		return []chain.Record{{Seq: first, V: chain.Form}}, pruned, nil
	}
	middle := first + (last-first)/2
	if records, _, err = readRows(q, first, middle, types); err != nil {
		return nil, 0, err
	}
	rest, pruned, err := readRows(q, middle+1, last, types)
	return append(records, rest...), pruned, err
}

// unpack cuts records out of packed, which they then share.
func unpack(packed []byte, count int) ([]chain.Record, bool) {
	text := unsafe.String(unsafe.SliceData(packed), len(packed))
	if count == 0 || strings.Count(text, "\xff") != count*columns-1 {
		return nil, count == 0
	}
	at, ok := 0, true
	raw := func() []byte {
		start := at
		size := strings.IndexByte(text[at:], separator)
		if size < 0 {
			size = len(text) - at
		}
		at += size + 1
		return packed[start : start+size : start+size]
	}
	field := func() string {
		b := raw()
		return unsafe.String(unsafe.SliceData(b), len(b))
	}
	number := func() int64 {
		n, err := strconv.ParseInt(field(), 10, 64)
		ok = ok && err == nil
		return n
	}
	records := make([]chain.Record, count)
	for i := range records {
		r := &records[i]
		r.Seq, r.Timestamp, r.SessionID, r.Type = number(), field(), field(), chain.Type(field())
		r.Actor, r.Summary = field(), field()
		if detail := raw(); len(detail) > 0 {
			r.Detail = detail
		}
		r.PrevHash, r.Hash, r.SessionSeq, r.V = field(), field(), number(), int(number())
		salt := raw()
		for i := range salt {
			salt[i] |= 'a' - 'A' // SQLite's hex is upper case; digits have this bit already
		}
		r.Salt, r.BodyHash = unsafe.String(unsafe.SliceData(salt), len(salt)), field()
	}
	return records, ok
}
