package trace

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"

	"agentaudit/chain"
	"agentaudit/supervise/event"
)

func (f *target) event(kind event.Kind) event.Event {
	ev := event.Event{Kind: kind, Path: f.shown, Private: f.private, Dir: f.is(unix.S_IFDIR)}
	if f.presence == present {
		ev.File = fileID(&f.stat)
	}
	return ev
}

func (f *target) change(op chain.FileOp, futile bool) event.Event {
	ev := f.event(event.Write)
	ev.Op, ev.Futile = op, futile
	return ev
}

// isStream reports a terminal, pipe, socket or the like, whose use changes no file.
func (f *target) isStream() bool {
	return f.is(unix.S_IFCHR) || f.is(unix.S_IFIFO) || f.is(unix.S_IFSOCK)
}

// findToChange is find for a call that must not pass unreported.
func (r *request) findToChange(o operand) (target, bool) {
	f, err := r.find(o)
	r.unseen(err, true)
	return f, err == nil
}

// creation is a change that makes the name f.
func (r *request) creation(op chain.FileOp, f *target) event.Event {
	ev := f.change(op, f.presence == present || f.presence == unreachable)
	if f.writable {
		return ev
	}
	return r.needsWrite(ev, f.folder)
}

func (r *request) open(o operand, flags uint64) {
	dir, name, err := r.operands(o)
	if err != nil {
		r.thread.blocksOn.Store(r.args[o.name])
		r.unseen(err, opensToChange(flags))
		return
	}
	r.openName(dir, name, r.args[o.name], flags)
}

func (r *request) openat2() {
	how, err := readStruct[unix.OpenHow](r, r.args[2])
	if err != nil {
		r.unseen(err, true)
		return
	}
	dir, name, err := r.operands(at(0, 1))
	if how.Flags&notAFile != 0 {
		return
	} else if err != nil {
		r.unseen(err, opensToChange(how.Flags))
		return
	}
	if how.Resolve&unix.RESOLVE_IN_ROOT != 0 {
		name = "./" + name
	}
	r.openName(dir, name, r.args[1], how.Flags)
}

func (r *request) openByHandle() {
	r.emit(event.Event{Kind: event.Blind, Changes: opensToChange(r.args[2]), Reason: "it opens files by handle, which gives no path"})
}

func opensToChange(flags uint64) bool { return flags&(unix.O_ACCMODE|unix.O_CREAT|unix.O_TRUNC) != 0 }

func (r *request) openName(dir int, name string, pointer, flags uint64) {
	if !opensToChange(flags) && r.dullRead(dir, name) {
		return
	}
	exclusive := flags&(unix.O_CREAT|unix.O_EXCL) == unix.O_CREAT|unix.O_EXCL
	f, err := r.resolve(dir, name, flags&unix.O_NOFOLLOW == 0 && !exclusive)
	// Of the devices, only terminal lines wait to be opened.
	if flags&unix.O_NONBLOCK == 0 && (err != nil || f.is(unix.S_IFIFO) || strings.HasPrefix(f.shown, "/dev/tty")) {
		r.thread.blocksOn.Store(pointer)
	}
	if err != nil {
		r.unseen(err, opensToChange(flags))
		return
	}
	if f.isStream() || f.nameless() || f.is(unix.S_IFDIR) || f.is(unix.S_IFLNK) {
		return
	}
	var ev event.Event
	switch {
	case flags&unix.O_CREAT != 0 && (f.missing() || exclusive):
		ev = r.creation(chain.OpCreate, &f)
	case flags&(unix.O_ACCMODE|unix.O_TRUNC) != 0:
		if procOwner(f.shown) == r.process.PID {
			return // a process setting itself up
		}
		ev = r.needsWrite(f.change(chain.OpModify, f.missing()), f.reach)
		ev.Truncate, ev.Reads = flags&unix.O_TRUNC != 0, flags&unix.O_ACCMODE != unix.O_WRONLY
	default:
		ev = f.event(event.Read)
		ev.Futile = f.missing()
		if !r.watchesRead(f.shown, ev.File) {
			return
		}
	}
	r.emit(ev)
}

func (r *request) watchesRead(name string, file event.FileID) bool {
	watches := r.tracer.options.WatchesRead
	return watches == nil || watches(name[strings.LastIndexByte(name, '/')+1:], file)
}

// dullRead rules out most reads with one lstat. They are the bulk of all watched calls.
func (r *request) dullRead(dir int, name string) bool {
	reach := name
	if own, ok := strings.CutPrefix(name, "/proc/self/"); ok && !strings.Contains(own, "/") && !r.process.ownView.Load() {
		reach = r.thread.proc + "/" + own // runtimes keep reading their own maps and statm
	} else if strings.HasPrefix(name, "/proc/") || strings.HasPrefix(name, "/dev/") {
		return false // "self" would mean us
	} else if origin := r.origin(dir, name); origin != "" {
		reach = origin + "/" + name
	}
	var stat unix.Stat_t
	switch err := unix.Lstat(reach, &stat); {
	case err == nil:
		kind := stat.Mode & unix.S_IFMT
		return kind == unix.S_IFDIR || kind == unix.S_IFREG && !r.watchesRead(name, fileID(&stat))
	case errors.Is(err, unix.ENOENT) && !r.process.ownView.Load():
		return !r.watchesRead(name, event.FileID{})
	}
	return false
}

func (r *request) remove(o operand, folder bool) {
	f, ok := r.findToChange(o)
	if !ok {
		return
	}
	futile := f.missing() || f.presence == present && f.is(unix.S_IFDIR) != folder || folder && r.hasEntries(f.reach)
	r.emit(r.needsWrite(f.change(chain.OpDelete, futile), f.folder))
}

func (r *request) hasEntries(folder string) bool {
	fd, err := unix.Open(folder, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	// A signal to us ends a listing after any entry, even after "." alone.
	for {
		n, _ := unix.Getdents(fd, r.scratch[:512]) // enough for . and .. and the longest name
		if _, count, _ := unix.ParseDirent(r.scratch[:max(n, 0)], 1, nil); count > 0 || n <= 0 {
			return count > 0
		}
	}
}

// findBoth finds the two files of a rename or link.
func (r *request) findBoth(source, destination operand) (from, to target, ok bool) {
	if from, ok = r.findToChange(source); ok {
		to, ok = r.findToChange(destination)
	}
	return from, to, ok
}

func (r *request) rename(source, destination operand, flags uint64) {
	from, to, ok := r.findBoth(source, destination)
	if !ok {
		return
	}
	ev := to.change(chain.OpRename, from.missing() || to.presence == unreachable || crossesMounts(&from, &to))
	// A folder cannot move into itself, and between two names of one file nothing happens.
	sameFile := from.presence == present && ev.File == fileID(&from.stat)
	ev.Futile = ev.Futile || sameFile || strings.HasPrefix(to.shown, from.shown+"/") || strings.HasPrefix(from.shown, to.shown+"/")
	switch {
	case flags&unix.RENAME_EXCHANGE != 0:
		ev.Op, ev.Futile = chain.OpExchange, ev.Futile || to.missing()
	case to.presence == present:
		ev.Truncate = true
		mismatch := from.presence == present && from.is(unix.S_IFDIR) != to.is(unix.S_IFDIR)
		ev.Futile = ev.Futile || flags&unix.RENAME_NOREPLACE != 0 || mismatch || to.is(unix.S_IFDIR) && r.hasEntries(to.reach)
	}
	ev.From, ev.Dir = from.shown, from.is(unix.S_IFDIR)
	r.emit(r.needsWrite(r.needsWrite(ev, from.folder), to.folder))
}

// crossesMounts foresees EXDEV, after which mv copies and deletes.
func crossesMounts(from, to *target) bool {
	source, destination := placeOf(from.folder).mount, placeOf(to.folder).mount
	return source != destination && source != 0 && destination != 0
}

func (r *request) link(source, destination operand) {
	from, to, ok := r.findBoth(source, destination)
	if !ok {
		return
	}
	ev := r.creation(chain.OpCreate, &to)
	ev.Futile = ev.Futile || from.missing() || from.is(unix.S_IFDIR)
	if !from.nameless() {
		ev.Op, ev.From = chain.OpLink, from.shown
	}
	r.emit(ev)
}

func (r *request) symlink(o operand) {
	if f, ok := r.findToChange(o); ok {
		ev := r.creation(chain.OpSymlink, &f)
		ev.From, _ = r.readName(r.args[0])
		r.emit(ev)
	}
}

// makes decodes a call that makes a new name.
func makes(op chain.FileOp, o operand) func(*request) {
	return func(r *request) {
		if f, ok := r.findToChange(o); ok {
			r.emit(r.creation(op, &f))
		}
	}
}

// alters decodes a call that changes what is known about a file.
func alters(op chain.FileOp, o operand) func(*request) {
	return func(r *request) {
		if f, ok := r.findToChange(o); ok && !f.nameless() && !f.is(unix.S_IFCHR) {
			ev := f.change(op, f.missing())
			ev.Barred = r.isForeign(&f)
			if mode := r.args[max(o.dir, o.name)+1]; op == chain.OpChmod { // it follows whatever names the file
				ev.SetID, ev.Locks = mode&unix.S_ISUID != 0, mode&unix.S_IRWXU != unix.S_IRWXU
			}
			r.emit(ev)
		}
	}
}
