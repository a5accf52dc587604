package mcp_test

import (
	"encoding/json"
	"strings"
	"sync"
	"testing"

	"aegis/gate/broker"
	"aegis/gate/wire"
	"aegis/journal/receipt"
	"aegis/test/rig"
)

// relay returns the URL of a second broker that reaches the robot, and hears what it says as rewritten.
func relay(r *rig.Robot, rewrite func([]byte) []byte) string {
	near, far := rig.NewBroker(r.T).URL(), r.Broker.URL()
	toNear, toFar := rig.Dial(r.T, near, nil), rig.Dial(r.T, far, nil)
	rig.Dial(r.T, near, func(m broker.Message) { toFar.Post(m.Topic(), m.Payload(), false) },
		wire.Topic(r.Name, wire.KindIntent), wire.Topic(r.Name, wire.KindCheck))
	rig.Dial(r.T, far, func(m broker.Message) { toNear.Post(m.Topic(), rewrite(m.Payload()), m.Retained()) },
		wire.Topic(r.Name, wire.TopicStatus), wire.Topic(r.Name, wire.TopicVerdict), wire.Topic(r.Name, wire.TopicCatalogue))
	return near
}

// TestMCPNeverRepeatsAnIntentWhoseAnswerIsLostOrForged puts a relay between the server's broker and the gate's.
func TestMCPNeverRepeatsAnIntentWhoseAnswerIsLostOrForged(t *testing.T) {
	t.Parallel()
	r, flags := newPlannedRobot(t, rig.Options{})
	r.Arm()
	var mu sync.Mutex
	var rewrite func(receipt *wire.Event)
	near := relay(r, func(payload []byte) []byte {
		var event wire.Event
		if json.Unmarshal(payload, &event) != nil || event.Type != wire.EventSigned {
			return payload
		}
		mu.Lock()
		defer mu.Unlock()
		rewrite(&event)
		return event.AppendJSON(nil)
	})
	m := connect(r, append(flags, "--broker", near)...)
	m.awaitTools(basicTools...)

	for i, c := range []struct {
		rewrite func(*wire.Event)
		want    string
	}{
		{func(*wire.Event) {}, `"released"`},
		{func(e *wire.Event) { e.Intent = "turn_left" }, `"unknown"`},
		{func(e *wire.Event) { e.Proof = "" }, `"unknown"`},
		{func(e *wire.Event) { *e = wire.Answer(e.ID, wire.Errorf(wire.CodeDuplicate, "a copy")) }, `"unknown"`},
		{func(e *wire.Event) { e.ID = "lost" }, `"unknown"`},
	} {
		mu.Lock()
		rewrite = c.rewrite
		mu.Unlock()
		m.want("wave", `{}`, c.want)
		if sent := len(r.Records(receipt.KindIntent)); sent != i+1 {
			t.Fatalf("%d calls made %d intents", i+1, sent)
		}
	}
}

func TestMCPIntentIsStaleIfAHaltAndAResetFollowItsCheck(t *testing.T) {
	r, flags := newPlannedRobot(t, rig.Options{})
	r.Arm()
	checked, reset := make(chan struct{}), make(chan struct{})
	near := relay(r, func(payload []byte) []byte {
		if strings.Contains(string(payload), `"event":"checked"`) {
			close(checked)
			<-reset
		}
		return payload
	})
	m := connect(r, append(flags, "--broker", near)...)
	m.awaitTools(basicTools...)
	result := m.begin(rig.Context(t), "wave", `{}`)
	<-checked
	_, err := r.Control().Stop(rig.Context(t), "test", nil)
	rig.Must(t, err)
	r.Reset()
	close(reset)
	rig.WantIn(t, <-result, "error=true")
	if sent := r.Records(receipt.KindIntent); len(sent) != 0 {
		t.Fatalf("a plan from before the halt was released: %v", sent)
	}
}
