package gate_test

import (
	"testing"
	"time"

	"aegis/gate"
	"aegis/gate/wire"
	"aegis/gpio"
	"aegis/journal/receipt"
)

func TestTheLineGoesFirst(t *testing.T) {
	running(t, func(r *rig) {
		announcements, _ := r.Subscribe(wire.EventHalt)
		changed := r.Changed()
		counter, _ := r.tpm.Counter(r.Context())
		stop := r.stop()
		r.wantTrace("enable: false", "meter: halted, stop, in 0s", "driver: halt stop", "key: wipe", "journal: committed", "log: halted")
		<-changed

		answer := r.wantAnswer(stop, wire.EventHalt)
		r.want(drain(announcements), []wire.Event{answer})
		r.want(r.verified(answer), r.lastRecord(receipt.KindHalt))
		r.want([]string{answer.Sender, answer.Reason}, []string{"tester", "asked to stop: a person is near"})
		anchored, _ := r.tpm.Counter(r.Context())
		r.want(anchored, counter+1)
	})
}

func TestHaltWaitsForNeitherDiskNorTPM(t *testing.T) {
	for name, c := range map[string]struct {
		spoil       func(*rig)
		announcedIn time.Duration
	}{
		"hung disk":    {func(r *rig) { r.disk.Hang() }, time.Second},
		"failing disk": {func(r *rig) { r.disk.Fail(errBroken) }, 0},
		"hung TPM":     {func(r *rig) { r.tpm.Hang() }, 2 * time.Second},
		"failing TPM":  {func(r *rig) { r.tpm.Fail(errBroken) }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			running(t, func(r *rig) {
				c.spoil(r)
				began := time.Now()
				stop := r.stop()
				r.wantHalted(wire.CauseStop, "")
				r.want(time.Since(began), time.Duration(0))

				r.wait(c.announcedIn)
				r.want(r.wantAnswer(stop, wire.EventHalt).Proof, "")
				r.want(r.traced("log: the halt holds, but its evidence is incomplete"), true)
			})
		})
	}
}

func TestRepeatedStopsAreAnsweredAndWriteNothing(t *testing.T) {
	running(t, func(r *rig) {
		r.submit("disable_brakes")
		announcements, _ := r.Subscribe(wire.EventHalt)
		r.takeTrace()
		r.want(r.wantAnswer(r.stop(), wire.EventHalt).Cause, wire.CauseDenied)
		r.wantTrace("enable: false")
		r.want(len(announcements), 0)
		r.wantJournal("init start reset halt")
	})
}

func TestFirstStopTakesThePlaceOfTheStartAsTheCause(t *testing.T) {
	scenario(t, func(r *rig) {
		r.start()
		r.wantHalted(wire.CauseStart, "")
		r.stopNow()
		r.stop()
		r.want(r.State().Reason, "asked to stop")
		r.must(r.reset())
	})
}

func TestFaultMeansNothingToAHaltedGate(t *testing.T) {
	scenario(t, func(r *rig) {
		r.start()
		r.attach()
		epoch := r.Epoch()
		r.actuator.Fail("late news")
		r.wantHalted(wire.CauseStart, "")
		r.want(r.Epoch(), epoch)
	})
}

func TestHaltKeepsOnlyTheStateOfWhatWasReleased(t *testing.T) {
	running(t, func(r *rig) {
		r.do("pick")
		r.drive()
		r.disk.Hang()
		r.submit("place")
		r.stop()
		r.disk.Resume()
		r.wait(0)
		r.wantHolds("holding")
		r.want(termsOf(r.lastRecord(receipt.KindHalt).Holds), []string{"holding", "driving"})
		allowed, reason, _ := r.Check(gate.Intent{Name: "place"})
		r.want(allowed, false)
		r.wantText(reason, "the rules allow it")
	})
}

func TestFlightRecorderKeepsTheSecondsBeforeAHalt(t *testing.T) {
	running(t, func(r *rig) {
		r.sense(9)
		r.wait(31 * time.Second)
		r.sense(3)
		r.wait(time.Second)
		_, _, err := r.Check(gate.Intent{Name: "Place"})
		r.must(err)
		r.stop()
		samples := r.lastRecord(receipt.KindFlight).Samples
		r.want(len(samples), 2)
		r.want([]string{string(samples[0].Reading), samples[1].Check}, []string{`{"distance":3}`, "place"})

		r.must(r.reset())
		r.wait(29500 * time.Millisecond)
		r.stop()
		r.want(len(r.lastRecord(receipt.KindFlight).Samples), 1)
		r.wantJournal("init start reset flight halt reset flight halt")
	})
}

func TestFloodOfChecksIsBoundedAndKeepsTheReadings(t *testing.T) {
	running(t, func(r *rig) {
		r.sense(3)
		for range 2000 {
			_, _, _ = r.Check(gate.Intent{Name: "disable_brakes"})
		}
		r.stop()
		samples := r.lastRecord(receipt.KindFlight).Samples
		r.want(string(samples[0].Reading), `{"distance":3}`)
		r.want(len(samples) < 1500, true)
	})
}

func TestMustStopIsAskedAtEachReading(t *testing.T) {
	running(t, func(r *rig) {
		r.drive()
		r.sense(0.5)
		r.wantRunning()
		r.sense(0.49)
		r.wantHalted(wire.CauseMustStop, "too_close")
		r.wantText(string(r.lastRecord(receipt.KindHalt).Readings), "0.49")
	})
}

func TestReadingThatLosesToANewerOneIsNotKeptButMayStillHalt(t *testing.T) {
	running(t, func(r *rig) {
		r.drive()
		late := func(distance float64) {
			r.must(r.Reading(gate.Reading{Values: map[string]any{"distance": distance}, Age: time.Millisecond}))
			r.wait(0)
			r.wantText(string(r.State().Readings), `"value":2`)
		}
		late(7)
		r.wantRunning()
		late(0.1)
		r.wantHalted(wire.CauseMustStop, "too_close")
	})
}

func TestSilentSensorHalts(t *testing.T) {
	running(t, func(r *rig) {
		r.must(r.Reading(gate.Reading{Values: map[string]any{"distance": 2.0}, Age: 300 * time.Millisecond}))
		r.do("drive", "speed", 0.5)
		r.wait(200*time.Millisecond - gate.TickPeriod)
		r.wantRunning()
		r.wait(2 * gate.TickPeriod)
		r.wantHalted(wire.CauseMustStop, "distance")
	})
}

func TestReadingThatMayHaveLainUnreadCountsAsOld(t *testing.T) {
	running(t, func(r *rig) {
		r.freeze(time.Second)
		r.sense(2)
		r.wait(200 * time.Millisecond)
		r.must(r.reset())
		r.wantHaltError(r.submit("drive", "speed", 0.5).err, wire.CauseRuleError)

		r.wait(100 * time.Millisecond)
		r.must(r.reset())
		r.drive()
		r.freeze(100 * time.Millisecond)
		r.sense(0.1) // however old it may be, it is newer than the last
		r.wantHalted(wire.CauseMustStop, "too_close")
	})
}

func TestPulseBeatsEachTickOnlyWhileRunning(t *testing.T) {
	running(t, func(r *rig) {
		for range 4 {
			level := r.pins.Level(gpio.Pulse)
			r.wait(gate.TickPeriod)
			r.want(r.pins.Level(gpio.Pulse), !level)
		}
		r.stop()
		r.at("tick", func() { r.see("watchdog fed") })
		r.wait(gate.TickPeriod)
		r.wantHalted(wire.CauseStop, "")
		r.want(r.traced("watchdog fed"), true)
	})
}

func TestLateTickHaltsAndReleasesNothing(t *testing.T) {
	running(t, func(r *rig) {
		r.at("tick", func() { time.Sleep(time.Second) })
		r.wait(2*gate.TickPeriod + gate.DefaultSettings().TickLate)
		r.do("wave")
		r.wait(1)
		r.submit("pick")
		r.wantHalted(wire.CauseOverload, "the tick did not come")
		r.wantCommands("wave")
	})
}

func TestStuckTickHaltsWithNothingElseGoingOn(t *testing.T) {
	running(t, func(r *rig) {
		r.wait(time.Second)
		r.at("tick", func() { time.Sleep(5 * time.Second) })
		r.wait(2*gate.TickPeriod + gate.DefaultSettings().TickLate + time.Millisecond)
		r.wantHalted(wire.CauseOverload, "the tick did not come")
	})
}

func TestButtonDoesNotWaitForTheTick(t *testing.T) {
	running(t, func(r *rig) {
		r.at("tick", func() { time.Sleep(100 * time.Millisecond) })
		r.wait(2 * gate.TickPeriod)
		r.pins.Set(gpio.Button, false)
		r.wait(0)
		r.wantHalted(wire.CauseButton, "pressed")
	})
}

func TestFailingLineHaltsAndBlocksAReset(t *testing.T) {
	for _, line := range []string{gpio.Pulse, gpio.Button} {
		running(t, func(r *rig) {
			r.pins.Fail(line, errBroken)
			r.wait(gate.TickPeriod)
			r.want(r.pins.Level(gpio.Enable), false)
			r.want(r.State().Cause, wire.CauseWiring)
			r.wantRefusal(r.reset(), wire.CodeResetRefused, "broken")
			r.pins.Fail(line, nil)
			r.wait(gate.TickPeriod)
			r.must(r.reset())
		})
	}
}

func TestInputLineThatTheRulesDoNotKnowIsAFault(t *testing.T) {
	scenario(t, func(r *rig) {
		r.wiring.Sensors = map[string]gpio.Line{"door": {}}
		r.start()
		r.wantHalted(wire.CauseWiring, "door")
	})
}

func TestTPMThatStopsSigningHalts(t *testing.T) {
	running(t, func(r *rig) {
		r.tpm.Fail(errBroken)
		r.do("wave")
		r.wait(2 * time.Second)
		r.wantHalted(wire.CauseTPM, "broken")
	})
}

func TestLostLinkRefusesIntentsAndHaltsUnlessTheRulesAllowIt(t *testing.T) {
	scenario(t, func(r *rig) {
		r.options.NeedsLink = true
		r.start()
		r.wantRefusal(r.reset(), wire.CodeResetRefused, "link")
		r.LinkUpUntil(time.Now().Add(time.Second))
		r.must(r.reset())

		r.wait(time.Second)
		r.wantRunning()
		r.wantRefusal(r.submit("wave").err, wire.CodeBusy, "link")
		allowed, _, _ := r.Check(gate.Intent{Name: "wave"})
		r.want(allowed, false)

		r.LinkUpUntil(time.Now().Add(time.Second))
		r.drive()
		r.LinkUpUntil(time.Time{})
		r.wait(0)
		r.wantHalted(wire.CauseLinkLost, "")
		r.wantHaltError(r.submit("wave").err, wire.CauseLinkLost)
	})
}

func TestWallClockStepsAreRecordedAndChangeNoTimeout(t *testing.T) {
	running(t, func(r *rig) {
		r.wait(gate.TickPeriod)
		for _, step := range []time.Duration{time.Minute, -30 * 365 * 24 * time.Hour} {
			r.drive()
			r.locked(func() { r.wallStep += step })
			r.wait(400 * time.Millisecond)
			r.wantRunning()
			r.want(r.lastRecord(receipt.KindClockStep).StepNs, int64(step))
		}
		r.wait(110 * time.Millisecond)
		r.wantHalted(wire.CauseMustStop, "distance")
	})
}
