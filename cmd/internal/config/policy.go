package config

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"agentaudit/supervise/policy"
)

// Policy is the [policy] table.
type Policy struct {
	Mode    Mode          `toml:"mode"`
	Timeout Timeout       `toml:"approval_timeout_seconds"`
	Rules   []policy.Rule `toml:"rules,omitempty"`
}

// checkRules notes where each rule stands in the settings file, and names the line of a bad one.
func (s *Settings) checkRules(lines []map[string]int) error {
	if len(lines) != len(s.Policy.Rules) { // the decoder starts the list anew at each spelling
		return fmt.Errorf("%s: policy.rules must be written in the same letter case each time", s.at(lines[len(lines)-1]["policy.rules"]))
	}
	for i := range s.Policy.Rules {
		rule, start := &s.Policy.Rules[i], lines[i]["policy.rules"]
		rule.Source = s.at(start)
		if key, err := rule.Check(); err != nil {
			return fmt.Errorf("%s: %w", s.at(cmp.Or(lines[i]["policy.rules."+key], start)), err)
		}
	}
	return nil
}

// Mode says whether the policy's decisions are carried out.
type Mode struct{ Name string }

func (m *Mode) UnmarshalText(text []byte) error { return oneOf(&m.Name, text, "observe", "enforce") }
func (m Mode) MarshalText() ([]byte, error)     { return []byte(m.Name), nil }

// Timeout is how long a held call waits for its answer.
type Timeout struct{ seconds int }

// longestTimeout is also the default. The agents are told to wait for a hook just longer than this.
const longestTimeout = 300

// Duration returns the timeout in force.
func (t Timeout) Duration() time.Duration {
	return time.Duration(cmp.Or(t.seconds, longestTimeout)) * time.Second
}

func (t *Timeout) UnmarshalText(text []byte) (err error) {
	if t.seconds, err = strconv.Atoi(string(text)); err != nil || t.seconds < 1 || t.seconds > longestTimeout {
		return fmt.Errorf("%q is not a whole number from 1 to %d", text, longestTimeout)
	}
	return nil
}

func (t Timeout) MarshalText() ([]byte, error) { return fmt.Append(nil, t.Duration().Seconds()), nil }
