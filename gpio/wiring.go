package gpio

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"
)

// The names of the lines: their keys in the config, and their files on the sim board.
const (
	Enable   = "enable"
	Enable2  = "enable2"
	Pulse    = "pulse"
	Lamp     = "lamp"
	Button   = "button"
	Button2  = "button2"
	Feedback = "feedback"
	Reset    = "reset"
)

const (
	defaultFeedbackMs = 500
	maxFeedbackMs     = 60_000
	maxSensors        = 64
)

var sensorName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,63}$`)

// Line locates one GPIO line by Chip and Offset or, where chips are labelled in probe order, by
// Name alone. The sim board ignores every field, so there `{}` is a line.
type Line struct {
	// Chip is the chip's label. Chip numbers change from one kernel to the next.
	Chip   string `toml:"chip"`
	Offset *int   `toml:"offset"`
	// Name is what the kernel calls the line. Beside Chip and Offset it is a cross-check.
	Name string `toml:"name"`
}

func (l Line) byName() bool { return l.Name != "" && l.Chip == "" && l.Offset == nil }

func (l Line) String() string {
	if l.Offset == nil {
		return fmt.Sprintf("line %q", l.Name)
	}
	return fmt.Sprintf("offset %d of chip %q", *l.Offset, l.Chip)
}

// Wiring is the config's [lines] table. A nil line is not wired.
type Wiring struct {
	Enable  *Line `toml:"enable"`  // high lets the actuator run
	Enable2 *Line `toml:"enable2"` // a second channel that follows Enable
	Pulse   *Line `toml:"pulse"`   // toggles while running, for a watchdog relay
	Lamp    *Line `toml:"lamp"`

	Button   *Line `toml:"button"`   // normally closed: high until pressed or cut
	Button2  *Line `toml:"button2"`  // the same button's second channel
	Feedback *Line `toml:"feedback"` // normally closed: high while the contactor is open
	Reset    *Line `toml:"reset"`    // normally open: high while pressed

	// FeedbackMs is how long the contactor may take to follow Enable. Nil means 500.
	FeedbackMs *int `toml:"feedback_ms"`
	// Sensors are inputs that the rules read as booleans, true when high.
	Sensors map[string]Line `toml:"sensors"`
}

// Pin is a wired line together with its job.
type Pin struct {
	Name   string
	Line   Line
	Output bool
	Sensor bool
}

// key is where the pin is written, below [lines].
func (p Pin) key() string {
	if p.Sensor {
		return "sensors." + p.Name
	}
	return p.Name
}

// RestLevel is an input's level on a machine that is stopped and in good order.
func (p Pin) RestLevel() bool {
	return p.Name == Button || p.Name == Button2 || p.Name == Feedback
}

type role struct {
	name             string
	line             *Line
	output, required bool
}

func (w Wiring) roles() []role {
	return []role{
		{Enable, w.Enable, true, true},
		{Enable2, w.Enable2, true, false},
		{Pulse, w.Pulse, true, true},
		{Lamp, w.Lamp, true, false},
		{Button, w.Button, false, false},
		{Button2, w.Button2, false, false},
		{Feedback, w.Feedback, false, false},
		{Reset, w.Reset, false, false},
	}
}

// Pins lists the wired lines, outputs first. Enable and Pulse are always among them.
func (w Wiring) Pins() []Pin {
	var pins []Pin
	for _, r := range w.roles() {
		switch {
		case r.line != nil:
			pins = append(pins, Pin{Name: r.name, Line: *r.line, Output: r.output})
		case r.required:
			pins = append(pins, Pin{Name: r.name, Output: r.output})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(w.Sensors)) {
		pins = append(pins, Pin{Name: name, Line: w.Sensors[name], Sensor: true})
	}
	return pins
}

// Outputs is w without its inputs.
func (w Wiring) Outputs() Wiring {
	return Wiring{Enable: w.Enable, Enable2: w.Enable2, Pulse: w.Pulse, Lamp: w.Lamp}
}

// FeedbackTime is how long the contactor may take to follow Enable.
func (w Wiring) FeedbackTime() time.Duration {
	if w.FeedbackMs == nil {
		return defaultFeedbackMs * time.Millisecond
	}
	return time.Duration(*w.FeedbackMs) * time.Millisecond
}

// WiringError is a mistake in the [lines] table.
type WiringError struct {
	Key     string // dotted, below [lines]
	Problem string
}

func (e *WiringError) Error() string { return "lines." + e.Key + ": " + e.Problem }

// Validate returns the first mistake as a *WiringError. It touches no hardware.
func (w Wiring) Validate(simulated bool) error {
	if w.Button2 != nil && w.Button == nil {
		return &WiringError{Button2, "is the second channel of button, which is not set; write a one-channel button as button"}
	}
	if ms := w.FeedbackMs; ms != nil && (*ms < 1 || *ms > maxFeedbackMs) {
		return &WiringError{"feedback_ms", fmt.Sprintf("is %d; write 1 to %d", *ms, maxFeedbackMs)}
	}
	if len(w.Sensors) > maxSensors {
		return &WiringError{"sensors", fmt.Sprintf("has %d lines; keep at most %d, and send the rest as readings", len(w.Sensors), maxSensors)}
	}
	for _, name := range slices.Sorted(maps.Keys(w.Sensors)) {
		if !sensorName.MatchString(name) {
			return &WiringError{"sensors." + name, "is no sensor name; write a lower-case letter, then up to 63 lower-case letters, digits or underscores"}
		}
		if slices.ContainsFunc(w.roles(), func(r role) bool { return r.name == name }) {
			return &WiringError{"sensors." + name, "has the name of a line of the stop circuit; rename the sensor, or move it above [lines.sensors]"}
		}
	}
	if simulated {
		return nil
	}
	return w.validateLocations()
}

func (w Wiring) validateLocations() error {
	taken := map[string]string{}
	for _, p := range w.Pins() {
		if l := p.Line; !l.byName() && (l.Chip == "" || l.Offset == nil || *l.Offset < 0) {
			return &WiringError{p.key(), fmt.Sprintf(
				`needs a chip label and an offset from 0, as in %s = { chip = "pinctrl-bcm2711", offset = 17 }; gpiodetect and gpioinfo list them`, p.Name)}
		}
		at := p.Line.String()
		if other, ok := taken[at]; ok {
			return &WiringError{p.key(), fmt.Sprintf("is the same line as %s; give each its own", other)}
		}
		taken[at] = p.key()
	}
	return nil
}
