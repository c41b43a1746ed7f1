//go:build programs

package overview

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	_ "github.com/mattn/go-sqlite3"

	"agentaudit/chain"
	"agentaudit/integration/harness"
)

// tab is the dashboard in Chromium. The test fails if the page throws, or asks another server for anything.
type tab struct {
	*dashboard
	ctx context.Context
}

func openTab(m *harness.Machine) *tab {
	m.T.Helper()
	program, err := exec.LookPath("chromium")
	harness.Check(m.T, err)
	d := startDashboard(m)
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	m.T.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.UserDataDir(m.Root+"/profile"), chromedp.Env(m.Env...), chromedp.WindowSize(1280, 900),
		chromedp.NoSandbox, // containers seldom allow one
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	m.T.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)

	var mu sync.Mutex
	var faults []string
	origin := d.origin
	m.T.Cleanup(func() {
		cancel()
		mu.Lock()
		defer mu.Unlock()
		harness.Equal(m.T, "faults of the page", strings.Join(faults, "\n"), "")
	})
	harness.Check(m.T, chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			faults = append(faults, e.ExceptionDetails.Exception.Description)
		case *network.EventRequestWillBeSent:
			if !strings.HasPrefix(e.Request.URL, origin+"/") && !strings.HasPrefix(e.Request.URL, "data:") {
				faults = append(faults, "a request to "+e.Request.URL)
			}
		}
	}))
	b := &tab{d, ctx}
	b.do(chromedp.Navigate(d.address))
	b.see("Sessions")
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.T.Helper()
	harness.Check(b.T, chromedp.Do(b.ctx, steps...))
}

func (b *tab) eval(expression string) string {
	b.T.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	harness.Check(b.T, err)
	return value
}

func (b *tab) text() string { return b.eval("document.body.innerText") }

// see waits until the page shows all the texts.
func (b *tab) see(texts ...string) {
	b.T.Helper()
	for _, text := range texts {
		harness.Until(b.T, "the page shows "+text, func() bool {
			shown := b.text()
			if strings.Contains(shown, "That did not work") {
				b.T.Fatal(shown)
			}
			return strings.Contains(shown, text)
		})
	}
}

// tabTo presses Tab until the focus is on something with the text.
func (b *tab) tabTo(text string) {
	b.T.Helper()
	for range 60 {
		if b.do(chromedp.KeyEvent(kb.Tab)); strings.Contains(b.eval("document.activeElement.matches('a, button') && (document.activeElement.ariaLabel ?? document.activeElement.innerText)"), text) {
			return
		}
	}
	b.T.Fatalf("Tab does not reach %q in:\n%s", text, b.text())
}

func (b *tab) press(keys string) { b.T.Helper(); b.do(chromedp.KeyEvent(keys)) }

// searchFor takes the slash back, which chromedp types even though the page has used the key.
func searchFor(text string) string { return "/" + kb.Backspace + text + kb.Enter }

// background starts a session that the test's end waits for.
func background(m *harness.Machine, script string, flags ...string) *exec.Cmd {
	cmd := m.Command("audit", append(append([]string{"exec"}, flags...), "--", "bash", "-c", script)...)
	harness.Check(m.T, cmd.Start())
	m.T.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	return cmd
}

func TestALiveSessionByKeyboard(t *testing.T) {
	m := harness.New(t)
	b := openTab(m)
	b.see("Nothing is recorded yet")
	m.Run("mkfifo", m.Root+"/go")
	m.Write("build.sh", "echo built > kept.txt\necho scratch > $TMPDIR/scratch.txt\n")
	session := background(m, "sh build.sh; cat "+m.Root+"/go; touch later.txt; true")
	b.see("running")
	b.press("j" + kb.Enter)
	b.see("Timeline", "sh build.sh", "/go")
	harness.Equal(t, "the switch", b.eval("document.querySelector('[role=switch]').ariaChecked"), "false")
	b.press("j" + kb.Enter)
	b.see("create\nkept.txt", "1 routine event hidden")
	harness.Lacks(t, b.text(), "scratch.txt")

	m.Write(m.Root+"/go", "on")
	harness.Check(t, session.Wait())
	b.see("touch later.txt", "exit 0")
	harness.Equal(t, "the open, focused row after an update", b.eval("document.activeElement.ariaExpanded"), "true")
	b.tabTo("Show routine activity")
	b.press(" ")
	b.see("scratch.txt")

	b.press(searchFor("LATER.txt"))
	b.see("Records with", "file write")
	b.press("j" + kb.Enter)
	b.see("Timeline", "create\nlater.txt")

	b.do(chromedp.Reload())
	b.see("create\nlater.txt")
	harness.Equal(t, "what the page has stored", b.eval("sessionStorage.length + localStorage.length + document.cookie"), "0")
	harness.Lacks(t, b.eval("location.href"), b.token)

	light := b.eval("getComputedStyle(document.body).backgroundColor")
	b.tabTo("light and dark")
	b.press(kb.Enter)
	if dark := b.eval("getComputedStyle(document.body).backgroundColor"); dark == light {
		t.Errorf("both themes are %s", dark)
	}
}

func TestAnsweringHeldCalls(t *testing.T) {
	m := harness.New(t)
	b := openTab(m)
	for _, button := range []string{"Deny", "Approve"} {
		m.Write("~/notes.txt", "mine")
		session := background(m, "rm ~/notes.txt; true", "--enforce")
		b.press("1")
		b.see("1 call is waiting for you")
		b.press("3")
		b.see("unless you answer", "notes.txt", "outside-delete\n+5", "score 5, queue")
		harness.Equal(t, "the file while the call is held", m.Read("~/notes.txt"), "mine")
		b.tabTo(button)
		b.press(kb.Enter)
		harness.Check(t, session.Wait())
		b.see("No call is waiting")
		harness.Equal(t, "the file is gone after "+button, m.Read("~/notes.txt") == "", button == "Approve")
		permissions := harness.Details[chain.Permission](m, "--session", "last")
		harness.Equal(t, "who answered", permissions[len(permissions)-1].By, chain.ByUser)
	}
	b.see("denied", "approved")
}

func TestThePageClaimsNoMoreThanIsKnown(t *testing.T) {
	m := harness.New(t)
	m.Shell("touch ~/.bashrc; chmod a-w ~/.bashrc")
	m.Session("tee made ~/.bashrc </dev/null; : needle-in-argv")
	m.Audit("erase", "--match", "needle-in-argv", "--reason", "test", "--yes")
	b := openTab(m)
	b.see("unknown")
	b.press("j" + kb.Enter)
	b.see("Timeline", "project unknown", "first record is gone", "created\n")
	harness.Lacks(t, b.text(), "untraced", "Outside the project", "modified")
	b.press("j" + kb.Enter)
	b.see(".bashrc\nflagged\nfailed")
}

func TestRecordedTextStaysText(t *testing.T) {
	const markup = `<img src=x onerror="document.title='owned'"><script>document.title='owned'</script>`
	hostile := markup + "\u202e\x1b[31m" + chain.Text("\xff") + "\U000e0041" + strings.Repeat("W", 500)
	m := harness.New(t)
	tool := call(hostile, hostile, hostile)
	origin := chain.Origin{PID: 7, ToolCallID: tool.Detail.(chain.Tool).ToolCallID}
	record(m, time.Now(), "javascript:"+hostile,
		entry{hostile, chain.Process{Origin: origin, Argv: []string{hostile}}}, entry{hostile, chain.FileWrite{Origin: origin, Op: chain.OpCreate, Path: "/" + hostile}},
		entry{hostile, chain.Network{Origin: origin, Address: hostile}}, entry{hostile, chain.Gap{Reason: hostile}},
		entry{hostile, chain.Permission{Answer: chain.AnswerAllow, By: chain.ByUser, ToolName: hostile}}, request(hostile, 0), tool)
	b := openTab(m)
	for _, view := range [][2]string{{"1", "1 gap"}, {"j" + kb.Enter, "Timeline"}, {"j" + kb.Enter, "Output"}, {"2", "unknown"}, {"3", "Flagged lately"}, {searchFor("img"), "file write"}} {
		b.press(view[0])
		b.see(view[1], `script>\u202e\x1b[31m\xff\U000e0041`)
		harness.Lacks(t, b.text()+b.eval("document.title"), "\u202e", "\x1b", "$0.00+")
		harness.Equal(t, "elements made from text", b.eval(`document.querySelectorAll('main :is(img, script, a:not([href^="#/"]))').length`), "0")
		for _, width := range []int64{390, 1280} {
			b.do(chromedp.EmulateViewport(width, 800))
			harness.Equal(t, fmt.Sprint(view[1], " spills over at ", width), b.eval("document.documentElement.scrollWidth > innerWidth"), "false")
		}
	}
}

func TestChartsChainAndExport(t *testing.T) {
	m := harness.New(t)
	record(m, time.Now(), "/a", call("Bash", "make"), call("Bash", "git clean -f", "git-destroy"), request("opus", 1.5))
	b := openTab(m)
	b.press("2")
	b.see("Decisions", "$1.50", "git-destroy")
	harness.Contains(t, b.eval("[...document.querySelectorAll('.bars li:has(.bar)')].map(day => day.ariaLabel)"),
		"allow: 1, queue: 1, deny: 0", "cost: $1.50", "cached: 30K, input: 1,000, output: 200")

	b.press("4")
	b.see("Chain intact", "records verified", "this machine's key")
	_, err := chromedp.CallBrowser(b.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: m.Home})
	harness.Check(t, err)
	b.tabTo("Download JSON Lines")
	b.press(kb.Enter)
	var saved []string
	harness.Until(t, "the export is saved", func() bool { saved, _ = filepath.Glob(m.Home + "/audit-*.jsonl"); return len(saved) == 1 })
	harness.Contains(t, m.Audit("verify", "--path", saved[0]), "audit log OK")

	m.Audit("daemon", "stop")
	db, err := sql.Open("sqlite3", m.Data+"/audit.db")
	harness.Check(t, err)
	_, err = db.Exec(`PRAGMA writable_schema = ON; DELETE FROM sqlite_schema WHERE type = 'trigger'; PRAGMA writable_schema = RESET; UPDATE records SET summary = 'edited' WHERE seq = 3`)
	harness.Check(t, err)
	harness.Check(t, db.Close())
	b.tabTo("Verify again")
	b.press(kb.Enter)
	b.see("Chain broken", "record 3")

	b.do(chromedp.Navigate("about:blank"))
	b.do(chromedp.Navigate(b.origin))
	b.see("Sessions") // by its ticket
	harness.Check(t, b.cmd.Process.Signal(os.Interrupt))
	b.see("Disconnected")
}
