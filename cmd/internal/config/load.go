package config

import (
	"encoding"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/adrg/xdg"
	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Key is a setting with a single value.
type Key struct {
	Name     string
	Variable string // empty when only the file can set it
	Value    any    // a pointer into the settings
}

// Keys lists the settings of the fixed tables.
func (s *Settings) Keys() []Key {
	return []Key{
		{"general.log_level", "AUDIT_LOG_LEVEL", &s.General.LogLevel},
		{"general.audit_dir", "AUDIT_DATA_DIR", &s.General.DataDir},
		{"general.audit_sync", "", &s.General.AuditSync},
		{"audit.completeness", "AUDIT_COMPLETENESS", &s.Audit.Completeness},
		{"audit.content", "AUDIT_CONTENT", &s.Audit.Content},
		{"audit.retain_full_days", "AUDIT_RETAIN_FULL_DAYS", &s.Audit.RetainFullDays},
		{"audit.retain_compact_days", "AUDIT_RETAIN_COMPACT_DAYS", &s.Audit.RetainCompactDays},
		{"audit.cold_storage_enabled", "AUDIT_COLD_STORAGE_ENABLED", &s.Audit.ColdStorageEnabled},
		{"audit.prune_interval_hours", "AUDIT_PRUNE_INTERVAL_HOURS", &s.Audit.PruneIntervalHours},
		{"audit.checkpoint_command", "", &s.Audit.CheckpointCommand},
		{"policy.mode", "AUDIT_POLICY_MODE", &s.Policy.Mode},
		{"policy.approval_timeout_seconds", "", &s.Policy.Timeout},
		{"sync.endpoint", "", &s.Sync.Endpoint},
		{"sync.machine", "", &s.Sync.Machine},
		{"sync.daily", "", &s.Sync.Daily},
		{"sync.recipients", "", &s.Sync.Recipients},
	}
}

// Load returns the settings in force.
func Load() (*Settings, error) {
	if !filepath.IsAbs(os.Getenv("HOME")) {
		return nil, errors.New("HOME must name your home folder: the settings, the records and the secrets to watch are found from it")
	}
	s := &Settings{
		General: General{LogLevel: LogLevel{"warn"}, DataDir: filepath.Join(xdg.DataHome, "audit")},
		Audit: Audit{
			Completeness: Completeness{"io"}, Content: Content{"snippets"},
			RetainFullDays: Count{30}, ColdStorageEnabled: true, PruneIntervalHours: Count{24},
		},
		Policy:   Policy{Mode: Mode{"observe"}},
		File:     filepath.Join(xdg.ConfigHome, "audit", "config.toml"),
		StateDir: filepath.Join(xdg.StateHome, "audit"),
		Sources:  map[string]string{},
	}
	if err := s.readFile(); err != nil {
		return nil, err
	}
	if err := s.readVariables(); err != nil {
		return nil, err
	}
	var err error
	s.General.DataDir, err = filepath.Abs(ExpandHome(s.General.DataDir))
	return s, err
}

// ExpandHome replaces a leading ~ or $HOME with the home folder.
func ExpandHome(path string) string {
	if first, rest, _ := strings.Cut(path, "/"); first == "~" || first == "$HOME" {
		return filepath.Join(xdg.Home, rest)
	}
	return path
}

// readText returns the settings file as UTF-8, or nothing if there is none.
func (s *Settings) readText() ([]byte, error) {
	saved, err := os.ReadFile(s.File)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read the settings: %w", err)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	return text, err
}

func (s *Settings) readFile() error {
	text, err := s.readText()
	if err != nil || len(text) == 0 {
		return err
	}
	var found outline
	if err := found.read(text); err != nil {
		return fmt.Errorf("%s: %w", s.at(found.line), err)
	}
	if err := toml.Unmarshal(text, s); err != nil {
		return s.badSyntax(err, text)
	}
	for name, line := range found.lines {
		s.Sources[name] = s.at(line)
	}
	if source := s.Sources["general.audit_dir"]; source != "" && !filepath.IsAbs(ExpandHome(s.General.DataDir)) {
		return fmt.Errorf("%s: audit_dir %q must start with / or ~/, or each working directory would get its own store", source, s.General.DataDir)
	}
	return s.checkRules(found.rules)
}

// ParseBool reads a variable that is on or off.
func ParseBool(text string) (bool, error) {
	on, err := strconv.ParseBool(text)
	if err != nil {
		return false, fmt.Errorf("%q is neither true nor false", text)
	}
	return on, nil
}

func (s *Settings) readVariables() error {
	for _, key := range s.Keys() {
		text := os.Getenv(key.Variable)
		if text == "" {
			continue
		}
		var err error
		switch value := key.Value.(type) {
		case encoding.TextUnmarshaler:
			err = value.UnmarshalText([]byte(text))
		case *string:
			*value = text
		case *bool:
			*value, err = ParseBool(text)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", key.Variable, err)
		}
		s.Sources[key.Name] = key.Variable
	}
	return nil
}
