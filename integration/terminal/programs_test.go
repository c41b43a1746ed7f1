//go:build programs && linux

package terminal_test

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"agentaudit/integration/harness"
)

// Full-screen programs paint in as many steps as timing gives them, so these scenes compare what the
// user got done, and check what was shown on the way.
func TestFullScreenPrograms(t *testing.T) {
	compare(t, t.TempDir(), []scene{
		{"vim", func(s *shell) {
			s.unseen(func() {
				s.start("$W vim -u NONE -N -n note")
				s.expect("[New]")
				s.answer("ityped é\x1b:echo &lines*1000+&columns", "30400")
				s.press(ctrlZ)
				s.prompt(stoppedByTSTP)
				s.resize(unix.Winsize{Row: 40, Col: 300})
				s.foreground()
				s.expect("typed é")
				s.answer(":put =&lines*1000+&columns", "40300")
				s.press(":wq\r")
				s.prompt(0)
			})
			s.run("cat note", "typed é\r\n40300")
		}},
		{"less", func(s *shell) {
			s.run("seq -f 'line %g.' 1000 >long")
			for _, line := range []string{"$W less long", "cat long | $W less", "$W cat long | less"} {
				s.unseen(func() {
					s.start(line)
					s.expect("line 29.")
					s.press("G")
					s.expect("(END)")
					s.press("q")
					s.prompt(0)
				})
			}
		}},
		{"tmux", func(s *shell) {
			s.Write("~/.tmux.conf", "set -g assume-paste-time 0\n") // or a prefix key that comes quickly is taken for text
			s.unseen(func() {
				s.T.Cleanup(func() { s.Finish(s.Command("tmux", "-S", "socket", "kill-server")) })
				s.start("$W tmux -S socket new 'echo ready; read x; echo $x-shown; read y; ls socket >result; echo $y >>result'")
				s.expect("ready")
				s.answer("first", "first-shown")
				s.press("\x02d")
				s.prompt(0)
				// The server has outlived the command that started it.
				s.start("$W tmux -S socket attach")
				s.expect("first-shown")
				s.press("second\r")
				s.prompt(0)
			})
			s.run("cat result", "socket\r\nsecond")
		}},
		{"git with an editor and a pager", func(s *shell) {
			s.Write("~/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n[core]\neditor = vim -u NONE -N -n\npager = less\n")
			s.run("git init -q -b main; seq -f 'line %g.' 1000 >long; git add long")
			s.unseen(func() {
				s.start("$W git commit")
				s.expect("Please enter the commit message")
				s.press("iAdd lines\x1b:wq\r")
				s.prompt(0)
				s.start("$W git show")
				s.expect("line 5.")
				s.press("G")
				s.expect("(END)")
				s.press("q")
				s.prompt(0)
			})
			s.run("$W git --no-pager log --format=%s --shortstat", "Add lines", "1000 insertions")
		}},
	})
}

func TestTools(t *testing.T) {
	compare(t, compile(t, "probe", probeSource), []scene{
		{"ssh-agent", func(s *shell) {
			s.run("ssh-keygen -q -t ed25519 -N '' -C the-key -f key")
			s.run(`eval "$($W ssh-agent -a $PWD/agent)" >/dev/null; echo $SSH_AGENT_PID >pid`)
			defer s.kill(s.pidIn("pid"), unix.SIGTERM)
			s.run("$W ssh-add key; $W ssh-add -T key.pub && $W ssh-add -l | cut -d' ' -f3", "Identity added", "the-key")
		}},
		{"debugger", func(s *shell) {
			s.unseen(func() {
				s.start("$W gdb -q -nx -iex 'set debuginfod enabled off' -iex 'set style enabled off' --args probe lines")
				s.expect("(gdb) ")
				s.answer("break lines", "(gdb) ")
				s.answer("run", "Breakpoint 1, lines (fd=0, with_poll=0)")
				s.expect("(gdb) ")
				s.answer("continue", "ready\r\n")
				s.reply("typed")
				s.press(ctrlC)
				s.expect("Program received signal SIGINT")
				s.expect("(gdb) ")
				s.answer("continue", "Continuing.")
				s.answer("more", "read [more]")
				s.press(ctrlD)
				s.expect("exited normally")
				s.expect("(gdb) ")
				s.start("quit")
				s.prompt(0)
			})
		}},
		{"strace", func(s *shell) {
			s.run("$W strace -f -qq -o trace -e trace=mkdir,mkdirat,rmdir -e signal=none sh -c 'mkdir d; rmdir d'; grep -o '[a-z]*(.*' trace | tr -s ' '",
				`"d", 0777) = 0`)
		}},
		{"make -j", func(s *shell) {
			s.Write("Makefile", "all: $(addsuffix .out,$(shell seq 40))\n\t@cat *.out | wc -l\n%.out:\n\t@$(MAKE) -s one NAME=$@\none:\n\techo $(NAME) >$(NAME)\n")
			s.run("$W make -j8", "40")
			// The job server's descriptors must pass through the wrapper.
			s.Write("outer", "all:\n\t+@$W make -s\n")
			s.run("rm *.out; make -j4 -f outer", "40")
		}},
		{"npm install", func(s *shell) {
			s.Write("lib/package.json", `{"name":"lib","version":"1.0.0","scripts":{"postinstall":"echo 'module.exports=42' >index.js"}}`)
			s.Write("package.json", `{"name":"app","version":"1.0.0"}`)
			s.Write("~/.npmrc", "offline=true\naudit=false\nfund=false\nupdate-notifier=false\n")
			s.unseen(func() {
				s.run("mv lib package; tar czf lib.tgz package; $W npm install ./lib.tgz", "added 1 package")
			})
			s.run(`node -p 'require("lib")'; find node_modules -type f | sort`, "42")
		}},
		{"bubblewrap", func(s *shell) {
			s.run("$W bwrap --unshare-all --die-with-parent --ro-bind / / --dev /dev --proc /proc --tmpfs /mnt sh -c 'echo $$ >/mnt/f; cat /mnt/f; touch outside || :'",
				"2\r\n", "Read-only file system")
		}},
		{"headless Chromium", func(s *shell) {
			s.Write("page.html", "<body><script>document.body.textContent = 'answer ' + 6*7</script>")
			s.run("$W chromium --headless --disable-gpu --disable-background-networking --disable-component-update --no-first-run"+
				" --host-resolver-rules='MAP * ~NOTFOUND' --dump-dom file://$PWD/page.html 2>/dev/null", "answer 42")
		}},
	})
}

// The tests of Go's own packages lean on signals, process groups, descriptors and odd files.
func TestGoSuitesGiveTheSameResults(t *testing.T) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	harness.Check(t, err)
	// With an empty cache, a build may outlast a command's patience.
	shared, err := exec.Command("go", "env", "GOCACHE").Output()
	cache := strings.TrimSpace(string(shared))
	if err != nil || unix.Access(cache, unix.W_OK) != nil {
		cache = t.TempDir()
	}
	verdict := regexp.MustCompile(`(?m)^\s*--- \w+: \S+`)
	for _, pkg := range []string{"os", "os/exec", "os/signal", "syscall"} {
		t.Run(pkg, func(t *testing.T) {
			m := harness.New(t)
			m.Env = append(m.Env, "GOCACHE="+cache, "GOPROXY=off", "GOTOOLCHAIN=local", "GOFLAGS=-buildvcs=false")
			m.Write("~/.config/go/telemetry/mode", "off")
			m.Run("go", "test", "-c", "-o", "suite", pkg)
			results := func(wrapper string) []string {
				script := fmt.Sprintf("cd %s/src/%s && %s %s -test.short -test.v", strings.TrimSpace(string(root)), pkg, wrapper, m.Path("suite"))
				suite := exec.CommandContext(t.Context(), "sh", "-c", script) // on a busy machine it outlasts a command's patience
				suite.Env, suite.WaitDelay = m.Env, 10*time.Second
				found := verdict.FindAllString(m.Finish(suite).Stdout, -1)
				slices.Sort(found)
				return found
			}
			outside, inside := results(""), results("audit exec --")
			if len(outside) < 10 {
				t.Fatalf("too few tests ran: %q", outside)
			}
			if !slices.Equal(outside, inside) {
				t.Errorf("only outside: %q\nonly inside: %q", without(outside, inside), without(inside, outside))
			}
		})
	}
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(one string) bool { return slices.Contains(some, one) })
}
