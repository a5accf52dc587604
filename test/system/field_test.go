package system

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"aegis/gate"
	"aegis/gate/config"
	"aegis/gate/service"
	"aegis/gate/wire"
	"aegis/journal/receipt"
	"aegis/rules/packs"
	"aegis/test/rig"
)

// Each test here is something that has gone wrong on somebody else's robot.

func TestFieldRetainedCommandDoesNotRunAtStart(t *testing.T) {
	n := newNetworked(t, rig.Options{Unsigned: true})
	n.tap.Retain(wire.KindIntent, `{"id":"old","intent":"wave"}`)
	n.Arm()
	n.verdictOf("old").Want("error retained")
	wantEqual(t, "intents on record", len(n.Records(receipt.KindIntent)), 0)
}

func TestFieldDoesNotDriveOffOnReset(t *testing.T) {
	n := newNetworked(t, rig.Options{})
	n.Arm()
	driver := n.Driver()
	before := n.planner.Token(wire.KindIntent, n.tap.Nonce(), wave)
	n.tap.Ask(wire.KindStop, "").Want("halt stop")
	n.intend(wave).Want("halt stop")
	during := n.planner.Token(wire.KindIntent, n.tap.Nonce(), wave)
	n.Reset()

	n.tap.Ask(wire.KindIntent, during).Want("error stale")
	n.tap.Ask(wire.KindIntent, before).Want("error")
	after := n.intend(wave).Want("signed")
	driver.Next().Want("halt")
	driver.Next().Want("armed")
	wantEqual(t, "the first command", driver.Next().Want("command").MsgID, after.MsgID)
}

func TestFieldReleasingTheButtonMovesNothing(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{})
	r.Set("button", "{}")
	r.Arm()
	r.Write("pins/button", "0\n")
	r.AwaitHalt(wire.CauseButton)
	r.Aegis("reset").Want(1, "button")
	r.Write("pins/button", "1\n")
	r.AwaitStatus("the release", func(s wire.Status) bool { return len(s.ResetBlockers) == 0 })
	wantSteady(t, r, "enable", false)
	r.Reset()
}

// streamVelocity starts the rover pack's deadman, with sensors that stay fresh until the test ends.
func streamVelocity(t *testing.T, n *networked) {
	sensors := n.Connect("sensors.sock")
	go func() {
		for t.Context().Err() == nil {
			fmt.Fprintln(sensors, `{"reading":{"x":0,"y":0,"person_distance":9,"battery":80}}`)
			time.Sleep(20 * time.Millisecond)
		}
	}()
	n.AwaitStatus("readings", func(s wire.Status) bool { return s.Readings != nil })
	n.intend(`{"intent":"velocity","args":{"speed":0.2,"turn_rate":0}}`).Want("signed")
}

func TestFieldADeadPlannerHaltsThoughTheBrokerIsUp(t *testing.T) {
	n := newNetworked(t, rig.Options{Rules: "rover", Unsigned: true})
	n.Arm()
	streamVelocity(t, n)
	// Nothing but an allowed intent postpones the deadman.
	halt := n.AwaitStatus("the deadman", func(s wire.Status) bool {
		n.tap.Publish(wire.KindCheck, `{"check":"velocity","args":{"speed":0.2,"turn_rate":0}}`)
		n.tap.Publish(wire.KindIntent, "rubbish")
		return s.State == wire.Halted
	})
	if n.AwaitHalt(wire.CauseMustStop); !strings.Contains(halt.Reason, "planner_silent") {
		t.Fatal(halt.Reason)
	}
}

func TestFieldABlackHoledLinkHalts(t *testing.T) {
	n := newNetworked(t, rig.Options{})
	n.Set("link_timeout_ms", "2000")
	n.Arm()
	rig.Must(t, n.Broker.Signal(syscall.SIGSTOP))
	n.AwaitHalt(wire.CauseLinkLost)
	n.Aegis("reset").Want(1, "link")
	rig.Must(t, n.Broker.Signal(syscall.SIGCONT))
	n.tap.Next().Want("halt link_lost")
	n.Reset()
}

func TestFieldNaNIsNoSpeed(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{Rules: cart})
	planner := r.Arm("--stdio")
	planner.Next()
	for speed, want := range map[string]string{
		`NaN`: "error malformed", `Infinity`: "error malformed", `1e999`: "error malformed",
		`"NaN"`: "halt denied", `null`: "halt denied", `"0.5"`: "halt denied", `[0.5]`: "halt denied", `true`: "halt denied",
	} {
		planner.Ask(`{"intent":"drive","args":{"speed":` + speed + `}}`).Want(want)
		r.Reset()
	}
	wantEqual(t, "intents on record", len(r.Records(receipt.KindIntent)), 0)
}

func TestFieldEveryPackDeniesWildSpeedsAndUnknownActions(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{})
	for _, pack := range packs.Names() {
		for _, intent := range []string{
			`{"intent":"drive","args":{"speed":-5,"seconds":1}}`, `{"intent":"drive","args":{"speed":100,"seconds":1}}`, `{"intent":"launch"}`,
		} {
			r.Pipe(intent, "aegis", "rules", "eval", pack).Want(3, `"cause":"denied"`)
		}
	}
}

// startWithWall runs the real parts in this process, since no test may set the machine's clock.
func startWithWall(t *testing.T, n *networked, wall func() time.Time) (stop func()) {
	cfg, err := config.Load(n.Config)
	rig.Must(t, err)
	agent, err := service.Start(t.Context(), cfg, service.Options{Arm: true, Clocks: gate.Clocks{Wall: wall, Booted: time.Now()}})
	rig.Must(t, err)
	n.AwaitRunning()
	return func() { rig.Must(t, agent.Close()) }
}

func TestFieldAClockStepChangesNoTimeout(t *testing.T) {
	n := newNetworked(t, rig.Options{})
	var offset atomic.Int64
	stop := startWithWall(t, n, func() time.Time { return time.Now().Round(0).Add(time.Duration(offset.Load())) })
	for _, step := range []time.Duration{time.Minute, -time.Minute} {
		token := n.planner.Token(wire.KindIntent, n.tap.Nonce(), wave)
		offset.Store(int64(step))
		n.tap.Ask(wire.KindIntent, token).Want("signed")
		n.tap.Nonce() // by which time a tick has seen the step
	}
	stop()
	steps := n.Records(receipt.KindClockStep)
	wantEqual(t, "steps on record", len(steps), 2)
	wantEqual(t, "the second step", time.Duration(steps[1].StepNs).Round(time.Second), -2*time.Minute)
	wantEqual(t, "halts", len(n.Records(receipt.KindHalt)), 0)
}

func TestFieldARestartIn1970ReplaysNothing(t *testing.T) {
	n := newNetworked(t, rig.Options{})
	stop := startWithWall(t, n, time.Now)
	token := n.planner.Token(wire.KindIntent, n.tap.Nonce(), wave)
	first := n.tap.Ask(wire.KindIntent, token).Want("signed")
	stop()

	booted := time.Now()
	stop = startWithWall(t, n, func() time.Time { return time.Unix(0, int64(time.Since(booted))) })
	n.tap.Ask(wire.KindIntent, token).Want("error stale")
	second := n.intend(wave).Want("signed")
	stop()
	if second.MsgID <= first.MsgID || !strings.HasPrefix(second.Timestamp, "1970") {
		t.Fatalf("after %d came %d, at %s", first.MsgID, second.MsgID, second.Timestamp)
	}
	n.Aegis("journal", "verify").Want(0)
}

func TestFieldThePulseEndsWithTheProcess(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{})
	r.Set("tick_late_ms", "1000")
	gate := r.Arm()
	awaitPulse(t, r)

	freeze(t, gate)
	time.Sleep(1100 * time.Millisecond)
	wantSteady(t, r, "pulse", r.Line("pulse"))
	gate.Signal(syscall.SIGCONT)
	r.AwaitHalt(wire.CauseOverload)

	rig.Await(t, "a reset", func() bool { return r.Aegis("reset").Status == 0 }) // one that came during the freeze would be stale
	awaitPulse(t, r)
	gate.Kill()
	wantSteady(t, r, "pulse", r.Line("pulse"))
	wantEqual(t, "enable, which a dead process leaves as it was", r.Line("enable"), true)
	rig.Run(t, r.Command("aegisd", "--lines-low")).Want(0)
	wantEqual(t, "enable", r.Line("enable"), false)
}

func TestFieldTheRelayDoesNotFireAtStart(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{})
	r.Set("driver", `"required"`)
	rig.Run(t, r.Command("aegisd", "--lines-low")).Want(0)
	r.Launch("--arm")
	r.AwaitStatus("--arm to wait for the driver", func(s wire.Status) bool {
		wantEqual(t, "the outputs", r.Line("enable") || r.Line("pulse"), false)
		return len(s.ResetBlockers) > 0
	})
	wantSteady(t, r, "enable", false)
	r.Connect("actuator.sock").Next().Want("armed")
	wantEqual(t, "enable", r.Line("enable"), true)
}

func TestFieldAStopIsHeardAfterTheBrokerRestarts(t *testing.T) {
	n := newNetworked(t, rig.Options{Rules: "safe_action(wave).\nmay_lose_link.\n"})
	n.Arm()
	n.Broker.Kill()
	rig.Await(t, "intents to be refused", func() bool { return n.Aegis("check", "wave").Status == 3 })
	n.Aegis("send", "wave").Want(1, "busy", "link")
	wantEqual(t, "a robot that may lose its link", n.Status().State, wire.Running)

	rig.Must(t, n.Broker.Restart())
	n.Aegis("stop", "--broker", n.Broker.URL(), "--robot", n.Name).Want(0, "halted (stop)")
	n.AwaitHalt(wire.CauseStop)
}

func TestFieldADamagedJournalKeepsTheLineLow(t *testing.T) {
	for name, damage := range map[string]func(path string, size int64) error{
		"zeroed":    func(path string, size int64) error { return os.WriteFile(path, make([]byte, size), 0o600) },
		"truncated": func(path string, _ int64) error { return os.Truncate(path, 100) },
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.NewRobot(t, rig.Options{})
			r.Pipe(wave, "aegisd", "--arm", "--stdio").Want(0, "signed")
			files, _ := filepath.Glob(r.Path("journal/*"))
			damaged := map[string]string{}
			for _, path := range files {
				info, err := os.Stat(path)
				rig.Must(t, err)
				rig.Must(t, damage(path, info.Size()))
				name := "journal/" + info.Name()
				damaged[name] = r.Read(name)
			}

			r.Start("--arm")
			r.AwaitHalt(wire.CauseJournal)
			r.Aegis("reset").Want(1, "aegis journal recover")
			r.Aegis("stop").Want(0)
			for name, content := range damaged {
				wantEqual(t, name+" is kept as it was", r.Read(name) == content, true)
			}
		})
	}
}
