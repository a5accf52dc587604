package gate

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"sort"
	"time"

	"aegis/gate/wire"
	"aegis/journal"
	"aegis/journal/receipt"
	"aegis/kernel"
	"aegis/rules"
)

// retryPeriod is how often a batch that failed is offered to the disk again.
const retryPeriod = time.Second

// worker journals what waits, in batches, and then releases it. It is the only
// goroutine that waits for the disk, and nothing that halts waits for it.
type worker struct {
	*Agent
	hasher *hasher
	batch  batch
	line   []byte
}

// batch is what one commit holds.
type batch struct {
	intents []queued
	notes   []*note
	records []receipt.Record
	running bool
	memo    memo
	// state is what the rules will remember once the batch is released.
	state rules.State
}

// queued is an intent that is still in the ring, and so owns its slot.
type queued struct {
	message kernel.Message
	slot    *slot
}

func (a *Agent) newWorker() *worker { return &worker{Agent: a, hasher: newHasher()} }

func (w *worker) run() {
	var retry <-chan time.Time
	for {
		select {
		case <-w.wake:
			w.gather()
		case <-retry:
			retry = nil
			w.collect()
			if w.write() != nil {
				retry = time.After(retryPeriod)
			}
		case <-w.quit:
			return
		}
		for w.collect() {
			if w.write() != nil && retry == nil {
				retry = time.After(retryPeriod)
			}
		}
	}
}

// gather gives more intents the configured time to join the batch.
func (w *worker) gather() {
	if w.opts.BatchWait == 0 {
		return
	}
	deadline := time.After(w.opts.BatchWait)
	for {
		w.latch.Lock()
		enough := !w.kernel.Running() || w.kernel.Len() >= min(w.opts.BatchSize, w.opts.RingCapacity)
		w.latch.Unlock()
		if enough {
			return
		}
		select {
		case <-w.wake:
		case <-deadline:
			return
		}
	}
}

// collect takes the oldest intents, and the notes among them, and reports whether there were any.
func (w *worker) collect() bool {
	b := &w.batch
	w.latch.Lock()
	defer w.latch.Unlock()

	b.running, b.state, b.intents = w.kernel.Running(), w.released, b.intents[:0]
	count := w.kernel.Len()
	if b.running {
		count = min(count, w.opts.BatchSize)
	}
	for i := range count {
		message, place, _ := w.kernel.Peek(i)
		s := &w.slots[place]
		b.intents = append(b.intents, queued{message, s})
		w.progress.journaled = s.msgID
		if b.running {
			b.state = s.after
		}
	}

	due := len(w.notes)
	if _, place, more := w.kernel.Peek(count); more {
		due, _ = slices.BinarySearchFunc(w.notes, w.slots[place].msgID, func(n *note, id uint64) int {
			return cmp.Compare(n.record.MsgID, id)
		})
	}
	b.notes = append(b.notes[:0], w.notes[:due]...)
	w.notes = slices.Delete(w.notes, 0, due)
	for _, n := range b.notes {
		w.progress.account(&n.record)
	}
	b.memo = w.memoLocked()
	return len(b.intents)+len(b.notes) > 0
}

// write commits the collected batch, and then releases or withholds each intent in it.
func (w *worker) write() error {
	b := &w.batch
	w.makeRecords()
	b.memo.Holds = b.state.Terms()

	began := w.markWriting(w.clock.now())
	commit, err := w.opts.Journal.Append(journal.Batch{
		Records: b.records, Memo: b.memo.encode(), Receipts: b.running && len(b.intents) > 0, Reserved: !b.running,
	})
	w.markWriting(notWriting)
	w.opts.Meter.Committed(w.clock.now() - began)
	if err != nil {
		w.fault(w.journalHalt(err))
	}

	for _, intent := range b.intents {
		w.release(intent, commit)
	}
	// The notes come second, so that a reset finds the ring empty.
	for _, n := range b.notes {
		n.finish(commit, b.indexOf(n.record.MsgID), err)
	}
	clear(b.records)
	clear(b.notes)
	return err
}

// notWriting is Agent.writingSince between commits.
const notWriting time.Duration = -1

func (w *worker) markWriting(since time.Duration) time.Duration {
	w.latch.Lock()
	defer w.latch.Unlock()
	w.writingSince = since
	return since
}

// makeRecords lists the batch's records in the order of their ids. An intent
// that has changed in memory since it was allowed gets none, and halts the gate.
func (w *worker) makeRecords() {
	b := &w.batch
	b.records = b.records[:0]
	for _, intent := range b.intents {
		s := intent.slot
		tag, args := w.hasher.tag(&s.action)
		if tag != intent.message.Tag || w.hasher.checksum(&intent.message) != intent.message.Checksum || s.msgID != intent.message.ID {
			w.fault(w.newHalt(wire.CauseKernel, fmt.Sprintf("intent %d changed in memory after it was allowed; test the board's RAM", s.msgID)))
			b.running = false
			continue
		}
		record := w.clock.record(receipt.KindIntent, moment{intent.message.UnixNano, s.world.Now})
		record.MsgID, record.Sender, record.ID = s.msgID, s.Sender, s.ID
		record.Intent, record.Args, record.HashTag = s.action.Name(), bytes.Clone(args), w.hasher.hexTag()
		record.Readings, record.Holds = w.rules.Evidence(s.world)
		record.Released = b.memo.Released
		b.records = append(b.records, record)
	}
	if len(b.notes) > 0 {
		for _, n := range b.notes {
			b.records = append(b.records, n.record)
		}
		slices.SortFunc(b.records, func(one, other receipt.Record) int { return cmp.Compare(one.MsgID, other.MsgID) })
	}
}

func (b *batch) indexOf(msgID uint64) int {
	return sort.Search(len(b.records), func(i int) bool { return b.records[i].MsgID >= msgID })
}
