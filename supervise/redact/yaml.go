package redact

import (
	"iter"
	"strings"
)

// yaml masks the value of a secret key that starts its line: to the line's end, or in the lines
// below. at is after the colon. It reports whether the key's own line has no value.
func (s *scanner) yaml(key, at int) bool {
	depth, leads := s.depthOf(key)
	if !leads && (!isQuote(s.at(key-1)) || isQuote(s.at(at-2))) { // else it may start a quoted document
		return false
	}
	at = s.pastProperties(s.skip(at, " \t"))
	rest := s.from(at)
	rest = rest[:indexAny(rest, lineEnds)]
	header, _, _ := strings.Cut(" "+rest, " #")
	header = strings.TrimSpace(header)
	block := header != "" && (header[0] == '|' || header[0] == '>') && strings.Trim(header[1:], "+-"+digits) == ""
	if header != "" && !block {
		if leads && s.at(at-1) == ' ' && !isQuote(s.at(key-1)) && isPlainScalar(header) {
			s.spans = append(s.spans, span{start: at, end: at + len(header)})
		}
		return false
	}
	if len(rest) == lookahead { // seeking the end of such a line for each key in it would take quadratic time
		return true
	}
	start, end := 0, 0
	for line, indent := range s.linesBelow(at) {
		if indent <= depth {
			break
		}
		if !block {
			if head := s.from(line); !isStructure(head[:indexAny(head, lineEnds)]) {
				s.value(line, lineEnds+`"'`)
			}
			break
		}
		if end = line + indexAny(s.text[line:], lineEnds); start == 0 {
			start = line
		}
	}
	s.lines(start, end)
	return true
}

// depthOf returns how deep the line of a key is indented, and whether the key starts it.
func (s *scanner) depthOf(key int) (depth int, leads bool) {
	from := max(0, key-longestName)
	content, depth := s.indentation(from + strings.LastIndexAny(s.text[from:key], lineEnds) + 1)
	content = s.skip(content, `- "'`)
	return depth, content <= key && !strings.ContainsFunc(s.text[content:key], func(r rune) bool { return r != '.' && !isWord(byte(r)) })
}

// linesBelow yields the [scanner.indentation] of each line after the one that at is in, but for blank ones.
func (s *scanner) linesBelow(at int) iter.Seq2[int, int] {
	return func(yield func(content, depth int) bool) {
		for {
			if at += indexAny(s.text[at:], lineEnds); s.at(at) == 0 {
				return
			}
			line, depth := s.indentation(at + 1)
			if at = line; !s.isBlank(line) && !yield(line, depth) {
				return
			}
		}
	}
}

// pastProperties returns where a value starts, after any anchor (&name) or tag (!!binary) at at.
func (s *scanner) pastProperties(at int) int {
	for range 2 {
		word := s.from(at)
		word = word[:indexAny(word, lineEnds+" \t")]
		name, anchor := strings.CutPrefix(word, "&")
		anchor = anchor && name != "" && name != "mut" && name != "dyn" && !strings.ContainsAny(name, "&>,;.'({[)") // else it is code
		if !anchor && word != "!!str" && word != "!!binary" {
			break
		}
		at = s.skip(at+len(word), " \t")
	}
	return at
}

// indentation returns where the line at start has its content, and how deep that is. A list's dash
// counts only towards what follows it, and a listing's line number or a diff's sign not at all.
func (s *scanner) indentation(start int) (content, depth int) {
	number := s.skip(start, " ")
	if after := s.skip(number, digits); after > number {
		for _, gutter := range []string{"\t", "→", ":", "- "} {
			if strings.HasPrefix(s.text[after:], gutter) {
				start = after + len(strings.TrimSuffix(gutter, " "))
			}
		}
	}
	content = start
	if s.at(start) == '+' || strings.HasPrefix(s.text[start:], "-  ") {
		content++
	}
	content = s.skip(content, " \t")
	if depth = content - start; strings.HasPrefix(s.text[content:], "- ") {
		depth += len("- ")
	}
	return content, depth
}

// isPlainScalar reports whether the rest of a line is one value, and neither code nor a keyword.
func isPlainScalar(rest string) bool {
	first := rest[:indexAny(rest, valueEnds+",")]
	last := rest[len(rest)-1]
	isCode := strings.ContainsAny(rest, "([{\"'`\\\x1b") || last == ',' || last == ';'
	// A generated password has such signs too, but neither spaces nor the ending of an expression.
	isGenerated := strings.ContainsAny(rest, digits) && !strings.ContainsAny(rest, wordEnds+"\\\x1b") && strings.IndexByte("([{}]),;", last) < 0
	return couldBeSecret(first) && (!isCode || isGenerated)
}

// isStructure reports whether a line is a comment, or starts a list or a mapping.
func isStructure(line string) bool {
	return strings.IndexAny(line, "#[{") == 0 && !strings.HasPrefix(line, Mask) || strings.HasPrefix(line, "- ") || strings.Contains(line+" ", ": ")
}
