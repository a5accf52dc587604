// Package condition puts a gate's status into words, for status and watch.
// A status may be a stranger's, so all that is kept of it is bounded. It is not yet escaped.
package condition

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"aegis/gate/wire"
	"aegis/gpio"
)

// maxItems bounds the lines, readings and states that are kept of one status.
const maxItems = 64

// Condition is a status, cut down to what is shown.
type Condition struct {
	State wire.RunState
	// Why is a halt's cause and reason.
	Why                            string
	Blockers, Lines, Driver, Holds string
	Readings                       []Reading
	Simulated                      bool
}

// Reading is a sensor's value, and its age when the status was made.
type Reading struct {
	Sensor, Value string
	Age           time.Duration
}

// Of cuts a status down.
func Of(s *wire.Status) Condition {
	c := Condition{
		State: wire.RunState(clipName(s.State)), Blockers: clip(strings.Join(s.ResetBlockers, "; ")),
		Driver: "not connected", Simulated: s.Simulated,
	}
	if s.State == wire.Halted {
		c.Why = fmt.Sprintf("(%s): %s", clipName(s.Cause), clip(s.Reason))
	}
	if s.Driver {
		c.Driver = "connected"
	}
	var levels []string
	for _, name := range firstNames(s.Lines) {
		level := " low"
		if s.Lines[name] {
			level = " high"
		}
		// The pulse changes a hundred times a second, so its level at one moment says nothing.
		if name != gpio.Pulse {
			levels = append(levels, clipName(name)+level)
		}
	}
	c.Lines = strings.Join(levels, ", ")

	var holds map[string]jsontext.Value
	if json.Unmarshal(s.Holds, &holds) == nil {
		c.Holds = clip(strings.Join(firstNames(holds), ", "))
	}
	if len(holds) > maxItems {
		c.Holds += fmt.Sprintf(" (%d in all)", len(holds))
	}
	var readings map[string]struct {
		Value jsontext.Value `json:"value"`
		AgeMs int64          `json:"age_ms"`
	}
	if json.Unmarshal(s.Readings, &readings) == nil {
		for _, sensor := range firstNames(readings) {
			r := readings[sensor]
			c.Readings = append(c.Readings, Reading{clipName(sensor), clipName(r.Value), time.Duration(r.AgeMs) * time.Millisecond})
		}
	}
	return c
}

func clip(text string) string { return wire.Clip(text, wire.MaxReasonBytes) }

// clipName is for what should be short enough for a column.
func clipName[T ~string | ~[]byte](text T) string { return wire.Clip(string(text), wire.MaxIDBytes) }

func firstNames[V any](m map[string]V) []string {
	return slices.Sorted(maps.Keys(m))[:min(len(m), maxItems)]
}

// Live tells whether the gate is up, so that there is more to say than the state.
func (c *Condition) Live() bool { return c.State == wire.Running || c.State == wire.Halted }

// Headline is the state, and why.
func (c *Condition) Headline() string { return strings.TrimSpace(string(c.State) + " " + c.Why) }

// Details are the rows that go under the headline of a live gate, all but the readings.
func (c *Condition) Details() (rows []string) {
	add := func(label, text string) {
		if text != "" {
			rows = append(rows, Row(label, text))
		}
	}
	if c.State == wire.Halted && c.Blockers == "" {
		add("reset", "nothing blocks `aegis reset`")
	}
	add("reset blocked", c.Blockers)
	add("lines", c.Lines)
	add("driver", c.Driver)
	add("holds", c.Holds)
	if c.Simulated {
		add("simulated", "the lines are files, and stop nothing")
	}
	return rows
}

// Row lines a text up with those of Details.
func Row(label, text string) string { return fmt.Sprintf("  %-13s %s", label, text) }

// ListReadings gives each reading with its age, on one line.
func (c *Condition) ListReadings() string {
	texts := make([]string, len(c.Readings))
	for i, r := range c.Readings {
		texts[i] = fmt.Sprintf("%s=%s (%s)", r.Sensor, r.Value, Age(r.Age))
	}
	return strings.Join(texts, ", ")
}

// Age is in milliseconds for as long as a reading might be fresh.
func Age(age time.Duration) string {
	if age < 10*time.Second {
		return fmt.Sprintf("%d ms", age.Milliseconds())
	}
	return fmt.Sprintf("%d s", age/time.Second)
}
