// Package gate is the Agent that stands between a planner and an actuator.
// Each intent is allowed, journaled and signed, or it stops the robot.
//
// Submit decides (submit.go), the worker records and releases (worker.go,
// release.go), and anything may halt (halt.go). The tick proves that all this is
// alive (tick.go), and only a reset lets the robot run again (reset.go).
package gate

import (
	"sync"
	"time"

	"aegis/gpio"
	"aegis/kernel"
	"aegis/rules"
)

// Agent is a gate. Its methods are safe for concurrent use.
type Agent struct {
	opts  Options
	rules *rules.Program
	clock *Clocks

	// deciding is held while the rule state is moved on, and so across rules.
	// It is taken before latch, and a halt never waits for it.
	deciding sync.Mutex
	judged   rules.Action
	hasher   *hasher
	// finishable is the newest released command of each name: the only ones for which done is an event.
	finishable map[string]*command

	// sensing is held while new readings are merged in. It is taken before latch.
	sensing sync.Mutex
	// sensedAt is the time of each sensor's newest value.
	sensedAt map[string]time.Duration

	// beforePress is the epoch when the reset button was last at rest. Only the tick uses it.
	beforePress uint64

	// latch guards the fields below. It is never held across rules or blocking I/O.
	latch  sync.Mutex
	kernel kernel.Kernel
	// slots keeps each queued message's arguments, by its place in the ring.
	slots []slot
	// queuedBytes is the memory that those arguments hold.
	queuedBytes int
	// notes are the records, other than intents, that wait for the worker.
	notes []*note
	// halt is why the gate is halted. It is nil just while the kernel runs.
	halt *halt
	// arming is set while a reset is under way, or waits as Options.Arm.
	arming bool
	// closing refuses resets. exit is set once the last record is queued.
	closing bool
	exit    *exit
	// deaf is set while the disk may hold a record that lets the next run arm.
	deaf bool
	// epochOver is closed when the epoch moves, and inspected by the first tick to begin in it. Each epoch has its own.
	epochOver, inspected chan struct{}
	epochBegan           time.Duration
	// changed is what Changed returns.
	changed chan struct{}

	// planned is the state that all allowed actions will produce; released, that of those released.
	planned, released rules.State
	readings          rules.Readings

	progress     progress
	lastDone     uint64
	driver       *Driver
	circuit      gpio.Report
	lastTick     time.Duration
	linkUpUntil  time.Duration
	writingSince time.Duration
	// tickGaps are the times between the last few ticks.
	tickGaps [catchUpTicks]time.Duration

	recorder    recorder
	subscribers subscribers
	checks      checkQueue
	// resetting holds a token while a reset is under way.
	resetting chan struct{}
	wake      chan struct{}
	ready     chan struct{}
	quit      chan struct{}
	watchers  sync.WaitGroup
	close     func() error
}

func newAgent(opts Options) *Agent {
	a := &Agent{
		opts:         opts,
		rules:        opts.Rules,
		hasher:       newHasher(),
		finishable:   map[string]*command{},
		sensedAt:     map[string]time.Duration{},
		epochOver:    make(chan struct{}),
		inspected:    make(chan struct{}),
		changed:      make(chan struct{}),
		writingSince: notWriting,
		recorder:     recorder{sensors: len(opts.Rules.Sensors()), due: map[string]time.Duration{}},
		resetting:    make(chan struct{}, 1),
		wake:         make(chan struct{}, 1),
		ready:        make(chan struct{}),
		quit:         make(chan struct{}),
	}
	a.clock = &a.opts.Clocks
	return a
}

// Epoch counts stops, halts and resets. Transports put it in an Origin.
func (a *Agent) Epoch() uint64 {
	a.latch.Lock()
	defer a.latch.Unlock()
	return a.kernel.Epoch()
}

// Changed returns a channel that is closed at the next stop, halt or reset, or when a driver comes or goes.
func (a *Agent) Changed() <-chan struct{} {
	a.latch.Lock()
	defer a.latch.Unlock()
	return a.changed
}

// Ready returns a channel that is closed once Options.Arm has armed the gate, failed, or begun to wait.
func (a *Agent) Ready() <-chan struct{} { return a.ready }

// Fingerprint names the robot's keys.
func (a *Agent) Fingerprint() string { return a.opts.Identity.Fingerprint }

// PublicKey returns the ML-DSA-87 key that verifies receipts.
func (a *Agent) PublicKey() []byte { return a.opts.Identity.PublicKey }

func (a *Agent) worldLocked(state rules.State) rules.World {
	return rules.World{Now: a.clock.now(), State: state, Readings: a.readings}
}

// releasedWorld is what is really going on: the newest readings, and the state of the released commands.
func (a *Agent) releasedWorld() rules.World {
	a.latch.Lock()
	defer a.latch.Unlock()
	return a.worldLocked(a.released)
}

func (a *Agent) announceEpochLocked() {
	a.epochBegan = a.clock.now()
	close(a.epochOver)
	a.epochOver, a.inspected = make(chan struct{}), make(chan struct{})
	a.announceChangeLocked()
}

func (a *Agent) announceChangeLocked() {
	close(a.changed)
	a.changed = make(chan struct{})
}

func (a *Agent) wakeWorker() {
	select {
	case a.wake <- struct{}{}:
	default:
	}
}
