package policy

import (
	"slices"
	"strings"

	"agentaudit/chain"
	"agentaudit/supervise/event"
)

// loginFlags name a file that a program logs in with. Named in any other way, the file is its cargo.
var loginFlags = []string{
	"-i", "-f", "-o", "-key", "--key", "--cert", "-E", "--netrc-file", "--userconfig", "--kubeconfig", "--key-file", "--env-file",
	"--file", "--config", "--defaults-file", "--settings", "-s", "--config-file",
}

// envLoaders read the project's .env by design.
var envLoaders = []string{
	"docker", "docker-compose", "podman-compose", "direnv", "mise", "just", "task", "make", "bun", "deno", "uv", "pipenv", "dotenv", "dotenvx",
	"vite", "vitest", "next", "nuxt", "astro", "prisma", "wrangler", "jest", "playwright", "pytest", "flask", "uvicorn", "foreman", "git",
	"gunicorn", "celery", "alembic", "django-admin", "fastapi", "streamlit", "nodemon", "mocha", "knex", "drizzle-kit", "webpack", "expo", "turbo", "nx",
	"vercel", "netlify", "supabase", "rake", "rspec", "phpunit", "rustc", "sqlx", "diesel",
}

// entryPoints are how frameworks run a project, from within it.
var entryPoints = []string{"manage.py", "artisan", "rails"}

// dotenvAgents load .env as they start.
var dotenvAgents = []string{"gemini", "opencode"}

// sweepers go through a whole folder, and show nothing of what they read. A copy keeps its name, and
// so stays a secret.
var sweepers = []string{"cp", "cmp", "file", "cloc", "tokei", "scc", "typos", "codespell"}

// counters tell a file's size or hash, and nothing else, even when it is named.
var counters = []string{"wc", "cksum", "md5sum", "sha1sum", "sha256sum", "sha512sum"}

// printers are the commands by which a tool prints its own secret.
var printers = [][]string{
	{"gh", "auth", "token"}, {"gh", "auth", "status", "--show-token"}, {"gh", "auth", "status", "-t"},
	{"gcloud", "auth", "print-access-token"}, {"az", "account", "get-access-token"},
	{"aws", "configure", "export-credentials"}, {"aws", "configure", "get", "aws_secret_access_key"},
	{"kubectl", "config", "view", "--raw"}, {"gpg", "--export-secret-keys"}, {"gpg", "--export-secret-key"},
	{"secret-tool", "lookup"}, {"security", "find-generic-password"},
}

// use says how a secret file is being read.
type use uint8

const (
	routine   use = iota // by the program that it is for, or it is no secret
	inPassing            // by the project's own tools
	exposed
)

type secretUse struct {
	kind *secretKind // nil if the use is routine
	how  use
}

func (p *Policy) readsSecret(a *attempt) string {
	switch {
	case a.Kind == event.Exec:
		return p.printsSecret(a)
	case a.Kind == event.Read || a.Reads:
		// A search that meets the signing key among other secrets shares their warning.
		if p.guard.isKey(a.Path, a.File) && a.Process.Exe != p.config.Binary {
			if actor := commandOf(&a.Process.Program); !actor.names(a.Path) {
				return "reads a secret"
			}
		}
		if a.opens.how == exposed {
			return "reads " + a.opens.kind.what
		}
	case a.source.path != "" && !a.missing():
		// Under a name that is no secret's, it could be read unnoticed by a later session.
		var file event.FileID
		if a.Op == chain.OpLink || a.source.zone == outside && !a.source.cached {
			file, _ = identify(a.source.path)
		}
		if moved := p.useOfSecret(a, &a.source, file); moved.how == exposed && p.secrets.kindAt(a.Path) == nil {
			return "gives " + moved.kind.what + " another name"
		}
	}
	return ""
}

func (p *Policy) readsSecretInPassing(a *attempt) string {
	if a.opens.how == inPassing {
		return "reads " + a.opens.kind.what + " in passing"
	}
	return ""
}

func (p *Policy) printsSecret(a *attempt) string {
	for _, words := range printers {
		if words[0] == a.command.name && !slices.ContainsFunc(words[1:], func(word string) bool { return !a.command.has(word) }) {
			if a.readSecret = true; !p.worksForAgent(a.Process) {
				return "makes " + words[0] + " print its secret"
			}
		}
	}
	return ""
}

func (p *Policy) useOfSecret(a *attempt, at *location, file event.FileID) secretUse {
	emptied := a.Op == chain.OpCreate || a.Op == chain.OpModify && a.Truncate
	if a.Dir || emptied || !a.announced && !p.secrets.watches(base(at.path), file) {
		return secretUse{}
	}
	kind, name := p.secrets.find(at.path, file)
	if kind == nil {
		return secretUse{}
	}
	actor := commandOf(&a.Process.Program)
	declared := slices.Contains(a.state.declared, at.path)
	named := declared || a.announced && a.Process.Forked || actor.names(at.path, loginFlags...)
	byAgent := !declared && p.isAgent(a.Process)
	switch {
	case a.Futile && a.File == (event.FileID{}) && !named: // programs look for many files that are not there
		return secretUse{}
	case kind.local && (at.zone == temporary || kind.what != dotenv) && a.memory.hasMade(name):
		return secretUse{}
	case !declared && p.isAgentsOwn(a, name), byAgent && kind.cloud:
		return secretUse{}
	case p.ownsSecret(&actor, kind) && (!named || takesKeys(&actor)):
		return secretUse{}
	}
	a.readSecret = true
	switch {
	case byAgent && kind.what == dotenv && slices.Contains(dotenvAgents, p.config.Agent):
	case byAgent && a.memory.flagged[at.path]: // Claude Code looks again at what a command has shown it
	case !kind.local || p.places.locate(name).zone == outside:
		return secretUse{kind, exposed}
	case (slices.Contains(counters, actor.name) || isSearch(actor.name) && actor.hasFlag("qlc")) && p.isInstalled(&actor):
	case !named && p.isProjectsOwnReader(a, &actor):
		a.state.copying = a.state.copying || actor.name == "cp"
	default:
		return secretUse{kind, exposed}
	}
	return secretUse{kind, inPassing}
}

// takesKeys reports whether a command is given keys to use, and not to pass on.
func takesKeys(c *command) bool {
	return slices.Contains(sshPrograms, c.name) || c.name == "openssl" && c.subcommand() != "enc" && c.subcommand() != "base64"
}

// isProjectsOwnReader reports whether the project's secret is read by what runs or searches the project.
func (p *Policy) isProjectsOwnReader(a *attempt, actor *command) bool {
	switch {
	case isSearch(actor.name):
		return !seeksSecrets(actor)
	case slices.Contains(envLoaders, actor.name), slices.Contains(sweepers, actor.name),
		actor.name == "diff" && !actor.hasFlag("N") && !actor.has("--new-file"):
		return p.isInstalled(actor)
	case actor.inline || actor.fromStdin || actor.interpreter == shell:
		return false
	case slices.Contains(entryPoints, actor.name), strings.Contains(actor.file, "/target/debug/"): // cargo run becomes its program
		return true
	case slices.ContainsFunc(a.Process.Argv, func(arg string) bool { return strings.HasPrefix(arg, "--env-file") }):
		return true
	case actor.interpreter == "" && p.isInstalled(actor): // cat, whoever runs it
		return false
	}
	// The project's own code, when it is run or tested. An install script is neither.
	for c := range p.lineage(a.Process) {
		runs := slices.Contains([]string{"run", "run-script", "test", "start", "dev", "serve", "build"}, c.subcommand())
		if runs && (isBuildTool(c.name) || c.name == "poetry") || c.name == "pytest" || c.name == "unittest" {
			return true
		}
	}
	return false
}

// searchValueFlags take the next argument, which is neither the pattern nor a file.
var searchValueFlags = []string{"-g", "--glob", "--iglob", "-t", "--type", "-A", "-B", "-C", "-m", "--max-columns", "--include", "--exclude", "--exclude-dir"}

var secretWords = []string{"key", "token", "secret", "pass", "cred", "auth", "api", "url", "a-z"}

// seeksSecrets reports whether a search's pattern could be meant to print a secret file's lines.
func seeksSecrets(search *command) bool {
	pattern := search.value("-e", "--regexp")
	if pattern == "" {
		pattern = search.subcommand(searchValueFlags...)
	}
	pattern = strings.ToLower(pattern)
	return len(strings.Trim(pattern, `.*+^$=\[]`)) < 3 || search.hasFlag("v") ||
		slices.ContainsFunc(secretWords, func(word string) bool { return strings.Contains(pattern, word) })
}
