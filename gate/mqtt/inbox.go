package mqtt

import (
	"context"
	"path"
	"sync"

	"golang.org/x/sync/semaphore"

	"aegis/gate"
	"aegis/gate/auth"
	"aegis/gate/broker"
	"aegis/gate/wire"
)

// What may wait in the queue of checks.
const (
	maxQueuedChecks     = 256
	maxQueuedCheckBytes = 512 << 10
)

var (
	errRetained   = wire.Errorf(wire.CodeRetained, "a retained message is refused; publish it without the retain flag")
	errChecksBusy = wire.Errorf(wire.CodeBusy, "too many checks are waiting; send again after the next answer")
	errOutboxFull = wire.Errorf(wire.CodeBusy, "the broker is not taking answers as fast as intents come; send again later")
)

// inbox authenticates what comes in, and hands it to the gate in order. It has no
// queue for intents and readings: while it is busy, TCP holds the broker back.
type inbox struct {
	agent *gate.Agent
	out   *outbox
	auth  *auth.Authenticator
	// turn keeps a dying connection's last message from overlapping with its successor's first.
	turn sync.Mutex

	checks     chan func()
	checkBytes *semaphore.Weighted
}

func newInbox(agent *gate.Agent, out *outbox, authenticator *auth.Authenticator) *inbox {
	return &inbox{
		agent: agent, out: out, auth: authenticator,
		checks: make(chan func(), maxQueuedChecks), checkBytes: semaphore.NewWeighted(maxQueuedCheckBytes),
	}
}

// topics are all at QoS 0: in a clean session the broker would never send anything twice anyway.
func (in *inbox) topics() map[string]byte {
	topics := map[string]byte{}
	for _, kind := range []wire.Kind{wire.KindIntent, wire.KindCheck, wire.KindReading, wire.KindReset} {
		topics[wire.Topic(in.auth.Robot, kind)] = 0
	}
	return topics
}

func (in *inbox) handle(message broker.Message) {
	in.turn.Lock()
	defer in.turn.Unlock()
	m, err := in.admit(message)
	from := gate.Origin{Sender: m.Sender, ID: m.ID, Epoch: m.Epoch, Reply: in.out.answer}
	dispatch := func() { in.agent.Dispatch(&m.Message, from, m.Made) }

	switch {
	case err != nil:
		in.agent.Refuse(from, err)
	case m.Kind != wire.KindReading && in.out.congested():
		in.agent.Refuse(from, errOutboxFull)
	case m.Kind == wire.KindCheck:
		if !in.queueCheck(dispatch, int64(len(message.Payload()))) {
			in.agent.Refuse(from, errChecksBusy)
		}
	case m.Kind == wire.KindReset:
		go dispatch() // it waits for the TPM and the disk, and a second one is refused at once
	default:
		dispatch()
	}
}

func (in *inbox) admit(message broker.Message) (auth.Admitted, error) {
	kind := wire.Kind(path.Base(message.Topic()))
	m, err := in.auth.Admit(kind, message.Payload())
	if message.Retained() {
		return m, errRetained
	}
	return m, err
}

func (in *inbox) queueCheck(check func(), size int64) bool {
	if !in.checkBytes.TryAcquire(size) {
		return false
	}
	select {
	case in.checks <- func() { check(); in.checkBytes.Release(size) }:
		return true
	default:
		in.checkBytes.Release(size)
		return false
	}
}

func (in *inbox) answerChecks(ctx context.Context) {
	for {
		select {
		case check := <-in.checks:
			check()
		case <-ctx.Done():
			return
		}
	}
}
