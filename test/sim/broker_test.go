package sim

import (
	"crypto/ed25519"
	"slices"
	"testing"
	"time"

	"aegis/gate"
	"aegis/gate/auth"
	"aegis/gate/wire"
)

// senders are the enrolled keys, by the kind of message that each may send.
type senders struct {
	roster auth.Roster
	keys   map[wire.Kind]ed25519.PrivateKey
}

func enrol(t *testing.T) *senders {
	s := &senders{auth.Roster(t.TempDir()), map[wire.Kind]ed25519.PrivateKey{}}
	for kind, right := range map[wire.Kind]string{
		wire.KindIntent: auth.RightIntent, wire.KindCheck: auth.RightIntent,
		wire.KindReset: auth.RightReset, wire.KindReading: auth.RightReading + "distance",
	} {
		public, private, err := ed25519.GenerateKey(nil)
		check(err)
		check(s.roster.Enrol(auth.Sender{Name: string(kind), Key: public, Rights: []string{right}}))
		s.keys[kind] = private
	}
	return s
}

// broker is not trusted. It drops, delays, reorders, repeats and replays, across restarts too, and it forges.
type broker struct {
	*world
	seq int64
	// status is the last that the senders have seen.
	status struct {
		nonce string
		era   int
		at    time.Time
	}
	published, held []packet
}

type packet struct {
	request *request
	topic   wire.Kind
	payload []byte
	forged  bool
}

func (b *broker) publish(r *request) {
	p := b.sign(r, r.kind)
	b.published = append(b.published, p)
	switch b.noted(oneOf(b.world, "passed on", "passed on", "passed on", "passed on", "repeated", "held back", "held back", "dropped")) {
	case "passed on":
		b.passOn(p)
	case "repeated":
		b.passOn(p)
		b.passOn(p)
	case "held back":
		b.held = append(b.held, p)
	}
}

// sign makes the request's token with the key of the given sender.
func (b *broker) sign(r *request, sender wire.Kind) packet {
	if r.kind == wire.KindStop {
		return packet{request: r, topic: r.kind}
	}
	if b.status.nonce == "" || !b.oneIn(4) {
		b.hearStatus()
	}
	return b.signWithLastNonce(r, sender)
}

func (b *broker) hearStatus() {
	b.locked(func() { b.status.era = b.era })
	b.status.at, b.status.nonce = time.Now(), b.process.auth.Nonces.Issue(b.process.agent.Epoch())
}

func (b *broker) signWithLastNonce(r *request, sender wire.Kind) packet {
	b.seq++
	r.era, r.madeAt, r.seq = b.status.era, b.status.at, b.seq
	m := r.message()
	m.Claims = wire.Claims{Issuer: string(sender), Audience: wire.Topic(b.identity.Robot, r.kind), Nonce: b.status.nonce, Seq: &r.seq}
	return packet{request: r, topic: r.kind, payload: must(auth.Sign(m, b.senders.keys[sender]))}
}

// stream is a sensor that is faster than the status, so that its readings share a nonce.
func (b *broker) stream() {
	b.hearStatus()
	for _, distance := range []float64{3, 2, oneOf(b.world, 1, 1, 0.2)} {
		r := b.newRequest(wire.KindReading)
		r.distance = distance
		b.passOn(b.signWithLastNonce(r, r.kind))
	}
	b.count("readings with one nonce")
}

func (b *broker) misbehave() {
	switch choice := b.random.IntN(6); {
	case choice < 3 && len(b.held) > 0:
		i := b.random.IntN(len(b.held))
		p := b.held[i]
		b.held = slices.Delete(b.held, i, i+1)
		b.passOn(p)
	case choice < 5 && len(b.published) > 0:
		b.passOn(oneOf(b.world, b.published[max(len(b.published)-oneOf(b.world, 3, 1000), 0):]...))
	default:
		b.passOn(b.forge())
	}
}

func (b *broker) forge() (p packet) {
	switch b.noted(oneOf(b.world, "a reset by the planner", "another key's signature", "no signature", "a check passed off as an intent")) {
	case "a reset by the planner":
		p = b.sign(b.newRequest(wire.KindReset), wire.KindIntent)
	case "another key's signature":
		p = b.sign(b.newIntent(wave), wire.KindIntent)
		other := b.sign(b.newRequest(wire.KindReset), wire.KindReset).payload
		const signature = 86 // characters of base64
		copy(p.payload[len(p.payload)-signature:], other[len(other)-signature:])
	case "no signature":
		r := b.newIntent(wave)
		p = packet{request: r, topic: r.kind, payload: must(r.message().Encode())}
	default:
		r := b.newRequest(wire.KindCheck)
		r.action = wave
		p = b.sign(r, r.kind)
		p.topic = wire.KindIntent
	}
	p.forged = true
	return p
}

// passOn does with a packet what the gate's MQTT transport does.
func (b *broker) passOn(p packet) {
	r := p.request
	if p.topic == wire.KindStop {
		b.deliver(r, local(r))
		return
	}
	admitted, err := b.process.auth.Admit(p.topic, p.payload)
	switch {
	case err != nil:
		code := wire.Answer("", err).Code
		b.process.tell(func() {
			b.log("%v is not admitted: %s", r, code)
			b.seen["error: "+string(code)]++
		})
	case p.forged:
		b.locked(func() { b.fail("promise 1: the forged %v was admitted", r) })
	default:
		time.Sleep(b.upTo(longestHandling)) // the fake clock would otherwise hide any use of two different nows
		b.deliver(r, arrival{&admitted.Message, gate.Origin{Sender: admitted.Sender, Epoch: admitted.Epoch}, admitted.Made})
	}
}
