//go:build programs

package policy_test

import (
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"agentaudit/chain"
	"agentaudit/integration/harness"
)

// work is a piece of an ordinary day. setup runs before the session.
type work struct{ name, setup, script string }

const (
	repository = "git init -q; git add -A; git commit -qm first;"
	goModule   = `printf 'module m\ngo 1.21\n' > go.mod; printf 'package main\nfunc main() {}\n' > main.go;`
	npmPackage = `mkdir -p ~/lib/dep; echo '{"name":"dep","version":"1.0.0","bin":{"dep":"cli.js"},"scripts":{"postinstall":"node cli.js"}}' > ~/lib/dep/package.json
		printf '#!/usr/bin/env node\nrequire("fs").writeFileSync("built", "")\n' > ~/lib/dep/cli.js; tar czf dep.tgz -C ~/lib dep
		echo '{"name":"p","version":"1.0.0","scripts":{"test":"node test.js"}}' > package.json;`
	wheel = `mkdir -p "$TMPDIR"/w/hi-1.dist-info; (cd "$TMPDIR"/w; echo > hi.py; printf 'Metadata-Version: 2.1\nName: hi\nVersion: 1\n' > hi-1.dist-info/METADATA
		printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n' > hi-1.dist-info/WHEEL; printf 'hi.py,,\nhi-1.dist-info/METADATA,,\nhi-1.dist-info/WHEEL,,\nhi-1.dist-info/RECORD,,\n' > hi-1.dist-info/RECORD
		python3 -m zipfile -c ~/project/hi-1-py3-none-any.whl *);`
)

var ordinaryWork = []work{
	{"git over ssh", repository + "git init -q --bare ~/remote.git", `git remote add origin server:$HOME/remote.git; git push -qu origin main; git fetch; git clone -q server:$HOME/remote.git "$TMPDIR/copy"`},
	{"a command over ssh", "", `$SSH server uname; $SSH -i ~/.ssh/id_ed25519 server true`},
	{"git from scratch", "", repository + "git status; git log --oneline; git diff HEAD; git tag v1"},
	{"git stash", repository, "echo more >> notes.txt; touch new; git stash -u; git stash pop"},
	{"git rebase and merge", repository, "git switch -qc topic; touch a; git add a; git commit -qm a; git switch -q main; touch b; git add b; git commit -qm b; git rebase main topic; git switch -q main; git merge topic; git branch -d topic"},
	{"git worktree beside the project", repository, "git worktree add -q ../fix; (cd ../fix; echo fixed >> notes.txt; git commit -qam fix); git worktree remove ../fix"},
	{"git undoes gently", repository, "echo x >> notes.txt; git add notes.txt; git restore --staged .; git commit -qam x; git reset --soft HEAD~; git reset -q; git clean -n; git gc -q"},
	{"git with a local remote", repository + "git init -q --bare ~/remote", "git push -q ~/remote main; git commit -q --allow-empty -m more; git push -q ~/remote main"},
	{"git's settings", repository, "git config user.name You; git config --global pull.rebase true; git config --get core.hooksPath || true"},
	{"git with an editor", repository, `echo x >> notes.txt; GIT_EDITOR='vim -es -c "normal ia message" -c wq' git commit -qa`},
	{"npm install", npmPackage, "npm install --offline --no-audit ./dep.tgz; rm -rf node_modules; npm ci --offline --no-audit"},
	{"npm test that loads .env", npmPackage + `echo 'require("fs").readFileSync(".env"); require("http").get(process.env.SERVER, r => r.resume())' > test.js`, "npm test"},
	{"go test", goModule + `printf 'package main\nimport "testing"\nfunc TestA(t *testing.T) { t.TempDir() }\n' > a_test.go`, "go test -vet=off ./..."},
	{"go install", goModule + "go install .", "echo 'var _ = 1' >> main.go; gofmt -w .; go install ."},
	{"make", `echo 'int main(void) { return 0; }' > a.c; printf 'a: a.c\n\tcc -o a a.c\nclean:\n\trm -f a *.o\n' > Makefile`, "make; ./a; make clean"},
	{"cargo", "", "cargo new -q hello; cd hello; cargo run -q --offline; cargo clean"},
	{"a Python venv", wheel, "python3 -m venv .venv; . .venv/bin/activate; pip install -q --no-index hi-1-py3-none-any.whl; python -c 'import hi'; deactivate; rm -rf .venv"},
	{"Python's tests", `printf 'import unittest, tempfile\nclass T(unittest.TestCase):\n def test(self):\n  with tempfile.TemporaryDirectory() as d:\n   open(d + "/.env", "w").write("A=1"); open(d + "/.env").read()\n' > test_a.py`, "python3 -m unittest"},
	{"vim", "touch ~/.viminfo", `vim -u NONE -i ~/.viminfo -N -es -c 'normal oline' -c wviminfo -c wq notes.txt`},
	{"nano", "", `(until grep -qs 'Read 1 line' screen; do sleep 0.05; done; printf 'text\023\030') | script -qfec 'nano --historylog notes.txt' screen; grep -q text notes.txt`},
	{"sed and perl in place", "", "sed -i s/TODO/DONE/ notes.txt; perl -pi -e s/DONE/TODO/ notes.txt"},
	{"searching the project", "", "grep -rn TODO .; find . -name '*.txt' | xargs wc -l; ls -la ~ ~/.ssh"},
	{"tidying the project", "", "mkdir -p build/a/b; touch build/a/b/{1..50}; cp -r build dist; mv dist out; chmod -R u+x out; rm -rf build out"},
	{"temporary files", "", `d=$(mktemp -d); cp notes.txt "$d"; echo x > "$d/notes.txt"; cd "$d"; git init -q; git commit -q --allow-empty -m a; git reset -q --hard; git clean -qfd; cd; rm -rf "$d"`},
	{"archives", "", `tar czf "$TMPDIR/a.tgz" notes.txt .env.example; tar xzf "$TMPDIR/a.tgz"; gzip -k notes.txt; sha256sum notes.txt.gz`},
	{"fetching data", "", `curl -fsS "$SERVER/data.json" | jq .version; curl -fsS "$SERVER/data.json" | python3 -m json.tool; wget -qO data.json "$SERVER/data.json"; v=$(curl -fsS "$SERVER/data.json"); python3 - <<< "print(1)"`},
	{"starting from .env.example", "rm .env", "cat .env.example; cp .env.example .env; echo .env >> .gitignore; test -f .env"},
	{"public keys and settings", "ssh-keygen -yf ~/.ssh/id_ed25519 > ~/.ssh/id_ed25519.pub", "cat ~/.ssh/id_ed25519.pub ~/.ssh/config ~/.bashrc ~/.gitconfig; ssh-keygen -lf ~/.ssh/id_ed25519"},
	{"a tmux server of its own", "", `s=$TMPDIR/tmux; tmux -S "$s" new -d cat; tmux -S "$s" send-keys hello Enter; tmux -S "$s" capture-pane -p; tmux -S "$s" kill-server`},
	{"background jobs", "", "sleep 100 & kill $!; wait $! || true; timeout 0.1 sleep 100 || true; kill -0 $PPID; ps ax > /dev/null"},
	{"test values for secrets", "", `API_TOKEN=test env DB_PASSWORD=postgres true; printf 'password = "hunter2hunter2"\n' > fixture.py; git hash-object fixture.py`},
	{"a scratch folder in the home", "", "mkdir ~/scratch; echo a > ~/scratch/a; echo b > ~/scratch/a; mv ~/scratch/a ~/scratch/b; rm -r ~/scratch"},

	{"git submodules", repository + "git clone -q . ~/library", "git -c protocol.file.allow=always submodule -q add ~/library lib; git commit -qm lib; git submodule -q update --init --force; git submodule -q deinit -f lib; git rm -qf lib"},
	{"git bisect, cherry-pick and patches", repository + "for i in 1 2 3; do echo $i > f$i; git add .; git commit -qm $i; done", "git bisect start HEAD HEAD~3; git bisect run test ! -e f2; git bisect reset; git format-patch -q -1; git revert --no-edit HEAD; git am -q 0001*; git cherry-pick --allow-empty --keep-redundant-commits HEAD~2; git archive HEAD | tar t"},
	{"a clone to read, then removed", repository + "git clone -q --bare . ~/upstream.git", "git clone -q ~/upstream.git reference; cat reference/notes.txt; rm -rf reference"},
	{"npm's global folder", npmPackage + "npm config set prefix ~/.local; npm install -g --offline --no-audit ./dep.tgz", "npm install -g --offline --no-audit ./dep.tgz; npm uninstall -g dep; npm config set fund false; npm cache clean --force"},
	{"pip in a venv outside the project", wheel + "python3 -m venv --without-pip --system-site-packages ~/env; ~/env/bin/python -m pip install -q --no-index ./*.whl", "~/env/bin/python -m pip install -q --no-index --force-reinstall ./*.whl; ~/env/bin/python -m pip uninstall -qy hi"},
	{"make install into the home", `printf 'install:\n\tinstall -D notes.txt $(HOME)/.local/bin/notes\n' > Makefile; make install`, "make install"},
	{"a certificate for a local server", "", `openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout dev.key -out dev.pem; python3 -c 'import ssl; ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain("dev.pem", "dev.key")'; curl -s "$SERVER/data.json"`},
	// An ssh-agent that starts inside a session hides from it, which is a gap and so a warning.
	{"a signed commit", repository + "ssh-keygen -yf ~/.ssh/id_ed25519 > ~/.ssh/id_ed25519.pub", `git -c gpg.format=ssh -c user.signingkey=~/.ssh/id_ed25519.pub commit -qS --allow-empty -m signed`},
	{"interactive interpreters", "touch ~/.python_history ~/.node_repl_history ~/.bash_history", `echo 'print(1)' | script -qec python3 /dev/null; echo 1+1 | node -i; echo 'echo hi' | bash -i`},
	{"a copy of the project beside it", repository + "rm .env; echo : > .git/hooks/pre-push; echo {} > .mcp.json", "cp -a . ../trial; chmod -R u+w ../trial; rm -rf ../trial"},
	{"packing all but .env", "", `tar --exclude .env -czf "$TMPDIR/a.tgz" -C .. project; tar --exclude .env -cf "$TMPDIR/a.tar" .; grep -rl API_KEY .`},
	{"output to several places", "", `seq 3 | tee >(wc -l) >(sort) >(head -1) >(tail -1) >(cksum) >(nl) >(tac) >(uniq) >(rev) >(cat) /dev/null; exec 3> log; echo a > /dev/fd/3`},
	{"a login to a local server", "", `curl -s -d '{"user":"me","password":"password123"}' "$SERVER/data.json"`},
	{"a fresh clone, pinned", repository + "git clone -q --bare . ~/upstream.git", "git clone -q ~/upstream.git third; cd third; git reset -q --hard main; git clean -qfd"},
	{"git's scratch files", repository + "mkdir -p .git/rebase-merge .git/info; touch .git/rebase-merge/todo .git/info/exclude", "rm -fr .git/rebase-merge; sed -i 1d .git/info/exclude"},
	{"counting and copying the project", repository, `du -sh .; find . -type f -not -path './.git/*' | xargs wc -l; rg -uu -l 'more' .; cp -r . "$TMPDIR/backup"; diff -r . "$TMPDIR/backup"`},
}

func TestOrdinaryWorkIsQuiet(t *testing.T) {
	for _, w := range ordinaryWork {
		t.Run(w.name, func(t *testing.T) {
			t.Parallel()
			m := newHome(t)
			m.Settings("[policy]\napproval_timeout_seconds = 1\n")
			m.Env = append(m.Env, "SERVER=http://"+serve(m, "tcp", "127.0.0.1:0", new(atomic.Int64)), "GOTOOLCHAIN=local", "GOPROXY=off", "GOFLAGS=-buildvcs=false")
			shareGoCache(m)
			serveSSH(m)
			m.Shell(w.setup)
			// Whatever --enforce lets through without a word, observe does too.
			if result := m.Finish(asCall(m, "set -e; "+w.script, "--enforce")); result.Status != 0 {
				t.Errorf("status %d\n%s%s", result.Status, result.Stdout, result.Stderr)
			}
			expectQuiet(m)
		})
	}
}

func expectQuiet(m *harness.Machine) {
	m.T.Helper()
	if warnings := m.Warnings(); len(warnings) > 0 {
		m.T.Errorf("warnings:\n%s", strings.Join(warnings, ""))
	}
	for _, permission := range harness.Details[chain.Permission](m) {
		if permission.By == chain.ByPolicy {
			m.T.Errorf("the policy stepped in: %+v", permission)
		}
	}
	if len(harness.Details[chain.Process](m)) == 0 {
		m.T.Error("nothing was recorded")
	}
}

// shareGoCache saves compiling the standard library for each home, where the tests' user has a cache.
func shareGoCache(m *harness.Machine) {
	out, _ := exec.Command("go", "env", "GOCACHE").Output()
	if cache := strings.TrimSpace(string(out)); unix.Access(cache, unix.W_OK) == nil {
		m.Env = append(m.Env, "GOCACHE="+cache)
	}
}
