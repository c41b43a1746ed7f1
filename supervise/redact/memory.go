package redact

import (
	"slices"
	"strings"
	"sync"
)

// mostRemembered bounds the searches that each text costs.
const mostRemembered = 64

// memory holds the last secrets that commands gave away. A shell hands them on to programs, and
// programs print them, without whatever showed them to be secret.
type memory struct {
	mu     sync.RWMutex
	values []string
}

func (m *memory) add(text string, spans []span) {
	for _, found := range spans[max(0, len(spans)-mostRemembered):] {
		value := text[found.start:found.end]
		// What follows a secret's name in code is often another name, or a number.
		code := strings.Trim(strings.ToLower(value), lowerCase+"._,()[]{}") == "" || strings.Trim(value, digits) == ""
		if len(value) > longestQuote || !isDistinct(value) || code && !found.bare {
			continue
		}
		m.mu.Lock()
		m.values = append(slices.DeleteFunc(m.values, func(known string) bool { return known == value }), strings.Clone(value))
		m.values = m.values[max(0, len(m.values)-mostRemembered):]
		m.mu.Unlock()
	}
}

func (m *memory) find(text string) (spans []span) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, value := range m.values {
		spans = append(spans, occurrences(text, value, len(value))...)
	}
	return spans
}
