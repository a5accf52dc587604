// Package rig sets up whole robots for tests and benchmarks: the built
// binaries, with a real mosquitto and a real swtpm, on the sim board.
package rig

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Root returns the top of the source tree.
var Root = sync.OnceValue(func() string {
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "aegis").Output()
	if err != nil {
		panic(err)
	}
	return strings.TrimSpace(string(dir))
})

// build makes the binaries, with the race detector if the test has it.
var build = sync.OnceValues(func() (string, error) {
	dir, args, cgo := filepath.Join(Root(), ".cache", "test-bin"), []string{"build"}, "CGO_ENABLED=0"
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		dir, args, cgo = dir+"-race", append(args, "-race"), "CGO_ENABLED=1"
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock, err := os.Open(dir) // several test packages may build at once
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	cmd := exec.Command("go", append(args, "-o", dir, "./cmd/aegis", "./cmd/aegisd")...)
	cmd.Dir, cmd.Env = Root(), append(os.Environ(), cgo)
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return dir, nil
})

// Binary returns the path of aegis or aegisd, built from this tree.
func Binary(t testing.TB, name string) string {
	t.Helper()
	dir, err := build()
	Must(t, err)
	return filepath.Join(dir, name)
}

// PathToBinaries is the environment's PATH, with aegis and aegisd first on it.
func PathToBinaries(t testing.TB) string {
	return "PATH=" + filepath.Dir(Binary(t, "aegis")) + ":" + os.Getenv("PATH")
}

// Command prepares a program that is killed when the test ends.
func Command(t testing.TB, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// Result is how a program ended.
type Result struct {
	Stdout, Stderr string
	Status         int

	t    testing.TB
	args []string
}

// Run runs a prepared program to its end.
func Run(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	Must(t, cmd.Start())
	defer time.AfterFunc(2*Patience, func() { _ = cmd.Process.Kill() }).Stop()
	if err := cmd.Wait(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode(), t, cmd.Args}
}

// Want fails the test unless the program ended with the status, and printed each of the texts somewhere.
func (r Result) Want(status int, texts ...string) Result {
	r.t.Helper()
	if r.Status != status || !HasAll(r.Stdout+r.Stderr, texts) {
		r.t.Fatalf("%q: want status %d and %q, got status %d\nstdout: %.2000s\nstderr: %.4000s", r.args, status, texts, r.Status, r.Stdout, r.Stderr)
	}
	return r
}

// Watch takes a prepared program's stderr, and returns the way to wait until it has said something.
func (r *Robot) Watch(cmd *exec.Cmd) (await func(text string)) {
	stderr, err := os.CreateTemp(r.T.TempDir(), "stderr-*")
	Must(r.T, err)
	r.T.Cleanup(func() { stderr.Close() })
	cmd.Stderr = stderr
	return func(text string) {
		r.T.Helper()
		Await(r.T, text, func() bool {
			said, _ := os.ReadFile(stderr.Name())
			return strings.Contains(string(said), text)
		})
	}
}
