//go:build linux

package terminal_test

import (
	"regexp"
	"testing"

	"agentaudit/integration/harness"
)

// Each example on the page that ends in a comment must print that.
func TestExamplesInTheManual(t *testing.T) {
	examples := regexp.MustCompile(`(?m)^(audit exec .*?) +# (.*)$`).FindAllStringSubmatch(harness.Source(t, "docs/terminal.md"), -1)
	if len(examples) == 0 {
		t.Fatal("the page has no examples")
	}
	m := harness.New(t)
	for _, example := range examples {
		if output := m.Run("bash", "-c", example[1]); output != example[2]+"\n" {
			t.Errorf("%s printed %q, not %q", example[1], output, example[2])
		}
	}
}
