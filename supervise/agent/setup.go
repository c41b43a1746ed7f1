package agent

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// hookSeconds is the time that an agent must allow a hook: more than the longest wait for approval.
const hookSeconds = 330

// prepare sets the agent up. One that cannot be set up still runs.
func (r *run) prepare() {
	if r.profile == nil || r.line.passive {
		return
	}
	// Whatever befalls the hook, even a missing binary, must not read as the status that blocks a tool.
	r.hookLine = quoteAll(r.hookArgv()) + " 2>/dev/null || :"
	asTyped := r.launch
	r.Argv, r.Env = slices.Clone(r.Argv), slices.Clone(r.Env)
	r.adapter = r.profile.adapter(r)
	err := fmt.Errorf("with %s its tools run in another process", r.line.remote)
	if r.line.remote == "" {
		err = r.adapter.setUp()
	}
	if r.expected = err == nil; !r.expected {
		r.launch = asTyped
		r.fallBack(err.Error())
	}
}

func (r *run) hookArgv() []string {
	return []string{r.tracker.config.Self, "hook", "--socket", r.tracker.listener.Address}
}

func (r *run) getenv(name string) string {
	for _, entry := range slices.Backward(r.Env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

func (r *run) setenv(name, value string) {
	r.Env = slices.DeleteFunc(r.Env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
	r.Env = append(r.Env, name+"="+value)
}

// addFlags puts flags straight after the agent's name, or after that of a script that stands for it.
func (r *run) addFlags(flags ...string) error {
	if r.nameAt < 0 && (isLauncher(r.Argv) || isShell(r.Argv[0])) {
		return errors.New("it needs flags, and the command line does not show where they go")
	}
	if r.refuses(flags) {
		name, _, _ := strings.Cut(flags[0], "=")
		return fmt.Errorf("this version, or its settings, refuse our %s", name)
	}
	r.Argv = slices.Insert(r.Argv, max(r.nameAt, 0)+1, flags...)
	return nil
}

// contents returns the text of each path that is a file.
func contents(paths ...string) (all [][]byte) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			content, _ := os.ReadFile(path)
			all = append(all, bytes.TrimPrefix(content, []byte("\ufeff")))
		}
	}
	return all
}

// write puts files, given by name, in the run's temporary folder.
func (r *run) write(files map[string][]byte) (err error) {
	if r.folder, err = os.MkdirTemp("", "audit-"+r.profile.name+"-"); err != nil {
		return err
	}
	if r.folder, err = filepath.Abs(r.folder); err != nil {
		return err
	}
	r.folder = resolve(r.folder) // as the kernel will name it
	for name, content := range files {
		path := filepath.Join(r.folder, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)); err != nil {
			return err
		}
	}
	return nil
}

// hooksFile registers our hook for the events, in the form that Claude Code and Gemini CLI share.
func (r *run) hooksFile(events words, timeout int) []byte {
	type handler struct {
		Type    string `json:"type"`
		Name    string `json:"name"`
		Command string `json:"command"`
		Timeout int    `json:"timeout"`
	}
	groups := map[string][]map[string][]handler{}
	for event := range strings.FieldsSeq(string(events)) {
		groups[event] = []map[string][]handler{{"hooks": {{"command", "audit", r.hookLine, timeout}}}}
	}
	return encode(map[string]any{"hooks": groups})
}
