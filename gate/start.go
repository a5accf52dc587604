package gate

import (
	"errors"
	"fmt"
	"sync"

	"github.com/go-json-experiment/json"

	"aegis/gate/wire"
	"aegis/journal"
	"aegis/journal/receipt"
	"aegis/kernel"
)

// crashGap is more ids than a run can have given out without journaling them. A start after a crash skips that many.
const crashGap = 4 * kernel.MaxCapacity

// Start runs a gate. It starts halted, with its start on record. If the journal
// fails, the gate stays up to say so; the error is for options that cannot work.
func Start(opts Options) (*Agent, error) {
	a, last, err := resume(opts)
	if err != nil {
		return nil, err
	}
	a.opts.Keys.Wipe()
	a.close = sync.OnceValue(a.shutDown)
	a.resetting <- struct{}{} // the reset button does not count until the start is on record
	// From here on a stop, such as the button, cancels Options.Arm.
	epoch := a.Epoch()
	began := a.clock.now()
	a.lastTick = began
	a.tick()

	var journalFaults <-chan error
	if a.opts.Journal != nil {
		journalFaults = a.opts.Journal.Faults()
		go a.newWorker().run()
	}
	a.watchers.Go(a.keepTicking)
	a.watchers.Go(func() { a.hearFaults(journalFaults) })
	err = a.recordStart()

	a.latch.Lock()
	// No transport has been read meanwhile, so to them this was a gap like any other.
	a.tickGaps[0] = max(a.tickGaps[0], a.clock.now()-began)
	if err != nil && a.halt.routine {
		a.halt = a.journalHalt(err)
		close(a.halt.settled)
	}
	a.arming = opts.Arm && last.MayArm && err == nil && epoch == a.kernel.Epoch()
	arming, halt := a.arming, a.halt
	a.latch.Unlock()
	<-a.resetting

	if err != nil {
		a.opts.Log.Error("the start is not on record", "error", err)
	}
	ready := sync.OnceFunc(func() { close(a.ready) })
	if arming {
		go a.armWhenClear(epoch, ready)
	} else {
		a.opts.Log.Warn("halted until `aegis reset`", "cause", halt.cause, "reason", halt.reason())
		ready()
	}
	return a, nil
}

// resume builds an Agent, with nothing running, from what the journal remembers of the last run.
func resume(opts Options) (a *Agent, last memo, err error) {
	if opts.Rules == nil || opts.Journal == nil && opts.Damage == nil {
		return nil, last, errors.New("a gate needs rules and a journal")
	}
	opts.fillDefaults()
	a = newAgent(opts)

	var resumed journal.Resume
	if opts.Journal != nil {
		resumed = opts.Journal.Resumed()
	}
	if resumed.Memo != nil {
		if err := json.Unmarshal(resumed.Memo, &last); err != nil {
			return nil, last, fmt.Errorf("the journal's resume point cannot be read; was it written by a newer Aegis? %w", err)
		}
	}
	nextID := resumed.LastID + 1
	crashed := resumed.LastID != 0 && (!last.Exited || resumed.SetAside != "")
	if crashed {
		nextID += crashGap + uint64(resumed.SetAsideRecords)
		last.MayArm = false
	}
	if !a.kernel.Init(opts.RingCapacity, nextID) {
		return nil, last, fmt.Errorf("the ring's capacity is %d; it must be from 1 to %d", opts.RingCapacity, kernel.MaxCapacity)
	}
	a.slots = make([]slot, opts.RingCapacity)
	a.progress = progress{started: nextID, settled: nextID, released: wire.CommandName{MsgID: last.Released}}
	if a.released, err = a.rules.Restore(last.Holds); err != nil {
		return nil, last, fmt.Errorf("the rules cannot take up the stored state: %w", err)
	}
	// A start is a halt event. If the rules fail on it, the gate still comes up, for a person to clear the state.
	if _, err := a.applyHaltEvent(); err != nil {
		last.MayArm = false
	}

	switch {
	case crashed:
		a.noteCrash(&last, resumed)
	case last.Cause != "":
		a.progress.halted = wire.HaltError{Cause: last.Cause, Reason: last.Reason}
		a.halt = a.newHalt(last.Cause, last.Reason)
	default:
		a.halt = a.newHalt(wire.CauseStart, "the gate starts halted")
		a.halt.routine = true
	}
	close(a.halt.settled)
	return a, last, nil
}

func (a *Agent) noteCrash(last *memo, resumed journal.Resume) {
	reason := "the last run ended without a shutdown: a crash, a kill or a power cut"
	if resumed.Memo == nil {
		reason = "the journal was recovered, and the rules' state is lost: check what the robot holds and where it is before a reset"
	}
	if last.Cause != "" && last.Cause != wire.CauseUncleanStop {
		reason += fmt.Sprintf(". It was already halted (%s): %s", last.Cause, last.Reason)
	}
	a.halt = a.newHalt(wire.CauseUncleanStop, reason)
	record := a.clock.record(receipt.KindUncleanStop, a.halt.at)
	record.Cause, record.Reason = string(a.halt.cause), a.halt.reason()
	record.MaybeReleased, record.SetAside = last.Unsettled, resumed.SetAside
	a.noteLocked(record)
}

// recordStart durably uses up the last run's mark, so that it can arm the gate only once.
func (a *Agent) recordStart() error {
	if a.opts.Journal == nil {
		return a.opts.Damage
	}
	record := a.clock.record(receipt.KindStart, a.clock.moment())
	record.Version, record.RulesHash, record.Rules = a.opts.Version, a.rules.Hash(), a.rules.Source()
	_, record.Holds = a.rules.Evidence(a.releasedWorld())
	a.latch.Lock()
	noted := a.noteLocked(record)
	a.latch.Unlock()
	if err := noted.wait(patience); err != nil {
		return err
	}
	return a.anchor()
}
