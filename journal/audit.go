package journal

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/transparency-dev/merkle/compact"

	"aegis/journal/receipt"
)

// audit rebuilds the tree from a source's records, and holds it to each signed head and kept receipt on the way.
type audit struct {
	report Report
	each   func(Entry) error
	tree   *compact.Range
	// signedEnd is the size of the last checkpoint that the source claims to have.
	signedEnd uint64

	heads         []checkpoint       // still to come, by size
	receipts      []*receipt.Receipt // still to come, by index
	receiptHeads  []*receipt.Receipt // still to come, by the size of their checkpoint
	file          string
	lastID        uint64 // the highest msg_id so far
	vouchedTo     uint64 // the size of the last head that held
	firstUnsureID uint64 // the msg_id of the record at vouchedTo
}

func newAudit(checks Checks) *audit { return &audit{each: checks.Each, receipts: checks.Receipts} }

// setOrigin names the log, and lines up the kept receipts that are of it.
func (a *audit) setOrigin(origin string) {
	a.report.Origin = origin
	ours := slices.DeleteFunc(slices.Clone(a.receipts), func(r *receipt.Receipt) bool { return r.Checkpoint.Origin != origin })
	a.leaveUnchecked(len(a.receipts)-len(ours), true)
	a.receipts, a.receiptHeads = ours, slices.Clone(ours)
	slices.SortFunc(a.receipts, func(r, s *receipt.Receipt) int { return cmp.Compare(r.Index, s.Index) })
	slices.SortFunc(a.receiptHeads, func(r, s *receipt.Receipt) int { return cmp.Compare(r.Checkpoint.Size, s.Checkpoint.Size) })
}

func (a *audit) leaveUnchecked(receipts int, missing bool) {
	a.report.ReceiptsElsewhere += receipts
	if missing {
		a.report.ReceiptsMissing += receipts
	}
}

// expect takes a checkpoint whose signature holds.
func (a *audit) expect(c checkpoint) {
	i, _ := slices.BinarySearchFunc(a.heads, c.size, func(h checkpoint, size uint64) int { return cmp.Compare(h.size, size) })
	a.heads = slices.Insert(a.heads, i, c)
}

// startAt begins, or begins again after a gap, with a tree of records that the source does not hold.
func (a *audit) startAt(tree *compact.Range) error {
	gap := a.tree != nil
	a.tree, a.vouchedTo = cloneTree(tree), tree.End()
	return a.passOver(gap)
}

// passOver settles the receipts for records that the tree has taken in without seeing them.
func (a *audit) passOver(gap bool) error {
	for ; len(a.receipts) > 0 && a.receipts[0].Index < a.tree.End(); a.receipts = a.receipts[1:] {
		a.leaveUnchecked(1, gap)
	}
	return a.checkHeads()
}

func (a *audit) add(leaf []byte) error {
	index, id := a.tree.End(), idOf(leaf)
	if index == a.vouchedTo {
		a.firstUnsureID = id
	}
	for ; len(a.receipts) > 0 && a.receipts[0].Index == index; a.receipts = a.receipts[1:] {
		kept := a.receipts[0]
		if string(kept.Leaf) != string(leaf) {
			return damage(fmt.Sprintf("record %d, in %s", index, a.file), "it is not the one in the kept receipt for msg_id %d", kept.MsgID)
		}
		a.report.ReceiptsHeld++
	}
	addLeaf(a.tree, leaf, nil)
	a.lastID = max(a.lastID, id)
	a.report.Records++
	if a.each != nil {
		if err := a.each(Entry{index, leaf, index < a.signedEnd}); err != nil {
			return err
		}
	}
	return a.checkHeads()
}

// checkHeads compares the tree with the heads of its size. Smaller ones are of records that the source lacks.
func (a *audit) checkHeads() error {
	size := a.tree.End()
	for ; len(a.heads) > 0 && a.heads[0].size <= size; a.heads = a.heads[1:] {
		if a.heads[0].size < size {
			continue
		}
		if a.heads[0].root != rootOf(a.tree) {
			return damage(a.unsure(), "a record was changed, removed, inserted or moved after the TPM signed it")
		}
		a.vouchedTo, a.report.Signed = size, a.report.Records
	}
	for ; len(a.receiptHeads) > 0 && a.receiptHeads[0].Checkpoint.Size <= size; a.receiptHeads = a.receiptHeads[1:] {
		kept := a.receiptHeads[0]
		if kept.Checkpoint.Size == size && kept.Checkpoint.Root != rootOf(a.tree) {
			return damage(recordRange(0, size), "the kept receipt for msg_id %d signed another history", kept.MsgID)
		}
	}
	return nil
}

// unsure names the records since the last head that held.
func (a *audit) unsure() string {
	return fmt.Sprintf("%s (from msg_id %d), in or before %s", recordRange(a.vouchedTo, a.tree.End()), a.firstUnsureID, a.file)
}

// finish checks that nothing was signed beyond the end.
func (a *audit) finish() error {
	if len(a.heads) > 0 {
		return cutShort(a.tree.End(), a.heads[0].size)
	}
	// An archive or an export ends where it was made, and a journal must go on.
	if len(a.receiptHeads) > 0 && a.report.Kind == SourceJournal {
		kept := a.receiptHeads[0]
		return damage(endPlace(a.tree.End()), "the kept receipt for msg_id %d signed %d records, so the tail was cut", kept.MsgID, kept.Checkpoint.Size)
	}
	a.leaveUnchecked(len(a.receipts), a.report.Kind == SourceExport)
	return nil
}
