package gate

import (
	"aegis/gate/wire"
	"aegis/rules"
)

// blockers lists what would halt the gate at once if it ran in the given world.
func (a *Agent) blockers(world rules.World) []wire.HaltError {
	a.latch.Lock()
	blockers := a.blockersLocked()
	a.latch.Unlock()
	if a.rules.MustStop(world) {
		blockers = append(blockers, *a.mustStopHalt(world).public())
	}
	return blockers
}

// blockersLocked lists the blockers that take no rules to find.
func (a *Agent) blockersLocked() (blockers []wire.HaltError) {
	block := func(cause wire.Cause, reason string) {
		blockers = append(blockers, wire.HaltError{Cause: cause, Reason: reason})
	}
	now := a.clock.now()
	if a.closing {
		block(wire.CauseStop, shuttingDown)
	}
	if fault := a.circuit.Fault; fault != nil {
		block(wire.Cause(fault.Cause), fault.Reason)
	}
	for _, reason := range a.circuit.Blockers {
		block(wire.CauseWiring, reason)
	}
	if err := a.journalErr(); err != nil {
		block(wire.CauseJournal, err.Error())
	} else if a.diskStalledLocked(now) {
		block(wire.CauseJournal, "the disk is not answering")
	}
	if a.tickLateLocked(now) {
		block(wire.CauseOverload, tickIsLate)
	}
	// A stop may be waiting at the broker, so even may_lose_link does not lift this one.
	if !a.linkUpLocked(now) {
		block(wire.CauseLinkLost, "the link to the broker is down")
	}
	if a.opts.NeedsDriver && a.driver == nil {
		block(wire.CauseActuator, "no driver is connected to the actuator socket")
	}
	return blockers
}

func (a *Agent) journalErr() error {
	if a.opts.Journal == nil {
		return a.opts.Damage
	}
	return a.opts.Journal.Err()
}

func reasons(blockers []wire.HaltError) []string {
	texts := make([]string, len(blockers))
	for i, blocker := range blockers {
		texts[i] = blocker.Reason
	}
	return texts
}
