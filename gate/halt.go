package gate

import (
	"errors"
	"sync"

	"aegis/gate/wire"
	"aegis/rules"
)

// halt is one reason for the gate to be halted.
type halt struct {
	cause wire.Cause
	// reason may run the rules, so it is not called under the latch.
	reason func() string
	at     moment
	// from is the request that the halt answers, if any.
	from Origin

	// A denial keeps what was denied. world is what the deciding rule saw.
	intent string
	args   []byte
	world  *rules.World

	// routine marks a start or a shutdown, which gives way to the first real stop.
	routine bool
	// withheld are the allowed intents that the halt overtook.
	withheld []overtaken
	// settled is closed when the halt has been journaled and announced.
	settled chan struct{}
}

type overtaken struct {
	Origin
	msgID uint64
}

func (a *Agent) newHalt(cause wire.Cause, reason string) *halt {
	return a.newExplainedHalt(cause, func() string { return reason })
}

func (a *Agent) newExplainedHalt(cause wire.Cause, explain func() string) *halt {
	return &halt{
		cause:   cause,
		reason:  sync.OnceValue(func() string { return wire.Clip(explain(), wire.MaxReasonBytes) }),
		at:      a.clock.moment(),
		settled: make(chan struct{}),
	}
}

func (h *halt) public() *wire.HaltError { return &wire.HaltError{Cause: h.cause, Reason: h.reason()} }

func (h *halt) Error() string { return h.public().Error() }

// Stop is a request to halt.
type Stop struct {
	Origin
	Reason string
}

// ErrClosed says that a stop came so late in a shutdown that the next run may not know of it.
var ErrClosed = wire.Errorf(wire.CodeBusy, "the gate has shut down; send the stop again to the next run")

// Halt drops the line, and returns without waiting for the disk, the TPM or any
// queue. While halted it still cancels a reset that is under way.
func (a *Agent) Halt(stop Stop) error {
	reason := "asked to stop"
	if stop.Reason != "" {
		reason += ": " + stop.Reason
	}
	if err := a.haltFor(stop.Origin, a.newHalt(wire.CauseStop, reason)); errors.Is(err, ErrClosed) {
		return err
	}
	return nil
}

// haltFor halts on account of a request, sees that the request is answered, and returns the halt in force.
func (a *Agent) haltFor(from Origin, h *halt) error {
	h.from = from
	a.latch.Lock()
	isNew := a.haltLocked(h)
	inForce, deaf := a.halt, a.deaf
	a.latch.Unlock()
	switch {
	case isNew:
		return h.public() // the announcement is the answer
	case deaf:
		return a.refuse(from, ErrClosed)
	}
	return a.refuse(from, inForce)
}

// fault halts a gate that is running or about to. Unlike a stop it means nothing
// to a halted gate, where whatever lasts of it blocks the next reset.
func (a *Agent) fault(h *halt) {
	a.latch.Lock()
	defer a.latch.Unlock()
	a.faultLocked(h)
}

func (a *Agent) faultLocked(h *halt) {
	if a.kernel.Running() || a.arming {
		a.haltLocked(h)
	}
}

// haltLocked is the one way to halt. The line goes first; all that can wait is
// left to settle. It reports whether this is a new halt, and not a repeat.
func (a *Agent) haltLocked(h *halt) (isNew bool) {
	_ = a.opts.Circuit.Drop() // on failure the circuit keeps trying, and blocks a reset
	wasRunning := a.kernel.Halt()
	a.announceEpochLocked()

	if !wasRunning && !a.arming {
		if a.halt.routine && !h.routine {
			h.settled = a.halt.settled
			a.halt = h
		}
		return false
	}
	a.halt, a.arming = h, false
	if !h.routine {
		a.opts.Meter.Halted(h.cause, a.clock.now()-h.at.mono)
	}
	if a.driver != nil {
		a.driver.haltedLocked(h.cause)
	}
	for i := 0; wasRunning && i < a.kernel.Len(); i++ {
		_, place, _ := a.kernel.Peek(i)
		h.withheld = append(h.withheld, overtaken{a.slots[place].Origin, a.slots[place].msgID})
	}
	go a.settle(h)
	return true
}
