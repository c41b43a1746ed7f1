package redact

import "strings"

// This file finds secrets by the name, flag or header that introduces them.

// assignment masks the value in NAME=value, NAME: value and "NAME": "value". It reports whether the
// word is followed by such a sign.
func (s *scanner) assignment(start, end int) bool {
	if s.at(end) == 0 || s.at(end) == ' ' && isWord(s.at(end+1)) { // most words
		return false
	}
	sign := s.skip(s.skip(end, `\"']`), " \t")
	name, before := s.text[start:end], s.at(start-1)
	if s.at(sign) == ',' && isQuote(before) && s.at(start-2) == '(' && isCapitals(name) && isSecretName(name) { // setenv("NAME", "value")
		if at := s.skip(sign+1, " "); isQuote(s.at(at)) {
			s.value(at, valueEnds)
		}
	}
	if sign > end && s.at(sign) == '?' && s.at(sign+1) == '=' { // as in a Makefile
		sign++
	}
	if s.at(sign) != '=' && s.at(sign) != ':' {
		return false
	}
	if equalFold(name, "key") && (before == '.' || before == ' ') && s.followsKeyKind(start-1) {
		name = "api_key"
	}
	at := s.skip(sign+1, "=>")
	if s.at(sign) == ':' || sign > end {
		at = s.skip(at, " \t")
	}
	ends, inQuery := valueEnds, before == '?' || before == '&'
	switch {
	case before == '/' || s.at(sign+1) == ':': // a file's name in a message, or a C++ scope
		return true
	case isHeaderName(name):
		s.header(at)
		return true
	case name == "--user" && s.flag.name == "-u":
		s.userPassword(at)
		return true
	case equalFold(name, "name"):
		label := s.from(s.skip(at, `\"'`))
		label = label[:indexAny(label, wordEnds+`\,`)]
		s.label = isCapitals(label) && isSecretName(label)
		return true
	case equalFold(name, "value") && s.label:
		s.label, ends = false, ends+",}"
	case name == "auth" && s.at(at) == '(': // a user and a password
		ends = lineEnds + ")"
	case inQuery && (name == "key" || name == "sig" || hasSuffixFold(name, "signature")):
	case equalFold(name, "pass") && (s.at(end) == '=' && s.at(at)-'0' >= 10 || name == "pass" && isQuote(s.at(at))): // no count of tests
	case (name == "auth" || name == "token") && s.at(end) == ':' && s.isProse(at): // as in a commit's subject, or an error
		return true
	case !isSecretName(name):
		return true
	case strings.HasPrefix(name, "--") && before == 0 && start > 0:
		ends = argumentEnd
	case strings.HasPrefix(name, "--") && isQuote(before):
		ends = lineEnds + string(before)
	case s.at(sign) == ':' || sign > end: // code or data, not a command line
		ends += ",}"
		at = s.pastType(at)
		if value := s.from(at); !isQuote(s.at(s.skip(at, `\`))) && (s.at(sign+1) == '=' || strings.ContainsAny(value[:indexAny(value, ends)], "([{")) {
			return true
		}
	case name == strings.ToUpper(name) && strings.IndexByte(lineEnds+`"'`, before) >= 0:
		// A whole argument, or a line of env's output, where the shell's operators are just characters.
		ends = wordEnds
	}
	s.value(at, ends)
	return true
}

// followsKeyKind reports whether the word that ends at end makes a key secret, as in api.key and API key.
func (s *scanner) followsKeyKind(end int) bool {
	_, kind := cutWord(s.text[max(0, end-longestName):end])
	return isLetter(s.at(end-1)) && containsFold(keyKinds, kind)
}

// pastType returns where the value starts in name: type = "value". Without a type, that is at.
func (s *scanner) pastType(at int) int {
	kind, value, ok := strings.Cut(s.from(at), " = ")
	if ok && value != "" && isQuote(value[0]) && longestRun(kind) == len(kind) {
		return at + len(kind) + len(" = ")
	}
	return at
}

// isProse reports whether a short word and another come next.
func (s *scanner) isProse(at int) bool {
	end := at
	for end < at+valueStart && isLetter(s.at(end)) {
		end++
	}
	return s.at(end) == ' ' && isWord(s.at(end+1))
}

// argument masks what follows word and a space, if word announces a secret.
func (s *scanner) argument(word string, at int, afterSet bool) {
	ends := valueEnds
	if s.at(at-1) == 0 {
		ends = argumentEnd
	}
	switch {
	case s.flag.name == "-u" && (word == "--user" || word[0] == '-' && s.at(at) != '-' && strings.HasSuffix(word, "u")):
		s.userPassword(at)
	case s.flag.apart && word == s.flag.name || s.netrc && word == "password":
		s.flag = passwordFlag{} // sshpass -p SECRET ssh -p 22
		fallthrough
	case (word[0] == '-' || afterSet || strings.HasPrefix(word, "_auth")) && len(word) > 4 && isSecretName(word):
		if s.at(at) != '-' {
			s.value(at, ends)
		} else if afterSet && strings.HasPrefix(s.from(at), "--body") { // gh secret set NAME --body VALUE
			s.value(s.skip(at+len("--body"), "= "+argumentEnd), valueEnds)
		}
	case word == "--cookie":
		s.value(at, ends)
	case (equalFold(word, "password") || hasSuffixFold(s.text[:at], "identified by ")) && s.at(s.skip(at, `\"`)) == '\'' && s.at(at-1) != 0: // SQL
		if rest := strings.TrimLeft(s.from(at), `\"'`); indexAny(rest, wordEnds) > 0 {
			s.value(at, valueEnds)
		}
	case word == "Bearer":
		if value := s.from(at); indexAny(value, valueEnds) >= 16 {
			s.value(at, valueEnds)
		}
	case word == "machine":
		s.netrc = true
	default:
		if flag, ok := passwordFlagOf(word); ok {
			s.flag = flag
		}
	}
}

func (s *scanner) userPassword(at int) {
	at = s.skip(at, `\"'`)
	pair := s.from(at)
	if colon := strings.IndexByte(pair[:indexAny(pair, wordEnds)], ':'); colon >= 0 && !strings.HasPrefix(pair[colon:], "://") {
		s.value(at+colon+1, valueEnds)
	}
}

// header masks the credentials of an Authorization or Cookie header, and leaves their scheme.
func (s *scanner) header(at int) {
	at = s.skip(at, `\"'`)
	count := len(s.spans)
	scheme, _, _ := strings.Cut(s.from(at), " ")
	switch {
	case containsFold(schemes, scheme) && !strings.EqualFold(scheme, "digest"):
		s.value(s.skip(at+len(scheme), " "), valueEnds)
	case strings.EqualFold(scheme, "digest"):
		s.value(s.skip(at+len(scheme), " "), lineEnds+"'")
	default:
		s.value(at, lineEnds+`"'`)
	}
	if len(s.spans) > count {
		found := &s.spans[count]
		found.sure = found.sure || found.end-found.start >= 16
	}
}
