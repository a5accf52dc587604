// Package report turns a journal into one self-contained HTML page.
package report

import (
	"slices"
	"time"

	"aegis/cmd/aegis/journalcmd/fate"
	"aegis/journal/receipt"
)

// What a page holds is bounded, however long the journal is. It says what it leaves out.
const (
	leadUp            = 30 * time.Second
	maxRuns           = 50
	maxPhases         = 400
	maxCommands       = 3000
	maxCommandBytes   = 4 << 20
	commandsInTheList = 12
)

// Builder collects, from records in order, what the page shows.
type Builder struct {
	maxHalts int

	runs         []*run
	current      *run
	halts        []*halt
	runsLeftOut  int
	haltsLeftOut int
	fates        map[fate.Fate]int

	// inForce is the halt that the next reset ends.
	inForce     *halt
	rules       string
	flight      []receipt.Sample
	recent      []fate.Entry
	recentBytes int
	// forgotten is the newest command that recent has lost.
	forgotten *receipt.Record
}

// A run lasts from a start to a shutdown or a crash. Its times are on the
// monotonic clock, which is right even when the wall clock is not.
type run struct {
	first, last *receipt.Record
	phases      []phase
	// stepped is how far the wall clock was set during the run.
	stepped time.Duration
	ending  string
	// brokenBy is the record, made later, that tells of the run's crash.
	brokenBy *receipt.Record
	selected bool
	cut      bool
}

// A phase lasts until the next one, or until the run ends.
type phase struct {
	*receipt.Record
	running bool
}

type halt struct {
	fate.Entry
	// endNs is when the lead-up ends: at the halt or, for a crash, at the last record before it.
	endNs    int64
	run      *run
	stepped  time.Duration
	rules    string
	commands []fate.Entry
	samples  []receipt.Sample
	// lastBefore is the last record of a run that crashed, and reset the record that ended the halt.
	lastBefore, reset *receipt.Record
	// crowded is set if commands lacks some of the lead-up's.
	crowded bool
}

// NewBuilder returns a Builder that keeps the newest maxHalts halts.
func NewBuilder(maxHalts int) *Builder {
	return &Builder{maxHalts: maxHalts, fates: map[fate.Fate]int{}}
}

// Add takes the next record. One that is not selected serves only as a later one's background.
func (b *Builder) Add(e fate.Entry, selected bool) {
	if e.AfterGap { // the missing records may hold a halt, or a start with other rules
		b.endRun("records missing")
		b.rules, b.inForce = "", nil
	}
	switch e.Kind {
	case receipt.KindUncleanStop, receipt.KindRecovered:
		b.addHalt(e, selected)
		if b.current != nil {
			b.current.brokenBy = e.Record
		}
		b.endRun("no shutdown")
	case receipt.KindStart:
		b.endRun("end unknown")
		b.rules = e.Rules
		b.enter(e, false)
	case receipt.KindReset:
		if b.inForce != nil {
			b.inForce.reset, b.inForce = e.Record, nil
		}
		if b.current != nil { // otherwise it was made ahead, with the gate stopped
			b.enter(e, true)
		}
	case receipt.KindIntent:
		b.enter(e, true)
		b.remember(e)
		if selected {
			b.fates[e.Fate]++
		}
	case receipt.KindFlight:
		b.flight = e.Samples
	case receipt.KindHalt:
		b.enter(e, false)
		b.addHalt(e, selected)
	}
	if b.current == nil {
		return
	}
	b.current.last = e.Record
	b.current.stepped += time.Duration(e.StepNs)
	if selected && !b.current.selected {
		b.current.selected = true
		b.runs = keepNewest(append(b.runs, b.current), maxRuns, &b.runsLeftOut)
	}
	if e.Kind == receipt.KindShutdown {
		b.endRun("shut down")
	}
}

// enter notes the gate's state. It begins a run if need be, since an archive may start in the middle of one.
func (b *Builder) enter(e fate.Entry, running bool) {
	if b.current != nil && b.current.first.Boot != e.Boot {
		b.endRun("end unknown")
	}
	if b.current == nil {
		b.current = &run{first: e.Record, last: e.Record, ending: "to the last record"}
	}
	r := b.current
	if n := len(r.phases); n > 0 && r.phases[n-1].running == running && e.Kind != receipt.KindHalt {
		return
	}
	if r.phases = append(r.phases, phase{e.Record, running}); len(r.phases) > maxPhases {
		r.phases, r.cut = r.phases[1:], true
	}
}

func (b *Builder) endRun(how string) {
	if b.current != nil {
		b.current.ending = how
	}
	b.current, b.flight, b.recent, b.recentBytes, b.forgotten = nil, nil, nil, 0, nil
}

// remember keeps the commands of the lead-up, and a few older ones, since a move may outlast it.
func (b *Builder) remember(e fate.Entry) {
	b.recent, b.recentBytes = append(b.recent, e), b.recentBytes+len(e.Leaf)
	for len(b.recent) > commandsInTheList &&
		(len(b.recent) > maxCommands || b.recentBytes > maxCommandBytes || b.recent[0].MonoNs < e.MonoNs-int64(leadUp)) {
		b.forgotten = b.recent[0].Record
		b.recent, b.recentBytes = b.recent[1:], b.recentBytes-len(b.recent[0].Leaf)
	}
}

func (b *Builder) addHalt(e fate.Entry, selected bool) {
	h := &halt{Entry: e, endNs: e.MonoNs, rules: b.rules, samples: b.flight}
	if b.flight, b.inForce = nil, h; !selected {
		return
	}
	h.commands = slices.Clone(b.recent)
	if e.Kind == receipt.KindHalt {
		h.run, h.stepped = b.current, b.current.stepped
	} else if b.current != nil {
		h.lastBefore, h.endNs = b.current.last, b.current.last.MonoNs
	}
	h.crowded = b.forgotten != nil && b.forgotten.MonoNs >= h.endNs-int64(leadUp)
	b.halts = keepNewest(append(b.halts, h), b.maxHalts, &b.haltsLeftOut)
}

func keepNewest[T any](list []T, limit int, leftOut *int) []T {
	if len(list) <= limit {
		return list
	}
	*leftOut++
	return slices.Delete(list, 0, 1)
}
