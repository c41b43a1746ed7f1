package render

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"agentaudit/recorder/query"
)

// StoryOptions choose what is shown of a story.
type StoryOptions struct {
	Only []string // these sections, and no steps
	Call bool     // the steps were asked for, and are all that is shown
	All  bool     // fold nothing
}

type storyPrinter struct {
	*Output
	StoryOptions
	story   *query.Story
	folded  bool
	changes map[eventSet][]query.FileChange
}

// section is a part of a story that answers one question.
type section struct {
	name string
	// usual is set if it is shown without being asked for, as long as it has something to say.
	usual bool
	// lines returns the heading's text, the items and, for when there is none, why.
	lines func(*storyPrinter) (heading string, items [][]line, none string)
}

func sections() []section {
	return []section{
		{"files", true, (*storyPrinter).files},
		{"connections", true, (*storyPrinter).connections},
		{"tests", true, (*storyPrinter).tests},
		{"warnings", true, (*storyPrinter).warnings},
		{"secrets", false, (*storyPrinter).secrets},
		{"git", false, (*storyPrinter).git},
		{"approvals", true, (*storyPrinter).approvals},
		{"gaps", true, (*storyPrinter).gaps},
		{"survivors", true, (*storyPrinter).survivors},
		{"cost", true, (*storyPrinter).cost},
	}
}

// Sections returns the names that [StoryOptions.Only] takes.
func Sections() (names []string) {
	for _, s := range sections() {
		names = append(names, s.name)
	}
	return names
}

// Story shows a session. Unless all is asked for, it takes a few screens however long the session was.
func (o *Output) Story(story *query.Story, options StoryOptions) {
	p := &storyPrinter{Output: o, StoryOptions: options, story: story, changes: map[eventSet][]query.FileChange{}}
	p.heading()
	if len(p.Only) == 0 && len(story.Steps) > 0 {
		p.print(line{})
		p.print(p.steps(story.Steps)...)
	}
	for _, s := range sections() {
		if asked := slices.Contains(p.Only, s.name); asked || len(p.Only) == 0 && !p.Call && s.usual {
			p.section(s, asked)
		}
	}
	if p.folded {
		p.print(line{})
		p.print(p.sentence(0, Dim, "Some of this is folded: --call TEXT opens a call, --only "+cmp.Or(strings.Join(p.Only, ","), "files")+" --all a list, --all everything.")...)
	}
}

// room is how many items a section lists.
func (p *storyPrinter) room() int {
	if len(p.Only) > 0 {
		return 30
	}
	return 8
}

func (p *storyPrinter) section(s section, asked bool) {
	heading, items, none := s.lines(p)
	if len(items) == 0 && !asked {
		return
	}
	p.print(line{}, lineOf(0, Cell{Text: heading, Style: Bold}))
	if len(items) == 0 {
		p.print(p.sentence(2, Plain, none)...)
	}
	p.print(p.firstOf(items, p.room())...)
}

// firstOf returns the lines of the first few items.
func (p *storyPrinter) firstOf(items [][]line, most int) []line {
	hidden := len(items) - most
	if hidden <= 1 || p.All {
		return slices.Concat(items...)
	}
	p.folded = true
	return append(slices.Concat(items[:most]...), lineOf(2, dim("… "+Number(hidden)+" more")))
}

func (p *storyPrinter) heading() {
	s := p.story
	field := func(name string, cells ...Cell) { p.print(lineOf(0, append([]Cell{dim(pad(name, 8))}, cells...)...)) }
	p.print(lineOf(0, Cell{Text: pad("session", 8) + " " + s.ID, Style: Yellow}))
	field("Command", plain(p.tilde(p.commandOf(s.Argv, cmp.Or(s.Command, erased)))))
	if len(p.Only) == 0 && !p.Call {
		field("Project", plain(p.tilde(cmp.Or(s.Project, "-"))))
	}
	end, style := ending(s.Status)
	if !s.Ended {
		end, style = "end not seen", Magenta
		if s.Running {
			end, style = "still running", Bold
		}
	}
	field("Started", plain(p.local(s.Start).Format(time.DateTime+" MST")+", ran "+Duration(s.DurationMS)+","), Cell{Text: end, Style: style})
	if len(p.Only) == 0 && !p.Call {
		field("Mode", plain(mode(s)))
		field("Covers", plain(covered(&s.Session)))
		field("Seen", plain(strings.Join([]string{
			Count(s.ToolCalls, "tool call"), Count(s.Processes, "program"), Count(s.Connections, "connection"), Count(s.Records, "record"),
		}, ", ")))
	}
	var notes []string
	if s.Erased > 0 {
		notes = append(notes, "The content of "+Count(s.Erased, "record")+" has been erased, and is left out.")
	}
	if s.From != "" {
		notes = append(notes, "This session is long: what its calls ran is shown from "+p.Time(s.From).Text+
			" on, and --until TIME opens earlier ones. The lists cover all of it.")
	}
	if s.Partial {
		notes = append(notes, "The session's first records are left out: they have been deleted, archived elsewhere or rotated away.")
	}
	if s.Truncated {
		notes = append(notes, "A list has been cut at its limit. --since and --until narrow it, and audit log has every record.")
	}
	for _, note := range notes {
		p.print(p.sentence(0, Magenta, note)...)
	}
}

func mode(s *query.Story) string {
	if s.StartUnknown {
		return "unknown"
	}
	mode := "observe"
	if s.Enforce {
		mode = "enforce"
	}
	if s.Offline {
		mode += ", offline"
	}
	return mode
}

func (p *storyPrinter) clock(timestamp string) Cell {
	at := p.local(timestamp)
	if at.YearDay() != p.local(p.story.Start).YearDay() {
		return dim(at.Format("01-02 15:04:05"))
	}
	return dim(at.Format(time.TimeOnly))
}

// path shortens a path on a terminal, where one in the project is relative to it.
func (p *storyPrinter) path(path string) string {
	if path == p.story.Project && p.Width > 0 {
		return "."
	}
	return p.paths(path)
}

// paths shortens each path in a text.
func (p *storyPrinter) paths(text string) string {
	if project := p.story.Project; p.Width > 0 && project != "" && !query.Under(p.Home, project) {
		text = strings.ReplaceAll(" "+text, " "+project+"/", " ")[1:]
	}
	return p.tilde(text)
}
