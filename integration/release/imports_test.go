package release

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"agentaudit/integration/harness"
)

// The rule of docs/architecture.md. Only cmd may import everything.
func TestImportsGoOneWay(t *testing.T) {
	for folder, allowed := range map[string][]string{
		"chain":     nil,
		"filelock":  nil,
		"wrapper":   nil,
		"recorder":  {"recorder", "chain", "filelock"},
		"supervise": {"supervise", "chain", "filelock", "recorder/spool"},
	} {
		harness.Check(t, fs.WalkDir(os.DirFS("../.."), folder, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, harness.Source(t, path), parser.ImportsOnly)
			for _, spec := range file.Imports {
				imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "agentaudit/")
				if ours && !slices.ContainsFunc(allowed, func(prefix string) bool { return strings.HasPrefix(imported, prefix) }) {
					t.Errorf("%s imports %s", path, imported)
				}
			}
			return err
		}))
	}
}
