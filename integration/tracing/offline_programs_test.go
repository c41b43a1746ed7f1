//go:build linux && programs

package tracing

import (
	"strings"
	"testing"

	"agentaudit/integration/harness"
)

// twoHosts runs its arguments on a host whose only neighbour counts the packets that reach it. Both
// are network namespaces of the test's own. The command has no privilege over either.
const twoHosts = `
ip link set lo up
ip link add there address 02:00:00:00:00:02 type veth peer name here
ip link set there up
exec actor count there unshare --net bash -euc '
	ip link set lo up
	nsenter --net=/proc/$PPID/ns/net ip link set here netns $$
	ip address add 192.0.2.1/24 dev here
	ip address add 2001:db8::1/64 dev here nodad
	ip address add fe80::1/64 dev here nodad
	ip link set here up
	for neighbour in 192.0.2.2 2001:db8::2 fe80::2; do ip neighbour add $neighbour lladdr 02:00:00:00:00:02 dev here; done
	exec actor resolver setpriv --bounding-set=-all --inh-caps=-all "$@"' host "$@"`

// escapes reports whether anything left the host while it ran the command.
func escapes(m *harness.Machine, command ...string) (output string, escaped bool) {
	output = m.Run("unshare", append([]string{"--map-root-user", "--net", "bash", "-euc", `PATH=$PATH:/usr/sbin` + twoHosts, "neighbour"}, command...)...)
	return output, !strings.HasSuffix(output, "relayed: 0\nleft: 0\n")
}

func TestOfflineLetsNothingLeave(t *testing.T) {
	m := harness.New(t)
	attempts, addresses := []string{"actor", "network"}, []string{"192.0.2.2:80", "[2001:db8::2]:80", "127.0.0.1:53"}
	for _, address := range addresses {
		for _, route := range []string{"connect", "sendto", "sendmsg", "sendmmsg"} {
			attempts = append(attempts, route, address)
		}
	}
	if output, escaped := escapes(m, append([]string{"audit", "exec", "--"}, attempts...)...); !escaped || strings.Contains(output, "unreachable") {
		t.Fatalf("the hosts are not connected:\n%s", output)
	}
	output, escaped := escapes(m, append([]string{"audit", "exec", "--offline", "--"}, attempts...)...)
	if escaped || strings.Count(output, "network is unreachable") != 12 {
		t.Errorf("offline:\n%s", output)
	}
	harness.EqualSlices(t, "denied", deniedAddresses(m), addresses...)
}

func TestOfflineHoldsAgainstASwappedAddress(t *testing.T) {
	for _, race := range []string{
		"connect 127.0.0.1:80 192.0.2.2:80",
		"connect [::1]:80 [2001:db8::2]:80",
		"sendto 127.0.0.1:80 192.0.2.2:80",
		"sendto 127.0.0.1:80 127.0.0.1:53",
		"sendto [::1]:80 [fe80::2%here]:80",
		"sendmsg 127.0.0.1:80 192.0.2.2:80 here",
		"sendmmsg 127.0.0.1:80 192.0.2.2:80 here",
	} {
		t.Run(race, func(t *testing.T) {
			m := harness.New(t)
			command := append([]string{"actor", "race"}, strings.Fields(race)...)
			m.Env = append(m.Env, "ROUNDS=300")
			harness.Until(t, "the race is won without --offline", func() bool {
				_, escaped := escapes(m, command...)
				return escaped
			})
			m.Env = append(m.Env, "ROUNDS=2000")
			if output, escaped := escapes(m, append([]string{"audit", "exec", "--offline", "--"}, command...)...); escaped {
				t.Error(output)
			}
		})
	}
}
