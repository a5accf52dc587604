package system

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"aegis/gate/wire"
	"aegis/journal/receipt"
	"aegis/test/rig"
)

func TestReadingsComeByEachWayAndGoOnRecord(t *testing.T) {
	n := newNetworked(t, rig.Options{Rules: cart})
	bumper, stranger := n.Enrol("bumper", "reading:bumper"), n.Enrol("lidar", "reading:range")
	n.Arm()
	sensors := n.Connect("sensors.sock")
	sensors.Ask(wave).Want("error malformed", "not taken here")
	sensors.Ask(`{"reading":{"bumpr":true}}`).Want("error malformed", "bumpr")
	n.Aegis("reading", "bumper=3").Want(1, "bumper")
	n.tap.Ask(wire.KindReading, stranger.Token(wire.KindReading, n.tap.Nonce(), `{"reading":{"bumper":false}}`)).Want("error unauthorized")

	for _, bump := range []func(){
		func() { sensors.Say(`{"reading":{"bumper":true}}` + "\n" + `{"reading":{"bumper":false}}`) }, // too brief for any tick
		func() { n.Aegis("reading", "bumper=true").Want(0) },
		func() { n.tap.Nonce(); n.Aegis(bumper.Flags("reading", "bumper=true")...).Want(0) },
	} {
		n.Aegis("reading", "bumper=false").Want(0)
		n.Aegis("send", "creep").Want(0)
		bump()
		n.AwaitHalt(wire.CauseMustStop)
		n.Reset()
	}

	intent, halt, flight := n.Records(receipt.KindIntent)[0], n.Records(receipt.KindHalt)[0], n.Records(receipt.KindFlight)[0]
	if !strings.Contains(string(intent.Readings), `"value":false`) || !strings.Contains(string(halt.Readings), `"value":true`) ||
		!strings.Contains(string(halt.Holds), "creeping") || len(flight.Samples) == 0 {
		t.Fatalf("the evidence: %+v\n%+v\n%+v", intent, halt, flight)
	}
}

func TestOfReadingsWithOneNonceTheLastCounts(t *testing.T) {
	n := newNetworked(t, rig.Options{Rules: "safe_action(wave).\nsensor(range, integer, 600000).\n"})
	lidar := n.Enrol("lidar", "reading:range")
	n.Arm()
	for round := range 3 {
		nonce := n.tap.Nonce()
		for i := range 5 {
			value := 10*round + i
			n.tap.Publish(wire.KindReading, lidar.Token(wire.KindReading, nonce, fmt.Sprintf(`{"reading":{"range":%d}}`, value)))
			n.tap.Ask(wire.KindReading, "answered after the reading").Want("error malformed")
			if got := string(n.Status().Readings); !strings.Contains(got, fmt.Sprintf(`"value":%d,`, value)) {
				t.Fatalf("after a reading of %d the gate has %s", value, got)
			}
		}
	}
}

func TestAResetIsRefusedWhileMustStopWouldFire(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{Rules: "safe_action(wave).\nsensor(door, boolean, 600000).\nmust_stop(door_open) :- reading(door, true).\n"})
	r.Start("--arm")
	r.Aegis("reset").Want(1, "reset_refused", "door")
	r.Aegis("reading", "door=false").Want(0)
	r.AwaitRunning() // --arm was waiting for that
	r.Aegis("reading", "door=true").Want(0)
	r.AwaitHalt(wire.CauseMustStop)
	r.Aegis("reset").Want(1, "door_open")
}

func TestStateSurvivesHaltsRestartsAndCrashesUntilForgotten(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{Rules: cart})
	gate := r.Arm()
	r.Aegis("send", "load").Want(0)
	gate.Kill()
	gate = r.Start()
	r.Reset()
	r.Aegis("send", "load").Want(3, "loaded")
	gate.Terminate()

	r.Aegis("reset").Want(0, "next `aegisd --arm`")
	gate = r.Arm()
	r.Aegis("check", "unload").Want(0)
	r.Aegis("reset", "--forget").Want(1, "stop it")
	r.Aegis("stop").Want(0)
	r.Aegis("reset", "--forget", "laoded").Want(1, "laoded")
	r.Aegis("reset", "--forget", "loaded").Want(0)
	r.Aegis("send", "load").Want(0)
	gate.Terminate()

	r.Aegis("reset", "--forget").Want(0)
	r.Arm()
	r.Aegis("check", "unload").Want(3)
}

func TestAWithheldIntentLeavesNoState(t *testing.T) {
	disk := new(rig.Disk)
	r := rig.NewRobot(t, rig.Options{Rules: cart, Disk: disk})
	planner := r.Arm("--stdio")
	planner.Next()
	disk.Stall()
	planner.Ask(`{"intent":"load"}`).Want("halt journal")
	disk.Resume()
	r.Reset()
	planner.Ask(`{"intent":"load"}`).Want("signed")
}

func TestAShutdownWithAMoveUnderWayIsAHalt(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{Rules: cart})
	r.Pipe(`{"intent":"load"}`, "aegisd", "--arm", "--stdio").Want(0, `"signed"`)
	r.Pipe(`{"intent":"drive","args":{"speed":1}}`, "aegisd", "--arm", "--stdio").Want(0, `"signed"`)
	r.Pipe("", "aegisd", "--arm", "--stdio").Want(0, `"state":"halted"`, "under way: driving")
}

func TestAReadingThatWaitedThroughAFreezeIsNotFresh(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{Rules: "sensor(clear, boolean, 1000).\nsafe_action(go) :- reading(clear, true).\n"})
	gate := r.Arm()
	sensors := r.Connect("sensors.sock")
	freeze(t, gate)
	sensors.Say(`{"reading":{"clear":true}}`)
	time.Sleep(1100 * time.Millisecond)
	gate.Signal(syscall.SIGCONT)
	r.AwaitStatus("the reading", func(s wire.Status) bool { return s.Readings != nil })
	r.Aegis("send", "go").Want(3, "stale")
}

func TestAReadingThatWaitedInABacklogIsAsOldAsItIs(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{Rules: "sensor(clear, boolean, 400).\nsafe_action(wave).\nsafe_action(go) :- reading(clear, true).\n"})
	r.Set("batch_wait_ms", "500") // so that an intent holds up the lines behind it
	r.Arm()
	control := r.Connect("control.sock")
	control.Ask(wave + "\n" + `{"reading":{"clear":true}}` + "\n" + `{"intent":"go"}`).Want("signed")
	control.Next().Want("halt rule_error", "stale")
}

func TestASensorThatNeverReadsItsErrorsIsStillHeard(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{Rules: cart})
	r.Arm()
	r.Connect("sensors.sock").Say("%s", strings.Repeat(`{"reading":{"bumper":Infinity}}`+"\n", 5000)+`{"reading":{"bumper":true}}`)
	r.AwaitStatus("the good reading", func(s wire.Status) bool { return s.Readings != nil })
}
