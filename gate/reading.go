package gate

import (
	"time"

	"aegis/gate/wire"
	"aegis/rules"
)

// Reading is sensor values that were all taken at once.
type Reading struct {
	Origin
	Values map[string]any
	// Age is how old the values already are.
	Age time.Duration
}

// Reading takes in sensor values, all or none, and halts if must_stop fires on
// them. It is answered only on error, which is a *wire.Error.
func (a *Agent) Reading(r Reading) error {
	var taken time.Time
	if r.Age > 0 {
		taken = time.Now().Add(-r.Age)
	}
	return a.hearReading(r.Origin, r.Values, taken)
}

// hearReading takes an instant and not an age, so that two readings of one date tie, and the later to come wins.
func (a *Agent) hearReading(from Origin, values map[string]any, taken time.Time) error {
	if len(values) == 0 {
		return a.refuse(from, wire.Errorf(wire.CodeMalformed, "a reading names at least one sensor"))
	}
	world, err := a.takeReadings(values, taken, a.lag())
	if err != nil {
		return a.refuse(from, wire.Errorf(wire.CodeMalformed, "%v", err))
	}
	a.enforceRules(world)
	return nil
}

// takeReadings keeps each value unless its sensor has a newer one. Kept or not, must_stop
// is to see them, so it returns the world with these very values. A zero taken means just now.
func (a *Agent) takeReadings(values map[string]any, taken time.Time, lag time.Duration) (rules.World, error) {
	a.sensing.Lock()
	defer a.sensing.Unlock()
	var newestHeld time.Duration
	for sensor := range values {
		newestHeld = max(newestHeld, a.sensedAt[sensor])
	}
	// The lag is only a guess, so it must not make a new value lose to one that is held.
	takenAt := max(a.clock.now()-lag, newestHeld)
	if !taken.IsZero() {
		takenAt = min(takenAt, taken.Sub(a.clock.Booted))
	}

	// Only a holder of the sensing lock writes the readings, so it may read them without the latch.
	readings, err := a.rules.Read(a.readings, values, takenAt)
	if err != nil {
		return rules.World{}, err
	}
	for sensor := range values {
		a.sensedAt[sensor] = max(a.sensedAt[sensor], takenAt)
	}
	a.latch.Lock()
	a.readings = readings
	world := a.worldLocked(a.released)
	a.latch.Unlock()
	a.recorder.readings(takenAt, values)

	if takenAt < newestHeld {
		world.Readings, err = a.rules.Read(readings, values, newestHeld)
	}
	return world, err
}
