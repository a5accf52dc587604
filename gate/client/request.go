package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"aegis/gate/auth"
	"aegis/gate/broker"
	"aegis/gate/wire"
)

// longestNonceWait bounds the wait to send. A nonce dates a message, and must not make an old one pass for new.
const longestNonceWait = 2 * auth.NonceLife

func newID() string { return rand.Text()[:16] }

// send publishes m once, at QoS 0, so that no layer below repeats it either.
// It uses the newest nonce, unless m has one, and returns the connection that it used.
func (l *remoteLink) send(ctx context.Context, m *wire.Message) (conn *broker.Conn, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, longestNonceWait)
	defer cancel()
	if m.Kind == wire.KindReading && l.hasMetGate() {
		cancel() // a sensor's value does not keep, so it waits only for the first connection
	}
	var nonce string
	var offline bool
	err = l.await(ctx, func() bool {
		conn, nonce, offline = l.conn, l.nonce, l.latest.State == wire.Offline
		return offline || l.latest.State != "" && nonce != "" && time.Since(l.nonceAt) < auth.NonceLife/2
	})
	switch {
	case err != nil:
		return nil, err
	case offline:
		return nil, fmt.Errorf("%w: %s is offline", ErrOffline, l.Robot)
	}
	return conn, l.publish(conn, m, cmp.Or(m.Claims.Nonce, nonce))
}

func (l *remoteLink) publish(conn *broker.Conn, m *wire.Message, nonce string) (err error) {
	l.sending.Lock()
	defer l.sending.Unlock()
	var payload []byte
	topic := wire.Topic(l.Robot, m.Kind)
	if l.Key == nil {
		m.Claims = wire.Claims{}
		payload, err = m.Encode()
	} else {
		// Starting from the time lets one run of a program follow straight on from another.
		l.seq = max(l.seq+1, time.Now().UnixMicro())
		m.Claims = wire.Claims{Issuer: l.Name, Audience: topic, Nonce: nonce, Seq: &l.seq}
		payload, err = auth.Sign(m, l.Key)
	}
	switch {
	case err != nil:
		return err
	case len(payload) > auth.MaxTokenBytes || l.Key == nil && len(payload) > wire.MaxMessageBytes:
		return wire.ErrTooLarge
	}
	conn.Post(topic, payload, false)
	return nil
}

// duplicateGrace is how long a duplicate error is held back. It may answer a copy that the network made, while the first is still being recorded.
const duplicateGrace = 1500 * time.Millisecond

func (l *remoteLink) ask(ctx context.Context, m *wire.Message) (wire.Event, error) {
	m.ID = newID()
	answers, forget := l.expect(m.ID)
	defer forget()
	conn, err := l.send(ctx, m)
	if err != nil {
		return wire.Event{}, err
	}
	var duplicate wire.Event
	var graceOver <-chan time.Time
	for {
		select {
		case answer := <-answers:
			if answer.Code != wire.CodeDuplicate {
				return answer, l.verify(m, &answer)
			}
			duplicate, graceOver = answer, time.After(duplicateGrace)
		case <-graceOver:
			if m.Kind == wire.KindIntent {
				return duplicate, outcomeUnknown(fmt.Errorf("only a copy was answered: %w", duplicate.Err()))
			}
			return duplicate, nil
		case <-conn.Done():
			return wire.Event{}, outcomeUnknown(fmt.Errorf("the broker was lost: %w", context.Cause(conn)))
		case <-ctx.Done():
			return wire.Event{}, outcomeUnknown(errors.New("no answer came"))
		}
	}
}

// verify holds an answer to its proof. The record repeats the sender and its random id, so no other receipt will do.
func (l *remoteLink) verify(m *wire.Message, answer *wire.Event) error {
	expected := map[wire.Kind]wire.EventType{wire.KindIntent: wire.EventSigned, wire.KindCheck: wire.EventChecked, wire.KindReset: wire.EventArmed}[m.Kind]
	if answer.Type != expected && answer.Err() == nil {
		return outcomeUnknown(fmt.Errorf("the answer is a %q event", answer.Type))
	}
	if l.verifier == nil {
		return nil
	}
	if _, err := l.verifier.Event(answer.Received); err != nil {
		return outcomeUnknown(fmt.Errorf("the answer does not verify: %w", err))
	}
	if answer.Type == wire.EventSigned && l.Key != nil && answer.Sender != l.Name {
		return outcomeUnknown(fmt.Errorf("the receipt is for an intent from %q", answer.Sender))
	}
	return nil
}

func (l *remoteLink) reading(ctx context.Context, m *wire.Message) error {
	m.ID = l.readingID
	if _, err := l.send(ctx, m); err != nil {
		return err
	}
	select {
	case refusal := <-l.refusedReadings:
		return refusal.Err()
	default:
		return nil
	}
}

// confirmReadings takes silence for one status period as consent, since a good reading has no answer.
func (l *remoteLink) confirmReadings(ctx context.Context) error {
	_, conn := l.heard()
	if conn == nil {
		return outcomeUnknown(errors.New("the broker was lost"))
	}
	select {
	case refusal := <-l.refusedReadings:
		return refusal.Err()
	case <-time.After(wire.StatusPeriod):
		return nil
	case <-conn.Done():
		return outcomeUnknown(context.Cause(conn))
	case <-ctx.Done():
		return outcomeUnknown(ctx.Err())
	}
}

// stopAttempt is how long one stop is given to show in the status before another is sent.
const stopAttempt = time.Second

func (l *remoteLink) stop(ctx context.Context, reason string) (wire.Event, error) {
	ctx, cancel := context.WithTimeout(ctx, stopAttempt)
	defer cancel()
	var conn *broker.Conn
	if err := l.await(ctx, func() bool { conn = l.conn; return true }); err != nil {
		return wire.Event{}, err
	}
	payload, err := (&wire.Message{Kind: wire.KindStop, Text: reason}).Encode()
	if err != nil {
		return wire.Event{}, err
	}
	sent := time.Now()
	if err := conn.Publish(wire.Topic(l.Robot, wire.KindStop), payload, false)(); err != nil {
		return wire.Event{}, err
	}
	var status wire.Status
	err = l.await(ctx, func() bool {
		status = l.latest
		// Any stop takes the place of the start as the cause. Until one has, --arm may yet let the robot run.
		return l.latestAt.After(sent) && status.State == wire.Halted && status.Cause != wire.CauseStart
	})
	if err != nil && status.State != "" {
		err = fmt.Errorf("the broker took the stop, but %s has not heard it, and is %s", l.Robot, status.State)
	}
	return wire.Event{Type: wire.EventHalt, Cause: status.Cause, Reason: status.Reason}, err
}
