package trace

import (
	"errors"
	"net/netip"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"agentaudit/supervise/event"
)

// Offline has two layers, because another thread can change a call's memory after we have read it.
// Every internet socket is made here and tied to loopback, which its user cannot undo. And where
// the kernel lends us the socket, we connect and send on the caller's behalf with the address that
// we checked: the tie alone would let a datagram name another interface, or a resolver on loopback.

// leaves reports whether traffic to an address can get off the machine.
func leaves(to netip.AddrPort) bool {
	const dns = 53 // resolvers on loopback relay outward
	return to.Port() == dns || !to.Addr().IsLoopback() && !to.Addr().IsUnspecified()
}

// setns keeps an offline caller out of network namespaces that others have connected.
func (r *request) setns() {
	r.changeView()
	name, _ := r.readLink(r.thread.proc + "/fd/" + strconv.Itoa(r.int(0)))
	if r.tracer.options.Offline && (r.int(1)&unix.CLONE_NEWNET != 0 || r.int(1) == 0 && !strings.HasPrefix(name, "mnt:") && !strings.HasPrefix(name, "user:")) {
		r.emit(event.Event{Kind: event.Connect, Address: "namespace:" + name, Outward: true})
	}
}

func (r *request) socket() {
	family, kind, protocol := r.int(0), r.int(1), r.int(2)
	plain := kind &^ (unix.SOCK_CLOEXEC | unix.SOCK_NONBLOCK)
	tcp := plain == unix.SOCK_STREAM && (protocol == 0 || protocol == unix.IPPROTO_TCP)
	udp := plain == unix.SOCK_DGRAM && (protocol == 0 || protocol == unix.IPPROTO_UDP)
	switch internet := family == unix.AF_INET || family == unix.AF_INET6; {
	case internet && !r.shares("net"):
		// A namespace that the tree made has no way out, and our socket would give it one to our loopback.
	case internet && (tcp || udp):
		r.perform = func() { r.giveSocket(family, kind, protocol) }
	case internet && protocol == unix.IPPROTO_MPTCP:
		// Go's listeners try this first, and fall back to TCP.
		r.perform = func() { r.tracer.listener.answer(r.id, 0, unix.EPROTONOSUPPORT) }
	default:
		name := "socket:" + strconv.Itoa(family) + "/" + strconv.Itoa(plain) + "/" + strconv.Itoa(protocol)
		r.emit(event.Event{Kind: event.Connect, Address: name, Outward: true})
	}
}

func (r *request) giveSocket(family, kind, protocol int) {
	fd, err := unix.Socket(family, kind|unix.SOCK_CLOEXEC, protocol)
	if err == nil {
		defer unix.Close(fd)
		if err = unix.BindToDevice(fd, "lo"); err == nil {
			err = r.tracer.listener.answerWithFile(r.id, fd, uint32(kind&unix.SOCK_CLOEXEC))
		}
	}
	if err != nil {
		r.answer(0, err)
	}
}

func (r *request) answer(value int, err error) {
	errno, ok := errors.AsType[unix.Errno](err)
	if err != nil && !ok {
		errno = unix.EACCES
	}
	r.tracer.listener.answer(r.id, value, errno)
}

// onSocket arranges to make the call ourselves, if its socket's protocol starts with one of the
// names. It reports whether it did.
func (r *request) onSocket(call func(socket int) (int, error), protocols ...string) bool {
	if !r.tracer.options.Offline {
		return false
	}
	protocol := strings.TrimSuffix(r.thread.protocol(r.int(0)), "v6")
	for _, wanted := range protocols {
		if protocol == wanted {
			r.perform = func() {
				socket, err := r.borrow(r.int(0))
				if err != nil {
					r.proceed()
					return
				}
				value, err := call(socket)
				_ = unix.Close(socket)
				r.answer(value, err)
			}
			return true
		}
	}
	return false
}

func (r *request) connectOffline(to address) {
	r.onSocket(func(socket int) (int, error) {
		return result(unix.Syscall(unix.SYS_CONNECT, uintptr(socket), uintptr(unsafe.Pointer(unsafe.SliceData(to))), uintptr(len(to))))
	}, "TCP", "UDP")
}

func result(value, _ uintptr, errno unix.Errno) (int, error) {
	if errno != 0 {
		return 0, errno
	}
	return int(value), nil
}

// span is struct iovec.
type span struct{ start, size uint64 }

// datagram is a send, whose data is either parts or the message's vectors.
type datagram struct {
	to      address
	parts   []span
	message message
	flags   int
	batch   bool // the first entry of a sendmmsg
}

func (r *request) sendOffline(d datagram) bool {
	if d.flags&unix.MSG_FASTOPEN != 0 && r.onSocket(func(int) (int, error) { return 0, unix.EOPNOTSUPP }, "TCP") {
		return true // as where Fast Open is switched off; the caller then connects
	}
	return r.onSocket(func(socket int) (int, error) {
		sent, err := r.send(socket, d)
		if err != nil || !d.batch {
			return sent, err
		}
		size := uint32(sent)
		local := []unix.Iovec{{Base: (*byte)(unsafe.Pointer(&size)), Len: 4}}
		_, err = unix.ProcessVMWritev(int(r.tid), local, []unix.RemoteIovec{{Base: uintptr(r.args[1]) + unsafe.Sizeof(d.message), Len: 4}}, 0)
		return 1, err
	}, "UDP")
}

func (r *request) send(socket int, d datagram) (int, error) {
	const maxVectors = 1024
	if len(d.to) > 0 && !d.to.internet().IsValid() {
		return 0, unix.EAFNOSUPPORT
	}
	for i := range min(d.message.vectorCount, maxVectors) {
		part, err := readStruct[span](r, d.message.vectors+i*uint64(unsafe.Sizeof(span{})))
		if err != nil {
			return 0, err
		}
		d.parts = append(d.parts, part)
	}
	data, dataErr := r.gather(d.parts...)
	control, controlErr := r.gather(span{d.message.control, d.message.controlSize})
	if err := errors.Join(dataErr, controlErr, checkControl(control)); err != nil {
		return 0, err
	}
	header := unix.Msghdr{
		Name: unsafe.SliceData(d.to), Namelen: uint32(len(d.to)),
		Iov: &unix.Iovec{Base: unsafe.SliceData(data), Len: uint64(len(data))}, Iovlen: 1,
		Control: unsafe.SliceData(control), Controllen: uint64(len(control)),
	}
	return result(unix.Syscall(unix.SYS_SENDMSG, uintptr(socket), uintptr(unsafe.Pointer(&header)), uintptr(d.flags&^unix.MSG_ZEROCOPY)))
}

func (r *request) gather(parts ...span) ([]byte, error) {
	const largestDatagram = 1 << 16
	var data []byte
	for _, part := range parts {
		if part.size > uint64(largestDatagram-len(data)) {
			return nil, unix.EMSGSIZE
		}
		data = append(data, make([]byte, part.size)...)
		if err := r.read(part.start, data[uint64(len(data))-part.size:]); err != nil {
			return nil, err
		}
	}
	return data, nil
}

// checkControl refuses ancillary data that picks an interface other than loopback.
func checkControl(control []byte) error {
	const loopbackIndex = 1
	messages, err := unix.ParseSocketControlMessage(control)
	for _, m := range messages {
		var index uint32
		switch level, kind := m.Header.Level, m.Header.Type; {
		case level == unix.SOL_IP && kind == unix.IP_PKTINFO && len(m.Data) >= unix.SizeofInet4Pktinfo:
			index = uint32((*unix.Inet4Pktinfo)(unsafe.Pointer(&m.Data[0])).Ifindex)
		case level == unix.SOL_IPV6 && (kind == unix.IPV6_PKTINFO || kind == unix.IPV6_2292PKTINFO) && len(m.Data) >= unix.SizeofInet6Pktinfo:
			index = (*unix.Inet6Pktinfo)(unsafe.Pointer(&m.Data[0])).Ifindex
		}
		if index > loopbackIndex {
			return unix.ENETUNREACH
		}
	}
	return err
}
