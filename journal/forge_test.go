package journal

import (
	"bytes"
	"context"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
)

// This file stands for someone who knows the format and can write the files, but has no key.

func ok[T any](v T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		if err != nil {
			tb.Fatal(err)
		}
		return v
	}
}

func allBlocks(tb testing.TB, s Storage) (blocks []*block) {
	for _, segment := range ok(s.Segments())(tb) {
		for b, err := range blocksOf(s, segment.Number) {
			blocks = append(blocks, ok(b, err)(tb))
		}
	}
	return blocks
}

// StoredBlocks returns the bytes of each block in a folder.
func StoredBlocks(tb testing.TB, dir string) (encoded [][]byte) {
	for _, b := range allBlocks(tb, &files{dir: dir}) {
		encoded = append(encoded, b.encode())
	}
	return encoded
}

// AddEmptyBlocks lengthens the first segment.
func AddEmptyBlocks(tb testing.TB, dir string, n int) {
	f := &files{dir: dir}
	b := ok(lastBlock(f, 1))(tb)
	for range n {
		b.number++
		ok(f.Put(1, false, b.number, b.encode()))(tb)
	}
}

// ForgetLastID makes the first block of a segment say that no record came before it.
func ForgetLastID(tb testing.TB, dir string, segment uint64) {
	f := &files{dir: dir}
	b := ok(firstBlock(f, segment))(tb)
	b.seal.lastID = 0
	ok(f.Put(segment, false, b.number, b.encode()))(tb)
}

// ForgeCommit adds a record, in a frame that has everything right but its MAC.
func ForgeCommit(tb testing.TB, dir, leaf string) {
	s := &files{dir: dir}
	c := ok(load(context.Background(), s, nil))(tb)
	f := frame{seal: c.newest(), lines: []byte(leaf + "\n")}
	tree, _ := extend(c.tree, f.lines, &f.seal)
	page := f.seal.nextPage
	f.seal.lastID = idOf(f.lines)
	f.seal.commit, f.seal.size, f.seal.root, f.seal.nextPage = f.seal.commit+1, tree.End(), rootOf(tree), page+1
	ok(0, s.openRing(os.O_RDWR))(tb)
	defer s.ring.Close()
	ok(0, writeRing(s, page, f.encode(nil)))(tb)
}

// AlterLines changes, removes, inserts or swaps a line, and says which it did.
func AlterLines(rng *rand.Rand, text []byte) (altered []byte, how string) {
	lines := slices.Collect(bytes.Lines(bytes.Clone(text)))
	i := rng.IntN(len(lines))
	switch rng.IntN(4) {
	case 0:
		lines, how = slices.Delete(lines, i, i+1), "removed"
	case 1:
		lines, how = slices.Insert(lines, i, lines[rng.IntN(len(lines))]), "inserted"
	case 2:
		k := (i + 1 + rng.IntN(len(lines)-1)) % len(lines)
		lines[i], lines[k], how = lines[k], lines[i], "swapped"
	default:
		lines[i][rng.IntN(len(lines[i])-1)] ^= 1 << rng.IntN(4)
		how = "changed"
	}
	return bytes.Join(lines, nil), "a line " + how
}

// Alter makes one alteration to a closed journal. It returns what it did,
// and the index of the first record that it touched, or -1 if it touched none.
func Alter(tb testing.TB, s Storage, rng *rand.Rand) (how string, index int) {
	blocks := slices.DeleteFunc(allBlocks(tb, s), func(b *block) bool { return b.seal.size == b.first() })
	at := rng.IntN(len(blocks))
	b, index := blocks[at], -1
	put := func(b *block, data []byte) { ok(s.Put(b.segment, false, b.number, data))(tb) }
	switch kind := rng.IntN(6); kind {
	case 0:
		data := b.encode()
		data[rng.IntN(len(data))] ^= 1 << rng.IntN(8)
		put(b, data)
		return "a stored bit flipped", -1
	case 1:
		put(b, blocks[(at+1+rng.IntN(len(blocks)-1))%len(blocks)].encode())
		return "a block replaced by another", -1
	case 2:
		c := &b.checkpoints[rng.IntN(len(b.checkpoints))]
		field := [][]byte{c.signature, c.root[:], nil}[rng.IntN(3)]
		if field == nil {
			c.size ^= 1 << rng.IntN(12)
		} else {
			field[rng.IntN(len(field))] ^= 1 << rng.IntN(8)
		}
		put(b, b.encode())
		return "a checkpoint changed", -1
	default:
		z := newDecompressor()
		defer z.Close()
		lines := ok(b.decompress(z, nil))(tb)
		altered, how := AlterLines(rng, lines)
		same := 0
		for same < min(len(lines), len(altered)) && lines[same] == altered[same] {
			same++
		}
		index = int(b.first()) + bytes.Count(lines[:same], []byte("\n"))
		b.compressed, b.period = newCompressor().EncodeAll(altered, nil), periodOf(altered)
		if kind == 3 {
			put(b, b.encode())
			return how + ", with the checksum mended", index
		}
		tree := b.before
		for _, b := range blocks[at:] {
			b.before = tree
			tree, _ = extend(tree, ok(z.DecodeAll(b.compressed, nil))(tb), &b.seal)
			b.seal.size, b.seal.root = tree.End(), rootOf(tree)
			put(b, b.encode())
		}
		return how + ", with every hash after it mended", index
	}
}
