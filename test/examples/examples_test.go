// Package examples runs each of the examples against a real gate.
package examples

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"aegis/gate/auth"
	"aegis/gate/wire"
	"aegis/test/rig"
)

// python prepares an example for Debian's Python, with aegisd on its path.
func python(t *testing.T, example string, args ...string) *exec.Cmd {
	cmd := rig.Command(t, "/usr/bin/python3", append([]string{filepath.Join(rig.Root(), "examples", example)}, args...)...)
	cmd.Env = append(cmd.Env, rig.PathToBinaries(t))
	return cmd
}

func TestStdioPlannerPlansAgainAfterARefusedCheck(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{})
	rig.Run(t, python(t, "stdio_planner.py", r.Config)).Want(0, "wave: released", "disable_brakes: not sent", "move_forward: released")

	r.Pipe(`{"stop":"test"}`, "aegisd", "--arm", "--stdio")
	rig.Run(t, python(t, "stdio_planner.py", r.Config)).Want(1, "halted (stop)", "aegis reset")
}

func TestMQTTPlannerGetsReceiptsThatVerify(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{Broker: rig.NewBroker(t)})
	r.Enrol("planner", auth.RightIntent)
	r.Arm()
	host, port, _ := strings.Cut(r.Broker.Address(), ":")

	sent := rig.Run(t, python(t, "mqtt_planner.py", host, port, r.Name, r.Path("planner.key"), "wave", "turn_left", "disable_brakes"))
	sent.Want(1, `"wave"`, `"turn_left"`, "disable_brakes: checked")
	r.Pipe(sent.Stdout, "aegis", "verify", "--identity", "identity.json").Want(0)
	if status := r.Status(); status.State != wire.Running {
		t.Fatalf("a refused check left the gate %s", status.State)
	}
}

func startDriver(t *testing.T, r *rig.Robot) (*rig.Peer, *os.Process) {
	cmd := python(t, "driver.py", r.Path("actuator.sock"))
	wheels := rig.Converse(t, cmd)
	wheels.WantLine("wheels 0.0 0.0")
	r.AwaitStatus("the driver", func(s wire.Status) bool { return s.Driver })
	return wheels, cmd.Process
}

func TestDriverMovesAndZeroesItsOutputOnAHaltAndADisconnect(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{})
	gate := r.Arm()
	wheels, _ := startDriver(t, r)

	r.Aegis("send", "turn_left").Want(0)
	wheels.WantLine("wheels -0.2 0.2")
	wheels.WantLine("wheels 0.0 0.0")
	r.AwaitStatus("done", func(s wire.Status) bool { return s.LastDone == s.LastReleased.MsgID })

	r.Aegis("send", "wave")
	rig.WantIn(t, r.AwaitHalt(wire.CauseActuator).Reason, "only wheels")
	wheels.WantLine("wheels 0.0 0.0")

	gate.Kill()
	wheels.WantLine("wheels 0.0 0.0")
}

func TestDriverDropsACommandThatExpiredWhileItWasFrozen(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{})
	r.Set("ack_timeout_ms", "250")
	r.Arm()
	wheels, driver := startDriver(t, r)
	rig.Must(t, driver.Signal(syscall.SIGSTOP))
	_, err := syscall.Wait4(driver.Pid, nil, syscall.WUNTRACED, nil)
	rig.Must(t, err)

	r.Aegis("send", "move_forward").Want(0)
	r.AwaitHalt(wire.CauseActuator)
	rig.Must(t, driver.Signal(syscall.SIGCONT))
	wheels.WantLine("wheels 0.0 0.0")
}

func TestEmbeddedAgentSignsHaltsAndHeedsAStop(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{})
	embed := r.Path("embed")
	rig.Run(t, rig.Command(t, "go", "build", "-o", embed, "aegis/examples/embed")).Want(0)

	ran := rig.Run(t, rig.Command(t, embed, r.Config, "wave", "disable_brakes", "turn_left")).Want(1, "halted (denied)")
	if strings.Count(ran.Stdout, "\n") != 1 || r.Line("enable") {
		t.Fatalf("want one receipt and the line low, got %s", ran.Stdout)
	}
	r.Pipe(ran.Stdout, "aegis", "verify", "--identity", "identity.json").Want(0)

	r.Aegis("reset").Want(0)
	r.Aegis("stop", "hands inside", "--timeout", "2s").Want(1, "next start will be halted")
	rig.Run(t, rig.Command(t, embed, r.Config, "wave")).Want(1, "hands inside")
}
