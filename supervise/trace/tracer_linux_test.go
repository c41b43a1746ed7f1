package trace

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"agentaudit/chain"
	"agentaudit/supervise/event"
)

const scriptVariable = "TRACE_TEST_SCRIPT"

// TestMain doubles as the launcher, which sends its listener on descriptor 3.
func TestMain(m *testing.M) {
	if script := os.Getenv(scriptVariable); script != "" {
		runtime.LockOSThread()
		fd, err := installFilter(buildFilter(watchedCalls(false)))
		if err != nil {
			panic(err)
		}
		go func() { _ = unix.Sendmsg(3, []byte{0}, unix.UnixRights(fd), nil, 0) }()
		_, _ = unix.Read(3, make([]byte, 1)) // until the test has it
		panic(syscall.Exec("/bin/sh", []string{"sh", "-c", script}, os.Environ()))
	}
	m.Run()
}

// launch starts a script under the tracer.
func launch(tracer *Tracer, folder, script string) error {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(ends[0])
	cmd := exec.Command("/proc/self/exe")
	cmd.Dir, cmd.ExtraFiles = folder, []*os.File{os.NewFile(uintptr(ends[1]), "link")}
	cmd.Env = append(os.Environ(), scriptVariable+"="+script)
	if err := errors.Join(cmd.Start(), cmd.ExtraFiles[0].Close()); err != nil {
		return err
	}
	control := make([]byte, unix.CmsgSpace(4))
	if _, size, _, _, err := unix.Recvmsg(ends[0], make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC); size <= 0 {
		return fmt.Errorf("no listener: %w", err)
	}
	return tracer.Attach(cmd.Process.Pid, int(binary.NativeEndian.Uint32(control[unix.CmsgLen(0):])))
}

// A stalled mount would stop the worker at the same point as this WatchesRead does.
func TestAStuckCallHoldsUpNoOther(t *testing.T) {
	folder := t.TempDir()
	freed := make(chan struct{})
	tracer, _, err := New(Options{WatchesRead: func(name string, _ event.FileID) bool {
		if name == "stalled" {
			_ = os.WriteFile(folder+"/stuck", nil, 0o600)
			<-freed
		}
		return false
	}})
	if err != nil {
		t.Fatal(err)
	}
	if err := launch(tracer, folder, ": >stalled; cat stalled & until [ -e stuck ]; do sleep 0.01; done; mkdir other; wait"); err != nil {
		t.Fatal(err)
	}
	ended := make(chan syscall.WaitStatus)
	tracer.Run(func(ev *event.Event) Verdict {
		if ev.Op == chain.OpMkdir {
			close(freed)
		}
		return Verdict{}
	}, func(status syscall.WaitStatus) { ended <- status })
	if status := <-ended; status != 0 {
		t.Errorf("the script ended with %#x", status)
	}
	tracer.Wait()
}
