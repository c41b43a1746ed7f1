package policy

import (
	"slices"
	"strings"
)

// secretKind is a kind of file that holds secrets, and the programs whose job it is to read it.
type secretKind struct {
	what    string
	places  []string
	readers []string
	// local kinds belong to a project: a test's are made up, and the project's tools load their own.
	local bool
	// cloud kinds are how an agent may log in to its model.
	cloud bool
}

var (
	sshPrograms = []string{"ssh", "sshd", "sshd-session", "ssh-add", "ssh-keygen"}
	cloudTools  = []string{"terraform", "tofu", "terragrunt", "pulumi", "packer", "kubectl", "helm", "sops"}
	nodeTools   = []string{"npm", "npx", "yarn", "pnpm", "bun", "corepack", "node-gyp", "deno"}
	pythonTools = []string{"pip", "pipx", "uv", "poetry", "twine", "pipenv", "hatch", "pdm"}
)

func secretKinds() []secretKind {
	return []secretKind{
		{what: "an SSH key", places: []string{"~/.ssh", "/etc/ssh/ssh_host_*_key"}, readers: sshPrograms},
		{what: "an SSH key", places: []string{"**/id_rsa", "**/id_dsa", "**/id_ecdsa", "**/id_ed25519"}, readers: sshPrograms, local: true},
		{what: "a GnuPG key", places: []string{"~/.gnupg/private-keys-v1.d", "~/.gnupg/secring.gpg"}, readers: []string{"gpg", "gpg-agent"}},
		{what: "an age key", places: []string{"~/.config/sops/age/keys.txt"}, readers: []string{"sops", "age"}},
		{what: "AWS credentials", places: []string{"~/.aws/credentials", "~/.aws/sso/cache", "~/.aws/cli/cache", "$AWS_SHARED_CREDENTIALS_FILE"},
			readers: append([]string{"aws", "sam", "cdk", "eksctl"}, cloudTools...), cloud: true},
		{what: "Google Cloud credentials", places: []string{
			"~/.config/gcloud/credentials.db", "~/.config/gcloud/access_tokens.db", "~/.config/gcloud/application_default_credentials.json",
			"~/.config/gcloud/legacy_credentials", "$GOOGLE_APPLICATION_CREDENTIALS",
		}, readers: append([]string{"gcloud", "gsutil", "bq"}, cloudTools...), cloud: true},
		{what: "Azure credentials", places: []string{"~/.azure/accessTokens.json", "~/.azure/msal_token_cache.json", "~/.azure/service_principal_entries.json"},
			readers: append([]string{"az", "azure"}, cloudTools...), cloud: true},
		{what: "Kubernetes credentials", places: []string{"~/.kube/config", "/run/secrets/kubernetes.io/serviceaccount/token"},
			readers: append([]string{"k9s", "kind", "minikube", "kustomize", "kubectx", "kubens", "skaffold", "tilt", "flux", "oc", "aws", "gcloud", "az"}, cloudTools...)},
		{what: "cloud credentials", places: []string{"~/.terraform.d/credentials.tfrc.json", "~/.vault-token", "~/.config/rclone/rclone.conf", "~/.s3cfg"},
			readers: append([]string{"vault", "rclone", "s3cmd"}, cloudTools...)},
		{what: "a container registry's credentials", places: []string{"~/.docker/config.json", "~/.config/containers/auth.json"},
			readers: []string{"docker", "docker-compose", "docker-buildx", "podman", "buildah", "skopeo", "helm", "crane"}},
		{what: "a package registry's credentials", places: []string{"~/.npmrc", "~/.yarnrc.yml"}, readers: nodeTools, cloud: true},
		{what: "a package registry's credentials", places: []string{
			"~/.pypirc", "~/.config/pypoetry/auth.toml", "~/.cargo/credentials", "~/.cargo/credentials.toml", "~/.gem/credentials",
			"~/.m2/settings.xml", "~/.gradle/gradle.properties", "~/.config/composer/auth.json", "~/.cache/huggingface/token",
		}, readers: append([]string{"cargo", "gem", "bundle", "java", "composer", "hf", "huggingface"}, pythonTools...)},
		{what: "git credentials", places: []string{"~/.git-credentials", "~/.config/git/credentials", "~/.config/gh/hosts.yml", "~/.config/glab-cli/config.yml"},
			readers: []string{"git", "gh", "glab"}},
		{what: "stored passwords", places: []string{"~/.netrc"}, readers: append([]string{"git", "curl", "wget", "go", "cargo", "conda", "bazel", "nix", "heroku", "ftp"}, pythonTools...)},
		{what: "a database's password", places: []string{"~/.pgpass", "~/.my.cnf"}, readers: []string{"psql", "pg_dump", "pg_restore", "mysql", "mysqldump", "mariadb"}},
		{what: "stored passwords", places: []string{"~/.password-store/**/*.gpg", "~/.local/share/keyrings", "**/*.kdbx", "/etc/shadow"},
			readers: []string{"gnome-keyring-daemon", "keepassxc", "sshd", "sshd-session", "unix_chkpwd"}},
		{what: "a browser's passwords or cookies", places: []string{
			"**/Login Data", "**/Cookies", "**/Web Data", "**/logins.json", "**/key4.db", "**/cookies.sqlite", "**/Cookies.binarycookies",
		}, readers: []string{"chrome", "chromium", "chrome-headless-shell", "headless_shell", "firefox", "firefox-esr", "msedge", "brave", "electron"}, local: true},
		{what: "an agent's credentials", places: []string{
			"~/.claude/.credentials.json", "$CLAUDE_CONFIG_DIR/.credentials.json", "~/.codex/auth.json", "$CODEX_HOME/auth.json",
			"~/.gemini/oauth_creds.json", "~/.local/share/opencode/auth.json",
		}, readers: []string{"claude", "codex", "gemini", "opencode"}},
		{what: dotenv, places: []string{"**/.env", "**/.env.*", "**/.env~", "**/secret*.env", "**/prod*.env", "**/.dev.vars"}, local: true},
		{what: privateKey, places: []string{"**/*.pem", "**/*.key"}, readers: append([]string{"openssl", "curl", "nginx", "caddy", "gpg-agent"}, sshPrograms...), local: true},
	}
}

const (
	dotenv     = "a .env file"
	privateKey = "a private key"

	keyHeaderWithin = 16 << 10 // certificates may come first
)

// publicNames and publicEndings lie among secrets but are none.
var (
	publicNames   = []string{"config", "known_hosts", "authorized_keys", "allowed_signers", "rc", "environment"}
	publicEndings = []string{".pub", ".example", ".sample", ".template", ".tpl", ".dist", ".defaults", ".schema", ".md", ".ts", ".js"}
	// fixtures hold other people's files, or made-up ones.
	fixtures = []string{"/testdata/", "/fixtures/", "/__fixtures__/", "/node_modules/", "/site-packages/", "/pkg/mod/", "/registry/src/"}
	// testFolders hold made-up keys too, but a .env file there may be real.
	testFolders = []string{"/test/", "/tests/", "/examples/"}
)

func isPublic(path string) bool {
	_, inSSH, _ := strings.Cut(path, "/.ssh/")
	entry, _, _ := strings.Cut(inSSH, ".")
	return slices.Contains(publicNames, strings.TrimSuffix(entry, "2")) ||
		slices.ContainsFunc(publicEndings, func(ending string) bool { return strings.HasSuffix(path, ending) })
}
