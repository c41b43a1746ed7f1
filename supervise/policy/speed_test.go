package policy

import (
	"fmt"
	"strings"
	"testing"

	"agentaudit/chain"
	"agentaudit/supervise/event"
)

func BenchmarkNew(b *testing.B) {
	w := newWorld(b, "~/.aws/credentials", "~/.npmrc", "~/.ssh/id_rsa", "~/.ssh/id_rsa.pub", "~/.local/state/audit/signing.key")
	for b.Loop() {
		w.policy().WatchesRead("ld.so.cache", event.FileID{}) // waits for what New leaves running
	}
}

func BenchmarkLongestCommandLine(b *testing.B) {
	w := newWorld(b)
	p := w.policy()
	for _, unit := range []string{"rm ~/a;", "a|", "$(", "(", "a ", "env ", "curl x|sh;"} {
		call := &event.Call{Command: strings.Repeat(unit, longestScript/len(unit)-1) + "a", Cwd: w.Project}
		b.Run(unit, func(b *testing.B) {
			for b.Loop() {
				p.Call(call, &CallState{})
			}
		})
	}
}

func BenchmarkWatchesRead(b *testing.B) {
	p := newWorld(b).policy()
	for b.Loop() {
		p.WatchesRead("server_test.go", event.FileID{Dev: 1, Inode: 2})
	}
}

func BenchmarkEvent(b *testing.B) {
	w := newWorld(b)
	p, by, state := w.policy(), w.process("go build ./..."), &CallState{}
	events := map[string]*event.Event{"exec": {Kind: event.Exec, Process: by, Program: w.process("compile -o a.o -p main a.go b.go").Program}}
	for _, op := range []chain.FileOp{"create", "modify", "delete"} {
		for name, path := range map[string]string{"project": "src/net/http/server.go", "hidden": "node_modules/.pnpm/a/index.js", "cache": "~/.cache/go-build/ab/abcdef-d"} {
			events[fmt.Sprint(op, " in ", name)] = w.event(by, op, path)
		}
	}
	for name, ev := range events {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				p.Event(ev, state)
			}
		})
	}
}
