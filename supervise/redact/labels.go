package redact

import "strings"

// This file pairs the names and values of a list such as [{name: API_KEY, value: …}], in either order.

// labels is what the scanner remembers of such a list.
type labels struct {
	secret   int  // where the last name starts if it was a secret's
	named    int  // where the last name starts if its value may follow
	loose    span // the last value if its name may follow; empty unless it is quoted
	searched int  // how far names have been sought ahead
}

// labelled deals with the name at at. A secret's masks the value before it, or labels the next one.
func (s *scanner) labelled(at int) {
	value := s.labels.loose
	follows := value.start > 0 && s.isOneEntry(min(value.end, at), at) && strings.Count(s.text[min(value.end, at):at], "\n") <= 1
	if s.labels.named, s.labels.loose = at, (span{}); follows {
		s.labels.named = 0
	}
	if !s.isSecretLabel(at) {
		return
	}
	switch s.labels.secret = at; {
	case !follows:
	case strings.Contains(s.text[value.start:at], "\n"):
		s.value(value.start, lineEnds)
	default:
		s.value(value.start, valueEnds+",")
	}
}

// isSecretValue reports whether the "value" at key, which starts at at, is known to have a secret's name.
// One that has no name yet is kept for the next.
func (s *scanner) isSecretValue(key, at int) bool {
	if s.labels.secret > 0 && key < s.labels.secret+lookahead {
		s.labels.secret = 0
		return true
	}
	s.labels.loose = span{}
	if s.labels.named > 0 && s.isOneEntry(s.labels.named, at) {
		return false
	}
	if s.isNamedBelow(key) {
		return true
	}
	end := at
	if opening := s.openingQuote(at); opening != "" {
		end += len(opening)
		end += indexAny(s.text[end:], lineEnds+opening[len(opening)-1:])
	}
	s.labels.loose = span{start: at, end: end}
	return false
}

// isNamedBelow reports whether the YAML mapping of key goes on to give a secret's name.
func (s *scanner) isNamedBelow(key int) bool {
	depth, leads := s.depthOf(key)
	if !leads || key < s.labels.searched { // no line is searched twice
		return false
	}
	s.labels.searched = key + indexAny(s.text[key:], lineEnds)
	for line, indent := range s.linesBelow(s.labels.searched) {
		if s.labels.searched = line; indent > depth || s.at(line) == '#' {
			continue
		}
		field, _, isKey := strings.Cut(s.from(line), ":")
		if indent < depth || !isKey || strings.ContainsAny(field, wordEnds) || equalFold(field, "value") {
			break
		}
		if equalFold(field, "name") || equalFold(field, "key") {
			return s.isSecretLabel(s.skip(line+len(field), ": "))
		}
	}
	return false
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
