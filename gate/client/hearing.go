package client

import (
	"context"
	"crypto/rand"
	"path"

	"github.com/go-json-experiment/json"

	"aegis/gate/broker"
	"aegis/gate/wire"
)

// maxEventBytes is more than the largest event: a proof of a record with the largest arguments and state.
const maxEventBytes = 4 << 20

// listenTo is a session that hears the robots' statuses, verdicts and finished commands.
func listenTo(robots []string, handle func(broker.Message)) broker.Session {
	session := broker.Session{ClientID: "aegis-client-" + rand.Text()[:10], Handle: handle, MaxPayload: maxEventBytes, Topics: map[string]byte{}}
	for _, robot := range robots {
		for _, topic := range []string{wire.TopicStatus, wire.TopicVerdict, wire.TopicDone} {
			session.Topics[wire.Topic(robot, topic)] = 0
		}
	}
	return session
}

// decode passes over what it cannot read: anybody may have published it.
func decode(m broker.Message) (event wire.Event, ok bool) {
	if path.Base(m.Topic()) == wire.TopicStatus {
		event = wire.Event{Type: wire.EventStatus, Status: new(wire.Status)}
		return event, json.Unmarshal(m.Payload(), event.Status) == nil && event.Status.State != ""
	}
	event, err := wire.DecodeEvent(m.Payload())
	return event, err == nil && !m.Retained() && event.Status == nil
}

// outlast returns when ctx or the connection ends.
func outlast(ctx context.Context, conn *broker.Conn) {
	select {
	case <-conn.Done():
	case <-ctx.Done():
	}
}
