package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"agentaudit/chain"
	"agentaudit/recorder/query"
	"agentaudit/supervise"
)

// filterFlags are the filters of every reading command.
type filterFlags struct {
	Session string `help:"Only the session with this prefix, or: last." placeholder:"PREFIX"`
	Project string `help:"Only sessions in the project of this folder." placeholder:"DIR"`
	Since   string `help:"Only from this time on: 2026-03-20, 2026-03-20T09:30, 90m, 7d, today, yesterday." placeholder:"TIME"`
	Until   string `help:"Only up to this time, which is included." placeholder:"TIME"`
}

// BeforeApply refuses an empty filter: a shell variable that is not set must not mean everything.
func (*filterFlags) BeforeApply(context *kong.Context) error {
	for _, given := range context.Path {
		if given.Flag != nil && slices.Contains([]string{"session", "project", "since", "until"}, given.Flag.Name) && context.FlagValue(given.Flag) == "" {
			return fmt.Errorf("--%s is empty", given.Flag.Name)
		}
	}
	return nil
}

// filter reads all the flags but the session, which takes a store.
func (f *filterFlags) filter() (filter query.Filter, err error) {
	now := time.Now()
	if f.Since != "" {
		if filter.Since, _, err = query.ParseTime(f.Since, now); err != nil {
			return filter, fmt.Errorf("--since %q: %w", f.Since, err)
		}
	}
	if f.Until != "" {
		if _, filter.Until, err = query.ParseTime(f.Until, now); err != nil {
			return filter, fmt.Errorf("--until %q: %w", f.Until, err)
		}
		if !filter.Until.After(filter.Since) {
			return filter, fmt.Errorf("--since %s is after --until %s", f.Since, f.Until)
		}
	}
	if f.Project != "" {
		if filter.Project, err = query.Resolve(f.Project); err != nil {
			return filter, err
		}
		if _, err := os.Stat(filter.Project); err == nil {
			filter.Project = supervise.Project(filter.Project)
		}
		filter.Project = chain.Text(filter.Project)
	}
	return filter, nil
}

// String names the filters that are set, as " with --since 7d".
func (f *filterFlags) String() string {
	var set string
	for _, flag := range [][2]string{{"session", f.Session}, {"project", f.Project}, {"since", f.Since}, {"until", f.Until}} {
		if flag[1] != "" {
			set += " --" + flag[0] + " " + flag[1]
		}
	}
	if set == "" {
		return ""
	}
	return " with" + set
}

// typeFlag chooses types of record.
type typeFlag struct {
	Type []string `help:"Only records of these types, such as tool, process, file_write, network or gap." placeholder:"TYPE"`
}

func (f *typeFlag) types() (types []chain.Type, err error) {
	for _, name := range f.Type {
		types = append(types, chain.Type(strings.ToLower(name)))
		if !slices.Contains(chain.Types, types[len(types)-1]) {
			return nil, withHint(fmt.Errorf("--type %q: no such type", name), "the types are "+strings.Trim(fmt.Sprint(chain.Types), "[]"))
		}
	}
	return types, nil
}

// count is a flag's number of things.
type count int

// Decode implements [kong.MapperValue], whose own messages speak of bits and tokens.
func (c *count) Decode(context *kong.DecodeContext) error {
	token := context.Scan.Pop()
	if token.IsEOL() {
		return errors.New("needs a number")
	}
	n, err := strconv.Atoi(token.String())
	if err != nil {
		return fmt.Errorf("%q is not a whole number", token.String())
	}
	if n < 0 {
		return errors.New("must not be negative")
	}
	*c = count(n)
	return nil
}
