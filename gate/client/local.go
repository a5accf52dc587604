package client

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"syscall"
	"time"

	"aegis/gate/socket"
	"aegis/gate/wire"
)

// Local returns a client of the gate whose control socket is at path.
func Local(path string) *Client { return &Client{localLink(path)} }

// localLink connects for each request, so that none waits behind another.
type localLink string

// exchange is one connection, closed when its context ends.
type exchange struct {
	net.Conn
	in *bufio.Reader
}

func (l localLink) send(ctx context.Context, messages ...*wire.Message) (*exchange, error) {
	var lines []byte
	for _, m := range messages {
		line, err := m.Encode()
		if err != nil {
			return nil, err
		}
		if len(line) > wire.MaxMessageBytes {
			return nil, wire.ErrTooLarge
		}
		lines = append(append(lines, line...), '\n')
	}
	conn, err := socket.Dial(ctx, string(l))
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED):
		return nil, fmt.Errorf("%w: nothing listens at %s; start aegisd with the same config", ErrOffline, l)
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("%w; run this as the gate's user, or as root", err)
	case err != nil:
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	_, err = conn.Write(lines)
	return &exchange{conn, bufio.NewReader(conn)}, err
}

func (x *exchange) next() (wire.Event, error) {
	line, err := x.in.ReadBytes('\n')
	if err != nil {
		return wire.Event{}, errors.New("the gate did not answer")
	}
	return wire.DecodeEvent(line)
}

// first returns the first answer to the messages.
func (l localLink) first(ctx context.Context, messages ...*wire.Message) (wire.Event, error) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	x, err := l.send(ctx, messages...)
	if err != nil {
		return wire.Event{}, err
	}
	answer, err := x.next()
	if err != nil && messages[0].Kind != wire.KindStatus {
		err = outcomeUnknown(err)
	}
	return answer, err
}

func (l localLink) ask(ctx context.Context, m *wire.Message) (wire.Event, error) {
	return l.first(ctx, m)
}

// stopWait is longer than a gate takes to announce a halt, even with its disk and TPM dead.
const stopWait = 5 * time.Second

func (l localLink) stop(ctx context.Context, reason string) (wire.Event, error) {
	ctx, cancel := context.WithTimeout(ctx, stopWait)
	defer cancel()
	answer, err := l.first(ctx, &wire.Message{Kind: wire.KindStop, Text: reason})
	if err == nil && answer.Type != wire.EventHalt {
		err = fmt.Errorf("the stop was answered with %q: %s", answer.Type, answer.Reason)
	}
	return answer, err
}

// reading asks for the status as well: if that comes first, the reading was taken.
func (l localLink) reading(ctx context.Context, m *wire.Message) error {
	answer, err := l.first(ctx, m, &wire.Message{Kind: wire.KindStatus})
	if err != nil {
		return err
	}
	return answer.Err()
}

func (localLink) confirmReadings(context.Context) error { return nil }

func (l localLink) status(ctx context.Context) (wire.Status, error) {
	answer, err := l.first(ctx, &wire.Message{Kind: wire.KindStatus})
	if err != nil {
		return wire.Status{}, err
	}
	if answer.Status == nil {
		return wire.Status{}, fmt.Errorf("the gate gave no status: %s", answer.Reason)
	}
	return *answer.Status, nil
}

func (l localLink) watch(ctx context.Context) (<-chan wire.Event, error) {
	x, err := l.send(ctx, &wire.Message{Kind: wire.KindWatch})
	if err != nil {
		return nil, err
	}
	// The first event shows that the gate will miss nothing from here on.
	event, err := x.next()
	if err != nil {
		return nil, err
	}
	events := make(chan wire.Event, watchQueue)
	go func() {
		defer close(events)
		defer x.Close()
		for ; err == nil; event, err = x.next() {
			select {
			case events <- event:
			case <-ctx.Done():
			}
		}
	}()
	return events, nil
}

func (localLink) close() {}
