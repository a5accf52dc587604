package sim

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"aegis/gate"
	"aegis/gate/auth"
	"aegis/gate/wire"
	"aegis/gpio"
	"aegis/gpio/gpiotest"
	"aegis/journal"
	"aegis/rules"
)

// process is one run of the gate. Goroutines cannot be killed, so a crash cuts
// the process off from the disk, the TPM and the oracle, and it is closed unseen.
type process struct {
	world   *world
	name    string
	pins    gpiotest.Pins
	journal *journal.Journal
	agent   *gate.Agent
	driver  *driver
	auth    auth.Authenticator

	// The oracle's lock guards these.
	dead, started bool
	ambush        *ambush

	closing atomic.Bool
	exited  chan struct{}
}

// tell passes on to the oracle what a living process did.
func (p *process) tell(what func()) (alive bool) {
	p.world.locked(func() {
		if alive = !p.dead; alive {
			what()
		}
	})
	return alive
}

func (p *process) ended() bool { return !p.tell(func() {}) }

// boot starts the next process. That fails if the TPM or the disk does.
func (w *world) boot(arm bool) {
	if w.process != nil {
		w.process.reap()
	}
	p := &process{world: w, name: fmt.Sprint("boot ", len(w.runs)+1), exited: make(chan struct{})}
	p.pins.Set(gpio.Button, !w.buttonDown.Load())
	if w.oneIn(8) && w.mayHappen(ambushStep) {
		p.ambush = w.newAmbush(afterSync, beforeSync)
	}
	w.locked(func() {
		w.process = p
		w.booting(p.name, arm)
	})
	if err := p.start(arm); err != nil {
		w.locked(func() { w.failedToBoot(err) })
		p.crash(nil)
	}
}

func (p *process) start(arm bool) (err error) {
	w := p.world
	circuit := must(gpio.New(gpio.Wiring{Button: &gpio.Line{}}, watchedPins{&p.pins, p}))
	keys := watchedKeys{w.tpm, p}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if err := w.tpm.Unseal(ctx); err != nil {
		return err
	}
	p.journal, err = journal.Open(ctx, journal.Options{Identity: w.identity, Signer: keys, Storage: &watchedDisk{Storage: w.disk.Storage(), process: p}})
	if err != nil {
		return err
	}
	began := time.Now()
	p.agent = must(gate.Start(gate.Options{
		Identity: w.identity, Rules: w.rules, Circuit: circuit, Keys: keys, Journal: p.journal, Settings: w.settings, Arm: arm,
		Clocks: gate.Clocks{Wall: w.wall, Booted: time.Now().Add(-time.Hour), Boot: p.name},
		Alive:  p.ticked, Meter: meter{p},
	}))
	announcements, _ := p.agent.Subscribe(wire.EventHalt)
	go func() {
		for event := range announcements {
			p.tell(func() { w.announced(&event) })
		}
	}()
	status := p.agent.State()
	p.tell(func() {
		p.started = true
		w.booted(status, time.Since(began))
	})
	p.auth = auth.Authenticator{Robot: w.identity.Robot, Roster: w.senders.roster, Nonces: auth.NewNonces()}
	p.plugDriver()
	w.linkUp(p)
	return nil
}

func (w *world) wall() time.Time { return time.Now().Add(time.Duration(w.wallOffset.Load())) }

// shutDown is SIGTERM. The steps go on meanwhile, as messages would.
func (w *world) shutDown() {
	p := w.process
	p.tell(w.shuttingDown)
	go p.close()
}

func (p *process) close() {
	if p.closing.Swap(true) {
		return
	}
	defer close(p.exited)
	var err error
	if p.agent != nil {
		err = p.agent.Close()
	}
	if p.journal != nil {
		err = errors.Join(err, p.journal.Close())
	}
	time.Sleep(time.Nanosecond) // so that the last answers are in
	p.tell(func() {
		p.world.exited(err)
		p.dead = true
	})
}

// crash is a power cut that tears what is not synced as tear decides or, without tear, SIGKILL.
func (p *process) crash(tear *rand.Rand) {
	p.tell(func() {
		if tear != nil {
			p.world.disk.Crash(tear)
		} else {
			p.world.disk.Storage() // which cuts the last user off, and keeps what it wrote
		}
		p.world.crashed(tear != nil)
		p.dead = true
	})
}

// reap waits until nothing is left of a dead process.
func (p *process) reap() {
	go p.close()
	<-p.exited
	check(p.world.tpm.Close())
}

// A point is a moment inside the gate's work, too brief for a step to fall on.
type point string

const (
	afterRules  point = "between the rules and the ring"
	beforeSync  point = "between a write and its sync"
	afterSync   point = "just after a sync"
	afterCommit point = "between a commit and its release"
	afterUnseal point = "just after an unseal"
	afterSend   point = "between a command and its receipt"
	afterTick   point = "after a tick"
)

// ambush is a stop, a crash or a stall that waits at a point.
type ambush struct {
	at    point
	stop  *request
	tear  *rand.Rand
	stall time.Duration
}

func (p *process) pass(at point) {
	var a *ambush
	p.tell(func() {
		if p.ambush != nil && p.ambush.at == at && (p.started || p.ambush.stop == nil) {
			a, p.ambush = p.ambush, nil
			p.world.log("ambush %s: stall %v", at, a.stall)
			p.world.stalled(at, a.stall)
		}
	})
	switch {
	case a == nil:
	case a.stop != nil:
		p.deliver(a.stop, local(a.stop))
	case a.tear != nil:
		p.crash(a.tear)
	default:
		time.Sleep(a.stall)
	}
}

func (w *world) disarmAmbush() { w.locked(func() { w.process.ambush = nil }) }

func (p *process) ticked() {
	p.tell(p.world.ticked)
	p.pass(afterTick)
}

// meter is how the gate's progress is watched.
type meter struct{ *process }

func (m meter) Decided(rules.Outcome, time.Duration) { m.pass(afterRules) }
func (m meter) Committed(time.Duration)              { m.pass(afterCommit) }
func (m meter) Refused(wire.Code)                    {}
func (m meter) Halted(cause wire.Cause, _ time.Duration) {
	m.tell(func() { m.world.haltedBecause(cause) })
}
