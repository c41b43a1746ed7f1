//go:build linux

package tracing

import (
	"net"
	"slices"
	"strings"
	"testing"

	"agentaudit/chain"
	"agentaudit/integration/harness"
)

func TestOfflineKeepsLoopback(t *testing.T) {
	m := harness.New(t)
	udp, err := net.ListenPacket("udp", "127.0.0.1:0")
	harness.Check(t, err)
	defer udp.Close()
	at := udp.LocalAddr().String()
	out := m.Audit("exec", "--offline", "--", "actor", "network", "sendto", at, "sendmsg", at, "sendmmsg", at)
	if out != "<nil>\n<nil>\n<nil>\n" {
		t.Fatalf("results: %q", out)
	}
	for range 3 {
		got := make([]byte, 16)
		if n, _, err := udp.ReadFrom(got); string(got[:n]) != "hello" {
			t.Fatalf("got %q, %v", got[:n], err)
		}
	}
	harness.EqualSlices(t, "warnings", m.Warnings())
	harness.Contains(t, m.Audit("show"), "offline")
	harness.Contains(t, m.Audit("export", "--bundle", "--session", "last"), `"offline":true`)
}

func deniedAddresses(m *harness.Machine) []string {
	var denied []string
	for _, connection := range harness.Details[chain.Network](m, "--session", "last") {
		if connection.Decision != nil && connection.Decision.Outcome == chain.OutcomeDenied {
			denied = append(denied, connection.Address)
		}
	}
	return denied
}

func TestOfflineRefusesRawSocketsAndOutsideDaemons(t *testing.T) {
	m := harness.New(t)
	daemon, err := net.Listen("unix", m.Path("relay.sock"))
	harness.Check(t, err)
	defer daemon.Close()
	harness.Contains(t, m.Session("actor sockets; actor network unix relay.sock", "--offline"),
		"raw: network is unreachable", "packet: network is unreachable", "untie: operation not permitted", "connect: network is unreachable")
	harness.EqualSlices(t, "denied", deniedAddresses(m), "socket:2/3/1", "socket:17/3/0", m.Path("relay.sock"))
}

func TestOfflineKnowsWhoseSocketANameIs(t *testing.T) {
	m := harness.New(t)
	for _, name := range []string{"@" + m.Root, m.Path("relay.sock")} {
		daemon, err := net.Listen("unix", name)
		harness.Check(t, err)
		defer daemon.Close()
	}
	m.Session("actor network bind @"+m.Root+" unix @"+m.Root+" bind own.sock; mv relay.sock own.sock; actor network unix own.sock", "--offline")
	harness.EqualSlices(t, "denied", deniedAddresses(m), "@"+m.Root, m.Path("own.sock"))
}

func TestStricterFlagsInsideASessionAreRefused(t *testing.T) {
	m := harness.New(t)
	out := m.Session(`for flag in --offline --enforce --completeness=all --completeness=spawns; do audit exec $flag -- true 2>/dev/null; echo $?; done`, "--offline")
	if got := strings.Fields(out); !slices.Equal(got, []string{"0", "125", "125", "0"}) {
		t.Errorf("statuses: %q", got)
	}
}
