package policy

import (
	"cmp"
	"net"
	"net/url"
	"strings"

	"agentaudit/supervise/event"
)

// uploadFlags name a file that curl or wget sends.
var uploadFlags = []string{"-T", "--upload-file", "--post-file", "--body-file"}

// transfer announces the files that a network client sends and saves, and where it connects.
func (f *forecast) transfer(in scope, c *command) {
	var addresses []string
	operands := c.operands("-i", "-o", "-F", "-P", "-p", "-e", "-l", "-w", "-q")
	switch c.name {
	case "curl", "wget":
		f.read(in, c.value(uploadFlags...), false)
		for _, arg := range c.args {
			if address := urlAddress(arg); address != "" {
				addresses = append(addresses, address)
			} else if before, file, ok := strings.Cut(arg, "@"); ok && (before == "" || before == "-d" || strings.HasSuffix(before, "=")) {
				f.read(in, file, false)
			}
		}
		if socket := in.abs(c.value("--unix-socket")); socket != "" {
			addresses = []string{resolve(socket)}
		}
		if saved := savedFile(c); saved != "-" {
			f.write(in, saved, true)
		}
	case "scp", "rsync":
		if c.name == "rsync" {
			operands = c.operands("-e", "--rsh", "-f", "--filter", "--exclude", "--exclude-from", "--include")
		}
		for i, operand := range operands {
			if host, _, remote := strings.Cut(operand, ":"); remote && !strings.Contains(host, "/") {
				addresses = append(addresses, sshAddress(host, c.value("-P")))
			} else if i < len(operands)-1 {
				f.read(in, operand, c.takesWholeFolders())
			}
		}
	case "ssh", "sftp":
		if len(operands) > 0 {
			addresses = append(addresses, sshAddress(operands[0], c.value("-p", "-P")))
		}
	default:
		if len(operands) == 2 {
			addresses = append(addresses, net.JoinHostPort(operands[0], operands[1]))
		}
	}
	for _, address := range addresses {
		f.judge(in, event.Event{Kind: event.Connect, Address: address})
	}
}

// savedFile returns the file that curl or wget writes, if any.
func savedFile(c *command) string {
	letter, long := "o", "--output"
	if c.name == "wget" {
		letter, long = "O", "--output-document"
	}
	var remote string
	for i, arg := range c.args {
		switch {
		case strings.HasSuffix(arg, letter+"-") && isShortFlag(arg[:len(arg)-1], letter):
			return "-"
		case strings.HasSuffix(arg, letter) && isShortFlag(arg, letter) && i+1 < len(c.args):
			return c.args[i+1]
		case urlAddress(arg) != "" && (c.name == "wget" && c.value("-P") == "" || c.name == "curl" && c.hasFlag("O")):
			remote = base(arg)
		}
	}
	return cmp.Or(c.value(long), remote)
}

func urlAddress(text string) string {
	link, err := url.Parse(text)
	if err != nil || link.Host == "" || link.Scheme != "http" && link.Scheme != "https" {
		return ""
	}
	port := "80"
	if link.Scheme == "https" {
		port = "443"
	}
	return net.JoinHostPort(link.Hostname(), cmp.Or(link.Port(), port))
}

func sshAddress(login, port string) string {
	return net.JoinHostPort(login[strings.LastIndexByte(login, '@')+1:], cmp.Or(port, "22"))
}
