package doctor

import (
	"errors"
	"fmt"
	"time"

	"aegis/gpio"
)

// slowestOpening is the longest that the relays may add to the contactor's own time.
const slowestOpening = 500 * time.Millisecond

// trial is one way to stop. The relays are in series, so each is tried while the others hold.
type trial struct {
	line, action, remedy string
}

func (w *walk) outputSteps() []step {
	const stuckRelay = "its relay is welded, bypassed or active low; it must be in series with the contactor's coil"
	trials := []trial{{gpio.Enable, "drop enable alone", stuckRelay}}
	if w.wiring.Enable2 != nil {
		trials = append(trials, trial{gpio.Enable2, "drop enable2 alone", stuckRelay})
	}
	trials = append(trials, trial{gpio.Pulse, "freeze the pulse, as a hung gate would",
		"fit a watchdog relay that drops on a steady level, in series with the contactor's coil"})
	var steps []step
	for _, t := range trials {
		steps = append(steps, func() (finding, error) { return w.proveOpens(t) })
	}
	return append(steps, w.proveHardwiredStop)
}

func (w *walk) consent(plan string) (bool, error) {
	return w.ask(plan+"\nType energise to go ahead, or press Enter to skip.", "energise", "energize")
}

func declined(check string) finding {
	return fail(check, "skipped, so the circuit is not proved", "run aegis doctor --wiring again when it is safe to energise")
}

func (w *walk) hasFeedback() bool { return w.wiring.Feedback != nil }

func (w *walk) contactorClosed() bool { return w.hasFeedback() && !w.high(gpio.Feedback) }

func (w *walk) eStopOpen() bool {
	return w.wiring.Button != nil && !w.high(gpio.Button) || w.wiring.Button2 != nil && !w.high(gpio.Button2)
}

// watch calls each on every tick until the feedback shows the wanted state, and returns how long
// that took. Without feedback it only lets the time pass, for the person to watch.
// A line typed meanwhile ends the walk, so that it can never serve as the next step's consent.
func (w *walk) watch(closed bool, each func() error) (took time.Duration, seen bool, err error) {
	began := time.Now()
	var eachErr error
	_, typed, err := w.inspectUntil(func() bool {
		took, eachErr = time.Since(began), each()
		seen = w.hasFeedback() && w.contactorClosed() == closed
		return seen || eachErr != nil || took > w.wiring.FeedbackTime()+watchTime
	})
	if typed {
		err = errTyped
	}
	return took.Round(tick), seen, errors.Join(err, eachErr)
}

// beat is one tick of a running gate.
func (w *walk) beat() error {
	if w.eStopOpen() {
		return errEStop
	}
	return w.circuit.Beat()
}

// beatWhilePressed is the opposite of beat, for the trial of the e-stop itself.
func (w *walk) beatWhilePressed() error {
	if w.wiring.Button != nil && !w.eStopOpen() {
		return errReleased
	}
	return w.circuit.Beat()
}

// freeze leaves the pulse high: a relay that follows the level, and not the edges, then holds.
func (w *walk) freeze() error {
	if w.high(gpio.Pulse) && !w.eStopOpen() {
		return nil
	}
	return w.beat()
}

func (w *walk) proveOpens(t trial) (finding, error) {
	if f, err := w.await(t.line, "", remedyAtRest, w.atRest()); err != nil || f.Status == failed {
		return f, err
	}
	if agreed, err := w.consent(fmt.Sprintf("Next: close the contactor, then %s. THE MACHINE WILL HAVE POWER for a few seconds.", t.action)); !agreed {
		return declined(t.line), err
	}
	if w.eStopOpen() {
		return finding{}, errEStop
	}
	if err := w.circuit.Energize(); err != nil {
		return finding{}, err
	}
	w.say("Energised. The contactor should close.")
	closing, closed, err := w.watch(true, w.beat)
	if err != nil {
		return finding{}, err
	}
	if w.hasFeedback() && (!closed || closing > w.wiring.FeedbackTime()) {
		return fail(t.line, "the contactor did not close within lines.feedback_ms", "check the coil's supply, the e-stop, both relays and the feedback contact"), nil
	}

	each := w.freeze
	if t.line != gpio.Pulse {
		each = w.beat
		if err := w.circuit.DropOnly(t.line); err != nil {
			return finding{}, err
		}
	}
	w.say("NOW it should open.")
	opening, opened, err := w.watch(false, each)
	if err := errors.Join(err, w.circuit.Drop()); err != nil {
		return finding{}, err
	}

	switch {
	case !w.hasFeedback():
		return w.witness(t.line, "Did the contactor close, and then open at NOW, before this question appeared?", "you saw it alone open the contactor", t.remedy)
	case !opened:
		return fail(t.line, "the contactor stayed closed", t.remedy), nil
	case opening > w.wiring.FeedbackTime()+slowestOpening:
		return fail(t.line, fmt.Sprintf("the contactor took %v to open", opening), "fit a faster relay, or shorten its timeout"), nil
	}
	return pass(t.line, fmt.Sprintf("it alone opened the contactor, in %v", opening)), nil
}

// proveHardwiredStop energises against a pressed e-stop, which must hold without Aegis.
func (w *walk) proveHardwiredStop() (finding, error) {
	const (
		check  = "e-stop"
		proved = "it keeps the contactor open without Aegis"
		remedy = "wire a normally closed contact of the e-stop in series with the contactor's coil"
	)
	if agreed, err := w.consent("Next: press the e-stop and leave it pressed. Every output will then be raised.\nTHE MACHINE WILL HAVE POWER for a few seconds if the e-stop is not hardwired."); !agreed {
		return declined(check), err
	}
	if w.wiring.Button != nil && !w.eStopOpen() {
		return fail(check, "it is not pressed, so nothing was energised", "press it before you type energise"), nil
	}
	if err := w.circuit.Energize(); err != nil {
		return finding{}, err
	}
	w.say("Energised. The contactor should stay open.")
	_, closed, err := w.watch(true, w.beatWhilePressed)
	if err := errors.Join(err, w.circuit.Drop()); err != nil {
		return finding{}, err
	}
	switch {
	case !w.hasFeedback():
		return w.witness(check, "Did the contactor stay open?", "you saw that "+proved, remedy)
	case closed:
		return fail(check, "the contactor closed with the e-stop pressed", remedy), nil
	}
	return pass(check, proved), nil
}

// witness takes the person's word where there is no feedback line.
func (w *walk) witness(check, question, proved, remedy string) (finding, error) {
	if yes, err := w.ask(question+" (yes or no)", "yes", "y"); !yes {
		return fail(check, "the contactor did not do as it should", remedy), err
	}
	return pass(check, proved), nil
}
