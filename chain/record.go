// Package chain defines what a record is, how records link, and how a chain is verified.
// It does no I/O and reads no clock.
//
// # Hash form 1
//
//	body_hash = H(salt, actor, summary, detail)
//	hash      = H("audit/1", prev_hash, timestamp, type, body_hash, seq, session_id, session_seq)
//
// H is the lower-case hex SHA-256 of its fields as text, each preceded by its length in bytes
// (4 bytes, big-endian). Numbers are decimal and detail is canonical JSON (RFC 8785). seq starts
// at 1, after a prev_hash of 64 zeros. A stand-in has body_hash in place of the four body fields.
package chain

import (
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Type says what a record is about, and so which detail it carries.
type Type string

// The record types.
const (
	TypeSessionStart Type = "session_start"
	TypeSessionEnd   Type = "session_end"
	TypeToolStart    Type = "tool_start"
	TypeTool         Type = "tool"
	TypePermission   Type = "permission"
	TypeLLM          Type = "llm"
	TypeProcess      Type = "process"
	TypeProcessExit  Type = "process_exit"
	TypeFileWrite    Type = "file_write"
	TypeFileRead     Type = "file_read"
	TypeNetwork      Type = "network"
	TypeGap          Type = "gap"
	TypeAdmin        Type = "admin"
)

// Types lists every record type.
var Types = []Type{
	TypeSessionStart, TypeSessionEnd, TypeToolStart, TypeTool, TypePermission, TypeLLM, TypeProcess,
	TypeProcessExit, TypeFileWrite, TypeFileRead, TypeNetwork, TypeGap, TypeAdmin,
}

// Self is the actor of the records that audit writes about itself.
const Self = "audit"

// TimeLayout is the form of every timestamp. It sorts as text.
const TimeLayout = "2006-01-02T15:04:05.000000Z"

// Timestamp formats t for a record.
func Timestamp(t time.Time) string {
	// RFC3339 is the one layout that Format does not have to interpret.
	text := t.UTC().AppendFormat(make([]byte, 0, len(TimeLayout)), time.RFC3339)
	end := len(text) - len("Z")
	text = strconv.AppendInt(text[:end], int64(1e6+t.Nanosecond()/1e3), 10)
	text[end] = '.' // in place of the 1 that kept the leading zeros
	return string(append(text, 'Z'))
}

// Record is one link of the chain, and one line of an export.
type Record struct {
	Seq        int64          `json:"seq"`
	Timestamp  string         `json:"timestamp"`
	Type       Type           `json:"type"`
	Actor      string         `json:"actor,omitzero"`
	Summary    string         `json:"summary,omitzero"`
	Detail     jsontext.Value `json:"detail,omitzero"`
	SessionID  string         `json:"session_id"`
	SessionSeq int64          `json:"session_seq"`
	V          int            `json:"v"`
	Salt       string         `json:"salt,omitzero"`
	BodyHash   string         `json:"body_hash,omitzero"` // only in a stand-in
	PrevHash   string         `json:"prev_hash"`
	Hash       string         `json:"hash"`
	Bundle     string         `json:"bundle,omitzero"`     // only on the first line of a bundle: its session
	Checkpoint string         `json:"checkpoint,omitzero"` // only on the last line of a whole file
}

// IsStandIn reports whether the record's content has been removed.
func (r *Record) IsStandIn() bool { return r.BodyHash != "" }

// Detail is implemented by the detail struct of each record type.
type Detail interface{ RecordType() Type }

// New makes a record that belongs to no session or chain yet. All text must have passed through [Text].
func New(at time.Time, actor, summary string, detail Detail) (Record, error) {
	raw, err := Canonical(detail)
	return Record{Timestamp: Timestamp(at), Type: detail.RecordType(), Actor: actor, Summary: summary, Detail: raw}, err
}

// Decode reads a record's detail. Unknown members are ignored.
func Decode[D any](r *Record) (D, error) {
	var detail D
	err := json.Unmarshal(r.Detail, &detail)
	return detail, err
}
