package index

import (
	"database/sql"
	"errors"
	"slices"
	"strings"

	"agentaudit/chain"
)

// block is what is derived from the records of one block, or from some of them.
type block struct {
	number              int64
	firstSeq, lastSeq   int64
	records             int64
	firstTime, lastTime string   // the earliest and latest: timestamps are not in seq order
	grams               *gramSet // when derived
	filter              filter   // when stored
	keys                []Key    // sorted
	sessions            []*Session
}

// unknownBlock may hold anything.
func unknownBlock(number int64) *block {
	return &block{number: number, lastTime: endOfTime, filter: filter{}, keys: []Key{anyKey}}
}

// endOfTime sorts after every timestamp.
const endOfTime = "~"

// Part is what is derived from a run of records.
type Part struct{ blocks []*block }

// Summarise derives the index of records, which are in seq order. It keeps no reference to them.
func Summarise(records []chain.Record) Part {
	var part Part
	for len(records) > 0 {
		n := countIn(records, BlockOf(records[0].Seq))
		part.blocks, records = append(part.blocks, summariseBlock(records[:n])), records[n:]
	}
	return part
}

func summariseBlock(records []chain.Record) *block {
	b := &block{
		number: BlockOf(records[0].Seq), firstSeq: records[0].Seq, lastSeq: records[len(records)-1].Seq,
		records: int64(len(records)), firstTime: endOfTime, grams: new(gramSet),
	}
	var (
		keys         = keySet{keys: make([]Key, 0, 2*len(records))}
		sessions     sessionList
		text, before = make([]byte, 0, 1024), make([]byte, 0, 1024)
	)
	for i := range records {
		r := &records[i]
		b.firstTime, b.lastTime = min(b.firstTime, r.Timestamp), max(b.lastTime, r.Timestamp)
		text, before = foldCase(AppendText(before[:0], r)), text
		b.grams.add(text, before)
		facts := readFacts(r)
		keys.add(r, &facts)
		if r.SessionID != "" {
			sessions.get(r.SessionID).add(r, &facts)
		}
	}
	slices.Sort(keys.keys)
	b.keys, b.sessions = slices.Compact(keys.keys), sessions.all
	b.firstTime, b.lastTime = strings.Clone(b.firstTime), strings.Clone(b.lastTime)
	for _, s := range b.sessions {
		s.FirstTime, s.LastTime = strings.Clone(s.FirstTime), strings.Clone(s.LastTime)
	}
	return b
}

func (b *block) save(tx *sql.Tx) error {
	if b.grams != nil {
		b.filter = b.grams.filter()
	}
	_, err := tx.Exec(`REPLACE INTO index_blocks VALUES (?, ?, ?); REPLACE INTO index_text VALUES (?, ?); REPLACE INTO index_keys VALUES (?, ?)`,
		b.number, b.firstTime, b.lastTime, b.number, []byte(b.filter), b.number, pack(b.keys))
	return err
}

// loadBlock returns nil for a block that is not in the index.
func loadBlock(q querier, number int64) (*block, error) {
	b := &block{number: number}
	var keys []byte
	err := q.QueryRow(`SELECT first_time, last_time, filter, keys FROM index_blocks JOIN index_text USING (block) JOIN index_keys USING (block) WHERE block = ?`, number).
		Scan(&b.firstTime, &b.lastTime, (*[]byte)(&b.filter), &keys)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	b.keys = unpack[Key](keys)
	return b, err
}
