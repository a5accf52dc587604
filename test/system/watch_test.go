package system

import (
	"fmt"
	"maps"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"aegis/gate/wire"
	"aegis/test/rig"
)

// awaitLines reads until each text has been in some line, and fails the test on a line that could steer a terminal.
func awaitLines(t testing.TB, from *rig.Peer, texts ...string) {
	t.Helper()
	missing := map[string]bool{}
	for _, text := range texts {
		missing[text] = true
	}
	for deadline := time.Now().Add(rig.Patience); len(missing) > 0; {
		line, err := from.Line()
		if err != nil || time.Now().After(deadline) || strings.ContainsAny(string(line), "\x1b\r\u202e") {
			t.Fatalf("got %q and %v, while waiting for %v", line, err, missing)
		}
		maps.DeleteFunc(missing, func(text string, _ bool) bool { return strings.Contains(string(line), text) })
	}
}

func TestWatchFollowsTheLocalGateThroughARestart(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{Rules: "rover"})
	watch := rig.Converse(t, r.Command("aegis", "watch"))
	awaitLines(t, watch, "start aegisd")
	gate := r.Arm()
	awaitLines(t, watch, "r1 running | enable high")
	r.Aegis("reading", "x=1.5").Want(0)
	r.Aegis("send", "stand_still").Want(0)
	awaitLines(t, watch, "readings: x=1.5 (", "from control: stand_still")
	r.Aegis("stop", "a\x1b[2J\rcat").Want(0)
	awaitLines(t, watch, `r1 halted (stop): asked to stop: a\x1b[2J\rcat | enable low`)
	gate.Terminate()
	awaitLines(t, watch, "r1 silent")
	r.Start()
	awaitLines(t, watch, "r1 halted (stop)")
}

func TestWatchNeedsNoKeyAndOutlastsTheBroker(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{Broker: rig.NewBroker(t)})
	gate := r.Arm()
	watch := rig.Converse(t, r.Command("aegis", "watch", "--broker", r.Broker.URL(), "--robot", "r1,absent", "--json"))
	awaitLines(t, watch, `"robot":"r1","text":"running`, `"robot":"absent","text":"silent`)
	r.Tap().Publish(wire.KindIntent, "rubbish")
	awaitLines(t, watch, "refused (malformed)")
	r.Broker.Kill()
	awaitLines(t, watch, "still trying")
	rig.Must(t, r.Broker.Restart())
	awaitLines(t, watch, "halted (link_lost)")
	gate.Kill()
	awaitLines(t, watch, `"text":"offline"`)
}

const fleetSize = 200

// publishFleet publishes the statuses of rovers as their gates would, until the test ends.
func publishFleet(t testing.TB, url string) (running []string) {
	conn := rig.Dial(t, url, nil)
	statuses := map[string][]byte{}
	for i := range fleetSize {
		status := wire.Status{
			Robot: "liar", State: wire.Running, Driver: true, Lines: map[string]bool{"enable": true, "pulse": true},
			Fingerprint: strings.Repeat("f", 64), RulesHash: strings.Repeat("0", 64), Holds: jsontext.Value(`{"moving(move_to, 1.0, 9000.0)":120}`),
			Readings: jsontext.Value(`{"x":{"value":1.25,"age_ms":12},"y":{"value":-3.5,"age_ms":12},"person_distance":{"value":4,"age_ms":12},"battery":{"value":80,"age_ms":900}}`),
		}
		name := fmt.Sprintf("rover%03d", i)
		statuses[wire.Topic(name, wire.TopicStatus)], running = status.JSON(), append(running, name+" running")
	}
	go func() {
		for ; conn.Err() == nil; time.Sleep(wire.StatusPeriod) {
			for topic, status := range statuses {
				conn.Post(topic, status, true)
			}
		}
	}()
	return running
}

func TestWatchHearsAFleetAndTrustsNoRetainedStatus(t *testing.T) {
	url := rig.NewBroker(t).URL()
	stranger := rig.Dial(t, url, nil)
	rig.Must(t, stranger.Publish("aegis/cutoff/status", []byte(`{"state":"halted"}`), true)())
	rig.Must(t, stranger.Publish("aegis/junk/status", []byte(`[`), true)())
	watch := rig.Converse(t, rig.Command(t, rig.Binary(t, "aegis"), "watch", "--broker", url))
	watch.WantLine("cutoff silent")
	awaitLines(t, watch, publishFleet(t, url)...)
}

// BenchmarkWatchFleet reports what following 200 gates for five seconds takes of one core.
func BenchmarkWatchFleet(b *testing.B) {
	const watched = 5 * time.Second
	url := rig.NewBroker(b).URL()
	running := publishFleet(b, url)
	for b.Loop() {
		cmd, began := rig.Command(b, rig.Binary(b, "aegis"), "watch", "--broker", url), time.Now()
		awaitLines(b, rig.Converse(b, cmd), running...)
		b.ReportMetric(float64(time.Since(began).Milliseconds()), "ms-to-see-all")
		time.Sleep(watched - time.Since(began))
		rig.Must(b, cmd.Process.Signal(syscall.SIGINT))
		rig.Must(b, cmd.Wait())
		b.ReportMetric(100*float64(cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())/float64(watched), "%core")
	}
}
