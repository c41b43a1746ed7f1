package release

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"agentaudit/integration/harness"
)

func TestTheREADMEShowsWhatTheDemoPrints(t *testing.T) {
	varying := regexp.MustCompile(`[0-9a-f]{32}|(\d+m)?[\d.]+m?s\b|\d+`)
	printed := varying.ReplaceAllString(harness.New(t).Shell(harness.Source(t, "docs/demo.sh")), "0")
	_, shown, _ := strings.Cut(harness.Source(t, "README.md"), "```console\n")
	shown, _, _ = strings.Cut(varying.ReplaceAllString(shown, "0"), "```")
	lines := strings.Split(strings.ReplaceAll(shown, "…\n", ""), "\n")
	if len(lines) < 10 {
		t.Fatalf("the README shows only %q", lines)
	}
	harness.Contains(t, printed, lines...)
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	link := regexp.MustCompile(`\]\(([^:)#]*)(?:#([^)]*))?\)`)
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		harness.Check(t, err)
		for _, match := range link.FindAllStringSubmatch(string(text), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			content, err := os.ReadFile(target)
			if heading := "# " + strings.ReplaceAll(match[2], "-", " "); err != nil || match[2] != "" && !strings.Contains(strings.ToLower(string(content)), heading) {
				t.Errorf("%s: %s leads nowhere", page, match[0])
			}
		}
	}
}
