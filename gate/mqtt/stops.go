package mqtt

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"aegis/gate"
	"aegis/gate/auth"
	"aegis/gate/broker"
	"aegis/gate/wire"
)

// stopLink hears stops, and proves that it would: with a heartbeat and, since a
// broker's ACL can hide a topic without a word, with one probe on the stop topic itself.
type stopLink struct {
	agent          *gate.Agent
	timeout        time.Duration
	heartbeatTopic string
	stopTopic      string
	// probe is the one payload on the stop topic that is no stop.
	probe string

	mu sync.Mutex
	// beats dates this connection's heartbeats, so that nobody can forge one or play one again. It is nil between connections.
	beats   *auth.Nonces
	probed  bool
	upUntil time.Time
}

// beatsPerTimeout is how many heartbeats may be lost before the link is down.
const beatsPerTimeout = 8

// keepStopLink runs until ctx ends. The link counts as up only once listening is closed, when intents are heard too.
func keepStopLink(ctx context.Context, agent *gate.Agent, o *Options, listening <-chan struct{}) {
	link := &stopLink{
		agent: agent, timeout: o.LinkTimeout, probe: "the gate tests that it hears this topic: " + rand.Text(),
		heartbeatTopic: wire.Topic(o.Robot, wire.TopicHeartbeat), stopTopic: wire.Topic(o.Robot, wire.KindStop),
	}
	session := broker.Session{
		ClientID: "aegis-" + o.Robot + stopSuffix, Persistent: true, Handle: link.handle, MaxPayload: wire.MaxMessageBytes, Timeout: o.LinkTimeout,
		Topics: map[string]byte{link.stopTopic: 1, wire.Topic(wire.AllRobots, wire.KindStop): 1, link.heartbeatTopic: 0},
	}
	trouble := &troubleLog{log: o.Log.With("connection", "stop")}
	o.Dialer.Keep(ctx, session, func(conn *broker.Conn) {
		select {
		case <-listening:
			link.beat(ctx, conn)
		case <-conn.Done():
		case <-ctx.Done():
		}
	}, trouble.report)
}

func (l *stopLink) handle(m broker.Message) {
	if m.Topic() == l.heartbeatTopic || m.Topic() == l.stopTopic && string(m.Payload()) == l.probe && !m.Retained() {
		l.heard(string(m.Payload()))
		m.Ack()
		return
	}
	reason := wire.StopText(m.Payload())
	if m.Retained() {
		reason = fmt.Sprintf("a retained stop, which halts at every connection until it is cleared with `mosquitto_pub -r -n -t %s`: %s", m.Topic(), reason)
	}
	// A stop that came too late for this run stays with the broker for the next.
	if l.agent.Halt(gate.Stop{Origin: gate.Origin{Sender: auth.SenderUnsigned}, Reason: reason}) == nil {
		m.Ack()
	}
}

// heard counts from when a heartbeat was sent: a link that delays it would delay a stop as much.
func (l *stopLink) heard(payload string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.probed = l.probed || payload == l.probe; l.beats == nil || !l.probed {
		return
	}
	if sent, _, ok := l.beats.Open(payload); ok && sent.Add(l.timeout).After(l.upUntil) {
		l.upUntil = sent.Add(l.timeout)
		l.agent.LinkUpUntil(l.upUntil)
	}
}

// beat sends heartbeats until the connection or ctx ends, and then reports the link as down.
func (l *stopLink) beat(ctx context.Context, conn *broker.Conn) {
	beats, began := auth.NewNonces(), time.Now()
	l.use(beats)
	// Post can block on a full socket, and the news that the link is down must not wait for it.
	down := make(chan struct{})
	context.AfterFunc(conn, func() { l.use(nil); close(down) })

	conn.Post(l.stopTopic, []byte(l.probe), false)
	period := time.NewTicker(l.timeout / beatsPerTimeout)
	defer period.Stop()
	for {
		conn.Post(l.heartbeatTopic, []byte(beats.Issue(0)), false)
		select {
		case <-period.C:
			if l.silentSince(began) {
				conn.Abandon(fmt.Errorf("the gate does not hear itself; the broker's ACL must let it read and write %s and %s", l.stopTopic, l.heartbeatTopic))
			}
		case <-down:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (l *stopLink) use(beats *auth.Nonces) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.beats, l.probed, l.upUntil = beats, false, time.Time{}
	l.agent.LinkUpUntil(l.upUntil)
}

// silentSince reports whether a connection has gone twice the timeout without any heartbeat coming back.
func (l *stopLink) silentSince(began time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.upUntil.IsZero() && time.Since(began) > 2*l.timeout
}
