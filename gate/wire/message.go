// Package wire defines what crosses a gate's boundary: messages in, events and
// status out, and the limits on them.
package wire

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Limits on a message.
const (
	MaxMessageBytes = 64 << 10
	MaxIDBytes      = 64
	MaxDepth        = 16
)

// Kind is what a message asks for. On MQTT it is the last level of the topic.
type Kind string

// The kinds of message. Status and Watch exist only on the control socket.
const (
	KindIntent  Kind = "intent"
	KindCheck   Kind = "check"
	KindReading Kind = "reading"
	KindReset   Kind = "reset"
	KindStop    Kind = "stop"
	KindStatus  Kind = "status"
	KindWatch   Kind = "watch"
)

// Message is one request to a gate.
type Message struct {
	Kind Kind
	ID   string
	// Text is the action's name as sent, or the reason for a stop or a reset.
	Text string
	// Values holds an action's arguments, or a reading's sensors.
	Values map[string]any
	// Forget, in a reset, names the rule state to clear. An empty name clears all.
	Forget *string
	Claims Claims
}

// Claims are the members that a signed message adds to its body.
type Claims struct {
	Issuer   string `json:"iss,omitempty"`
	Audience string `json:"aud,omitempty"`
	Nonce    string `json:"nonce,omitempty"`
	Seq      *int64 `json:"seq,omitzero"`
}

// body is a Message as JSON spells it.
type body struct {
	ID      string         `json:"id,omitempty"`
	Intent  *string        `json:"intent,omitzero"`
	Check   *string        `json:"check,omitzero"`
	Args    map[string]any `json:"args,omitzero"`
	Reading map[string]any `json:"reading,omitzero"`
	Reset   *string        `json:"reset,omitzero"`
	Forget  *string        `json:"forget,omitzero"`
	// Stop takes any value: whoever wrote the word wants the robot to stop.
	Stop   jsontext.Value `json:"stop,omitzero"`
	Status bool           `json:"status,omitzero"`
	Watch  bool           `json:"watch,omitzero"`
	Claims
}

// Decode reads a plain message of one of the given kinds. The error is an *Error.
// Even then the message carries the id, if that could be read.
func Decode(data []byte, kinds ...Kind) (Message, error) {
	m, err := DecodeClaimed(data, kinds...)
	if err == nil && m.Claims != (Claims{}) {
		return Message{ID: m.ID}, Errorf(CodeMalformed, "iss, aud, nonce and seq belong only in a signed message")
	}
	return m, err
}

// DecodeClaimed is Decode for the payload of a signed message.
func DecodeClaimed(data []byte, kinds ...Kind) (Message, error) {
	var b body
	if err := Unmarshal(data, &b); err != nil {
		return Message{ID: salvageID(data)}, err
	}
	if len(b.ID) > MaxIDBytes {
		return Message{}, Errorf(CodeMalformed, "id has %d bytes; the limit is %d", len(b.ID), MaxIDBytes)
	}
	m, err := b.message(kinds)
	if err != nil {
		return Message{ID: b.ID}, err
	}
	return m, nil
}

func (b *body) message(kinds []Kind) (Message, error) {
	m := Message{ID: b.ID, Values: b.Args, Forget: b.Forget, Claims: b.Claims}
	named := 0
	name := func(kind Kind, text string) { m.Kind, m.Text, named = kind, text, named+1 }
	if b.Intent != nil {
		name(KindIntent, *b.Intent)
	}
	if b.Check != nil {
		name(KindCheck, *b.Check)
	}
	if b.Reset != nil {
		name(KindReset, *b.Reset)
	}
	if b.Stop != nil {
		name(KindStop, valueText(b.Stop))
	}
	if b.Reading != nil {
		name(KindReading, "")
		m.Values = b.Reading
	}
	if b.Status {
		name(KindStatus, "")
	}
	if b.Watch {
		name(KindWatch, "")
	}

	switch {
	case named != 1:
		return m, Errorf(CodeMalformed, "a message here has exactly one of the members %q, not null", kinds)
	case !slices.Contains(kinds, m.Kind):
		return m, Errorf(CodeMalformed, "%q is not taken here, only %q", m.Kind, kinds)
	case b.Args != nil && m.Kind != KindIntent && m.Kind != KindCheck:
		return m, Errorf(CodeMalformed, "args belongs only in an intent or a check")
	case b.Forget != nil && m.Kind != KindReset:
		return m, Errorf(CodeMalformed, "forget belongs only in a reset")
	}
	return m, refuseCaseTwins(m.Values)
}

// Encode writes the message as JSON, without a newline.
func (m Message) Encode() ([]byte, error) {
	b := body{ID: m.ID, Forget: m.Forget, Claims: m.Claims}
	var err error
	switch m.Kind {
	case KindIntent:
		b.Intent, b.Args = &m.Text, m.Values
	case KindCheck:
		b.Check, b.Args = &m.Text, m.Values
	case KindReading:
		b.Reading = m.Values
	case KindReset:
		b.Reset = &m.Text
	case KindStop:
		b.Stop, err = jsontext.AppendQuote(nil, Clip(m.Text, MaxReasonBytes))
	case KindStatus:
		b.Status = true
	case KindWatch:
		b.Watch = true
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(&b)
}

// StopText returns the reason in a payload from a stop topic, which may be anything at all.
func StopText(payload []byte) string {
	if m, err := Decode(payload, KindStop); err == nil {
		return m.Text
	}
	return string(payload[:min(len(payload), MaxReasonBytes)])
}

// salvageID finds the id of a message that is otherwise unreadable, so that the sender can match the error.
func salvageID(data []byte) string {
	var only struct {
		ID string `json:"id"`
	}
	if len(data) <= MaxMessageBytes && !tooDeep(data) {
		_ = json.Unmarshal(data, &only, jsontext.AllowDuplicateNames(true))
	}
	if len(only.ID) > MaxIDBytes {
		return ""
	}
	return only.ID
}

func valueText(v jsontext.Value) string {
	if text, err := jsontext.AppendUnquote(nil, bytes.TrimSpace(v)); err == nil {
		return string(text)
	}
	return string(v)
}
