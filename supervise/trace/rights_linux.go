package trace

import (
	"errors"

	"golang.org/x/sys/unix"

	"agentaudit/supervise/event"
)

// needsWrite returns a change, marked if the caller cannot write to the file or folder at reach.
func (r *request) needsWrite(ev event.Event, reach string) event.Event {
	if ev.Futile {
		return ev
	}
	var stat unix.Stat_t
	switch err := unix.Access(reach, unix.W_OK); {
	case errors.Is(err, unix.EROFS):
		ev.Futile = true
	case !errors.Is(err, unix.EACCES) || unix.Stat(reach, &stat) != nil:
	case stat.Uid == r.tracer.uid:
		ev.Barred = !r.hasCapabilities()
	default: // those of another user namespace do not reach another user's files
		ev.Futile = !r.hasCapabilities() || !r.shares("user")
	}
	return ev
}

// isForeign reports another user's file, of which the caller can change nothing.
func (r *request) isForeign(f *target) bool {
	return f.presence == present && f.stat.Uid != r.tracer.uid &&
		errors.Is(unix.Access(f.reach, unix.W_OK), unix.EACCES) && !r.hasCapabilities() && r.shares("user")
}

// hasCapabilities reports whether the caller may be able to do what access(2) denies to us.
func (r *request) hasCapabilities() bool {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3, Pid: int32(r.thread.tid)}
	var sets [2]unix.CapUserData
	return unix.Capget(&header, &sets[0]) != nil || sets[0].Effective != 0
}
