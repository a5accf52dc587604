package gate

import (
	"aegis/gate/wire"
)

// State returns what the gate is doing and, if it is halted, why and what blocks a reset.
func (a *Agent) State() wire.Status {
	status := wire.Status{
		Robot: a.opts.Identity.Robot, State: wire.Running, Fingerprint: a.Fingerprint(),
		RulesHash: a.rules.Hash(), Version: a.opts.Version, Simulated: a.opts.Simulated,
	}
	a.latch.Lock()
	running, halt, world := a.kernel.Running(), a.halt, a.worldLocked(a.released)
	status.LastDone, status.Driver, status.Queued = a.lastDone, a.driver != nil, a.kernel.Len()
	if a.progress.released.MsgID > a.progress.started {
		status.LastReleased = a.progress.released
	}
	a.latch.Unlock()

	if !running {
		status.State, status.Cause, status.Reason = wire.Halted, halt.cause, halt.reason()
		status.ResetBlockers = reasons(a.blockers(world))
	}
	status.Lines = a.opts.Circuit.Levels()
	status.Readings, status.Holds = a.rules.Evidence(world)
	if a.opts.Journal != nil {
		status.JournalBytes, status.JournalLimitBytes = a.opts.Journal.Room()
	}
	return status
}

// Catalogue lists the actions that the rules could allow.
func (a *Agent) Catalogue() wire.Catalogue {
	catalogue := wire.Catalogue{RulesHash: a.rules.Hash()}
	for _, action := range a.rules.Catalogue() {
		catalogue.Actions = append(catalogue.Actions, wire.Action{Name: action.Name, Description: action.Description, Schema: action.Schema})
	}
	return catalogue
}
