package watch

import (
	"fmt"
	"strings"
	"time"

	"aegis/cmd/aegis/condition"
	"aegis/gate/client"
	"aegis/gate/wire"
)

// The states that a watcher gives a robot, beside those that a gate gives itself.
const (
	// awaited has not been heard live yet.
	awaited wire.RunState = "awaited"
	// silent has sent no status for silenceLimit, so nothing is known of it.
	silent wire.RunState = "silent"
)

const (
	silenceLimit = 10 * wire.StatusPeriod
	// readingsPeriod is the least time between two changes that tell only of readings.
	readingsPeriod = time.Second
	// maxRobots bounds what a stranger on the broker can make a watcher remember.
	maxRobots = 4096
)

// fleet is what has been heard of the robots. Time is given to it.
type fleet struct {
	robots map[string]*robot
	// only is set if just one robot was asked for, which is then shown in detail.
	only *robot
	// trouble is why the gates cannot be heard, if they cannot.
	trouble  string
	overfull bool
	now      time.Time
	changes  []change
}

type robot struct {
	name string
	condition.Condition
	heardAt, readingsToldAt time.Time
}

// change is something that a log should have a line for.
type change struct {
	at          time.Time
	robot, text string
	kind        changeKind
	// heard is the event behind it, if there was one.
	heard *wire.Event
}

type changeKind int

const (
	ofState changeKind = iota
	ofReadings
	ofVerdict
	ofHalt
)

func (c change) String() string { return strings.TrimPrefix(c.robot+" "+c.text, " ") }

func newFleet(names []string, now time.Time) *fleet {
	f := &fleet{robots: map[string]*robot{}, now: now}
	for _, name := range names {
		f.find(name)
	}
	if len(f.robots) == 1 {
		f.only = f.robots[names[0]]
	}
	return f
}

// find returns nil for a robot that there is no room for.
func (f *fleet) find(name string) *robot {
	if f.robots[name] == nil && len(f.robots) < maxRobots {
		f.robots[name] = &robot{name: name, Condition: condition.Condition{State: awaited}, heardAt: f.now}
	}
	return f.robots[name]
}

func (f *fleet) note(robot string, kind changeKind, text string, heard *wire.Event) {
	f.changes = append(f.changes, change{f.now, robot, text, kind, heard})
}

func (f *fleet) takeChanges() (changes []change) {
	changes, f.changes = f.changes, nil
	return changes
}

func (f *fleet) hear(n *client.News, now time.Time) {
	f.now = now
	if n.Trouble != nil {
		f.hearTrouble(n.Trouble.Error())
		return
	}
	f.trouble = ""
	switch r := f.find(n.Robot); {
	case r == nil && !f.overfull:
		f.overfull = true
		f.note("", ofHalt, fmt.Sprintf("only the first %d robots are shown; name others with --robot", maxRobots), nil)
	case r == nil:
	case n.Event.Status == nil:
		f.hearVerdict(r, &n.Event)
	case !n.Retained || n.Event.Status.State == wire.Offline: // a gate that is up soon speaks for itself
		f.hearStatus(r, &n.Event)
	}
}

func (f *fleet) hearTrouble(trouble string) {
	if f.trouble == "" {
		f.note("", ofState, trouble+"; still trying", nil)
	}
	f.trouble = trouble
	for _, r := range f.robots {
		f.lose(r)
	}
}

func (f *fleet) hearStatus(r *robot, event *wire.Event) {
	before := r.summary()
	r.Condition, r.heardAt = condition.Of(event.Status), f.now
	if r.summary() != before {
		f.note(r.name, ofState, r.summary(), event)
	}
	if r == f.only && len(r.Readings) > 0 && f.now.Sub(r.readingsToldAt) >= readingsPeriod {
		r.readingsToldAt = f.now
		f.note(r.name, ofReadings, "readings: "+r.ListReadings(), event)
	}
}

func (f *fleet) hearVerdict(r *robot, event *wire.Event) {
	kind := ofVerdict
	if event.Type == wire.EventHalt {
		kind = ofHalt
	}
	f.note(r.name, kind, wire.Clip(describeVerdict(event), wire.MaxReasonBytes), event)
}

// tick notices the robots that have fallen silent.
func (f *fleet) tick(now time.Time) {
	f.now = now
	for _, r := range f.robots {
		if now.Sub(r.heardAt) > silenceLimit {
			f.lose(r)
		}
	}
}

// lose forgets what a robot last said, since an old "halted" would be taken for a promise.
func (f *fleet) lose(r *robot) {
	if r.State != silent && r.State != wire.Offline {
		r.Condition = condition.Condition{State: silent}
		f.note(r.name, ofState, r.summary(), nil)
	}
}
