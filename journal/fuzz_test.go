package journal

import (
	"archive/zip"
	"bufio"
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"aegis/journal/receipt"
)

// The targets start from a fixture, whose keys and bytes are the same in every fuzzing process.
// They mend each checksum, which no fuzzer gets past.

// specimen is the fixture's journal as a Storage in memory, which can only be read.
type specimen struct {
	Storage
	dir      string
	identity receipt.Identity
	verifier *receipt.Verifier // shared, since it is slow to make and remembers signatures
	written  map[uint64]string

	segments []Segment
	blocks   [][]byte
	ring     []byte
}

func (s *specimen) Segments() ([]Segment, error) { return s.segments, nil }
func (s *specimen) ReadRing() ([]byte, error)    { return s.ring, nil }

func (s *specimen) Blocks(_, from uint64) ([][]byte, uint64, error) {
	if from > 0 {
		return nil, 0, nil
	}
	return s.blocks, 1, nil
}

func newSpecimen(tb testing.TB) *specimen {
	packed := ok(zip.OpenReader("testdata/format1.zip"))(tb)
	defer packed.Close()
	s := &specimen{dir: tb.TempDir(), written: map[uint64]string{}}
	ok(0, os.CopyFS(s.dir, packed))(tb)
	s.identity = ok(receipt.ReadIdentity(filepath.Join(s.dir, "identity.json")))(tb)
	s.verifier = ok(receipt.NewVerifier(s.identity))(tb)
	f := &files{dir: filepath.Join(s.dir, "journal")}
	s.segments, s.blocks, s.ring = ok(f.Segments())(tb), StoredBlocks(tb, f.dir), ok(f.ReadRing())(tb)
	r := s.read(tb)
	ok(r.Verify(context.Background(), Checks{Each: func(e Entry) error {
		s.written[e.Index] = string(e.Leaf)
		return nil
	}}))(tb)
	return s
}

func (s *specimen) read(tb testing.TB) *Reader {
	r := &Reader{source: Source{Identity: s.identity}, verifier: s.verifier, kind: SourceJournal, storage: s}
	ok(0, r.readStopped(context.Background()))(tb)
	return r
}

// wantOnlyWritten checks that r vouches only for the robot's records, and that a search in what verifies finds just those.
func (s *specimen) wantOnlyWritten(t *testing.T, r *Reader, search Filter) {
	var faithful []bool
	var want, found []uint64
	report, err := r.Verify(t.Context(), Checks{Each: func(e Entry) error {
		faithful = append(faithful, s.written[e.Index] == string(e.Leaf))
		if search.Matches(e.Leaf) {
			want = append(want, e.Index)
		}
		return nil
	}})
	if slices.Contains(faithful[:report.Signed], false) {
		t.Errorf("vouched for a record that was never written: %+v", report)
	}
	for e, damaged := range r.Records(t.Context(), search) {
		if damaged == nil {
			found = append(found, e.Index)
		}
	}
	if err == nil && !slices.Equal(found, want) {
		t.Errorf("it verifies with the records %v, and a search finds %v", want, found)
	}
}

func envelope(kind byte, body []byte) []byte {
	return endEnvelope(append(beginEnvelope(nil, kind), body...))
}

// The parts of a journal that FuzzStoredRecords replaces.
const (
	partBlock = iota
	partRecords
	partFrame
	parts
)

// Whatever a block or a frame holds, nothing panics, and nothing is vouched for that the robot did not write.
func FuzzStoredRecords(f *testing.F) {
	s, compressor, decompressor := newSpecimen(f), newCompressor(), newDecompressor()
	defer decompressor.Close()
	blocks, pages := s.blocks, bytes.Clone(s.ring)
	for i, data := range blocks {
		f.Add(uint8(partBlock), uint16(i), ok(openEnvelope(data, kindBlock))(f).rest)
		f.Add(uint8(partRecords), uint16(i), ok(ok(decodeBlock(data))(f).decompress(decompressor, nil))(f))
	}
	for page := range uint64(ringPages) {
		if body, err := openEnvelope(ring(pages).at(page), kindFrame); err == nil {
			f.Add(uint8(partFrame), uint16(page), body.rest)
		}
	}
	f.Fuzz(func(t *testing.T, part uint8, at uint16, body []byte) {
		s.blocks = slices.Clone(blocks)
		switch i := int(at) % len(blocks); part % parts {
		case partBlock:
			s.blocks[i] = envelope(kindBlock, body)
		case partRecords:
			b := ok(decodeBlock(blocks[i]))(t)
			b.compressed = compressor.EncodeAll(body, nil)
			s.blocks[i] = b.encode()
		case partFrame:
			offset := int(at) % ringPages * pageBytes
			n := copy(s.ring[offset:], envelope(kindFrame, body))
			defer copy(s.ring[offset:], pages[offset:offset+n])
		}
		r := s.read(t)
		s.wantOnlyWritten(t, r, Filter{FromID: 15})
		if proof, err := r.Proof(t.Context(), 15); err == nil {
			ok(s.verifier.Proof(proof))(t)
		}
		if report, err := r.Export(t.Context(), io.Discard, Filter{}); err == nil && report.Signed > uint64(len(s.written)) {
			t.Errorf("exported %+v", report)
		}
	})
}

func FuzzExport(f *testing.F) {
	s := newSpecimen(f)
	for _, filter := range []Filter{{FromID: 19}, {Kinds: []receipt.Kind{receipt.KindHalt}}} {
		var export bytes.Buffer
		ok(s.read(f).Export(f.Context(), &export, filter))(f)
		f.Add(export.Bytes())
		f.Add(append(export.Bytes(), `{"start":{"format":1,"origin":"aegis/rover","records":18446744073709551615,"hashes":[]}}`...))
	}
	path := filepath.Join(s.dir, "fuzzed.jsonl")
	f.Fuzz(func(t *testing.T, export []byte) {
		var mended bytes.Buffer
		e := exporter{Writer: bufio.NewWriter(&mended)}
		for line := range bytes.Lines(export) {
			if line = bytes.TrimSpace(line); !bytes.HasPrefix(line, []byte(`{"sum":`)) {
				ok(0, e.write(line, bytes.HasPrefix(line, []byte(`{"checkpoint":`))))(t)
			}
		}
		ok(0, e.Flush())(t)
		ok(0, os.WriteFile(path, mended.Bytes(), 0o600))(t)
		s.wantOnlyWritten(t, &Reader{source: Source{Path: path}, verifier: s.verifier, kind: SourceExport}, Filter{})
	})
}
