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
	"aegis/gate/broker/mosquitto"
	"aegis/gate/wire"
	"aegis/journal/receipt"
	"aegis/test/rig"
)

func TestPlainMosquittoClientsDriveAnUnsignedGate(t *testing.T) {
	n := newNetworked(t, rig.Options{Unsigned: true})
	n.Arm()
	port := fmt.Sprint(n.Broker.Port)
	sub := rig.Converse(t, rig.Command(t, "mosquitto_sub", "-h", "127.0.0.1", "-p", port, "-t", "aegis/r1/verdict", "-t", "aegis/r1/catalogue"))
	if catalogue, _ := sub.Line(); !strings.Contains(string(catalogue), `"move_forward"`) {
		t.Fatalf("the catalogue: %s", catalogue)
	}
	publish := func(topic, message string) {
		rig.Run(t, rig.Command(t, "mosquitto_pub", "-h", "127.0.0.1", "-p", port, "-t", topic, "-m", message)).Want(0)
	}
	publish("aegis/r1/intent", wave)
	signed := sub.Next().Want("signed")
	publish("aegis/all/stop", "everybody")
	halt := sub.Next().Want("halt stop", "everybody")
	n.Pipe(fmt.Sprintf("%s\n%s\n", signed.Received, halt.Received), "aegis", "verify", "--identity", "identity.json").Want(0, "2 receipts")
}

func TestEachHaltIsAnnouncedOnceWhoeverCausedIt(t *testing.T) {
	n := newNetworked(t, rig.Options{Unsigned: true})
	n.Arm()
	for _, halt := range []func(){
		func() { n.tap.Publish(wire.KindIntent, `{"id":"bad","intent":"disable_brakes"}`) },
		func() { n.Aegis("send", "disable_brakes").Want(3) },
		func() { n.tap.Publish(wire.KindStop, strings.Repeat("long ", 1<<20)) },
	} {
		halt()
		if announcement := n.tap.Next().Want("halt"); announcement.MsgID == 0 || announcement.Proof == "" || announcement.Nonce == "" {
			t.Fatalf("%s", announcement.Received)
		}
		n.Reset()
		n.tap.Ask(wire.KindIntent, wave).Want("signed")
	}
}

func TestAChangeOfStatusComesBeforeTheNextVerdict(t *testing.T) {
	n := newNetworked(t, rig.Options{Unsigned: true})
	n.Arm()
	statusAtVerdict := func() wire.Status {
		n.tap.Ask(wire.KindCheck, `{"check":"wave"}`).Want("checked")
		status, _ := n.tap.Status()
		return status
	}
	for range 5 {
		driver := n.Driver()
		wantEqual(t, "the driver", statusAtVerdict().Driver, true)
		driver.Close()
		n.tap.Next().Want("halt actuator")
		wantEqual(t, "the driver", statusAtVerdict().Driver, false)
		n.Reset()
		wantEqual(t, "the state", statusAtVerdict().State, wire.Running)
	}
}

func TestStatusIsOfflineByTheWillAndAfterAShutdown(t *testing.T) {
	n := newNetworked(t, rig.Options{})
	awaitState := func(want wire.RunState) {
		rig.Await(t, string(want), func() bool { status, _ := n.tap.Status(); return status.State == want })
	}
	gate := n.Arm()
	signed := n.intend(`{"id":"a1","intent":"wave"}`)
	n.tap.Nonce()
	status, _ := n.tap.Status()
	wantEqual(t, "the last command", status.LastReleased, wire.CommandName{Sender: "planner", ID: "a1", MsgID: signed.MsgID})
	gate.Terminate()
	awaitState(wire.Offline)
	n.Aegis(n.planner.Flags("send", "wave")...).Want(1, "offline")

	gate = n.Arm()
	awaitState(wire.Running)
	gate.Kill()
	awaitState(wire.Offline)
}

func TestAStopSentWhileTheGateWasAwayCancelsArm(t *testing.T) {
	n := newNetworked(t, rig.Options{})
	n.Arm().Terminate()
	n.tap.Publish(wire.KindStop, "while you were out")
	n.Launch("--arm")
	n.tap.Next().Want("halt stop", "while you were out")
	wantEqual(t, "resets", len(n.Records(receipt.KindReset)), 1)
}

func TestARetainedStopSaysHowToClearIt(t *testing.T) {
	n := newNetworked(t, rig.Options{})
	n.tap.Retain(wire.KindStop, "stay")
	n.Launch("--arm")
	n.tap.Next().Want("halt stop", "mosquitto_pub -r -n -t aegis/r1/stop")
	wantEqual(t, "resets", len(n.Records(receipt.KindReset)), 0)
}

func TestAHaltIsAnnouncedOnceTheBrokerIsBack(t *testing.T) {
	broker := rig.NewBroker(t)
	r := rig.NewRobot(t, rig.Options{Broker: broker})
	gate := r.Arm()
	broker.Kill()
	r.AwaitHalt(wire.CauseLinkLost)
	rig.Await(t, "the halt to be settled", func() bool { return strings.Contains(gate.Log(), "msg=halted") })

	freeze(t, gate) // so that the listener is there first
	rig.Must(t, broker.Restart())
	tap := r.Tap()
	gate.Signal(syscall.SIGCONT)
	tap.Next().Want("halt link_lost")
}

func brokerWithACL(t *testing.T, rights string) *mosquitto.Broker {
	acl := filepath.Join(t.TempDir(), "acl")
	rig.Must(t, os.WriteFile(acl, []byte(rights), 0o600))
	broker, err := mosquitto.Start(t.TempDir(), mosquitto.Open+"acl_file "+acl+"\n")
	rig.Must(t, err)
	t.Cleanup(broker.Kill)
	return broker
}

func TestAGateThatCannotHearStopsDoesNotArm(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{Broker: brokerWithACL(t, "topic write aegis/#\ntopic read aegis/r1/heartbeat\ntopic read aegis/r1/intent\n")})
	r.Set("link_timeout_ms", "500")
	gate := r.Start("--arm")
	rig.Await(t, "the remedy", func() bool { return strings.Contains(gate.Log(), "read and write aegis/r1/stop") })
	wantEqual(t, "resets", len(r.Records(receipt.KindReset)), 0)
}

func TestAStopThatTheBrokerSwallowsIsNotReportedAsDone(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{Broker: brokerWithACL(t, "topic read aegis/#\nuser gate\ntopic readwrite aegis/#\n")})
	r.Set("username", `"gate"`)
	r.Set("driver", `"required"`)
	r.Start("--arm") // which waits, halted, for the driver
	r.Tap().Nonce()
	r.Aegis("stop", "--broker", r.Broker.URL(), "--robot", r.Name, "--timeout", "3s").Want(1, "hardwired e-stop")
}

func TestTheClientSendsNoReadingThatHadToWaitForTheGate(t *testing.T) {
	n := newNetworked(t, rig.Options{Rules: cart})
	sensor := n.Enrol("bumper", "reading:bumper").Client()
	gate := n.Arm()
	_, err := sensor.Status(rig.Context(t))
	rig.Must(t, err)

	freeze(t, gate)
	time.Sleep(auth.NonceLife)
	defer time.AfterFunc(time.Second, func() { gate.Signal(syscall.SIGCONT) }).Stop()
	if err := sensor.Reading(rig.Context(t), map[string]any{"bumper": false}); err == nil {
		t.Fatal("a reading went out under a nonce that is newer than it")
	}
}

func TestTheClientHoldsUpNoReadingAndTellsOfARefusalLater(t *testing.T) {
	n := newNetworked(t, rig.Options{Rules: cart})
	bumper := n.Enrol("bumper", "reading:bumper")
	n.Arm()
	sensor, ctx := bumper.Client(), rig.Context(t)
	// The context would end first if the client waited for an answer to each.
	for range rig.Patience/wire.StatusPeriod + 1 {
		rig.Must(t, sensor.Reading(ctx, map[string]any{"bumper": false}))
	}
	rig.Await(t, "a refusal", func() bool {
		return wire.Answer("", sensor.Reading(ctx, map[string]any{"range": 1})).Code == wire.CodeUnauthorized
	})
	rig.Await(t, "the command line to tell of one", func() bool { return n.Aegis(bumper.Flags("reading", "bumper=7")...).Status == 1 })
}

func TestTLSWithAClientCertificateAndAPassword(t *testing.T) {
	dir := t.TempDir()
	run := func(program string, args ...string) {
		cmd := rig.Command(t, program, args...)
		cmd.Dir = dir
		rig.Run(t, cmd).Want(0)
	}
	for _, name := range []string{"broker", "robot", "stranger"} {
		run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN="+name, "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", name+".key", "-out", name+".pem")
	}
	run("mosquitto_passwd", "-b", "-c", "passwords", "r1", "open sesame")
	broker, err := mosquitto.Start(dir, fmt.Sprintf(
		"certfile %[1]s/broker.pem\nkeyfile %[1]s/broker.key\ncafile %[1]s/robot.pem\nrequire_certificate true\npassword_file %[1]s/passwords\n", dir))
	rig.Must(t, err)
	t.Cleanup(broker.Kill)

	url := "mqtts://" + broker.Address()
	r := rig.NewRobot(t, rig.Options{Broker: broker, BrokerURL: url})
	r.Enrol("planner", "intent")
	password := r.Write("mqtt.password", "open sesame\r\n")
	for key, value := range map[string]string{
		"username": "r1", "password_file": "mqtt.password", "ca_file": dir + "/broker.pem", "cert_file": dir + "/robot.pem", "key_file": dir + "/robot.key",
	} {
		r.Set(key, `"`+value+`"`)
	}
	gate := r.Arm()
	send := func(authority, password string) rig.Result {
		return r.Aegis("send", "wave", "--broker", url, "--robot", "r1", "--key", "planner.key", "--identity", "identity.json", "--username", "r1",
			"--password-file", password, "--ca-file", dir+"/"+authority, "--cert-file", dir+"/robot.pem", "--cert-key-file", dir+"/robot.key")
	}
	send("broker.pem", password).Want(0, "signed")
	send("stranger.pem", password).Want(1, "certificate")
	r.Aegis("stop", "--broker", url, "--robot", "r1", "--ca-file", dir+"/stranger.pem", "--timeout", "3s").Want(1, "e-stop: cannot reach the broker")
	send("broker.pem", r.Write("wrong.password", "guess")).Want(1, "not Authorized")
	if strings.Contains(gate.Log(), "sesame") {
		t.Fatal("the password is in the log")
	}
}

func TestRobotsNamedBusAndBusStopShareABroker(t *testing.T) {
	bus := newNetworked(t, rig.Options{Name: "bus"})
	bus.Arm()
	rig.NewRobot(t, rig.Options{Name: "bus-stop", Broker: bus.Broker}).Arm()
	bus.intend(wave).Want("signed")
}

func TestStatusStopAndResetTakeSeveralRobots(t *testing.T) {
	n := newNetworked(t, rig.Options{})
	other := rig.NewRobot(t, rig.Options{Name: "r2", Broker: n.Broker})
	other.Aegis("enrol", n.Path("operator.pub"), "--may", "reset").Want(0)
	n.Arm()
	other.Arm()
	both := func(args ...string) rig.Result {
		return n.Aegis(append(args, "--broker", n.Broker.URL(), "--robot", "r1,r2")...)
	}

	both("stop").Want(0, "r1: halted (stop)", "r2: halted (stop)")
	both("status", "--json").Want(0, `"robot":"r1"`, `"robot":"r2"`)
	both("reset", "--key", "operator.key").Want(0, "r1: running", "r2: running")
	both("status", "--robot", "absent", "--timeout", "3s").Want(1, "r1: running", "absent: nothing was heard")
}
