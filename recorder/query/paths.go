package query

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentaudit/chain"
)

// Under is [chain.Within] for a folder as records name it: the root is "/", and an unknown one is empty.
func Under(path, folder string) bool {
	return folder != "" && chain.Within(path, strings.TrimSuffix(folder, "/"))
}

// Managed reports whether a path is in a folder that a program, not a person, looks after.
func Managed(path string) bool {
	for name := range strings.SplitSeq(path, "/") {
		switch name {
		case ".git", "node_modules", "__pycache__", ".cache", ".npm", ".venv":
			return true
		}
	}
	return false
}

// Resolve returns a path absolute, and resolved as far as it still exists.
func Resolve(path string) (string, error) {
	if rest, ok := strings.CutPrefix(path, "~/"); ok { // a shell leaves it in --project=~/app
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		path = home + "/" + rest
	}
	if !filepath.IsAbs(path) {
		cwd, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = cwd + "/" + path // not cleaned: .. after a symbolic link leads to the target's parent
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved, nil
	}
	folder, name := filepath.Split(strings.TrimRight(path, "/"))
	folder, err := Resolve(folder)
	return filepath.Join(folder, name), err
}

// RecordedNames returns a path as records name it. A symbolic link has two names: its own, and that
// of the file that is written through it.
func RecordedNames(path string) ([]string, error) {
	folder, name := filepath.Split(cmp.Or(strings.TrimRight(path, "/"), path))
	folder, errFolder := Resolve(folder)
	target, errTarget := Resolve(path)
	return slices.Compact([]string{chain.Text(filepath.Join(folder, name)), chain.Text(target)}), cmp.Or(errFolder, errTarget)
}

// Home returns the user's home folder as records name it, or nothing if there is none.
func Home() string {
	home, _ := Resolve("~/") // without one, paths stay whole
	return chain.Text(home)
}

// Subject is the part of a detail that says which file a record is about, and what is tried on it.
type Subject struct {
	Op     chain.FileOp `json:"op"`
	Path   string       `json:"path"`
	From   string       `json:"from"`
	Futile bool         `json:"futile"`
}

// Describe returns the summary of the subject's record with absolute paths. Those in the stored
// summary may be relative to the project.
func (s *Subject) Describe(r *chain.Record) string {
	switch {
	case s.Path == "":
	case r.Type == chain.TypeFileRead:
		return string(OpRead) + " " + s.Path
	case r.Type == chain.TypeFileWrite:
		return string(s.Op) + " " + s.Op.Operands(s.Path, s.From)
	}
	return r.Summary
}
