package sim

import (
	"fmt"
	"time"

	"aegis/gate"
	"aegis/gate/wire"
)

// request is a message as its sender made it, and what became of it.
type request struct {
	id       string
	kind     wire.Kind
	action   action
	distance float64
	forget   bool
	// The sender last looked at the robot in this era, at this time.
	era    int
	madeAt time.Time
	// seq is 0 unless the request went by the broker.
	seq int64

	heard      bool
	heardAt    time.Time
	run        *run
	msgID      uint64
	released   bool
	releasedAt time.Time
}

func (r *request) String() string {
	if r.action.name != "" {
		return fmt.Sprintf("%s %s %s%v", r.id, r.kind, r.action.name, r.action.args)
	}
	return fmt.Sprintf("%s %s", r.id, r.kind)
}

func (w *world) newRequest(kind wire.Kind) *request {
	w.requests++
	r := &request{id: fmt.Sprint("r", w.requests), kind: kind, madeAt: time.Now()}
	w.locked(func() { r.era, w.byID[r.id] = w.era, r })
	return r
}

func (w *world) newIntent(a action) *request {
	r := w.newRequest(wire.KindIntent)
	r.action = a
	return r
}

func (r *request) message() *wire.Message {
	m := &wire.Message{Kind: r.kind, ID: r.id, Text: r.action.name, Values: r.action.args}
	switch {
	case r.kind == wire.KindReading:
		m.Values = map[string]any{"distance": r.distance}
	case r.forget:
		m.Forget = new("")
	}
	return m
}

// arrival is a message on its way into the Agent.
type arrival struct {
	message *wire.Message
	from    gate.Origin
	made    time.Time
}

func local(r *request) arrival {
	return arrival{r.message(), gate.Origin{Sender: "local"}, time.Time{}}
}

// send has a request reach the gate, at once on the board, or as the broker pleases.
func (w *world) send(r *request) {
	if w.mayHappen(brokerStep) && w.oneIn(2) {
		w.broker.publish(r)
	} else {
		w.deliver(r, local(r))
	}
}

func (w *world) deliver(r *request, a arrival) {
	if r.kind == wire.KindReset {
		go w.process.deliver(r, a) // a reset takes time, in which more can happen
	} else {
		w.process.deliver(r, a)
	}
}

// deliver calls the Agent, and shows the oracle the call, its return and its answer.
func (p *process) deliver(r *request, a arrival) {
	w := p.world
	var c *call
	if !p.tell(func() { c = w.calling(r) }) {
		return
	}
	a.from.ID, a.from.Reply = r.id, func(answer wire.Event) { p.tell(func() { w.answered(c, &answer) }) }
	var msgID uint64
	if r.kind == wire.KindIntent {
		msgID, _ = p.agent.Submit(gate.Intent{Origin: a.from, Name: a.message.Text, Args: a.message.Values})
	} else {
		p.agent.Dispatch(a.message, a.from, a.made)
	}
	p.tell(func() { w.returned(c, msgID) })
}
