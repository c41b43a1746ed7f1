package query

import (
	"bufio"
	"encoding/csv"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"agentaudit/chain"
)

// Source is what can be exported: a [Snapshot] or a [File].
type Source interface {
	// Export writes the records that pass the filter as JSON Lines, oldest first, and counts them.
	// Only an export without a filter ends with a checkpoint.
	Export(to io.Writer, f Filter) (int, error)
	// newest yields, newest first, at least n of the records that pass, or all if n is 0.
	newest(f Filter, n int) Records
	agent(sessionID string) (string, error)
}

// Export implements [Source].
func (s *Snapshot) Export(to io.Writer, f Filter) (count int, err error) {
	var parts []chain.Range
	whole := f.IsZero()
	if whole { // evidence must not depend on the index
		parts = slices.Collect(s.reader.Parts(s.state, 1, s.state.Last))
	} else if parts, err = s.parts(f.search()); err != nil {
		return 0, err
	}
	type batch struct {
		lines []byte
		count int
	}
	spare := sync.Pool{New: func() any { return new(batch) }}
	encode := func(records []chain.Record) *batch {
		b := spare.Get().(*batch)
		b.lines, b.count = b.lines[:0], len(records)
		for i := range records {
			if whole && records[i].Seq == s.state.Last {
				records[i].Checkpoint = s.state.Head
			}
			b.lines = chain.AppendLine(b.lines, &records[i])
		}
		return b
	}
	for b, err := range scan(s, parts, f, encode) {
		if err == nil {
			_, err = to.Write(b.lines)
		}
		if err != nil {
			return count, err
		}
		count += b.count
		spare.Put(b)
	}
	return count, nil
}

// Bundle writes one session so that it verifies alone.
func (s *Snapshot) Bundle(to io.Writer, session Session) error {
	return s.reader.Bundle(to, session.ID, session.FirstSeq, session.LastSeq)
}

func (s *Snapshot) newest(f Filter, _ int) Records { return s.Newest(f) }

func (s *Snapshot) agent(sessionID string) (string, error) {
	session, err := s.indexed(sessionID)
	if err != nil || session.Start == nil {
		return "", err
	}
	return session.Start.Agent, nil
}

// Page is a run of records, newest first.
type Page struct {
	Offset int
	Limit  int  // 0 for all
	CSV    bool // or else a JSON array
	Full   bool // with CSV: every column
}

// Write writes the page of the records that pass the filter. It counts them, and reports whether more remain.
func (p Page) Write(to io.Writer, source Source, f Filter) (count int, more bool, err error) {
	out := bufio.NewWriter(to)
	var write func(*chain.Record) error
	var finish func()
	if p.CSV {
		write, finish = csvTable(out, source, p.Full)
	} else {
		write, finish = jsonArray(out)
	}
	needed, skip := 0, p.Offset
	if p.Limit > 0 {
		needed = max(p.Offset+p.Limit+1, 0) // all, if the sum overflows
	}
	for r, err := range source.newest(f, needed) {
		if err != nil {
			return count, false, err
		}
		if skip--; skip >= 0 {
			continue
		}
		if more = p.Limit > 0 && count == p.Limit; more {
			break
		}
		if err := write(r); err != nil {
			return count, false, err
		}
		count++
	}
	finish()
	return count, more, out.Flush()
}

// The writers below leave the last error to out, which remembers it.

func jsonArray(out *bufio.Writer) (write func(*chain.Record) error, finish func()) {
	var line []byte
	_ = out.WriteByte('[')
	separator := "\n"
	write = func(r *chain.Record) error {
		line = chain.AppendLine(append(line[:0], separator...), r)
		separator = ",\n"
		_, err := out.Write(line[:len(line)-1])
		return err
	}
	return write, func() { _, _ = out.WriteString("\n]\n") }
}

func csvTable(out *bufio.Writer, source Source, full bool) (write func(*chain.Record) error, finish func()) {
	columns := []string{"timestamp", "plugin", "call_type", "decision", "score"}
	if full {
		columns = append(columns, "outcome", "reason", "filters", "tool_call_id", "seq", "session_id", "session_seq",
			"type", "actor", "summary", "detail", "v", "salt", "body_hash", "prev_hash", "hash")
	}
	table := csv.NewWriter(out)
	_ = table.Write(columns)
	write = func(r *chain.Record) error {
		agent, err := source.agent(r.SessionID)
		if err != nil {
			return err
		}
		row := csvRow(r, agent, full)
		for i, cell := range row {
			row[i] = spreadsheetText(cell)
		}
		return table.Write(row)
	}
	return write, table.Flush
}

func csvRow(r *chain.Record, agent string, full bool) []string {
	detail, _ := chain.Decode[struct { // a stand-in has none
		ToolName   string `json:"tool_name"`
		ToolCallID string `json:"tool_call_id"`
		chain.Scored
	}](r)
	callType := string(r.Type)
	if r.Type == chain.TypeTool && detail.ToolName != "" {
		callType = detail.ToolName
	}
	number := func(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }
	var decision chain.Decision
	var score string
	if detail.Decision != nil {
		decision, score = *detail.Decision, number(detail.Decision.Score)
	}
	row := []string{r.Timestamp, agent, callType, string(decision.Action), score}
	if !full {
		return row
	}
	var filters []string
	for _, filter := range decision.Filters {
		filters = append(filters, filter.Name+":"+number(filter.Score))
	}
	return append(row,
		string(decision.Outcome), decision.Reason, strings.Join(filters, " "), detail.ToolCallID,
		strconv.FormatInt(r.Seq, 10), r.SessionID, strconv.FormatInt(r.SessionSeq, 10), string(r.Type), r.Actor, r.Summary,
		string(AppendSafeJSON(nil, r.Detail)), strconv.Itoa(r.V), r.Salt, r.BodyHash, r.PrevHash, r.Hash)
}

// spreadsheetText keeps a cell from being taken for a formula, and from acting on a terminal.
func spreadsheetText(cell string) string {
	cell = Printable(cell)
	if first, _ := utf8.DecodeRuneInString(strings.TrimSpace(cell)); strings.ContainsRune("=+-@＝＋－＠", first) {
		return "'" + cell
	}
	return cell
}
