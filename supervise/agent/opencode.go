package agent

import (
	"bytes"
	"cmp"
	_ "embed"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentaudit/chain"
	"agentaudit/supervise/event"
)

//go:embed opencode.js
var opencodePlugin []byte

var opencodeProfile = profile{
	name: "opencode",
	pkg:  "opencode-ai",
	grammar: grammar{
		valued: "-m --model -s --session --agent --log-level --port --hostname --cors --command --format -f --file --dir " +
			"--variant --attach --replay-limit",
		commands: "run serve web acp pr github agent",
		passive:  "-v --version -h --help completion mcp debug providers auth upgrade uninstall models stats export import session plugin plug db",
		remote:   "attach --attach",
	},
	tools: toolKinds{
		shell:  "bash",
		read:   "read",
		write:  "write edit multiedit",
		patch:  "apply_patch patch",
		search: "grep glob list",
		fetch:  "webfetch websearch codesearch",
		talk:   "task todowrite todoread question skill plan_enter plan_exit invalid batch execute StructuredOutput",
	},
	callID:   callVariable,
	silenced: "--pure, OPENCODE_PURE or a newer version",
	shellCommand: func(program *event.Program, _ string) (string, bool) {
		script, ok := shellScript(program)
		return script, ok && programName(program.Argv[0]) != "sh" // its helpers use sh
	},
	adapter: func(r *run) adapter { return opencode{generic{r}} },
}

// opencode has a plugin that reports in our own form.
type opencode struct{ generic }

func (a opencode) setUp() error {
	const configVariable = "OPENCODE_CONFIG_CONTENT"
	var config struct {
		Plugin []jsontext.Value `json:"plugin"`
		Rest   jsontext.Value   `json:",embed"`
	}
	if own := a.getenv(configVariable); strings.TrimSpace(own) != "" && json.Unmarshal([]byte(own), &config) != nil {
		return errors.New(configVariable + " is not plain JSON, so our plugin cannot be added to it")
	}
	// The plugin puts these back, so that tools do not inherit them.
	restore := map[string]string{configVariable: a.getenv(configVariable)}
	// With any plugin, opencode first waits for an npm install. Without a network that must fail at once.
	for name, value := range map[string]string{"npm_config_fetch_retries": "0", "npm_config_fetch_timeout": "10000"} {
		if a.getenv(name) == "" {
			restore[name] = ""
			a.setenv(name, value)
		}
	}
	a.expireLocks()
	// opencode's own answers look like a person's.
	answers := chain.ByUser
	if a.line.has("--auto") || a.line.has("run") && !a.line.has("-i") && !a.line.has("--interactive") {
		answers = chain.ByAgent
	}
	settings := encode(map[string]any{"address": a.tracker.listener.Address, "variable": callVariable, "answers": answers, "restore": restore})
	if err := a.write(map[string][]byte{"audit.js": bytes.Replace(opencodePlugin, []byte("SETTINGS"), settings, 1)}); err != nil {
		return err
	}
	config.Plugin = append(config.Plugin, encode((&url.URL{Scheme: "file", Path: a.folder + "/audit.js"}).String()))
	a.setenv(configVariable, string(encode(config)))
	return nil
}

// expireLocks ages the locks whose holders have ended. An opencode that exits during that install leaves
// one, and the next with a plugin would wait until it is a minute old. opencode still breaks it itself.
func (a opencode) expireLocks() {
	folder := filepath.Join(cmp.Or(a.getenv("XDG_STATE_HOME"), a.getenv("HOME")+"/.local/state"), "opencode", "locks")
	locks, _ := os.ReadDir(folder)
	host, _ := os.Hostname()
	for _, lock := range locks {
		holder := decode[struct {
			PID  int    `json:"pid"`
			Host string `json:"hostname"`
		}](bytes.Join(contents(filepath.Join(folder, lock.Name(), "meta.json")), nil))
		if holder.PID > 0 && holder.Host == host && errors.Is(syscall.Kill(holder.PID, 0), syscall.ESRCH) {
			_ = os.Chtimes(filepath.Join(folder, lock.Name(), "heartbeat"), time.Time{}, time.Now().Add(-time.Hour))
		}
	}
}
