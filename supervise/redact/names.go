package redact

import (
	"slices"
	"strings"
)

// longestName bounds the work on one name.
const longestName = 128

// isSecretName reports whether a variable, field or flag of this name holds a secret.
func isSecretName(name string) bool {
	if len(name) > longestName || isSwitch(name) {
		return false
	}
	rest, last := cutWord(name)
	if equalFold(last, "auth") {
		return true
	}
	ending := last
	for rest != "" && containsFold(holders, last) { // as in SecretString and secret_key_base
		rest, last = cutWord(rest)
	}
	_, before := cutWord(rest)
	variable := isCapitals(name)
	var secret bool
	switch {
	case equalFold(last, "key") && variable:
		secret = !containsFold(openKeyKinds, before)
	case equalFold(last, "key") || last == "KEYS":
		secret = containsFold(keyKinds, before)
	case equalFold(last, "pass") || equalFold(last, "pw") || equalFold(last, "pat"): // PASS alone is a test's result
		secret = before != "" || name[0] == '-'
	case equalFold(last, "pwd") || hasSecretEnding(last):
		secret = true
	case variable && !containsFold(aboutSecret, ending): // as in API_TOKEN_PROD and API_KEY_PROD
		for rest, word := cutWord(rest); word != "" && !secret; rest, word = cutWord(rest) {
			_, kind := cutWord(rest)
			secret = hasSecretEnding(word) || equalFold(word, "key") && containsFold(keyKinds, kind)
		}
	}
	return secret
}

func hasSecretEnding(word string) bool {
	return slices.ContainsFunc(secretEndings, func(ending string) bool { return hasSuffixFold(word, ending) })
}

// cutWord splits the last word off a snake_case, kebab-case or camelCase name.
func cutWord(name string) (rest, word string) {
	end := len(name)
	for end > 0 && !isLetter(name[end-1]) {
		end--
	}
	start := max(end-1, 0)
	for start > 0 && isLetter(name[start-1]) && (isLower(name[start]) || isUpper(name[start-1])) {
		start--
	}
	return name[:start], name[start:end]
}

// isSwitch reports whether a name is a flag that takes no value, such as --no-password.
func isSwitch(name string) bool {
	flag, ok := strings.CutPrefix(name, "--")
	first, _, _ := strings.Cut(flag, "-")
	return ok && slices.Contains(switches, first)
}

func isCapitals(name string) bool {
	for i := range len(name) {
		if isLower(name[i]) {
			return false
		}
	}
	return true
}

// isHeaderName reports whether a header of this name has a secret that may contain spaces.
func isHeaderName(name string) bool {
	return hasSuffixFold(name, "authorization") || equalFold(name, "cookie") || equalFold(name, "set-cookie")
}

// isPlain reports whether a value is no secret whatever its name: nothing, a keyword or a path.
func isPlain(value string) bool {
	if value == "" || strings.HasPrefix(value, Mask[:len(Mask)-1]) || containsFold(plainValues, value) {
		return true
	}
	if value[0] == '/' {
		// One base64 secret in 64 starts with a slash too.
		return len(value) < 32 || strings.ContainsAny(value, ".-_ ") || value == strings.ToLower(value) ||
			longestRun(value) < 12 || strings.Count(value, "/") > 3
	}
	return strings.HasPrefix(value, "~/") || strings.HasPrefix(value, "./") || strings.HasPrefix(value, "../") ||
		strings.HasSuffix(value, ".json") || strings.HasSuffix(value, ".pem")
}

func couldBeSecret(value string) bool { return !isPlain(value) && !isReference(value) }

// isPlaceholder reports whether a value is like the passwords of tests and local databases.
func isPlaceholder(value string) bool {
	return len(value) < 8 || !strings.ContainsAny(value, digits) || strings.Trim(value, digits) == "" || looksMadeUp(value) ||
		containsFold(stockPasswords, strings.TrimRight(value, digits+"!@#_-"))
}

// isTerm reports whether a value could be a word of prose, such as refresh2 or oauth2-proxy.
func isTerm(value string) bool {
	numerals := 0
	for i := range len(value) {
		if value[i]-'0' < 10 {
			numerals++
		}
	}
	return numerals <= 2 && longestRun(value) <= valueStart && strings.Trim(value, lowerCase+digits+"-_.,") == ""
}

func looksMadeUp(value string) bool {
	lower := strings.ToLower(value)
	return slices.ContainsFunc(placeholders, func(part string) bool { return strings.Contains(lower, part) })
}

// longestRun returns the most letters and digits that s has in a row.
func longestRun(s string) int {
	longest, run := 0, 0
	for i := range len(s) {
		if run++; !isAlnum(s[i]) {
			run = 0
		}
		longest = max(longest, run)
	}
	return longest
}

func containsFold(list []string, word string) bool {
	return slices.ContainsFunc(list, func(entry string) bool { return equalFold(word, entry) })
}

func hasSuffixFold(s, suffix string) bool {
	return len(s) >= len(suffix) && equalFold(s[len(s)-len(suffix):], suffix)
}

// equalFold is [strings.EqualFold] for a word of ours, and quick to say no.
func equalFold(s, word string) bool {
	return len(s) == len(word) && s[0]|0x20 == word[0]|0x20 && strings.EqualFold(s, word)
}

func isUpper(c byte) bool  { return c-'A' < 26 }
func isLower(c byte) bool  { return c-'a' < 26 }
func isLetter(c byte) bool { return isLower(c | 0x20) }
func isAlnum(c byte) bool  { return isLetter(c) || c-'0' < 10 }
func isWord(c byte) bool   { return isAlnum(c) || c == '_' || c == '-' }
