package config

import (
	"bytes"
	"encoding"
	"fmt"
	"reflect"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// An outline is where a file sets what. Making one checks each key and value against [Settings],
// which the decoder does only in Go's terms, and not always with a line.
type outline struct {
	lines map[string]int   // by dotted name
	rules []map[string]int // the same for each rule

	text         []byte
	offset, line int // how far it has been read
}

// A place is a table or a setting.
type place struct {
	name  string
	holds reflect.Type
	lines map[string]int // where its line is noted
}

// read stops at the first mistake, which is on o.line. Bad syntax is left to the decoder.
func (o *outline) read(text []byte) error {
	*o = outline{lines: map[string]int{}, text: text, line: 1}
	top := place{holds: reflect.TypeFor[Settings](), lines: o.lines}
	var parser unstable.Parser
	parser.Reset(text)
	for table := top; parser.NextExpression(); {
		var err error
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			err = o.setting(table, node)
		} else if table, err = o.follow(top, node); err == nil {
			table, err = o.table(table, node.Kind == unstable.ArrayTable)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (o *outline) reach(node *unstable.Node) {
	offset := int(node.Raw.Offset)
	o.offset, o.line = offset, o.line+bytes.Count(o.text[o.offset:offset], []byte("\n"))
}

// follow returns the place that a node's key names.
func (o *outline) follow(at place, node *unstable.Node) (_ place, err error) {
	for key := node.Key(); key.Next(); {
		o.reach(key.Node())
		if at, err = at.member(string(key.Node().Data)); err != nil {
			return at, err
		}
		if at.lines[at.name] == 0 {
			at.lines[at.name] = o.line
		} else if key.IsLast() && !at.isTable() && !at.isRules() { // perhaps in another letter case
			return at, fmt.Errorf("%s is already set on line %d", at.name, at.lines[at.name])
		}
	}
	return at, nil
}

func (o *outline) table(at place, repeated bool) (place, error) {
	if at.isRules() {
		o.rules = append(o.rules, map[string]int{at.name: o.line})
		return place{at.name, at.holds.Elem(), o.rules[len(o.rules)-1]}, nil
	}
	if !at.isTable() || repeated {
		return at, at.wants()
	}
	return at, nil
}

func (o *outline) setting(table place, node *unstable.Node) error {
	at, err := o.follow(table, node)
	if err != nil {
		return err
	}
	if at.isRules() && node.Value().Kind != unstable.Array {
		return at.wants()
	}
	return o.value(at, node.Value())
}

func (o *outline) value(at place, node *unstable.Node) (err error) {
	kind := at.holds.Kind()
	switch {
	case node.Kind == unstable.InlineTable:
		o.reach(node)
		at, err = o.table(at, false)
		for members := node.Children(); err == nil && members.Next(); {
			err = o.setting(at, members.Node())
		}
	case node.Kind == unstable.Array && kind == reflect.Slice:
		for items := node.Children(); err == nil && items.Next(); {
			if item := items.Node(); at.isRules() && item.Kind == unstable.InlineTable {
				err = o.value(at, item)
			} else if at.isRules() || item.Kind != unstable.String {
				err = at.wants()
			}
		}
	case node.Kind != unstable.Array && at.checksItself():
		err = reflect.New(at.holds).Interface().(encoding.TextUnmarshaler).UnmarshalText(node.Data)
	case node.Kind == unstable.String && kind == reflect.String,
		node.Kind == unstable.Bool && kind == reflect.Bool,
		(node.Kind == unstable.Integer || node.Kind == unstable.Float) && kind == reflect.Float64:
	default:
		err = at.wants()
	}
	return err
}

func (p place) checksItself() bool {
	return reflect.PointerTo(p.holds).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

func (p place) isTable() bool {
	return p.holds.Kind() == reflect.Map || p.holds.Kind() == reflect.Struct && !p.checksItself()
}

func (p place) isRules() bool { return p.holds == reflect.TypeOf(Policy{}.Rules) }

// member returns a table's key. As in the decoder, only a map's keys have a letter case.
func (p place) member(key string) (place, error) {
	if !p.isTable() {
		return p, p.wants()
	}
	if p.holds.Kind() == reflect.Map {
		return p.child(key, p.holds.Elem()), nil
	}
	var known []string
	for field := range p.holds.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
		if name == "-" {
			continue
		}
		if strings.EqualFold(name, key) {
			return p.child(name, field.Type), nil
		}
		known = append(known, name)
	}
	return p, fmt.Errorf("unknown setting %q; %s", p.child(key, p.holds).name, p.instead(key, known))
}

func (p place) child(key string, holds reflect.Type) place {
	if holds.Kind() == reflect.Pointer {
		holds = holds.Elem()
	}
	return place{strings.TrimPrefix(p.name+"."+key, "."), holds, p.lines}
}
