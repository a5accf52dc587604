package rig

import (
	"crypto/rand"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"aegis/gate/broker"
	"aegis/gate/wire"
)

// Dial connects a plain MQTT client, which hears the topics, for as long as the test runs.
func Dial(t testing.TB, url string, handle func(broker.Message), topics ...string) *broker.Conn {
	t.Helper()
	dialer, err := broker.NewDialer(broker.Options{URL: url})
	Must(t, err)
	session := broker.Session{ClientID: rand.Text(), Handle: handle, MaxPayload: 4 << 20, Timeout: Patience, Topics: map[string]byte{}}
	for _, topic := range topics {
		session.Topics[topic] = 0
	}
	conn, err := dialer.Dial(t.Context(), session)
	Must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

// Tap is a plain MQTT client that hears one robot's verdicts and statuses.
type Tap struct {
	Conn     *broker.Conn
	robot    *Robot
	verdicts chan []byte

	mu       sync.Mutex
	status   wire.Status
	statuses int
}

// Tap connects to the robot's broker.
func (r *Robot) Tap() *Tap {
	r.T.Helper()
	tap := &Tap{robot: r, verdicts: make(chan []byte, 1<<16)}
	tap.Conn = Dial(r.T, r.Broker.URL(), tap.hear, wire.Topic(r.Name, wire.TopicVerdict), wire.Topic(r.Name, wire.TopicStatus))
	return tap
}

func (tap *Tap) hear(m broker.Message) {
	if strings.HasSuffix(m.Topic(), wire.TopicVerdict) {
		select {
		case tap.verdicts <- m.Payload():
		default: // a flood that nobody reads
		}
		return
	}
	var status wire.Status
	if json.Unmarshal(m.Payload(), &status) == nil {
		tap.mu.Lock()
		defer tap.mu.Unlock()
		tap.status = status
		tap.statuses++
	}
}

// Status returns the last status heard, and how many have been.
func (tap *Tap) Status() (wire.Status, int) {
	tap.mu.Lock()
	defer tap.mu.Unlock()
	return tap.status, tap.statuses
}

// Nonce returns the nonce of a status that was made after this call.
func (tap *Tap) Nonce() (nonce string) {
	tap.robot.T.Helper()
	_, before := tap.Status()
	Await(tap.robot.T, "a fresh nonce", func() bool {
		status, count := tap.Status()
		nonce = status.Nonce
		return count > before+1 && nonce != "" // the first may have been on its way already
	})
	return nonce
}

// Publish sends a payload to one of the robot's topics, and waits until the broker has it.
func (tap *Tap) Publish(kind wire.Kind, payload string) {
	tap.robot.T.Helper()
	Must(tap.robot.T, tap.Conn.Publish(wire.Topic(tap.robot.Name, kind), []byte(payload), false)())
}

// Retain is Publish with the retain flag.
func (tap *Tap) Retain(kind wire.Kind, payload string) {
	tap.robot.T.Helper()
	Must(tap.robot.T, tap.Conn.Publish(wire.Topic(tap.robot.Name, kind), []byte(payload), true)())
}

// Next returns the next verdict.
func (tap *Tap) Next() Event {
	t := tap.robot.T
	t.Helper()
	select {
	case verdict := <-tap.verdicts:
		return Decode(t, verdict)
	case <-time.After(Patience):
		t.Fatalf("no verdict came on %s", wire.Topic(tap.robot.Name, wire.TopicVerdict))
		return Event{}
	}
}

// Ask publishes, and returns the next verdict.
func (tap *Tap) Ask(kind wire.Kind, payload string) Event {
	tap.robot.T.Helper()
	tap.Publish(kind, payload)
	return tap.Next()
}
