package bench

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"aegis/cmd/aegis/benchcmd/measure"
	"aegis/gate/auth"
	"aegis/gate/broker"
	"aegis/gate/broker/mosquitto"
	"aegis/test/rig"
)

// arena is one broker, at which responders are measured in turn.
type arena struct {
	b         *testing.B
	broker    *mosquitto.Broker
	brokerPID int
	signed    bool
	// disk, if set, is under both gates.
	disk *rig.Disk
	// sender is the planner's key, which the first robot made.
	sender    *rig.Sender
	senderPub string
}

// responder is a process that answers intents, and the planner that sends them.
type responder struct {
	*planner
	pid int
}

func newArena(b *testing.B, signed bool) *arena {
	dir := b.TempDir()
	pidFile := filepath.Join(dir, "pid")
	running, err := mosquitto.Start(dir, mosquitto.Open+"pid_file "+pidFile+"\n")
	rig.Must(b, err)
	b.Cleanup(running.Kill)
	text, err := os.ReadFile(pidFile)
	rig.Must(b, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	rig.Must(b, err)
	return &arena{b: b, broker: running, brokerPID: pid, signed: signed}
}

// newRobot keeps every default, except that a quick run, which may share its machine, has long timeouts.
func newRobot(b *testing.B, o rig.Options) *rig.Robot {
	if o.Rules == "" {
		o.Rules = measure.Policy
	}
	o.DefaultTimeouts = !testing.Short()
	return rig.NewRobot(b, o)
}

// aegis starts aegisd.
func (a *arena) aegis(o rig.Options) (*rig.Robot, responder) {
	o.Broker, o.Unsigned, o.Disk = a.broker, !a.signed, a.disk
	robot := newRobot(a.b, o)
	a.sender, a.senderPub = robot.Enrol("planner", auth.RightIntent), robot.Path("planner.pub")
	pid := robot.Arm().Process.Pid
	return robot, responder{a.planner(robot.Name), pid}
}

// baseline starts the baseline gate, after aegis, whose planner's key it takes.
func (a *arena) baseline(name string, args ...string) responder {
	program := filepath.Join(rig.Root(), ".cache", "bench", "baseline")
	rig.Run(a.b, rig.Command(a.b, "go", "build", "-o", program, "./baseline")).Want(0)
	cmd := rig.Command(a.b, program, append(args,
		"-broker", a.broker.URL(), "-robot", name, "-sender", a.senderPub, "-db", filepath.Join(a.b.TempDir(), "records.db"))...)
	cmd.Stderr = os.Stderr
	if a.disk == nil {
		rig.Must(a.b, cmd.Start())
	} else {
		rig.Must(a.b, a.disk.Start(cmd, a.b.Context().Done()))
	}
	a.b.Cleanup(func() { _ = cmd.Wait() }) // the end of the benchmark has killed it
	return responder{a.planner(name), cmd.Process.Pid}
}

func (a *arena) planner(robot string) *planner {
	sender := a.sender
	if !a.signed {
		sender = nil
	}
	return newPlanner(a.b, broker.Options{URL: a.broker.URL()}, robot, sender)
}

// gauge reads one of a process's figures.
func gauge(b *testing.B, read func(pid int) (float64, error), pid int) float64 {
	value, err := read(pid)
	rig.Must(b, err)
	return value
}

// cpuTime reads the clock that clock_getcpuclockid(3) names.
func cpuTime(pid int) (float64, error) {
	var used unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|2), &used)
	return time.Duration(used.Nano()).Seconds(), err
}
