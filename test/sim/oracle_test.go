package sim

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"aegis/gate"
	"aegis/gate/wire"
	"aegis/journal"
	"aegis/journal/receipt"
)

// The promised times, stated here and not taken from the gate.
const (
	tickPeriod     = 10 * time.Millisecond
	recordDeadline = time.Second
	nonceLife      = 2 * time.Second
	resetDeadline  = 5 * time.Second
)

// longestHandling is the most time between admitting a message and handing it to the Agent.
const longestHandling = 50 * time.Microsecond

// oracle knows what really happened, from the pins, the driver, the disk and
// the answers, and holds the gate to its promises. It never calls the gate.
// Its methods need its lock, unless they say otherwise.
type oracle struct {
	mu       sync.Mutex
	settings gate.Settings
	verifier *receipt.Verifier
	// signsReceipts is false in most seeds, since ML-DSA would take half the time.
	signsReceipts bool

	began     time.Time
	trace     []traced
	seen      map[string]int
	violation string

	// era moves on at each start, stop, halt and reset. What was asked in one counts in no other.
	era     int
	byID    map[string]*request
	runs    []*run
	excuses map[wire.Cause]bool
	// mayArm says that the last run ended cleanly and not halted, and that no start has used that up.
	mayArm     bool
	buttonDown bool
	// released is the rule state of the commands that really left.
	released    state
	lastCommand uint64
	// receipts are the records for which somebody holds a proof.
	receipts []*receipt.Record

	*run
}

// run is what the oracle knows of one process.
type run struct {
	name string
	// inherited is what the gripper held when the process started.
	inherited bool
	// high is what the enable line was last told.
	high             bool
	armWaits         bool
	closing, orderly bool
	hasDriver        bool
	mayForget        bool

	open        []*call    // not yet answered
	queued      []*request // allowed, and not yet released
	unacked     []*request
	newestDrive uint64
	lastSeq     int64
	durable     map[uint64]bool
	linkUntil   time.Time

	reading reading
	// passing is a reading that is being taken in, and is too old to keep. must_stop still sees it.
	passing *reading

	lastTick, frozenUntil time.Time
	tickGaps              [10]time.Duration
	beats                 int    // since the last tick
	lateAtLastBeat        string // what was overdue then

	falls, resets, announcements int
}

// mostHalts counts each fall of the line, each reset since it may fail, --arm and the shutdown.
func (r *run) mostHalts() int { return r.falls + r.resets + 2 }

type traced struct {
	at     time.Duration
	format string
	args   []any
}

func newOracle(settings gate.Settings, verifier *receipt.Verifier) *oracle {
	return &oracle{
		settings: settings, verifier: verifier, began: time.Now(), mayArm: true, run: new(run),
		seen: map[string]int{}, byID: map[string]*request{}, excuses: map[wire.Cause]bool{},
	}
}

// locked, note, count, sound and isRunning take the lock themselves.
func (o *oracle) locked(do func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	do()
}

func (o *oracle) note(format string, args ...any) { o.locked(func() { o.log(format, args...) }) }

func (o *oracle) count(situation string) { o.locked(func() { o.seen[situation]++ }) }

func (o *oracle) sound() (sound bool) {
	o.locked(func() { sound = o.violation == "" })
	return sound
}

func (o *oracle) isRunning() (running bool) {
	o.locked(func() { running = o.high })
	return running
}

func (o *oracle) log(format string, args ...any) {
	if o.violation == "" {
		o.trace = append(o.trace, traced{time.Since(o.began), format, args})
	}
}

func (o *oracle) story() string {
	var story strings.Builder
	for _, line := range o.trace {
		fmt.Fprintf(&story, "%12.6f  %s\n", line.at.Seconds(), fmt.Sprintf(line.format, line.args...))
	}
	return story.String()
}

func (o *oracle) fail(format string, args ...any) {
	if o.violation == "" {
		o.violation = fmt.Sprintf(format, args...)
	}
}

func (o *oracle) excuse(causes ...wire.Cause) {
	for _, cause := range causes {
		o.excuses[cause] = true
	}
}

func (o *oracle) booting(name string, arm bool) {
	o.log("%s, --arm %t", name, arm)
	o.era++
	o.released.driving = false
	o.run = &run{name: name, inherited: o.released.holding, armWaits: arm && o.mayArm && !o.buttonDown, durable: map[uint64]bool{}}
	o.runs = append(o.runs, o.run)
}

func (o *oracle) failedToBoot(err error) {
	o.log("no start: %v", err)
	if errors.Is(err, journal.ErrDamaged) {
		o.fail("promise 8: a crash or a fault passed for damage: %v", err)
	}
}

// booted takes the gate's word for what the gripper holds. The audit checks it.
func (o *oracle) booted(status wire.Status, took time.Duration) {
	o.log("started: %s, %s", status.Cause, status.Holds)
	o.released.holding = stateOf(status.Holds).holding
	o.tickGaps[0] = max(o.tickGaps[0], took) // nothing was read meanwhile
}

func (o *oracle) shuttingDown() {
	if !o.closing {
		o.closing, o.armWaits = true, false
		o.mayArm = o.mayArm || o.high && !o.released.driving
	}
}

func (o *oracle) exited(err error) {
	o.log("exited: %v", err)
	o.orderly = err == nil
	o.wantLow("the process exited")
	if len(o.open) > 0 {
		o.fail("%v was never answered", o.open[0].request)
	}
	if o.announcements < o.falls || o.announcements > o.mostHalts() {
		o.fail("promise 3: %d halts and %d resets had %d announcements", o.falls, o.resets, o.announcements)
	}
}

func (o *oracle) crashed(powerCut bool) {
	o.log("crashed, power cut %t", powerCut)
	o.high = false
}

func (o *oracle) stalled(at point, stall time.Duration) {
	switch {
	case stall == 0:
	case at == afterTick:
		o.frozenUntil = time.Now().Add(stall)
		o.excuse(wire.CauseOverload)
	default:
		o.excuse(wire.CauseJournal)
	}
}

// atRest compares the gate with the oracle when no goroutine has anything left to do.
func (o *oracle) atRest(status wire.Status, unsealed bool) {
	holds := stateOf(status.Holds)
	if o.mayForget && !holds.holding {
		o.released.holding = false
	}
	o.mayForget = o.mayForget && o.resetting()

	switch {
	case (status.State == wire.Running) != o.high:
		o.fail("promise 3: the status is %s, and the line's level %t", status.State, o.high)
	case o.high && !unsealed:
		o.fail("running without the receipt key")
	case !o.high && unsealed && !o.resetting():
		o.fail("promise 3: halted, and the receipt key is not wiped")
	case holds != o.released:
		o.fail("the gate's rule state is %+v, and that of the released commands %+v", holds, o.released)
	case distanceOf(status.Readings) != o.reading.distance:
		o.fail("the gate holds the reading %s, and the newest is %v", status.Readings, o.reading.distance)
	case !o.closing && time.Since(o.lastTick) > tickPeriod && time.Since(o.frozenUntil) > tickPeriod:
		o.fail("the tick has stopped")
	}
}
