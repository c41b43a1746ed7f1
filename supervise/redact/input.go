package redact

import (
	"path"
	"slices"
	"strings"
)

// This file finds secrets by where they go: into a program that reads one, or a file named for one.

// mostPrinters is how many of the last echo commands are kept in mind.
const mostPrinters = 4

// asksForInput reports whether a flag, which ends at end, makes any program read a secret from its input.
func (s *scanner) asksForInput(flag string, end int) bool {
	for _, ending := range []string{"-from-stdin", "-stdin", "-fd"} {
		if name, ok := strings.CutSuffix(flag, ending); ok {
			return isSecretName(name)
		}
	}
	value := s.from(s.skip(end, " ="))
	piped := slices.ContainsFunc([]string{"stdin", "/dev/stdin", "fd:0", "<("}, func(source string) bool { return strings.HasPrefix(value, source) }) ||
		strings.HasPrefix(value, "-") && s.isBlank(s.skip(end, " =")+1)
	return (piped || strings.HasPrefix(flag, "--with-")) && isSecretName(strings.TrimSuffix(flag, "-file"))
}

// readsByOperands reports whether what follows a program's name, which ends at end, makes it read a secret.
func (s *scanner) readsByOperands(previous, name string, end int) bool {
	switch name {
	case "tee":
		return s.isSecretFile(s.afterBlank(end))
	case "sshpass": // with a flag it has another source, and its input is the remote command's
		return previous == "" && isLetter(s.at(s.afterBlank(end)))
	case "read":
		operands, _, given := strings.Cut(s.from(end), "<<<")
		if !given || strings.ContainsAny(operands, lineEnds+";|&") {
			return false
		}
		names := strings.Fields(operands)
		return len(names) > 0 && isSecretName(names[len(names)-1])
	}
	return false
}

func (s *scanner) readsSecret() bool {
	return slices.ContainsFunc(s.programs, func(p running) bool { return p.reads })
}

// printer notes an echo or the like, since only what comes later tells whether it prints a secret.
func (s *scanner) printer(start, end int) {
	if len(s.printers) == mostPrinters {
		s.printers = slices.Delete(s.printers, 0, 1)
	}
	s.printers = append(s.printers, operand{start: start, end: end})
	if strings.HasSuffix(s.text[:start], "<(") && s.readsSecret() {
		s.printed(end+lookahead, ')')
	}
}

// printed masks what is printed into the operator, which lies in the present pipeline and before limit.
func (s *scanner) printed(limit int, operator byte) {
	grouped := false // as in (echo a; echo b) | passwd
	for _, printer := range slices.Backward(s.printers) {
		words, stop := s.operands(printer.end, limit)
		if closing := s.skip(stop, "; "); operator != ')' && strings.IndexByte(")}", s.at(closing)) >= 0 {
			stop = s.skip(closing+1, " ")
		}
		if len(words) > 0 && strings.HasPrefix(s.text[stop-1:], "2>/dev/null |") {
			words, stop = words[:len(words)-1], stop+len(">/dev/null ")
		}
		reaches := s.at(stop) == operator && stop > s.pipeline
		if !reaches && !grouped {
			continue
		}
		s.output(words, s.text[printer.start:printer.end] == "printf")
		grouped = grouped || strings.HasSuffix(s.text[:stop], ") ") || strings.HasSuffix(s.text[:stop], "} ") || s.at(stop-1) == ')'
		if !grouped || s.at(printer.start-1) == '(' || strings.IndexByte("({", s.at(printer.start-2)) >= 0 {
			break
		}
	}
	s.printers = s.printers[:0]
}

// output masks the arguments of echo or printf, but for flags and a format.
func (s *scanner) output(words []operand, formatted bool) {
	for len(words) > 1 && s.at(words[0].start) == '-' && words[0].end-words[0].start <= len("-ne") {
		words = words[1:]
	}
	if formatted && len(words) > 1 && strings.Contains(s.text[words[0].start:words[0].end], "%") {
		words = words[1:]
	}
	for _, word := range words {
		if word.expands && !isQuote(s.at(word.start-1)) { // the rest may be part of it
			return
		}
		s.literal(word)
	}
}

// redirection deals with the < or > at i, and returns the place of the operator's last byte.
func (s *scanner) redirection(i int) int {
	switch rest := s.from(i); {
	case strings.HasPrefix(rest, "<<<"):
		s.here = s.skip(i+len("<<<"), " \t")
		s.hereString()
		return i + 2
	case strings.HasPrefix(rest, "<<"):
		rest = strings.TrimLeft(rest[len("<<"):], `-\"' `)
		s.delimiter = rest[:indexAny(rest, valueEnds+`\)`)]
		return i + 1
	case rest[0] == '>' && s.at(i-1) != '-' && s.at(i-1) != '=' && s.isSecretFile(i):
		s.printed(i, '>')
		s.begin(program{reads: true}, i, i)
	}
	return i
}

// isSecretFile reports whether the file that is named next is named for a secret, as db_password.txt is.
func (s *scanner) isSecretFile(at int) bool {
	file := strings.TrimLeft(s.from(at), `>\"' `)
	name := strings.TrimPrefix(strings.TrimSuffix(path.Base(file[:indexAny(file, valueEnds+`\)`)]), ".txt"), ".")
	return name == "pgpass" || name != "" && name != "passwd" && isWord(name[0]) && !strings.Contains(name, ".") && isSecretName(name)
}

func (s *scanner) hereString() {
	if s.here > 0 && s.readsSecret() {
		word, _, _ := s.operand(s.here)
		s.literal(word)
		s.here = 0
	}
}

// hereDocument masks the lines from start on, if they are the input of a program that reads a secret.
func (s *scanner) hereDocument(start int) {
	delimiter, end := s.delimiter, start
	if s.delimiter = ""; delimiter == "" || !s.readsSecret() {
		return
	}
	for at := start; s.at(at) != 0 && !strings.HasPrefix(s.text[s.skip(at, " \t"):], delimiter); {
		end = at + indexAny(s.text[at:], "\n"+argumentEnd)
		at = s.skip(end, "\n")
	}
	s.lines(start, end)
}

// lines masks whole lines, unless they are one that refers to a variable.
func (s *scanner) lines(start, end int) {
	if text := s.text[start:end]; text != "" && (!isReference(text) || strings.Contains(text, "\n")) {
		s.add(start, end, !strings.Contains(text, " ") && !isPlaceholder(text))
	}
}
