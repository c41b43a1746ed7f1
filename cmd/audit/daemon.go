package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"agentaudit/cmd/internal/config"
	"agentaudit/cmd/internal/render"
	"agentaudit/recorder"
	"agentaudit/recorder/spool"
)

type daemonCommand struct {
	Run    daemonRunCommand    `cmd:"" help:"Keep the recorder in the foreground."`
	Status daemonStatusCommand `cmd:"" help:"Say whether the recorder is running. Exits 1 if it is not."`
	Stop   daemonStopCommand   `cmd:"" help:"Let the recorder finish and leave."`
}

func (daemonCommand) Help() string {
	return `The recorder is the one process that writes the store. It starts by itself when needed, and leaves after a minute without a session.

Example:

	audit daemon status`
}

type daemonRunCommand struct {
	Background bool `hidden:""` // it started by itself, and leaves when idle
}

func (daemonRunCommand) Help() string { return "Example:\n\n\taudit --log-level info daemon run" }

func (c daemonRunCommand) Run(a *app) error {
	if err := refuseInside("daemon run"); err != nil {
		return err
	}
	if c.Background {
		closeInherited()
	}
	debug.SetGCPercent(400) // much garbage, and little kept
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	for {
		if c.Background && recorder.CheckFolder(a.General.DataDir) != nil {
			return exitError{status: exitUsage} // it was deleted since, and is not ours to make
		}
		options, err := a.recorderOptions()
		if err != nil {
			return err
		}
		if c.Background {
			options.Idle, options.Log, options.Lock = time.Minute, a.backgroundLog(), recorder.InheritedLock(a.General.DataDir)
		}
		switch err := a.runRecorder(ctx, options); {
		case errors.Is(err, recorder.ErrRunning):
			return stillRunning(a)
		case errors.Is(err, recorder.ErrDisplaced):
			if c.Background {
				return nil // whoever needs a recorder starts one
			}
		case err != nil:
			options.Warnings.Warn("the recorder cannot run", "session", "", "reason", err.Error())
			return err
		default:
			return nil
		}
	}
}

func stillRunning(a *app) error {
	err := fmt.Errorf("%w (pid %d)", recorder.ErrRunning, spool.RecorderPID(a.General.DataDir))
	return exitError{exitFinding, withHint(err, "audit daemon stop ends it")}
}

// closeInherited closes what our starter's caller left open, such as a pipe whose end it waits for.
// Go's own descriptors all close on exec, and these did not.
func closeInherited() {
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > 2 && err == nil && flags&unix.FD_CLOEXEC == 0 {
			unix.Close(fd)
		}
	}
}

func (a *app) place() recorder.Place {
	return recorder.Place{DataDir: a.General.DataDir, StateDir: a.StateDir}
}

func retention(s *config.Settings) recorder.Settings {
	const day = 24 * time.Hour
	return recorder.Settings{
		RetainFull: time.Duration(s.Audit.RetainFullDays.N) * day, RetainCompact: time.Duration(s.Audit.RetainCompactDays.N) * day,
		Archive: s.Audit.ColdStorageEnabled, PruneInterval: time.Duration(s.Audit.PruneIntervalHours.N) * time.Hour,
		CheckpointCommand: s.Audit.CheckpointCommand,
	}
}

func (a *app) recorderOptions() (recorder.Options, error) {
	syscall.Umask(0o077)
	warnings, err := a.warningLog()
	return recorder.Options{
		Place: a.place(), Warnings: warnings,
		Log: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: a.General.LogLevel})),
		Settings: func() recorder.Settings {
			if now, err := config.Load(); err == nil {
				return retention(now)
			}
			return retention(a.Settings) // every command reports the bad file
		},
	}, err
}

type daemonStatusCommand struct{}

func (daemonStatusCommand) Help() string { return "Example:\n\n\taudit daemon status" }

func (daemonStatusCommand) Run(a *app) error {
	dataDir := a.General.DataDir
	live := len(spool.Live(dataDir))
	if !recorder.Running(dataDir) {
		fmt.Printf("recorder not running; %s in the spool\n", render.Count(len(spool.Sessions(dataDir)), "session"))
		return exitError{status: exitFinding}
	}
	fmt.Printf("recorder running, pid %d; %s\n", spool.RecorderPID(dataDir), render.Count(live, "live session"))
	return nil
}

type daemonStopCommand struct{}

func (daemonStopCommand) Help() string {
	return "A session that is still running starts a new recorder with its next record.\n\nExample:\n\n\taudit daemon stop"
}

func (daemonStopCommand) Run(a *app) error {
	if err := refuseInside("daemon stop"); err != nil {
		return err
	}
	dataDir := a.General.DataDir
	if !recorder.Running(dataDir) {
		tell("the recorder is not running")
		return nil
	}
	conn, err := spool.Connect(dataDir, startPatience, func() error {
		if !recorder.Running(dataDir) {
			return errors.New("it has left")
		}
		return nil
	})
	if err != nil && recorder.Running(dataDir) {
		return fmt.Errorf("pid %d holds the lock and does not answer: %w", spool.RecorderPID(dataDir), err)
	} else if err != nil {
		return nil // it was leaving
	}
	defer conn.Close()
	pid := spool.RecorderPID(dataDir)
	if err := exchange(conn, recorder.OpStop, nil, nil); errors.Is(err, spool.ErrStopped) {
		return err
	}
	for recorder.Running(dataDir) && spool.RecorderPID(dataDir) == pid {
		time.Sleep(2 * time.Millisecond)
	}
	return nil
}
