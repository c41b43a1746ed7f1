package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"agentaudit/cmd/internal/dashboard"
	"agentaudit/recorder"
	"agentaudit/recorder/query"
	"agentaudit/recorder/store"
)

type dashboardCommand struct {
	Port uint16 `help:"Listen on this port of 127.0.0.1 rather than on a free one." placeholder:"N"`
}

func (*dashboardCommand) Help() string {
	return `The printed address works once, within ten minutes. Press Enter for another.

Example:

	audit dashboard`
}

func (c *dashboardCommand) Run(a *app) error {
	if err := errors.Join(refuseInside("dashboard"), dashboard.HideProcess()); err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(c.Port)})
	if err != nil {
		return withHint(err, "without --port it takes a free one")
	}
	port := listener.Addr().(*net.TCPAddr).Port
	release, err := dashboard.Reserve(a.StateDir, port)
	if err != nil {
		return fmt.Errorf("cannot close the dashboard to supervised sessions: %w", err)
	}
	defer release()
	debug.SetMemoryLimit(storyMemory)
	a.catchUp()
	server := dashboard.New(dashboard.Config{DataDir: a.General.DataDir, Home: query.Home(), Verify: a.verifyForDashboard}, port)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	fmt.Println(server.Invite())
	tell("this address works once; Enter prints another, Ctrl-C ends the dashboard")
	go onEnter(func() { fmt.Println(server.Invite()) })
	return server.Serve(ctx, listener)
}

// onEnter calls do for each line of the standard input.
func onEnter(do func()) {
	signal.Ignore(syscall.SIGTTIN) // in the background, reading fails rather than stopping us
	for lines := bufio.NewReader(os.Stdin); ; {
		switch _, err := lines.ReadString('\n'); {
		case err == nil:
			do()
		case errors.Is(err, syscall.EIO):
			time.Sleep(time.Second / 2) // nothing announces the foreground
		default:
			return
		}
	}
}

func (a *app) verifyForDashboard(ctx context.Context) (dashboard.Verdict, error) {
	result, err := recorder.VerifyStore(ctx, a.place(), recorder.Checks{})
	if err != nil && !errors.Is(err, store.ErrNoStore) {
		return dashboard.Verdict{}, err
	}
	verdict := dashboard.Verdict{Records: result.Records, LastSeq: result.Last}
	for _, problem := range result.Problems {
		verdict.Problems = append(verdict.Problems, problem.String())
	}
	if len(result.Problems) == 0 {
		verdict.Proven = new(evidenceFlags).proven(a, result)
	}
	return verdict, nil
}
