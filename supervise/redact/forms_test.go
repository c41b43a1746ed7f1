package redact

import (
	"slices"
	"strings"
	"testing"
)

// These are marked as [cases] are.

var inputCases = []string{
	"echo «pw» | docker login -u me --password-stdin", "printf %s «pw» | podman login --password-stdin x", `printf '%s\n' "«a b»"|helm registry login x --password-stdin`,
	"echo -n '«a;b|c»' | sudo -S ls", `printf '«pw\n»' | sudo -kS -u x ls`, "echo «pw» | sudo --stdin ls", "/bin/echo «pw» | gh auth login --with-token", "echo '«me:pw»' | sudo chpasswd",
	"echo «pw» | gpg --batch --passphrase-fd 0 -d x", "echo «pw» | docker secret create db -", "echo «pw» | npx wrangler secret put NAME", "echo «pw» | vercel env add NAME production",
	"echo «pw» | gcloud secrets versions add db --data-file=-", "echo «cHc=» | base64 -d | app --token-stdin", "echo «pw» | ssh host sudo -S ls", "echo «pw» | cryptsetup luksOpen /dev/x y",
	"echo «pw» \\\n  | docker login \\\n  --password-stdin", "echo «pw» |\n  kinit me", "(echo «pw»; echo «pw») | smbpasswd -s -a me", "{ echo «a»; echo «b»; } | passwd", "yes «pw» | passwd me",
	"echo «pw» | openssl enc -pass stdin", "echo start; echo «pw» | gh secret set NAME && echo done", `echo '«{"a": "b"}»' | docker login -u _json_key --password-stdin`,
	`ssh host "echo '«pw»' | sudo -S ls"`, `eval 'echo '"'"'«a b»'"'"' | sudo -S ls'`, `bash -c "echo \"«a b»\" | sudo -S ls"`, `eval 'echo '\''«pw»'\'' | chpasswd'`,
	"docker login --password-stdin <<< «pw»", "sudo -S sh -c 'a; b' <<<'«a b»'; ls", "<<< «pw» sudo -S ls", `gpg --passphrase-fd 3 x 3<<<"«pw»"`, "app --password-file <(echo «pw») x",
	"chpasswd <<EOF\n«me:pw\nyou:pw»\nEOF\nls", "cat <<-'END' | docker secret create db -\n«pw»\n\tEND\nls",
	"echo «pw» > ~/.vault_pass", "printf %s '«pw»' >secrets/db_password.txt", "echo '«db:5432:*:me:pw»' >> ~/.pgpass", "echo «pw» | tee ~/.vault_pass", "cat > .pgpass <<EOF\n«db:5432:*:me:pw»\nEOF",
	`echo «pw» | sudo -p "Password please" -S ls`, "cat <<< «pw» | sudo -S ls", "echo «pw» 2>/dev/null | sudo -S ls",
	"echo «pw» | sshpass ssh host", "read PASSWORD <<< «pw»", "read -rs DB_PASSWORD <<<'«a b»'; ls", "read -r -d '' API_KEY <<< «abc»",

	"echo ls | sshpass -e ssh host", "read name <<< me", "read TOKEN < file", "echo a | read the token", "read KEY VALUE <<< 'a b'",
	"echo y | apt install sshpass curl", "cerr << \"Failed to read password file: \" << path;\nreturn 1;", "gh issue create -t \"Cannot read token\" -F - <<EOF\ntext\nEOF",
	`echo "$PW" | sudo -S ls`, "echo ${{ secrets.PW }} | docker login --password-stdin", `printf '%s' "$(cat f)" | sudo -S ls`, "echo $(cat f) | chpasswd", `sudo -S ls <<< "$PW"`,
	"echo hello | sudo tee x", "echo hello; cat f | sudo -S ls", "echo hello | cat; sudo -S ls", "echo hello || passwd", "echo hello | tee -a /etc/passwd", "echo hello | sudo sort -S 1G",
	"cat <<EOF\nrun passwd\nEOF", "chpasswd < f; cat <<< hello", "echo hello > notes.txt", "echo hello > token.go", "cat > cmd/passwd <<EOF\nhello\nEOF", "echo hello | cat\npasswd",
}

var flagCases = []string{
	"curl -b '«sid=abc; x=1»' -u me:«pw» -U you:«pw» url", "curl -sb «sid=abc» url", "curl --cookie=«sid=abc»", "curl --proxy-user me:«pw»", "curl -E me.p12:«pw» url", "curl -u 'me:«a b;c»' url",
	"curl https://x/login -u me:«pw»", `curl -H "Content-Type: text/plain; charset=utf-8" -u me:«pw»`, "curl -d '{\n}' -u me:«pw»", "curl -u «" + random + "»: url", `mysql -e "select 1; select 2" -p«pw»`,
	"http -a me:«pw» example.org", "xh POST :80/a -a me:«pw»", "https -A bearer -a «abc» x", "ssh-keygen -p -P «old» -N «new»", "ldappasswd -w «a» -s «b»", "smbclient //x/y -U me%«pw»", "lftp -u me,«pw» host",
	"7z a -p«pw» x.7z", "ipmitool -U me -P «pw»", "openssl enc -aes-256-cbc -k «pw»", "security unlock-keychain -p «pw»", "security add-generic-password -a me -w «pw»",
	"docker login -p=«pw»", "gh secret set NAME -b «abc»", "az keyvault secret set --name db --value «abc»", "aws ssm put-parameter --name /a/b --value «abc»", "dotnet nuget push x -k «abc»",
	"useradd -p «pw» me", "ab -A me:«pw» url", "mariadb-dump -p«pw»", "redis-server --requirepass «pw»", "kubeadm join --certificate-key «abc»", "wget --http-password=«pw» url", "java -Ddb.password=«pw» -jar x",
	"htpasswd -bc file me «pw»", "htpasswd -nbB me '«a b»' > f", "mysqladmin -u root password «pw»", "rabbitmqctl add_user me «pw»", "redis-cli AUTH «pw»", "redis-cli config set requirepass «pw»", "vault login «abc»",
	"mc alias set s3 https://x me «pw»", "openssl passwd -6 «pw»", "wpa_passphrase home «pw»", "nmcli dev wifi connect home password «pw»", "ngrok config add-authtoken «abc»", "cargo login «abc»",
	"pulumi config set --secret db «pw»", "sqlplus me/«pw»@db", "poetry config pypi-token.pypi «abc»", "kubectl create secret generic db --from-literal=a=«pw» --from-literal b='«pw»'",
	`curl -u "$USER":«pw» url`, "docker login -u me -p«pw»", "tailscale up --authkey «abc»", `run(["curl", "-u", "me:«pw»", url])`, "['app','--password','«pw»']",

	"curl -b cookies.txt url", "curl -u me url", "curl http://x -a -T f", "wget http://x:80 -a log", "grep http -a file", "ls http -a; ls -a b:c", "docker run --name mongo -p 27017:27017 mongo", "htpasswd -c file me",
	"vault login -method=ldap username=me", "vault login failed for a reason", "curl 'x'; ls -U a:b", "mysql isn't here; cp -pr a b", "git checkout -b a=b", "sshpass -f file ssh -p 22 host",
}

var variableCases = []string{
	"set -x API_KEY «abc»", "set -gx DB_PASSWORD '«a b»'; ls", "set -Ux KEY «abc»", "set --global --export TOKEN «abc»", "setenv API_KEY «abc»", `$env:API_KEY = "«abc»"`, "$Env:TOKEN='«abc»'",
	`setx API_KEY "«abc»"`, "setx /M API_KEY «abc»", "Set-Item -Path Env:API_KEY -Value «abc»", `ConvertTo-SecureString "«pw»" -AsPlainText`, `[Environment]::SetEnvironmentVariable("API_KEY", "«abc»")`,
	"git config --global github.token «abc»", "npm config set -g //r/:_authToken «abc»", `dotnet user-secrets set "Db:Password" "«pw»"`, "tmux set-environment -g API_KEY «abc»", `: "${DB_PASSWORD:-«pw»}"`, "${API_KEY:=«abc»}",

	"set -x PATH bin", "set -x API_KEY (cat f)", "set -x API_KEY $other", "set -e API_KEY; ls", "set -x\nTOKEN next", "the config token expired", "${TOKEN:-}", "${TOKEN:?missing}", "${TOKEN:+set}", "${TOKEN:0:4}",
}

var dataCases = []string{
	"password:\n  «pw»\nuser: me", "db:\n  password: |\n    «a\n\n    b: c»\n  user: me", "- token: >-\r\n    «abc»\r\n  a: b", "api_key: # mine\n  \"«abc»\"\n", "password: «correct horse; staple»\nuser: me",
	"- name: DB_PASSWORD\n  value: |\n    «pw»\n- name: A", "- name: db-password\n  value:\n    «pw»", "- key: API_KEY\n  value: «abc»", "     9→  password:\n    10→    «pw»\n    11→  user: me", "+  password: >\n+    «pw»\n+  a: b",
	"\"password\":\n  \"«pw»\"", "ParameterKey=DBPassword,ParameterValue=«pw»", `<add key="ApiKey" value="«abc»"/>`, `<input name="password" value="«pw»">`,
	`page.fill("#password", "«pw»")`, `headers.set('X-Api-Key', '«abc»')`, `os.getenv("API_KEY", "«abc»")`, `HTTPBasicAuth("me", "«pw»")`, `smtp.login("me", "«pw»")`, `#define API_KEY "«abc»"`,
	"requirepass «pw»\nport 1", "IDENTIFIED WITH mysql_native_password BY '«pw»'", "SET PASSWORD FOR me = '«pw»'", "token                «abc123def456»\ntoken_duration  1h", "| password | «abc123def456» |",
	"The root password is «Tr0ub4dor3»", "A temporary password is generated for root@localhost: «Tr0ub4dor3»", "Password for me: «Tr0ub4dor3»", "Unseal Key 1: «" + random + "»", "PresharedKey = «abc»", `psk="«pw»"`,
	"\x1b[1mpassword\x1b[0m: \x1b[32m«pw»\x1b[0m", "\x1b[34m\"token\"\x1b[0m\x1b[1m:\x1b[0m \x1b[32m\"«abc»\"\x1b[0m", "jdbc:oracle:thin:me/«pw»@db:1521", "https://«9f86d081884c7d659a2feaa0c55ad015:x-oauth-basic»@host", "MNEMONIC='«a b c»'",
	"db.password: |\n  «pw»", `printf 'password:\n  «pw\nuser:» me' > f`, "process.env.API_KEY || '«abc»'", `ENV["TOKEN"] ||= "«abc»"`, "│ password │ «Tr0ub4dor3» │", "Your API key is «Tr0ub4dor3»",
	"**Password:** «pw»", "`API_KEY`: `«abc»`", "JWT=«abc» DB_CREDS=«me:pw» API_KEYS=«a,b» passcode=«1234»", `db.auth("me", "«pw»")`,
	"password: &db «pw»\nuser: me", "token: &t !!str |\n  «abc»\na: b", "secret: !!binary\n  «YWJj»", `password: &db "«pw»"`, `const TOKEN: &str = "«abc»";`, "password = «!!pw»\n", "tls.key: «YWJj»\ntls.crt: YWJj", `PASSWORD = ("«pw»")`, "API_KEY = (\n    '«abc»'\n)",
	"- value: «pw»\n  name: DB_PASSWORD\n- name: A", `[{"Value": "«abc»", "Key": "API_KEY"}]`, `<input value="«pw»" name="password">`, "ParameterValue=«pw»,ParameterKey=DBPassword",
	"- value: «my pass phrase»\n  name: DB_PASSWORD", "ParameterValue=a,ParameterKey=B ParameterValue=«pw»,ParameterKey=DBPassword", `credentials = ("«me»", "«pw»")`, "PASSWORD = ('«a»'\n  '«b»')",
	"- value: |\n    «a\n\n    name: b»\n  name: DB_PASSWORD\n- name: A\n  value: b", "- Value: >-\r\n    «abc»\r\n  Key: 'API_KEY'", "- value:\n    «pw»\n  name: db-password",
	"- value: «" + strings.Repeat(random, 8) + "»\n  name: API_KEY", "- value: «pw»\n  type: text\n  # mine\n  name: DB_PASSWORD", "     9→- value: |\n    10→    «pw»\n    11→  name: TOKEN",
	`{"value": "«` + strings.Repeat(random, 8) + `»", "name": "API_KEY"}`, "{\n  \"value\": \"«a>b} - c»\",\n  \"name\": \"API_KEY\"\n}", `<input value='«a>b»' name="password">`,
	"- value: «Xk9;fT2(qLm77»\n  name: DB_PASSWORD", "- value: «correct horse's battery»\n  name: DB_PASSWORD", "- name: DB_PASSWORD\n  value: «ab1|cd2\\ef3;»\n- name: A",
	"password: «Xk9;fT2(qLm77»\nuser: me", "token: «fT2[q{Lm77»", strings.Repeat(" ", 130) + "password: |\n" + strings.Repeat(" ", 134) + "«pw»",
	"/back?code=«" + random + "»&state=1", "PHPSESSID=«abc»", "/a;jsessionid=«abc»",

	"- name: A\n  value: b\n- name: DB_PASSWORD\n  valueFrom: c", `[{"value": "b"}, {"name": "API_KEY"}]`, "/list?code=DE&n=1", "token = (a + b)", "fn f(token: &mut Token, secret: &str) {", "T{Token: &token, N: 1}", "secret: &shared\n  secretName: db", "XDG_SESSION_ID=c12",
	"ParameterKey=Bucket,ParameterValue=assets ParameterKey=DBPassword,UsePreviousValue=true", `Env(name="HOST", value="db"), Env(name="API_KEY")`, "value: production\n---\nname: db-secret",
	"- name: A\n  value: |\n    b\n- name: TOKEN", "a:\n  value: |\n    b\nname: TOKEN", "- value: |\n    b\n  ref:\n    name: TOKEN", "- value: |\n    b\n  name: A\n  key: TOKEN",
	"Name: HOST\nValue: db\nType: text\n\nName: TOKEN", "name: HOST\nvalue: db\nname: TOKEN", "- value: b\n  name: TOKEN_FILE",
	"  token: tokens[0]", "  token: next(1),", "  secret: sha256(",
	"echo GITHUB_TOKEN: && printenv X", "echo password: & wget x", "--tls-key certs/server1.key", "--from-file=tls.key=server.key",
	"secret:\n  secretName: db\n", "token:\n  - a\n", "password:\nuser: me", "if not token:\n    raise Missing", "class Token:\n    pass", "token: |\n  ${{ secrets.X }}\n", "password:\n  # none\n", "  token: string;",
	"- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      name: db\n      key: a\n- name: A\n  value: b", `log("token", "expired")`, "the password is wrong", "Password for me: ", "token    Manage tokens", "the token is 12 bytes",
	`h.Set("Authorization", "Basic "+login)`, `h.get('Authorization', '').split()`, "#define TOKEN_INIT { 0 }", "case \"password\":\n  next()", "kinds = ('access_token', 'refresh_token')", "printf a, b->{token}",
	"name: token\n" + strings.Repeat("and so on ", 30) + "value = 3",
}

func TestArgumentsOfOneProgram(t *testing.T) {
	for _, marked := range []string{
		"curl¦-H¦Accept: a; b¦-b¦«a=1; b=2»¦-u¦me:«a b»¦url", "http¦-a¦me:«pw»¦url", "htpasswd¦-b¦file¦me¦«a b»", "bash¦-c¦echo «pw» | sudo -S ls¦name", "fish¦-c¦set -x API_KEY «abc»",
		"echo¦hello¦passwd", "git¦commit¦-m¦fix token=«refresh2» handling",
	} {
		text, want := expected(marked)
		if got := strings.Join(New(nil).Args(strings.Split(text, "¦")), "¦"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestSecretIsKnownWhenItComesAgain(t *testing.T) {
	m := New(nil)
	m.Text("/bin/echo Swordfish | sudo -S ls; TOKEN=k9-k9-k9; PASSWORD=postgres; token: self.token; f(token=token, a)")
	if got := m.Args([]string{"echo", "Swordfish", "x/k9-k9-k9", "postgres", "self.token"}); !slices.Equal(got, []string{"echo", Mask, "x/" + Mask, "postgres", "self.token"}) {
		t.Errorf("arguments: %q", got)
	}
	if got := m.Snippet("a token, k9-k9-k9"); got != "a token, "+Mask {
		t.Errorf("output: %q", got)
	}
	// Otherwise a command could hide a file from the record by calling its name a secret.
	if got := m.Text("/etc/k9-k9-k9"); got != "/etc/k9-k9-k9" {
		t.Errorf("path: %q", got)
	}
}
