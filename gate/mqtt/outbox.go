package mqtt

import (
	"bytes"
	"context"
	"sync/atomic"
	"time"

	"aegis/gate"
	"aegis/gate/auth"
	"aegis/gate/broker"
	"aegis/gate/wire"
	"aegis/kernel"
)

// The outbox's bounds. Refusals have their own, so that a flood of rubbish cannot crowd out receipts.
const (
	maxRefusals = 2048
	// Beyond these no intent is taken, which leaves room for the receipts of a whole ring.
	maxAnswers     = 1024
	maxAnswerBytes = 4 << 20
	outboxSize     = maxRefusals + maxAnswers + maxQueuedChecks + 2*kernel.MaxCapacity

	// window is how many answers may await the broker's acknowledgement.
	window = 256
	// statusPause is the least time between two statuses, however many stops come.
	statusPause = 5 * time.Millisecond
)

// outbox publishes all that the gate says, in order, from one goroutine.
type outbox struct {
	agent  *gate.Agent
	robot  string
	nonces *auth.Nonces

	queue                          chan *letter
	refusals, answers, answerBytes atomic.Int64

	// halts wait here while the broker is away. unsent is one that it has not acknowledged.
	halts  <-chan wire.Event
	unsent *wire.Event
}

type letter struct {
	wire.Event
	written time.Time
}

func newOutbox(agent *gate.Agent, robot string, nonces *auth.Nonces) *outbox {
	halts, _ := agent.Subscribe(wire.EventHalt) // ends with the Agent
	return &outbox{agent: agent, robot: robot, nonces: nonces, queue: make(chan *letter, outboxSize), halts: halts}
}

// answer queues an answer, and never blocks.
func (o *outbox) answer(event wire.Event) {
	if event.Announces() {
		return // it comes by subscription, whoever caused it
	}
	if event.Type == wire.EventError && o.refusals.Load() >= maxRefusals {
		return
	}
	l := &letter{event, time.Now()}
	o.count(l, +1)
	select {
	case o.queue <- l:
	default:
		o.count(l, -1)
	}
}

func (o *outbox) count(l *letter, sign int64) {
	if l.Type == wire.EventError {
		o.refusals.Add(sign)
		return
	}
	o.answers.Add(sign)
	o.answerBytes.Add(sign * int64(len(l.Proof)+len(l.Args)+len(l.Raw)))
}

func (o *outbox) congested() bool {
	return o.answers.Load() >= maxAnswers || o.answerBytes.Load() >= maxAnswerBytes
}

// offlineStatus is for the will and for a shutdown.
func (o *outbox) offlineStatus() []byte {
	now := o.agent.State()
	status := wire.Status{
		Robot: now.Robot, State: wire.Offline, Fingerprint: now.Fingerprint,
		RulesHash: now.RulesHash, Version: now.Version, Simulated: now.Simulated,
	}
	return status.JSON()
}

// drain publishes on one connection until that, or ctx, ends.
func (o *outbox) drain(ctx context.Context, conn *broker.Conn) {
	p := &publisher{outbox: o, conn: conn, connected: time.Now(), pause: time.NewTimer(0)}
	period := time.NewTicker(wire.StatusPeriod)
	defer period.Stop()
	finished, cancel := o.agent.Subscribe(wire.EventDone)
	defer func() { cancel() }()

	catalogue := o.agent.Catalogue()
	conn.Post(wire.Topic(o.robot, wire.TopicCatalogue), catalogue.JSON(), true)
	p.status()
	p.announce(o.unsent)
	// A subscription that falls behind is closed, and is taken out again.
	for conn.Err() == nil {
		select {
		case l := <-o.queue:
			p.answer(l)
		case halt, open := <-o.halts:
			if open {
				p.announce(&halt)
			} else {
				o.halts, _ = o.agent.Subscribe(wire.EventHalt)
			}
		case done, open := <-finished:
			if open {
				conn.Post(wire.Topic(o.robot, wire.TopicDone), done.AppendJSON(nil), false)
			} else {
				finished, cancel = o.agent.Subscribe(wire.EventDone) // the status names the last that was missed
			}
		case <-p.changed:
			p.status()
		case <-p.pause.C:
			p.changed = p.nextChange
		case <-period.C:
			p.status()
		case <-conn.Done():
		case <-ctx.Done():
			p.farewell()
			return
		}
	}
}

// publisher is the outbox on one connection.
type publisher struct {
	*outbox
	conn      *broker.Conn
	connected time.Time

	// nextChange is closed when the last status is out of date. changed is the same, but nil during the pause.
	nextChange, changed <-chan struct{}
	pause               *time.Timer

	unacknowledged [window]func() error
	sent           int
	encoded        []byte
}

func (p *publisher) status() {
	p.nextChange, p.changed = p.agent.Changed(), nil
	p.pause.Reset(statusPause)
	// The nonce comes first, so that it is never newer than the state that it goes out with.
	nonce := p.nonces.Issue(p.agent.Epoch())
	status := p.agent.State()
	status.Nonce = nonce
	p.conn.Post(wire.Topic(p.robot, wire.TopicStatus), status.JSON(), true)
}

func (p *publisher) answer(l *letter) {
	p.count(l, -1)
	if p.connected.Sub(l.written) > auth.NonceLife {
		return // its sender gave up while the broker was away
	}
	place := &p.unacknowledged[p.sent%window]
	if *place != nil {
		if err := (*place)(); err != nil {
			p.conn.Abandon(err)
		}
	}
	*place = p.verdict(&l.Event)
	p.sent++
}

// announce keeps a halt for the next connection unless the broker acknowledges it.
func (p *publisher) announce(halt *wire.Event) {
	if p.unsent = halt; halt == nil {
		return
	}
	if err := p.verdict(halt)(); err != nil {
		p.conn.Abandon(err)
		return
	}
	p.unsent = nil
}

func (p *publisher) verdict(event *wire.Event) (acknowledged func() error) {
	select {
	case <-p.nextChange:
		p.status() // so the status that a reader has before a verdict is never out of date
	default:
	}
	event.Nonce = p.nonces.Issue(p.agent.Epoch())
	p.encoded = event.AppendJSON(p.encoded[:0])
	return p.conn.Publish(wire.Topic(p.robot, wire.TopicVerdict), bytes.Clone(p.encoded), false)
}

func (p *publisher) farewell() {
	for len(p.queue) > 0 && p.conn.Err() == nil {
		p.answer(<-p.queue)
	}
	for len(p.halts) > 0 && p.conn.Err() == nil {
		halt := <-p.halts
		p.announce(&halt)
	}
	// If this is lost, the will says the same.
	if err := p.conn.Publish(wire.Topic(p.robot, wire.TopicStatus), p.offlineStatus(), true)(); err != nil {
		p.conn.Abandon(err)
	}
}
