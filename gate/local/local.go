// Package local serves a gate's Unix sockets: control, sensors and actuator.
package local

import (
	"errors"
	"net"
	"time"

	"aegis/gate"
	"aegis/gate/auth"
	"aegis/gate/stream"
	"aegis/gate/wire"
)

const (
	// maxConnections bounds each socket's connections, and so its memory.
	maxConnections = 128
	// writeTimeout hangs up on a client that has stopped reading.
	writeTimeout = 5 * time.Second
)

// ServeControl serves the gate's owner, until the listener is closed.
func ServeControl(agent *gate.Agent, l net.Listener) {
	kinds := []wire.Kind{wire.KindIntent, wire.KindCheck, wire.KindReading, wire.KindReset, wire.KindStop, wire.KindStatus, wire.KindWatch}
	serve(l, func(c client) {
		s := stream.Stream{Agent: agent, In: c, Out: c, Sender: auth.SenderControl, Kinds: kinds}
		if errors.Is(s.Serve(), stream.ErrWatch) {
			watch(agent, c)
		}
	})
}

// ServeSensors takes readings and nothing else, until the listener is closed.
func ServeSensors(agent *gate.Agent, l net.Listener) {
	serve(l, func(c client) {
		// Many a sensor only writes, and its unread errors must not hold up its good readings.
		s := stream.Stream{Agent: agent, In: c, Out: lossyWriter{impatientWriter(c)}, Kinds: []wire.Kind{wire.KindReading}}
		_ = s.Serve() // a sensor that is gone goes stale, which the rules see
	})
}

// watch sends what happens, with the status first and then five times a second, until either side gives up.
func watch(agent *gate.Agent, c client) {
	events, cancel := agent.Subscribe(wire.EventCommand, wire.EventDone, wire.EventHalt, wire.EventArmed)
	defer cancel()
	period := time.NewTicker(wire.StatusPeriod)
	defer period.Stop()

	for event, open := statusEvent(agent), true; open && c.send(event) == nil; {
		select {
		case event, open = <-events:
		case <-period.C:
			event = statusEvent(agent)
		}
	}
}

func statusEvent(agent *gate.Agent) wire.Event {
	status := agent.State()
	return wire.Event{Type: wire.EventStatus, Status: &status}
}

// client is a connection whose writes do not wait for ever.
type client struct{ *net.UnixConn }

func (c client) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return 0, err
	}
	return c.UnixConn.Write(p)
}

func (c client) send(event wire.Event) error {
	_, err := c.Write(event.AppendLine(nil))
	return err
}

func serve(l net.Listener, handle func(client)) {
	places := make(chan struct{}, maxConnections)
	for {
		conn, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(gate.TickPeriod) // out of descriptors, which may pass
			continue
		}
		c := client{conn.(*net.UnixConn)}
		select {
		case places <- struct{}{}:
			go func() {
				handle(c)
				c.Close()
				<-places
			}()
		default:
			_ = c.send(wire.Answer("", wire.Errorf(wire.CodeBusy, "this socket already has %d connections", maxConnections)))
			c.Close()
		}
	}
}
