package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// Change gives a key a value: a string, a list of them, or a bool.
type Change struct {
	Table, Key string
	Value      any
}

// Save makes changes to the settings file. Every other byte of it stays, and so do its mode and a
// link to it.
func (s *Settings) Save(changes ...Change) error {
	text, err := s.readText()
	if err != nil {
		return err
	}
	for _, change := range changes {
		if text, err = change.apply(text); err != nil {
			return err
		}
	}
	if err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(new(Settings)); err != nil {
		return fmt.Errorf("%s cannot be changed without breaking it: %w", s.File, err)
	}
	path, mode := s.File, fs.FileMode(0o600)
	if info, err := os.Stat(path); err == nil {
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
		mode = info.Mode().Perm()
	}
	saved, _ := os.ReadFile(path) // if there is one, it has just been read
	if text, err = encodingOf(saved).NewEncoder().Bytes(text); err != nil {
		return err
	}
	return replaceFile(path, text, mode)
}

func encodingOf(saved []byte) encoding.Encoding {
	for mark, e := range map[string]encoding.Encoding{
		"\xef\xbb\xbf": unicode.UTF8BOM,
		"\xff\xfe":     unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"\xfe\xff":     unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		if bytes.HasPrefix(saved, []byte(mark)) {
			return e
		}
	}
	return encoding.Nop
}

func replaceFile(path string, content []byte, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".config-*.tmp")
	if err != nil {
		return fmt.Errorf("cannot change %s: %w", path, err)
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Chmod(mode), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

// apply replaces the key's value, or adds the key in the way in which the file has its table.
func (c Change) apply(text []byte) ([]byte, error) {
	value, err := json.Marshal(c.Value) // for these types, JSON is TOML
	if err != nil {
		return nil, err
	}
	newline := "\n"
	if bytes.Contains(text, []byte("\r\n")) {
		newline = "\r\n"
	}
	setting := c.Key + " = " + string(value)
	at, addition := len(text), newline+"["+c.Table+"]"+newline+setting+newline
	if len(text) == 0 {
		addition = addition[len(newline):]
	} else if !bytes.HasSuffix(text, []byte("\n")) {
		addition = newline + addition
	}
	endOfLine := func(from unstable.Range) int {
		end := int(from.Offset + from.Length)
		return end + bytes.IndexAny(append(slices.Clip(text[end:]), '\n'), "\r\n")
	}

	var parser unstable.Parser
	parser.Reset(text)
	for table := ""; parser.NextExpression(); {
		node := parser.Expression()
		name := keyOf(node)
		switch isKey := node.Kind == unstable.KeyValue; {
		case !isKey:
			if table = name + "."; name == c.Table {
				at, addition = endOfLine(lastKey(node)), newline+setting
			}
		case table+name == c.Table+"."+c.Key:
			return replaceValue(text, node, value), nil
		case table == c.Table+".":
			at, addition = endOfLine(node.Raw), newline+setting
		case table == "" && strings.HasPrefix(name, c.Table+"."):
			at, addition = endOfLine(node.Raw), newline+c.Table+"."+setting
		case table == "" && name == c.Table: // an inline table
			at, addition = valueStart(text, node)+len("{"), setting
			for members := node.Value().Children(); members.Next(); {
				member := members.Node()
				if strings.EqualFold(string(parser.Raw(lastKey(member))), c.Key) {
					return replaceValue(text, member, value), nil
				}
				addition = setting + ","
			}
		}
	}
	return slices.Insert(text, at, []byte(addition)...), parser.Error()
}

// keyOf returns the dotted name of a key or table.
func keyOf(node *unstable.Node) string {
	var parts []string
	for key := node.Key(); key.Next(); {
		parts = append(parts, string(key.Node().Data))
	}
	return strings.ToLower(strings.Join(parts, "."))
}

func lastKey(node *unstable.Node) (last unstable.Range) {
	for key := node.Key(); key.Next(); {
		last = key.Node().Raw
	}
	return last
}

func valueStart(text []byte, setting *unstable.Node) int {
	key := lastKey(setting)
	return len(text) - len(bytes.TrimLeft(text[key.Offset+key.Length:], " \t="))
}

func replaceValue(text []byte, setting *unstable.Node, value []byte) []byte {
	return slices.Replace(text, valueStart(text, setting), int(setting.Raw.Offset+setting.Raw.Length), value...)
}
