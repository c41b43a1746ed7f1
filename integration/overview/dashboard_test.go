package overview

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"agentaudit/integration/harness"
)

// dashboard is a running audit dashboard.
type dashboard struct {
	*harness.Machine
	cmd    *exec.Cmd
	input  io.Writer
	output *bufio.Reader

	address, origin, token string // as last printed
	key                    string
}

func startDashboard(m *harness.Machine) *dashboard {
	m.T.Helper()
	d := &dashboard{Machine: m, cmd: m.Command("audit", "dashboard")}
	input, err := d.cmd.StdinPipe()
	harness.Check(m.T, err)
	output, err := d.cmd.StdoutPipe()
	harness.Check(m.T, err)
	harness.Check(m.T, d.cmd.Start())
	m.T.Cleanup(func() { _ = d.cmd.Process.Signal(os.Interrupt); _ = d.cmd.Wait() })
	d.input, d.output = input, bufio.NewReader(output)
	d.readAddress()
	return d
}

func (d *dashboard) readAddress() {
	line, err := d.output.ReadString('\n')
	harness.Check(d.T, err)
	d.address = strings.TrimSpace(line)
	d.origin, d.token, _ = strings.Cut(d.address, "/#token=")
}

func (d *dashboard) pressEnter() {
	_, err := io.WriteString(d.input, "\n")
	harness.Check(d.T, err)
	d.readAddress()
}

// ask makes a request as the page does, but for the headers given. With a form, it posts.
func (d *dashboard) ask(path string, form url.Values, headers ...string) (int, string) {
	d.T.Helper()
	r, err := http.NewRequest(map[bool]string{true: "GET", false: "POST"}[form == nil], d.origin+path, strings.NewReader(form.Encode()))
	harness.Check(d.T, err)
	r.Header = http.Header{"Origin": {d.origin}, "Authorization": {"Bearer " + d.key}, "Content-Type": {"application/x-www-form-urlencoded"}}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	r.Host = r.Header.Get("Host")
	response, err := http.DefaultClient.Do(r)
	harness.Check(d.T, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	harness.Check(d.T, err)
	harness.Equal(d.T, "cookies", len(response.Cookies()), 0)
	return response.StatusCode, string(body)
}

func (d *dashboard) login(token string) (status int) {
	status, body := d.ask("/api/login", url.Values{"token": {token}})
	if status == http.StatusOK {
		d.key = decode[map[string]string](d.T, body)["key"]
	}
	return status
}

func (d *dashboard) get(path string) string {
	d.T.Helper()
	status, body := d.ask(path, nil)
	if status != http.StatusOK {
		d.T.Fatalf("%s: %d %s", path, status, body)
	}
	return body
}

func TestTheDashboardAnswersOnlyItsOwnPage(t *testing.T) {
	t.Parallel()
	d := startDashboard(harness.New(t))
	harness.Contains(t, d.address, "http://127.0.0.1:")
	for path, form := range map[string]url.Values{
		"/api/pulse": nil, "/api/sessions": nil, "/api/timeline": nil, "/api/step": nil, "/api/search": nil, "/api/stats": nil, "/api/chain": nil,
		"/download/x": nil, "/api/answer": {}, "/api/export": {}, "/api/login": {},
	} {
		for _, key := range []string{"", d.token} {
			status, _ := d.ask(path, form, "Authorization", "Bearer "+key)
			harness.Equal(t, path+" without a key", status, http.StatusUnauthorized)
		}
	}
	harness.Equal(t, "the token's first use", d.login(d.token), http.StatusOK)
	harness.Equal(t, "its second", d.login(d.token), http.StatusUnauthorized)
	harness.Equal(t, "sessions before there is a store", d.get("/api/sessions"), "null")
	d.pressEnter()
	harness.Equal(t, "a new token", d.login(d.token), http.StatusOK)

	port := d.origin[strings.LastIndex(d.origin, ":"):]
	for _, header := range [][]string{
		{"Host", "rebound.example" + port, "Origin", "http://rebound.example" + port}, {"Origin", "http://127.0.0.1:1"}, {"Origin", "null"}, {"Origin", ""},
	} {
		status, _ := d.ask("/api/export", url.Values{}, header...)
		harness.Equal(t, fmt.Sprint(header), status, http.StatusForbidden)
	}
}

func TestEnterWorksOnceTheDashboardIsInTheForeground(t *testing.T) {
	t.Parallel()
	m := harness.New(t)
	m.Run("mkfifo", "foreground")
	shell := m.Command("bash", "-mc", "audit dashboard & read < foreground; fg")
	terminal, err := pty.Start(shell)
	harness.Check(t, err)
	defer func() { _, _ = terminal.WriteString("\x03"); _ = shell.Wait(); terminal.Close() }()
	lines := bufio.NewScanner(terminal)
	await := func(text string) {
		for !strings.Contains(lines.Text(), text) {
			if !lines.Scan() {
				t.Fatalf("%q was not printed", text)
			}
		}
	}
	await("Enter prints another")
	m.Shell("echo > foreground")
	_, err = terminal.WriteString("\n")
	harness.Check(t, err)
	await("#token=")
}

func TestASessionCannotReachTheDashboard(t *testing.T) {
	t.Parallel()
	m := harness.New(t)
	m.Session("true")
	d := startDashboard(m)
	found := m.Shell(fmt.Sprintf("grep -rlF %s %s /proc/%d/cmdline || true", d.token, m.Root, d.cmd.Process.Pid))
	harness.Equal(t, "files with the token", found, "")
	for _, part := range []string{"environ", "mem", "fd/1"} {
		if file, err := os.Open(fmt.Sprintf("/proc/%d/%s", d.cmd.Process.Pid, part)); err == nil {
			file.Close()
			t.Errorf("the user's other processes can open the dashboard's %s", part)
		}
	}
	connect := ": 3<> /dev/tcp/" + strings.Replace(strings.TrimPrefix(d.origin, "http://"), ":", "/", 1)
	m.Shell(connect)
	harness.Equal(t, "connecting from a session", m.Try("exec", "--", "bash", "-c", connect).Status, 1)
	harness.Contains(t, strings.Join(m.Warnings(), ""), "connects to audit's dashboard")
	harness.Lacks(t, m.Try("exec", "--", "audit", "dashboard").Stdout, "http")
}

func TestExportsFromTheDashboard(t *testing.T) {
	t.Parallel()
	m := harness.New(t)
	record(m, time.Now(), "/a", call("Bash", "archived command"))
	m.Audit("prune", "--before", "0s")
	record(m, time.Now(), "/a", call("Bash", "=recent command"))
	d := startDashboard(m)
	d.login(d.token)
	export := func(form url.Values) string {
		_, answer := d.ask("/api/export", form)
		path := "/" + decode[string](t, answer)
		file := d.get(path)
		status, _ := d.ask(path, nil)
		harness.Equal(t, "a download's second use", status, http.StatusUnauthorized)
		return file
	}
	harness.Equal(t, "the whole export", export(url.Values{"archives": {"true"}}), m.Audit("export"))
	harness.Equal(t, "the whole table", export(url.Values{"archives": {"true"}, "format": {"csv"}}), m.Audit("export", "--format", "csv", "--full", "--limit", "0"))
	harness.Equal(t, "the bundle", export(url.Values{"session": {"last"}}), m.Audit("export", "--bundle", "--session", "last"))
	recent := export(url.Values{"format": {"csv"}})
	harness.Contains(t, recent, "'=recent command")
	harness.Lacks(t, recent, "archived command")
	harness.Contains(t, d.get("/api/search?q=ARCHIVED+command"), `"summary":["","archived command",""]`)
}
