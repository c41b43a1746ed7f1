// Package config reads the settings: defaults, then the settings file, then AUDIT_* variables.
// It never reads a file in a project, since an agent can write there.
package config

import (
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
)

// Settings holds every setting, laid out as in the file.
type Settings struct {
	General General `toml:"general"`
	Audit   Audit   `toml:"audit"`
	Policy  Policy  `toml:"policy"`
	Prices  Prices  `toml:"prices,omitempty"`
	Sync    Sync    `toml:"sync,omitempty"`

	File     string            `toml:"-"` // where the settings file is, or would be
	StateDir string            `toml:"-"` // the signing key and the checkpoints
	Sources  map[string]string `toml:"-"` // by key, where each value that is no default came from
}

// General is the [general] table.
type General struct {
	LogLevel  LogLevel `toml:"log_level"`
	DataDir   string   `toml:"audit_dir"` // absolute once loaded
	AuditSync bool     `toml:"audit_sync"`
}

// Audit is the [audit] table.
type Audit struct {
	Completeness       Completeness `toml:"completeness"`
	Content            Content      `toml:"content"`
	RetainFullDays     Count        `toml:"retain_full_days"`
	RetainCompactDays  Count        `toml:"retain_compact_days"`
	ColdStorageEnabled bool         `toml:"cold_storage_enabled"`
	PruneIntervalHours Count        `toml:"prune_interval_hours"`
	CheckpointCommand  []string     `toml:"checkpoint_command"`
}

// The types below check their value, whether a file, a variable or a flag gives it. They are
// structs because the decoder bypasses UnmarshalText for plain strings and numbers.

// Completeness chooses which unscored records are kept.
type Completeness struct{ Name string }

func (c *Completeness) UnmarshalText(text []byte) error {
	return oneOf(&c.Name, text, "decisions", "spawns", "io", "all")
}
func (c Completeness) MarshalText() ([]byte, error) { return []byte(c.Name), nil }

// Content chooses whether tool input and output are kept.
type Content struct{ Name string }

func (c *Content) UnmarshalText(text []byte) error { return oneOf(&c.Name, text, "snippets", "none") }
func (c Content) MarshalText() ([]byte, error)     { return []byte(c.Name), nil }

// LogLevel is the least level that the operational log keeps.
type LogLevel struct{ Name string }

func (l *LogLevel) UnmarshalText(text []byte) error {
	return oneOf(&l.Name, text, "trace", "debug", "info", "warn", "error")
}
func (l LogLevel) MarshalText() ([]byte, error) { return []byte(l.Name), nil }

// Level implements [slog.Leveler].
func (l LogLevel) Level() slog.Level {
	var level slog.Level
	if level.UnmarshalText([]byte(l.Name)) != nil {
		return slog.LevelDebug - 4 // slog has no name for trace
	}
	return level
}

// Count is a number of days or hours.
type Count struct{ N int }

// maxCount keeps a count of days within a time.Duration.
const maxCount = 100_000

func (c *Count) UnmarshalText(text []byte) error {
	n, err := strconv.Atoi(strings.ReplaceAll(string(text), "_", ""))
	if err != nil || n < 0 || n > maxCount {
		return fmt.Errorf("%q is not a whole number from 0 to %d", text, maxCount)
	}
	c.N = n
	return nil
}
func (c Count) MarshalText() ([]byte, error) { return strconv.AppendInt(nil, int64(c.N), 10), nil }

func oneOf(into *string, text []byte, allowed ...string) error {
	name := strings.ToLower(strings.TrimSpace(string(text)))
	if !slices.Contains(allowed, name) {
		return fmt.Errorf("%q is not one of %s", text, strings.Join(allowed, ", "))
	}
	*into = name
	return nil
}
