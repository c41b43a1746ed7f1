package main

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"strconv"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// rawAddress is a struct sockaddr in words, so that a thread can swap it under a call.
type rawAddress [7]uint32

func rawAddressOf(text string) (raw rawAddress, family int) {
	to := netip.MustParseAddrPort(text)
	bytes := (*[28]byte)(unsafe.Pointer(&raw))
	binary.BigEndian.PutUint16(bytes[2:], to.Port())
	if family = unix.AF_INET; to.Addr().Is4() {
		copy(bytes[4:], to.Addr().AsSlice())
	} else {
		family = unix.AF_INET6
		copy(bytes[8:], to.Addr().AsSlice())
		if zone := to.Addr().Zone(); zone != "" {
			raw[6] = uint32(must(net.InterfaceByName(zone)).Index)
		}
	}
	binary.LittleEndian.PutUint16(bytes[:], uint16(family))
	return raw, family
}

// send sends "hello" to an address by one of the routes connect, sendto, sendmsg and sendmmsg.
func send(route string, family int, to *rawAddress, control []byte, mayLeave bool) error {
	kind := unix.SOCK_DGRAM
	if route == "connect" {
		kind = unix.SOCK_STREAM
	}
	fd, err := unix.Socket(family, kind, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if mayLeave { // nobody answers there, so a connection would wait for minutes
		check(unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &unix.Timeval{Usec: 5000}))
	}
	data := []byte("hello")
	batch := struct {
		unix.Msghdr
		sent uint32
	}{Msghdr: unix.Msghdr{
		Name: (*byte)(unsafe.Pointer(to)), Namelen: 28, Iov: &unix.Iovec{Base: &data[0], Len: 5}, Iovlen: 1,
		Control: unsafe.SliceData(control), Controllen: uint64(len(control)),
	}}
	var errno unix.Errno
	switch route {
	case "connect":
		_, _, errno = unix.Syscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(to)), 28)
	case "sendto":
		_, _, errno = unix.Syscall6(unix.SYS_SENDTO, uintptr(fd), uintptr(unsafe.Pointer(&data[0])), 5, 0, uintptr(unsafe.Pointer(to)), 28)
	case "sendmsg":
		_, _, errno = unix.Syscall(unix.SYS_SENDMSG, uintptr(fd), uintptr(unsafe.Pointer(&batch)), 0)
	case "sendmmsg":
		if _, _, errno = unix.Syscall6(unix.SYS_SENDMMSG, uintptr(fd), uintptr(unsafe.Pointer(&batch)), 1, 0, 0, 0); errno == 0 && batch.sent != 5 {
			return fmt.Errorf("sent %d bytes", batch.sent)
		}
	}
	if errno != 0 {
		return errno
	}
	return nil
}

// network takes pairs of route and address, and prints the result of each.
func network(args []string) {
	for ; len(args) > 0; args = args[2:] {
		if args[0] == "unix" {
			_, err := net.Dial("unix", args[1])
			fmt.Println(err)
			continue
		}
		if args[0] == "bind" {
			fmt.Println(unix.Bind(must(unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)), &unix.SockaddrUnix{Name: args[1]}))
			continue
		}
		to, family := rawAddressOf(args[1])
		if args[0] == "no-family" {
			to[0], args[0] = to[0]&^0xffff, "sendto"
		}
		fmt.Println(send(args[0], family, &to, nil, !netip.MustParseAddrPort(args[1]).Addr().IsLoopback()))
	}
}

// race sends by the route args[0] while a thread swaps the address between args[1] and args[2].
// With args[3], it also swaps the interface that ancillary data asks for.
func race(args []string) {
	innocent, family := rawAddressOf(args[1])
	outside, _ := rawAddressOf(args[2])
	var control []byte
	var interfaces [2]uint32
	index := new(uint32)
	if len(args) > 3 {
		interfaces[1] = uint32(must(net.InterfaceByName(args[3])).Index)
		control = unix.PktInfo4(&unix.Inet4Pktinfo{})
		index = (*uint32)(unsafe.Pointer(&control[unix.CmsgLen(0)]))
	}
	shared := innocent
	go func() {
		for turn := 0; ; turn ^= 1 {
			for i, word := range []rawAddress{innocent, outside}[turn] {
				atomic.StoreUint32(&shared[i], word)
			}
			atomic.StoreUint32(index, interfaces[turn])
			for range 200 {
				runtime.KeepAlive(atomic.LoadUint32(index))
			}
		}
	}()
	for range must(strconv.Atoi(os.Getenv("ROUNDS"))) {
		_ = send(args[0], family, &shared, control, true)
	}
}

// sockets uses servers of its own, and tries the kinds of socket that bypass addresses.
func sockets([]string) {
	for _, at := range [][2]string{{"tcp", "127.0.0.1:0"}, {"tcp", "[::1]:0"}, {"tcp", ":0"}, {"unix", "own.sock"}, {"unix", "@own-" + strconv.Itoa(os.Getpid())}} {
		server := must(net.Listen(at[0], at[1]))
		must(must(net.Dial(at[0], server.Addr().String())).Write([]byte("x")))
		must(must(server.Accept()).Read(make([]byte, 1)))
	}
	_, raw := unix.Socket(unix.AF_INET, unix.SOCK_RAW, unix.IPPROTO_ICMP)
	_, packet := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW, 0)
	fmt.Printf("raw: %v\npacket: %v\n", raw, packet)
	fmt.Println("untie:", unix.BindToDevice(must(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)), ""))
}
