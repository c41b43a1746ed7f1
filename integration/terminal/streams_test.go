//go:build linux

package terminal_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"agentaudit/integration/harness"
)

func randomBytes(n int) string {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

func TestOutput(t *testing.T) {
	compare(t, compile(t, "probe", probeSource), []scene{
		{"trailing-output", func(s *shell) { s.run("$W seq 100000; echo after", "99999\r\n100000\r\nafter") }},
		{"quiet-exit", func(s *shell) {
			s.run("$W true")
			open := s.gate("gate")
			s.start("$W sh -c 'exec <&- >&- 2>&-; read x <gate; exit 7'")
			open()
			s.prompt(7)
		}},
		{"binary-output", func(s *shell) {
			open := s.gate("gate")
			s.Write("data", randomBytes(100000))
			s.start(`$W sh -c 'cat data; printf "half\342\202"; read x <gate; printf "\254"'`)
			s.expect("half\xe2\x82")
			open()
			s.expect("\xac")
			s.prompt(0)
		}},
		{"window-size", func(s *shell) {
			s.start("$W probe size")
			s.expect("size 30 400 3200 480\r\n")
			s.resize(unix.Winsize{Row: 50, Col: 300, Xpixel: 7, Ypixel: 9})
			s.expect("size 50 300 7 9\r\n")
			s.resize(unix.Winsize{Row: 50, Col: 300, Xpixel: 8, Ypixel: 9})
			s.expect("size 50 300 8 9\r\n")
			s.press("\r")
			s.prompt(0)
		}},
		{"window-size in a pipeline", func(s *shell) {
			s.start("$W probe size | cat")
			s.expect("size 30 400 3200 480\r\n")
			s.resize(unix.Winsize{Row: 50, Col: 300})
			s.expect("size 50 300 0 0\r\n")
			s.press("\r")
			s.prompt(0)
		}},
		{"terminal-modes", func(s *shell) {
			s.run("stty erase ^H intr ^X -ixon iutf8 -echoctl tostop")
			// Within one command line, bash does not set the modes itself.
			for _, command := range []string{"$W true", "sh -c \"$W sh -c 'kill -9 \\$\\$'; :\" 2>/dev/null"} {
				modes := strings.Fields(s.run("stty -g; $W stty -g; " + command + "; stty -g"))
				if len(modes) != 3 || modes[0] != modes[1] || modes[0] != modes[2] {
					s.T.Errorf("modes before, inside and after %s: %q", command, modes)
				}
			}
			s.run("probe descriptors", "0 flags=2 tty=1")
		}},
		{"two at once in one script", func(s *shell) {
			first, second := s.gate("first"), s.gate("second")
			s.Write("script", `stty -g
				$W sh -c 'echo >one; cat first' </dev/tty & until [ -e one ]; do sleep 0.01; done; one=$!
				$W sh -c 'echo >two; cat second' </dev/tty & wait $one; echo >three; wait
				stty -g`)
			s.start("sh script")
			s.untilWritten("two")
			first()
			s.untilWritten("three")
			second()
			if modes := strings.Fields(s.prompt(0)); len(modes) != 2 || modes[0] != modes[1] {
				s.T.Errorf("modes before and after: %q", modes)
			}
		}},
		{"modes that the command leaves", func(s *shell) { s.run("$W stty kill ^A rows 55; stty -a", "kill = ^A", "rows 55") }},
		{"redirected-output", func(s *shell) {
			for _, redirect := range []string{">out 2>err", "2>err", ">out"} {
				s.start("rm -f out err; $W sh -c 'echo ready >/dev/tty; read x; echo out $x; echo err $x >&2' " + redirect)
				s.expect("ready\r\n")
				s.press("typed\r")
				s.prompt(0)
				s.run("od -c out err 2>&1 | cat", `d  \n`)
			}
		}},
		{"broken-pipe", func(s *shell) { s.run("$W yes | head -1; echo ${PIPESTATUS[@]}", "y\r\n141 0") }},
		{"a closed stdout ends the pipe", func(s *shell) {
			open := s.gate("gate")
			s.start("$W sh -c 'exec >&-; read x <gate; :' | { cat; echo end; }")
			s.expect("end\r\n")
			open()
			s.prompt(0)
		}},
	})
}

func TestAKilledCommandsModesAreUndone(t *testing.T) {
	s := newShell(t, t.TempDir(), "audit exec --quiet --")
	s.Write("script", "stty -g; $W sh -c 'stty raw -echo; kill -9 $$'; stty -g") // bash would restore them itself
	if modes := strings.Fields(s.run("sh script")); modes[0] != modes[len(modes)-1] {
		t.Errorf("modes before and after: %q", modes)
	}
}

func TestTheClosingLine(t *testing.T) {
	s := newShell(t, t.TempDir(), "audit exec --")
	s.run("$W true", "1 program", "0 warnings")
	s.run("AUDIT_QUIET=FALSE $W true", "0 warnings")
	harness.Lacks(t, s.run("AUDIT_QUIET=1 $W true; audit exec --quiet -- true"), "warnings")
}

func TestInput(t *testing.T) {
	compare(t, compile(t, "probe", probeSource), []scene{
		{"large-paste", func(s *shell) {
			paste := randomBytes(512 << 10)
			s.start("$W probe echo 524288")
			s.expect("ready")
			s.press(paste)
			s.expect(paste)
			s.prompt(0)
		}},
		{"line editing", func(s *shell) {
			s.start("$W probe lines")
			s.expect("ready\r\n")
			s.answer("wrong\x15rigg\x7fht\x16"+ctrlC, "read [right\x03]\r\n")
			s.press(ctrlD)
			s.prompt(0)
		}},
		{"typeahead-before", func(s *shell) {
			open := s.gate("gate")
			s.start("echo waiting; read <gate; $W probe lines")
			s.expect("waiting\r\n")
			s.press("a line\rand a hal")
			s.expect("and a hal")
			open()
			s.expect("read [a line]\r\n")
			s.answer("\x7f\x7falf", "read [and a half]\r\n")
			s.press(ctrlD)
			s.prompt(0)
		}},
		{"typeahead-before with Ctrl-D", func(s *shell) {
			open := s.gate("gate")
			s.start("echo waiting; read <gate; $W probe lines")
			s.expect("waiting\r\n")
			s.press("one\rtwo" + ctrlD + ctrlD + "x\x7f")
			s.expect("x\b \b")
			open()
			harness.Contains(s.T, s.prompt(0), "read [one]\r\nread [two]\r\nread []")
		}},
		{"typeahead-after", func(s *shell) { typeaheadAfter(s, "") }},
		{"typeahead-after without TIOCSTI", func(s *shell) { typeaheadAfter(s, "probe no-tiocsti ") }},
		{"a pasted script", func(s *shell) {
			for _, prefix := range []string{"", "probe no-tiocsti "} {
				open := s.gate("gate" + prefix)
				s.start("echo waiting; read <'gate" + prefix + "'; " + prefix + "$W true")
				s.expect("waiting\r\n")
				s.press("echo $((6*7))\r")
				s.expect("\r\n")
				open()
				s.prompt(0)
				harness.Contains(s.T, s.prompt(0), "42")
			}
		}},
		{"piped-stdin", func(s *shell) {
			s.Write("data", randomBytes(300000))
			s.run("cat data | $W cmp - data && : | $W wc -c", "0")
		}},
		{"dev-tty", func(s *shell) {
			s.Write("ask", `exec 3<>/dev/tty; stty -echo <&3; printf 'Password: ' >&3; read p <&3; stty echo <&3; echo "$p/$(cat)"`)
			for _, line := range []string{"echo data | $W sh ask", "echo data | $W sh ask 2>&1 | cat"} {
				s.start(line)
				s.expect("Password: ")
				s.press("sesame\r")
				if output := s.prompt(0); output != "sesame/data\r\n" {
					s.T.Errorf("%s: %q", line, output)
				}
			}
		}},
		{"pipeline-neighbour", func(s *shell) {
			s.Write("pager", "read first; exec </dev/tty; stty -g; probe echo 4")
			s.start("$W sh -c 'echo first; exec yes' | sh pager")
			s.expect("ready")
			s.press("keys")
			s.expect("keys")
			s.prompt(0)
		}},
	})
}

// typeaheadAfter types a line and a half at a command that never reads. Where the kernel lets nobody
// put keys back, they are lost as a whole, and those typed afterwards arrive.
func typeaheadAfter(s *shell, prefix string) {
	possible := strings.Contains(s.run(prefix+"probe can-return-keys; echo is $?"), "is 0")
	open := s.gate("gate")
	s.start(prefix + "$W sh -c 'echo busy; read x <gate; :'")
	s.expect("busy\r\n")
	s.press("echo $((6*7))\recho ha")
	s.expect("echo ha")
	open()
	s.prompt(0)
	kept := s.kept
	if possible || !s.wrapped {
		harness.Contains(s.T, s.prompt(0), "42")
		s.expect("echo ha")
		s.answer("lf", "\nhalf\r\n")
	} else if output := s.run("echo next"); output != "next\r\n" || strings.Contains(s.kept, "42") {
		s.T.Errorf("a part of the keys came back: %q", s.kept)
	}
	if !possible {
		s.kept = kept
	}
}
