package journal

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"strings"

	"aegis/journal/receipt"
)

// Checks adds to what Verify does.
type Checks struct {
	// Receipts were kept by a planner, and have been verified. The source must still hold them.
	Receipts []*receipt.Receipt
	// Each sees the records in order. Only those that the Report then counts as signed have verified.
	Each func(Entry) error
}

// Report says what a source holds, and how much of it is vouched for.
type Report struct {
	Kind   string `json:"kind"` // SourceJournal, SourceArchive or SourceExport
	Origin string `json:"origin"`
	Live   bool   `json:"live,omitzero"`
	// First is the index of the first record. Removed says why a journal lacks those before: "archived" or "dropped".
	First   uint64 `json:"first"`
	Removed string `json:"removed,omitempty"`
	Records uint64 `json:"records"`
	// Signed records are under a TPM checkpoint. The Unsigned ones came after the last, and are
	// vouched for only if Authenticated, which takes the robot's TPM or its running gate.
	Signed        uint64 `json:"signed"`
	Unsigned      uint64 `json:"unsigned"`
	Authenticated bool   `json:"authenticated"`
	// Omitted counts the records that an export leaves out.
	Omitted uint64 `json:"omitted,omitzero"`
	// Torn counts the records of a last commit that is not whole, as a power cut leaves it.
	Torn int `json:"torn,omitzero"`
	// ReceiptsElsewhere are kept receipts for records that the source does not hold. ReceiptsMissing counts those
	// of them that archiving cannot explain: an export omits their record or ends before it, or they are of another log.
	ReceiptsHeld      int `json:"receipts_held,omitzero"`
	ReceiptsElsewhere int `json:"receipts_elsewhere,omitzero"`
	ReceiptsMissing   int `json:"receipts_missing,omitzero"`
}

// Verify checks every record and checkpoint, in constant memory. If the source is not as it was
// written, the error is a *Damage that names the place, and the report tells how far all was well.
func (r *Reader) Verify(ctx context.Context, checks Checks) (Report, error) {
	a := newAudit(checks)
	a.report.Kind, a.report.Live = r.kind, r.live
	verify := r.verifyBlocks
	if r.kind == SourceExport {
		verify = r.verifyExport
	}
	err := verify(ctx, a)
	if err == nil {
		err = a.finish()
	} else if r.tail == nil && r.damage != nil && errors.Is(err, ErrDamaged) {
		err = r.damage // without the newest seal, the other checks blame the wrong place
	}
	a.report.Unsigned = a.report.Records - a.report.Signed
	a.report.Authenticated = err == nil && r.kind == SourceJournal && (r.live || r.source.Signer != nil)
	return a.report, err
}

func (r *Reader) verifyBlocks(ctx context.Context, a *audit) error {
	a.setOrigin(r.origin())
	a.report.Torn, a.signedEnd = r.torn, r.end.size
	for _, c := range []checkpoint{r.last.trimmed, r.end} {
		if c.equal(checkpoint{}) {
			continue
		}
		if _, err := r.openCheckpoint(c); err != nil {
			return err
		}
		a.expect(c)
	}
	// A checkpoint is stored some time after the records that it signs, so a second walk runs ahead.
	ahead, stop := iter.Pull(r.checkpoints(ctx, 0))
	defer stop()
	var expectedTo uint64
	expectBeyond := func(size uint64) error {
		for expectedTo <= size {
			c, more := ahead()
			if !more {
				break
			}
			if _, err := r.openCheckpoint(c); err != nil {
				return err
			}
			if c.size <= expectedTo {
				return damage(c.place(), "it is out of order")
			}
			a.expect(c)
			expectedTo = c.size
		}
		return nil
	}
	for b, err := range r.unpack(ctx, 0, everyBlock) {
		if err == nil && a.tree == nil {
			err = r.verifyStart(b.block, a)
		}
		if err != nil {
			return err
		}
		// The block is verified even so, because its own damage would come first.
		badCheckpoint := expectBeyond(b.seal.size)
		if err := cmp.Or(r.verifyBlock(b, a), badCheckpoint); err != nil {
			return err
		}
	}
	return nil
}

// verifyStart checks that the records before the first block are accounted for.
func (r *Reader) verifyStart(b *block, a *audit) error {
	a.report.First = b.first()
	if r.kind == SourceArchive && r.end.mark != archiveMark(b.first()) {
		return damage(b.place(), "the archive starts here, but its checkpoint says %q", strings.TrimSpace(r.end.mark))
	}
	if r.kind == SourceJournal && b.first() > 0 {
		if err := checkStart(b, r.last); err != nil {
			return cmp.Or(r.damage, err) // damage may have cost the seal that accounts for them
		}
		a.report.Removed = strings.Fields(r.last.trimmed.mark)[0]
	}
	return a.startAt(b.before)
}

func (r *Reader) verifyBlock(b unpacked, a *audit) error {
	a.file = b.file()
	if err := a.checkHeads(); err != nil {
		return err
	}
	for leaf := range eachLeaf(b.lines) {
		if err := a.add(leaf); err != nil {
			return err
		}
	}
	if rootOf(a.tree) != b.seal.root {
		return damage(b.place(), "the records do not match their tree head")
	}
	if r.kind == SourceArchive && b.seal.size > r.end.size {
		return damage(b.place(), "the archive's checkpoint ends before this")
	}
	if b.period != periodOf(b.lines) || b.seal.lastID < a.lastID {
		return damage(b.place(), "its header would hide records from a search")
	}
	return b.authenticate(r.source.Signer)
}
