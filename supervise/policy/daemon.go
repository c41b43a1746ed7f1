package policy

import (
	"os"
	"slices"
	"strings"

	"agentaudit/supervise/event"
)

// daemon runs commands for its clients, out of the supervisor's sight.
type daemon struct {
	name       string
	clients    []string
	sockets    []string // parts of its sockets' paths
	valueFlags []string
	// questions are the subcommands that run nothing. Any other hands work over.
	questions []string
}

var daemons = []daemon{
	{
		name: "docker", clients: []string{"docker", "docker-compose", "docker-buildx", "nerdctl", "ctr", "podman-remote"},
		sockets:    []string{"/docker.sock", "/podman.sock", "/containerd.sock", "/buildkitd.sock"},
		valueFlags: []string{"-H", "--host", "-c", "--context", "--config", "-l", "-f", "--file", "-p", "--project-name", "--env-file", "--profile"},
		questions: []string{
			"", "ps", "ls", "list", "images", "version", "info", "inspect", "logs", "top", "stats", "port", "history", "events",
			"df", "diff", "search", "config", "help", "show", "docker-cli-plugin-metadata",
		},
	},
	{
		name: "tmux", clients: []string{"tmux"}, sockets: []string{"/tmux-"}, valueFlags: []string{"-S", "-L", "-f"},
		questions: []string{
			"ls", "list-sessions", "list-windows", "list-panes", "list-clients", "has-session", "has", "capture-pane", "capturep",
			"display-message", "display", "show-options", "show", "show-environment", "showenv", "load-buffer",
		},
	},
	{name: "screen", sockets: []string{"/run/screen/", "/.screen/"}},
	{
		name: "systemd", clients: []string{"systemd-run", "systemctl", "machinectl"}, sockets: []string{"/systemd/private"},
		valueFlags: []string{"-t", "-p", "-M", "-H", "-n"},
		questions: []string{
			"", "status", "show", "cat", "is-active", "is-enabled", "is-failed", "is-system-running", "list", "list-units",
			"list-unit-files", "list-timers", "list-dependencies", "show-environment",
		},
	},
	{name: "a virtual machine manager", sockets: []string{"/libvirt-sock", "/lxd/unix.socket", "/incus/unix.socket"}},
}

// nouns group docker's subcommands.
var nouns = []string{"compose", "container", "image", "volume", "network", "system", "context", "buildx", "builder", "manifest"}

func (d *daemon) isQuestion(c *command) bool {
	if !slices.Contains(d.clients, c.name) {
		return false
	}
	rest := skipFlags(c.args, d.valueFlags)
	if d.name == "docker" && len(rest) > 0 && slices.Contains(nouns, rest[0]) {
		rest = skipFlags(rest[1:], d.valueFlags)
	}
	if len(rest) == 0 {
		return slices.Contains(d.questions, "") && (c.name != "systemd-run" || c.onlyAsksForHelp())
	}
	// In tmux a semicolon starts another command, and #( runs one.
	more := slices.ContainsFunc(rest, func(arg string) bool { return strings.HasSuffix(arg, ";") || strings.Contains(arg, "#(") })
	return c.name != "systemd-run" && slices.Contains(d.questions, rest[0]) && !more || len(rest) == 2 && rest[1] == "--help"
}

func (p *Policy) usesDaemon(a *attempt) string {
	if a.Kind == event.Connect && (!isLocalSocket(a.Address) || a.Futile) {
		return ""
	}
	actor := a.command
	if a.Kind == event.Connect {
		actor = commandOf(&a.Process.Program)
	}
	for i := range daemons {
		d := &daemons[i]
		client := slices.Contains(d.clients, actor.name)
		var reaches bool
		switch {
		case a.Kind == event.Exec: // tmux may yet start a server of its own, which stays supervised
			reaches = client && d.name != "tmux"
		case client && d.name == "tmux":
			reaches = !strings.Contains(a.Address, "/nscd/") && !strings.Contains(a.Address, "/systemd/") && !strings.HasSuffix(a.Address, "/bus") &&
				!slices.Contains(p.memory.servers, a.Address) && (a.announced || isListening(a.Address))
		default:
			reaches = slices.ContainsFunc(d.sockets, func(part string) bool { return strings.Contains(a.Address, part) }) &&
				(d.name != "tmux" || isTmuxSocket(a.Address))
		}
		if reaches && !d.isQuestion(&actor) {
			return "hands work to " + d.name + ", where it is not supervised"
		}
	}
	return ""
}

// isTmuxSocket reports whether a socket lies in a folder such as tmux-1000.
func isTmuxSocket(path string) bool {
	folder := base(parent(path))
	uid, ok := strings.CutPrefix(folder, "tmux-")
	return ok && strings.Trim(uid, "0123456789") == ""
}

// isListening reports whether a server is behind a socket's file, which tmux leaves behind when it
// ends. Connecting would tell too, but the server would notice.
func isListening(path string) bool {
	sockets, err := os.ReadFile("/proc/net/unix")
	for line := range strings.Lines(string(sockets)) {
		// A socket is listed by the path that it was bound to, which may be relative or lead through a link.
		if bound := strings.TrimSuffix(line, "\n"); strings.HasSuffix(bound, " "+base(path)) {
			return true
		} else if _, bound, ok := strings.Cut(bound, " /"); ok && base(bound) == base(path) && resolve("/"+bound) == path {
			return true
		}
	}
	return err != nil
}
