package evidence

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"agentaudit/integration/harness"
	"agentaudit/recorder/spool"
)

func TestIdleRecorderRestsAndHoldsNothing(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	live := m.begin(day(0))
	defer live.end()
	m.record(day(0), 1, "first")
	proc := fmt.Sprintf("/proc/%d/", spool.RecorderPID(m.Data))
	for range 20 {
		m.record(day(0), 1, "more")
	}
	// Its reads, writes and CPU time stand still for longer than any of its timers runs.
	activity := func() string {
		return m.Read(proc+"io") + strings.Join(strings.Fields(m.Read(proc + "stat"))[13:15], " ")
	}
	last, since := activity(), time.Now()
	harness.Until(t, "the recorder rests", func() bool {
		if now := activity(); now != last {
			last, since = now, time.Now()
		}
		return time.Since(since) > 6*time.Second
	})
	var spools, sockets int
	for _, fd := range m.glob(proc, "fd/*") {
		target, _ := os.Readlink(fd)
		spools, sockets = spools+strings.Count(target, ".spool"), sockets+strings.Count(target, "socket:")
	}
	if spools != 1 || sockets > 2 {
		t.Errorf("with one live session it holds %d spools and %d sockets", spools, sockets)
	}
}
