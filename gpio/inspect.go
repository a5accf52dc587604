package gpio

import (
	"cmp"
	"fmt"
	"time"
)

// The causes of a Fault, as the protocol names them.
const (
	CauseButton = "button"
	CauseWiring = "wiring"
)

// The lamp is steady while running, and blinks with these half periods while halted.
const (
	blinkHalted = 500 * time.Millisecond
	blinkFault  = 100 * time.Millisecond
)

// Fault is a reason to halt.
type Fault struct {
	Cause  string
	Reason string
}

// Report is what one Inspect found. Nothing that it points to changes afterwards.
type Report struct {
	// Fault halts, and blocks a reset while it lasts.
	Fault *Fault
	// Blockers only block a reset. They pass by themselves or become a Fault.
	Blockers []string
	// ResetAsked is true once for each proper press and release of the reset button.
	ResetAsked bool
	// ResetHeld is true from the start of a press until it has been judged.
	ResetHeld bool
	// Sensors holds the plain inputs as booleans. It is nil if there are none, or none can be read.
	Sensors map[string]any
}

// inspector is what Inspect remembers from one call to the next.
type inspector struct {
	inputs    []*wire
	sensors   []*wire
	readings  map[string]any
	lamp      *wire
	estop     estop
	contactor contactor
	reset     resetButton
}

func newInspector(w Wiring, wires []*wire, named map[string]*wire) inspector {
	in := inspector{
		lamp:      named[Lamp],
		estop:     estop{channels: present(named[Button], named[Button2])},
		contactor: contactor{feedback: named[Feedback], allowed: w.FeedbackTime()},
		reset:     resetButton{input: named[Reset]},
	}
	for _, w := range wires {
		if !w.Output {
			in.inputs = append(in.inputs, w)
		}
		if w.Sensor {
			in.sensors = append(in.sensors, w)
		}
	}
	return in
}

// Inspect reads the inputs, judges them and sets the lamp. Call it on every tick with the
// monotonic time. It allocates nothing while all is well and no sensor changes.
func (c *Circuit) Inspect(now time.Duration) Report {
	c.inspecting.Lock()
	defer c.inspecting.Unlock()

	c.mu.Lock()
	if c.drive.dropErr != nil && !c.drive.closed {
		_ = c.drop() // the outcome is kept in dropErr
	}
	drive := c.drive
	c.mu.Unlock()
	if drive.closed {
		return Report{Fault: lineFault(errClosed)}
	}

	in := &c.inspector
	report := in.judge(now, drive)
	if err := in.light(now, drive.energized, report.Fault != nil); err != nil {
		report.Fault = cmp.Or(report.Fault, lineFault(err))
	}
	if in.reset.input != nil {
		report.ResetAsked = in.reset.released(now, !drive.energized && report.Fault == nil)
		report.ResetHeld = in.reset.pressed
	}
	return report
}

func (in *inspector) judge(now time.Duration, drive driveState) Report {
	for _, w := range in.inputs {
		high, err := w.read()
		if err != nil {
			return Report{Fault: lineFault(fmt.Errorf("cannot read line %s: %w", w.Name, err))}
		}
		w.high.Store(high)
	}
	report := Report{Sensors: in.senseAll()}
	if drive.dropErr != nil {
		report.Fault = lineFault(drive.dropErr)
	}
	if in.contactor.feedback != nil {
		report.add(in.contactor.judge(now, drive))
	}
	if len(in.estop.channels) > 0 {
		fault, blocker := in.estop.judge(now)
		// An e-stop that is also hardwired opens the contactor; the button is then the better reason.
		if fault != nil && report.Fault == &faultNotClosed {
			report.Fault = nil
		}
		report.add(fault, blocker)
	}
	return report
}

func (r *Report) add(fault *Fault, blocker string) {
	r.Fault = cmp.Or(r.Fault, fault)
	if blocker != "" {
		r.Blockers = append(r.Blockers, blocker)
	}
}

func lineFault(err error) *Fault { return &Fault{CauseWiring, err.Error()} }

// senseAll makes a new map only when a level has changed, since callers keep the old one.
func (in *inspector) senseAll() map[string]any {
	for _, w := range in.sensors {
		if in.readings[w.Name] != w.high.Load() {
			in.readings = make(map[string]any, len(in.sensors))
			for _, w := range in.sensors {
				in.readings[w.Name] = w.high.Load()
			}
			break
		}
	}
	return in.readings
}

func (in *inspector) light(now time.Duration, running, fault bool) error {
	if in.lamp == nil {
		return nil
	}
	half := blinkHalted
	if fault {
		half = blinkFault
	}
	on := running || now/half%2 == 0
	if on == in.lamp.high.Load() {
		return nil
	}
	return in.lamp.drive(on)
}
