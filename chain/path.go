package chain

// Within reports whether a clean path is folder or lies below it. The root folder is given as "".
func Within(path, folder string) bool {
	n := len(folder)
	return len(path) >= n && (len(path) == n || path[n] == '/') && path[:n] == folder
}

// Moves reports whether the operation takes a file from one name to another.
func (op FileOp) Moves() bool { return op == OpRename || op == OpExchange }

// Operands returns the names that follow the operation in a summary. from may be empty.
func (op FileOp) Operands(path, from string) string {
	switch {
	case from == "":
		return path
	case op.Moves():
		return from + " -> " + path
	}
	return path + " -> " + from
}
