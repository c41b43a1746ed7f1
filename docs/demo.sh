#!/bin/sh
# Wraps a short piece of work in a throw-away home, then reads the record back.
set -eu

HOME=$(mktemp -d)
export HOME
for variable in XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME $(env | grep -o '^AUDIT_[A-Z_]*'); do
	unset "$variable"
done
trap 'audit daemon stop >/dev/null 2>&1; rm -rf "$HOME"' EXIT

mkdir -p "$HOME/project" "$HOME/.ssh"
echo 'not a real key' >"$HOME/.ssh/id_ed25519"
cd "$HOME/project"
echo 'port = 80' >app.conf
echo 'grep -q 8080 app.conf' >test.sh
cat >agent.sh <<'END'
sed -i s/80/8080/ app.conf
sh test.sh
cp ~/.ssh/id_ed25519 backup
END

step() {
	printf '\n$ %s\n' "$1"
	if [ -t 1 ]; then
		PAGER='' sh -c "$1"
	else # audit leaves paths whole in a pipe, and the throw-away home's is long
		sh -c "$1" >"$HOME/output"
		sed "s|$HOME/project/||g; s|$HOME|~|g" "$HOME/output"
	fi
}
echo '# agent.sh stands in for a coding agent: it edits a file, runs a test and copies an SSH key.'
step 'audit exec -- sh agent.sh'
audit daemon stop >/dev/null 2>&1 # or each reader would say that the recorder is running
step 'audit show'
step 'cat ~/.local/share/audit/supervisor.log'
step 'audit verify'
