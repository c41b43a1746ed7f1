//go:build linux

package terminal_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"agentaudit/integration/harness"
)

func TestInheritance(t *testing.T) {
	compare(t, compile(t, "probe", probeSource), []scene{
		{"exit-status", func(s *shell) {
			s.fail(42, "$W sh -c 'exit 42'")
			s.fail(255, "$W sh -c 'exit 255'")
			s.Write("plain", "")
			for name, status := range map[string]int{"no-such-program": 127, "./missing": 127, "./plain": 126, s.Tmp: 126} {
				s.unseen(func() { // bash and audit each put their own name first
					s.fail(status, "$W "+name+" 2>message")
					harness.Contains(s.T, s.Read("message"), name)
				})
			}
		}},
		{"argv-bytes", func(s *shell) {
			s.run(`$W sh -c 'tr "\0" "|" </proc/$$/cmdline' '' $'\xff\n' --help -- --quiet a,b ''`, "sh|-c|", "||\xff\r\n|--help|--|--quiet|a,b||")
			s.run(`$W sh -c 'echo $#' $(seq 100000)`, "99999")
		}},
		{"environment", func(s *shell) {
			const filter = " | grep -av -e ^AUDIT_ -e ^W="
			s.run("probe odd-environment $W env"+filter, "BYTES=\xff\xfe", "TWICE=1\r\nTWICE=2\r\nNO_VALUE\r\n=x")
			s.run("$W env"+filter, "/env\r\n")
		}},
		{"no-shebang", func(s *shell) {
			s.Write("script", "echo ran $0 $1")
			s.run("chmod +x script; $W ./script one", "ran ./script one")
		}},
		{"ignored-signals", func(s *shell) {
			const show = "$W grep -E 'Sig(Ign|Blk)' /proc/self/status"
			for _, signals := range []string{"HUP", "INT QUIT", "PIPE", "TERM USR1 CHLD TTOU 40"} {
				s.run("(trap '' "+signals+"; "+show+")", "SigIgn")
			}
			s.run("probe spawning "+show, "SigIgn")
			s.run("probe blocking "+show, "SigBlk:\t0000000000414200")
			s.run("(trap '' HUP; $W sh -c 'kill -HUP 0; echo lived')", "lived")
		}},
		{"file-descriptors", func(s *shell) {
			s.Write("file", "text\n")
			s.run("$W probe descriptors 3<file 4<&0 9>>log 300<file", "3 flags=0 tty=0", "4 flags=2 tty=1", "9 flags=2001", "300 flags")
			s.run("$W sh -c 'cat - $0 <&3; echo logged >&9' <(echo substituted) 3<file 9>log; cat log", "text\r\nsubstituted\r\nlogged")
			if output := s.run("$W probe descriptors <&- 2>&-"); !strings.HasPrefix(output, "1 flags") || strings.Contains(output, "\n2 flags") {
				s.T.Errorf("closed streams came back: %q", output)
			}
			s.run("$W sh -c 'echo one; echo two >&3; echo three >&2' 3>/dev/tty", "one\r\ntwo\r\nthree\r\n")
		}},
		{"umask-and-limits", func(s *shell) {
			s.run("(umask 137; ulimit -Sn 200; ulimit -Ss 4000; nice -n 3 $W sh -c 'umask; nice; cat /proc/self/limits')", "0137", " 200 ")
			s.run("(ulimit -Sf 0; $W sh -c 'ulimit -f')", "0\r\n")
		}},
		{"CPU time counts for the caller", func(s *shell) {
			const burn = `while read -a stat </proc/$$/stat; ((stat[13] < 30)); do for i in {1..5000}; do :; done; done`
			s.run(`($W bash -c '` + burn + `'; read -a stat </proc/$BASHPID/stat; ((stat[15] >= 30)))`)
		}},
	})
}

func TestTooFewDescriptorsAreNotTheCommandsFault(t *testing.T) {
	m := harness.New(t)
	m.Session("true") // or each session would wait for a recorder that it cannot start
	for limit := 10; limit < 20; limit++ {
		result := m.Finish(m.Command("sh", "-c", fmt.Sprintf("ulimit -n %d; exec audit exec -- echo ran", limit)))
		ran := result.Status == 0 && result.Stdout == "ran\n"
		if refused := result.Status == 125 && strings.Contains(result.Stderr, "too many open files"); !ran && !refused {
			t.Errorf("with %d descriptors: %+v", limit, result)
		}
	}
}

func TestSurvivors(t *testing.T) {
	compare(t, compile(t, "probe", probeSource), []scene{
		{"background-child", func(s *shell) {
			open := s.gate("gate")
			s.run("$W sh -c '(cat gate; echo lived on; echo $? >status) &'")
			s.run("echo keys", "keys")
			open()
			s.expect("lived on\r\n")
			harness.Contains(s.T, s.untilWritten("status"), "0")
		}},
		{"a survivor that never stops printing", func(s *shell) {
			s.unseen(func() {
				s.start("$W sh -c 'yes & echo $! >pid'; echo $? >status")
				harness.Contains(s.T, s.untilWritten("status"), "0")
				s.kill(s.pidIn("pid"), unix.SIGKILL)
			})
		}},
		{"capture-returns", func(s *shell) {
			open := s.gate("gate")
			s.run(`x=$($W sh -c 'setsid cat gate <&- >/dev/null 2>&1 7>&- & echo captured' 2>&1 7>&1); echo $x`, "captured")
			open()
		}},
		{"survivor-nohup", func(s *shell) {
			open := s.gate("gate")
			s.Write("job", "echo $$ >pid; cat gate; mkdir made; ls -d made >result")
			s.run("$W sh -c 'nohup sh job >/dev/null 2>&1 &'")
			pid := s.pidIn("pid")
			harness.Check(s.T, s.master.Close())
			s.untilGone(s.pid)
			open()
			harness.Contains(s.T, s.untilWritten("result"), "made")
			s.untilGone(pid)
			if s.wrapped {
				harness.Until(s.T, "the survivor's work is recorded", func() bool { return s.Try("blame", "made").Status == 0 })
				harness.Contains(s.T, strings.ToLower(s.Audit("show")), "survivor")
			}
		}},
	})
}

func TestSystemCalls(t *testing.T) {
	compare(t, compile(t, "kernel", kernelSource), []scene{
		{"zombies", func(s *shell) { s.run("kernel reaping $W kernel orphans", "wait: No child processes") }},
		{"no-spurious-eintr", func(s *shell) { s.run("$W kernel timer", "done") }},
		{"real-eintr", func(s *shell) {
			s.run("$W kernel interrupt", "open: Interrupted system call", "read: Interrupted system call")
			s.run("$W kernel restart", "open: ok", "read: ok")
		}},
		{"many-threads", func(s *shell) { s.run("$W kernel threads", "done") }},
		{"non-dumpable", func(s *shell) { s.run("$W kernel non-dumpable", "started", "dumpable: 0") }},
		{"syscalls-32-bit", func(s *shell) { s.run("$W kernel 32-bit", "done") }},
		{"io-uring", func(s *shell) { s.run("$W kernel io-uring", "done") }},
		{"namespaces", func(s *shell) {
			s.run(`$W unshare -Urmpf --mount-proc sh -c 'mount -t tmpfs none "$TMPDIR"; echo $$ >"$TMPDIR/f"; cat "$TMPDIR/f"'`, "1\r\n")
		}},
		{"nested", func(s *shell) {
			s.start("$W $W sh -c 'echo ready; read x; echo got $x; exit 9'")
			s.expect("ready\r\n")
			s.answer("typed", "got typed\r\n")
			s.prompt(9)
			s.run("echo piped | $W $W cat", "piped")
		}},
	})
}

func TestChangingTheBinaryBreaksNoSession(t *testing.T) {
	for name, change := range map[string]string{"replaced": "cp audit new; mv new audit", "removed": "rm audit"} {
		t.Run(name, func(t *testing.T) {
			s := newShell(t, t.TempDir(), "./audit exec --quiet --")
			s.run("cp " + harness.Program("audit") + " audit")
			s.start("$W sh -c 'echo ready; read x; touch after; echo got $x; read x'")
			s.expect("ready\r\n")
			running := func() bool { return s.Try("daemon", "status").Status == 0 }
			harness.Until(t, "the session has started a recorder", running)
			s.press(ctrlZ)
			s.prompt(stoppedByTSTP)
			s.run(change)
			s.Audit("daemon", "stop")
			s.foreground()
			s.answer("line", "got line\r\n")
			harness.Until(t, "the session has started another", running)
			s.press("\r")
			if rest := s.prompt(0); rest != "\r\n" {
				t.Errorf("the session complained: %q", rest)
			}
			s.Audit("blame", "after")
			s.Audit("verify")
		})
	}
}
