package gate

import (
	"time"

	"aegis/gate/wire"
	"aegis/gpio"
)

func (a *Agent) keepTicking() {
	ticks := time.NewTicker(TickPeriod)
	defer ticks.Stop()
	var wall stepWatch
	for {
		select {
		case <-ticks.C:
			a.tick()
			a.recordClockStep(wall.step(a.clock))
		case <-a.quit:
			return
		}
	}
}

// tick is the proof of life. The pulse beats only after the tick has passed
// through the latch, found every deadline kept, and asked the rules.
func (a *Agent) tick() {
	epoch := a.Epoch() // from before the look at the reset button, so that any later stop beats it
	report := a.opts.Circuit.Inspect(a.clock.now())
	if len(report.Sensors) > 0 {
		if _, err := a.takeReadings(report.Sensors, time.Time{}, 0); err != nil {
			report.Fault = &gpio.Fault{Cause: string(wire.CauseWiring), Reason: "an input line does not fit the rules: " + err.Error()}
		}
	}

	a.latch.Lock()
	a.circuit = report
	if epoch == a.kernel.Epoch() && !isClosed(a.inspected) {
		close(a.inspected)
	}
	if report.Fault != nil && (a.kernel.Running() || a.arming || a.halt.routine) {
		a.haltLocked(a.circuitHalt(report.Fault))
	}
	a.enforceDeadlinesLocked()
	now := a.clock.now()
	copy(a.tickGaps[1:], a.tickGaps[:])
	a.tickGaps[0], a.lastTick = now-a.lastTick, now
	a.latch.Unlock()

	a.enforceRules(a.releasedWorld())
	a.beat()
	a.opts.Alive()
	if report.ResetAsked {
		go a.resetByButton(a.beforePress)
	}
	if !report.ResetHeld {
		a.beforePress = epoch
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (a *Agent) beat() {
	a.latch.Lock()
	defer a.latch.Unlock()
	if !a.kernel.Running() {
		return
	}
	if err := a.opts.Circuit.Beat(); err != nil {
		a.haltLocked(a.newHalt(wire.CauseWiring, "the pulse line cannot be driven: "+err.Error()))
	}
}
