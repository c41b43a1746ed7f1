package redact

// program says where a program takes secrets that no name gives away. Lists are of flags or other
// words, with spaces between them.
type program struct {
	secret    string // take a secret
	joined    string // takes one only as in -pSECRET
	login     string // take a user and a password
	separator string // between the two, if it is no colon
	cookie    string // take cookies, or the name of a file
	message   string // take prose
	stdin     string // make it read a secret from its input
	last      string // make its last operand a secret
	operands  int    // with just so many operands, the last is a secret
	reads     bool   // its input is a secret
	getopt    bool   // short flags may share a dash, and be joined to their value
	wrapper   bool   // its flags end where another command starts
}

// programOf knows a program or subcommand by a word of its command line and the word before that.
func programOf(previous, word string) program {
	type phrase struct{ previous, word string }
	switch word {
	case "curl":
		return program{login: "-u --user -U --proxy-user -E --cert", cookie: "-b", getopt: true}
	case "http", "https", "xh", "xhs":
		return program{login: "-a"}
	case "bearer": // http -A bearer
		return program{secret: "-a"}
	case "ab":
		return program{login: "-A -P", cookie: "-C"}
	case "lftp":
		return program{login: "-u", separator: ","}
	case "smbclient", "rpcclient":
		return program{login: "-U --user", separator: "%", getopt: true}
	case "sqlplus":
		return program{login: "sqlplus -S -s -L", separator: "/"}
	case "mysql", "mysqldump", "mysqlimport", "mysqlcheck", "mysqlsh", "mariadb", "mariadb-dump", "7z", "7za", "7zz", "rar", "unrar":
		return program{joined: "-p"}
	case "mysqladmin", "mariadb-admin":
		return program{joined: "-p", secret: "password"}
	case "mongo", "mongosh", "mongodump", "mongorestore", "mongoexport", "mongoimport", "cqlsh", "cypher-shell", "twine",
		"useradd", "usermod", "unlock-keychain", "create-keychain":
		return program{secret: "-p"}
	case "login":
		if previous == "vault" || previous == "cargo" {
			return program{operands: 1, reads: true}
		}
		return program{secret: "-p", getopt: previous == "docker" || previous == "podman"}
	case "redis-cli", "valkey-cli":
		return program{secret: "-a AUTH auth"}
	case "requirepass", "masterauth", "add-authtoken", "ConvertTo-SecureString":
		return program{secret: "requirepass masterauth add-authtoken ConvertTo-SecureString -String"}
	case "zip", "unzip", "sqlcmd", "bcp", "mosquitto_pub", "mosquitto_sub", "ipmitool": //nolint:misspell // its name
		return program{secret: "-P"}
	case "ldapsearch", "ldapadd", "ldapmodify", "ldapdelete", "ldapwhoami", "add-generic-password", "add-internet-password":
		return program{secret: "-w"}
	case "ldappasswd":
		return program{secret: "-w -a -s"}
	case "ssh-keygen":
		return program{secret: "-N -P"}
	case "sshpass":
		return program{secret: "-p", getopt: true, wrapper: true}
	case "sudo":
		return program{stdin: "-S --stdin", getopt: true, wrapper: true}
	case "openssl":
		return program{secret: "-k -K -hmac"}
	case "nmcli":
		return program{secret: "password psk"}
	case "nuget":
		return program{secret: "-k"}
	case "put-parameter":
		return program{secret: "--value"}
	case "pulumi":
		return program{last: "--secret"}
	case "htpasswd", "mosquitto_passwd": //nolint:misspell // its name
		return program{last: "-b", stdin: "-i", getopt: true}
	case "add_user", "change_password", "wpa_passphrase":
		return program{operands: 2, reads: true}
	case "passwd":
		if previous == "openssl" {
			return program{operands: 1, reads: true}
		}
		return program{reads: true}
	case "chpasswd", "smbpasswd", "vncpasswd", "kinit", "cryptsetup", "su", "encrypt_string":
		return program{reads: true}
	case "git":
		return program{message: "-m --message", getopt: true}
	case "gh", "glab":
		return program{message: "-t --title -b --body -d --description --notes"}
	}
	switch (phrase{previous, word}) {
	case phrase{"secret", "set"}, phrase{"secret", "create"}, phrase{"secret", "put"}, phrase{"secrets", "create"}, phrase{"versions", "add"},
		phrase{"env", "add"}, phrase{"secret-tool", "store"}, phrase{"pass", "insert"}:
		return program{secret: "-b --body --value", reads: true}
	case phrase{"secret", "generic"}:
		return program{login: "--from-literal", separator: "="}
	case phrase{"alias", "set"}: // MinIO's mc
		return program{operands: 4}
	case phrase{"pypi-token", word}: // Poetry's settings, which end with a repository's name
		return program{operands: 1}
	case phrase{"http-basic", word}:
		return program{operands: 2}
	}
	return program{}
}

// isSetter reports whether a word is followed by a name and its value, with no sign between them.
func isSetter(word string) bool {
	switch word {
	case "set", "setenv", "setx", "set-environment", "Set-Item", "ENV", "define", "config":
		return true
	}
	return false
}
