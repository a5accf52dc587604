package sim

import (
	"slices"
	"time"

	"aegis/gate/wire"
	"aegis/journal/receipt"
)

func (o *oracle) synced(record *receipt.Record) {
	o.log("synced %s %d", record.Kind, record.MsgID)
	o.durable[record.MsgID] = true
	if record.Kind == receipt.KindStart && !o.closing {
		o.mayArm = false
	}
}

func (o *oracle) driverHeard(event *wire.Event) {
	switch event.Type {
	case wire.EventCommand:
		o.command(event)
	case wire.EventHalt:
		o.wantLow("the driver was told of a halt")
	}
}

func (o *oracle) command(event *wire.Event) {
	o.log("command %d: %s", event.MsgID, event.ID)
	o.seen["command"]++
	r := o.byID[event.ID]
	switch {
	case r == nil || r.kind != wire.KindIntent || event.Intent != r.action.name || string(event.Args) != r.action.canonical:
		o.fail("promise 1: a command that nobody asked for, or that the rules forbid: %s%s", event.Intent, event.Args)
	case !o.high:
		o.fail("promise 4: %v was released after a halt", r)
	case r.era != o.era:
		o.fail("promise 5: %v was made before the last reset", r)
	case !o.durable[event.MsgID]:
		o.fail("promise 6: %v was released before its record was synced", r)
	case o.pastDeadline() != "":
		o.fail("promise 6: %v was released although %s", r, o.pastDeadline())
	case r.released:
		o.fail("promise 7: %v was released twice", r)
	case len(o.queued) == 0 || o.queued[0] != r || event.MsgID <= o.lastCommand:
		o.fail("promise 7: %v was released out of turn", r)
	default:
		r.released, r.releasedAt, r.msgID, o.lastCommand = true, time.Now(), event.MsgID, event.MsgID
		o.queued, o.unacked, o.released = o.queued[1:], append(o.unacked, r), o.released.after(r.action.name)
		if r.action.name == "drive" {
			o.newestDrive = event.MsgID
		}
	}
}

func (o *oracle) acked(msgID uint64) {
	o.unacked = slices.DeleteFunc(o.unacked, func(r *request) bool {
		return r.msgID == msgID && time.Since(r.releasedAt) <= o.settings.AckTimeout
	})
}

func (o *oracle) finished(msgID uint64) {
	if msgID == o.newestDrive {
		o.log("done %d", msgID)
		o.released.driving = false
	}
}
