package trace

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// errHidden means that the kernel keeps a process's memory and /proc links from us.
var errHidden = errors.New("the process is hidden")

// pageSize is the smallest of any supported machine. A read that stays within one cannot fail halfway.
const pageSize = 4096

// read fills into from the caller's memory.
func (r *request) read(address uint64, into []byte) error {
	if len(into) == 0 {
		return nil
	}
	local := [1]unix.Iovec{{Base: &into[0], Len: uint64(len(into))}}
	remote := [1]unix.RemoteIovec{{Base: uintptr(address), Len: len(into)}}
	n, err := unix.ProcessVMReadv(int(r.tid), local[:], remote[:], 0)
	if err == nil && n == len(into) {
		return nil
	}
	if (err == nil || errors.Is(err, unix.EFAULT)) && r.isBadAddress(address+uint64(max(n, 0))) {
		return unix.EFAULT
	}
	// The file also reads a write-only page, and a container may allow it and refuse the call above.
	if r.process.memory.Load() == nil {
		r.keepMemory()
	}
	if n, err = r.process.memory.Load().ReadAt(into, int64(address)); err == nil {
		return nil
	} else if r.isBadAddress(address + uint64(n)) {
		return unix.EFAULT
	}
	return errHidden
}

// isBadAddress reports whether the kernel is sure to fail at an address too, so that the call does nothing.
func (r *request) isBadAddress(address uint64) bool {
	if address < pageSize {
		return true
	}
	maps, _ := os.ReadFile(r.thread.proc + "/maps")
	for line := range bytes.Lines(maps) {
		var start, end uint64
		var access string
		if _, err := fmt.Sscanf(string(line), "%x-%x %3s", &start, &end, &access); err != nil || start <= address && address < end {
			return access == "---"
		}
	}
	return len(maps) > 0
}

// keepMemory opens the caller's memory, before it turns off PR_SET_DUMPABLE. The descriptor goes on
// working, and the process is no weaker against anyone else.
func (r *request) keepMemory() {
	if memory, err := os.Open(r.thread.proc + "/mem"); err == nil {
		_ = r.process.memory.Swap(memory).Close()
	}
}

func (p *process) dropMemory() { _ = p.memory.Swap(nil).Close() }

// readStruct reads a C struct or number that has T's layout. T must hold no pointer.
func readStruct[T any](r *request, address uint64) (T, error) {
	var value T
	err := r.read(address, unsafe.Slice((*byte)(unsafe.Pointer(&value)), unsafe.Sizeof(value)))
	return value, err
}

// readName reads a path.
func (r *request) readName(address uint64) (string, error) {
	for have, want := 0, 256; have < len(r.scratch); want = len(r.scratch) {
		next := address + uint64(have)
		chunk := r.scratch[have:min(have+want, have+int(pageSize-next%pageSize), len(r.scratch))]
		if err := r.read(next, chunk); err != nil {
			return "", err
		}
		if end := bytes.IndexByte(chunk, 0); end >= 0 {
			return string(r.scratch[:have+end]), nil
		}
		have += len(chunk)
	}
	return "", unix.ENAMETOOLONG
}

// pager reads memory a page at a time and keeps the last: an argument list's strings mostly adjoin.
type pager struct {
	request *request
	start   uint64
	page    []byte
}

// until reads from address up to the first zero of the given width, or fails past limit bytes.
func (p *pager) until(address uint64, width, limit int) ([]byte, error) {
	var out []byte
	zero := make([]byte, width)
	for scanned := 0; len(out) <= limit; {
		if start := address &^ (pageSize - 1); p.page == nil || start != p.start {
			p.start, p.page = start, p.request.scratch[:pageSize]
			if err := p.request.read(start, p.page); err != nil {
				p.page = nil
				return nil, err
			}
		}
		chunk := p.page[address-p.start:]
		if end := bytes.IndexByte(chunk, 0); width == 1 && end >= 0 {
			return append(out, chunk[:end]...), nil
		}
		out, address = append(out, chunk...), address+uint64(len(chunk))
		for ; width > 1 && scanned+width <= len(out); scanned += width {
			if bytes.Equal(out[scanned:scanned+width], zero) {
				return out[:scanned], nil
			}
		}
	}
	return nil, unix.E2BIG
}
