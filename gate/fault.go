package gate

import (
	"errors"
	"time"

	"aegis/gate/wire"
	"aegis/gpio"
	"aegis/journal"
	"aegis/rules"
)

// hearFaults acts on the faults that must not wait for a tick, or behind one.
func (a *Agent) hearFaults(journalFaults <-chan error) {
	overdue := time.NewTimer(0)
	defer overdue.Stop()
	for {
		select {
		case <-overdue.C:
			overdue.Reset(a.watchTheTick())
		case trip := <-a.opts.Circuit.Trips():
			_ = a.haltFor(Origin{}, a.circuitHalt(&trip))
		case err := <-journalFaults:
			a.fault(a.journalHalt(err))
		case <-a.quit:
			return
		}
	}
}

// enforceRules halts a running gate if must_stop fires, or if the link is down and the rules need it.
func (a *Agent) enforceRules(world rules.World) {
	a.latch.Lock()
	running, linkUp := a.kernel.Running(), a.linkUpLocked(world.Now)
	a.latch.Unlock()

	switch {
	case !running:
	case a.rules.MustStop(world):
		a.fault(a.mustStopHalt(world))
	case !linkUp && !a.rules.MayLoseLink(world):
		a.fault(a.newHalt(wire.CauseLinkLost, "the link to the broker is down, so a stop might not be heard"))
	}
}

func (a *Agent) mustStopHalt(world rules.World) *halt {
	h := a.newExplainedHalt(wire.CauseMustStop, func() string { return a.rules.ExplainStop(world) })
	h.world = &world
	return h
}

func (a *Agent) circuitHalt(fault *gpio.Fault) *halt {
	return a.newHalt(wire.Cause(fault.Cause), fault.Reason)
}

func (a *Agent) journalHalt(err error) *halt {
	if errors.Is(err, journal.ErrTPM) {
		return a.newHalt(wire.CauseTPM, err.Error())
	}
	return a.newHalt(wire.CauseJournal, err.Error())
}

// LinkUpUntil tells an Agent with Settings.NeedsLink until when stops are known to get through.
// The zero time says that the link is down.
func (a *Agent) LinkUpUntil(until time.Time) {
	a.latch.Lock()
	a.linkUpUntil = until.Sub(a.clock.Booted)
	a.latch.Unlock()
	if until.IsZero() {
		a.enforceRules(a.releasedWorld())
	}
}

func (a *Agent) linkUpLocked(now time.Duration) bool { return !a.opts.NeedsLink || now < a.linkUpUntil }
