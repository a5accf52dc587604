package system

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"aegis/gate/auth"
	"aegis/gate/wire"
	"aegis/journal/receipt"
	"aegis/test/rig"
	"aegis/tpm/tpmtest"
)

func TestPromise1OneFunctionSaysYes(t *testing.T) {
	n := newNetworked(t, rig.Options{Rules: cart})
	stdio := n.Arm("--stdio")
	stdio.Next().Want("ready")
	control := n.Connect("control.sock")
	transports := map[string]func(string) rig.Event{"stdio": stdio.Ask, "control": control.Ask, "mqtt": func(body string) rig.Event {
		n.tap.Publish(wire.KindIntent, n.planner.Token(wire.KindIntent, n.tap.Nonce(), `{"id":"m",`+body[1:]))
		return n.verdictOf("m")
	}}
	for name, ask := range transports {
		for body, want := range map[string]string{
			`{"intent":" Drive ","args":{"speed":1.5}}`:   "signed",
			`{"intent":"drive","args":{"speed":1.5001}}`:  "halt denied",
			`{"intent":"never heard of"}`:                 "halt denied",
			`{"intent":"drive","args":{"speed":1,"x":1}}`: "halt denied",
			`{"intent":"creep"}`:                          "halt rule_error", // its sensor is silent
		} {
			t.Log(name, body)
			ask(body).Want(want)
			n.Reset()
		}
	}
}

func TestPromise2ADenialHalts(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{Rules: cart})
	planner := r.Arm("--stdio")
	planner.Next().Want("ready")

	asked := planner.Ask(`{"check":"drive","args":{"speed":-5}}`).Want("checked", "rules.pl:6", "abs(-5.0) =< 1.5 is false")
	wantEqual(t, "allowed", *asked.Allowed, false)
	planner.Ask(wave).Want("signed")

	denial := planner.Ask(`{"id":"d","intent":"drive","args":{"speed":-5}}`).Want("halt denied", asked.Reason)
	wantEqual(t, "the denial's id", denial.ID, "d")
	wantEqual(t, "enable", r.Line("enable"), false)
	wantSteady(t, r, "pulse", false)
	planner.Ask(wave).Want("halt denied")
	wantEqual(t, "allowed while halted", *planner.Ask(`{"check":"wave"}`).Want("checked", "halted").Allowed, false)
}

func TestPromise3TheLineGoesFirst(t *testing.T) {
	tpm, disk := tpmtest.Start(t), new(rig.Disk)
	n := newNetworked(t, rig.Options{TPM: tpm.Address, Disk: disk})
	n.Arm()
	driver := n.Driver()

	tpm.Freeze()
	disk.Stall()
	n.tap.Publish(wire.KindStop, "now")
	// Neither the disk nor the TPM answers from here until the halt has been announced.
	driver.Next().Want("halt stop")
	wantEqual(t, "enable", n.Line("enable"), false)
	wantEqual(t, "the proof of an unrecorded halt", n.tap.Next().Want("halt stop", "now").Proof, "")

	disk.Resume()
	tpm.Thaw()
	rig.Await(t, "the halt's record", func() bool { return len(n.Records(receipt.KindHalt)) == 1 })
}

func TestPromise4NoCommandLeavesAfterAHalt(t *testing.T) {
	disk := new(rig.Disk)
	n := newNetworked(t, rig.Options{Unsigned: true, Disk: disk})
	n.Arm()
	driver := n.Driver()
	released := n.tap.Ask(wire.KindIntent, wave).Want("signed")
	driver.Say(`{"ack":%d}`, driver.Next().Want("command").MsgID)

	disk.Stall()
	n.queue(100)
	n.tap.Publish(wire.KindStop, "")
	driver.Next().Want("halt")
	disk.Resume()
	var first, last uint64
	for i := range 100 {
		last = n.verdictOf(fmt.Sprint("q", i)).Want("halt").Withheld
		if i == 0 {
			first = last
		}
	}

	n.Reset()
	driver.Next().Want("armed") // and no command came between
	halt := n.Records(receipt.KindHalt)[0]
	wantEqual(t, "the last released", halt.Released, released.MsgID)
	wantEqual(t, "the withheld", halt.Withheld, receipt.Span{First: first, Last: last})
	wantEqual(t, "intents listed as withheld", strings.Count(n.Aegis("journal", "list", "--kind", "intent").Want(0).Stdout, "withheld"), 100)
}

func TestPromise4ACrashLeavesItOpenWhetherTheLastWasReleased(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{})
	gate := r.Arm("--stdio")
	gate.Next()
	before, last := gate.Ask(wave).Want("signed"), gate.Ask(wave).Want("signed")
	gate.Kill()

	r.Start("--arm")
	r.AwaitHalt(wire.CauseUncleanStop)
	crash := r.Records(receipt.KindUncleanStop)[0]
	wantEqual(t, "known to be released", crash.Released, before.MsgID)
	wantEqual(t, "may have been released", crash.MaybeReleased, receipt.Span{First: last.MsgID, Last: last.MsgID})
}

func TestPromise5AHaltHolds(t *testing.T) {
	n := newNetworked(t, rig.Options{})
	gate := n.Arm()
	n.intend(`{"intent":"disable_brakes"}`).Want("halt denied")

	wantEqual(t, "exit status", gate.Terminate(), 0)
	gate = n.Start("--arm")
	n.AwaitHalt(wire.CauseDenied)
	gate.Kill()
	gate = n.Start("--arm")
	n.AwaitHalt(wire.CauseUncleanStop)
	gate.Terminate()
	n.Start("--arm")
	wantSteady(t, n.Robot, "enable", false)

	n.tap.Ask(wire.KindReset, n.planner.Token(wire.KindReset, n.tap.Nonce(), `{"reset":"trust me"}`)).Want("error unauthorized")
	n.tap.Ask(wire.KindReset, `{"reset":"unsigned"}`).Want("error unauthorized")
	beforeStop := n.operator.Token(wire.KindReset, n.tap.Nonce(), `{"reset":"delayed"}`)
	n.Aegis("stop").Want(0)
	n.tap.Ask(wire.KindReset, beforeStop).Want("error stale")

	n.AwaitStatus("the link", func(s wire.Status) bool { return len(s.ResetBlockers) == 0 })
	n.tap.Ask(wire.KindReset, n.operator.Token(wire.KindReset, n.tap.Nonce(), `{"reset":"area is clear"}`)).Want("armed")
	wantEqual(t, "enable", n.Line("enable"), true)
	awaitPulse(t, n.Robot)
}

func TestPromise5AStopBeatsAResetUnderWay(t *testing.T) {
	disk := new(rig.Disk)
	r := rig.NewRobot(t, rig.Options{Disk: disk})
	r.Start()
	resetter, stopper := r.Connect("control.sock"), r.Connect("control.sock")

	disk.Stall()
	resetter.Say(`{"reset":"area is clear"}`)
	rig.Await(t, "the reset's record to reach the disk", disk.Holding)
	stopper.Say(`{"stop":"no it is not"}`)
	r.AwaitStatus("the stop", func(s wire.Status) bool { return s.Cause == wire.CauseStop })
	disk.Resume()

	resetter.Next().Want("error reset_refused")
	stopper.Next().Want("halt stop")
	wantSteady(t, r, "enable", false)
	rig.Await(t, "the journal to end in the halt", func() bool { return kinds(r.Records()) == "init start reset halt" })
}

func TestPromise5AStopBeatsAResetUnderWayWithTheGateDown(t *testing.T) {
	tpm := tpmtest.Start(t)
	r := rig.NewRobot(t, rig.Options{TPM: tpm.Address})
	for range 2 { // the second time, the first stop's file is already there
		tpm.Freeze()
		reset := r.Command("aegis", "reset", "--timeout", "0")
		said := r.Watch(reset)
		rig.Must(t, reset.Start())
		rig.Await(t, "the reset to take the lines", func() bool { _, err := os.Stat(r.Path("outputs.json")); return err == nil })
		stop := r.Command("aegis", "stop")
		told := r.Watch(stop)
		rig.Must(t, stop.Start())
		told("next start will be halted")
		rig.Must(t, stop.Process.Kill())
		_ = stop.Wait()
		tpm.Thaw()
		said("a stop came")
		_ = reset.Wait()
	}
	r.Pipe(wave, "aegisd", "--arm", "--stdio").Want(0, `"state":"halted"`)
}

func TestPromise5AStopBeatsAnEarlierResetThatLayUnread(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{})
	gate := r.Start()
	resetter, stopper := r.Connect("control.sock"), r.Connect("control.sock")
	for range 8 { // the gate may read either first
		freeze(t, gate)
		resetter.Say(`{"reset":"area is clear"}`)
		time.Sleep(100 * time.Millisecond)
		stopper.Say(`{"stop":"no it is not"}`)
		gate.Signal(syscall.SIGCONT)
		stopper.Next().Want("halt stop")
		resetter.Next()
		wantEqual(t, "enable", r.Line("enable"), false)
	}
}

func TestPromise5LinesThatLayInThePipeDoNotCountAfterAReset(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{})
	planner := r.Arm("--stdio")
	planner.Next()
	// These fit in a pipe and even their shortest answers do not, so the gate gets stuck with some still unread.
	const sent = 3000
	planner.Say("%s", strings.Repeat(wave+"\n", sent))
	r.AwaitStatus("a command", func(s wire.Status) bool { return s.LastReleased.MsgID != 0 })
	r.Aegis("stop").Want(0)
	r.Reset()
	reset := r.Records(receipt.KindReset)[1]

	var answer rig.Event
	for range sent {
		if answer = planner.Next(); answer.Type == wire.EventSigned && answer.MsgID > reset.MsgID {
			t.Fatalf("intent %d was sent before the reset, and acted after it", answer.MsgID)
		}
	}
	answer.Want("error stale")
	planner.Ask(wave).Want("signed")
}

func TestPromise5ALineBegunBeforeAResetDoesNotCountAfterIt(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{})
	planner := r.Arm("--stdio")
	planner.Next()
	fmt.Fprint(planner, wave+"\n"+wave)
	planner.Next().Want("signed")
	r.Aegis("stop").Want(0)
	r.Reset()
	fmt.Fprint(planner, "\n"+wave+"\n"+wave) // which again ends in the middle of a line
	planner.Next().Want("error stale")
	planner.Next().Want("signed")
	planner.Ask("").Want("signed")
}

func TestPromise6NoCommandWithoutItsRecord(t *testing.T) {
	disk := new(rig.Disk)
	r := rig.NewRobot(t, rig.Options{Disk: disk})
	planner := r.Arm("--stdio")
	planner.Next()
	driver := r.Driver()

	disk.Stall()
	began := time.Now()
	planner.Say(wave)
	driver.Next().Want("halt journal")
	if waited := time.Since(began); waited < time.Second {
		t.Fatalf("halted after %v, before the second was up", waited)
	}
	planner.Next().Want("halt journal")
	r.Aegis("reset").Want(1, "reset_refused")

	disk.Resume()
	r.Reset()
	driver.Next().Want("armed") // the late command never came
}

func TestPromise7AtMostOnceInOrderAndFresh(t *testing.T) {
	n := newNetworked(t, rig.Options{})
	n.Arm()
	nonce := n.tap.Nonce()
	issued := time.Now()
	token := func(seq int) string {
		return n.planner.Token(wire.KindIntent, nonce, fmt.Sprintf(`{"intent":"wave","seq":%d}`, seq))
	}
	second := token(2)
	for _, payload := range []string{second, second, token(1)} {
		n.tap.Conn.Post(wire.Topic(n.Name, wire.KindIntent), []byte(payload), false)
	}
	answers := map[string]int{}
	for range 3 {
		answer := n.tap.Next()
		answers[string(answer.Type)+string(answer.Code)]++
	}
	wantEqual(t, "answers", fmt.Sprint(answers), "map[errorduplicate:2 signed:1]")

	time.Sleep(time.Until(issued.Add(auth.NonceLife)))
	n.tap.Ask(wire.KindIntent, token(3)).Want("error stale")
	n.tap.Ask(wire.KindIntent, second).Want("error stale")
	time.Sleep(auth.NonceLife)
	n.intend(`{"intent":"wave","seq":1}`).Want("signed") // a sender may start again from 1
	wantEqual(t, "intents on record", len(n.Records(receipt.KindIntent)), 2)
}

func TestPromise8AnyoneCanCheckTheEvidence(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{Rules: cart})
	session := r.Pipe(`{"id":"é","intent":"drive","args":{"speed":0.5}}`+"\n"+`{"intent":"kick"}`, "aegisd", "--arm", "--stdio").Want(0).Stdout
	wantEqual(t, "proofs", strings.Count(session, "c2sp.org/tlog-proof@v1"), 2)

	// The stranger has the identity, and nothing else of the robot's.
	identity := filepath.Join(t.TempDir(), "identity.json")
	rig.Must(t, os.WriteFile(identity, []byte(r.Read("identity.json")), 0o644))
	verify := func(events, identity string) rig.Result {
		cmd := rig.Command(t, rig.Binary(t, "aegis"), "verify", "--identity", identity)
		cmd.Stdin = strings.NewReader(events)
		return rig.Run(t, cmd)
	}
	verify(session, identity).Want(0)
	verify(strings.Replace(session, `"speed":0.5`, `"speed":0.4`, 1), identity).Want(1)
	verify(strings.Replace(session, `"cause":"denied"`, `"cause":"stop"`, 1), identity).Want(1)
	verify(session, rig.NewRobot(t, rig.Options{}).Path("identity.json")).Want(1)
	verify("", identity).Want(1)
	r.Aegis("journal", "verify").Want(0)
}

func TestPromise9RubbishWritesAndSignsNothing(t *testing.T) {
	n := newNetworked(t, rig.Options{Unsigned: true})
	n.Arm()
	before := kinds(n.Records())
	pester := func() {
		for range 20 {
			n.tap.Ask(wire.KindIntent, "rubbish").Want("error malformed")
			n.tap.Ask(wire.KindCheck, `{"check":"disable_brakes"}`).Want("checked")
		}
	}
	pester()
	wantEqual(t, "records", kinds(n.Records()), before)

	n.tap.Ask(wire.KindStop, "first").Want("halt stop")
	halted := kinds(n.Records())
	for range 20 {
		n.tap.Publish(wire.KindStop, "again")
		answer := n.tap.Ask(wire.KindIntent, wave).Want("halt stop", "first")
		wantEqual(t, "an answer while halted", fmt.Sprint(answer.MsgID, answer.Proof), "0")
	}
	pester()
	wantEqual(t, "records", kinds(n.Records()), halted)
}

func TestPromise9AFullRingIsBusyOrHalts(t *testing.T) {
	for _, c := range []struct{ whenFull, extra, want string }{
		{"busy", `{"id":"x","intent":"wave"}`, "error busy"},
		{"busy", `{"id":"x","intent":"disable_brakes"}`, "halt denied"},
		{"halt", `{"id":"x","intent":"wave"}`, "halt overload"},
	} {
		t.Run(c.want, func(t *testing.T) {
			disk := new(rig.Disk)
			n := newNetworked(t, rig.Options{Unsigned: true, Disk: disk})
			n.Set("ring_capacity", "3")
			n.Set("when_full", `"`+c.whenFull+`"`)
			n.Arm()
			disk.Stall()
			n.queue(3)
			n.tap.Publish(wire.KindIntent, c.extra)
			n.verdictOf("x").Want(c.want)
		})
	}
}

func TestPromise10NoOverclaiming(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{})
	r.Arm()
	wantEqual(t, "simulated", r.Status().Simulated, true)
	r.Aegis("status").Want(0, "stop nothing")
	r.Aegis("init", "--robot", "r2", "--board", "rpi4", "--rules", "basic", "--tpm", "swtpm", "--dir", "r2").Want(0)
	if !strings.Contains(r.Read("r2/aegis.toml"), "not yet run on hardware") {
		t.Error("the config does not say how far its board has been tested")
	}
	r.Aegis("init", "--robot", "r3", "--board", "rpi4", "--rules", "basic", "--dir", "r3", "--allow-unsigned").Want(2, "sim board only")

	for _, admission := range []string{"not a safety-rated device", "hardwired e-stop", "emulation"} {
		if firstScreen := readme(t)[:2000]; !strings.Contains(firstScreen, admission) {
			t.Errorf("the README's first screen does not say %q", admission)
		}
	}
}
