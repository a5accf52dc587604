// Package auth decides who sent a message from the network, whether they may,
// and whether it is fresh and new. It never decides whether an action is safe.
package auth

import (
	"bytes"
	"crypto/ed25519"
	"io/fs"
	"os"
	"time"

	"aegis/gate/wire"
)

// Authenticator admits one robot's messages. It is for one goroutine, which gives it them in the order that they came.
type Authenticator struct {
	Robot  string
	Roster Roster
	Nonces *Nonces
	// AllowUnsigned also admits plain intents and checks.
	AllowUnsigned bool

	known map[string]enrolled
	marks map[markKey]*mark
}

// Admitted is a message, and what is known of its making.
type Admitted struct {
	wire.Message
	Sender string
	// Epoch and Made are those of the nonce. They are zero for an unsigned message.
	Epoch uint64
	Made  time.Time
}

// Admit reads a payload from the topic of the given kind. The error is a
// *wire.Error; the message then carries only the id, if that could be read.
func (a *Authenticator) Admit(kind wire.Kind, payload []byte) (Admitted, error) {
	admitted, err := a.admit(kind, payload)
	if err != nil {
		return Admitted{Message: wire.Message{ID: admitted.ID}}, err
	}
	return admitted, nil
}

func (a *Authenticator) admit(kind wire.Kind, payload []byte) (m Admitted, err error) {
	if len(payload) > MaxTokenBytes {
		return m, wire.ErrTooLarge
	}
	payload = wire.Trim(payload)
	if bytes.HasPrefix(payload, []byte("{")) {
		return a.admitUnsigned(kind, payload)
	}

	var sender *Sender
	m.Message, err = openToken(payload, kind, func(issuer string) (key ed25519.PublicKey, err error) {
		if sender, err = a.sender(issuer); err != nil {
			return nil, err
		}
		return sender.Key, nil
	})
	if err != nil {
		if len(payload) > wire.MaxMessageBytes && bytes.Count(payload, []byte(".")) != 2 {
			err = wire.ErrTooLarge
		}
		return m, err
	}
	if err := a.authorize(sender, &m.Message); err != nil {
		return m, err
	}

	issued, epoch, ok := a.Nonces.Open(m.Claims.Nonce)
	m.Sender, m.Epoch, m.Made = sender.Name, epoch, issued
	// With two looks at the clock, a pause between them could leave a token fresh and its mark forgotten.
	now := time.Now()
	switch age := now.Sub(issued); {
	case !ok:
		return m, wire.Errorf(wire.CodeStale, "the nonce is not from this run of the gate; copy it from a recent status or verdict")
	case age > NonceLife:
		return m, wire.Errorf(wire.CodeStale, "the nonce is %v old, and the limit is %v; copy it from a recent status or verdict", age.Round(time.Millisecond), NonceLife)
	}
	return m, a.mark(sender.Name, kind).advance(*m.Claims.Seq, issued, now)
}

func (a *Authenticator) admitUnsigned(kind wire.Kind, payload []byte) (m Admitted, err error) {
	m.Sender = SenderUnsigned
	if m.Message, err = wire.Decode(payload, kind); err != nil {
		return m, err
	}
	if !a.AllowUnsigned || kind != wire.KindIntent && kind != wire.KindCheck {
		return m, wire.Errorf(wire.CodeUnauthorized, "this %s is not signed; send it as a JWS by an enrolled key", kind)
	}
	return m, nil
}

func (a *Authenticator) authorize(sender *Sender, m *wire.Message) error {
	if m.Claims.Nonce == "" || m.Claims.Seq == nil || m.Claims.Audience == "" {
		return wire.Errorf(wire.CodeMalformed, "a signed message has iss, aud, nonce and seq")
	}
	if topic := wire.Topic(a.Robot, m.Kind); m.Claims.Audience != topic {
		return wire.Errorf(wire.CodeUnauthorized, "aud is %q, but the topic is %q", m.Claims.Audience, topic)
	}
	for _, right := range rightsFor(m) {
		if !sender.may(right) {
			return wire.Errorf(wire.CodeUnauthorized, "%s does not have the right %q", sender.Name, right)
		}
	}
	return nil
}

func rightsFor(m *wire.Message) (rights []string) {
	switch m.Kind {
	case wire.KindIntent, wire.KindCheck:
		return []string{RightIntent}
	case wire.KindReading:
		for sensor := range m.Values {
			rights = append(rights, RightReading+sensor)
		}
		return rights
	default:
		return []string{string(m.Kind)} // which is RightReset, or a right that nobody has
	}
}

// enrolled is a sender as its file was when it was read.
type enrolled struct {
	*Sender
	file fs.FileInfo
}

// sender looks at the key's file for each message, so that enrolling and revoking act at once.
func (a *Authenticator) sender(name string) (*Sender, error) {
	if name == "" {
		return nil, wire.Errorf(wire.CodeMalformed, "a signed message has iss, the name of an enrolled key")
	}
	var file fs.FileInfo
	err := wire.CheckName(name)
	if err == nil {
		file, err = os.Stat(a.Roster.path(name))
	}
	if err != nil {
		return nil, wire.Errorf(wire.CodeUnauthorized, "no key is enrolled as %q; see `aegis enrol`", name)
	}
	if known, ok := a.known[name]; ok && os.SameFile(known.file, file) && known.file.ModTime().Equal(file.ModTime()) && known.file.Size() == file.Size() {
		return known.Sender, nil
	}
	sender, err := a.Roster.lookup(name)
	if err != nil {
		return nil, wire.Errorf(wire.CodeUnauthorized, "the key enrolled as %s cannot be used: %v", name, err)
	}
	if a.known == nil {
		a.known = map[string]enrolled{}
	}
	a.known[name] = enrolled{sender, file}
	return sender, nil
}
