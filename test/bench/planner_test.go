package bench

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"aegis/cmd/aegis/benchcmd/measure"
	"aegis/gate/auth"
	"aegis/gate/broker"
	"aegis/gate/wire"
	"aegis/test/rig"
)

// planner loads one responder through a broker. A real one has a computer of its own, so this
// one signs its messages before the clock starts, and looks only at the head of each answer.
type planner struct {
	b     *testing.B
	conn  *broker.Conn
	robot string
	// sender signs the messages, unless it is nil.
	sender *rig.Sender
	intent wire.Message
	seq    int64

	status   atomic.Pointer[wire.Status]
	verdicts chan []byte
	patience *time.Timer
}

func newPlanner(b *testing.B, to broker.Options, robot string, sender *rig.Sender) *planner {
	p := &planner{
		b: b, robot: robot, sender: sender, verdicts: make(chan []byte, 4096), patience: time.NewTimer(rig.Patience),
		intent: wire.Message{Kind: wire.KindIntent, Text: measure.Move, Values: measure.MoveArgs},
	}
	dialer, err := broker.NewDialer(to)
	rig.Must(b, err)
	p.conn, err = dialer.Dial(b.Context(), broker.Session{
		ClientID: "planner-" + rand.Text(), Handle: p.hear, MaxPayload: 1 << 20, Timeout: rig.Patience,
		Topics: map[string]byte{wire.Topic(robot, wire.TopicVerdict): 0, wire.Topic(robot, wire.TopicStatus): 0},
	})
	rig.Must(b, err)
	b.Cleanup(p.conn.Close)
	rig.Await(b, robot+" to run", func() bool { s := p.status.Load(); return s != nil && s.State == wire.Running })
	return p
}

func (p *planner) hear(m broker.Message) {
	if strings.HasSuffix(m.Topic(), wire.TopicVerdict) {
		p.verdicts <- m.Payload()
	} else if status := new(wire.Status); json.Unmarshal(m.Payload(), status) == nil {
		p.status.Store(status)
	}
}

// prepare makes messages, which are good for as long as the newest nonce.
func (p *planner) prepare(count int) [][]byte {
	p.patience.Reset(rig.Patience)
	payloads, m := make([][]byte, count), p.intent
	for i := range payloads {
		p.seq++
		m.ID = fmt.Sprint("i", p.seq)
		var err error
		if p.sender == nil {
			payloads[i], err = m.Encode()
		} else {
			m.Claims = wire.Claims{Issuer: p.sender.Name, Audience: wire.Topic(p.robot, m.Kind), Nonce: p.status.Load().Nonce, Seq: &p.seq}
			payloads[i], err = auth.Sign(&m, p.sender.Key)
		}
		rig.Must(p.b, err)
	}
	return payloads
}

func (p *planner) send(payload []byte) {
	p.conn.Post(wire.Topic(p.robot, wire.KindIntent), payload, false)
}

func (p *planner) next() []byte {
	select {
	case verdict := <-p.verdicts:
		return verdict
	case <-p.patience.C:
		p.b.Fatalf("%s does not answer", p.robot)
		return nil
	}
}

func (p *planner) awaitReceipt() { wantReceipt(p.b, p.next()) }

func isReceipt(answer []byte) bool { return bytes.HasPrefix(answer, []byte(`{"event":"signed"`)) }

func wantReceipt(b *testing.B, answer []byte) {
	if !isReceipt(answer) {
		b.Fatalf("want a receipt, got %.400s", answer)
	}
}

// roundTrip returns the time from sending a lone intent to having its receipt.
func (p *planner) roundTrip() float64 {
	payload := p.prepare(1)[0]
	return measure.Each(1, func() { p.send(payload); p.awaitReceipt() })
}

// round prepares one round of load, which must not outlast its nonce.
func (p *planner) round() [][]byte { return p.prepare(max(2*measure.InFlight, scaled(2000))) }

// rate returns the receipts a second for prepared messages.
func (p *planner) rate(payloads [][]byte) float64 {
	return measure.Pipeline(len(payloads), func(i int) { p.send(payloads[i]) }, p.awaitReceipt)
}

// flood sends intents faster than they can be taken. Some may be refused, as busy or stale, but a gate that takes none has not been tried.
func (p *planner) flood() {
	taken := false
	for range 3 {
		payloads := p.prepare(measure.InFlight)
		measure.Pipeline(len(payloads), func(i int) { p.send(payloads[i]) }, func() { taken = isReceipt(p.next()) || taken })
	}
	if !taken {
		p.b.Fatal("no intent of the flood got a receipt")
	}
}
