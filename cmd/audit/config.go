package main

import (
	"cmp"
	"encoding"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strconv"
	"text/tabwriter"
)

type configCommand struct{}

func (configCommand) Help() string {
	return `Settings come from flags, then AUDIT_* variables, then the settings file.

Example:
  AUDIT_COMPLETENESS=all audit config`
}

func (configCommand) Run(a *app) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SETTING\tVALUE\tSOURCE")
	for _, key := range a.Keys() {
		fmt.Fprintf(table, "%s\t%s\t%s\n", key.Name, settingText(key.Value), cmp.Or(a.Sources[key.Name], "default"))
	}
	for _, rule := range a.Policy.Rules {
		fmt.Fprintf(table, "policy.rules\t%q scores %v\t%s\n", cmp.Or(rule.Filter, rule.Name), *rule.Score, rule.Source)
	}
	for _, model := range slices.Sorted(maps.Keys(a.Prices)) {
		fmt.Fprintf(table, "prices.%q\t%s\t%s\n", model, a.Prices[model], a.Sources["prices."+model])
	}
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := fmt.Printf("\nSettings file: %s\nKey and checkpoints: %s\n", a.File, a.StateDir)
	return err
}

func settingText(pointer any) string {
	switch value := pointer.(type) {
	case encoding.TextMarshaler:
		text, _ := value.MarshalText() // those of settings never fail
		return string(text)
	case *string:
		return strconv.Quote(*value)
	case *[]string:
		return fmt.Sprintf("%q", *value)
	}
	return fmt.Sprint(reflect.ValueOf(pointer).Elem())
}
