package journal

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
)

// salvage exports each unbroken run of authentic blocks as a section, which the TPM signs.
type salvage struct {
	reader  *Reader
	out     exporter
	last    *block
	records uint64
	lastID  uint64
}

// saveAs leaves no file if no record verifies.
func (s *salvage) saveAs(ctx context.Context, path string) error {
	err := writeFile(path, func(w io.Writer) error {
		s.out.Writer = bufio.NewWriterSize(w, 64<<10)
		return s.run(ctx)
	})
	if err == nil && s.records == 0 {
		return os.Remove(path)
	}
	return err
}

func (s *salvage) run(ctx context.Context) error {
	z := newDecompressor()
	defer z.Close()
	var lines []byte
	for b, err := range s.reader.blocks(ctx, 0) {
		if err == nil {
			lines, _, err = b.open(z, lines, s.reader.source.Signer)
		}
		if err == nil {
			err = s.add(ctx, b, lines)
		}
		if err != nil && !errors.Is(err, ErrDamaged) {
			return err
		}
	}
	return cmp.Or(s.endSection(ctx), s.out.Flush())
}

func (s *salvage) add(ctx context.Context, b *block, lines []byte) error {
	s.lastID = max(s.lastID, b.seal.lastID)
	if s.last != nil && (b.first() < s.last.seal.size || b.seal.log != s.last.seal.log) {
		return nil // a block that was copied to another place
	}
	if s.last == nil || b.follows(s.last) != nil {
		if err := s.endSection(ctx); err != nil {
			return err
		}
		s.out.origin = s.reader.source.Identity.Origin(b.seal.log)
		if err := s.out.start(b.before); err != nil {
			return err
		}
	}
	s.last, s.records = b, s.records+b.seal.size-b.first()
	for leaf := range eachLeaf(lines) {
		if err := s.out.line(leaf); err != nil {
			return err
		}
	}
	return nil
}

func (s *salvage) endSection(ctx context.Context) error {
	if s.last == nil {
		return nil
	}
	source := s.reader.source
	signed, err := sign(ctx, source.Signer, s.out.origin, checkpoint{size: s.last.seal.size, root: s.last.seal.root})
	if err != nil {
		return err
	}
	note, err := signed.note(source.Identity, s.last.seal.log)
	if err != nil {
		return err
	}
	return s.out.evidence(evidence{Checkpoint: string(note)})
}
