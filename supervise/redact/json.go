package redact

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"agentaudit/chain"
)

// JSON masks every string and member name in value and applies [chain.Text] to it. The result can
// always be made canonical: what is not JSON becomes one string, as does a number that would not survive.
func (m *Masker) JSON(value jsontext.Value) jsontext.Value {
	if len(value) == 0 {
		return value
	}
	lenient := []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}
	if !value.IsValid(lenient...) {
		return appendString(nil, m.Text(string(value)))
	}
	return m.appendValue(nil, jsontext.NewDecoder(bytes.NewBuffer(value), lenient...), "")
}

// appendValue copies the next value, which is valid. name is the member that it belongs to.
func (m *Masker) appendValue(out []byte, in *jsontext.Decoder, name string) []byte {
	switch in.PeekKind() {
	case '{':
		return m.appendObject(out, in)
	case '[':
		return m.appendArray(out, in, name)
	}
	raw, _ := in.ReadValue()
	switch raw.Kind() {
	case '"':
		text := unquote(raw)
		if (isSecretName(name) || isHeaderName(name) || name == "pass") && couldBeSecret(text) {
			text = Mask
		}
		return appendString(out, m.Text(text))
	case '0':
		if isSecretName(name) {
			return appendString(out, Mask)
		}
		if !fitsFloat(string(raw)) {
			return appendString(out, string(raw))
		}
	}
	return append(out, raw...)
}

func (m *Masker) appendObject(out []byte, in *jsontext.Decoder) []byte {
	_, _ = in.ReadToken()
	out = append(out, '{')
	uses := map[string]int{}
	label := ""    // in {"name": "API_KEY", "value": …}
	var value span // in out, since it may come before its label
	for in.PeekKind() != '}' {
		raw, _ := in.ReadValue()
		name := unquote(raw)
		// Two names can be the same once masked.
		base := m.Text(name)
		masked := base
		for uses[masked] > 0 {
			uses[base]++
			masked = base + "#" + strconv.Itoa(uses[base])
		}
		uses[masked]++
		out = append(appendString(out, masked), ':')
		if equalFold(name, "value") && label != "" && isSecretName(label) {
			name = label
		}
		start := len(out)
		if out = m.appendValue(out, in, name); (equalFold(name, "name") || equalFold(name, "key")) && out[start] == '"' {
			label = string(out[start:])
		} else if equalFold(name, "value") && out[start] == '"' {
			value = span{start: start, end: len(out)}
		}
		out = append(out, ',')
	}
	_, _ = in.ReadToken()
	if value.end > 0 && label != "" && isSecretName(label) && couldBeSecret(unquote(out[value.start:value.end])) {
		out = slices.Replace(out, value.start, value.end, appendString(nil, Mask)...)
	}
	return append(bytes.TrimSuffix(out, []byte(",")), '}')
}

// appendArray masks neighbouring strings together, since they may be a command's arguments.
func (m *Masker) appendArray(out []byte, in *jsontext.Decoder, name string) []byte {
	_, _ = in.ReadToken()
	out = append(out, '[')
	for in.PeekKind() != ']' {
		if in.PeekKind() != '"' || isSecretName(name) {
			out = append(m.appendValue(out, in, name), ',')
			continue
		}
		var texts []string
		for in.PeekKind() == '"' {
			raw, _ := in.ReadValue()
			texts = append(texts, unquote(raw))
		}
		masked := m.args(texts, false)
		for i, text := range texts {
			if len(masked) == len(texts) {
				text = masked[i]
			} else { // unlike an argument, a string can hold a NUL
				text = m.Text(text)
			}
			out = append(appendString(out, text), ',')
		}
	}
	_, _ = in.ReadToken()
	return append(bytes.TrimSuffix(out, []byte(",")), ']')
}

func appendString(out []byte, text string) []byte {
	out, _ = jsontext.AppendQuote(out, chain.Text(text)) // fails only on what is not UTF-8
	return out
}

// unquote decodes a string and keeps the bytes that are not UTF-8, which the library would replace.
func unquote(raw []byte) string {
	var text []byte
	for rest := raw[1 : len(raw)-1]; len(rest) > 0; {
		n := 0
		for n < len(rest) && rest[n] < utf8.RuneSelf {
			n++
		}
		text, _ = jsontext.AppendUnquote(text, []byte(`"`+string(rest[:n])+`"`))
		for ; n < len(rest) && rest[n] >= utf8.RuneSelf; n++ {
			text = append(text, rest[n])
		}
		rest = rest[n:]
	}
	return string(text)
}

// fitsFloat reports whether a number keeps its value in canonical JSON.
func fitsFloat(number string) bool {
	if strings.ContainsAny(number, ".eE") {
		_, err := strconv.ParseFloat(number, 64)
		return err == nil
	}
	n, err := strconv.ParseInt(number, 10, 64)
	return err == nil && -1<<53 <= n && n <= 1<<53
}
