package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"agentaudit/chain"
	"agentaudit/cmd/internal/render"
	"agentaudit/recorder"
	"agentaudit/recorder/query"
	"agentaudit/recorder/store"
)

// evidenceFlags say what to verify, and against what.
type evidenceFlags struct {
	Path       string `help:"A database, an export, an archive or a bundle, in place of your own store." placeholder:"FILE"`
	Checkpoint string `help:"A checkpoint kept elsewhere, which the chain must bear out." placeholder:"FILE"`
	Key        string `help:"A public key kept elsewhere, or its file. It must have signed the chain's end." placeholder:"KEY"`
}

type verifyCommand struct{ evidenceFlags }

func (verifyCommand) Help() string {
	return `Exits 0 if the chain is sound, 1 if it is not, and 2 if it cannot be read.

Examples:

	audit verify
	audit verify --path session.jsonl --key "$(audit checkpoint --key)"`
}

func (c *verifyCommand) Run(a *app) error {
	result, err := c.examine(a)
	if err != nil {
		return err
	}
	if problems := result.Problems; len(problems) > 0 {
		fmt.Println("audit log BROKEN:", query.Printable(problems[0].String()))
		if len(problems) > 1 {
			tell("the same command with diagnose in place of verify lists %s", render.Count(len(problems)-1, "more problem"))
		}
		return exitError{status: exitFinding}
	}
	fmt.Printf("audit log OK: %d records verified\n", result.Records)
	for _, line := range c.proven(a, result) {
		fmt.Println(query.Printable(line))
	}
	return nil
}

func (f *evidenceFlags) examine(a *app) (recorder.Result, error) {
	checks, err := f.checks()
	if err != nil {
		return recorder.Result{}, err
	}
	debug.SetGCPercent(400) // much garbage, and little kept
	bar := render.NewProgress("verifying")
	defer bar.Clear()
	checks.Progress = func(done, total int64) { bar.Show(int(done), int(total)) }
	if f.Path != "" {
		result, err := recorder.VerifyPath(context.Background(), a.place(), f.Path, checks)
		if errors.Is(err, syscall.EISDIR) {
			err = withHint(err, "--path takes a file, such as the audit.db in a data folder")
		}
		return result, err
	}
	a.catchUp()
	result, err := recorder.VerifyStore(context.Background(), a.place(), checks)
	if errors.Is(err, store.ErrNoStore) && f.Checkpoint == "" && f.Key == "" {
		// A folder that the user has named may be mistyped, or on a disk that is not mounted.
		if source := a.Sources["general.audit_dir"]; source != "" {
			return result, withHint(fmt.Errorf("%s holds no store", a.General.DataDir), "that folder is set by "+source)
		}
		err = nil
	}
	return result, err
}

func (f *evidenceFlags) checks() (checks recorder.Checks, err error) {
	if f.Checkpoint != "" {
		text, err := readSaved(f.Checkpoint)
		if err != nil {
			return checks, fmt.Errorf("--checkpoint: %w", err)
		}
		// A file that checkpoint_command appends to holds many, and the last binds the most.
		if start := strings.LastIndex(text, "\naudit/1 "); start >= 0 {
			text = text[start+1:]
		}
		given, err := chain.OpenCheckpoint(text + "\n")
		if err != nil {
			return checks, withHint(fmt.Errorf("--checkpoint %s: %w", f.Checkpoint, err), "it takes what audit checkpoint printed")
		}
		checks.Checkpoint = &given
	}
	if checks.Key = strings.TrimSpace(f.Key); checks.Key != "" && chain.CheckKey(checks.Key) != nil {
		if checks.Key, err = readSaved(f.Key); err != nil || chain.CheckKey(checks.Key) != nil {
			return checks, withHint(errors.New("--key: neither a public key nor a file that holds one"), "it takes what audit checkpoint --key printed")
		}
	}
	return checks, nil
}

// readSaved reads a small text file, whatever an editor, a terminal or a mail program put around its lines.
func readSaved(path string) (string, error) {
	const limit = 64 << 20
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), limit))
	if len(text) == limit {
		err = fmt.Errorf("%s is larger than the limit of %d MB", path, limit>>20)
	}
	var clean strings.Builder
	for line := range strings.Lines(string(text)) {
		clean.WriteString(strings.TrimSpace(line) + "\n")
	}
	return strings.TrimSpace(clean.String()), err
}

// proven says what a sound chain shows, and what it does not.
func (f *evidenceFlags) proven(a *app, r recorder.Result) (lines []string) {
	say := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	switch key := r.Signed.Key; {
	case r.Records == 0:
		say("nothing has been recorded in %s", a.General.DataDir)
	case key == "":
		say("end unchecked: hash form 0 has no signature, so records may have been cut off or hashed anew")
	case f.Key != "":
		say("signed up to record %d with the given key", r.Signed.Seq)
	case key == a.place().Key():
		say("signed up to record %d with this machine's key", r.Signed.Seq)
	default:
		say("signed up to record %d with %s, which is not this machine's key: --key checks it", r.Signed.Seq, key)
	}
	if f.Checkpoint != "" {
		say("matches the given checkpoint")
	}
	if r.Outside > 0 {
		say("matches the checkpoint kept outside the store, for record %d", r.Outside)
	} else if r.Database && f.Checkpoint == "" {
		say("end unchecked: this machine has no checkpoint that shows this to be the latest copy")
	}
	if r.Bundle != "" {
		say("bundle of session %s: %s, and %s for others", r.Bundle, render.Count(r.Own, "record"), render.Count(r.Records-r.Own, "stand-in"))
		if !r.Ended {
			say("the session had not ended by record %d", r.Last)
		}
		if r.Offline {
			say("the session was offline")
		}
	}
	if r.Archived > 0 {
		say("%s archived", render.Count(r.Archived, "record"))
	}
	if r.Erased > 0 {
		say("%s erased", render.Count(r.Erased, "record"))
	}
	absent := r.Absent
	for _, archive := range r.Away {
		say("archive %s is missing: records %s were not checked", archive.Name, archive.Range)
		absent = absent.Without(chain.Ranges{archive.Range})
	}
	if len(absent) > 0 && r.Database {
		say("records %s were deleted by retention, without an archive", absent)
	} else if len(absent) > 0 && r.Bundle == "" {
		say("records %s were pruned apart from these, and are not in this file", absent)
	}
	return lines
}
