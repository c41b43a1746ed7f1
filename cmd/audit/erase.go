package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"agentaudit/chain"
	"agentaudit/cmd/internal/render"
	"agentaudit/recorder"
	"agentaudit/recorder/store"
	"agentaudit/supervise/redact"
)

type eraseCommand struct {
	Seqs   []string `arg:"" optional:"" name:"seq" help:"Records, as 42 or 40-45."`
	Match  *string  `help:"Every record that holds this text. - reads it from stdin, which keeps it out of your shell's history." placeholder:"TEXT"`
	Reason string   `required:"" help:"Why. The chain keeps this for good." placeholder:"TEXT"`
	Yes    bool     `short:"y" help:"Do not ask."`
}

func (eraseCommand) Help() string {
	return `Each record becomes a stand-in, so the chain still verifies, and an admin record says what was erased. It cannot be undone.

Examples:

	audit erase 42 --reason "customer data"
	audit erase --match - --reason "leaked token" --yes < token.txt`
}

func (c *eraseCommand) Run(a *app) error {
	if err := refuseInside("erase"); err != nil {
		return err
	}
	named, text, err := c.targets()
	if err != nil {
		return err
	}
	request := recorder.EraseRequest{Text: []byte(text), Reason: chain.Text(redact.New(os.Environ()).Text(c.Reason))}
	var beyondReach error
	err = a.viewStore(func(reader *store.Reader, s store.State) (err error) {
		if request.Seqs, err = erasable(reader, s, named); err != nil || text == "" {
			return err
		}
		matches, admin, err := search(reader, s, text)
		missing, missingErr := reader.Missing()
		request.Seqs, beyondReach = chain.Union(request.Seqs, matches), a.beyondReach(text, admin, missing)
		return errors.Join(err, missingErr)
	})
	if err != nil {
		return err
	}
	if what := describe(request.Seqs); !c.Yes && len(request.Seqs) > 0 {
		if err := confirm("Erase "+what+" for good?", "did not erase "+what); err != nil {
			return err
		}
	}
	// Even with no record to erase, a log or free space may hold the text.
	if err := a.changeStore(recorder.OpErase, request, nil); err != nil {
		return err
	}
	if len(request.Seqs) > 0 {
		fmt.Printf("erased %s\n", describe(request.Seqs))
	} else if text != "" {
		beyondReach = errors.Join(errors.New("no record holds that text; the logs were cleared of it"), beyondReach)
	} else {
		fmt.Println("those records were erased already")
	}
	if beyondReach != nil {
		return exitError{exitFinding, beyondReach}
	}
	return nil
}

func describe(seqs chain.Ranges) string {
	if len(seqs) > 10 {
		return fmt.Sprintf("%s (%s,…)", render.Count(seqs.Count(), "record"), seqs[:10])
	}
	return fmt.Sprintf("%s (%s)", render.Count(seqs.Count(), "record"), seqs)
}

func (c *eraseCommand) targets() (named chain.Ranges, text string, err error) {
	var runs []chain.Range
	for _, arg := range c.Seqs {
		from, to, isRun := strings.Cut(arg, "-")
		if !isRun {
			to = from
		}
		first, errFirst := strconv.ParseInt(from, 10, 54)
		last, errLast := strconv.ParseInt(to, 10, 54)
		if errFirst != nil || errLast != nil || first < 1 || last < first {
			return nil, "", withHint(fmt.Errorf("%q is not a record's seq", arg), "audit grep shows seqs, and --match takes a text")
		}
		runs = append(runs, chain.Range{First: first, Last: last})
	}
	if c.Match != nil {
		if text = *c.Match; text == "-" {
			input, err := io.ReadAll(io.LimitReader(os.Stdin, chain.MaxRecord+1))
			if text = strings.TrimRight(string(input), "\r\n"); err != nil {
				return nil, "", err
			}
		}
	}
	switch {
	case c.Match != nil && (strings.TrimSpace(text) == "" || len(text) > chain.MaxRecord):
		err = fmt.Errorf("--match needs a text of 1 byte to %d MB", chain.MaxRecord>>20)
	case len(runs) == 0 && text == "":
		err = withHint(errors.New("nothing to erase"), "name records by seq, or give --match TEXT")
	case strings.TrimSpace(c.Reason) == "":
		err = errors.New("--reason must not be empty")
	case text != "" && strings.Contains(c.Reason, text):
		err = errors.New("--reason holds the text that is to be erased, and would keep it for good")
	}
	return chain.Union(runs), text, err
}

// erasable returns those of the named records that still have content.
func erasable(reader *store.Reader, s store.State, named chain.Ranges) (chain.Ranges, error) {
	var found, seqs chain.Ranges
	for _, run := range named {
		for records, err := range reader.Batches(run.First, run.Last) {
			if err != nil {
				return nil, err
			}
			for _, r := range records {
				if found.Add(r.Seq, r.Seq); r.Type == chain.TypeAdmin && run.First == run.Last {
					return nil, exitError{exitFinding, fmt.Errorf("record %d is an admin record, and those are never erased", r.Seq)}
				} else if r.Type != chain.TypeAdmin && !r.IsStandIn() {
					seqs.Add(r.Seq, r.Seq)
				}
			}
		}
	}
	if absent := named.Without(found); len(absent) > 0 && s.Stored.Contains(absent[0].First) {
		return nil, withHint(fmt.Errorf("record %d is in an archive that was moved away", absent[0].First), "put it back in the cold folder")
	} else if len(absent) > 0 {
		return nil, fmt.Errorf("there is no record %d", absent[0].First)
	}
	return seqs, nil
}

// search returns the records that hold the text, with the admin records apart.
func search(reader *store.Reader, s store.State, text string) (seqs, admin chain.Ranges, err error) {
	matcher := recorder.NewMatcher(text)
	for records, err := range reader.Batches(1, s.Last) {
		if err != nil {
			return nil, nil, err
		}
		for i := range records {
			if r := &records[i]; matcher.Matches(r) && r.Type == chain.TypeAdmin {
				admin.Add(r.Seq, r.Seq)
			} else if matcher.Matches(r) {
				seqs.Add(r.Seq, r.Seq)
			}
		}
	}
	return seqs, admin, nil
}

// beyondReach names the places that may hold the text, and that an erasure does not change.
func (a *app) beyondReach(text string, admin chain.Ranges, missing []store.Archive) (places error) {
	if len(admin) > 0 {
		places = fmt.Errorf("the text stays in admin records, which are never erased: %s", admin)
	}
	for _, archive := range missing {
		places = errors.Join(places, fmt.Errorf("archive %s was moved away, so it was not searched", archive.Name))
	}
	for _, path := range a.place().SetAside() {
		if !provenFree(path, text) {
			folder := filepath.Dir(path)
			places = errors.Join(places, withHint(fmt.Errorf("the store set aside in %s may still hold the text", folder),
				"delete that folder, or run this command again with AUDIT_DATA_DIR set to it"))
		}
	}
	return places
}

func provenFree(path, text string) bool {
	reader, err := store.OpenFile(path)
	if err != nil {
		return false
	}
	defer reader.Close()
	s, err := reader.State()
	if err != nil {
		return false
	}
	seqs, admin, err := search(reader, s, text)
	return err == nil && len(seqs)+len(admin) == 0
}
