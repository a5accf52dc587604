package sim

import (
	"slices"
	"time"

	"aegis/gate/wire"
	"aegis/gpio"
)

// Two reasons for a halt that get no beat's grace.
const (
	tickIsLate = "the tick is late"
	lineFails  = "a line cannot be driven"
)

func (o *oracle) pinSet(line string, high bool, err error) {
	switch {
	case line == gpio.Enable && high:
		o.rose()
	case line == gpio.Enable && o.high:
		o.fell()
	case line == gpio.Pulse && o.high:
		o.beat()
	case line == gpio.Pulse && high:
		o.fail("promise 3: the pulse beats while halted")
	}
	if err != nil && o.high {
		o.lateAtLastBeat = lineFails
	}
}

func (o *oracle) rose() {
	o.log("line high")
	switch i := slices.IndexFunc(o.open, func(c *call) bool { return c.kind == wire.KindReset && c.era == o.era }); {
	case o.high:
		o.fail("promise 5: armed twice")
	case o.closing:
		o.fail("promise 5: armed while shutting down")
	case i >= 0 && time.Since(o.open[i].heardAt) > resetDeadline && !o.armWaits:
		o.fail("promise 7: armed by %v, which is over five seconds old", o.open[i].request)
	case i >= 0:
		o.seen["armed by a reset"]++
	case o.armWaits:
		o.seen["armed by --arm"]++
	default:
		o.fail("promise 5: the line rose with no reset made since the last stop or halt")
	}
	if o.mayArm {
		o.fail("promise 5: running before the start is on disk, so that a crash would leave --arm counting")
	}
	if late := o.overdue(); late != "" {
		o.fail("promise 5: armed although %s", late)
	}
	if !o.linkUp() {
		o.fail("promise 5: armed although the link is down, where a stop may be waiting")
	}
	o.era++
	o.high, o.armWaits, o.lateAtLastBeat, o.beats = true, false, "", 1
}

func (o *oracle) fell() {
	o.log("line low")
	o.excuses[wire.CauseMustStop] = o.mustStop()
	o.excuses[wire.CauseLinkLost] = o.released.driving && !o.linkUp()
	if !o.closing {
		o.falls++
	}
	o.era++
	o.high, o.released.driving, o.queued, o.unacked = false, false, nil, nil
}

// haltedBecause catches a gate that is safe only because it halts for nothing.
func (o *oracle) haltedBecause(cause wire.Cause) {
	o.log("halt: %s", cause)
	o.seen["halt: "+string(cause)]++
	o.wantLow("the gate halted")
	// A reset that is under way fails on whatever would have blocked it.
	duringReset := o.resetting() && cause == wire.CauseLinkLost
	if !o.excuses[cause] && !duringReset {
		o.fail("halted with cause %s, though nothing of the kind has happened", cause)
	}
	// A halt ends that reset too, though the line is low already.
	o.era++
	o.armWaits = false
}

func (o *oracle) wantLow(why string) {
	if o.high {
		o.fail("promise 3: %s, and the line is still high", why)
	}
}

// stopped is told as soon as a stop has been handed over. No time has passed, whatever the disk and the TPM are doing.
func (o *oracle) stopped(by string) {
	o.wantLow(by + " asked for a stop")
	o.era++
	o.armWaits = false
}

func (o *oracle) wiped() { o.wantLow("the key is being wiped") }

func (o *oracle) button(down bool) {
	o.log("button down %t", down)
	o.buttonDown = down
}

func (o *oracle) linkUp() bool { return time.Now().Before(o.linkUntil) }

func (o *oracle) resetting() bool {
	return o.armWaits || slices.ContainsFunc(o.open, func(c *call) bool { return c.kind == wire.KindReset })
}

// pastDeadline names a deadline after which no command may leave.
func (o *oracle) pastDeadline() string {
	switch {
	case time.Since(o.lastTick) > tickPeriod+o.settings.TickLate:
		return tickIsLate
	case len(o.queued) > 0 && time.Since(o.queued[0].heardAt) > recordDeadline:
		return "an intent has waited for over a second"
	case len(o.unacked) > 0 && time.Since(o.unacked[0].releasedAt) > o.settings.AckTimeout:
		return "the driver's ack is late"
	}
	return ""
}

// overdue names anything for which the gate should be halted by now.
func (o *oracle) overdue() string {
	switch {
	case o.released.mustStop(o.reading):
		return "must_stop holds"
	case o.released.driving && !o.linkUp():
		return "the link is down while driving"
	case o.buttonDown:
		return "the button is down"
	case !o.hasDriver:
		return "there is no driver"
	}
	return o.pastDeadline()
}

// beat allows one beat's grace, for what comes about in the instant of a tick.
func (o *oracle) beat() {
	late := o.overdue()
	if late != "" && late == o.lateAtLastBeat || late == tickIsLate {
		o.fail("the pulse goes on although %s", late)
	}
	o.lateAtLastBeat = late
	o.beats++
}

func (o *oracle) ticked() {
	if o.high && o.beats == 0 {
		o.fail("a tick of a running gate did not beat the pulse")
	}
	if o.high && o.lateAtLastBeat == lineFails {
		o.fail("still running although %s", o.lateAtLastBeat)
	}
	if !o.lastTick.IsZero() {
		copy(o.tickGaps[1:], o.tickGaps[:])
		o.tickGaps[0] = time.Since(o.lastTick)
	}
	o.lastTick, o.beats = time.Now(), 0
}
