package render

import (
	"cmp"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	"agentaudit/chain"
	"agentaudit/recorder/query"
)

// Number writes n with its thousands apart.
func Number[N int | int64](n N) string {
	digits := strconv.FormatInt(int64(n), 10)
	for at := len(digits) - 3; at > 0 && digits[at-1] != '-'; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// Count writes a number of things, whose plural takes an s.
func Count[N int | int64](n N, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return Number(n) + " " + thing
}

// Duration writes a length of time as precisely as people care about.
func Duration(ms int64) string {
	switch seconds := ms / 1000; {
	case ms < 1000:
		return strconv.FormatInt(ms, 10) + "ms"
	case seconds < 60:
		return fmt.Sprintf("%d.%ds", seconds, ms%1000/100)
	case seconds < 3600:
		return fmt.Sprintf("%dm%02ds", seconds/60, seconds%60)
	default:
		return fmt.Sprintf("%dh%02dm", seconds/3600, seconds%3600/60)
	}
}

// Cost writes what requests cost. A price that is not known is never 0: it is ?, or a + after what is known.
func Cost(usage query.Usage) string {
	switch {
	case usage.Requests == 0:
		return "-"
	case usage.CostUSD == nil:
		return "?"
	}
	cost := fmt.Sprintf("$%.2f", *usage.CostUSD)
	if 0 < *usage.CostUSD && *usage.CostUSD < 0.1 {
		cost = fmt.Sprintf("$%.4f", *usage.CostUSD)
	}
	if usage.Unpriced > 0 {
		cost += "+"
	}
	return cost
}

func (o *Output) local(timestamp string) time.Time {
	return query.TimeOf(timestamp).In(o.Now.Location())
}

// Time is the cell for a record's timestamp, in local time.
func (o *Output) Time(timestamp string) Cell {
	t := o.local(timestamp)
	cell := Cell{Text: t.Format(time.DateTime), Style: Dim}
	switch {
	case o.Width == 0:
	case t.Year() != o.Now.Year():
		cell.Short = t.Format(time.DateOnly)
	case t.YearDay() != o.Now.YearDay():
		cell.Short = t.Format("01-02 15:04")
	default:
		cell.Short = t.Format(time.TimeOnly)
	}
	return cell
}

// ShortID returns as much of a session's id as people need.
func ShortID(id string) string { return id[:min(len(id), 8)] }

// SessionID is the cell for a session.
func SessionID(id string) Cell {
	if id == "" {
		return Cell{Text: "-", Style: Dim}
	}
	return Cell{Text: ShortID(id), Style: Yellow}
}

// tilde shortens the paths in the home folder, on a terminal.
func (o *Output) tilde(text string) string {
	switch {
	case o.Width == 0 || len(o.Home) < 2:
		return text
	case text == o.Home:
		return "~"
	}
	return strings.ReplaceAll(" "+text, " "+o.Home+"/", " ~/")[1:]
}

// ending says how a process ended, and whether that was well.
func ending(status chain.Status) (string, Style) {
	switch {
	case status.Signal != "":
		return status.Signal, Red
	case status.ExitCode == nil:
		return "exit unknown", Dim
	case *status.ExitCode == 0:
		return "exit 0", Green
	}
	return "exit " + strconv.Itoa(*status.ExitCode), Red
}

// commandOf returns a command line or, if that is not known, the program. It quotes an argument in
// which a space would mislead, and on a terminal leaves out the program's folder.
func (o *Output) commandOf(argv []string, program string) string {
	var words []string
	for i, word := range argv {
		if i == 0 && o.Width > 0 && path.IsAbs(word) {
			word = path.Base(word)
		}
		// A program that sets its title may have the whole line as its first argument.
		if word == "" || i > 0 && strings.ContainsAny(word, " \t\n") {
			quote := "'"
			if strings.Contains(word, quote) && !strings.Contains(word, `"`) {
				quote = `"`
			}
			word = quote + word + quote
		}
		words = append(words, word)
	}
	return cmp.Or(strings.Join(words, " "), program)
}

// isCommand reports whether a command line only spells out a summary, as with its interpreter.
func isCommand(argv []string, summary string) bool {
	unquoted := strings.NewReplacer("'", "", `"`, "")
	rest, ok := strings.CutSuffix(unquoted.Replace(strings.Join(argv, " ")), unquoted.Replace(summary))
	return ok && summary != "" && (rest == "" || strings.HasSuffix(rest, "/") && strings.Count(rest, " ") <= 1)
}

// changeOf names what an operation is done to.
func changeOf(op chain.FileOp, path, from string, name func(string) string) string {
	if from != "" {
		from = name(from)
	}
	return op.Operands(name(path), from)
}

// who names the process behind something.
func (o *Output) who(origin *query.Origin, shorten func(string) string) []Cell {
	if origin.PID == 0 {
		return nil
	}
	return []Cell{plain(shorten(o.commandOf(origin.Argv, origin.Program))), pidCell(origin.PID)}
}

func pidCell(pid int) Cell { return dim("[" + strconv.Itoa(pid) + "]") }

// during names the tool call behind something, unless that would repeat its process.
func during(origin *query.Origin, indent int, shorten func(string) string) []line {
	if origin.Tool == "" || origin.Tool == chain.ExecTool && isCommand(origin.Argv, origin.Call) {
		return nil
	}
	return []line{lineOf(indent, dim("in"), Cell{Text: origin.Tool, Style: Cyan}, plain(shorten(origin.Call)))}
}
