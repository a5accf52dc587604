package gate

import (
	"fmt"
	"slices"
	"time"

	"aegis/gate/wire"
)

const (
	// ordinaryGap is the most time between two ticks that is put down to scheduling.
	ordinaryGap = 5 * TickPeriod
	// catchUpTicks is how long the transports get, after a longer gap, to read what came during it.
	catchUpTicks = 10
)

const tickIsLate = "the gate's tick is late"

// enforceDeadlinesLocked halts a running gate in which something is late.
func (a *Agent) enforceDeadlinesLocked() {
	if !a.kernel.Running() {
		return
	}
	now := a.clock.now()
	_, place, waiting := a.kernel.Peek(0)
	intentLate := waiting && now-a.slots[place].world.Now > RecordDeadline

	switch {
	case a.tickLateLocked(now):
		a.haltLocked(a.newHalt(wire.CauseOverload, fmt.Sprintf("the tick did not come for %d ms: the board is overloaded or was frozen, or must_stop is too slow", (now-a.lastTick).Milliseconds())))
	case a.driver != nil && len(a.driver.unacked) > 0 && now > a.driver.unacked[0].deadline:
		a.haltLocked(a.newHalt(wire.CauseActuator, fmt.Sprintf("the driver did not acknowledge command %d within %v", a.driver.unacked[0].msgID, a.opts.AckTimeout)))
	case intentLate && a.progress.awaitingDriver:
		a.haltLocked(a.newHalt(wire.CauseActuator, fmt.Sprintf("the driver has fallen more than %v behind", RecordDeadline)))
	case intentLate || a.diskStalledLocked(now):
		a.haltLocked(a.newHalt(wire.CauseJournal, fmt.Sprintf("the disk took more than %v to sync a record", RecordDeadline)))
	}
}

// watchTheTick halts if the tick is stuck, as in a slow rule, and returns how soon to look again.
func (a *Agent) watchTheTick() time.Duration {
	a.latch.Lock()
	defer a.latch.Unlock()
	a.enforceDeadlinesLocked()
	return max(a.lastTick+TickPeriod+a.opts.TickLate-a.clock.now(), 0) + time.Millisecond
}

// lag is how long a message that arrives now may have lain unread in its socket
// because the gate was not running, as when it is frozen or swapped out.
func (a *Agent) lag() time.Duration {
	a.latch.Lock()
	defer a.latch.Unlock()
	if gap := max(a.clock.now()-a.lastTick, slices.Max(a.tickGaps[:])); gap > ordinaryGap {
		return gap
	}
	return 0
}

func (a *Agent) tickLateLocked(now time.Duration) bool {
	return now-a.lastTick > TickPeriod+a.opts.TickLate
}

func (a *Agent) diskStalledLocked(now time.Duration) bool {
	return a.writingSince != notWriting && now-a.writingSince > RecordDeadline
}
