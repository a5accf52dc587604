package rig

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"aegis/gate/wire"
)

// Gate is a running aegisd. With --stdio, its Peer is the planner's end.
type Gate struct {
	*Peer
	Process *os.Process

	logFile string
	cmd     *exec.Cmd
	ended   chan struct{}
}

// Start runs aegisd, and waits until it answers on its control socket.
func (r *Robot) Start(args ...string) *Gate {
	r.T.Helper()
	g := r.Launch(args...)
	r.AwaitStatus("the gate to answer", func(s wire.Status) bool {
		select {
		case <-g.ended:
			r.T.Fatalf("aegisd ended: %s", g.Log())
		default:
		}
		return s.State != wire.Offline
	})
	return g
}

// Arm runs `aegisd --arm`, and waits until it runs.
func (r *Robot) Arm(args ...string) *Gate {
	r.T.Helper()
	g := r.Start(append(args, "--arm")...)
	r.AwaitRunning()
	return g
}

// Launch runs aegisd, and waits for nothing. The test fails if the gate panics or races.
func (r *Robot) Launch(args ...string) *Gate {
	t := r.T
	t.Helper()
	log, err := os.CreateTemp(t.TempDir(), "aegisd-*.log")
	Must(t, err)
	defer log.Close()
	g := &Gate{cmd: r.Command("aegisd", args...), logFile: log.Name(), ended: make(chan struct{})}
	g.cmd.Stderr = log
	start := g.cmd.Start
	if r.Disk != nil {
		start = func() error { return r.Disk.Start(g.cmd, g.ended) }
	}
	if slices.Contains(args, "--stdio") {
		g.Peer = converse(t, g.cmd, start)
	} else {
		Must(t, start())
	}
	g.Process = g.cmd.Process
	go func() {
		_ = g.cmd.Wait() // Wait reports the status
		close(g.ended)
	}()
	t.Cleanup(func() {
		<-g.ended // the test's context has killed it
		if log := g.Log(); strings.Contains(log, "DATA RACE") || strings.Contains(log, "\ngoroutine ") {
			t.Errorf("aegisd crashed:\n%s", log)
		} else if t.Failed() {
			t.Logf("aegisd's log:\n%s", log)
		}
	})
	return g
}

// Log returns what the gate has written to stderr.
func (g *Gate) Log() string {
	log, _ := os.ReadFile(g.logFile)
	return string(log)
}

// Signal sends the gate a signal, unless it has ended.
func (g *Gate) Signal(signal syscall.Signal) { _ = g.Process.Signal(signal) }

// Wait returns the gate's exit status once it has ended, and kills it if it is too slow about that.
func (g *Gate) Wait() int {
	defer time.AfterFunc(Patience, func() { g.Signal(syscall.SIGKILL) }).Stop()
	<-g.ended
	return g.cmd.ProcessState.ExitCode()
}

// Terminate shuts the gate down in order, and returns its exit status.
func (g *Gate) Terminate() int {
	g.Signal(syscall.SIGTERM)
	return g.Wait()
}

// Kill ends the gate as a crash would.
func (g *Gate) Kill() {
	g.Signal(syscall.SIGKILL)
	g.Wait()
}
