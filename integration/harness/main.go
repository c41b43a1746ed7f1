// Package harness runs the built binary for black-box tests: as an unprivileged user, in a
// throw-away home, with nothing left behind.
package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

const (
	binVariable  = "AUDIT_TEST_BIN"  // the folder of built programs
	raceVariable = "AUDIT_TEST_RACE" // set: build audit with the race detector
	nobody       = 65534
)

// Main is the body of a TestMain. It builds audit and the given Go packages, the latter as static
// programs, and runs the tests. Root hides bugs, so root runs them as nobody.
func Main(m *testing.M, programs ...string) {
	MainAfter(m, func(bin string) error {
		err := build(bin, "agentaudit/cmd/audit", true)
		for _, program := range programs {
			err = errors.Join(err, build(bin, program, false))
		}
		return err
	})
}

// MainAfter is [Main] with another way to fill the folder of programs.
func MainAfter(m *testing.M, fill func(bin string) error) {
	if os.Getenv(binVariable) != "" {
		os.Exit(m.Run())
	}
	status, err := buildAndRun(m, fill)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

// Program returns the path of audit, or of a program given to [Main]. They are also on a machine's PATH.
func Program(name string) string { return filepath.Join(os.Getenv(binVariable), name) }

// Source returns a file of the repository, to a test in a folder of integration.
func Source(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile("../../" + path)
	Check(t, err)
	return string(content)
}

// Race reports whether audit was built with the race detector.
func Race() bool { return os.Getenv(raceVariable) != "" }

func buildAndRun(m *testing.M, fill func(bin string) error) (int, error) {
	bin, err := os.MkdirTemp("", "audit-bin-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(bin)
	if err := errors.Join(os.Chmod(bin, 0o755), os.Setenv(binVariable, bin)); err != nil {
		return 0, err
	}
	if err := fill(bin); err != nil {
		return 0, err
	}
	if os.Geteuid() != 0 {
		return m.Run(), nil
	}
	return runAsNobody(bin)
}

// build copies a program into bin. Unlike go build, go run keeps what it links in the build cache, so
// that all test packages share one link.
func build(bin, program string, cgo bool) error {
	cmd := exec.Command("go", "run", fmt.Sprintf("-race=%t", cgo && Race()), "-exec=install", program, bin)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if cgo {
		cmd.Env = append(cmd.Env, "CGO_ENABLED=1")
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w\n%s", cmd, err, out)
	}
	return nil
}

func runAsNobody(bin string) (int, error) {
	self := filepath.Join(bin, "tests")
	if err := exec.Command("install", "-m", "755", os.Args[0], self).Run(); err != nil {
		return 0, err
	}
	// The go command's own log file is out of nobody's reach.
	cmd := exec.Command(self, append(os.Args[1:], "-test.testlogfile=")...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if err := cmd.Run(); cmd.ProcessState == nil {
		return 0, err
	}
	return cmd.ProcessState.ExitCode(), nil
}
