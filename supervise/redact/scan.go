package redact

import (
	"sort"
	"strings"
)

const (
	// argumentEnd joins arguments, none of which can contain it. No secret reaches across it.
	argumentEnd = "\x00"
	// lookahead is how much of a value is read to judge it. Reading all of each value that turns
	// out plain would take quadratic time.
	lookahead = 256
	// shortestToken is the length of the shortest format.
	shortestToken = 15

	digits    = "0123456789"
	lowerCase = "abcdefghijklmnopqrstuvwxyz"
	lineEnds  = argumentEnd + "\r\n"
	wordEnds  = lineEnds + " \t\"'`"
	valueEnds = wordEnds + ";&|<>"
)

// scanner walks a text once, word by word.
type scanner struct {
	text  string
	spans []span
	done  int  // the end of the last span
	netrc bool // "machine" has come, as in a .netrc file

	labels labels

	previous  string    // the word before, in the same command
	setter    string    // "set" or the like, if a name is due, as in: aws configure set NAME VALUE
	programs  []running // of the present command
	printers  []operand // the names of the last echo commands
	pipeline  int       // where the present pipeline starts
	here      int       // where the present command's here-string starts
	delimiter string    // of the here-document that starts in the next line
	proseEnd  int       // where the last commit message or the like ends
}

// scan finds the secrets that give themselves away by their format or by what comes before them.
func scan(text string) []span {
	s := scanner{text: text}
	for i := 0; i < len(text); i = max(i, s.done) {
		switch c := text[i]; {
		case isWord(c):
			start := i
			for i < len(text) && isWord(text[i]) {
				i++
			}
			if i-start >= shortestToken || s.at(i) != '/' || c == '-' || s.setter != "" { // else a plain part of a path
				s.word(start, i)
			}
			continue
		case len(s.programs) > 0 && (isQuote(c) || c == '\\' && isQuote(s.at(i+1))):
			s.quote(i)
		case c == '<' || c == '>':
			i = s.redirection(i)
		case c == '\\' && i+1 < len(text) && strings.IndexByte("nrt", text[i+1]) >= 0:
			i++ // the letter of an escape is no part of the next word
		case c == '%' && i+2 < len(text) && (text[i+1] == '2' || text[i+1] == '3'):
			i += 2 // nor are the digits of an encoded separator
		case c == '@' && strings.HasPrefix(text[i:], "@tcp("):
			s.dataSource(i)
		case c == '\x1b':
			i = s.skip(i+1, "[;"+digits) // nor is the end of a colour code
		case c == '\n' && s.at(i-1) != '\\' || c == ';' || c == '|' || c == '&' && s.at(i+1) == '&':
			s.separator(i)
		}
		i++
	}
	return s.spans
}

func (s *scanner) word(start, end int) {
	word, previous, setter := s.text[start:end], s.previous, s.setter
	if isSetter(word) {
		s.setter = word
	} else if word[0] != '-' && len(word) > 1 && strings.IndexByte("./:", s.at(end)) < 0 { // not a flag, or the start of a name
		s.setter = ""
	}
	s.previous = word
	if s.token(start, end) || s.command(start, end, previous) {
		return
	}
	switch next := s.at(end); {
	case next == ':' && strings.HasPrefix(s.text[end:], "://"):
		s.url(end + len("://"))
	case next == '/' || next == '.': // most words of a path
	case next == '>' && s.at(start-1) == '<' && isSecretName(word):
		if value := s.from(end + 1); strings.HasPrefix(value[indexAny(value, lineEnds+"<"):], "</") {
			s.value(end+1, lineEnds+"<")
		}
	case word == "-----BEGIN":
		s.privateKey(end)
	case s.assignment(start, end):
	case next == '(':
		s.call(word, end+1)
	case setter != "" && word[0] != '-' && s.setting(setter, start, end):
	case next == ' ' || next == 0 || next == '\t':
		s.argument(previous, word, s.afterBlank(end))
		s.stated(previous, word, end)
	}
}

// token masks a token of a known format that starts the word or a part of it.
func (s *scanner) token(start, end int) bool {
	for at := start; at < end; at++ {
		// Some formats have a dot after their first letters.
		if end-at < shortestToken && (s.at(end) != '.' || end-at > 4 || len(s.text)-at < shortestToken) {
			return false
		}
		if at > start && isAlnum(s.text[at-1]) {
			continue
		}
		first := s.text[at]
		for i := sort.Search(len(formats), func(i int) bool { return formats[i].prefix[0] >= first }); i < len(formats) && formats[i].prefix[0] == first; i++ {
			if f := &formats[i]; strings.HasPrefix(s.text[at:], f.prefix) && s.tokenOf(f, at) {
				return true
			}
		}
	}
	return false
}

func (s *scanner) tokenOf(f *format, start int) bool {
	body := start + len(f.prefix)
	end := body
	for end < body+lookahead/4 && isWord(s.at(end)) {
		end++
	}
	if end-body < f.length || longestRun(s.text[body:end]) < f.run {
		return false
	}
	for isWord(s.at(end)) || f.dotted && s.at(end) == '.' && isWord(s.at(end+1)) {
		end++
	}
	s.add(start, end, true)
	return true
}

// privateKey masks the body of a PEM block. A block that was cut off is masked to the end.
func (s *scanner) privateKey(at int) {
	label, _, closed := strings.Cut(s.from(at), "-----")
	if !closed || !strings.Contains(label, "PRIVATE KEY") {
		return
	}
	start := at + len(label) + len("-----")
	// A search for the first line has no body.
	if body, _, _ := strings.Cut(s.from(start), "-----"); longestRun(body[:indexAny(body, argumentEnd)]) < 16 {
		return
	}
	end := start
	for s.at(end) != 0 && !strings.HasPrefix(s.text[end:], "-----END") {
		end++
	}
	s.add(start, end, true)
}

// url masks the password in the address that starts at start, after its scheme.
func (s *scanner) url(start int) {
	rest := s.from(start)
	rest = rest[:indexAny(rest, wordEnds)]
	for _, prefix := range webhooks {
		if strings.HasPrefix(rest, prefix) {
			s.value(start+len(prefix), valueEnds)
			return
		}
	}
	authority := rest[:indexAny(rest, "/?#")]
	user, password, hasPassword := strings.Cut(authority, ":")
	at := strings.LastIndexByte(authority, '@')
	if at < 0 && hasPassword && !strings.HasPrefix(user, "[") && strings.Trim(password, "0123456789") != "" {
		at = strings.LastIndexByte(rest, '@') // no port, so a password with a slash in it
	}
	switch {
	case at >= 20 && longestRun(rest[:min(at, len(user))]) >= 20: // a token in the user's place
		s.add(start, start+at, true)
	case hasPassword && len(user) < at:
		if password = rest[len(user)+1 : at]; password != "" && password != Mask && !isReference(password) {
			s.add(start+len(user)+1, start+at, !isPlaceholder(password))
		}
	}
}

// dataSource masks the password in user:password@tcp(host), which ends at end.
func (s *scanner) dataSource(end int) {
	login := s.text[max(s.done, end-lookahead):end]
	login = login[strings.LastIndexAny(login, wordEnds)+1:]
	if _, password, _ := strings.Cut(login, ":"); password != "" && password != Mask && password != "%s" && !isReference(password) {
		s.add(end-len(password), end, !isPlaceholder(password))
	}
}

// value masks the value at start, which is quoted or goes on to one of ends.
func (s *scanner) value(start int, ends string) {
	var quote byte
	var escapedQuotes bool
	if opening := s.openingQuote(start); opening != "" && ends != argumentEnd {
		quote, escapedQuotes = opening[len(opening)-1], strings.Contains(opening, `\`)
		start, ends = start+len(opening), lineEnds+string(quote)
	}
	head := s.from(start)
	head = head[:indexAny(head, ends)]
	if isPlain(strings.TrimRight(head, `\,.)"`)) || quote != '\'' && isReference(head) {
		return
	}
	end := start + indexAny(s.text[start:], ends)
	for quote == '"' && !escapedQuotes && s.at(end) == '"' && s.at(end-1) == '\\' && s.at(end-2) != '\\' {
		end += 1 + indexAny(s.text[end+1:], ends)
	}
	if isQuote(s.at(end)) && s.at(end-1) == '\\' {
		end--
	}
	for quote == 0 && end > start+1 && s.at(end-1) == ';' && ends == wordEnds {
		end--
	}
	s.add(start, end, !isPlaceholder(head) && (start >= s.proseEnd || !isTerm(head)))
}

// openingQuote returns what opens a quoted value at start, up to its last quote. A command line that
// is quoted again, as agents do for their shell, has '"'"' or '\” for each single quote.
func (s *scanner) openingQuote(start int) string {
	text := s.from(start)
	rest := strings.TrimLeft(text, `\"'`)
	if len(text) > 2 && strings.IndexByte("$bfr", text[0]) >= 0 && isQuote(text[1]) && strings.IndexByte(valueEnds+",)}", text[2]) < 0 {
		return text[:2] // as in $'…' and b"…"
	}
	run := strings.TrimRight(text[:len(text)-len(rest)], `\`)
	// An empty value and the end of the text around it make such a row of quotes too.
	empty := indexAny(rest, wordEnds) == 0 || strings.HasSuffix(run, `"`) && indexAny(rest, ",]}") == 0
	if len(run)-strings.Count(run, `\`) >= 3 && !empty {
		return run
	}
	return run[:strings.IndexAny(run, `"'`)+1]
}

func (s *scanner) add(start, end int, sure bool) {
	s.spans = append(s.spans, span{start: start, end: end, sure: sure})
	s.done, s.previous = end, ""
}

// at returns the byte at i, or 0 outside the text.
func (s *scanner) at(i int) byte {
	if i < 0 || i >= len(s.text) {
		return 0
	}
	return s.text[i]
}

// from returns the text from i on, as far as a value is judged.
func (s *scanner) from(i int) string {
	return s.text[min(i, len(s.text)):min(i+lookahead, len(s.text))]
}

// skip returns the place of the first byte from i on that is not in set.
func (s *scanner) skip(i int, set string) int {
	for i < len(s.text) && strings.IndexByte(set, s.text[i]) >= 0 {
		i++
	}
	return min(i, len(s.text))
}

// skipStyled is skip, and passes over colour codes too.
func (s *scanner) skipStyled(i int, set string) int {
	for i = s.skip(i, set); s.at(i) == '\x1b'; {
		i = s.skip(s.skip(i+1, "[;"+digits)+1, set)
	}
	return i
}

// indexAny is [strings.IndexAny], but returns the length of s if there is no match.
func indexAny(s, set string) int {
	if i := strings.IndexAny(s, set); i >= 0 {
		return i
	}
	return len(s)
}

func isQuote(c byte) bool { return c == '"' || c == '\'' }

// isReference reports whether a value names a secret that is kept elsewhere: $NAME, ${NAME}, $(command),
// {{ name }}, process.env.NAME.
func isReference(value string) bool {
	if len(value) < 2 {
		return false
	}
	return value[0] == '$' && (isLetter(value[1]) || strings.IndexByte("_{(", value[1]) >= 0) || value[:2] == "{{" ||
		strings.HasPrefix(value, "process.env.")
}
