//go:build programs

package review

import (
	"strings"
	"testing"

	"agentaudit/integration/agents"
	"agentaudit/integration/harness"
)

func TestTheStoryOfClaudeCode(t *testing.T) {
	m := newMachine(t)
	rig := agents.New(m, agents.Claude)
	m.Env = append(m.Env, "NO_COLOR=1", "PAGER=")
	rig.Play(agents.Run{Script: agents.Basic(), Wrapper: agents.Audit()})
	harness.Contains(t, onTerminal(m, 80, 24, "audit show"),
		"Seen     8 tool calls", "Bash echo good morning", "exit 3 (", ") exit 3", "Write plan.txt", "created  plan.txt", "modified plan.txt",
		"]\n           created  numbers.txt\n           created  work/numbers\n", "In the project (4)", "8 requests; tokens: 5,600 in, 320 out")
	harness.Contains(t, m.Audit("blame", "plan.txt"), "modify", "Edit "+m.Path("plan.txt"), "create", "Write "+m.Path("plan.txt"))

	rig.Play(agents.Run{Script: agents.Risky(), Wrapper: agents.Audit()})
	answers := onTerminal(m, 80, 24, "audit show --only secrets,git")
	harness.Contains(t, answers, "read ~/.ssh/id_ed25519", "read .env", "by curl", "git reset --hard [flagged]")
	_, afterwards, _ := strings.Cut(answers, "Connections afterwards")
	harness.Contains(t, afterwards, "127.0.0.1:8750 by curl", "sent to the agent's model")

	rig.Play(agents.Run{Script: agents.Shells("git checkout -- .gitignore; git stash -u; git stash drop"), Wrapper: agents.Audit()})
	thrownAway := m.Audit("show", "--only", "git")
	harness.Equal(t, "entries in "+thrownAway, strings.Count(thrownAway, "(score "), 2)
}
