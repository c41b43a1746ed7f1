package trace

import (
	"encoding/binary"
	"net/netip"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"agentaudit/chain"
	"agentaudit/supervise/event"
)

// address is a copy of a struct sockaddr.
type address []byte

func (a address) family() int {
	if len(a) < 2 {
		return unix.AF_UNSPEC
	}
	return int(binary.LittleEndian.Uint16(a))
}

// internet returns an IPv4 or IPv6 address, or the zero value.
func (a address) internet() netip.AddrPort {
	var ip netip.Addr
	switch {
	case a.family() == unix.AF_INET && len(a) >= unix.SizeofSockaddrInet4:
		ip = netip.AddrFrom4([4]byte(a[4:8]))
	case a.family() == unix.AF_INET6 && len(a) >= 24: // the scope is optional
		ip = netip.AddrFrom16([16]byte(a[8:24])).Unmap()
	default:
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(ip, binary.BigEndian.Uint16(a[2:]))
}

// asDestination gives an address without a family that of IPv4, as a send does.
func (a address) asDestination() address {
	if a.family() == unix.AF_UNSPEC && len(a) >= unix.SizeofSockaddrInet4 {
		binary.LittleEndian.PutUint16(a, unix.AF_INET)
	}
	return a
}

// local returns a unix socket's path, or its abstract name after an @.
func (a address) local() (name string, abstract bool) {
	if a.family() != unix.AF_UNIX || len(a) == 2 {
		return "", false
	}
	if a[2] == 0 {
		return "@" + strings.TrimRight(string(a[3:]), "\x00"), true
	}
	return unix.ByteSliceToString(a[2:]), false
}

func (r *request) readAddress(pointer uint64, size uint32) (address, bool) {
	const largest = 128 // struct sockaddr_storage
	if pointer == 0 {
		return nil, true
	}
	a := make(address, min(size, largest))
	err := r.read(pointer, a)
	r.unseenSocket(err)
	return a, err == nil
}

// unseenSocket is unseen for a call that might reach out, as one on a unix socket can through a relay.
func (r *request) unseenSocket(err error) {
	before := len(r.events)
	if r.unseen(err, false); len(r.events) > before {
		r.events[before].Outward = r.tracer.options.Offline
	}
}

// reach reports a connection or a send to a.
func (r *request) reach(a address) {
	ev := event.Event{Kind: event.Connect}
	offline := r.tracer.options.Offline
	switch a.family() {
	case unix.AF_UNSPEC, unix.AF_NETLINK, unix.AF_ALG:
		return
	case unix.AF_INET, unix.AF_INET6:
		to := a.internet()
		if !to.IsValid() {
			return
		}
		ev.Address, ev.Outward = to.String(), offline && leaves(to)
	case unix.AF_UNIX:
		name, abstract := a.local()
		if !abstract {
			f, err := r.resolve(unix.AT_FDCWD, name, true)
			if err != nil {
				r.unseenSocket(err)
				return
			}
			name, ev.Futile = f.shown, f.presence != unknown && !f.is(unix.S_IFSOCK)
		}
		ev.Address, ev.Outward = name, offline && !ev.Futile && !r.tracer.isBound(name)
	default:
		ev.Address, ev.Outward = "family:"+strconv.Itoa(a.family()), offline
	}
	r.emit(ev)
}

func (r *request) connect() {
	if a, ok := r.readAddress(r.args[1], uint32(r.args[2])); ok {
		r.reach(a)
		r.connectOffline(a)
	}
}

// bind reports the file that a unix socket makes.
func (r *request) bind() {
	a, _ := r.readAddress(r.args[1], uint32(r.args[2]))
	name, abstract := a.local()
	if name == "" {
		return
	}
	if !abstract {
		f, err := r.resolve(unix.AT_FDCWD, name, false)
		if err != nil {
			r.unseen(err, true)
			return
		}
		r.emit(r.creation(chain.OpCreate, &f))
		if name = f.shown; f.presence == present {
			return
		}
	}
	r.tracer.noteBound(name)
}

// message is struct msghdr, as both supported architectures lay it out.
type message struct {
	name        uint64
	nameSize    uint32
	vectors     uint64
	vectorCount uint64
	control     uint64
	controlSize uint64
	_           int32
}

func (r *request) sendto() {
	if a, ok := r.readAddress(r.args[4], uint32(r.args[5])); ok {
		r.reach(a.asDestination())
		r.sendOffline(datagram{to: a, parts: []span{{r.args[1], r.args[2]}}, flags: r.int(3)})
	}
}

func (r *request) sendmsg() {
	m, a, ok := r.sendOne(r.args[1])
	if ok {
		r.sendOffline(datagram{to: a, message: m, flags: r.int(2)})
	}
}

func (r *request) sendmmsg() {
	const entrySize, most = 64, 1024 // the kernel sends no more in one call
	for i := range uint64(min(uint32(r.args[2]), most)) {
		m, a, ok := r.sendOne(r.args[1] + i*entrySize)
		// Sending fewer than asked is within the call's contract.
		if !ok || i == 0 && r.sendOffline(datagram{to: a, message: m, flags: r.int(3), batch: true}) {
			return
		}
	}
}

func (r *request) sendOne(pointer uint64) (message, address, bool) {
	m, err := readStruct[message](r, pointer)
	if err != nil {
		r.unseenSocket(err)
		return m, nil, false
	}
	a, ok := r.readAddress(m.name, m.nameSize)
	if ok {
		r.reach(a.asDestination())
	}
	return m, a, ok
}

// protocol names the kind of one of a thread's sockets, such as TCP, UDPv6 or UNIX-STREAM.
func (th *thread) protocol(fd int) string {
	var name [32]byte
	n, _ := unix.Getxattr(th.proc+"/fd/"+strconv.Itoa(fd), "system.sockprotoname", name[:])
	return unix.ByteSliceToString(name[:max(n, 0)])
}
