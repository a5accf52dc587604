package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/transparency-dev/merkle/compact"
)

// contents is what a storage holds, found by reading only its newest segment and its ring.
type contents struct {
	segments []Segment
	stored   head
	frames   []frame        // the commits after the stored blocks
	tree     *compact.Range // with those commits
	stray    stray
}

// stray is what follows the last good commit in the ring.
type stray struct {
	pages   []uint64 // where its frames start
	data    []byte
	records int
	// forged means that a frame is whole and yet not authentic, which no power cut explains.
	forged bool
}

func (c *contents) newest() seal {
	if len(c.frames) == 0 {
		return c.stored.seal
	}
	return c.frames[len(c.frames)-1].seal
}

// load reads a journal. With a nil signer it can check neither MACs nor the counter.
func load(ctx context.Context, s Storage, signer Signer) (*contents, error) {
	c, err := loadSegments(s, signer)
	if err != nil {
		return nil, err
	}
	data, err := s.ReadRing()
	switch {
	case err != nil:
		return nil, err
	case len(data) == 0:
		return nil, damage(ringName, "the file is missing or empty")
	case len(data) != ringBytes:
		return nil, damage(ringName, "the file does not have its size of %d bytes", ringBytes)
	}
	if err := c.followRing(data, signer); err != nil {
		return nil, err
	}
	if err := c.searchRing(data, signer); err != nil {
		return nil, err
	}
	oldest, err := firstBlock(s, c.segments[0].Number)
	if err != nil {
		return nil, err
	}
	if err := checkStart(oldest, c.newest()); err != nil {
		return nil, err
	}
	return c, checkCounter(ctx, signer, c.newest())
}

// loadRemains is load for a damaged journal. It finds the newest readable block and the commits
// that follow it. If there is none, or it is not authentic, the tree is nil.
func loadRemains(s Storage, signer Signer) (*contents, error) {
	segments, err := s.Segments()
	if err != nil {
		return nil, err
	}
	var last *block
	for i := len(segments) - 1; i >= 0 && last == nil; i-- {
		for b, err := range blocksOf(s, segments[i].Number) {
			if err == nil {
				last = b
			}
		}
	}
	c := &contents{segments: segments}
	if last == nil || c.resumeFrom(last, signer) != nil {
		return c, nil //nolint:nilerr // the damage is already known
	}
	data, err := s.ReadRing()
	if err != nil {
		return nil, err
	}
	whole := make(ring, ringBytes)
	copy(whole, data)
	return c, c.followRing(whole, signer)
}

func loadSegments(s Storage, signer Signer) (*contents, error) {
	segments, err := s.Segments()
	if err != nil {
		return nil, err
	}
	if len(segments) == 0 {
		return nil, damage("its folder", "the segments are missing")
	}
	if err := checkNumbers(segments); err != nil {
		return nil, err
	}
	last, err := lastBlock(s, segments[len(segments)-1].Number)
	if err != nil {
		return nil, err
	}
	c := &contents{segments: segments}
	return c, c.resumeFrom(last, signer)
}

func checkNumbers(segments []Segment) error {
	for i, segment := range segments {
		if want := segments[0].Number + uint64(i); segment.Number != want {
			return damage(segmentName(want), "the file is missing")
		}
	}
	return nil
}

func (c *contents) resumeFrom(last *block, signer Signer) error {
	z := newDecompressor()
	defer z.Close()
	_, tree, err := last.open(z, nil, signer)
	c.stored, c.tree = head{last.number + 1, tree, last.seal}, tree
	return err
}

// extend returns the tree with more records, and whether it is the one that the seal names.
func extend(tree *compact.Range, lines []byte, s *seal) (*compact.Range, bool) {
	tree = cloneTree(tree)
	for leaf := range eachLeaf(lines) {
		addLeaf(tree, leaf, nil)
	}
	return tree, tree.End() == s.size && rootOf(tree) == s.root
}

// followRing takes each frame that continues the log.
func (c *contents) followRing(r ring, signer Signer) error {
	for {
		last := c.newest()
		f, err := decodeFrame(r.at(last.nextPage))
		if errors.Is(err, errVersion) {
			return err
		}
		continues := err == nil && f.seal.log == last.log && f.seal.commit == last.commit+1 &&
			f.seal.nextPage == (last.nextPage+uint64(f.pages))%ringPages
		if !continues {
			return nil
		}
		tree, matches := extend(c.tree, f.lines, &f.seal)
		if authentic, err := f.seal.authentic(signer); !authentic || !matches {
			return err
		}
		c.frames, c.tree = append(c.frames, f), tree
	}
}

// searchRing tells a torn last commit from damage. Commits are written one at a time,
// so an authentic frame beyond the break proves that the break was once whole.
func (c *contents) searchRing(r ring, signer Signer) error {
	last := c.newest()
	place := ringPlace(last)
	sawFrame := false
	for i := range uint64(ringPages) {
		page := (last.nextPage + i) % ringPages
		data := r.at(page)
		f, err := decodeFrame(data)
		switch {
		case err != nil:
			if i == 0 && len(data) > 0 {
				c.noteTorn(page, data)
			}
		case f.seal.log != last.log:
			return damage(ringName, "it belongs to another log")
		case f.seal.commit <= last.commit:
			sawFrame = true
		default:
			authentic, err := f.seal.authentic(signer)
			if err != nil {
				return err
			}
			if authentic {
				return damage(place, "a commit is altered or missing, and the log once went on to %d records", f.seal.size)
			}
			c.stray.add(page, data, bytes.Count(f.lines, []byte("\n")))
			c.stray.forged = true
		}
	}
	if !sawFrame {
		return damage(place, "the file holds no commit")
	}
	return nil
}

// noteTorn keeps a frame that fails its checksum, if it began as the next commit and had records.
func (c *contents) noteTorn(page uint64, data []byte) {
	last, body := c.newest(), fields{rest: data[headerBytes:]}
	log, commit, size := body.number(), body.number(), body.number()
	if log == last.log && commit == last.commit+1 && size > last.size {
		c.stray.add(page, data, int(min(size-last.size, uint64(len(data)))))
	}
}

func (s *stray) add(page uint64, data []byte, records int) {
	s.pages, s.data, s.records = append(s.pages, page), append(s.data, data...), s.records+records
}

// ringPlace names the commit after last.
func ringPlace(last seal) string {
	return fmt.Sprintf("record %d, in %s, page %d", last.size, ringName, last.nextPage)
}

// checkStart catches the removal of the oldest segments.
func checkStart(oldest *block, newest seal) error {
	trimmed := newest.trimmed
	if oldest.first() > 0 && (oldest.first() > trimmed.size || trimmed.mark == "") {
		return damage(recordRange(trimmed.size, oldest.first()), "they are gone, and were neither archived nor dropped by the gate")
	}
	return nil
}

// checkCounter catches an older copy. Each step of the counter comes after a commit that allows it.
func checkCounter(ctx context.Context, signer Signer, newest seal) error {
	if signer == nil {
		return nil
	}
	counter, err := signer.Counter(ctx)
	if err != nil {
		return tpmError("read its counter", err)
	}
	if counter > newest.counter {
		return damage(endPlace(newest.size),
			"the TPM counter is %d and the journal ends at %d: its tail was cut, or an older copy was put back", counter, newest.counter)
	}
	return nil
}
