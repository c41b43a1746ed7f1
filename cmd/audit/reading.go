package main

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"golang.org/x/term"

	"agentaudit/chain"
	"agentaudit/cmd/internal/render"
	"agentaudit/recorder"
	"agentaudit/recorder/query"
	"agentaudit/recorder/store"
)

// reading is one run of a reading command.
type reading struct {
	*query.Snapshot
	filter  query.Filter
	session query.Session // if the filter names one
	out     *render.Output
	notes   []string // for stderr, once the pager has gone
}

func (r *reading) note(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

// reader is how a command reads.
type reader struct {
	filters *filterFlags
	path    string // a database other than the user's own
	paged   bool
	// ifEmpty is the exit status when there is nothing to show.
	ifEmpty int
}

// emptyError is a result with nothing in it.
type emptyError struct{ error }

func nothing(what, hint string) error { return emptyError{withHint(errors.New(what), hint)} }

const firstHint = "audit exec -- COMMAND records a session"

// read opens the store, applies the filters and gives answer the means to print.
func (a *app) read(how reader, answer func(*reading) error) error {
	filter, err := how.filters.filter()
	if err != nil {
		return err
	}
	r := &reading{filter: filter}
	db, err := a.openStore(how.path)
	if err == nil {
		defer db.Close()
		err = r.begin(db, how.filters)
	}
	if err == nil {
		r.out = render.Stdout(how.paged)
		r.Progress = r.out.Progress
		err = r.end(answer(r))
	}
	r.tellNotes()
	return a.explain(err, how.ifEmpty)
}

// end finishes the output of an answer that ended with err.
func (r *reading) end(err error) error {
	if closing := r.out.Close(); err == nil || render.Left(err) {
		err = closing
	}
	r.tellNotes()
	return err
}

func (r *reading) tellNotes() {
	for _, note := range r.notes {
		tell("%s", note)
	}
	r.notes = nil
}

func (a *app) openStore(path string) (*store.Reader, error) {
	// A reader makes much garbage and keeps little, so it collects rarely, within a bound.
	debug.SetGCPercent(400)
	debug.SetMemoryLimit(52 << 20)
	if path != "" {
		return store.OpenFile(path)
	}
	a.catchUp()
	if term.IsTerminal(int(os.Stderr.Fd())) && recorder.Running(a.General.DataDir) {
		tell("the recorder is running; the store is opened read-only")
	}
	return store.Open(a.General.DataDir)
}

func (r *reading) begin(db *store.Reader, filters *filterFlags) (err error) {
	if r.Snapshot, err = query.Take(db); err != nil {
		return err
	}
	missing, err := db.Missing()
	for i, archive := range missing {
		if i == 3 {
			r.note("%s more are missing; audit diagnose lists them", render.Number(len(missing)-i))
			break
		}
		r.note("archive %s is missing: records %d to %d are left out until it is put back", db.ArchivePath(archive), archive.First, archive.Last)
	}
	if err == nil && filters.Session != "" {
		r.session, err = r.Session(filters.Session, r.filter)
		r.filter.Session = r.session.ID
		if errors.Is(err, query.ErrNoSession) && strings.EqualFold(filters.Session, query.Last) {
			others := *filters
			others.Session = ""
			return nothing("no session is recorded"+others.String(), "audit sessions lists them all; "+firstHint)
		}
	}
	return err
}

// explain gives the errors that readers share their hints and exit statuses.
func (a *app) explain(err error, ifEmpty int) error {
	if ambiguous, ok := errors.AsType[*query.AmbiguousError](err); ok {
		return withHint(fmt.Errorf("%w:%s", err, render.Candidates(ambiguous.Candidates)), "give more of the id")
	}
	if _, ok := errors.AsType[emptyError](err); ok {
		return exitError{ifEmpty, err}
	}
	switch {
	case render.Left(err):
		return nil
	case errors.Is(err, store.ErrNoStore):
		return exitError{ifEmpty, withHint(fmt.Errorf("%w in %s", store.ErrNoStore, a.General.DataDir), firstHint)}
	case errors.Is(err, query.ErrNoSession):
		return withHint(err, "audit sessions lists them")
	}
	return err
}

// writeLine writes a record as export does.
func (r *reading) writeLine(record *chain.Record) error {
	_, err := r.out.Write(chain.AppendLine(r.out.AvailableBuffer(), record))
	return err
}

// each calls visit with what a query yields, and counts it.
func each[T any](results func(func(T, error) bool), visit func(T) error) (n int, err error) {
	for result, err := range results {
		if err == nil {
			err = visit(result)
		}
		if err != nil {
			return n, err
		}
		n++
	}
	return n, nil
}
