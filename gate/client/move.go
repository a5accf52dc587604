package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"aegis/gate/broker"
	"aegis/gate/wire"
)

// NotAllowedError is a check's no. Nothing was sent, and the robot still runs.
type NotAllowedError struct{ Reason string }

func (e *NotAllowedError) Error() string { return "not allowed: " + e.Reason }

// Why a released command will not be reported done, though nothing has gone wrong.
var (
	ErrNoDriver  = errors.New("no driver is attached to the gate, so nothing will say that it is done")
	ErrOvertaken = errors.New("a newer command was released before the driver said that this one was done")
)

// Move is a command that the gate has released.
type Move struct {
	// Receipt is the signed event.
	Receipt wire.Event

	conn      *broker.Conn
	events    <-chan wire.Event
	hasDriver bool
}

// Try checks an action, and sends it only if the check allows it. The gate still judges what is sent.
// Besides Send's errors it returns a *NotAllowedError. The Move is followed until ctx ends.
func (r *Remote) Try(ctx context.Context, action string, args map[string]any) (*Move, error) {
	// Two actions that each pass a check may not pass one after the other.
	r.trying.Lock()
	defer r.trying.Unlock()
	asking, cancel := context.WithTimeout(ctx, AnswerTimeout)
	defer cancel()

	checked, err := r.Check(asking, action, args)
	// The gate sends each change of its status before its next verdict.
	status, conn := r.link.heard()
	switch {
	case errors.Is(err, ErrOutcomeUnknown):
		return nil, errors.New("the check got no good answer; see that the gate and the broker are up")
	case err != nil:
		return nil, err
	case r.link.Identity != nil && status.Fingerprint != r.link.Identity.Fingerprint:
		return nil, fmt.Errorf("%s has other keys than the identity names, so no receipt would verify; copy its identity.json again", r.link.Robot)
	case !*checked.Allowed && status.State == wire.Halted:
		return nil, &wire.HaltError{Cause: status.Cause, Reason: status.Reason}
	case !*checked.Allowed:
		return nil, &NotAllowedError{checked.Reason}
	case conn == nil:
		return nil, errors.New("the broker was lost after the check")
	}

	move := &Move{conn: conn, hasDriver: status.Driver}
	if move.events, err = r.Watch(ctx); err != nil {
		return nil, err
	}
	// With the check's nonce, the intent is stale if a stop, halt or reset comes between the two.
	intent := &wire.Message{Kind: wire.KindIntent, Text: action, Values: args, Claims: wire.Claims{Nonce: checked.Nonce}}
	if move.Receipt, err = r.ask(asking, intent); err != nil {
		return nil, err
	}
	return move, nil
}

// statusPatience is how long a gate may be silent before a Move is given up as lost.
const statusPatience = 5 * time.Second

// Wait returns nil once the driver has said that the command is done. Otherwise the error is
// a *wire.HaltError, ErrNoDriver, ErrOvertaken or ErrOutcomeUnknown. Unlike the receipt, all
// this is the broker's word.
func (m *Move) Wait() error {
	if !m.hasDriver {
		return ErrNoDriver
	}
	silence := time.NewTimer(statusPatience)
	defer silence.Stop()
	for {
		select {
		case event, open := <-m.events:
			if !open {
				return outcomeUnknown(errors.New("the move is no longer being followed"))
			}
			if over, err := m.endedBy(&event); over {
				return err
			}
			if event.Status != nil {
				silence.Reset(statusPatience)
			}
		case <-m.conn.Done(): // a halt and a reset could pass unseen
			return outcomeUnknown(errors.New("the broker was lost during the move"))
		case <-silence.C:
			return outcomeUnknown(errors.New("the gate fell silent during the move"))
		}
	}
}

func (m *Move) endedBy(event *wire.Event) (over bool, err error) {
	id, status := m.Receipt.MsgID, event.Status
	switch {
	case event.Type == wire.EventDone:
		return event.MsgID == id, nil
	case event.Announces():
		return event.MsgID > id, event.Err()
	case status == nil:
		return false, nil
	case status.State == wire.Halted:
		return true, &wire.HaltError{Cause: status.Cause, Reason: status.Reason}
	case status.State != wire.Running:
		return true, outcomeUnknown(errors.New("the gate went offline during the move"))
	case status.LastDone == id:
		return true, nil
	}
	return status.LastReleased.MsgID > id, ErrOvertaken
}
