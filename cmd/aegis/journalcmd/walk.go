package journalcmd

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"aegis/cmd/aegis/journalcmd/fate"
	"aegis/journal"
	"aegis/journal/receipt"
)

// records ranges over what can be read of the source. It goes on past damage, and keeps the first error in s.problem.
func (s *source) records(ctx context.Context, filter journal.Filter) iter.Seq[journal.Entry] {
	return func(yield func(journal.Entry) bool) {
		filter := filter
		for _, part := range append(slices.Clip(s.archives), s.Reader) {
			for entry, err := range part.Records(ctx, filter) {
				if err != nil {
					s.problem = cmp.Or(s.problem, err)
					continue
				}
				if !yield(entry) {
					return
				}
				if part != s.Reader { // the next part may overlap this one
					filter.FromID = entry.MsgID() + 1
				}
			}
		}
	}
}

// first returns the first readable record of these kinds, or else a zero one.
func (s *source) first(ctx context.Context, kinds ...receipt.Kind) *receipt.Record {
	for entry := range s.records(ctx, journal.Filter{Kinds: kinds}) {
		if record, err := receipt.ParseRecord(entry.Leaf); err == nil {
			return record
		}
	}
	return new(receipt.Record)
}

// extent bounds the msg_ids that filter can select. The clock may have been set back, so only the records can tell.
func (s *source) extent(ctx context.Context, filter journal.Filter) (firstID, lastID uint64) {
	openEnded := filter.Until.IsZero() && filter.Sender == ""
	if openEnded && filter.Since.IsZero() {
		return filter.FromID, math.MaxUint64
	}
	firstID = math.MaxUint64
	for entry := range s.records(ctx, filter) {
		firstID, lastID = min(firstID, entry.MsgID()), entry.MsgID()
		if openEnded {
			return firstID, math.MaxUint64
		}
	}
	return firstID, lastID
}

// walkHistory gives each every record up to the last that filter selects, and tells whether it is selected.
func (s *source) walkHistory(ctx context.Context, filter journal.Filter, each func(e fate.Entry, selected bool) error) error {
	_, lastID := s.extent(ctx, filter)
	return s.walk(ctx, journal.Filter{}, lastID, func(e fate.Entry) error { return each(e, filter.Matches(e.Leaf)) })
}

// walkSelected gives each the records that filter selects. An intent's fate lies in the records after it, so those are read too.
func (s *source) walkSelected(ctx context.Context, filter journal.Filter, each func(fate.Entry) error) error {
	if len(filter.Kinds) > 0 && !slices.Contains(filter.Kinds, receipt.KindIntent) {
		return s.walk(ctx, filter, math.MaxUint64, each)
	}
	firstID, lastID := s.extent(ctx, filter)
	return s.walk(ctx, journal.Filter{FromID: firstID}, lastID, func(e fate.Entry) error {
		if !filter.Matches(e.Leaf) {
			return nil
		}
		return each(e)
	})
}

// walk gives each the records that filter selects up to lastID, with their fates.
// It returns each's error at once, and the journal's at the end.
func (s *source) walk(ctx context.Context, filter journal.Filter, lastID uint64, each func(fate.Entry) error) error {
	past := false
	tracker := fate.NewTracker(func(e fate.Entry) error {
		if past = past || e.MsgID > lastID; past {
			return nil
		}
		return each(e)
	})
	for entry := range s.records(ctx, filter) {
		record, err := receipt.ParseRecord(entry.Leaf)
		if err != nil {
			s.problem = cmp.Or(s.problem, fmt.Errorf("%w at record %d: %w", journal.ErrDamaged, entry.Index, err))
			continue
		}
		if err := tracker.Add(fate.Entry{Record: record, Index: entry.Index, Leaf: bytes.Clone(entry.Leaf), Signed: entry.Signed}); err != nil {
			return err
		}
		if past {
			break
		}
	}
	return errors.Join(tracker.Flush(), s.problem)
}
