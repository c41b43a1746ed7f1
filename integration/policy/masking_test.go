package policy_test

import (
	"strings"
	"testing"

	"agentaudit/integration/harness"
)

func TestFormsOfSecretAreNotStored(t *testing.T) {
	t.Parallel()
	const secret = "Sw0rdf1sh-77"
	for kind, script := range map[string]string{
		"piped":           "/bin/echo SECRET | docker login --password-stdin",
		"here-string":     "sudo -S id <<< 'SECRET'",
		"flags":           "curl -b 'sid=SECRET-a' -H 'Accept: a; b' -U me:SECRET-b x; http -a me:SECRET-c x",
		"fish":            "fish -c 'set -gx API_KEY SECRET'",
		"YAML":            "env true 'db:\n  password: >-\n    SECRET'",
		"variable in use": `PASSWORD=SECRET; env true "$PASSWORD"`,
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			m := harness.New(t)
			m.Shell("mkdir stubs; for name in docker sudo curl http fish; do cp /bin/true stubs/$name; done")
			// The start-up file makes sure of a warning.
			m.Finish(asCall(m, "PATH=$PWD/stubs:$PATH; "+strings.ReplaceAll(script, "SECRET", secret)+"; touch ~/.bashrc"))
			harness.Contains(t, m.Audit("export"), "[masked]")
			harness.Contains(t, strings.Join(m.Warnings(), ""), "flagged")
			m.NotStored(secret)
		})
	}
}
