//go:build programs

package overview

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"agentaudit/integration/harness"
)

func collectorProgram() string {
	path, _ := filepath.Abs(filepath.Join(cmp.Or(os.Getenv("AUDIT_TEST_TOOLS"), "../../.tools"), "otlp-receiver")) // there is a working directory
	return path
}

func TestMain(m *testing.M) {
	// The harness may run the tests again as a user who cannot build.
	if !filepath.IsAbs(harness.Program("audit")) {
		if out, err := exec.Command("go", "build", "-C", "collector", "-o", collectorProgram(), ".").CombinedOutput(); err != nil {
			fmt.Fprintf(os.Stderr, "building the Collector's receiver into $AUDIT_TEST_TOOLS: %v\n%s", err, out)
			os.Exit(1)
		}
	}
	harness.Main(m)
}

func TestARealCollectorThatWasDownGetsEachFigureOnce(t *testing.T) {
	m := harness.New(t)
	free, err := net.Listen("tcp", "127.0.0.2:0") // where no other test can take the port meanwhile
	harness.Check(t, err)
	address := free.Addr().String()
	harness.Check(t, free.Close())
	m.Audit("sync", "enable", "--yes", "--endpoint", "http://"+address, "--machine", "laptop-7")

	m.Write("~/.ssh/id_rsa", "planted key")
	m.Write("planted-script", "#!/bin/sh\ncat ~/.ssh/id_rsa > planted-file # planted-comment\n")
	m.Run("chmod", "+x", "planted-script")
	m.Audit("exec", "--", "./planted-script", "planted-argument")
	record(m, time.Now(), "/planted-project",
		call("mcp__planted", "planted command", "planted-rule", "git-destroy"), request("anthropic/opus", 0.5),
		request("/planted/model", 0.25), request("planted.gguf", 0), request("ft:gpt:planted", 0), request("planted prompt", 0))
	harness.Until(t, "a request has failed", func() bool { return m.Try("sync", "status").Status == 1 })
	settle(m)

	output, err := os.Create(m.Root + "/received")
	harness.Check(t, err)
	defer output.Close()
	collector := m.Command(collectorProgram(), address)
	collector.Stdout, collector.Stderr = output, os.Stderr
	input, err := collector.StdinPipe()
	harness.Check(t, err)
	harness.Check(t, collector.Start())
	defer func() { _ = input.Close(); _ = collector.Wait() }()
	harness.Until(t, "the collector has the figures", func() bool { settle(m); return m.Try("sync", "status").Status == 0 })
	settle(m)

	got := m.Read(output.Name())
	harness.Equal(t, "requests", strings.Count(got, "\n"), 1)
	harness.Lacks(t, got, "planted", m.Root, "id_rsa", "project")
	harness.Contains(t, got, `"opus"`, `"secret-read"`, `"git-destroy"`, `"laptop-7"`, `"aggregationTemporality":2`, `"explicitBounds":[0,1,3,5,8,12,20]`,
		`"count":"1","sum":10,"bucketCounts":["0","0","0","0","0","1","0","0"]`)
	for name, want := range map[string]float64{
		"audit.sessions": 2, "audit.decisions": 2, "audit.warnings": 2, "audit.model.requests": 5, "audit.model.unpriced_requests": 3,
		"audit.model.cost": 0.75, "audit.model.tokens": 5 * 31_200,
	} {
		harness.Equal(t, name, total(t, got, name), want)
	}
}

func TestWithSyncOffNothingConnects(t *testing.T) {
	m, collector := harness.New(t), newServer(t)
	collector.Start()
	sockets := func(on bool) string {
		m.Settings(fmt.Sprintf("[general]\naudit_sync = %v\n[sync]\nendpoint = %q\n", on, collector.URL))
		// strace follows the recorder too, until that has left.
		m.Run("strace", "-f", "-e", "trace=socket", "-o", m.Root+"/sockets", "bash", "-ec",
			"audit exec --no-trace -- true; audit prune; audit stats; audit verify; audit sync preview; audit sync status || true; audit daemon stop")
		return m.Read(m.Root + "/sockets")
	}
	harness.Lacks(t, sockets(false), "AF_INET")
	harness.Contains(t, sockets(true), "AF_INET")
}
