package journal

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"github.com/klauspost/compress/zstd"
	"github.com/transparency-dev/merkle/compact"
)

const (
	// maxCommitBytes bounds the records that wait to be written, and so the content of a block.
	maxCommitBytes = 128 << 20
	// zstd's default window would cost the gate 8 MB and more.
	compressionWindow = 128 << 10
)

// block is a run of commits, compressed. It can be read without the blocks before it.
type block struct {
	number      uint64
	before      *compact.Range // the tree without this block's records
	period      period
	seal        seal         // of the last commit
	checkpoints []checkpoint // those that the commits added, oldest first
	compressed  []byte

	segment uint64 // where it was read from; 0 for commits that are still in the ring
}

// period bounds the timestamps of some records, in Unix seconds.
type period struct{ earliest, latest int64 }

func periodOf(lines []byte) period {
	p := period{math.MaxInt64, math.MinInt64}
	for leaf := range eachLeaf(lines) {
		seconds := timeOf(leaf).Unix()
		p = period{min(p.earliest, seconds), max(p.latest, seconds)}
	}
	return p
}

func newCompressor() *zstd.Encoder {
	return must(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(compressionWindow), zstd.WithLowerEncoderMem(true), zstd.WithEncoderCRC(false),
		zstd.WithAllLitEntropyCompression(true)))
}

func newDecompressor() *zstd.Decoder {
	return must(zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxCommitBytes)))
}

// head is where the stored blocks end.
type head struct {
	nextBlock uint64
	tree      *compact.Range
	seal      seal
}

// pack makes the next block out of the frames that follow, which may be none.
func (h head) pack(frames []frame, z *zstd.Encoder) *block {
	b := &block{number: h.nextBlock, before: h.tree, seal: h.seal}
	parts := make([][]byte, len(frames))
	for i, f := range frames {
		if f.seal.signed.size > b.seal.signed.size {
			b.checkpoints = append(b.checkpoints, f.seal.signed)
		}
		b.seal, parts[i] = f.seal, f.lines
	}
	lines := slices.Concat(parts...)
	if b.period = periodOf(lines); len(lines) > 0 {
		b.compressed = z.EncodeAll(lines, make([]byte, 0, len(lines)/4))
	}
	return b
}

func (b *block) encode() []byte {
	buf := beginEnvelope(make([]byte, 0, len(b.compressed)+pageBytes), kindBlock)
	buf = appendNumbers(buf, b.number, b.before.End(), uint64(b.period.earliest), uint64(b.period.latest), uint64(len(b.checkpoints)))
	buf = append(buf, slices.Concat(b.before.Hashes()...)...)
	for _, c := range b.checkpoints {
		buf = c.append(buf)
	}
	return endEnvelope(append(b.seal.append(buf), b.compressed...))
}

func decodeBlock(data []byte) (*block, error) {
	body, err := openEnvelope(data, kindBlock)
	if err != nil {
		return nil, err
	}
	b := &block{number: body.number()}
	first := body.number()
	b.period = period{int64(body.number()), int64(body.number())}
	checkpoints := body.number()
	frontier := make([][]byte, compact.RangeSize(0, first))
	for i := range frontier {
		frontier[i] = bytes.Clone(body.fixed(len(hash{})))
	}
	b.before = must(trees.NewRange(0, first, frontier))
	for ; checkpoints > 0 && !body.short; checkpoints-- {
		b.checkpoints = append(b.checkpoints, body.checkpoint())
	}
	b.seal, b.compressed = body.seal(), body.rest
	if body.short || b.seal.size < first || b.seal.size > maxRecords || b.seal.nextPage >= ringPages {
		return nil, errMalformed
	}
	return b, nil
}

func (b *block) first() uint64 { return b.before.End() }

func (b *block) file() string {
	if b.segment == 0 {
		return ringName
	}
	return fmt.Sprintf("%s, block %d", segmentName(b.segment), b.number)
}

func (b *block) place() string {
	return fmt.Sprintf("%s, in %s", recordRange(b.first(), b.seal.size), b.file())
}

// decompress returns the block's records, overwriting buf.
func (b *block) decompress(z *zstd.Decoder, buf []byte) ([]byte, error) {
	lines, err := z.DecodeAll(b.compressed, buf[:0])
	if err != nil || !wholeLines(lines) {
		return nil, damage(b.place(), "the records cannot be decompressed")
	}
	if n, want := uint64(bytes.Count(lines, []byte("\n"))), b.seal.size-b.first(); n != want {
		return nil, damage(b.place(), "it holds %d records instead of %d", n, want)
	}
	return lines, nil
}

// open is decompress, and also checks that this robot committed them. It returns the tree that they make.
func (b *block) open(z *zstd.Decoder, buf []byte, signer Signer) ([]byte, *compact.Range, error) {
	if err := b.authenticate(signer); err != nil {
		return nil, nil, err
	}
	lines, err := b.decompress(z, buf)
	if err != nil {
		return nil, nil, err
	}
	tree, ok := extend(b.before, lines, &b.seal)
	if !ok {
		return nil, nil, damage(b.place(), "the records do not match their tree head")
	}
	return lines, tree, nil
}

func (b *block) authenticate(signer Signer) error {
	ok, err := b.seal.authentic(signer)
	if err == nil && !ok {
		return damage(b.place(), "it was altered, or written with another TPM's keys")
	}
	return err
}

// follows checks that b is the block after previous, which may be nil.
func (b *block) follows(previous *block) error {
	if previous == nil {
		return nil
	}
	if b.number != previous.number+1 || b.seal.log != previous.seal.log ||
		b.first() != previous.seal.size || rootOf(b.before) != previous.seal.root {
		return damage(b.place(), "it does not continue %s: records were removed, inserted or replaced", previous.place())
	}
	return nil
}
