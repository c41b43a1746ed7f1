package redact

import "strings"

// This file pairs the names and values of a list such as [{name: API_KEY, value: …}], in either order.

// labelled deals with the name at at. A secret's masks the value before it, or labels the next one.
func (s *scanner) labelled(at int) {
	value := s.loose
	follows := value > 0 && s.isOneEntry(value, at) && strings.Count(s.text[value:at], "\n") <= 1
	if s.named, s.loose = at, 0; follows {
		s.named = 0
	}
	if !s.isSecretLabel(at) {
		return
	}
	switch s.label = at; {
	case !follows:
	case strings.Contains(s.text[value:at], "\n"):
		s.value(value, lineEnds)
	default:
		s.value(value, valueEnds+",")
	}
}

// unlabelled keeps the value at at for the next name, unless it belongs to the last one.
func (s *scanner) unlabelled(at int) {
	if s.loose = at; s.named > 0 && s.isOneEntry(s.named, at) {
		s.loose = 0
	}
}

func (s *scanner) isSecretLabel(at int) bool {
	label := s.from(s.skip(at, `\"'`))
	label = label[:indexAny(label, wordEnds+`\,`)]
	return label != "" && isSecretName(label)
}

// isOneEntry reports whether no entry of a list ends between two places.
func (s *scanner) isOneEntry(first, second int) bool {
	return first <= second && second <= first+lookahead && !strings.ContainsAny(s.text[first:second], "}>") && !strings.Contains(s.text[first:second], "- ")
}
