package gate

import (
	"aegis/gate/wire"
)

// Origin says where a request came from, and where its answer goes.
type Origin struct {
	// Sender and ID go into the record and come back in the answer.
	Sender, ID string
	// Epoch is a value of Agent.Epoch from before the request was made. The request
	// is stale if a stop, halt or reset has come since. Zero means "made just now".
	Epoch uint64
	// Reply, if set, is given the one answer, perhaps later and from another goroutine. It must not block.
	Reply func(wire.Event)
}

func (o *Origin) reply(e wire.Event) {
	if o.Reply != nil {
		o.Reply(e)
	}
}

// date gives a request that was made just now the present epoch, before it waits for anything.
func (a *Agent) date(from *Origin) {
	if from.Epoch == 0 {
		from.Epoch = a.Epoch()
	}
}

// Refuse answers a request with the event for err, which is a *wire.Error or a *wire.HaltError.
func (a *Agent) Refuse(from Origin, err error) {
	answer := wire.Answer(from.ID, err)
	if answer.Type == wire.EventError {
		a.opts.Meter.Refused(answer.Code)
	}
	from.reply(answer)
}
