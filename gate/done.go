package gate

import (
	"fmt"

	"aegis/gate/wire"
	"aegis/journal/receipt"
	"aegis/rules"
)

// Done says that the driver has finished a command. That is an event for the
// rules, unless a newer command of the same name has been released. It is passed
// on only if no halt has come since the command, which may have cut it short.
func (d *Driver) Done(msgID uint64) {
	a := d.agent
	d.Ack(msgID)
	a.deciding.Lock()
	defer a.deciding.Unlock()

	a.latch.Lock()
	known := msgID != 0 && msgID <= a.progress.released.MsgID
	whole := known && a.kernel.Running() && msgID >= a.progress.armed
	if whole {
		a.lastDone = msgID
	}
	a.latch.Unlock()
	if !known {
		d.Fail(fmt.Sprintf("the driver finished command %d, which was never released", msgID))
		return
	}

	event := wire.Event{Type: wire.EventDone, MsgID: msgID}
	for name, newest := range a.finishable {
		if newest.MsgID == msgID {
			delete(a.finishable, name)
			event.Sender, event.ID, event.Intent = newest.Sender, newest.ID, name
			if err := a.applyDone(newest); err != nil {
				a.fault(a.newHalt(wire.CauseRuleError, fmt.Sprintf("on done(%s): %v", name, err)))
			}
			break
		}
	}
	if whole {
		a.subscribers.publish(event)
	}
}

// applyDone moves the released state on, and then the state after each intent that still waits.
func (a *Agent) applyDone(finished *command) error {
	world := a.releasedWorld()
	state, err := a.rules.AfterDone(&finished.action, world)
	if err != nil || state.Equal(world.State) {
		return err
	}

	// Nothing joins or leaves a running ring while the deciding lock is held.
	var waiting []*slot
	a.latch.Lock()
	for i := 0; a.kernel.Running() && i < a.kernel.Len(); i++ {
		_, place, _ := a.kernel.Peek(i)
		waiting = append(waiting, &a.slots[place])
	}
	a.latch.Unlock()

	planned, afters := state, make([]rules.State, len(waiting))
	for i, s := range waiting {
		if planned, err = a.rules.AfterAction(&s.action, rules.World{Now: s.world.Now, State: planned, Readings: s.world.Readings}); err != nil {
			break
		}
		afters[i] = planned
	}

	record := a.clock.record(receipt.KindDone, a.clock.moment())
	record.Done = finished.MsgID
	a.latch.Lock()
	defer a.latch.Unlock()
	a.released = state
	a.noteLocked(record)
	if err != nil {
		return err
	}
	a.planned = planned
	for i, s := range waiting {
		s.after = afters[i]
	}
	return nil
}
