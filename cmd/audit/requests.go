package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"

	"agentaudit/recorder"
	"agentaudit/recorder/spool"
	"agentaudit/recorder/store"
	"agentaudit/supervise/trace"
)

// startPatience is how long a recorder may take to answer after its start.
const startPatience = 20 * time.Second

// startRecorder starts a recorder in the background, unless one holds the lock. Inside a session it
// does nothing, since the filter would keep that recorder from its work.
func (a *app) startRecorder() error {
	if trace.Inside() {
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	lock, err := recorder.Lock(a.General.DataDir)
	if errors.Is(err, recorder.ErrRunning) {
		return nil
	} else if err != nil {
		return err
	}
	defer lock.Close()
	cmd := exec.Command(self, "--log-level", a.General.LogLevel.Name, "daemon", "run", "--background")
	if _, err := os.Stat(self); err != nil {
		cmd.Path = "/proc/self/exe" // an upgrade has removed the file that we run from
	}
	cmd.Dir, cmd.Stdin, cmd.SysProcAttr = "/", lock, &syscall.SysProcAttr{Setsid: true}
	cmd.Env = append(os.Environ(), "AUDIT_DATA_DIR="+a.General.DataDir)
	if err := cmd.Start(); err != nil {
		return err
	}
	recorder.Announce(lock, cmd.Process.Pid)
	return cmd.Process.Release()
}

// catchUp waits until the store has what the spools hold.
func (a *app) catchUp() {
	if trace.Inside() || len(spool.Sessions(a.General.DataDir)) == 0 {
		return
	}
	if err := a.request(spool.OpCommit, nil, nil); err != nil {
		tell("some records are still in the spool, and are left out: %v", err)
	}
}

// viewStore opens the user's store, once it has all that is spooled.
func (a *app) viewStore(use func(*store.Reader, store.State) error) error {
	a.catchUp()
	err := store.View(a.General.DataDir, use)
	if errors.Is(err, store.ErrNoStore) {
		return a.nothingRecorded()
	}
	return err
}

func (a *app) nothingRecorded() error {
	return exitError{exitFinding, withHint(fmt.Errorf("%w in %s", store.ErrNoStore, a.General.DataDir), firstHint)}
}

// request has the recorder do something, and waits for as long as that takes.
func (a *app) request(op spool.Op, args, result any) (err error) {
	for range 3 { // a recorder may be leaving just as we come
		var conn *spool.Conn
		if conn, err = spool.Connect(a.General.DataDir, startPatience, a.startRecorder); err != nil {
			return err
		}
		err = exchange(conn, op, args, result)
		conn.Close()
		if !errors.Is(err, io.EOF) && !errors.Is(err, syscall.ECONNRESET) && !errors.Is(err, syscall.EPIPE) {
			return err
		}
		if err = errors.New("the recorder ended before it answered"); op == recorder.OpRotate {
			break // the one request that does more when it is repeated
		}
	}
	return err
}

func exchange(conn *spool.Conn, op spool.Op, args, result any) error {
	encoded, err := json.Marshal(args)
	if err == nil {
		err = conn.Send(spool.Request{Op: op, Args: encoded})
	}
	for err == nil {
		if err = conn.Receive(result, 250*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		if err = conn.Silence(); !errors.Is(err, spool.ErrStopped) {
			err = nil
		}
	}
	return err
}

// changeStore is request for a command that changes an existing store.
func (a *app) changeStore(op spool.Op, args, result any) error {
	err := a.request(op, args, result)
	if spool.IsRefusal(err) {
		return exitError{exitFinding, err}
	}
	return err
}

func refuseInside(command string) error {
	if !trace.Inside() {
		return nil
	}
	return exitError{exitFinding, withHint(fmt.Errorf("a supervised session may not run audit %s", command), "run it from another terminal")}
}
