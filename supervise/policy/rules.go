package policy

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"agentaudit/chain"
	"agentaudit/supervise/event"
)

const highestScore = 100

// Rule is one of the user's rules. It gives a built-in Filter another score, or is a new filter
// called Name. It applies where all of Path, Command and Address that it has match.
type Rule struct {
	Filter  string   `toml:"filter,omitempty"`
	Name    string   `toml:"name,omitempty"`
	Path    string   `toml:"path,omitempty"`
	Access  string   `toml:"access,omitempty"` // with Path: read or write; both if empty
	Command string   `toml:"command,omitempty"`
	Address string   `toml:"address,omitempty"`
	Score   *float64 `toml:"score"`
	Reason  string   `toml:"reason,omitempty"`

	Source string `toml:"-"` // file:line
}

// Check returns what is wrong with a rule, and the key at fault if one is.
func (r *Rule) Check() (key string, err error) {
	var names []string
	for _, f := range filters() {
		names = append(names, f.name)
	}
	switch {
	case (r.Filter == "") == (r.Name == ""):
		return "name", errors.New("a rule needs either filter, to rescore a built-in filter, or name, to add one")
	case r.Filter == GuardFilter:
		return "filter", fmt.Errorf("%s guards the evidence and cannot be changed", GuardFilter)
	case r.Filter != "" && !slices.Contains(names, r.Filter):
		return "filter", fmt.Errorf("there is no filter %q; the filters are %s", r.Filter, strings.Join(names, ", "))
	case slices.Contains(names, r.Name):
		return "name", fmt.Errorf("%q is a built-in filter; write filter = %[1]q to rescore it", r.Name)
	case r.Name != "" && r.Path+r.Command+r.Address == "":
		return "name", errors.New("a new rule needs a path, a command or an address")
	case r.Score == nil:
		return "", errors.New("a rule needs a score; 0 silences")
	case !(*r.Score >= 0 && *r.Score <= highestScore):
		return "score", fmt.Errorf("the score must be from 0 to %d", highestScore)
	case r.Path != "" && r.Address != "":
		return "address", errors.New("no attempt has both a path and an address; write two rules")
	case r.Access != "" && (r.Path == "" || r.Access != "read" && r.Access != "write"):
		return "access", errors.New(`access goes with a path, and is "read" or "write"`)
	case r.Command != "" && strings.TrimSpace(r.Command) == "":
		return "command", errors.New("the command is blank")
	}
	if first, _, _ := strings.Cut(r.Path, "/"); !slices.Contains([]string{"", "~", "$HOME", "**"}, first) {
		return "path", fmt.Errorf("the path %q must start with /, ~/ or **/", r.Path)
	}
	if !doublestar.ValidatePattern(r.Path) {
		return "path", fmt.Errorf("the path %q has a bracket or brace that is not closed", r.Path)
	}
	if _, err := parseAddress(r.Address); err != nil {
		return "address", err
	}
	return "", nil
}

type compiledRule struct {
	*Rule
	paths   patterns
	files   []string // patterns for the names of the files that it can match
	command string
	address addressPattern
}

func (p *Policy) compile(rule *Rule) compiledRule {
	compiled := compiledRule{Rule: rule, command: ruleCommand(rule.Command)}
	compiled.address, _ = parseAddress(rule.Address)
	if rule.Path == "" {
		return compiled
	}
	path := rule.Path
	if rest, ok := strings.CutPrefix(path, "$HOME"); ok {
		path = "~" + rest
	}
	if strings.HasSuffix(path, "/") && strings.ContainsAny(path, wildcards) {
		path += "**"
	}
	compiled.paths = p.places.compileWithLinks(survey{}, []string{path})
	for _, place := range compiled.paths {
		file, dir := identify(place.folder)
		switch {
		case rule.Name == "" || rule.Access == "write": // it adds no read to those that are watched
		case place.glob != "" && !strings.Contains(place.glob, "{"):
			compiled.files = append(compiled.files, base(place.glob))
		case place.glob == "" && !dir && file != event.FileID{}:
			compiled.files = append(compiled.files, base(place.folder))
		default:
			compiled.files = append(compiled.files, "*")
		}
	}
	return compiled
}

func (r *compiledRule) watches(name string) bool {
	return slices.ContainsFunc(r.files, func(file string) bool { return doublestar.MatchUnvalidated(file, name) })
}

// applyRules rescores findings and adds the user's own. Of two rules for one filter, the later wins.
func (p *Policy) applyRules(a *attempt, findings []Finding) []Finding {
	for i := range p.rules {
		rule := &p.rules[i]
		name := cmp.Or(rule.Filter, rule.Name)
		at := slices.IndexFunc(findings, func(f Finding) bool { return f.Filter == name })
		if at < 0 && rule.Name == "" || !p.ruleMatches(rule, a) {
			continue
		}
		if at < 0 {
			at = len(findings)
			findings = append(findings, Finding{Filter: name, Reason: "matches the rule " + name, Subject: a.subject()})
		}
		finding := &findings[at]
		finding.Score, finding.Reason, finding.Rule = *rule.Score, cmp.Or(rule.Reason, finding.Reason), rule.Rule
	}
	return findings
}

func (p *Policy) ruleMatches(r *compiledRule, a *attempt) bool {
	switch {
	case r.Path != "" && !r.matchesPath(a):
		return false
	case r.Address != "" && (a.Kind != event.Connect || !r.address.matches(a.Address, r.Filter != "" && *r.Score <= allowUpTo)):
		return false
	case r.Command == "":
		return true
	case a.Kind == event.Exec && (r.matchesCommand(a.command) || slices.ContainsFunc(a.pipeline, r.matchesCommand)):
		return true
	case r.Name != "" && r.Path == "" && r.Address == "": // about the command's start alone
		return false
	}
	for c := range p.lineage(a.Process) {
		if r.matchesCommand(c) {
			return true
		}
	}
	return false
}

func (r *compiledRule) matchesPath(a *attempt) bool {
	if r.Name != "" && (a.missing() || a.Kind == event.Read && a.Dir) {
		return false
	}
	reads := a.Kind == event.Read || a.Reads || a.Op == chain.OpLink
	if r.Access == "read" && !reads || r.Access == "write" && a.Kind != event.Write || a.target.path == "" {
		return false
	}
	return r.paths.match(a.target.path) || a.source.path != "" && r.paths.match(a.source.path)
}

// matchesCommand reports whether a command line starts with the rule's words.
func (r *compiledRule) matchesCommand(c command) bool {
	starts := func(name string, args []string) bool {
		return wildcard(r.command+" *", name+" "+strings.Join(args, " ")+" ")
	}
	if git := parseGit(&c); c.name == "git" && starts(c.name, git.argv()) {
		return true // whatever came before the subcommand
	}
	return starts(c.name, c.args) || starts(base(c.file), c.args) || c.interpreter != "" && starts(c.interpreter, c.args)
}

// ruleCommand names a rule's program as commands are named, so that it may be written as people
// type it: python3, ./deploy.sh, or bash deploy.sh.
func ruleCommand(text string) string {
	words := strings.Fields(text)
	if len(words) == 0 || strings.Contains(words[0], "*") || len(words) > 1 && strings.Contains(words[1], "*") && programName(words[0]) == words[0] {
		return strings.Join(words, " ")
	}
	c := commandOf(&event.Program{Exe: words[0], Argv: words})
	if c.interpreter != "" && c.file == words[0] && c.name == programName(words[0]) {
		c.name = c.interpreter
	}
	return strings.Join(c.argv(), " ")
}

// wildcard matches text against a pattern in which * stands for anything.
func wildcard(pattern, text string) bool {
	first, pattern, more := strings.Cut(pattern, "*")
	text, ok := strings.CutPrefix(text, first)
	if !more {
		return ok && text == ""
	}
	for ok {
		var part string
		if part, pattern, more = strings.Cut(pattern, "*"); !more {
			return strings.HasSuffix(text, part)
		}
		_, text, ok = strings.Cut(text, part)
	}
	return false
}

// addressPattern matches a socket's path, or addresses and a port.
type addressPattern struct {
	socket string
	hosts  netip.Prefix // any, if not valid
	port   string       // any, if empty
}

func parseAddress(text string) (addressPattern, error) {
	if text == "" || isLocalSocket(text) {
		if strings.HasPrefix(text, "/") && !strings.Contains(text, "*") {
			text = resolve(text)
		}
		return addressPattern{socket: text}, nil
	}
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = strings.Trim(text, "[]"), "*"
	}
	pattern := addressPattern{port: strings.TrimPrefix(port, "*")}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil && port != "*" {
		return pattern, fmt.Errorf("%q is not a port", port)
	}
	if address, err := netip.ParseAddr(host); err == nil {
		pattern.hosts = netip.PrefixFrom(address, address.BitLen())
	} else if pattern.hosts, err = netip.ParsePrefix(host); err != nil && host != "*" {
		return pattern, fmt.Errorf("%q is not an IP address, a network such as 10.0.0.0/8, * or a socket's path; connections carry no host names", host)
	}
	return pattern, nil
}

// matches reports whether an address fits. A command line may name a host instead, and then only
// the connection will tell: ifNamed is the answer until then.
func (p *addressPattern) matches(address string, ifNamed bool) bool {
	if p.socket != "" || isLocalSocket(address) {
		return p.socket != "" && wildcard(p.socket, address)
	}
	host, port, _ := net.SplitHostPort(address)
	if p.port != "" && p.port != port {
		return false
	}
	ip, err := netip.ParseAddr(host)
	return !p.hosts.IsValid() || err != nil && ifNamed || p.hosts.Contains(ip.Unmap().WithZone(""))
}
