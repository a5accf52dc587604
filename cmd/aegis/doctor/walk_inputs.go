package doctor

import (
	"fmt"
	"time"

	"aegis/gpio"
)

// request is something for the person to do, and how to tell that it is done.
type request struct {
	text string
	done func() bool
}

// await asks for each thing in turn, unless it is so already. It fails if the person gives up.
func (w *walk) await(check, proved, remedy string, requests ...request) (finding, error) {
	for _, r := range requests {
		if w.report = w.circuit.Inspect(time.Since(w.began)); r.done() {
			continue
		}
		w.say("%s (If nothing happens, press Enter.)", r.text)
		_, gaveUp, err := w.inspectUntil(r.done)
		if err != nil || gaveUp {
			problem := "the input did not follow"
			if w.report.Fault != nil {
				problem += ": " + w.report.Fault.Reason
			}
			return fail(check, problem, remedy), err
		}
	}
	return pass(check, proved), nil
}

func (w *walk) atRest() request {
	return request{"Release the e-stop, and let the contactor open.", func() bool {
		return w.report.Fault == nil && w.report.Blockers == nil
	}}
}

func (w *walk) eStopPressed() request {
	return request{"Press the e-stop.", func() bool {
		return !w.high(gpio.Button) && !w.high(gpio.Button2)
	}}
}

const remedyAtRest = "at rest, button, button2 and feedback must each be joined to 3.3 V by a normally closed contact"

func (w *walk) inputSteps() []step {
	var steps []step
	for _, pin := range w.wiring.Pins() {
		switch {
		case pin.Name == gpio.Button:
			steps = append(steps, func() (finding, error) {
				return w.await(pin.Name, "each channel opens on a press and closes on release", remedyAtRest+", and pulled low when that opens",
					w.atRest(), w.eStopPressed(), w.atRest())
			})
		case pin.Name == gpio.Reset:
			steps = append(steps, func() (finding, error) {
				return w.await(pin.Name, "a press and release asks for a reset", "join the line to 3.3 V by a normally open contact, and pull it low",
					request{"Press the reset button for a second, then release it.", func() bool { return w.report.ResetAsked }})
			})
		case pin.Sensor:
			steps = append(steps, func() (finding, error) {
				was := w.high(pin.Name)
				return w.await(pin.Name, "it reads both true and false", "join the line to 3.3 V by the sensor's contact, and pull it low",
					request{fmt.Sprintf("Make %s %v.", pin.Name, !was), func() bool { return w.high(pin.Name) != was }})
			})
		}
	}
	return steps
}
