package sim

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"testing/synctest"
	"time"

	"aegis/gate"
	"aegis/journal"
	"aegis/journal/journaltest"
	"aegis/journal/receipt"
	"aegis/tpm/tpmtest"
)

// world is a robot's board, and all that is around it. Only the goroutine that
// takes the steps draws random numbers.
type world struct {
	*oracle
	fixture
	random   *rand.Rand
	steps    []step
	settings gate.Settings
	identity receipt.Identity
	tpm      *tpmtest.Fake
	disk     *journaltest.Disk
	broker   *broker
	healthy  struct{ disk, tpm time.Duration } // the time of one operation

	process     *process // the newest, which may be dead
	requests    int
	wallOffset  atomic.Int64
	buttonDown  atomic.Bool
	faultsUntil time.Time
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// check is for setting the scene, where no fault has been injected.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func newWorld(f fixture, seed uint64) *world {
	w := &world{random: rand.New(rand.NewPCG(seed, 0)), fixture: f, tpm: tpmtest.NewFake(), disk: journaltest.NewDisk()}
	w.settings = gate.DefaultSettings()
	w.settings.RingCapacity = oneOf(w, 1, 2, 3, 8, 32)
	w.settings.BatchSize = oneOf(w, 1, 2, 128)
	w.settings.BatchWait = oneOf(w, 0, 0, w.upTo(20*time.Millisecond))
	w.settings.HaltWhenFull = w.oneIn(4)
	w.settings.NeedsLink, w.settings.NeedsDriver = true, true
	w.identity = receipt.NewIdentity("sim", w.tpm.ReceiptKey(), w.tpm.TPMKey())
	w.oracle = newOracle(w.settings, must(receipt.NewVerifier(w.identity)))
	w.signsReceipts = w.oneIn(16)
	w.broker = &broker{world: w}
	w.steps = w.chooseSteps()
	w.note("settings %+v", w.settings)

	j := must(journal.Create(context.Background(), journal.Options{Identity: w.identity, Signer: w.tpm, Storage: w.disk.Storage()}))
	check(gate.Initialize(gate.Options{Journal: j, Rules: w.rules, Clocks: gate.Clocks{Wall: time.Now, Booted: time.Now()}}))
	check(j.Close())
	w.chooseSpeeds()
	return w
}

// live is one whole run: the steps, a return to health, and the audit.
func (w *world) live() {
	steps := 40
	if w.oneIn(32) {
		steps = 600 // enough for the journal to drain its write-ahead file
	}
	for ; steps > 0 && w.sound(); steps-- {
		w.take(w.nextStep())
	}
	if w.sound() {
		w.mendAll()
	}
	w.process.crash(nil)
	w.process.reap()
	time.Sleep(time.Minute) // whatever has not ended by then has leaked, and synctest says so
	if w.sound() {
		w.audit()
	}
}

// take does one step, lets some time pass, and compares the gate with the oracle before and after that.
func (w *world) take(do func(*world)) {
	if w.process == nil || w.process.ended() {
		w.boot(w.oneIn(2))
	} else {
		do(w)
	}
	w.settle()
	if pause := oneOf(w, 0, time.Millisecond, time.Millisecond, 20*time.Millisecond, 20*time.Millisecond, 300*time.Millisecond); pause > 0 {
		w.wait(w.upTo(pause))
	}
}

func (w *world) wait(d time.Duration) {
	time.Sleep(d)
	w.settle()
}

func (w *world) settle() {
	synctest.Wait()
	if p := w.process; p != nil && !p.ended() {
		status, unsealed := p.agent.State(), w.tpm.Unsealed()
		p.tell(func() { w.atRest(status, unsealed) })
	}
}

// mendAll shows that no fault is for ever: once all is mended, a reset lets an intent through.
func (w *world) mendAll() {
	w.note("recovery")
	w.disarmAmbush()
	w.wait(max(time.Until(w.faultsUntil), 0) + w.upTo(time.Millisecond))
	for patience := 100; patience > 0 && w.sound(); patience-- {
		switch p := w.process; {
		case p == nil || p.ended():
			w.boot(false)
		case w.isRunning() && w.tryToWave():
			w.shutDown()
			<-p.exited
			return
		default:
			p.driver.behave()
			w.reset()
		}
		w.wait(50*time.Millisecond + w.upTo(200*time.Millisecond))
	}
	w.locked(func() { w.fail("with every fault mended, the gate never ran again") })
}

func (w *world) tryToWave() (released bool) {
	r := w.newIntent(wave)
	w.deliver(r, local(r))
	w.wait(w.settings.BatchWait + 3*w.healthy.disk + w.upTo(time.Millisecond))
	w.locked(func() { released = r.released })
	return released && w.isRunning()
}

func (w *world) oneIn(n int) bool { return w.random.IntN(n) == 0 }

// upTo is a duration to the nanosecond, so that no two timers fall together and leave their order to chance.
func (w *world) upTo(d time.Duration) time.Duration {
	return 1 + time.Duration(w.random.Int64N(int64(d)))
}

func oneOf[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }
