package redact

import "strings"

// This file finds secrets by the name, flag or header that introduces them.

// assignment masks the value in NAME=value, NAME: value and "NAME": "value". It reports whether the
// word is followed by such a sign.
func (s *scanner) assignment(start, end int) bool {
	if s.at(end) == 0 || s.at(end) == ' ' && isWord(s.at(end+1)) { // most words
		return false
	}
	sign := s.skip(s.skipStyled(end, "\\\"']`*"), " \t")
	name, before := s.text[start:end], s.at(start-1)
	if s.at(sign) == ',' && isQuote(s.at(end)) && isQuote(s.at(s.skip(sign+1, " "))) {
		s.pair(start, end, s.skip(sign+1, " "))
	}
	if fallback := s.skip(sign, "|?= "); s.at(sign) == s.at(sign+1) && s.at(sign) != '=' && fallback > sign && isQuote(s.at(fallback)) && isSecretName(name) {
		s.value(fallback, valueEnds) // TOKEN || "default"
	}
	if sign > end && s.at(sign) == '?' && s.at(sign+1) == '=' { // as in a Makefile
		sign++
	}
	if s.at(sign) != '=' && s.at(sign) != ':' {
		return false
	}
	if equalFold(name, "key") && (before == '.' || before == ' ') && s.followsKeyKind(start-1) || strings.HasSuffix(s.text[:sign+1], "tls.key:") {
		name = "api_key"
	}
	at := s.skip(sign+1, "=>")
	if s.at(sign) == ':' || sign > end {
		at = s.skipStyled(at, " \t*`")
		if below, ok := strings.CutPrefix(s.from(at), `\n `); ok && !isStructure(strings.TrimSpace(below[:indexAny(below, `\`)])) { // YAML from printf
			at = s.skip(at+len(`\n`), " ")
		}
	}
	if name == "key" || name == "Key" || name == "ParameterKey" {
		s.labelled(at)
	}
	ends, inQuery := valueEnds, before == '?' || before == '&'
	switch {
	case before == '/' || s.at(sign+1) == ':': // a file's name in a message, or a C++ scope
		return true
	case isHeaderName(name):
		s.header(at)
		return true
	case before == '{' && s.at(start-2) == '$': // ${NAME:-default}
		if strings.IndexByte("-=", s.at(sign+1)) >= 0 && s.at(sign) == ':' && isSecretName(name) {
			s.value(sign+2, ends+"}")
		}
		return true
	case name == "thin" && before == ':': // jdbc:oracle:thin:user/password@host
		s.login(at, "/")
		return true
	case equalFold(name, "name"):
		s.labels.secret = 0
		s.labelled(at)
		return true
	case equalFold(name, "value") || name == "ParameterValue":
		if !s.isSecretValue(start, at) {
			return true
		}
		if ends += ",}"; s.at(sign) == ':' && s.yaml(start, sign+1) {
			return true
		}
		if _, leads := s.depthOf(start); leads && s.at(sign) == ':' {
			ends = lineEnds
		}
	case name == "auth" && s.at(at) == '(': // a user and a password
		ends = lineEnds + ")"
	case inQuery && (name == "key" || name == "sig" || hasSuffixFold(name, "signature")):
	case inQuery && name == "code" && indexAny(s.from(at), ends) >= shortestToken: // OAuth's, not a status or a country's
	case equalFold(name, "pass") && (s.at(end) == '=' && s.at(at)-'0' >= 10 || name == "pass" && isQuote(s.at(at))): // no count of tests
	case (name == "auth" || name == "token") && s.at(end) == ':' && s.isProse(at): // as in a commit's subject, or an error
		return true
	case !isSecretName(name) && name != "--cookie", s.at(sign) == ':' && s.yaml(start, sign+1):
		return true
	case strings.HasPrefix(name, "--") && before == 0 && start > 0:
		ends = argumentEnd
	case strings.HasPrefix(name, "--") && isQuote(before):
		ends = lineEnds + string(before)
	case s.at(sign) == ':' || sign > end: // code or data, not a command line
		ends += ",}\x1b"
		if at = s.pastProperties(s.pastType(at)); s.at(at) == '(' && s.at(sign) == '=' {
			s.tuple(at + 1)
		}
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

// tuple masks the strings in parentheses from at on, as in a login or a long string that is wrapped.
func (s *scanner) tuple(at int) {
	for limit := at + lookahead; at < limit; {
		if at = s.skip(at, ", \t\r\n"); !isQuote(s.at(at)) {
			return
		}
		word, next, ok := s.operand(at)
		if !ok {
			return
		}
		s.literal(word)
		at = next
	}
}

// pair masks the value at at in a call such as setenv("NAME", "value") or fill("#password", "value").
func (s *scanner) pair(start, end, at int) {
	name, before := s.text[start:end], strings.TrimSuffix(s.text[:start], "#")
	switch {
	case strings.HasPrefix(name, "--") && s.at(at+1) != '-' && isSecretName(name): // in a list of arguments
		s.value(at, valueEnds)
	case !strings.HasSuffix(before, `("`) && !strings.HasSuffix(before, "('"), !isWord(s.at(len(before) - 3)):
	case isHeaderName(name):
		s.header(at)
	case isSecretName(name) && (len(before) < start || strings.Trim(name, lowerCase) != ""): // a plain word may be a message
		s.value(at, valueEnds)
	}
}

// call masks the password in login("user", "password"), whose arguments start at at.
func (s *scanner) call(function string, at int) {
	if function != "login" && function != "auth" && !hasSuffixFold(function, "basicauth") {
		return
	}
	rest := s.from(at)
	if comma := at + indexAny(rest, ",)\n"); s.at(comma) == ',' && s.openingQuote(s.skip(comma+1, " ")) != "" {
		s.value(s.skip(comma+1, " "), valueEnds)
	}
}

// followsKeyKind reports whether the word that ends at end makes a key secret, as in api.key and API key.
func (s *scanner) followsKeyKind(end int) bool {
	_, kind := cutWord(s.text[max(0, end-longestName):end])
	return isLetter(s.at(end-1)) && containsFold(keyKinds, kind)
}

// pastType returns where the value starts in name: type = "value". Without a type, that is at.
func (s *scanner) pastType(at int) int {
	kind, value, ok := strings.Cut(s.from(at), " = ")
	if ok && value != "" && isQuote(value[0]) && longestRun(kind) == len(strings.TrimPrefix(kind, "&")) {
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

// setting masks the value in "set NAME value". It reports whether the name is a secret's.
func (s *scanner) setting(setter string, start, end int) bool {
	name, blank := s.text[start:end], s.skip(end, `\"'`)
	// "config token expired" is prose, unlike "config github.token".
	if !s.isBlank(blank) || setter == "config" && s.at(start-1) != '.' || !isSecretName(name) {
		return false
	}
	at := s.afterBlank(blank)
	if strings.HasPrefix(s.from(at), "-Value ") { // PowerShell
		at = s.afterBlank(at + len("-Value"))
	}
	if s.at(at) != '-' && s.at(at) != '(' && (setter != "define" || isQuote(s.at(at))) { // not a flag, fish's (command) or C code
		s.value(at, s.endsOf(at))
	}
	return true
}

// stated masks a value that a sentence or a table gives for the word before end. Since that is weak
// evidence, the value must look like a password.
func (s *scanner) stated(previous, word string, end int) {
	rest := s.from(end)
	sentence := strings.HasPrefix(rest, " is ") || len(rest) > 5 && equalFold(rest[1:5], "for ") || previous == "Unseal"
	table := strings.HasPrefix(rest, "  ") || strings.HasPrefix(rest, " | ") || strings.HasPrefix(rest, " │ ") || s.at(end) == '\t'
	if !sentence && !table || !isSecretName(word) && (!equalFold(word, "key") || !containsFold(keyKinds, previous)) {
		return
	}
	rest = rest[:indexAny(rest, lineEnds)]
	if i := strings.Index(rest, " = '"); sentence && i >= 0 && previous == "SET" { // SET PASSWORD FOR user = 'value'
		s.value(end+i+len(" = "), valueEnds)
		return
	}
	places := []int{len(rest) - len(strings.TrimLeft(strings.TrimPrefix(rest, " is "), " \t|│"))}
	if i := strings.Index(rest, ": "); sentence && i >= 0 {
		places = append(places, i+len(": "))
	}
	for _, i := range places {
		value := strings.TrimLeft(rest[i:], `"'`)
		if value = value[:indexAny(value, valueEnds)]; longestRun(value) >= 8 && !isPlaceholder(value) && !strings.ContainsAny(value, "([") {
			s.value(end+i, valueEnds)
			return
		}
	}
}

// argument masks what is at at, if word, which comes before it, announces a secret.
func (s *scanner) argument(previous, word string, at int) {
	switch {
	case s.netrc && word == "password", word == "--cookie", (word[0] == '-' || strings.HasPrefix(word, "_auth")) && len(word) > 4 && isSecretName(word):
		if s.at(at) != '-' {
			s.value(at, s.endsOf(at))
		}
	case (equalFold(word, "password") || equalFold(word, "by") && (equalFold(previous, "identified") || hasSuffixFold(previous, "password"))) && s.at(s.skip(at, `\"`)) == '\'' && s.at(at-1) != 0: // SQL
		if rest := strings.TrimLeft(s.from(at), `\"'`); indexAny(rest, wordEnds) > 0 {
			s.value(at, valueEnds)
		}
	case word == "Bearer":
		if value := s.from(at); indexAny(value, valueEnds) >= 16 {
			s.value(at, valueEnds)
		}
	case word == "machine":
		s.netrc = true
	}
}

// header masks the credentials of an Authorization or Cookie header, and leaves their scheme.
func (s *scanner) header(at int) {
	if at = s.skip(at, `\"'`); s.at(at) == ')' {
		return
	}
	count := len(s.spans)
	scheme, _, _ := strings.Cut(s.from(at), " ")
	switch after := at + len(scheme) + 1; {
	case containsFold(schemes, scheme) && isQuote(s.at(after)) && s.at(s.skip(after+1, " ")) == '+': // "Basic " + login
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
