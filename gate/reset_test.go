package gate_test

import (
	"testing"
	"time"

	"aegis/gate"
	"aegis/gate/wire"
	"aegis/gpio"
	"aegis/journal/receipt"
)

func TestResetUnsealsAndSyncsBeforeTheLineRises(t *testing.T) {
	running(t, func(r *rig) {
		r.stop()
		r.takeTrace()
		events, _ := r.Subscribe(wire.EventArmed)
		from, changed := r.origin(), r.Changed()
		r.must(r.Reset(gate.Reset{Origin: from, Reason: "the area is clear"}))
		r.wantTrace("key: unseal", "journal: committed", "enable: true", "driver: armed", "log: running reset_by=tester")
		<-changed

		r.wantAnswer(from.ID, wire.EventArmed)
		r.want(drain(events), []wire.Event{{Type: wire.EventArmed, ID: from.ID, Sender: "tester"}})
		record := r.lastRecord(receipt.KindReset)
		r.want([]string{record.Sender, record.ID, record.Reason}, []string{"tester", from.ID, "the area is clear"})
		r.wantCommands()
	})
}

func TestResetOfARunningGateChangesNothing(t *testing.T) {
	running(t, func(r *rig) {
		r.must(r.reset())
		r.wantTrace()
		r.wantRefusal(r.Reset(gate.Reset{Forget: new("")}), wire.CodeResetRefused, "stop it before")
	})
}

func TestResetFromBeforeTheLastStopIsStale(t *testing.T) {
	running(t, func(r *rig) {
		r.stop()
		asked := r.Epoch()
		r.stop()
		r.wantRefusal(r.Reset(gate.Reset{Origin: gate.Origin{Epoch: asked}}), wire.CodeStale, "")
		r.wantHalted(wire.CauseStop, "")
	})
}

func TestStopBeatsAResetAtEveryStage(t *testing.T) {
	for stage, c := range map[string]struct {
		arrange func(*rig)
		journal string
	}{
		"waiting for the last halt": {func(r *rig) { r.tpm.Delay(time.Second); r.stop(); r.at("tick", func() { r.at("tick", r.stopNow) }) }, "halt"},
		"unsealing":                 {func(r *rig) { r.stop(); r.at("unsealed", r.stopNow) }, "halt halt"},
		"waiting for the TPM":       {func(r *rig) { r.stop(); r.tpm.Delay(time.Second); time.AfterFunc(time.Second/2, r.stopNow) }, "halt halt"},
		"syncing its record":        {func(r *rig) { r.stop(); r.at("committed", r.stopNow) }, "halt reset halt"},
	} {
		t.Run(stage, func(t *testing.T) {
			running(t, func(r *rig) {
				c.arrange(r)
				r.wantRefusal(r.reset(), wire.CodeResetRefused, "a stop came")
				r.wantHalted(wire.CauseStop, "")
				r.wait(time.Minute)
				r.want(r.traced("enable: true"), false)
				r.wantJournal("init start reset " + c.journal)
			})
		})
	}
}

func TestStopThatComesJustBeforeTheUnsealLeavesNoKey(t *testing.T) {
	running(t, func(r *rig) {
		r.stop()
		r.at("unsealed", func() {
			r.stopNow()
			time.Sleep(time.Millisecond)
			r.must(r.tpm.Unseal(r.Context()))
		})
		r.wantRefusal(r.reset(), wire.CodeResetRefused, "a stop came")
		r.wantHalted(wire.CauseStop, "")
	})
}

func TestStopEndsAResetThatWaitsForTheTick(t *testing.T) {
	running(t, func(r *rig) {
		r.at("tick", func() { time.Sleep(2 * gate.ResetDeadline) })
		r.wait(gate.TickPeriod)
		r.stop()
		beaten := r.beginReset()
		r.stop()
		r.wantRefusal(beaten(), wire.CodeResetRefused, "a stop came")
		r.wantRefusal(r.reset(), wire.CodeResetRefused, "tick is late")
	})
}

func TestOneResetAtATime(t *testing.T) {
	running(t, func(r *rig) {
		r.stop()
		r.tpm.Delay(200 * time.Millisecond)
		first := r.beginReset()
		r.wantRefusal(r.reset(), wire.CodeBusy, "another reset")
		r.must(first())
		r.wantRunning()
	})
}

func TestResetGivesUpAfterFiveSeconds(t *testing.T) {
	for reason, spoil := range map[string]func(*rig){
		"did not unseal":       func(r *rig) { r.stop(); r.tpm.Hang() },
		"did not sync":         func(r *rig) { r.stop(); r.disk.Hang() },
		"still being recorded": func(r *rig) { r.tpm.Delay(1900 * time.Millisecond); r.stop() },
	} {
		running(t, func(r *rig) {
			spoil(r)
			began := time.Now()
			r.wantRefusal(r.reset(), wire.CodeResetRefused, reason)
			r.want(time.Since(began), gate.ResetDeadline)
			r.tpm.Heal()
			r.disk.Resume()
			r.wait(time.Minute)
			r.want(r.traced("enable: true"), false)
		})
	}
}

func TestResetThatFailsIsRecordedAsAHalt(t *testing.T) {
	running(t, func(r *rig) {
		r.stop()
		r.tpm.Fail(errBroken)
		r.wantRefusal(r.reset(), wire.CodeResetRefused, "broken")
		r.wantHalted(wire.CauseTPM, "did not unseal")
		r.wantJournal("init start reset halt halt")
	})
}

func TestBlockedResetCostsTheTPMAndTheJournalNothing(t *testing.T) {
	scenario(t, func(r *rig) {
		r.options.NeedsDriver = true
		r.start()
		r.takeTrace()
		r.wantRefusal(r.reset(), wire.CodeResetRefused, "no driver")
		r.wantTrace("meter: refused reset_refused")
		r.want(len(r.State().ResetBlockers), 1)
	})
}

func TestResetLooksAgainAfterItHasWaited(t *testing.T) {
	running(t, func(r *rig) {
		r.actuator.Done(r.do("pour", "by", 1).msgID)
		r.do("pick")
		r.stop()
		r.wait(time.Minute - 100*time.Millisecond)
		r.tpm.Delay(200 * time.Millisecond)
		r.wantRefusal(r.reset(), wire.CodeResetRefused, "held_too_long")
		r.wantHalted(wire.CauseMustStop, "held_too_long")
		r.want(r.traced("enable: true"), false)
	})
}

func TestFaultDuringAResetEndsIt(t *testing.T) {
	for _, fault := range []func(*rig){
		func(r *rig) { r.actuator.Detach() },
		func(r *rig) { r.actuator.Fail("the motor stalled") },
	} {
		scenario(t, func(r *rig) {
			r.options.NeedsDriver = true
			r.run()
			r.stop()
			r.at("committed", func() { fault(r) })
			r.wantRefusal(r.reset(), wire.CodeResetRefused, "")
			r.wantHalted(wire.CauseActuator, "")
			r.want(r.traced("enable: true"), false)
		})
	}
}

func TestEnableThatWillNotRiseEndsTheReset(t *testing.T) {
	running(t, func(r *rig) {
		r.stop()
		r.at("committed", func() { r.pins.Fail(gpio.Enable, errBroken) })
		r.wantRefusal(r.reset(), wire.CodeResetRefused, "enable line cannot be driven")
		r.wantHalted(wire.CauseWiring, "broken")
		r.want(r.traced("driver: armed"), false)
	})
}

func TestButtonBlocksAResetFromTheInstantItIsPressed(t *testing.T) {
	running(t, func(r *rig) {
		r.pins.Set(gpio.Button, false)
		r.wait(0)
		r.wantRefusal(r.reset(), wire.CodeResetRefused, "button")
		r.want(r.traced("enable: true"), false)

		r.pins.Set(gpio.Button, true)
		r.wait(time.Minute)
		r.wantHalted(wire.CauseButton, "")
		r.must(r.reset())
	})
}

func TestResetButtonActsOnRelease(t *testing.T) {
	scenario(t, func(r *rig) {
		r.wiring.Reset, r.options.NeedsDriver = &gpio.Line{}, true
		r.start()
		press := func() {
			r.pins.Set(gpio.Reset, true)
			r.wait(100 * time.Millisecond)
			r.wantHalted(wire.CauseStart, "")
			r.pins.Set(gpio.Reset, false)
			r.wait(100 * time.Millisecond)
		}
		press()
		r.want(r.traced("log: the reset button did not reset the gate"), true)
		r.attach()
		r.takeTrace()
		press()
		r.wantRunning()
		r.want(r.traced("log: the reset button did not"), false)
		r.want(r.lastRecord(receipt.KindReset).Sender, "reset button")
	})
}

func TestStopWhileTheResetButtonIsHeldBeatsIt(t *testing.T) {
	scenario(t, func(r *rig) {
		r.wiring.Reset = &gpio.Line{}
		r.start()
		r.pins.Set(gpio.Reset, true)
		r.wait(100 * time.Millisecond)
		r.stop()
		r.wait(100 * time.Millisecond)
		r.pins.Set(gpio.Reset, false)
		r.wait(time.Second)
		r.wantHalted(wire.CauseStop, "")
	})
}

func TestResetThatMayHaveLainUnreadIsStale(t *testing.T) {
	running(t, func(r *rig) {
		r.stop()
		r.wait(time.Second)
		r.freeze(2*time.Second + 1)
		r.wantRefusal(r.reset(), wire.CodeStale, "may be old")
		r.wait(time.Second)
		r.freeze(2 * time.Second)
		r.must(r.reset())
	})
}

func TestStopBeatsAResetThatMayHaveLainUnreadBesideIt(t *testing.T) {
	running(t, func(r *rig) {
		r.stop()
		r.freeze(200 * time.Millisecond)
		r.stop()
		r.wantRefusal(r.reset(), wire.CodeStale, "may be old")
		r.wantHalted(wire.CauseStop, "")
		r.wait(200 * time.Millisecond)
		r.must(r.reset())
	})
}

func TestStopBeatsAResetThatWaitedBesideItThroughASlowStart(t *testing.T) {
	scenario(t, func(r *rig) {
		r.at("start", func() { r.disk.SetDelay(200 * time.Millisecond) })
		r.start()
		r.stop()
		r.wantRefusal(r.reset(), wire.CodeStale, "may be old")
		r.wait(200 * time.Millisecond)
		r.must(r.reset())
	})
}

func TestResetNamesTheFaultThatEndedIt(t *testing.T) {
	running(t, func(r *rig) {
		r.stop()
		r.at("unsealed", func() { r.actuator.Fail("the motor stalled") })
		r.wantRefusal(r.reset(), wire.CodeResetRefused, "the motor stalled")
	})
}

func TestResetForgetsOnlyWhatItNames(t *testing.T) {
	running(t, func(r *rig) {
		r.actuator.Done(r.do("pour", "by", 1).msgID)
		r.do("pick")
		r.wait(time.Minute + time.Second)
		r.wantHalted(wire.CauseMustStop, "held_too_long")
		r.wantRefusal(r.reset(), wire.CodeResetRefused, "held_too_long")
		r.wantRefusal(r.Reset(gate.Reset{Forget: new("juggling")}), wire.CodeResetRefused, "juggling")

		r.must(r.Reset(gate.Reset{Forget: new("holding")}))
		r.wantHolds("poured")
		r.want(r.lastRecord(receipt.KindReset).Forgot, []string{"holding"})
		r.must(r.submit("pick").err)
	})
}

func TestBatchThatTheWipedKeyCannotSignDoesNotEndAReset(t *testing.T) {
	running(t, func(r *rig) {
		r.do("wave")
		r.disk.Hang()
		r.wait(1500 * time.Millisecond) // a checkpoint is stuck on the disk, and the next batch waits behind it
		r.submit("wave")
		r.stop()
		r.tpm.Delay(200 * time.Millisecond)
		reset := r.beginReset()
		r.wait(time.Second) // the halt gives up on its record, and the reset begins to unseal
		r.disk.Resume()
		r.must(reset())
		r.wantCommands("wave")
	})
}
