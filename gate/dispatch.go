package gate

import (
	"time"

	"aegis/gate/wire"
)

// Dispatch hands a decoded message to the method for its kind, so that every
// transport does the same with it. The answer goes to from.Reply; a good reading
// has none. made is the earliest that the message can have been made, or zero for just now.
func (a *Agent) Dispatch(m *wire.Message, from Origin, made time.Time) {
	from.ID = m.ID
	// Each error is also the answer.
	switch m.Kind {
	case wire.KindIntent:
		_, _ = a.Submit(Intent{Origin: from, Name: m.Text, Args: m.Values})
	case wire.KindCheck:
		_, _, _ = a.Check(Intent{Origin: from, Name: m.Text, Args: m.Values})
	case wire.KindReading:
		_ = a.hearReading(from, m.Values, made)
	case wire.KindReset:
		_ = a.Reset(Reset{Origin: from, Reason: m.Text, Forget: m.Forget})
	case wire.KindStop:
		_ = a.Halt(Stop{Origin: from, Reason: m.Text})
	case wire.KindStatus:
		status := a.State()
		from.reply(wire.Event{Type: wire.EventStatus, ID: m.ID, Status: &status})
	default:
		a.Refuse(from, wire.Errorf(wire.CodeMalformed, "%q is not a request", m.Kind))
	}
}
