package redact

import (
	"slices"
	"strings"
)

// This file follows command lines, which may be quoted again, cut off or amid other text, and so
// cannot be left to a shell's parser.

// longestQuote bounds the search for a closing quote.
const longestQuote = 8 << 10

// running is a program that the present command has named.
type running struct {
	program
	until int // separators before this place are within one of its arguments
}

// operand is a word of a command, without its quotes.
type operand struct {
	start, end int
	expands    bool // it refers to a variable or a command
}

// command notes what a word says about its command. It reports whether the word is a flag that it has dealt with.
func (s *scanner) command(start, end int, previous string) bool {
	word := s.text[start:end]
	if word[0] == '-' {
		if s.asksForInput(word, end) {
			s.begin(program{reads: true}, start, end)
		}
	} else {
		if !strings.HasPrefix(previous, "-") {
			s.programs = slices.DeleteFunc(s.programs, func(p running) bool { return p.wrapper && (p.until <= start || p.until == len(s.text)) })
		}
		if strings.IndexByte(valueEnds+")", s.at(end)) < 0 {
			return false
		}
		if word == "echo" || word == "printf" || word == "yes" {
			s.printer(start, end)
		}
		if s.readsByOperands(previous, word, end) {
			s.begin(program{reads: true}, start, end)
		}
		// Not /etc/passwd, or the end of an address.
		if p := programOf(previous, word); p != (program{}) && (!p.reads || s.at(start-1) != '/' || strings.HasSuffix(s.text[:start], "bin/")) {
			s.begin(p, start, end)
		}
	}
	// Amid other text it is no flag, and reading on from each such word would take quadratic time.
	if len(s.programs) == 0 || strings.IndexByte(wordEnds, s.at(start-1)) < 0 && !s.isBlank(end) {
		return false
	}
	for i := len(s.programs) - 1; i >= 0; i-- {
		if s.flag(&s.programs[i].program, start, end) {
			return true
		}
	}
	return false
}

func (s *scanner) begin(p program, start, end int) {
	if !slices.ContainsFunc(s.programs, func(r running) bool { return r.program == p }) {
		until := 0
		if s.at(end) == 0 { // one of a list of arguments
			until = len(s.text)
		}
		s.programs = append(s.programs, running{p, until})
	}
	if p.operands > 0 {
		s.lastOperand(end, p.operands)
	}
	if p.reads {
		s.printed(start, '|')
		s.hereString()
	}
}

// quote keeps the programs in force through a quoted argument that starts at i.
func (s *scanner) quote(i int) {
	opens := strings.IndexByte(" \t=", s.at(i-1)) >= 0 || s.at(i-2) == '-'
	if opens && slices.ContainsFunc(s.programs, func(p running) bool { return p.until <= i }) {
		if opening := s.openingQuote(i); opening != "" {
			closing := s.closingQuote(i+len(opening), opening)
			for j := range s.programs {
				s.programs[j].until = max(s.programs[j].until, closing)
			}
		}
	}
}

// separator ends a command at the newline, ; | || or && at i.
func (s *scanner) separator(i int) {
	c := s.text[i]
	if c == '\n' {
		s.hereDocument(i + 1)
	}
	continued := c == '\n' && (s.at(i-1) == '|' || s.at(i-1) == ' ' && s.at(i-2) == '|')
	if !continued && (c != '|' || s.at(i-1) == '|') {
		s.pipeline, s.here = i, 0
	}
	s.programs = slices.DeleteFunc(s.programs, func(p running) bool { return p.until <= i })
	s.previous, s.setter = "", ""
}

// flag masks what a word introduces, if it is one of a program's flags.
func (s *scanner) flag(p *program, start, end int) bool {
	word := s.text[start:end]
	if p.joined != "" && strings.HasPrefix(word, p.joined) && !s.isBlank(start+len(p.joined)) {
		s.value(start+len(p.joined), s.endsOf(start))
	} else if at := s.flagValue(p, p.secret, start, end); at > 0 {
		value, ends := s.from(at), s.endsOf(at)
		if value = value[:indexAny(value, ends)]; strings.Contains(value, ":") && strings.Trim(value, digits+":.") == "" {
			return true // docker run --name mongo -p 27017:27017
		}
		s.value(at, ends)
	} else if at := s.flagValue(p, p.login, start, end); at > 0 {
		s.login(at, p.separator)
	} else if at := s.flagValue(p, p.cookie, start, end); at > 0 {
		if cookies, _, _ := s.operand(at); strings.Contains(s.text[cookies.start:cookies.end], "=") {
			s.value(at, s.endsOf(at))
		}
	} else if at := s.flagValue(p, p.message, start, end); at >= max(s.proseEnd, 1) {
		_, s.proseEnd, _ = s.operand(at)
	} else if p.hasSwitch(p.last, word) {
		s.lastOperand(end, 0)
	} else if p.hasSwitch(p.stdin, word) {
		s.begin(program{reads: true}, start, end)
	} else {
		return false
	}
	return true
}

// flagValue returns where the value starts if the word is one of the flags, and otherwise 0.
func (s *scanner) flagValue(p *program, flags string, start, end int) int {
	word := s.text[start:end]
	for flag := range strings.FieldsSeq(flags) {
		switch {
		case word == flag && s.at(end) == '=':
			return end + 1
		case word == flag && isQuote(s.at(end)) && s.at(end+1) == ',': // a list of arguments in code
			if at := s.skip(end+2, " "); isQuote(s.at(at)) {
				return at
			}
		case s.isBlank(end) && (word == flag || p.isCluster(word, flag) && word[len(word)-1] == flag[1]):
			if at := s.afterBlank(end); s.at(at) != '-' {
				return at
			}
		case p.getopt && len(flag) == 2 && strings.HasPrefix(word, flag):
			return start + len(flag)
		}
	}
	return 0
}

func (p *program) hasSwitch(flags, word string) bool {
	for flag := range strings.FieldsSeq(flags) {
		if word == flag || p.isCluster(word, flag) && strings.Contains(word, flag[1:]) {
			return true
		}
	}
	return false
}

// isCluster reports whether a word is several short flags, of which flag could be one.
func (p *program) isCluster(word, flag string) bool {
	return p.getopt && len(flag) == 2 && len(word) > 2 && len(word) < 8 && word[0] == '-' && word[1] != '-'
}

// login masks the password in user:password, or a key that stands in the user's place.
func (s *scanner) login(at int, separator string) {
	ends := s.endsOf(at)
	if opening := s.openingQuote(at); opening != "" {
		if _, next, _ := s.operand(at); s.at(next) == ':' { // "$USER":password
			at = next
		} else {
			at, ends = at+len(opening), lineEnds+opening[len(opening)-1:]
		}
	}
	switch separator {
	case "":
		separator = ":"
	case "/": // Oracle's user/password@database
		ends += "@"
	}
	pair := s.from(at)
	user, password, found := strings.Cut(pair[:indexAny(pair, ends)], separator)
	if found && password == "" && longestRun(user) >= 16 {
		s.value(at, ends+separator)
	} else if found && !strings.HasPrefix(password, "//") {
		s.value(at+len(user)+1, ends)
	}
}

// lastOperand masks the last operand of the command that goes on at at, if there are count or count is 0.
func (s *scanner) lastOperand(at, count int) {
	operands, _ := s.operands(at, at+lookahead)
	operands = slices.DeleteFunc(operands, func(o operand) bool { return s.at(o.start) == '-' || o.end-o.start == 1 && s.at(o.end) == '>' })
	if len(operands) == 0 || count != 0 && len(operands) != count {
		return
	}
	if last := operands[len(operands)-1]; !strings.HasPrefix(s.from(last.start), "username=") { // as for vault login
		s.literal(last)
	}
}

// operands returns the words of a command that start between at and limit, and where they stop.
func (s *scanner) operands(at, limit int) (list []operand, stop int) {
	listed := s.at(at) == 0
	for at < min(limit, len(s.text)) && (listed || s.at(at) != 0) {
		at = s.afterBlank(at)
		word, next, ok := s.operand(at)
		if !ok {
			break
		}
		list, at = append(list, word), next
	}
	return list, at
}

// operand reads the word at at, and returns what follows it. Each quoted part is a word of its own.
func (s *scanner) operand(at int) (word operand, next int, ok bool) {
	if s.endsOf(at) == argumentEnd {
		next = at + indexAny(s.text[at:], argumentEnd)
		return operand{start: at, end: next}, next, true
	}
	if opening := s.openingQuote(at); opening != "" {
		start := at + len(opening)
		opening = strings.TrimLeft(opening, "$bfr")
		end := s.closingQuote(start, opening)
		if end < 0 {
			return operand{}, at, false
		}
		return operand{start, end, !strings.HasSuffix(opening, "'") && isReference(s.text[start:end])}, end + len(opening), true
	}
	for next = at; strings.IndexByte(valueEnds+")", s.at(next)) < 0; next++ {
		if s.at(next) == '\\' {
			if isQuote(s.at(next+1)) || strings.IndexByte(lineEnds, s.at(next+1)) >= 0 || strings.IndexByte(valueEnds, s.at(next+1)) >= 0 && next > at+lookahead {
				break
			}
			next++
		}
	}
	return operand{at, next, isReference(s.text[at:next])}, next, next > at
}

// closingQuote returns where the quote that was opened before start ends, or -1.
func (s *scanner) closingQuote(start int, quote string) int {
	text := s.text[:min(len(s.text), start+longestQuote)]
	for at := start; ; at++ {
		i := strings.Index(text[at:], quote)
		if i < 0 || strings.Contains(text[at:at+i], argumentEnd) {
			return -1
		}
		if at += i; quote != `"` || s.at(at-1) != '\\' || s.at(at-2) == '\\' {
			return at
		}
	}
}

// literal masks an operand that is a secret, unless it only says where one is. The scan goes on where it was.
func (s *scanner) literal(word operand) {
	if text := s.text[word.start:word.end]; !word.expands && !isPlain(text) {
		s.spans = append(s.spans, span{start: word.start, end: word.end, sure: !isPlaceholder(text), bare: true})
	}
}

// endsOf returns what ends a value that starts at at.
func (s *scanner) endsOf(at int) string {
	if at > 0 && s.at(at-1) == 0 {
		return argumentEnd
	}
	return valueEnds
}

func (s *scanner) isBlank(i int) bool { return strings.IndexByte(lineEnds+" \t", s.at(i)) >= 0 }

// afterBlank returns where the next word of a command starts.
func (s *scanner) afterBlank(at int) int {
	if s.at(at) == 0 {
		return min(at+1, len(s.text))
	}
	for at = s.skip(at, " \t"); s.at(at) == '\\' && s.at(at+1) == '\n'; {
		at = s.skip(at+2, " \t")
	}
	return at
}
