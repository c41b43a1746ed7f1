// Package redact masks secrets in text before it is hashed, spooled or logged.
//
// A secret is known by its format, by the name or flag that introduces it, by the program that it is
// piped to, or by being the value of one of the session's secret variables. One that a command has
// given away is known from then on in arguments and output. Nothing is masked for looking random, so
// hashes, UUIDs and paths stay. Time is linear in the length of the text.
package redact

import (
	"cmp"
	"slices"
	"strings"
)

// Mask stands where a secret was.
const Mask = "[masked]"

const (
	snippetLength = 500 // characters
	// A variable's value is masked wherever it appears, so a short one would mask ordinary words.
	shortestValue = 6
	// A value is recognised by this much of its start, since an agent may have cut its end off.
	valueStart = 12
	// At the very end of a cut text, this much of a value's start is masked.
	shortestStub = 4
)

// Masker masks secrets. It is safe for concurrent use.
type Masker struct {
	values []string // of the session's secret variables
	seen   memory
}

// span is where a secret lies in a text.
type span struct {
	start, end int
	sure       bool // not likely to be a placeholder
	bare       bool // known by its place in a command, so that alone it shows no sign of being secret
}

// New returns a masker that also knows the secrets in env, a list of NAME=value.
func New(env []string) *Masker {
	m := &Masker{}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if isSecretName(name) && !isPlain(value) {
			m.learn(value)
		} else if strings.Contains(value, "://") {
			for _, found := range scan(value) {
				m.learn(value[found.start:found.end])
			}
		}
	}
	return m
}

func (m *Masker) learn(value string) {
	if value = strings.TrimSpace(value); isDistinct(value) {
		m.values = append(m.values, value)
	}
}

// isDistinct reports whether a secret can be masked wherever it appears. A password such as "postgres"
// is also a word in paths and commands.
func isDistinct(value string) bool {
	return len(value) >= valueStart || len(value) >= shortestValue && strings.Trim(value, lowerCase) != ""
}

// Text returns s with its secrets masked. It recalls none from earlier texts, or a command could hide
// a file or an address from the record by calling it a secret first.
func (m *Masker) Text(s string) string {
	spans := m.find(s)
	m.seen.add(s, spans)
	return replace(s, spans)
}

// Args masks a program's arguments, where a flag and its secret may be two of them. The result is
// argv itself if there is nothing to mask.
func (m *Masker) Args(argv []string) []string { return m.args(argv, true) }

func (m *Masker) args(argv []string, recall bool) []string {
	joined := strings.Join(argv, argumentEnd)
	spans := m.find(joined)
	if m.seen.add(joined, spans); recall {
		spans = append(spans, m.seen.find(joined)...)
	}
	if len(spans) == 0 {
		return argv
	}
	return strings.Split(replace(joined, spans), argumentEnd)
}

// Exposes reports whether the arguments hold a secret that is not likely to be a placeholder.
func (m *Masker) Exposes(argv []string) bool {
	return slices.ContainsFunc(m.find(strings.Join(argv, argumentEnd)), func(s span) bool { return s.sure })
}

// Snippet masks the start of a tool's output and then cuts it, so that no cut hides a secret from
// the mask.
func (m *Masker) Snippet(output string) string {
	spans := append(m.find(output), m.seen.find(output)...)
	for _, value := range m.values {
		for n := min(len(value), valueStart) - 1; n >= shortestStub; n-- {
			if strings.HasSuffix(output, value[:n]) {
				spans = append(spans, span{start: len(output) - n, end: len(output)})
			}
		}
	}
	lastWord := output[strings.LastIndexFunc(output, func(r rune) bool { return r > 'z' || !isWord(byte(r)) })+1:]
	for _, f := range formats {
		if i := strings.Index(lastWord, f.prefix); i >= 0 && f.run == 0 && len(lastWord)-i-len(f.prefix) >= shortestStub {
			spans = append(spans, span{start: len(output) - len(lastWord) + i, end: len(output)})
		}
	}
	masked, count := replace(output, spans), 0
	for i := range masked {
		if count++; count > snippetLength {
			return masked[:i]
		}
	}
	return masked
}

func (m *Masker) find(s string) []span {
	spans := scan(s)
	for _, value := range m.values {
		spans = append(spans, occurrences(s, value, min(len(value), valueStart))...)
	}
	return spans
}

// occurrences finds a secret in s, also where only its first least bytes are left.
func occurrences(s, value string, least int) (spans []span) {
	for at := 0; ; {
		i := strings.Index(s[at:], value[:least])
		if i < 0 {
			return spans
		}
		at += i
		n := least
		for n < len(value) && at+n < len(s) && s[at+n] == value[n] {
			n++
		}
		spans = append(spans, span{start: at, end: at + n, sure: n == len(value) && !looksMadeUp(value)})
		at += n
	}
}

func replace(s string, spans []span) string {
	if len(spans) == 0 {
		return s
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	done := 0
	for i, found := range spans {
		if i == 0 || found.start > done {
			out.WriteString(s[done:found.start])
			out.WriteString(Mask)
		}
		done = max(done, found.end)
	}
	out.WriteString(s[done:])
	return out.String()
}
