package index

import (
	"bytes"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentaudit/chain"
)

// Every record passes through this file when it is stored, verified or searched, so it reads
// canonical JSON directly. Other bytes give some result and never a panic.

// AppendText appends the text that a search sees: the record's type, actor and summary and each
// string and number in its detail, a line each. The strings of a list share a line, so that
// arguments read as the command that was typed.
func AppendText(text []byte, r *chain.Record) []byte {
	text = append(append(text, r.Type...), '\n')
	text = append(append(text, r.Actor...), '\n')
	text = append(text, r.Summary...)
	detail, lastString := []byte(r.Detail), -2
	for i := 0; i < len(detail); {
		switch c := detail[i]; {
		case c == '"':
			end := stringEnd(detail, i)
			if end == len(detail) || detail[end] != ':' {
				separator := byte('\n')
				if lastString == i-1 {
					separator = ' '
				}
				text, lastString = appendUnquoted(append(text, separator), detail[i:end]), end
			}
			i = end
		case c == '-' || '0' <= c && c <= '9':
			end := valueEnd(detail, i)
			text, i = append(append(text, '\n'), detail[i:end]...), end
		default:
			i++
		}
	}
	return text
}

// stringEnd returns the offset after the string that starts at data[start].
func stringEnd(data []byte, start int) int {
	for i := start + 1; ; i++ {
		n := bytes.IndexByte(data[i:], '"')
		if n < 0 {
			return len(data)
		}
		i += n
		slashes := 0
		for data[i-1-slashes] == '\\' {
			slashes++
		}
		if slashes%2 == 0 {
			return i + 1
		}
	}
}

// valueEnd returns the offset of the comma or bracket that follows the value at data[start].
func valueEnd(data []byte, start int) int {
	depth := 0
	for i := start; i < len(data); i++ {
		switch data[i] {
		case '"':
			i = stringEnd(data, i) - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth < 0 {
				return i
			}
		case ',':
			if depth == 0 {
				return i
			}
		}
	}
	return len(data)
}

func appendUnquoted(text, quoted []byte) []byte {
	if len(quoted) >= 2 && bytes.IndexByte(quoted, '\\') < 0 {
		return append(text, quoted[1:len(quoted)-1]...)
	}
	text, _ = jsontext.AppendUnquote(text, quoted) // a broken string yields what can be read of it
	return text
}

func unquote(quoted []byte) []byte {
	if len(quoted) >= 2 && bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	return appendUnquoted(nil, quoted)
}

// facts are the members of a detail that the index uses.
type facts struct {
	path, from, op, pid, tool, call []byte
	failed, warned, private         bool
	flagged, refused, futile        bool
	pathHash                        hash // set by keySet.add
}

func readFacts(r *chain.Record) (f facts) {
	detail := []byte(r.Detail)
	for i := 1; i < len(detail) && detail[i] == '"'; {
		colon := stringEnd(detail, i)
		if colon == len(detail) {
			break
		}
		end := valueEnd(detail, colon+1)
		switch value := detail[colon+1 : end]; string(detail[i:colon]) {
		case `"path"`:
			f.path = unquote(value)
		case `"from"`:
			f.from = unquote(value)
		case `"op"`:
			f.op = unquote(value)
		case `"pid"`:
			f.pid = value
		case `"tool_name"`:
			f.tool = unquote(value)
		case `"tool_call_id"`:
			f.call = unquote(value)
		case `"is_error"`:
			f.failed = string(value) == "true"
		case `"private"`:
			f.private = string(value) == "true"
		case `"futile"`:
			f.futile = string(value) == "true"
		case `"warned"`:
			f.warned = string(value) == "true"
		case `"decision"`:
			var decision chain.Decision
			if json.Unmarshal(value, &decision) == nil {
				f.flagged, f.refused = Flagged(&decision), Refused(&decision)
			}
		}
		i = end + 1
	}
	return f
}

// Flagged reports whether the policy objected. d may be nil.
func Flagged(d *chain.Decision) bool {
	return d != nil && (d.Action == chain.ActionQueue || d.Action == chain.ActionDeny)
}

// Refused reports whether the call was kept from happening. d may be nil.
func Refused(d *chain.Decision) bool {
	return d != nil && (d.Outcome == chain.OutcomeDenied || d.Outcome == chain.OutcomeTimedOut)
}
