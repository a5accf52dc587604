package journal

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/transparency-dev/merkle/compact"
)

// An export is JSON lines. A line is a record, as the journal holds it, or one of these.
type evidence struct {
	// Start begins a section, and stands for the records before it.
	Start *exportStart `json:"start,omitzero"`
	// Omitted stands for records that a filter left out.
	Omitted *subtrees `json:"omitted,omitzero"`
	// Checkpoint is a signed note. It ends the section, and vouches for it.
	Checkpoint string `json:"checkpoint,omitempty"`
	// Sum is the checksum of a stretch. It proves nothing, but tells where an export was edited.
	Sum *uint32 `json:"sum,omitzero"`
}

// A stretch is the lines since the last sum.
type stretch struct {
	lines int
	sum   uint32
}

func (s *stretch) add(text []byte) { s.lines, s.sum = s.lines+1, crc32.Update(s.sum, castagnoli, text) }

// endsBefore tells whether a sum must come before the next line.
func (s stretch) endsBefore(checkpoint bool) bool {
	const longest = 32
	return s.lines == longest || checkpoint && s.lines > 0
}

type exportStart struct {
	Format int    `json:"format"`
	Origin string `json:"origin"`
	subtrees
}

// subtrees is a run of records as the roots of the fewest complete subtrees that cover it.
type subtrees struct {
	Records uint64 `json:"records"`
	Hashes  []hash `json:"hashes"`
}

func subtreesOf(run *compact.Range) subtrees {
	s := subtrees{Records: run.End() - run.Begin()}
	for _, sum := range run.Hashes() {
		s.Hashes = append(s.Hashes, hash(sum))
	}
	return s
}

func (s subtrees) after(begin uint64) (*compact.Range, error) {
	if s.Records > maxRecords || begin+s.Records > maxRecords {
		return nil, errors.New("it claims more records than a journal can hold")
	}
	hashes := make([][]byte, len(s.Hashes))
	for i := range hashes {
		hashes[i] = s.Hashes[i][:]
	}
	return trees.NewRange(begin, begin+s.Records, hashes)
}

// exporter writes an export. A write error sticks, and the next call returns it.
type exporter struct {
	*bufio.Writer
	origin  string
	stretch stretch
}

func (e *exporter) write(text []byte, checkpoint bool) error {
	if e.stretch.endsBefore(checkpoint) {
		fmt.Fprintf(e, "{\"sum\":%d}\n", e.stretch.sum)
		e.stretch = stretch{}
	}
	e.stretch.add(text)
	e.Write(text) //nolint:errcheck // WriteByte returns it
	return e.WriteByte('\n')
}

func (e *exporter) line(leaf []byte) error { return e.write(leaf, false) }

func (e *exporter) evidence(line evidence) error {
	return e.write(must(json.Marshal(line)), line.Checkpoint != "")
}

func (e *exporter) start(before *compact.Range) error {
	return e.evidence(evidence{Start: &exportStart{formatVersion, e.origin, subtreesOf(before)}})
}

// Export writes the records that match, with what it takes to verify them anywhere with the public identity.
// It leaves out the newest records if no checkpoint covers them, and the report counts those as Unsigned.
// Damage gives an error, even if what was written before it verifies.
func (r *Reader) Export(ctx context.Context, w io.Writer, filter Filter) (Report, error) {
	if r.kind == SourceExport {
		return Report{}, errIsExport
	}
	head, err := r.newestCheckpoint(ctx)
	if err != nil {
		return Report{}, err
	}
	if head.size == 0 {
		return Report{}, errors.Join(errors.New("the TPM has signed no record of this journal yet"), r.damage)
	}
	note, err := r.openCheckpoint(head)
	if err != nil {
		return Report{}, err
	}
	report := Report{Kind: SourceExport, Origin: r.origin(), Unsigned: r.last.size - min(head.size, r.last.size)}
	e := exporter{Writer: bufio.NewWriterSize(w, 64<<10), origin: r.origin()}
	var omitted *compact.Range
	endOmission := func() error {
		run := omitted
		if omitted = nil; run == nil {
			return nil
		}
		return e.evidence(evidence{Omitted: new(subtreesOf(run))})
	}
	err = r.rebuild(ctx, filter, head, func(before *compact.Range) error {
		report.First = before.End()
		return e.start(before)
	}, func(tree *compact.Range, leaf []byte) error {
		index := tree.End()
		addLeaf(tree, leaf, nil)
		if filter.Matches(leaf) {
			report.Records++
			return cmp.Or(endOmission(), e.line(leaf))
		}
		if omitted == nil {
			omitted = trees.NewEmptyRange(index)
		}
		addLeaf(omitted, leaf, nil)
		report.Omitted++
		return nil
	})
	if err != nil {
		return report, err
	}
	report.Signed = report.Records
	return report, cmp.Or(endOmission(), e.evidence(evidence{Checkpoint: string(note)}), e.Flush(), r.damage)
}
