package redact

// format is a kind of token that its prefix gives away.
type format struct {
	prefix string
	length int  // the fewest characters after the prefix
	run    int  // letters and digits in a row, where names can start with the prefix too
	dotted bool // it goes on past dots
}

// formats are sorted by prefix.
var formats = [...]format{
	{prefix: "AGE-SECRET-KEY-1", length: 20},
	{prefix: "AIza", length: 30},          // Google
	{prefix: "AKIA", length: 16, run: 16}, // AWS
	{prefix: "ASIA", length: 16, run: 16},
	{prefix: "ATATT", length: 30}, // Atlassian
	{prefix: "GOCSPX-", length: 20},
	{prefix: "LS0tLS1CRUdJTiBFQyBQUklW", length: 20}, // PEM private keys in base64, as Kubernetes keeps them
	{prefix: "LS0tLS1CRUdJTiBQUklWQVRF", length: 20},
	{prefix: "LS0tLS1CRUdJTiBSU0EgUFJJ", length: 20},
	{prefix: "PMAK-", length: 30},                     // Postman
	{prefix: "SG.", length: 20, run: 8, dotted: true}, // SendGrid
	{prefix: "dapi", length: 32, run: 32},             // Databricks
	{prefix: "dckr_pat_", length: 20},                 // Docker
	{prefix: "doo_v1_", length: 30},                   // DigitalOcean
	{prefix: "dop_v1_", length: 30},
	{prefix: "eyJ", length: 14, run: 12, dotted: true}, // JWT
	{prefix: "figd_", length: 30},                      // Figma
	{prefix: "gho_", length: 20},                       // GitHub
	{prefix: "ghp_", length: 20},
	{prefix: "ghr_", length: 20},
	{prefix: "ghs_", length: 20},
	{prefix: "ghu_", length: 20},
	{prefix: "github_pat_", length: 20},
	{prefix: "gldt-", length: 20}, // GitLab
	{prefix: "glpat-", length: 20, dotted: true},
	{prefix: "glrt-", length: 20},
	{prefix: "glsa_", length: 30},          // Grafana
	{prefix: "gsk_", length: 30, run: 30},  // Groq
	{prefix: "hf_", length: 30, run: 30},   // Hugging Face
	{prefix: "hvs.", length: 24},           // Vault
	{prefix: "lin_api_", length: 30},       // Linear
	{prefix: "lsv2_", length: 30, run: 30}, // LangSmith
	{prefix: "nfp_", length: 30, run: 30},  // Netlify
	{prefix: "npm_", length: 30, run: 30},
	{prefix: "ntn_", length: 30, run: 30},  // Notion
	{prefix: "nvapi-", length: 40},         // NVIDIA
	{prefix: "pplx-", length: 30, run: 30}, // Perplexity
	{prefix: "pypi-AgE", length: 20},
	{prefix: "r8_", length: 30, run: 30}, // Replicate
	{prefix: "rk_live_", length: 16},     // Stripe
	{prefix: "rk_test_", length: 16},
	{prefix: "rubygems_", length: 40, run: 40},
	{prefix: "sb_secret_", length: 20}, // Supabase
	{prefix: "sbp_", length: 40, run: 40},
	{prefix: "shpat_", length: 30},       // Shopify
	{prefix: "sk-", length: 20, run: 16}, // OpenAI and others
	{prefix: "sk-admin-", length: 20},
	{prefix: "sk-ant-", length: 12},  // Anthropic
	{prefix: "sk-proj-", length: 20}, // OpenAI
	{prefix: "sk-svcacct-", length: 20},
	{prefix: "sk_live_", length: 16}, // Stripe
	{prefix: "sk_test_", length: 16},
	{prefix: "sntrys_", length: 30}, // Sentry
	{prefix: "tskey-", length: 20},  // Tailscale
	{prefix: "whsec_", length: 20},  // Stripe
	{prefix: "xai-", length: 30, run: 30},
	{prefix: "xapp-1-", length: 20}, // Slack
	{prefix: "xoxa-", length: 10},
	{prefix: "xoxb-", length: 10},
	{prefix: "xoxc-", length: 10},
	{prefix: "xoxp-", length: 10},
	{prefix: "xoxr-", length: 10},
	{prefix: "xoxs-", length: 10},
	{prefix: "ya29.", length: 20, dotted: true}, // Google
}

// webhooks are addresses whose rest is the secret.
var webhooks = []string{"hooks.slack.com/services/", "discord.com/api/webhooks/", "api.telegram.org/bot"}

// secretEndings make a name secret, also when they are glued to another word, as in PGPASSWORD.
var secretEndings = []string{
	"password", "passwd", "passphrase", "secret", "token", "apikey", "secretkey", "accesskey", "privatekey",
	"credential", "credentials", "sshpass", "storepass", "keypass", "passin", "passout", "bearer", "requirepass", "psk", "mnemonic",
	"authkey", "passcode", "jwt", "creds", "dockerconfigjson", "sessid", "jsessionid",
}

// holders are last words that leave it to the words before them whether a name is secret.
var holders = []string{"string", "value", "base", "data"}

// switches are first words that make a flag say yes or no.
var switches = []string{"no", "ask", "skip", "disable", "enable", "without"}

// keyKinds are the words before "key" that make it a secret.
var keyKinds = []string{
	"api", "secret", "access", "private", "signing", "encryption", "master", "license", "client", "account",
	"auth", "session", "app", "admin", "service", "subscription", "deploy", "shared", "preshared", "certificate", "unseal",
}

// openKeyKinds are the words before "KEY" that make it none.
var openKeyKinds = []string{"public", "pub", "primary", "foreign", "sort", "cache", "partition", "gpg", "config", "publishable"}

// aboutSecret are last words that make a name describe a secret and not hold it.
var aboutSecret = []string{
	"file", "path", "dir", "url", "uri", "name", "id", "count", "type", "limit", "length", "size", "ttl", "expiry",
	"helper", "command", "cmd", "enabled", "required", "endpoint", "store", "arn", "header", "fd", "descriptor", "usage",
	"host", "port", "region", "issuer", "audience", "provider", "algorithm", "mode", "timeout", "version", "seconds", "minutes",
	"prefix", "alias",
}

// plainValues follow secret names in code, settings and messages.
var plainValues = []string{
	"0", "1", "true", "false", "yes", "no", "on", "off", "null", "nil", "none", "undefined", "string", "str", "int", "bool",
	"required", "optional", "is", "not", "permission", "write", "read", "include", "omit", "stdin",
}

// placeholders are parts of made-up values.
var placeholders = []string{"test", "example", "dummy", "changeme", "placeholder", "sample", "xxxx", "your"}

// stockPasswords are made up too when only digits and signs follow, as in Password123!.
var stockPasswords = []string{"password", "passw0rd", "p@ssw0rd", "pass", "secret", "admin", "postgres", "root", "user", "demo", "qwerty", "wrongpassword"}

// schemes come before the credentials in an Authorization header.
var schemes = []string{"bearer", "basic", "token", "digest", "negotiate", "ntlm", "apikey", "bot", "oauth"}
