// Package client talks to a gate, by its control socket or through a broker.
// Through a broker it sees to nonces, signing, reconnecting and, given the robot's
// identity, verifying each receipt. It never sends an intent twice.
package client

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"aegis/gate/wire"
)

// Client is safe for concurrent use.
//
// Its methods return the gate's answer, if there was one, even with an error. The
// error is a *wire.HaltError if the gate is halted, a *wire.Error if the gate refused
// the message, and ErrOutcomeUnknown if the message was sent and no good answer came.
// After any other error the message was not sent. Of the answers, only a receipt and a halt's
// announcement are signed: the rest are the broker's word.
type Client struct{ link link }

// AnswerTimeout is longer than a gate takes to answer anything.
const AnswerTimeout = 10 * time.Second

// link is a way to a gate.
type link interface {
	ask(ctx context.Context, m *wire.Message) (wire.Event, error)
	// stop tries once, and returns nil only if it has seen the gate halted.
	stop(ctx context.Context, reason string) (wire.Event, error)
	reading(ctx context.Context, m *wire.Message) error
	confirmReadings(ctx context.Context) error
	status(ctx context.Context) (wire.Status, error)
	watch(ctx context.Context) (<-chan wire.Event, error)
	close()
}

// ErrOutcomeUnknown says that the gate may or may not have acted on a message.
var ErrOutcomeUnknown = errors.New("the outcome is unknown")

// ErrOffline says that no gate is running.
var ErrOffline = errors.New("the gate is not running")

func outcomeUnknown(why error) error {
	return fmt.Errorf("%w (%v); the status names the last command that was released", ErrOutcomeUnknown, why) //nolint:errorlint // only the outcome is to be matched
}

func (c *Client) ask(ctx context.Context, m *wire.Message) (wire.Event, error) {
	answer, err := c.link.ask(ctx, m)
	if err != nil {
		return answer, err
	}
	return answer, answer.Err()
}

// Send asks for an action, and returns its receipt. If the rules deny it, the robot halts.
func (c *Client) Send(ctx context.Context, action string, args map[string]any) (wire.Event, error) {
	return c.ask(ctx, &wire.Message{Kind: wire.KindIntent, Text: action, Values: args})
}

// Check asks whether Send would be allowed now. The answer's Allowed is set unless there is an error.
func (c *Client) Check(ctx context.Context, action string, args map[string]any) (wire.Event, error) {
	answer, err := c.ask(ctx, &wire.Message{Kind: wire.KindCheck, Text: action, Values: args})
	if err == nil && answer.Allowed == nil {
		err = fmt.Errorf("a check was answered with %q", answer.Type)
	}
	return answer, err
}

// Reset lets a halted gate run. If forget is set it names the rule state to clear first; empty means all.
func (c *Client) Reset(ctx context.Context, reason string, forget *string) (wire.Event, error) {
	return c.ask(ctx, &wire.Message{Kind: wire.KindReset, Text: reason, Forget: forget})
}

// Reading gives the gate sensor values. Through a broker it does not wait for an answer, which would hold
// the next values up until they were old: the error may be the refusal of an earlier reading.
func (c *Client) Reading(ctx context.Context, values map[string]any) error {
	return c.link.reading(ctx, &wire.Message{Kind: wire.KindReading, Values: values})
}

// ConfirmReadings waits long enough to hear if the gate refuses the last reading.
func (c *Client) ConfirmReadings(ctx context.Context) error { return c.link.confirmReadings(ctx) }

// stopPause is the time between attempts to stop.
const stopPause = 100 * time.Millisecond

// Stop keeps trying until it sees the gate halted, ctx ends, or the control socket is not this user's.
// trying, if set, is told why each attempt failed.
func (c *Client) Stop(ctx context.Context, reason string, trying func(error)) (wire.Event, error) {
	_, isLocal := c.link.(localLink)
	for {
		halt, err := c.link.stop(ctx, reason)
		if err == nil {
			return halt, nil
		}
		if errors.Is(err, fs.ErrPermission) && isLocal { // which no further try can mend, and the terminal is needed
			return halt, fmt.Errorf("the stop was not sent, so use the hardwired e-stop: %w", err)
		}
		if trying != nil && ctx.Err() == nil {
			trying(err)
		}
		select {
		case <-ctx.Done():
			return halt, fmt.Errorf("no halt was seen, so use the hardwired e-stop: %w", err)
		case <-time.After(stopPause):
		}
	}
}

// Status returns what the gate says of itself now.
func (c *Client) Status(ctx context.Context) (wire.Status, error) { return c.link.status(ctx) }

// Watch returns statuses, halts and finished commands as they come, with released commands
// on the control socket and every verdict through a broker. They are not verified. The
// channel is closed when ctx ends, the control socket is lost, or the reader falls behind.
func (c *Client) Watch(ctx context.Context) (<-chan wire.Event, error) { return c.link.watch(ctx) }

// watchQueue is how many events a watcher may fall behind.
const watchQueue = 1024

// Close disconnects.
func (c *Client) Close() { c.link.close() }
