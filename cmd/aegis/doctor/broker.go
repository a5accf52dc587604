package doctor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"aegis/gate/broker"
	"aegis/gate/config"
	"aegis/gate/wire"
)

const (
	roundTrips = 20
	// nagleStall is a little under the 40 ms for which Linux delays an acknowledgement.
	nagleStall = 30 * time.Millisecond
	// leastEchoWait keeps a tight link timeout from hiding how slow the broker is.
	leastEchoWait = 2 * time.Second
)

var errNoEcho = errors.New("the broker took a message and did not deliver it")

func checkBroker(ctx context.Context, cfg *config.Config) []finding {
	const check = "broker"
	if cfg.MQTT.Broker == "" {
		return []finding{pass(check, "none is set, so there is no MQTT")}
	}
	p, err := dialProbe(ctx, cfg)
	if err != nil {
		return []finding{fail(check, err.Error(), "check that the broker runs, and the address, login and certificates under [mqtt]; TLS also needs this board's clock to be right")}
	}
	defer p.conn.Close()

	plain, err := p.time(false)
	var acknowledged []time.Duration
	if err == nil {
		acknowledged, err = p.time(true)
	}
	if err != nil {
		return []finding{fail(check, err.Error(), fmt.Sprintf("let this login read and write %s in the broker's ACL; mosquitto denies silently", p.topic))}
	}

	typical := plain[roundTrips/2]
	findings := []finding{pass(check, fmt.Sprintf("a round trip through %s takes %v", cfg.MQTT.Broker, round(typical)))}
	if typical > cfg.MQTT.LinkTimeoutMs.Duration()/4 {
		findings[0].Status, findings[0].Remedy = warned, "that is close to mqtt.link_timeout_ms; move the broker onto the robot, or raise the timeout"
	}
	// Load slows some trips, while Nagle's algorithm slows nearly all.
	if stall := acknowledged[roundTrips/4] - plain[roundTrips/4]; stall > nagleStall {
		findings = append(findings, warn(check, fmt.Sprintf("it holds a client's second packet back for %v; mosquitto adds about 44 ms to a planner's round trip in this way", round(stall)),
			"add `set_tcp_nodelay true` to mosquitto's config and restart it"))
	}
	select {
	case topic := <-p.retainedStops:
		findings = append(findings, fail(check, "a stop is retained on "+topic+", and halts the gate at each connection",
			"once it is safe, clear it: mosquitto_pub -r -n -t "+topic))
	default:
	}
	return findings
}

// probe sends messages to itself on the heartbeat topic, the one that the gate's login may both
// read and write. The gate ignores heartbeats that are not its own.
type probe struct {
	conn          *broker.Conn
	topic, text   string
	wait          time.Duration
	echoes        chan struct{}
	retainedStops chan string
}

func dialProbe(ctx context.Context, cfg *config.Config) (*probe, error) {
	dialer, err := broker.NewDialer(cfg.BrokerOptions())
	if err != nil {
		return nil, err
	}
	p := &probe{
		topic: wire.Topic(cfg.Robot, wire.TopicHeartbeat), text: "doctor-" + rand.Text(),
		wait:   max(cfg.MQTT.LinkTimeoutMs.Duration(), leastEchoWait),
		echoes: make(chan struct{}, 1), retainedStops: make(chan string, 1),
	}
	p.conn, err = dialer.Dial(ctx, broker.Session{
		ClientID: "aegis-" + p.text,
		Topics:   map[string]byte{p.topic: 0, wire.Topic(cfg.Robot, wire.KindStop): 0, wire.Topic(wire.AllRobots, wire.KindStop): 0},
		Handle:   p.hear, MaxPayload: len(p.text), Timeout: p.wait, DelayAcks: true,
	})
	return p, err
}

func (p *probe) hear(m broker.Message) {
	switch {
	case m.Topic() == p.topic && string(m.Payload()) == p.text:
		offer(p.echoes, struct{}{})
	case m.Topic() != p.topic && m.Retained():
		offer(p.retainedStops, m.Topic())
	}
}

func offer[T any](to chan T, value T) {
	select {
	case to <- value:
	default:
	}
}

// time returns the times of some round trips, in rising order. With an acknowledgement the broker
// has two packets to send for each, and that is what Nagle's algorithm delays.
func (p *probe) time(acknowledge bool) ([]time.Duration, error) {
	return timeEach(roundTrips, func() error {
		if !acknowledge {
			p.conn.Post(p.topic, []byte(p.text), false)
		} else if err := p.conn.Publish(p.topic, []byte(p.text), false)(); err != nil {
			return err
		}
		select {
		case <-p.echoes:
			return nil
		case <-time.After(p.wait):
			return errNoEcho
		}
	})
}
