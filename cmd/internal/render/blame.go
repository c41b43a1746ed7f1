package render

import (
	"cmp"
	"path"
	"strconv"
	"strings"

	"agentaudit/chain"
	"agentaudit/recorder/query"
)

// Blame shows the changes to a path, newest first. Those that one process made in a row share an entry.
type Blame struct {
	out     *Output
	target  string
	table   *Table
	entries int
	main    query.Blamed // of the open entry: the newest change of those that matter most
	others  int
}

// Blame starts the list of changes to target.
func (o *Output) Blame(target string) *Blame {
	return &Blame{out: o, target: target, table: o.Table(Column{Name: "TIME"}, Column{Name: "SESSION"}, Column{Name: "CHANGE", Flex: true},
		Column{Name: "PID", Right: true}, Column{Name: "PROCESS", Flex: true}, Column{Name: "TOOL CALL", Flex: true})}
}

// Add takes the next older change, unless that would make more than most entries. 0 is no limit.
func (b *Blame) Add(change *query.Blamed, most int) (taken bool, err error) {
	main := &b.main
	switch {
	case b.entries == 0 || change.SessionID != main.SessionID || change.PID != main.PID || change.Program != main.Program ||
		change.ToolCallID != main.ToolCallID || change.Refused != main.Refused || change.Futile != main.Futile:
		if b.entries > 0 {
			if b.entries == most {
				return false, nil
			}
			err = b.writeEntry()
		}
		b.main, b.others = *change, 0
		b.entries++
	case minor(change.Op) && (change.Path == main.Path || change.Path == main.From):
	case main.Op == chain.OpRename && change.Op == chain.OpCreate && change.Path == main.From:
		// It wrote the file under another name first.
		if main.Op, main.From = chain.OpCreate, ""; main.Replaces {
			main.Op = chain.OpModify
		}
	case main.Op == chain.OpCreate && change.Op == chain.OpDelete && change.Path == main.Path:
		main.Op = chain.OpModify // as git writes a file
	case main.Op == chain.OpModify && change.Op == chain.OpCreate && change.Path == main.Path:
		main.Op = chain.OpCreate
	case minor(main.Op) && change.Path == main.Path:
		b.main = *change
	case minor(main.Op) && !minor(change.Op):
		b.main = *change
		b.others++
	default:
		b.others++
	}
	return true, err
}

func minor(op chain.FileOp) bool {
	return op == chain.OpChmod || op == chain.OpChown || op == chain.OpTouch || op == chain.OpXattr
}

// Flush writes what is left.
func (b *Blame) Flush() error {
	if b.entries == 0 {
		return nil
	}
	return cmp.Or(b.writeEntry(), b.table.Flush())
}

// name shortens a path on a terminal.
func (b *Blame) name(name string) string {
	if b.out.Width == 0 {
		return name
	}
	if within, ok := strings.CutPrefix(name, b.target+"/"); ok {
		return within
	}
	return b.out.tilde(strings.TrimPrefix(name, path.Dir(b.target)+"/"))
}

func (b *Blame) writeEntry() error {
	o, main := b.out, &b.main
	change := Cell{Text: string(main.Op) + " " + changeOf(main.Op, main.Path, main.From, b.name), Style: Bold}
	if b.others > 0 {
		change.Text += " and " + Count(b.others, "more change")
	}
	switch {
	case main.Refused:
		change.Text, change.Style = "(denied) "+change.Text, Dim
	case main.Futile:
		change.Text, change.Style = failedMark+" "+change.Text, Dim
	case main.Op == chain.OpDelete:
		change.Style = Red
	}
	when, session := o.Time(main.Timestamp), SessionID(main.SessionID)
	const tableWidth = 140
	if o.Width == 0 || o.Width >= tableWidth {
		return b.table.Add(when, session, change, dim(strconv.Itoa(main.PID)), plain(o.tilde(o.commandOf(main.Argv, main.Program))),
			Cell{Text: cmp.Or(strings.TrimSpace(main.Tool+" "+o.tilde(main.Call)), "-"), Style: Cyan})
	}
	o.print(lineOf(0, when, session, change), lineOf(2, append([]Cell{dim("by")}, o.who(&main.Origin, o.tilde)...)...))
	o.print(during(&main.Origin, 2, o.tilde)...)
	return nil
}
