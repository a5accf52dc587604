package gate

import (
	"context"
	"errors"
	"strings"
	"time"

	"aegis/gate/wire"
	"aegis/journal/receipt"
	"aegis/rules"
)

// Reset is a person's word that the robot may run again.
type Reset struct {
	Origin
	Reason string
	// Forget, if set, names the rule state to clear first. An empty name clears all.
	Forget *string
}

// The senders that records name for resets that no message asked for.
const (
	senderArm    = "--arm"
	senderButton = "reset button"
)

// longestResetLag is how long a reset may have lain unread, as long as a nonce is good.
const longestResetLag = 2 * time.Second

var (
	errResetBusy   = wire.Errorf(wire.CodeBusy, "another reset is under way")
	errResetLate   = wire.Errorf(wire.CodeStale, "the gate was not running for a while, so this reset may be old; send it again")
	errResetBeaten = resetRefused("a stop came while the reset was under way")
)

func resetRefused(reason string) error { return wire.Errorf(wire.CodeResetRefused, "%s", reason) }

// Reset lets a halted gate run. It moves nothing, and no intent made before it
// counts after it. The error is a *wire.Error that says what stands in the way.
func (a *Agent) Reset(r Reset) error {
	a.date(&r.Origin)
	select {
	case a.resetting <- struct{}{}:
	default:
		return a.refuse(r.Origin, errResetBusy)
	}
	err := a.reset(&r)
	<-a.resetting
	if err != nil {
		return a.refuse(r.Origin, err)
	}
	r.reply(wire.Event{Type: wire.EventArmed, ID: r.ID})
	return nil
}

func (a *Agent) reset(r *Reset) error {
	lag := a.lag()
	if lag > longestResetLag {
		return errResetLate
	}
	ctx, cancel := context.WithTimeout(context.Background(), ResetDeadline)
	defer cancel()
	a.latch.Lock()
	stale, running, last := r.Epoch != a.kernel.Epoch(), a.kernel.Running(), a.halt
	// What lay unread together may be read in any order, so a stop that was heard first may have been sent last.
	mayPredateHalt := a.clock.now()-lag < a.epochBegan
	inspected, epochOver := a.inspected, a.epochOver
	a.latch.Unlock()
	switch {
	case stale:
		return errStale
	case running && r.Forget != nil:
		return resetRefused("the gate is running; stop it before clearing its state")
	case running:
		return nil
	case mayPredateHalt:
		return errResetLate
	}

	// What the inputs said before the halt is no guide: the button that caused it may still be down.
	select {
	case <-inspected:
	case <-epochOver:
		return errResetBeaten
	case <-a.quit:
		return resetRefused(shuttingDown)
	case <-ctx.Done():
		return resetRefused(tickIsLate)
	}
	select {
	case <-last.settled:
	case <-ctx.Done():
		return resetRefused("the last halt is still being recorded; the disk or the TPM is not answering")
	}
	if err := a.beginArming(r); err != nil {
		return err
	}
	obstacle := a.prepareToArm(ctx, r)
	if err := a.arm(r.Epoch, obstacle); err != nil {
		a.opts.Keys.Wipe()
		if h, halted := errors.AsType[*halt](err); halted {
			return resetRefused(h.reason())
		}
		return err
	}
	a.subscribers.publish(wire.Event{Type: wire.EventArmed, ID: r.ID, Sender: r.Sender})
	a.opts.Log.Info("running", "reset_by", r.Sender)
	return nil
}

// beginArming refuses a reset that cannot succeed, before it costs the TPM or the
// journal anything. From here on, whatever ends the reset is recorded as a halt.
func (a *Agent) beginArming(r *Reset) error {
	world := a.releasedWorld()
	var err error
	if world.State, _, err = a.forget(world.State, r); err != nil {
		return err
	}
	if blockers := a.blockers(world); len(blockers) > 0 {
		return resetRefused(strings.Join(reasons(blockers), "; "))
	}
	a.latch.Lock()
	defer a.latch.Unlock()
	if r.Epoch != a.kernel.Epoch() {
		return errResetBeaten
	}
	a.arming = true
	return nil
}

// prepareToArm unseals the key and syncs the reset's record. It returns what stood in the way, if anything.
func (a *Agent) prepareToArm(ctx context.Context, r *Reset) *halt {
	if err := a.opts.Keys.Unseal(ctx); err != nil {
		return a.newHalt(wire.CauseTPM, "the TPM did not unseal the receipt key: "+err.Error())
	}
	noted := a.noteReset(r)
	if noted == nil {
		return nil // beaten, as arm will find
	}
	deadline, _ := ctx.Deadline()
	if err := noted.wait(time.Until(deadline)); err != nil {
		return a.journalHalt(err)
	}
	// Waiting took time, so look again: here at the rules, and in arm at the rest.
	if world := a.releasedWorld(); a.rules.MustStop(world) {
		return a.mustStopHalt(world)
	}
	if ctx.Err() != nil {
		return a.newHalt(wire.CauseOverload, "the reset took more than "+ResetDeadline.String())
	}
	return nil
}

// noteReset clears the state that the reset names, together with queueing the record that says so.
func (a *Agent) noteReset(r *Reset) *note {
	a.deciding.Lock()
	defer a.deciding.Unlock()
	record := a.clock.record(receipt.KindReset, a.clock.moment())
	record.Sender, record.ID, record.Reason = r.Sender, r.ID, wire.Clip(r.Reason, wire.MaxReasonBytes)
	state, forgot, _ := a.forget(a.releasedWorld().State, r) // an error now only means that the state has ended by itself
	record.Forgot = forgot

	a.latch.Lock()
	defer a.latch.Unlock()
	if r.Epoch != a.kernel.Epoch() {
		return nil
	}
	a.planned, a.released = state, state
	return a.noteLocked(record)
}

func (a *Agent) forget(state rules.State, r *Reset) (next rules.State, forgot []string, err error) {
	if r.Forget == nil {
		return state, nil, nil
	}
	if next, forgot, err = a.rules.Forget(state, *r.Forget); err != nil {
		return state, nil, resetRefused(err.Error())
	}
	return next, forgot, nil
}

// arm raises the line, unless there is an obstacle or the epoch has moved. The error is a *wire.Error, or the *halt in force.
func (a *Agent) arm(epoch uint64, obstacle *halt) error {
	a.latch.Lock()
	defer a.latch.Unlock()
	if blockers := a.blockersLocked(); obstacle == nil && len(blockers) > 0 {
		obstacle = a.newHalt(blockers[0].Cause, blockers[0].Reason)
	}
	if obstacle != nil {
		a.faultLocked(obstacle) // unless another halt came first
	}
	if obstacle != nil || !a.kernel.Reset(epoch) {
		if a.halt.cause == wire.CauseStop || a.closing {
			return errResetBeaten
		}
		return a.halt
	}
	a.progress.armed = a.kernel.NextID()
	a.halt, a.arming = nil, false
	a.announceEpochLocked()
	if err := a.opts.Circuit.Energize(); err != nil {
		a.haltLocked(a.newHalt(wire.CauseWiring, "the enable line cannot be driven: "+err.Error()))
	} else if a.driver != nil {
		a.driver.writeLocked((&wire.Event{Type: wire.EventArmed}).AppendLine(nil))
	}
	if a.halt != nil {
		return a.halt
	}
	return nil
}

func (a *Agent) resetByButton(epoch uint64) {
	if err := a.Reset(Reset{Origin: Origin{Sender: senderButton, Epoch: epoch}}); err != nil {
		a.opts.Log.Warn("the reset button did not reset the gate", "error", err)
	}
}

// linkGrace is how long Ready waits for the broker on behalf of Options.Arm.
const linkGrace = 3 * time.Second

// armWhenClear is Options.Arm: a reset, asked for in the given epoch, that waits until nothing blocks it.
func (a *Agent) armWhenClear(epoch uint64, ready func()) {
	defer ready()
	began, told := a.clock.now(), false
	for a.Epoch() == epoch {
		blockers := a.blockers(a.releasedWorld())
		onlyLink := len(blockers) == 1 && blockers[0].Cause == wire.CauseLinkLost
		switch {
		case len(blockers) == 0:
			_ = a.Reset(Reset{Origin: Origin{Sender: senderArm, Epoch: epoch}}) // a failure halts, or is tried again
		case !told && (!onlyLink || a.clock.now()-began > linkGrace):
			a.opts.Log.Info("--arm is waiting", "for", strings.Join(reasons(blockers), "; "))
			told = true
			ready()
		}
		if a.Epoch() == epoch {
			time.Sleep(TickPeriod)
		}
	}
}
