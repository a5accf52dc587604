package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"
	"sort"
)

// The walks in this file yield an error in place of each block that cannot be read, and go on.

// unpacked is a block with its records, which are valid until the next block.
type unpacked struct {
	*block
	lines []byte
}

func everyBlock(*block) bool { return true }

// unpack is blocks for those that are wanted, decompressed. It also yields an error at each break
// in the log, and at the end if only the snapshot showed damage. It reports progress.
func (r *Reader) unpack(ctx context.Context, fromID uint64, wanted func(*block) bool) iter.Seq2[unpacked, error] {
	return func(yield func(unpacked, error) bool) {
		z := newDecompressor()
		defer z.Close()
		var first, previous *block
		var lines []byte
		unreported := r.damage
		for b, err := range r.blocks(ctx, fromID) {
			if err == nil {
				err = b.follows(previous)
			}
			if err != nil {
				unreported = nil
				if !yield(unpacked{}, err) {
					return
				}
			}
			if previous = b; b == nil {
				continue
			}
			if wanted(b) {
				lines, err = b.decompress(z, lines)
				if !yield(unpacked{b, lines}, err) {
					return
				}
			}
			first = cmp.Or(first, b)
			r.source.progress(b.seal.size-first.first(), max(r.last.size, b.seal.size)-first.first())
		}
		if unreported == nil && previous != nil && r.kind == SourceArchive && previous.seal.size < r.end.size {
			unreported = cutShort(previous.seal.size, r.end.size)
		}
		if unreported != nil {
			yield(unpacked{}, unreported)
		}
	}
}

// blocks yields the snapshot's blocks, starting early enough to hold every record from a msg_id on.
func (r *Reader) blocks(ctx context.Context, fromID uint64) iter.Seq2[*block, error] {
	return func(yield func(*block, error) bool) {
		segments := r.segments[r.segmentBefore(fromID):]
		for i, segment := range segments {
			if err := checkNumbers(segments[max(i-1, 0) : i+1]); err != nil && !yield(nil, err) {
				return
			}
			for b, err := range blocksOf(r.storage, segment.Number) {
				if ctx.Err() != nil {
					yield(nil, ctx.Err())
					return
				}
				if errors.Is(err, fs.ErrNotExist) {
					err = fmt.Errorf("%s was removed while it was being read; try again", segmentName(segment.Number))
				}
				if !yield(b, err) {
					return
				}
				if err == nil && r.tail != nil && r.damage == nil && b.number+1 == r.tail.number {
					break // a gate may have added more since the snapshot
				}
			}
		}
		if r.tail != nil {
			yield(r.tail, nil)
		}
	}
}

// segmentBefore returns the position of the last segment that starts before both a msg_id and the newest checkpoint.
func (r *Reader) segmentBefore(id uint64) int {
	return max(0, sort.Search(len(r.segments), func(i int) bool {
		b, err := firstBlock(r.storage, r.segments[i].Number)
		return err != nil || b.seal.lastID >= id || b.first() >= r.end.size
	})-1)
}

// checkpoints yields the checkpoints that blocks holds, each once. It checks none of them,
// and passes over unreadable blocks, which a walk over the records reports.
func (r *Reader) checkpoints(ctx context.Context, fromID uint64) iter.Seq[checkpoint] {
	return func(yield func(checkpoint) bool) {
		var newest checkpoint
		for b, err := range r.blocks(ctx, fromID) {
			if err != nil {
				continue
			}
			for _, c := range append(slices.Clip(b.checkpoints), b.seal.signed) {
				if !c.equal(newest) && !yield(c) {
					return
				}
				newest = c
			}
		}
	}
}

// blocksOf yields the blocks of one segment.
func blocksOf(s Storage, segment uint64) iter.Seq2[*block, error] {
	return func(yield func(*block, error) bool) {
		var previous *block
		for from := uint64(0); ; {
			run, next, err := s.Blocks(segment, from)
			if err == nil && len(run) == 0 && from == 0 {
				err = damage(segmentName(segment), "it holds no blocks")
			}
			for _, data := range run {
				b, err := readBlock(data, segment, previous)
				if !yield(b, err) {
					return
				}
				previous = cmp.Or(b, previous)
			}
			if err != nil {
				yield(nil, err)
			}
			if err != nil || next <= from {
				return
			}
			from = next
		}
	}
}

func readBlock(data []byte, segment uint64, previous *block) (*block, error) {
	b, err := decodeBlock(data)
	switch {
	case errors.Is(err, errVersion):
		return nil, err
	case err != nil && previous == nil:
		return nil, damage(segmentName(segment)+", first block", "%v", err)
	case err != nil:
		return nil, damage(fmt.Sprintf("%s, block %d (from record %d)", segmentName(segment), previous.number+1, previous.seal.size), "%v", err)
	}
	b.segment = segment
	return b, nil
}

func firstBlock(s Storage, segment uint64) (b *block, err error) {
	for b, err = range blocksOf(s, segment) {
		break
	}
	return b, err
}

func lastBlock(s Storage, segment uint64) (*block, error) {
	var last *block
	for b, err := range blocksOf(s, segment) {
		if err == nil {
			err = b.follows(last)
		}
		if err != nil {
			return nil, err
		}
		last = b
	}
	return last, nil
}
