package trace

import (
	"maps"
	"os"
	"strings"

	"agentaudit/chain"
	"agentaudit/supervise/event"
)

// recentBinds is for how many binds an abstract name is kept though no socket is seen to have it:
// it is noted before the kernel makes the call.
const recentBinds = 1024

// noteBound takes a unix socket's name for the tree's own, unless the bind is about to fail because
// another program has it.
func (t *Tracer) noteBound(name string) {
	if !t.options.Offline {
		return
	}
	var taken map[string]bool
	if strings.HasPrefix(name, "@") {
		if taken = abstractNames(); taken[asListed(name)] {
			return
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.binds++
	t.bound[name] = t.binds
	// An abstract name goes with its socket, and no watched call tells of that.
	if taken != nil && t.binds >= t.sweptBinds+recentBinds {
		maps.DeleteFunc(t.bound, func(name string, bind int) bool {
			return bind <= t.sweptBinds && strings.HasPrefix(name, "@") && !taken[asListed(name)]
		})
		t.sweptBinds = t.binds
	}
}

// abstractNames returns those in use in our network namespace, each [asListed].
func abstractNames() map[string]bool {
	table, _ := os.ReadFile("/proc/net/unix")
	names := map[string]bool{}
	for line := range strings.SplitSeq(string(table), "\n") {
		if _, name, found := strings.Cut(line, " @"); found {
			names[asListed("@"+name)] = true
		}
	}
	return names
}

// asListed writes zero bytes as /proc does, and drops those that pad the name.
func asListed(name string) string {
	return strings.TrimRight(strings.ReplaceAll(name, "\x00", "@"), "@")
}

// followName keeps bound true as socket files move and go. The lock is held.
func (t *Tracer) followName(ev *event.Event) {
	switch ev.Op {
	case chain.OpDelete:
		delete(t.bound, ev.Path)
	case chain.OpRename, chain.OpLink, chain.OpExchange:
		bind := t.bound[ev.From]
		if ev.Op != chain.OpLink {
			delete(t.bound, ev.From)
		}
		if delete(t.bound, ev.Path); bind != 0 && ev.Op != chain.OpExchange {
			t.bound[ev.Path] = bind
		}
	}
}

func (t *Tracer) isBound(name string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.bound[name] != 0
}
