package sim

import (
	"errors"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing/synctest"
	"time"

	"aegis/gate/wire"
	"aegis/gpio"
)

// step is something that can happen to a gate.
type step struct {
	name   string
	weight int
	do     func(*world)
	// excuses are the causes with which the gate may halt once this has happened.
	excuses []wire.Cause
}

// The steps that also change other steps, in the seeds that have them.
const (
	brokerStep = "broker"
	ambushStep = "ambush"
)

func everyday() []step {
	return []step{
		{"intent", 16, (*world).plan, nil},
		{"burst", 4, (*world).burst, nil},
		{"reading", 3, func(w *world) { w.sense(2) }, nil},
		{"readings", 1, func(w *world) { w.broker.stream() }, nil},
		{"check", 1, (*world).ask, nil},
		{"reset", 3, (*world).reset, nil},
		{"long wait", 1, func(w *world) { w.wait(w.upTo(2500 * time.Millisecond)) }, nil},
	}
}

func troubles() []step {
	actuator := []wire.Cause{wire.CauseActuator}
	disk := []wire.Cause{wire.CauseJournal}
	return []step{
		{"stop", 3, func(w *world) { w.send(w.newRequest(wire.KindStop)) }, nil},
		{"forbidden intent", 2, func(w *world) { w.send(w.newIntent(oneOf(w, forbidden...))) }, nil},
		{"person near", 2, func(w *world) { w.sense(0.2) }, nil},
		{"button", 2, (*world).pressButton, []wire.Cause{wire.CauseButton}},
		{"pin fails", 1, (*world).breakPin, []wire.Cause{wire.CauseWiring}},
		{"disk fault", 3, (*world).breakDisk, disk},
		{"TPM fault", 2, (*world).breakTPM, []wire.Cause{wire.CauseTPM}},
		{"driver fault", 2, (*world).breakDriver, actuator},
		{"link fault", 2, (*world).breakLink, nil},
		{brokerStep, 6, func(w *world) { w.broker.misbehave() }, nil},
		{"clock step", 1, (*world).stepClock, nil},
		{"SIGKILL", 1, func(w *world) { w.process.crash(nil) }, nil},
		{"power cut", 1, func(w *world) { w.process.crash(w.newTear()) }, nil},
		{"SIGTERM", 2, (*world).shutDown, nil},
		{"pause", 1, (*world).pause, nil},
		{ambushStep, 4, (*world).layAmbush, nil},
	}
}

// chooseSteps gives each seed only some of the troubles. With all of them a gate
// would seldom run, and any halt would have an excuse.
func (w *world) chooseSteps() []step {
	steps, rarity := everyday(), oneOf(w, 2, 3, 5)
	for _, trouble := range troubles() {
		if w.oneIn(rarity) {
			steps = append(steps, trouble)
		}
	}
	var weighted []step
	for _, s := range steps {
		weighted = append(weighted, slices.Repeat([]step{s}, s.weight)...)
	}
	return weighted
}

func (w *world) mayHappen(name string) bool {
	return slices.ContainsFunc(w.steps, func(s step) bool { return s.name == name })
}

func (w *world) nextStep() func(*world) {
	s := oneOf(w, w.steps...)
	if !w.isRunning() && w.oneIn(3) {
		s = step{name: "reset", do: (*world).reset}
	}
	return func(w *world) {
		w.note("step: %s", s.name)
		w.locked(func() { w.excuse(s.excuses...) })
		s.do(w)
	}
}

// sensibleAction is what a careful planner might ask for next.
func (w *world) sensibleAction() action {
	var planned state
	w.locked(func() { planned = w.planned() })
	if planned.holding {
		return oneOf(w, wave, place, place, drive, back)
	}
	return oneOf(w, wave, pick, pick, drive, back)
}

func (w *world) plan() {
	if !w.oneIn(16) {
		w.sense(2)
	}
	w.send(w.newIntent(w.sensibleAction()))
}

func (w *world) burst() {
	w.sense(2)
	for range 2 + w.random.IntN(6) {
		w.send(w.newIntent(w.sensibleAction()))
	}
}

func (w *world) sense(distance float64) {
	r := w.newRequest(wire.KindReading)
	r.distance = distance
	if w.oneIn(4) {
		w.send(r)
	} else {
		w.deliver(r, local(r))
	}
}

func (w *world) ask() {
	r := w.newRequest(wire.KindCheck)
	r.action = oneOf(w, pick, place, drive, oneOf(w, forbidden...))
	w.send(r)
}

func (w *world) reset() {
	if w.oneIn(2) {
		w.process.driver.behave()
	}
	r := w.newRequest(wire.KindReset)
	r.forget = w.oneIn(8)
	w.send(r)
}

// awhile calls end after a time on either side of the gate's deadlines.
func (w *world) awhile(end func()) {
	d := w.upTo(oneOf(w, 50*time.Millisecond, 500*time.Millisecond, 2*time.Second, 2*time.Second, oneOf(w, time.Second, 15*time.Second)))
	w.note("for %v", d)
	w.troubledFor(d)
	time.AfterFunc(d, end)
}

func (w *world) troubledFor(d time.Duration) {
	if until := time.Now().Add(d); until.After(w.faultsUntil) {
		w.faultsUntil = until
	}
}

// chooseSpeeds gives the disk and the TPM the speeds that they have in health.
func (w *world) chooseSpeeds() {
	w.healthy.disk = w.upTo(oneOf(w, time.Millisecond, 30*time.Millisecond))
	w.healthy.tpm = w.upTo(oneOf(w, time.Millisecond, time.Millisecond, 20*time.Millisecond, 200*time.Millisecond))
	w.disk.SetDelay(w.healthy.disk)
	w.tpm.Delay(w.healthy.tpm)
}

func (w *world) breakDisk() {
	switch fault := oneOf(w, "slow", "slow", "hung", "failing", "full"); w.noted(fault) {
	case "slow":
		w.disk.SetDelay(w.upTo(1500 * time.Millisecond))
		w.awhile(func() { w.disk.SetDelay(w.healthy.disk) })
	case "hung":
		w.disk.Hang()
		w.awhile(w.disk.Resume)
	case "failing":
		w.disk.Fail(oneOf(w, syscall.EIO, syscall.ENOSPC))
		w.awhile(func() { w.disk.Fail(nil) })
	case "full":
		w.disk.Fill(true)
		w.awhile(func() { w.disk.Fill(false) })
	}
}

func (w *world) breakTPM() {
	switch fault := oneOf(w, "slow", "hung", "failing"); w.noted(fault) {
	case "slow":
		w.tpm.Delay(200*time.Millisecond + w.upTo(time.Millisecond))
	case "hung":
		w.tpm.Hang()
	case "failing":
		w.tpm.Fail(errors.New("TPM_RC_FAILURE"))
	}
	w.awhile(func() {
		w.tpm.Heal()
		w.tpm.Delay(w.healthy.tpm)
	})
}

func (w *world) noted(what string) string {
	w.note("%s", what)
	return what
}

func (w *world) breakPin() {
	pins, line := &w.process.pins, w.noted(oneOf(w, gpio.Enable, gpio.Pulse, gpio.Button))
	pins.Fail(line, syscall.EIO)
	w.awhile(func() { pins.Fail(line, nil) })
}

func (w *world) pressButton() {
	if w.buttonDown.Swap(true) {
		return
	}
	p := w.process
	p.tell(func() { w.button(true) })
	p.pins.Set(gpio.Button, false)
	synctest.Wait()
	p.tell(func() { w.stopped("the button") })
	w.awhile(func() {
		w.locked(func() {
			w.buttonDown.Store(false)
			w.button(false)
			w.process.pins.Set(gpio.Button, true)
		})
	})
}

func (w *world) breakDriver() {
	p, d := w.process, w.process.driver
	switch fault := oneOf(w, "slow", "deaf", "failed", "gone"); w.noted(fault) {
	case "slow":
		ackIn := w.upTo(500 * time.Millisecond)
		p.tell(func() { d.ackIn = ackIn })
	case "deaf":
		p.tell(func() { d.deaf = true })
	case "failed":
		d.gate.Fail("the motor stalled")
		p.tell(func() { w.wantLow("the driver failed") })
	case "gone":
		p.tell(func() { d.gone = true })
		d.gate.Detach()
		p.tell(func() { w.hasDriver = false; w.wantLow("the driver disconnected") })
	}
}

// breakLink drops the link, or lets it fall silent so that its last heartbeat runs out.
func (w *world) breakLink() {
	p, until := w.process, oneOf(w, time.Time{}, time.Now().Add(w.upTo(2*time.Second)))
	p.tell(func() { w.linkUntil = until })
	p.agent.LinkUpUntil(until)
	w.awhile(func() { w.linkUp(p) })
}

func (w *world) linkUp(p *process) {
	until := time.Now().Add(24 * time.Hour)
	p.tell(func() { w.linkUntil = until })
	p.agent.LinkUpUntil(until)
}

// pause has a reset and then a stop lie unread on two connections while the gate does not run. It reads the stop first.
func (w *world) pause() {
	p, a := w.process, &ambush{at: afterTick, stall: 6*tickPeriod + w.upTo(time.Second)}
	p.tell(func() { p.ambush = a })
	w.wait(tickPeriod)
	var left time.Duration
	p.tell(func() {
		if p.ambush != a {
			left = time.Until(w.frozenUntil)
		}
	})
	if left == 0 {
		return // the tick is held up already, or the process has ended
	}
	reset, stop := w.newRequest(wire.KindReset), w.newRequest(wire.KindStop)
	w.wait(left + w.upTo(tickPeriod))
	w.deliver(stop, local(stop))
	w.deliver(reset, local(reset))
	w.count("reset read after a later stop")
}

func (w *world) stepClock() {
	w.wallOffset.Store(int64(oneOf(w, time.Minute, -time.Minute, 0, -30*365*24*time.Hour)))
}

func (w *world) newTear() *rand.Rand { return rand.New(rand.NewPCG(w.random.Uint64(), 0)) }

func (w *world) layAmbush() {
	a := w.newAmbush(afterRules, beforeSync, afterSync, afterCommit, afterCommit, afterUnseal, afterSend, afterTick)
	w.process.tell(func() { w.process.ambush = a })
}

func (w *world) newAmbush(points ...point) *ambush {
	a := &ambush{at: oneOf(w, points...)}
	// A stall with a lock held would stop the fake clock, and a stop with the latch held would deadlock.
	switch choice := w.random.IntN(4); {
	case a.at == afterSend || choice == 0 || a.at == beforeSync && choice == 1:
		a.tear = w.newTear()
	case a.at == afterTick || a.at == afterCommit && choice == 1:
		a.stall = w.upTo(oneOf(w, 400*time.Millisecond, 2*time.Second))
	default:
		a.stop = w.newRequest(wire.KindStop)
	}
	return a
}
