// Package mqtt joins a gate to a broker by two connections: one for stops, which
// nothing else can hold up (stops.go), and one for the rest (inbox.go, outbox.go).
package mqtt

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	"aegis/gate"
	"aegis/gate/auth"
	"aegis/gate/broker"
	"aegis/gate/wire"
)

// Options say where the broker is and whom the gate believes.
type Options struct {
	Dialer        *broker.Dialer
	Robot         string
	Roster        auth.Roster
	AllowUnsigned bool
	// LinkTimeout is how long the heartbeat may stay away before the link counts as down.
	LinkTimeout time.Duration
	Log         *slog.Logger
}

// Transport keeps the two connections up.
type Transport struct {
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Serve starts to connect, and returns at once. The Agent must have Settings.NeedsLink.
func Serve(agent *gate.Agent, o Options) *Transport {
	ctx, stop := context.WithCancel(context.Background())
	t := &Transport{stop: stop}
	nonces := auth.NewNonces()
	out := newOutbox(agent, o.Robot, nonces)
	in := newInbox(agent, out, &auth.Authenticator{Robot: o.Robot, Roster: o.Roster, Nonces: nonces, AllowUnsigned: o.AllowUnsigned})

	listening := make(chan struct{})
	nowListening := sync.OnceFunc(func() { close(listening) })
	session := broker.Session{
		ClientID: clientID(o.Robot), Topics: in.topics(), Handle: in.handle, MaxPayload: auth.MaxTokenBytes,
		WillTopic: wire.Topic(o.Robot, wire.TopicStatus), Will: out.offlineStatus(), Timeout: o.LinkTimeout,
	}
	trouble := &troubleLog{log: o.Log}
	t.running.Go(func() {
		o.Dialer.Keep(ctx, session, func(conn *broker.Conn) {
			trouble.over("connected to the broker", o.Dialer)
			nowListening()
			out.drain(ctx, conn)
		}, trouble.report)
	})
	t.running.Go(func() { in.answerChecks(ctx) })
	t.running.Go(func() { keepStopLink(ctx, agent, &o, listening) })
	return t
}

// stopSuffix ends the client id of the connection for stops, and of no other: the broker would drop the first of two.
const stopSuffix = "-stop"

func clientID(robot string) string {
	if strings.HasSuffix(robot, stopSuffix) {
		robot += ":main" // which no name can spell
	}
	return "aegis-" + robot
}

// Close sends what is still to be said, marks the gate offline, and disconnects. Close the Agent first.
func (t *Transport) Close() {
	t.stop()
	t.running.Wait()
}

// troubleLog logs a failure once, however often it is met again.
type troubleLog struct {
	log  *slog.Logger
	last time.Time
	down bool
}

const repeatTroubleAfter = time.Minute

func (t *troubleLog) report(err error) {
	if time.Since(t.last) > repeatTroubleAfter {
		t.log.Warn("trying again", "error", err)
		t.last, t.down = time.Now(), true
	}
}

func (t *troubleLog) over(news string, broker *broker.Dialer) {
	if t.down || t.last.IsZero() {
		t.log.Info(news, "broker", broker)
	}
	t.down = false
}
