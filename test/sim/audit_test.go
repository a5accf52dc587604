package sim

import (
	"context"
	"reflect"
	"slices"

	"aegis/gate/wire"
	"aegis/journal"
	"aegis/journal/receipt"
)

// audit verifies the journal as a stranger would, and compares its account with what happened.
func (w *world) audit() {
	var records []*receipt.Record
	reader, err := journal.Read(context.Background(), journal.Source{Storage: w.disk.Storage(), Identity: w.identity})
	if err == nil {
		_, err = reader.Verify(context.Background(), journal.Checks{Each: func(e journal.Entry) error {
			record, err := receipt.ParseRecord(slices.Clone(e.Leaf))
			records = append(records, record)
			return err
		}})
	}
	w.locked(func() {
		if err != nil {
			w.fail("promise 8: the journal does not verify: %v", err)
			return
		}
		w.auditReceipts(records)
		fates := fatesOf(records)
		w.auditIntents(records, fates)
		w.auditRuns(records, fates)
	})
}

func (o *oracle) auditReceipts(records []*receipt.Record) {
	byID := map[uint64]*receipt.Record{}
	for i, record := range records {
		byID[record.MsgID] = record
		if i > 0 && record.MsgID <= records[i-1].MsgID {
			o.fail("promise 7: record %d follows record %d", record.MsgID, records[i-1].MsgID)
		}
		if record.SetAside != "" {
			o.seen["torn tail set aside"]++
		}
	}
	for _, held := range o.receipts {
		if !reflect.DeepEqual(held, byID[held.MsgID]) {
			o.fail("promise 6: somebody holds a proof of record %d, which the journal lacks", held.MsgID)
		}
	}
	for _, r := range o.byID {
		if record := byID[r.msgID]; record != nil && record.ID != r.id || record == nil && r.released {
			o.fail("promise 6: %v was given msg_id %d, and the journal has %+v", r, r.msgID, record)
		}
	}
}

// fate is what the journal says became of an allowed intent.
type fate string

const (
	released      fate = "released"
	withheld      fate = "withheld"
	maybeReleased fate = "maybe released"
)

// fatesOf reads the journal as the comments of receipt.Record say to.
func fatesOf(records []*receipt.Record) map[uint64]fate {
	fates := map[uint64]fate{}
	within := func(span receipt.Span, id uint64) bool { return span.First <= id && id <= span.Last }
	for i, intent := range records {
		if intent.Kind != receipt.KindIntent {
			continue
		}
		for _, later := range records[i+1:] {
			switch id := intent.MsgID; {
			case within(later.Withheld, id):
				fates[id] = withheld
			case within(later.MaybeReleased, id):
				fates[id] = maybeReleased
			case later.Released >= id && fates[id] == "":
				fates[id] = released
			}
		}
	}
	return fates
}

func (o *oracle) auditIntents(records []*receipt.Record, fates map[uint64]fate) {
	for _, record := range records {
		if record.Kind != receipt.KindIntent {
			continue
		}
		r, said := o.byID[record.ID], fates[record.MsgID]
		o.seen["intent "+string(said)]++
		switch {
		case r == nil || r.kind != wire.KindIntent || !r.heard || r.action.haltsWith != "":
			o.fail("promise 9: record %d is of no intent that was allowed", record.MsgID)
		case said == maybeReleased && !r.run.orderly:
		case said != released && r.released, said != withheld && !r.released:
			o.fail("promise 4: the journal says that %v was %q, and released is %t", r, said, r.released)
		}
	}
}

// auditRuns checks that each process took up the right rule state, and wrote no more and no less than it should.
func (o *oracle) auditRuns(records []*receipt.Record, fates map[uint64]fate) {
	runs, halts := map[string]*run{}, map[string]int{}
	for _, r := range o.runs {
		runs[r.name] = r
	}
	var replayed state
	for _, record := range records {
		switch record.Kind {
		case receipt.KindIntent:
			if fates[record.MsgID] != withheld {
				replayed = replayed.after(record.Intent)
			}
		case receipt.KindReset:
			replayed.holding = replayed.holding && len(record.Forgot) == 0
		case receipt.KindHalt:
			halts[record.Boot]++
		case receipt.KindStart:
			// After a crash the journal may leave the truth in doubt, and then either will do.
			restored := stateOf(record.Holds)
			if restored.driving || restored.holding != replayed.holding && restored.holding != runs[record.Boot].inherited {
				o.fail("%s took up the rule state %+v", record.Boot, restored)
			}
			replayed = restored
		}
	}
	for _, r := range o.runs {
		if r.orderly && halts[r.name] < r.falls {
			o.fail("promise 3: %s halted %d times, and journaled %d", r.name, r.falls, halts[r.name])
		}
		if halts[r.name] > r.mostHalts() {
			o.fail("promise 9: %s journaled %d halts, for %d real ones and %d resets", r.name, halts[r.name], r.falls, r.resets)
		}
	}
}
