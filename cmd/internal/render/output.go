// Package render shows answers to people. On a terminal it gives colour, cuts lines to the width and
// pages; in a pipe its output is plain and uncut. Recorded text always stays text.
package render

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/term"

	"agentaudit/recorder/query"
)

// Output is where an answer goes. Its first error sticks, so a caller may leave checking to Close.
type Output struct {
	Width int // 0 for no limit
	Color bool
	Home  string    // shown as ~ where there is a width
	Now   time.Time // its zone is that of all times shown

	*bufio.Writer
	screen  *screen // nil unless there is a terminal
	bar     *Progress
	holding *Table // the one last added to
	flushed time.Time
}

// New returns a plain output.
func New(to io.Writer) *Output {
	return &Output{Writer: bufio.NewWriterSize(to, 64<<10), Now: time.Now(), flushed: time.Now(), bar: &Progress{}}
}

// Stdout returns the standard output. If paged, what does not fit its terminal goes to $PAGER.
func Stdout(paged bool) *Output {
	o := New(os.Stdout)
	o.Home = query.Home()
	width, height, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil {
		// In a pipeline, the terminal is for the program at its end.
		if info, err := os.Stdout.Stat(); err == nil && info.Mode().IsRegular() {
			o.bar = NewProgress("reading")
		}
		return o
	}
	dumb := os.Getenv("TERM") == "dumb"
	o.Width, o.Color, o.bar = cmp.Or(width, 80), os.Getenv("NO_COLOR") == "" && !dumb, NewProgress("reading")
	o.screen = &screen{bar: o.bar, room: cmp.Or(height, 24) - 2}
	if o.screen.command = pagerCommand(); !paged || dumb || o.screen.command == "" {
		o.screen.to = os.Stdout
	}
	o.Writer = bufio.NewWriter(o.screen)
	return o
}

func pagerCommand() string {
	if command, set := os.LookupEnv("PAGER"); set {
		return command
	}
	if _, err := exec.LookPath("less"); err == nil {
		return "less"
	}
	return ""
}

// Progress shows how far a long read has come, and passes on what it has found so far.
func (o *Output) Progress(done, total int) {
	if time.Since(o.flushed) > time.Second/4 {
		if o.holding != nil {
			_ = o.holding.Flush() // the error sticks
		}
		_, o.flushed = o.Flush(), time.Now()
	}
	if o.screen == nil || o.screen.pager == nil && !o.screen.midLine {
		o.bar.Show(done, total)
	}
}

// JSON writes a value on one line.
func (o *Output) JSON(value any) error {
	if err := json.MarshalWrite(safeJSON{o.Writer}, value, jsontext.AllowInvalidUTF8(true)); err != nil {
		return err
	}
	return o.WriteByte('\n')
}

// safeJSON relies on the encoder writing whole tokens.
type safeJSON struct{ to *bufio.Writer }

func (s safeJSON) Write(tokens []byte) (int, error) {
	_, err := s.to.Write(query.AppendSafeJSON(s.to.AvailableBuffer(), tokens))
	return len(tokens), err
}

// Close finishes the output, and waits for the pager.
func (o *Output) Close() error {
	o.bar.Clear()
	err := o.Flush()
	if o.screen != nil {
		err = cmp.Or(o.screen.close(), err)
	}
	return err
}

// Left reports whether err only means that the reader has seen enough.
func Left(err error) bool { return errors.Is(err, syscall.EPIPE) }

// screen holds output back until it is known whether it needs the pager.
type screen struct {
	bar     *Progress
	command string
	room    int // in lines
	held    []byte
	to      io.Writer // nil until it is known
	midLine bool      // the bar would overwrite the line
	pager   *exec.Cmd
	pipe    io.Closer
}

func (s *screen) Write(data []byte) (int, error) {
	if s.to != nil {
		s.bar.Clear()
		s.midLine = !bytes.HasSuffix(data, []byte{'\n'})
		return s.to.Write(data)
	}
	s.held = append(s.held, data...)
	if bytes.Count(s.held, []byte{'\n'}) <= s.room {
		return len(data), nil
	}
	if err := s.startPager(); err != nil {
		return 0, err
	}
	_, err := s.Write(s.held)
	return len(data), err
}

func (s *screen) startPager() error {
	pager := exec.Command("/bin/sh", "-c", s.command)
	pager.Stdout, pager.Stderr = os.Stdout, os.Stderr
	// As for git: pass colour through, and leave the text on the screen. The user's own LESS wins.
	pager.Env = append([]string{"LESS=FRX", "LV=-c"}, os.Environ()...)
	pipe, err := pager.StdinPipe()
	if err == nil {
		s.bar.Clear()
		err = pager.Start()
	}
	if err != nil {
		return fmt.Errorf("cannot start the pager: %w", err)
	}
	// Ctrl-C is for the pager. Dying of it would leave the pager and the shell sharing the terminal.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	s.pager, s.pipe, s.to = pager, pipe, pipe
	return nil
}

func (s *screen) close() (err error) {
	if s.pager != nil {
		_ = s.pipe.Close() // the pager may have gone
		const notFound = 127
		if _ = s.pager.Wait(); s.pager.ProcessState.ExitCode() == notFound {
			return fmt.Errorf("cannot run the pager %q: correct $PAGER, or set it to nothing", s.command)
		}
	} else if s.to == nil {
		_, err = os.Stdout.Write(s.held)
	}
	return err
}
