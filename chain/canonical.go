package chain

import (
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Canonical encodes v as canonical JSON.
func Canonical(v any) (jsontext.Value, error) {
	if change, ok := v.(FileWrite); ok && change.Scored == (Scored{}) {
		return change.canonical()
	}
	raw, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	value := jsontext.Value(raw)
	err = value.Canonicalize()
	return value, err
}

// canonical writes an unscored change in one pass. Most records are such, and a process waits for each.
func (c *FileWrite) canonical() (raw jsontext.Value, err error) {
	raw = append(make([]byte, 0, 96+len(c.From)+len(c.Path)+len(c.ToolCallID)), '{')
	text := func(name, value string) {
		if err == nil {
			raw, err = jsontext.AppendQuote(append(raw, name...), value)
		}
	}
	if c.From != "" {
		text(`"from":`, c.From)
		raw = append(raw, ',')
	}
	if c.Futile {
		raw = append(raw, `"futile":true,`...)
	}
	text(`"op":`, string(c.Op))
	text(`,"path":`, c.Path)
	raw = strconv.AppendInt(append(raw, `,"pid":`...), int64(c.PID), 10)
	if c.Private {
		raw = append(raw, `,"private":true`...)
	}
	if c.Replaces {
		raw = append(raw, `,"replaces":true`...)
	}
	if c.ToolCallID != "" {
		text(`,"tool_call_id":`, c.ToolCallID)
	}
	return append(raw, '}'), err
}
