package main

import "fmt"

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (completionCommand) Help() string {
	return `Example, for ~/.bashrc:
  source <(audit completion bash)`
}

// Each script has audit itself complete the line in COMP_LINE, so none knows the commands. After
// exec's "--", the shell completes the wrapped command as if it stood alone.
const (
	bashCompletion = `_audit() {
	local i
	for ((i = 2; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- ]] && declare -F _command_offset >/dev/null; then
			_command_offset $((i + 1))
			return
		fi
	done
	mapfile -t COMPREPLY < <(COMP_LINE=${COMP_LINE:0:COMP_POINT} audit)
}
complete -o default -F _audit audit
`
	zshCompletion = `#compdef audit
_audit() {
	local dashes=${words[(i)--]}
	if ((dashes < CURRENT)); then
		shift $dashes words
		((CURRENT -= dashes))
		_normal
	else
		compset -P '--*='
		compadd -- ${(f)"$(COMP_LINE=${words[1,CURRENT]} audit)"} || _files
	fi
}
if [[ ${funcstack[1]} == _audit ]]; then _audit; else compdef _audit audit; fi
`
	fishCompletion = `function __audit_complete
	set -l words (commandline -opc)
	if set -l dashes (contains -i -- -- $words)
		set -e words[1..$dashes]
		complete -C (string join -- ' ' (string escape -- $words) (commandline -ct))
	else
		set -l flag (commandline -ct | string match -r -- '^--.*=')
		COMP_LINE=(commandline -cp) audit | string replace -r -- '^' "$flag"
	end
end
complete -c audit -a '(__audit_complete)'
`
)

func (c *completionCommand) Run() error {
	_, err := fmt.Print(map[string]string{"bash": bashCompletion, "zsh": zshCompletion, "fish": fishCompletion}[c.Shell])
	return err
}
