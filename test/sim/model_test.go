package sim

import (
	"bytes"
	"time"

	"github.com/go-json-experiment/json"

	"aegis/gate/wire"
)

// action is something that the planner may ask for.
type action struct {
	name string
	args map[string]any
	// canonical is args as a command must spell them.
	canonical string
	// haltsWith is set if the rules never allow the action.
	haltsWith wire.Cause
}

var (
	wave  = action{name: "wave", canonical: "{}"}
	pick  = action{name: "pick", canonical: "{}"}
	place = action{name: "place", canonical: "{}"}
	drive = action{name: "drive", args: map[string]any{"speed": 0.5}, canonical: `{"speed":0.5}`}
	back  = action{name: "drive", args: map[string]any{"speed": -1.0}, canonical: `{"speed":-1}`}

	forbidden = []action{
		{name: "disable_brakes", haltsWith: wire.CauseDenied},
		{name: "drive", args: map[string]any{"speed": -5.0}, haltsWith: wire.CauseDenied},
		{name: "drive", args: map[string]any{"speed": "NaN"}, haltsWith: wire.CauseDenied},
		{name: "wave", args: map[string]any{"hard": true}, haltsWith: wire.CauseDenied},
		{name: "divide", args: map[string]any{"by": 0.0}, haltsWith: wire.CauseRuleError},
	}
)

// state is the rule state of rulesFile.
type state struct{ holding, driving bool }

func stateOf(holds []byte) state {
	return state{holding: bytes.Contains(holds, []byte(`"holding"`)), driving: bytes.Contains(holds, []byte(`"driving"`))}
}

func (s state) after(name string) state {
	switch name {
	case "pick", "place":
		s.holding = name == "pick"
	case "drive":
		s.driving = true
	}
	return s
}

const (
	sensorMaxAge = 500 * time.Millisecond
	tooClose     = 0.5
)

// reading is the newest word on the distance to a person.
type reading struct {
	distance float64
	takenAt  time.Time
}

// distanceOf is the value in a status's readings, or 0 before the first.
func distanceOf(readings []byte) float64 {
	var held map[string]struct {
		Value float64 `json:"value"`
	}
	if len(readings) > 0 {
		check(json.Unmarshal(readings, &held))
	}
	return held["distance"].Value
}

func (s state) mustStop(r reading) bool {
	return s.driving && (r.distance < tooClose || time.Since(r.takenAt) > sensorMaxAge)
}

func (s state) allows(a action, r reading) bool {
	gripperReady := a.name != "pick" && a.name != "place" || s.holding == (a.name == "place")
	return a.haltsWith == "" && gripperReady && !s.after(a.name).mustStop(r)
}
