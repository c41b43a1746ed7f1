package store

import (
	"context"
	"crypto/rand"
	"database/sql/driver"
	"encoding/hex"
	"fmt"
	"strings"
	"sync"
	"unsafe"

	"agentaudit/chain"
	"agentaudit/recorder/index"
)

const (
	saltSize = 16
	// groupSize is the most rows in one statement. A smaller group has an eighth of them, or one, so
	// that three statements serve for all.
	groupSize = 64
	// bulkSize is the number of rows from which other cores are worth waking. Only a backlog has so
	// many: beside a running session, those cores are the agent's.
	bulkSize = 4096
)

// A statement's values are seq, session_seq, session_id and prev_hash of its first row, and then
// those that each row has of its own. Each value bound costs a call into C.
const sharedValues, ownValues = 4, 7

// appender is what a writer keeps from one commit to the next. Fresh memory would cost a commit more
// than its hashes do.
type appender struct {
	statements map[int]string // by their number of rows
	groups     [32][]driver.NamedValue
}

// Append salts the records, links them to the chain and stores them.
func (tx *Tx) Append(records []chain.Record) {
	if tx.err != nil || len(records) == 0 {
		return
	}
	for i := range records {
		records[i].Seq = tx.head.Seq + 1 + int64(i)
	}
	tx.appended += len(records)
	var indexErr error
	summarise := func() { indexErr = index.Add(tx.sql, records, tx.source) } // it reads only earlier rows
	if ring := tx.writer.groups[:]; len(records) < bulkSize {
		link(records, &tx.head, ring[:1], tx.insert)
		summarise()
	} else {
		linked := make(chan []driver.NamedValue, len(ring)-2) // one more is being filled, and one inserted
		var helpers sync.WaitGroup
		helpers.Go(summarise)
		helpers.Go(func() {
			link(records, &tx.head, ring, func(values []driver.NamedValue) { linked <- values })
			close(linked)
		})
		for values := range linked {
			tx.insert(values)
		}
		helpers.Wait()
	}
	tx.Fail(indexErr)
}

// insert stores a group. It goes straight to the driver, since database/sql would copy each value.
func (tx *Tx) insert(values []driver.NamedValue) {
	statements, rows := tx.writer.statements, (len(values)-sharedValues)/ownValues
	if statements[rows] == "" {
		statements[rows] = insertion(rows)
	}
	tx.do(func() error {
		return tx.conn.Raw(func(conn any) error {
			_, err := conn.(driver.ExecerContext).ExecContext(context.Background(), statements[rows], values)
			return err
		})
	})
}

// insertion returns the statement for a group. OR FAIL spares SQLite a journal with which to undo
// this one statement: a failure undoes the whole transaction.
func insertion(rows int) string {
	each := make([]string, rows)
	for i := range each {
		n := sharedValues + i*ownValues // the value before this row's own is the hash before it
		each[i] = fmt.Sprintf(`(?1 + %d, ?%d, ?3, ?%d, ?%d, ?%d, ?%d, ?%d, ?%d, ?2 + %[1]d, 1, ?%[9]d, NULL)`, i, n+1, n+2, n+3, n+4, n+5, n, n+7, n+6)
	}
	return `INSERT OR FAIL INTO records VALUES ` + strings.Join(each, ", ")
}

// link moves the head along, and hands over the rows' values a group at a time, in the ring's lists in
// turn. It leaves the records alone, since the index may be reading them.
func link(records []chain.Record, head *chain.Checkpoint, ring [][]driver.NamedValue, take func([]driver.NamedValue)) {
	var values []driver.NamedValue
	add := func(each ...driver.Value) {
		for _, value := range each {
			values = append(values, driver.NamedValue{Ordinal: len(values) + 1, Value: value})
		}
	}
	for turn := 0; len(records) > 0; turn = (turn + 1) % len(ring) {
		group := nextGroup(records)
		records, values = records[len(group):], ring[turn][:0]
		salts := make([]byte, saltSize*len(group))
		rand.Read(salts)
		texts := hex.EncodeToString(salts)
		add(head.Seq+1, group[0].SessionSeq, group[0].SessionID, head.Hash)
		for i, r := range group {
			r.Salt = texts[2*saltSize*i:][:2*saltSize]
			r.Link(head.Seq, head.Hash)
			head.Seq, head.Hash = r.Seq, r.Hash
			detail := unsafe.String(unsafe.SliceData(r.Detail), len(r.Detail))
			add(r.Timestamp, string(r.Type), r.Actor, r.Summary, detail, salts[saltSize*i:][:saltSize], r.Hash)
		}
		ring[turn] = values
		take(values)
	}
}

// nextGroup returns some leading records that follow one another in one session.
func nextGroup(records []chain.Record) []chain.Record {
	run := 1
	for run < min(len(records), groupSize) && records[run].SessionID == records[0].SessionID && records[run].SessionSeq == records[0].SessionSeq+int64(run) {
		run++
	}
	size := groupSize
	for size > run {
		size /= 8
	}
	return records[:size]
}
