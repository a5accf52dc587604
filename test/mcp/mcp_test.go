// Package mcp_test drives real gates through `aegis mcp`.
package mcp_test

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"aegis/gate/wire"
	"aegis/journal/receipt"
	"aegis/test/rig"
)

func TestMCPMoveEndsAsTheRobotDoes(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		happen func(*moving)
		want   []string
	}{
		"the driver is done": {func(m *moving) { m.driver.Say(`{"done":%d}`, m.msgID) }, []string{`"done"`, `"msg_id"`, "error=false"}},
		"the driver fails":   {func(m *moving) { m.driver.Say(`{"failed":%d,"reason":"stuck"}`, m.msgID) }, []string{`"halted"`, "stuck", "error=true"}},
		"emergency_stop, with any arguments": {
			func(m *moving) { m.want("emergency_stop", `{"reason":5,"x":[]}`, `"halted"`, "error=false") }, []string{`"halted"`, `"cause":"stop"`, "error=true"},
		},
		"a newer command":    {func(m *moving) { m.Aegis("send", "stand_still").Want(0) }, []string{`"overtaken"`, "error=true"}},
		"the gate is killed": {func(m *moving) { m.gate.Kill() }, []string{`"unknown"`, "error=true"}},
		"the gate freezes":   {func(m *moving) { m.gate.Signal(syscall.SIGSTOP) }, []string{`"unknown"`, "error=true"}},
		"the broker is lost": {func(m *moving) { m.Broker.Kill() }, []string{`"unknown"`, "Do not send it again", "error=true"}},
	} {
		t.Run(name, func(t *testing.T) {
			m := startMoving(t)
			c.happen(m)
			rig.WantIn(t, <-m.result, c.want...)
		})
	}
}

func TestMCPHaltsAMoveThatNobodyWaitsFor(t *testing.T) {
	t.Parallel()
	for name, abandon := range map[string]func(*moving){
		"cancelled":  func(m *moving) { m.cancel() },
		"hung up on": func(m *moving) { rig.Must(m.T, m.server.Process.Signal(syscall.SIGHUP)) },
		"terminated": func(m *moving) { rig.Must(m.T, m.server.Process.Signal(syscall.SIGTERM)) },
	} {
		t.Run(name, func(t *testing.T) {
			m := startMoving(t)
			abandon(m)
			rig.WantIn(t, m.AwaitHalt(wire.CauseStop).Reason, "gave up on move_forward")
			if result := <-m.result; strings.Contains(result, `"done"`) {
				t.Fatal(result)
			}
		})
	}
	t.Run("overdue", func(t *testing.T) {
		m := startMoving(t, "--longest-move", "4s")
		rig.WantIn(t, <-m.result, `"halted"`, "not done after 4s")
	})
	t.Run("the client dies", func(t *testing.T) {
		r, flags := newPlannedRobot(t, rig.Options{})
		r.Arm()
		driver, client := r.Driver(), rig.Converse(t, r.Command("aegis", flags...))
		client.Say(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`)
		client.WantLine(`"instructions"`)
		client.Say(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
		client.Say(`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"wave"}}`)
		driver.Next().Want("command")
		client.Close()
		r.AwaitHalt(wire.CauseStop)
	})
}

const onceOnly = `action(lift, [kg:number]).
safe_action(lift(Kg)) :- Kg < 5, \+ holds(lifted).
initiates(lift(_), lifted).
safe_action(emergency_stop).
`

func TestMCPMistakesComeBackAsReasonsAndHaltNothing(t *testing.T) {
	r, flags := newPlannedRobot(t, rig.Options{Rules: onceOnly})
	r.Arm()
	m := connect(r, flags...)
	m.awaitTools("action-emergency_stop", "check", "emergency_stop", "lift", "status")

	for _, args := range []string{`{"kg":9}`, `{"kg":"NaN"}`, `{"kg":null}`, `{}`, `{"kg":1,"fast":true}`} {
		m.want("lift", args, `"not_allowed"`, "Plan again", "error=true")
	}
	for _, args := range []string{`{"kg":1,"kg":9}`, `{"kg":1,"KG":9}`, `{"kg":1e999}`, `[1]`, `{"kg":"` + strings.Repeat("x", 1<<17) + `"}`} {
		m.want("lift", args, `"not_sent"`, "error=true")
	}
	m.want("check", `{"action":"lift","args":{"kg":1}}`, `"allowed"`, "error=false")
	m.want("check", `{"action":"lift","args":{"kg":9}}`, `"not_allowed"`, "error=false")
	m.want("action-emergency_stop", `{}`, `"released"`, "no driver", "error=false")

	// Each would pass a check that was made before the other was sent.
	first, second := m.begin(rig.Context(t), "lift", `{"kg":1}`), m.begin(rig.Context(t), "lift", `{"kg":2}`)
	rig.WantIn(t, <-first+<-second, `"released"`, `"not_allowed"`)
	m.want("status", `{}`, `"state":"running"`, `"lifted"`, `"driver":false`)
	if sent := r.Records(receipt.KindIntent); len(sent) != 2 {
		t.Fatalf("want two intents, got %v", sent)
	}

	m.want("emergency_stop", `{"reason":"a cat"}`, `"halted"`, "a cat")
	m.want("action-emergency_stop", `{}`, `"halted"`, "only a person", "error=true")
}

func TestMCPToolsFollowTheGateThroughRestarts(t *testing.T) {
	t.Parallel()
	r, flags := newPlannedRobot(t, rig.Options{Rules: "safe_action(wave).\n"})
	m := connect(r, flags...)
	m.awaitTools("check", "emergency_stop", "status")
	gate := r.Arm()
	m.awaitTools("check", "emergency_stop", "status", "wave")

	gate.Terminate()
	rig.Await(t, "offline", func() bool { return strings.Contains(<-m.begin(rig.Context(t), "status", `{}`), `"offline"`) })
	m.want("wave", `{}`, `"not_sent"`, "offline")
	r.Write("rules.pl", "safe_action(bow).\n")
	r.Arm()
	m.awaitTools("bow", "check", "emergency_stop", "status")
	r.Tap().Nonce()
	m.want("bow", `{}`, `"released"`)

	r.Tap().Publish(wire.TopicCatalogue, `{"actions":[
		{"name":"Not A Name","schema":{"type":"object"}}, {"name":"list","schema":{"type":"array"}}, {"name":"bare"},
		{"name":"odd","schema":{"type":"object","properties":{"a":{"type":"array","x-mcp-header":5}}}}]}`)
	m.awaitTools("check", "emergency_stop", "odd", "status")
}

func TestMCPSendsNothingWithAnotherRobotsIdentity(t *testing.T) {
	r, flags := newPlannedRobot(t, rig.Options{})
	r.Arm()
	connect(r, append(flags, "--identity", rig.NewRobot(t, rig.Options{}).Path("identity.json"))...).want("wave", `{}`, `"not_sent"`, "identity.json")
	r.Aegis("mcp", "--broker", r.Broker.URL(), "--robot", r.Name).Want(2, "--identity FILE")
}

// BenchmarkMCPCall is an action's whole round trip: check, intent, sync, receipt verified, and the driver's done.
func BenchmarkMCPCall(b *testing.B) {
	r, flags := newPlannedRobot(b, rig.Options{})
	r.Arm()
	driver, m := r.Driver(), connect(r, flags...)
	var took []time.Duration
	for b.Loop() {
		began := time.Now()
		result := m.begin(b.Context(), "wave", `{}`)
		driver.Say(`{"done":%d}`, driver.Next().MsgID)
		rig.WantIn(b, <-result, `"done"`)
		took = append(took, time.Since(began))
	}
	slices.Sort(took)
	b.ReportMetric(took[len(took)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(took[0].Seconds()*1000, "least-ms")
}
