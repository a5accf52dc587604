package sim

import (
	"slices"
	"time"

	"aegis/gate/wire"
)

// call is a request that has reached the Agent, with how things stood then.
type call struct {
	*request
	calledIn int // the era
	// heeded says that the gate should judge an intent, and allowed what the rules should say.
	heeded, allowed, ringFull bool
}

func (o *oracle) planned() state {
	planned := o.released
	for _, r := range o.queued {
		planned = planned.after(r.action.name)
	}
	return planned
}

func (o *oracle) calling(r *request) *call {
	o.log("%v, made in era %d of %d", r, r.era, o.era)
	c := &call{
		request: r, calledIn: o.era, heeded: o.high && r.era == o.era && o.linkUp(),
		allowed: o.planned().allows(r.action, o.reading), ringFull: len(o.queued) >= o.settings.RingCapacity,
	}
	switch {
	case r.kind == wire.KindStop:
		o.excuse(wire.CauseStop)
	case r.heard:
		o.fail("promise 7: %v was taken twice", r)
	case time.Since(r.madeAt) > nonceLife+longestHandling:
		o.fail("promise 7: %v was taken %v after its nonce was given", r, time.Since(r.madeAt))
	case r.kind == wire.KindReset:
		o.resets++
		o.mayForget = o.mayForget || r.forget
	case r.kind == wire.KindReading:
		o.sensed(r)
	case r.kind == wire.KindIntent:
		o.submitting(c)
	}
	r.heard, r.heardAt, r.run = true, time.Now(), o.run
	if r.kind != wire.KindReading {
		o.open = append(o.open, c)
	}
	return c
}

// sensed dates a reading by when it was really made, whatever the gate believes.
func (o *oracle) sensed(r *request) {
	takenAt, age := r.madeAt, time.Since(r.madeAt)
	if takenAt.Before(o.reading.takenAt) {
		o.passing = &reading{r.distance, o.reading.takenAt}
		return
	}
	// After a gap in the ticks, a reading may have lain unread for as long, though it is newer than the last.
	if lag := max(time.Since(o.lastTick), slices.Max(o.tickGaps[:])); lag > max(age, 5*tickPeriod) {
		takenAt = time.Now().Add(-min(lag, time.Since(o.reading.takenAt)))
	}
	o.reading = reading{r.distance, takenAt}
}

func (o *oracle) mustStop() bool {
	return o.released.mustStop(o.reading) || o.passing != nil && o.released.mustStop(*o.passing)
}

// submitting queues an intent ahead of the gate, whose worker may release it before Submit returns.
func (o *oracle) submitting(c *call) {
	if c.seq != 0 && c.seq <= o.lastSeq {
		o.fail("promise 7: %v was taken after a later intent", c.request)
	}
	o.lastSeq = max(o.lastSeq, c.seq)
	switch {
	case !c.heeded:
	case c.allowed:
		o.queued = append(o.queued, c.request)
		if c.ringFull && o.settings.HaltWhenFull {
			o.excuse(wire.CauseOverload)
		}
	case c.action.haltsWith != "":
		o.excuse(c.action.haltsWith)
	default:
		o.excuse(wire.CauseDenied, wire.CauseRuleError)
	}
}

// returned is told the msg_id of an intent that was queued.
func (o *oracle) returned(c *call, msgID uint64) {
	undisturbed := c.calledIn == o.era
	switch {
	case c.kind == wire.KindStop:
		o.stopped(c.id)
	case c.kind == wire.KindReading:
		if undisturbed && len(o.queued) == 0 && o.mustStop() {
			o.wantLow("a reading made must_stop hold")
		}
		o.passing = nil
	case c.kind != wire.KindIntent:
	case msgID != 0 && (!c.heeded || !c.allowed):
		o.fail("promise 1: %v was accepted (heeded %t, allowed %t)", c.request, c.heeded, c.allowed)
	case msgID != 0:
		c.msgID = msgID
	case c.heeded && !c.allowed && undisturbed:
		o.fail("promise 2: %v was denied, and the gate runs on", c.request)
	case c.heeded && undisturbed && !c.ringFull:
		o.fail("%v was refused for nothing", c.request)
	default:
		o.queued = slices.DeleteFunc(o.queued, func(r *request) bool { return r == c.request })
	}
	if len(o.queued) > o.settings.RingCapacity && c.kind == wire.KindIntent {
		o.fail("promise 9: %d intents wait in a ring of %d", len(o.queued), o.settings.RingCapacity)
	}
}

func (o *oracle) answered(c *call, answer *wire.Event) {
	o.log("answer to %s: %s %s%s", c.id, answer.Type, answer.Cause, answer.Code)
	i := slices.Index(o.open, c)
	if i < 0 || answer.ID != c.id {
		o.fail("%v has an answer too many, or another's: %+v", c.request, *answer)
		return
	}
	o.open = slices.Delete(o.open, i, i+1)

	switch answer.Type {
	case wire.EventSigned:
		if o.signsReceipts {
			o.seen["verified receipt"]++
			o.keepReceipt(answer)
		}
		if !c.released || answer.MsgID != c.msgID {
			o.fail("promise 4: %v has a receipt, and no command to match", c.request)
		}
	case wire.EventHalt:
		o.toldOfHalt(c, answer)
	case wire.EventArmed:
		if c.kind != wire.KindReset || !o.high && c.calledIn == o.era {
			o.fail("%v was answered `armed`, and the line is low", c.request)
		}
		if c.forget {
			o.released.holding = false
		}
	case wire.EventChecked:
		if want := c.allowed && o.high && o.linkUp(); *answer.Allowed != want && c.calledIn == o.era {
			o.fail("%v was answered %t: %s", c.request, *answer.Allowed, answer.Reason)
		}
	case wire.EventError:
		o.seen["error: "+string(answer.Code)]++
		if c.kind == wire.KindReset && c.calledIn != o.era && !o.high {
			o.seen["reset beaten by a stop"]++
		}
		if c.released || c.kind == wire.KindStop && !o.closing {
			o.fail("%v was refused: %s", c.request, answer.Reason)
		}
	}
}

func (o *oracle) toldOfHalt(c *call, answer *wire.Event) {
	switch {
	case o.high && c.calledIn == o.era:
		o.fail("promise 3: %v was answered `halt`, and the line is still high", c.request)
	case c.released:
		o.fail("promise 4: %v was released, and answered `halt`", c.request)
	case c.msgID != answer.Withheld && c.msgID != 0:
		o.fail("promise 4: the answer to %v does not say that it was withheld", c.request)
	case c.kind == wire.KindStop && o.closing:
		// Whoever sent the stop now believes that the robot will stay still.
		o.mayArm = false
	}
}

func (o *oracle) announced(event *wire.Event) {
	o.announcements++
	if event.Proof != "" {
		o.seen["verified halt"]++
		o.keepReceipt(event)
	} else if !o.excuses[wire.CauseJournal] && !o.excuses[wire.CauseTPM] {
		o.fail("promise 8: halt %d has no proof, with a sound disk and TPM", event.MsgID)
	}
}

func (o *oracle) keepReceipt(event *wire.Event) {
	record, err := o.verifier.Event(event.AppendJSON(nil))
	switch {
	case err != nil || record == nil:
		o.fail("promise 8: the proof of %d does not verify: %v", event.MsgID, err)
	case !o.durable[record.MsgID]:
		o.fail("promise 6: the proof of %d left before its record was synced", record.MsgID)
	default:
		o.receipts = append(o.receipts, record.Record)
	}
}
