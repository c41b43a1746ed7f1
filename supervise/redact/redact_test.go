package redact

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"
)

// random is put together at run time with each prefix, so that no scanner takes this file for a leak.
const random = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8s9T0"

var session = []string{
	"SERVICE_TOKEN=correct-horse-battery-staple", "DATABASE_URL=postgres://app:Sw0rdfish@db/app", "PIN_PASSWORD=x9!kq2",
	"PWD=/home/me/project", "SSH_AUTH_SOCK=/tmp/ssh-abc/agent.1", "GOOGLE_APPLICATION_CREDENTIALS=/home/me/key.json",
	"POSTGRES_PASSWORD=postgres", "TOKENIZERS_PARALLELISM=false", "MAX_THINKING_TOKENS=100000", "GIT_CONFIG_KEY_0=safe.directory",
	"GIT_ASKPASS=askpass-helper", "CLAUDE_CODE_MAX_OUTPUT_TOKENS=320000", "GIT_AUTHOR_NAME=Somebody-Else",
}

// In each case «» encloses what must be masked. Nothing else may be.
var cases = slices.Concat(basicCases, inputCases, flagCases, variableCases, dataCases)

var basicCases = []string{
	"key «AKIA" + "IOSFODNN7EXAMPLE», then", "«eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln-bmF0_dXJl».", `line\n«ghp_` + random + "»",
	"backup-«ghp_" + random + "».txt", "\x1b[32m«sk-" + random + "»\x1b[0m", "x%3D«ghp_" + random + "»",
	"https://hooks.slack.com/services/«T000/B000/XXXX»",
	"-----BEGIN OPENSSH PRIVATE KEY-----«\n" + random + "\n»-----END OPENSSH PRIVATE KEY-----", "-----BEGIN RSA PRIVATE KEY-----«\n" + random + "»",

	"curl -H 'Authorization: Bearer «abc»' url", `-H "authorization:Basic «dXNlcjpwdw==»"`, "Proxy-Authorization: «raw value»\nHost: x",
	`{"Authorization": "Bearer «abc.def»"}`, "> Cookie: «a=1; b=2»\r\n", "X-Api-Key: «abc123»", "PRIVATE-TOKEN: «abc123»", "Bearer «" + random + "»",
	`Authorization: Digest «username="a", response="b"»`,

	"postgres://me:«pw»@db:5432/x", "https://me:«p@ss»@host/a@b", "redis://:«pw»@host", "https://me:«a/b#c»@host", "https://«" + random + "»@github.com/a",
	"https://x/?a=1&access_token=«abc»&b=2", "https://x/?key=«abc»", "https://x/?X-Amz-Signature=«abc123»",

	"login --password «hunter2» -v", "--password=«hunter2»", "--api-key '«a b»' x", `--client-secret="«a\"b»" x`, "curl -su me:«pw» url", "curl --user=me:«pw»",
	"mysql -uroot -p«S3cret!» db", "sshpass -p «pw» ssh -p 22 host", "docker login -u me -p «pw»", "redis-cli -a «pw» ping",
	"aws configure set aws_secret_access_key «abc»", "machine x login me password «pw»", "machine x\n  login me\n  password «pw»\n",

	"KEY=«abc»", "export API_KEY=«abc»; ls", "PGPASSWORD=«pw» psql", "SECRET_KEY_BASE=«abc»", "DB_PASS='«$ecret»'", "aws_secret_access_key = «/" + random[1:] + "»",
	`{"clientSecret":"«abc»","n":1}`, `{\"password\":\"«abc»\"}`, "password: «letmein»\nuser: me", "//registry/:_authToken=«abc»", "Server=x;Pwd=«abc»;",
	"'token' => '«abc»'", `apiKey := "«abc»"`, "GITHUB_TOKEN=«9f86d081884c7d659a2feaa0c55ad015a3bf4f1b»",

	`eval 'export API_KEY='"'"'«a b»'"'"' && ls'`, `eval 'app --password '\''«abc»'\'' x'`, `"eval 'KEY='\"'\"'«abc»'\"'\"' x'"`, `curl -u '\''me:«pw»'\'' url`,
	`eval 'KEY='"'"''"'"' ls'`, `["KEY=\"\"","next"]`, `token = """«abc»"""`, "TOKEN=$'«abc»' ls", `login(password=b"«abc»")`, "env 'DB_PASSWORD=«a&b;c»' ls",
	"HOME=/x\nDB_PASSWORD=«a<b|c»\nA=1", "TOKEN=«abc»; ls", "app '--token=«two words»' x", "PASS=«abc» app", "PASS=0 FAIL=1", "app --pass «abc» -v",
	"keytool -storepass «abc» -list", "openssl rsa -passin «pass:abc»", "curl --oauth2-bearer «abc» url", "npm config set //registry/:_authToken «abc»",

	"<password>«a b»</password>", "CREATE USER me WITH PASSWORD '«pw»';", "create user me identified by '«pw»'", `eval 'psql -c "ALTER ROLE me PASSWORD '"'"'«pw»'"'"'"'`,
	"me:«p@ss»@tcp(db:3306)/x", `os.Setenv("API_KEY", "«abc»")`, "define('DB_PASSWORD', '«abc»');", "ENV API_TOKEN «abc»", "gh secret set API_KEY --body «abc» -R x",
	"user=me&pass=«abc»&x=1", `{"user":"me","pass":"«abc»"}`, "secret_key_base: «abc»", "client-key-data: «" + random + "»", `"SecretString": "«abc»"`,
	"curl --cookie '«session=abc»' url", "ssh-keygen -N «pw» -f key", "ldapsearch -w «pw»", "ASK_API_KEY=«abc»",
	"STRIPE_API_KEY_PROD=«abc»", "API_KEY_FILE=name", "CACHE_KEY_PROD=abc", "SECRET_FILE_DATA=«abc»", "DB_PWD_VALUE=«abc»",
	"- name: DB_PASSWORD\n  value: «pw»\n- name: PORT\n  value: 80", `{"name":"API_KEY","value":"«abc»"}`, "curl -ume:«pw» url", "app --token \\\n  «abc» -v",
	"API_KEY ?= «abc»", "api_key: str = '«abc»'", `const token: string = "«abc»";`, "api.key=«abc»", "API key: «abc»", "get(url, auth=«('me', 'pw'»))", "auth: «dXNlcjpwdw==»",

	"git commit -m 'auth: fix the redirect'", "cmake -DUSE_AUTH=1", "app --skip-auth file", "usage: login <token> [flags]", "pass=3 fail=0", "pass: 3", "invalid token: expired signature", "row.key = id", "sort key: name", "const token = process.env.TOKEN2;", "AUTH_BASE=https://login.example",
	`["API_KEY", "DB_PASSWORD"]`, `"%s:%s@tcp(db)/x"`, "grep 'password ' file", "SECRET_MANAGER_REGION=us-east-1", "ssh-keygen -N '' -f key",

	"echo «correct-horse-battery-staple»!", "/tmp/«correct-horse-battery-staple»/x", "«correct-horse-bat»… [cut]", "«Sw0rdfish» and «x9!kq2»",

	"9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08", "123e4567-e89b-12d3-a456-426614174000", "sha512-" + random + "==",
	"/home/me/project/internal/auth/token.go:12:3", "/usr/lib/postgres/secret/password", "/home/me/key.json", "/tmp/go-build123/b001/_pkg_.a",
	"/x/task-" + random, "/x/sk-learn-notes-and-other-things", "npm_config_user_agent_for_everything_else=x", "127.0.0.1:443", "[::1]:80", "@/tmp/.X11-unix/X0",
	"git@github.com:me/x.git", "ssh://git@host:22/x", "https://registry.example:8080/@scope/x", "http://[::1]:80/a@b", "http://localhost:$PORT/@me",
	"--- PASS: TestToken (0.00s)", "cat: /etc/passwd: No such file", "max_tokens=100 input_tokens: 1000 token_count=3", "TOKEN_FILE=secrets.txt",
	"PASSWORD=$PASSWORD", `TOKEN="${TOKEN}"`, "KEY=$(cat key)", "Authorization: Bearer $TOKEN", "--key ~/.ssh/id", "--password-stdin x", "psql --no-password db",
	"token := lexer.Next()", "token = next(tokens)", "if token == other", "password: string", "key=value sort_key=name", "std::token::Kind", "id-token: write",
	"docker run -u 1000:1000 -p 80:80 x", "mkdir -p a; mysql -p db", "mysql -e x; mkdir -p a", "safe.directory 100000 false askpass-helper Somebody-Else",
	"grep -- '-----BEGIN PRIVATE KEY-----' x", "PUBLIC_KEY=abc", "find . -name login -print", "cd login && cp -pr a b", "git log --author me",
}

func expected(marked string) (text, want string) {
	for i, part := range strings.Split(strings.ReplaceAll(marked, "»", "«"), "«") {
		if text += part; i%2 == 1 {
			part = Mask
		}
		want += part
	}
	return text, want
}

func TestText(t *testing.T) {
	m := New(session)
	all := slices.Clone(cases)
	for _, f := range formats {
		all = append(all, "see «"+f.prefix+random+"» now")
	}
	for _, marked := range all {
		text, want := expected(marked)
		if got := m.Text(text); got != want {
			t.Errorf("%q\n got %q\nwant %q", text, got, want)
		} else if again := m.Text(got); again != got {
			t.Errorf("%q is masked again as %q", got, again)
		}
	}
}

func TestArgs(t *testing.T) {
	for _, marked := range []string{
		"app|--password|«two words»|file", "app|--token=«two words»|file", "curl|-u|me:«pw»|url", "mysql|-p«pw»", "app|--password||next", "app|--token",
		"bash|-c|TOKEN=«abc» make deploy", "app|-----BEGIN PRIVATE KEY-----«" + random + "»|next", "env|PASSWORD=|next", "app|--token|--verbose",
	} {
		text, want := expected(marked)
		if got := strings.Join(New(nil).Args(strings.Split(text, "|")), "|"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestExposes(t *testing.T) {
	for line, want := range map[string]bool{
		"curl -H Authorization:Bearer" + random: true, "app correct-horse-battery-staple": true, "app --password Tr0ub4dor3": true,
		"app --password postgres": false, `curl -d {"password":"Password123!"}`: false, "app --token test-token-123": false, "app postgres://postgres:postgres@localhost/db": false,
	} {
		if got := New(session).Exposes(strings.Fields(line)); got != want {
			t.Errorf("%s: %t", line, got)
		}
	}
}

func TestSnippetShowsNoPartOfASecret(t *testing.T) {
	m := New(session)
	for _, secret := range []string{"ghp_" + random, "correct-horse-battery-staple"} {
		for before := snippetLength - len(secret) - 2; before <= snippetLength; before++ {
			got := m.Snippet(strings.Repeat("é", before-1) + " " + secret + " after")
			if strings.Contains(got, secret[:2]) || utf8.RuneCountInString(got) > snippetLength || !utf8.ValidString(got) {
				t.Fatalf("after %d characters: %q", before, got)
			}
		}
	}
	for _, cut := range []string{"corr", "correct-hor", "ghp_a1B2c3", "sk-ant-api03"} {
		if got := m.Snippet("the agent cut " + cut); got != "the agent cut "+Mask {
			t.Errorf("got %q", got)
		}
	}
}

func TestJSON(t *testing.T) {
	for in, want := range map[string]string{
		`{"command":"TOKEN=abc ls","n":1,"ok":true,"x":null}`:       `{"command":"TOKEN=[masked] ls","n":1,"ok":true,"x":null}`,
		`{"a":{"password":"x y","pin_secret":1234},"b":[]}`:         `{"a":{"password":"[masked]","pin_secret":"[masked]"},"b":[]}`,
		`[{"name":"API_KEY","value":"a"},{"name":"A","value":"a"}]`: `[{"name":"API_KEY","value":"[masked]"},{"name":"A","value":"a"}]`,
		`[{"value":"a","name":"API_KEY"},{"value":"a","name":"A"}]`: `[{"value":"[masked]","name":"API_KEY"},{"value":"a","name":"A"}]`,
		`["app","--token","abc",1,{}]`:                              `["app","--token","[masked]",1,{}]`,
		`["a\u0000b","KEY=\u0061"]`:                                 `["a\u0000b","KEY=[masked]"]`,
		`{"KEY=a":1,"KEY=b":2}`:                                     `{"KEY=[masked]":1,"KEY=[masked]#2":2}`,
		`[9007199254740993,1e999,1.5]`:                              `["9007199254740993","1e999",1.5]`,
		"{\"p\":\"a\xffé\\n\"}":                                     "{\"p\":\"a\ufffdffé\\n\"}",
		`{"cut":"KEY=abc`:                                           `"{\"cut\":\"KEY=[masked]"`,
	} {
		if got := New(nil).JSON(jsontext.Value(in)); string(got) != want {
			t.Errorf("%s\n got %s\nwant %s", in, got, want)
		}
	}
}

// Pieces of the cases, joined at random, reach the scanner's corners sooner than random bytes do.
func TestAnyText(t *testing.T) {
	m := New(session)
	pieces := []string{"token", "=", ":", " ", `"`, "'", `\`, "://", "@", "-p", "mysql", "curl", "-u", "Authorization", "Bearer", "--", "\n", "\xff", "%2", "\x1b", "name", "value", "key", ".", "@tcp(", "<", ">", " = ", "password", "a1", "SG.",
		"echo ", "|", "sudo -S ", "<<", "(", "set ", "htpasswd -b ", "  ", "${", "-m", "git", "sqlplus ", "/", "read ", "&", "!!", "?code"}
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.Custom(func(t *rapid.T) string {
			return strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "pieces"), "")
		})
		argv := append(rapid.SliceOf(text).Draw(t, "argv"), text.Draw(t, "before")+" ghp_"+random+" "+text.Draw(t, "after"))
		got := m.Args(argv)
		if len(got) != len(argv) || strings.Contains(strings.Join(got, ""), random) {
			t.Fatalf("got %q", got)
		}
	})
}

func FuzzMasker(f *testing.F) {
	for _, marked := range cases {
		text, _ := expected(marked)
		f.Add(text)
	}
	m := New(session)
	f.Fuzz(func(t *testing.T, text string) {
		m.Snippet(text)
		if argv := strings.Split(text, "\x00"); len(m.Args(argv)) != len(argv) {
			t.Error("arguments were joined")
		}
		if value := m.JSON(jsontext.Value(text)); text != "" && value.Canonicalize() != nil {
			t.Errorf("not canonical: %s", value)
		}
	})
}

func BenchmarkNew(b *testing.B) {
	env := slices.Concat(session, session, session, session)
	for b.Loop() {
		New(env)
	}
}

func BenchmarkPath(b *testing.B) {
	m := New(session)
	for b.Loop() {
		m.Text("/home/me/project/node_modules/typescript/lib/lib.es2020.symbol.d.ts")
	}
}

func BenchmarkCompilerArguments(b *testing.B) {
	m := New(session)
	argv := strings.Fields("compile -o /tmp/go-build1/b007/_pkg_.a -trimpath /tmp/go-build1/b007=> -p runtime -lang=go1.26 -std -complete " +
		"-buildid Yk3pQ0vB7nXz1LmA9sTd/Yk3pQ0vB7nXz1LmA9sTd -goversion go1.26 -c=2 -nolocalimports -importcfg /tmp/go-build1/b007/importcfg -pack" +
		strings.Repeat(" /usr/local/go/src/runtime/signal_unix.go", 40))
	for b.Loop() {
		m.Args(argv)
	}
}

// The throughput of each shape must not fall as its text grows.
func BenchmarkLongText(b *testing.B) {
	m := New(session)
	for _, unit := range []string{
		"some ordinary words, ", "a", "token=/", "sk-", "x://", "-----BEGIN PRIVATE KEY-----", `"`, "a_", "token ", "KEY=a ",
		"echo a ", "echo ' | passwd ", "chpasswd <<E\n", "curl ' \" ", "htpasswd -b ", "token:\n ", "token: |\n", "echo > ", "> token ", "curl -u ", "a ?? ", "-ua=", `-ua\ `, "password is ", ":thin:a/b@",
		"read a ", "value: a name: token ", "\nvalue: a", `value:"`, `"token: # `, strings.Repeat(" ", longestName) + "value:", "value:'a' key: token ", "\n- value: |\n    a\n  name: token", "token: &a", "token = (", "'token = (','",
	} {
		for name, size := range map[string]int{"64K": 64 << 10, "1M": 1 << 20} {
			text := "curl " + strings.Repeat(unit, size/len(unit))
			b.Run(unit+"/"+name, func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					m.Text(text)
				}
			})
		}
	}
}
