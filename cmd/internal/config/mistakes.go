package config

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
)

// at names a line of the settings file.
func (s *Settings) at(line int) string { return fmt.Sprintf("%s:%d", s.File, line) }

// badSyntax words the decoder's error as file:line: cause.
func (s *Settings) badSyntax(err error, text []byte) error {
	bad, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return fmt.Errorf("%s: %w", s.File, err)
	}
	cause := strings.TrimPrefix(bad.Error(), "toml: ")
	line, column := bad.Position()
	if strings.HasSuffix(cause, "at start of value") { // it would name a single byte
		first, _ := utf8.DecodeRune(bytes.SplitAfter(text, []byte("\n"))[line-1][column-1:])
		cause = fmt.Sprintf(`a value cannot start with %q: it is a number, true, false, or text in straight quotes, "like this"`, first)
	}
	return fmt.Errorf("%s: %s", s.at(line), cause)
}

// wants says what kind of value belongs in a place.
func (p place) wants() error {
	kind := "text in quotes"
	switch reflect.Zero(p.holds).Interface().(type) {
	case bool:
		kind = "true or false, without quotes"
	case []string:
		kind = `a list, such as ["one", "two"]`
	case Count, Timeout:
		kind = "a whole number"
	case float64, Dollars:
		kind = "a number, without quotes"
	}
	if p.isRules() {
		kind = "tables, each under a line [[" + p.name + "]]"
	} else if p.isTable() {
		kind = "a table, under a line [" + p.name + "]"
	}
	return fmt.Errorf("%s takes %s", p.name, kind)
}

// instead says where a key that this table lacks belongs, or else which keys it has.
func (p place) instead(key string, known []string) string {
	for _, setting := range new(Settings).Keys() {
		if table, name, _ := strings.Cut(setting.Name, "."); strings.EqualFold(name, key) {
			return name + " belongs under [" + table + "]"
		}
	}
	list := strings.Join(known, ", ")
	switch {
	case p.name == "":
		return "the tables are " + list
	case p.holds == reflect.TypeFor[Price]():
		return "a price has " + list + `, and a model's name with a dot needs quotes: [prices."gpt-5.5"]`
	}
	return p.name + " has " + list
}
