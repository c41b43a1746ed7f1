package trace

import (
	"cmp"
	"errors"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"agentaudit/supervise/event"
)

var (
	errNoFile  = errors.New("a pipe, socket or other descriptor without a path")
	errTooDeep = errors.New("the folder's path is too long")
	errNoStart = errors.New("/proc does not show the working directory")
)

// location is a place in the caller's tree, by two names. The root is "" in both.
type location struct {
	shown string // absolute and free of links
	reach string // leads us there, through /proc if need be
}

func (l location) child(name string) location {
	return location{l.shown + "/" + name, l.reach + "/" + name}
}

func (l location) parent() location {
	return location{l.shown[:max(0, strings.LastIndexByte(l.shown, '/'))], l.reach + "/.."}
}

// presence is what a look at a target found.
type presence uint8

const (
	present     presence = iota
	absent               // but its folder is there
	unreachable          // the call will not get as far as its folder
	unknown              // the caller may see what we cannot
)

// target is the file that a call is aimed at.
type target struct {
	location
	name     string // the last element of what the caller asked for
	folder   string // reaches the folder that holds it
	presence presence
	stat     unix.Stat_t
	private  bool
	writable bool // its folder is known to be
}

func (f *target) is(kind uint32) bool {
	return f.presence == present && f.stat.Mode&unix.S_IFMT == kind
}

func (f *target) missing() bool { return f.presence == absent || f.presence == unreachable }

// nameless reports a file that is open but in no folder: deleted, O_TMPFILE or memfd.
func (f *target) nameless() bool { return f.presence == present && f.stat.Nlink == 0 }

func fileID(stat *unix.Stat_t) event.FileID { return event.FileID{Dev: stat.Dev, Inode: stat.Ino} }

// operands reads the folder descriptor and name of a file. No name means the descriptor's own file.
func (r *request) operands(o operand) (dir int, name string, err error) {
	dir, flags := unix.AT_FDCWD, 0
	if o.dir != none {
		dir = r.int(o.dir)
	}
	if o.flags != none {
		flags = r.int(o.flags)
	}
	if o.name == none || r.args[o.name] == 0 && dir != unix.AT_FDCWD { // as futimens calls utimensat
		return dir, "", nil
	}
	if name, err = r.readName(r.args[o.name]); err == nil && name == "" && flags&unix.AT_EMPTY_PATH == 0 {
		err = unix.ENOENT
	}
	return dir, name, err
}

// find reads and resolves a call's file.
func (r *request) find(o operand) (target, error) {
	dir, name, err := r.operands(o)
	if err != nil {
		return target{}, err
	}
	if o.flags != none {
		flags := r.int(o.flags)
		o.follow = o.follow && flags&unix.AT_SYMLINK_NOFOLLOW == 0 || flags&unix.AT_SYMLINK_FOLLOW != 0
	}
	return r.resolve(dir, name, o.follow)
}

// origin returns the /proc link from which the caller's lookup of name starts, or "" for our own root.
func (r *request) origin(dir int, name string) string {
	switch absolute := strings.HasPrefix(name, "/"); {
	case absolute && !r.process.ownView.Load():
		return ""
	case absolute:
		return r.thread.proc + "/root"
	case dir == unix.AT_FDCWD:
		return r.thread.proc + "/cwd"
	}
	return r.thread.proc + "/fd/" + strconv.Itoa(dir)
}

// jump goes through one of /proc's links to an open file or folder.
func (r *request) jump(link string) (location, error) {
	if link == "" {
		return location{}, nil
	}
	text, err := r.readLink(link)
	switch {
	case errors.Is(err, unix.EACCES):
		return location{}, errHidden
	case errors.Is(err, unix.ENAMETOOLONG):
		return location{}, errTooDeep
	case err != nil:
		return location{}, err
	case !strings.HasPrefix(text, "/"):
		return location{}, errNoFile
	}
	if gone, marked := strings.CutSuffix(text, " (deleted)"); marked {
		if stat := new(unix.Stat_t); unix.Stat(link, stat) == nil && stat.Nlink == 0 {
			text = gone
		}
	}
	return location{strings.TrimSuffix(text, "/"), link}, nil
}

func (r *request) readLink(link string) (string, error) {
	n, err := unix.Readlink(link, r.scratch[:])
	return string(r.scratch[:max(n, 0)]), err
}

// resolve finds a file as the caller's kernel will: from its folder, descriptor or root, through
// links, and with its own meaning of /proc/self.
func (r *request) resolve(dir int, name string, follow bool) (target, error) {
	start, err := r.jump(r.origin(dir, name))
	if errors.Is(err, unix.ENOENT) && dir == unix.AT_FDCWD {
		return target{}, errNoStart // unlike a bad descriptor, that does not make the call fail
	} else if err != nil {
		return target{}, err
	}
	found, ok := r.leap(start, name, follow)
	if !ok {
		if found, err = r.walk(start, name, follow); err != nil {
			return target{}, err
		}
	}
	found.shown = cmp.Or(found.shown, "/")
	found.name = path.Base(cmp.Or(name, found.shown))
	if r.process.ownView.Load() {
		r.translate(&found)
	}
	return found, nil
}

// leap is walk for the usual case, in a fraction of the calls: the caller sees what we see, and the
// kernel finds no link on the way.
func (r *request) leap(start location, name string, follow bool) (target, bool) {
	if name == "" || r.process.ownView.Load() || strings.Contains(name, "..") {
		return target{}, false
	}
	full := path.Clean(start.shown + "/" + name)
	f := target{location: location{full, full}, folder: full[:max(1, strings.LastIndexByte(full, '/'))]}
	var err error
	if !strings.Contains(name, "/") {
		err = unix.Lstat(full, &f.stat)
	} else {
		var fd int
		how := unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
		if fd, err = unix.Openat2(unix.AT_FDCWD, full, &how); err == nil {
			err = unix.Fstat(fd, &f.stat)
			_ = unix.Close(fd)
		}
	}
	if errors.Is(err, unix.ENOENT) {
		f.presence, f.writable = absent, true
		return f, unix.Access(f.folder, unix.W_OK) == nil
	}
	return f, err == nil && (!follow || !f.is(unix.S_IFLNK))
}

func (r *request) walk(here location, rest string, follow bool) (target, error) {
	const maxLinks = 40 // the kernel's limit
	for links := 0; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		rest = strings.TrimLeft(rest, "/")
		switch name {
		case "", ".":
			continue
		case "..":
			if root, _ := r.jump(r.origin(0, "/")); here.shown != root.shown {
				here = here.parent()
			}
			continue
		}
		next := target{location: here.child(name), folder: here.reach + "/."}
		if err := unix.Lstat(next.reach, &next.stat); err != nil {
			return r.notFound(next, rest, err), nil
		}
		if !next.is(unix.S_IFLNK) || rest == "" && !follow {
			if rest == "" {
				return next, nil
			}
			here = next.location
			continue
		}
		if links++; links > maxLinks {
			return target{}, unix.ELOOP
		}
		var err error
		if here, rest, err = r.followLink(here, name, rest); err != nil {
			return target{}, err
		}
	}
	found := target{location: here, folder: here.reach + "/.."}
	if err := unix.Stat(cmp.Or(here.reach, "/"), &found.stat); err != nil {
		return r.notFound(found, "", err), nil
	}
	return found, nil
}

// followLink returns where a walk goes on after the link called name in the folder here.
func (r *request) followLink(here location, name, rest string) (location, string, error) {
	link := here.child(name)
	switch {
	case (name == "self" || name == "thread-self") && strings.HasSuffix(here.shown, "/proc"):
		return location{procDir(r.process.PID), r.thread.proc}, rest, nil
	case procOwner(here.shown) != 0:
		here, err := r.jump(link.reach)
		return here, rest, err
	}
	text, err := r.readLink(link.reach)
	if err == nil && strings.HasPrefix(text, "/") {
		here, err = r.jump(r.origin(0, text))
	}
	return here, text + "/" + rest, err
}

// procOwner returns the pid whose folder in /proc holds path, or 0.
func procOwner(path string) int {
	rest, ok := strings.CutPrefix(path, "/proc/")
	if !ok {
		return 0
	}
	number, _, _ := strings.Cut(rest, "/")
	pid, _ := strconv.Atoi(number)
	return pid
}

func (r *request) notFound(f target, rest string, err error) target {
	switch {
	case errors.Is(err, unix.ENOENT) && rest == "":
		f.presence = absent
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENOTDIR), errors.Is(err, unix.EACCES) && r.shares("user"):
		f.presence = unreachable
	default:
		f.presence = unknown
	}
	f.shown = path.Join(f.shown, rest)
	return f
}

// shares reports whether the caller is in our namespace of some kind, as far as we can see.
func (r *request) shares(kind string) bool {
	theirs, err := r.readLink(r.thread.proc + "/ns/" + kind)
	ours, _ := r.readLink("/proc/self/ns/" + kind)
	return err != nil || theirs == ours
}
