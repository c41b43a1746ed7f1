package query

import (
	"bytes"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"

	"agentaudit/chain"
	"agentaudit/recorder/index"
)

// PatternOptions are grep's -i, -F and -w.
type PatternOptions struct{ IgnoreCase, Fixed, Word bool }

// Pattern finds an RE2 expression in the text of records. As in grep, it matches within a line, and
// each line of a pattern is a pattern. It is safe for concurrent use.
type Pattern struct {
	expression *regexp.Regexp // its first group is what was asked for
	need       index.Need
	// spansPaths is set if a match can hold both a space and a slash.
	spansPaths bool
	automata   sync.Pool
}

// Compile parses a pattern.
func Compile(pattern string, options PatternOptions) (*Pattern, error) {
	alternatives := strings.Split(chain.Text(pattern), "\n")
	for i, alternative := range alternatives {
		if options.Fixed {
			alternative = regexp.QuoteMeta(alternative)
		}
		flags := syntax.Perl
		if options.IgnoreCase {
			flags |= syntax.FoldCase
		}
		parsed, err := syntax.Parse(alternative, flags)
		if err != nil {
			return nil, err
		}
		alternatives[i] = "(?:" + parsed.String() + ")"
	}
	source := "(" + strings.Join(alternatives, "|") + ")"
	if options.Word {
		const edge = `[^\pL\pN_]` // \b knows only ASCII, and fails beside punctuation
		source = `(?:^|` + edge + `)` + source + `(?:$|` + edge + `)`
	}
	expression, err := regexp.Compile(source)
	if err != nil {
		return nil, err
	}
	parsed, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil, err
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return nil, err
	}
	spansPaths := canMatch(program, ' ') && canMatch(program, '/')
	return &Pattern{expression, needOf(parsed), spansPaths, sync.Pool{New: func() any { return newAutomaton(program) }}}, nil
}

func canMatch(program *syntax.Prog, r rune) bool {
	return slices.ContainsFunc(program.Inst, func(inst syntax.Inst) bool { return len(inst.Rune) > 0 && inst.MatchRune(r) })
}

// appendText appends the text to search, which has a file record's summary both as it is stored and
// as it is shown. Any piece of the second that lacks a space or a slash is in the indexed text too.
func (p *Pattern) appendText(text []byte, r *chain.Record) []byte {
	text = index.AppendText(text, r)
	if p.spansPaths && (r.Type == chain.TypeFileRead || r.Type == chain.TypeFileWrite) {
		subject, _ := chain.Decode[Subject](r) // a stand-in has none
		text = append(append(text, '\n'), subject.Describe(r)...)
	}
	return text
}

// needOf returns the text that every match holds.
func needOf(re *syntax.Regexp) index.Need {
	var needs []index.Need
	for _, sub := range re.Sub {
		needs = append(needs, needOf(sub))
	}
	switch {
	case re.Op == syntax.OpLiteral:
		return needOfText(string(re.Rune))
	case re.Op == syntax.OpAlternate:
		return index.Any(needs...)
	case re.Op == syntax.OpConcat, re.Op == syntax.OpCapture, re.Op == syntax.OpPlus, re.Op == syntax.OpRepeat && re.Min > 0:
		return index.All(needs...)
	}
	return index.Need{}
}

// needOfText needs the longest pieces that lack a space or a slash; see [Pattern.appendText].
func needOfText(text string) index.Need {
	var needs []index.Need
	start, last := 0, -1
	for i := range len(text) {
		if text[i] != ' ' && text[i] != '/' {
			continue
		}
		if last >= 0 && text[last] != text[i] {
			needs, start = append(needs, index.Text(text[start:i])), last+1
		}
		last = i
	}
	return index.All(append(needs, index.Text(text[start:]))...)
}

// Spans returns where the pattern matches in one line.
func (p *Pattern) Spans(line string) (spans [][2]int) {
	for _, match := range p.expression.FindAllStringSubmatchIndex(line, -1) {
		if match[2] < match[3] {
			spans = append(spans, [2]int{match[2], match[3]})
		}
	}
	return spans
}

// Excerpt returns the first line of a record's detail that matches, unless its type, actor or
// summary does, or nothing does.
func (p *Pattern) Excerpt(r *chain.Record) string {
	a := p.automata.Get().(*automaton)
	defer p.automata.Put(a)
	text := index.AppendText(nil, r)
	at := a.find(text)
	if at <= len(r.Type)+len(r.Actor)+len(r.Summary)+len("\n\n") {
		return ""
	}
	start := bytes.LastIndexByte(text[:at], '\n') + 1
	line, _, _ := bytes.Cut(text[start:], []byte{'\n'})
	return string(line)
}
