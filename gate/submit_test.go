package gate_test

import (
	"encoding/hex"
	"math"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/sha3"

	"aegis/gate"
	"aegis/gate/wire"
	"aegis/journal/receipt"
)

func TestAllowedIntentIsRecordedThenReleasedThenSigned(t *testing.T) {
	running(t, func(r *rig) {
		events, _ := r.Subscribe(wire.EventCommand, wire.EventSigned)
		r.sense(2)
		r.disk.SetDelay(30 * time.Millisecond)
		intent := r.submit(" Drive ", "speed", 0.5)
		r.wantTrace("meter: decided, allowed true, in 0s")
		r.wantNoAnswer(intent.id)

		r.wait(30 * time.Millisecond)
		r.wantTrace("journal: committed in 30ms", "driver: command drive")
		signed := r.wantAnswer(intent.id, wire.EventSigned)
		record := r.verified(signed)
		r.want(record, r.lastRecord(receipt.KindIntent))

		tag := sha3.NewLegacyKeccak256()
		tag.Write([]byte(`drive{"speed":0.5}`))
		r.want([]any{record.MsgID, record.Sender, record.HashTag, signed.Raw}, []any{intent.msgID, "tester", hex.EncodeToString(tag.Sum(nil)), " Drive "})
		r.wantText(string(record.Readings), `"distance"`)
		r.want(r.commands[0].ExpiresNs, record.MonoNs+int64(30*time.Millisecond+gate.DefaultSettings().AckTimeout))
		r.want(signed.ExpiresNs, int64(0))
		r.want(r.State().LastReleased, wire.CommandName{Sender: "tester", ID: intent.id, MsgID: intent.msgID})

		published := drain(events)
		r.want(len(published), 2)
		r.want([]any{published[0].Type, published[0].MsgID, published[1]}, []any{wire.EventCommand, intent.msgID, signed})
	})
}

func TestEveryKindOfNoHalts(t *testing.T) {
	for name, c := range map[string]struct {
		intent string
		args   []any
		cause  wire.Cause
	}{
		"unknown action":         {"disable_brakes", nil, wire.CauseDenied},
		"name that is no name":   {"wave; halt", nil, wire.CauseDenied},
		"too fast in reverse":    {"drive", []any{"speed", -5.0}, wire.CauseDenied},
		"NaN":                    {"drive", []any{"speed", math.NaN()}, wire.CauseDenied},
		"no JSON value":          {"drive", []any{"speed", make(chan int)}, wire.CauseDenied},
		"null":                   {"drive", []any{"speed", nil}, wire.CauseDenied},
		"missing argument":       {"drive", nil, wire.CauseDenied},
		"extra argument":         {"wave", []any{"hard", true}, wire.CauseDenied},
		"wrong state":            {"place", nil, wire.CauseDenied},
		"error in a rule":        {"divide", []any{"by", 0}, wire.CauseRuleError},
		"no reading to judge by": {"drive", []any{"speed", 0.5}, wire.CauseRuleError},
	} {
		t.Run(name, func(t *testing.T) {
			running(t, func(r *rig) {
				denied := r.submit(c.intent, c.args...)
				r.want(denied.msgID, uint64(0))
				r.wantHaltError(denied.err, c.cause)
				r.wantHalted(c.cause, "")
				r.want(r.verified(r.wantAnswer(denied.id, wire.EventHalt)).Cause, string(c.cause))
				r.want(r.traced("meter: decided, allowed false, in 0s"), true)
				r.wantCommands()
			})
		})
	}
}

func TestDenialRecordsWhatWasAskedAndWhatTheRulesSaw(t *testing.T) {
	running(t, func(r *rig) {
		r.sense(2)
		r.disk.Hang()
		r.submit("pick")
		denied := r.submit("Drive", "speed", 5.0, "a", 1, "b", 2, "c", 3, "d", 4, "e", 5, "f", 6, "g", 7, "h", 8)
		r.disk.Resume()
		r.wait(0)

		record := r.lastRecord(receipt.KindHalt)
		r.want([]string{record.Sender, record.ID, record.Intent}, []string{"tester", denied.id, "drive"})
		r.want(string(record.Args), `{"a":1,"b":2,"c":3,"d":4,"e":5,"f":6,"g":7,"h":8,"speed":5}`)
		r.want(termsOf(record.Holds), []string{"holding"}) // planned, though never released
		r.wantText(string(record.Readings), `"distance"`)
		r.wantText(denied.err.Error(), record.Reason)
	})
}

func TestDenialOfHugeArgumentsIsStillRecorded(t *testing.T) {
	const room = 8*wire.MaxMessageBytes - len(`{"words":""}`)
	for size, kept := range map[int]bool{room: true, room + 1: false} {
		running(t, func(r *rig) {
			r.submit("say", "words", strings.Repeat("a", size))
			r.want(r.lastRecord(receipt.KindHalt).Args != nil, kept)
		})
	}
}

func TestDenialOfArgumentsThatJSONCannotHoldIsRecordedWithoutThem(t *testing.T) {
	running(t, func(r *rig) {
		r.submit("drive", "a", 1.0, "speed", math.NaN())
		r.want(string(r.lastRecord(receipt.KindHalt).Args), "")
	})
}

func TestIntentsAreJudgedByWhatThoseBeforeThemWillDo(t *testing.T) {
	running(t, func(r *rig) {
		r.disk.Hang()
		r.must(r.submit("pick").err)
		r.must(r.submit("place").err)
		r.must(r.submit("pick").err)
		r.wantHolds("")
		r.wantHaltError(r.submit("pick").err, wire.CauseDenied)
	})
}

func TestIntentsWhileHaltedAreAnsweredAndCostNothing(t *testing.T) {
	running(t, func(r *rig) {
		r.stop()
		r.takeTrace()
		for _, name := range []string{"wave", "disable_brakes"} {
			intent := r.submit(name)
			r.wantHaltError(intent.err, wire.CauseStop)
			r.want([]any{intent.msgID, r.wantAnswer(intent.id, wire.EventHalt).Proof}, []any{uint64(0), ""})
		}
		r.wantTrace()
		r.wantJournal("init start reset halt")
	})
}

func TestNoIntentFromBeforeAResetCountsAfterIt(t *testing.T) {
	running(t, func(r *rig) {
		before := r.Epoch()
		r.stop()
		during := r.Epoch()
		r.must(r.reset())
		for _, epoch := range []uint64{before, during} {
			for _, name := range []string{"wave", "disable_brakes"} {
				from := r.origin()
				from.Epoch = epoch
				r.wantRefusal(r.submitFrom(from, name).err, wire.CodeStale, "plan again")
			}
		}
		r.wantRunning()
		r.wantCommands()
	})
}

func TestStopWhileTheRulesRunKeepsTheIntentOut(t *testing.T) {
	running(t, func(r *rig) {
		r.at("decided", r.stopNow)
		intent := r.submit("pick")
		r.wantHaltError(intent.err, wire.CauseStop)
		r.want(intent.msgID, uint64(0))
		r.wantJournal("init start reset halt")
		r.wantHolds("")
	})
}

func TestFullRingIsBusyAndChangesNothing(t *testing.T) {
	scenario(t, func(r *rig) {
		r.options.RingCapacity = 2
		r.run()
		r.disk.Hang()
		r.submit("wave")
		r.submit("wave")
		refused := r.submit("pick")
		r.wantRefusal(refused.err, wire.CodeBusy, "send again")
		r.want(r.State().Queued, 2)
		r.disk.Resume()
		r.wait(0)
		r.do("pick")
		r.wantCommands("wave", "wave", "pick")
	})
}

func TestLargeIntentsFillTheRingEarlyAndLeaveNothingBehind(t *testing.T) {
	running(t, func(r *rig) {
		padded := "wave" + strings.Repeat(" ", 64<<10-4)
		for range 2 {
			r.disk.Hang()
			r.must(r.submit("say", "words", strings.Repeat("a", 20_000)).err)
			for range 32 {
				r.must(r.submit(padded).err)
			}
			r.wantRefusal(r.submit("wave").err, wire.CodeBusy, "too many")
			r.at("decided", r.stopNow)
			r.wantHaltError(r.submit("wave").err, wire.CauseStop)

			r.disk.Resume()
			r.must(r.reset())
			r.want(r.SlotBytes() < 10_000, true)
		}
		r.do("say", "words", strings.Repeat("a", 20_000))
		r.do("say", "words", strings.Repeat("a", 20_000))
		r.want(r.SlotBytes() < 10_000, true)
	})
}

func TestSlotKeepsASmallBufferSoThatSubmitNeedNotAllocate(t *testing.T) {
	scenario(t, func(r *rig) {
		r.options.RingCapacity = 1
		r.run()
		r.do("say", "words", "hello")
		r.do("say", "words", "again")
		r.want(r.SlotBytes() > 0, true)
	})
}

func TestRulesThatTakeOverASecondHalt(t *testing.T) {
	running(t, func(r *rig) {
		r.at("decided", func() { time.Sleep(gate.RecordDeadline) })
		r.do("wave")
		r.at("decided", func() { time.Sleep(gate.RecordDeadline + 1) })
		late := r.submit("wave")
		r.wantHaltError(late.err, wire.CauseRuleError)
		r.want(late.msgID, uint64(0))
	})
}

func TestFullRingHaltsIfToldTo(t *testing.T) {
	scenario(t, func(r *rig) {
		r.options.RingCapacity, r.options.HaltWhenFull = 1, true
		r.run()
		r.disk.Hang()
		r.must(r.submit("wave").err)
		refused := r.submit("wave")
		r.wantHaltError(refused.err, wire.CauseOverload)
		r.want(refused.msgID, uint64(0))
		r.wantHalted(wire.CauseOverload, "waiting for the disk")
	})
}

func TestRunningOutOfIDsHaltsForGood(t *testing.T) {
	running(t, func(r *rig) {
		r.SkipIDs(0)
		refused := r.submit("wave")
		r.wantHaltError(refused.err, wire.CauseKernel)
		r.want(refused.msgID, uint64(0))
		r.wantRefusal(r.reset(), wire.CodeResetRefused, "no message ids")
	})
}

func TestCheckGivesTheAnswerAndNothingElse(t *testing.T) {
	running(t, func(r *rig) {
		check := func(name string, want bool, reason string) {
			r.Helper()
			from := r.origin()
			r.Dispatch(&wire.Message{Kind: wire.KindCheck, ID: from.ID, Text: name}, from, time.Time{})
			answer := r.wantAnswer(from.ID, wire.EventChecked)
			r.want(*answer.Allowed, want)
			r.wantText(answer.Reason, reason)
		}
		check("pick", true, "allow")
		check("place", false, "holding")
		r.wait(0)
		r.wantTrace()
		r.wantHolds("")

		r.stop()
		check("pick", false, "the gate is halted")
	})
}

func TestDispatchAnswersStatusAndRefusesWhatIsNoRequest(t *testing.T) {
	running(t, func(r *rig) {
		dispatch := func(m wire.Message, want wire.EventType) wire.Event {
			r.Helper()
			from := r.origin()
			m.ID = from.ID
			r.Dispatch(&m, from, time.Time{})
			r.wait(0)
			return r.wantAnswer(m.ID, want)
		}
		r.want(dispatch(wire.Message{Kind: wire.KindStatus}, wire.EventStatus).Status.Fingerprint, r.Fingerprint())
		dispatch(wire.Message{Kind: wire.KindIntent, Text: "wave"}, wire.EventSigned)
		dispatch(wire.Message{Kind: wire.KindWatch}, wire.EventError)
		dispatch(wire.Message{Kind: wire.KindReading}, wire.EventError)
		dispatch(wire.Message{Kind: wire.KindReading, Values: map[string]any{"undeclared": 1.0}}, wire.EventError)
		r.wantRunning()
	})
}
