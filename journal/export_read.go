package journal

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"os"
	"slices"

	"github.com/go-json-experiment/json"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"aegis/journal/receipt"
)

// exportLine is a line of an export: a record if leaf is set, and otherwise one piece of evidence.
type exportLine struct {
	number     uint64
	text, leaf []byte
	evidence
}

func (l *exportLine) place() string { return fmt.Sprintf("line %d", l.number) }

// parse refuses a line that says two things, of which a check might heed one and a listing the other.
func (l *exportLine) parse() error {
	if bytes.HasPrefix(l.text, []byte(`{"kind":`)) {
		l.leaf = l.text
		return nil
	}
	var e evidence
	err := json.Unmarshal(l.text, &e, json.RejectUnknownMembers(true))
	alone := []evidence{{Start: e.Start}, {Omitted: e.Omitted}, {Checkpoint: e.Checkpoint}, {Sum: e.Sum}}
	if err != nil || e == (evidence{}) || !slices.Contains(alone, e) {
		return damage(l.place(), "it is neither a record nor evidence")
	}
	l.evidence = e
	return nil
}

// exportLines checks all that needs neither a hash nor a signature. It goes on after damage.
func (r *Reader) exportLines(ctx context.Context) iter.Seq2[exportLine, error] {
	return func(yield func(exportLine, error) bool) {
		var layout exportLayout
		for line, err := range r.textLines(ctx) {
			if err != nil {
				yield(line, err)
				return
			}
			unreadable := line.parse()
			switch {
			case layout.sections == 0 && !bytes.HasPrefix(line.text, []byte(`{"start":`)):
				yield(line, fmt.Errorf("%s is not an export with evidence; give a journal's folder, or export it again with --evidence", r.source.Path))
				return
			case line.Start != nil && line.Start.Format > formatVersion:
				yield(line, errVersion)
				return
			}
			if err := cmp.Or(unreadable, layout.checkSum(&line), layout.checkSection(&line)); err != nil && !yield(exportLine{}, err) {
				return
			}
			if unreadable == nil && !yield(line, nil) {
				return
			}
		}
		if layout.inSection || layout.sections == 0 {
			yield(exportLine{}, damage("its end", "the export is cut short of its checkpoint"))
		}
	}
}

// textLines yields the export's lines that are not blank, unparsed. It ends after an error.
func (r *Reader) textLines(ctx context.Context) iter.Seq2[exportLine, error] {
	return func(yield func(exportLine, error) bool) {
		file, size, err := r.openExport()
		if err != nil {
			yield(exportLine{}, err)
			return
		}
		defer file.Close()
		lines := bufio.NewScanner(transform.NewReader(bufio.NewReaderSize(file, 64<<10), unicode.BOMOverride(transform.Nop)))
		lines.Buffer(nil, receipt.MaxRecordBytes+len("\r\n"))
		var number, done uint64
		for ctx.Err() == nil && lines.Scan() {
			number, done = number+1, done+uint64(len(lines.Bytes()))+1
			if number%4096 == 1 {
				r.source.progress(done, max(done, size))
			}
			if text := bytes.TrimSpace(lines.Bytes()); len(text) > 0 && !yield(exportLine{number: number, text: text}, nil) {
				return
			}
		}
		if err := cmp.Or(ctx.Err(), lines.Err()); err != nil {
			yield(exportLine{}, fmt.Errorf("read %s after line %d: %w", r.source.Path, number, err))
		}
	}
}

func (r *Reader) openExport() (file *os.File, size uint64, err error) {
	info, err := os.Stat(r.source.Path)
	if err != nil {
		return nil, 0, err
	}
	if !info.Mode().IsRegular() && r.drained.Swap(true) {
		return nil, 0, fmt.Errorf("this reads the export more than once, and %s is a pipe; save it to a file first", r.source.Path)
	}
	file, err = os.Open(r.source.Path)
	return file, uint64(info.Size()), err
}

// exportLayout follows an export's sections, and the stretch since its last sum.
type exportLayout struct {
	sections  int
	inSection bool

	stretch            stretch
	firstLine, firstID uint64
}

func (l *exportLayout) checkSection(line *exportLine) (err error) {
	if line.Sum == nil && l.inSection == (line.Start != nil) {
		err = damage(line.place(), "no checkpoint vouches for it")
	}
	if line.Start != nil {
		l.sections++
	}
	l.inSection = line.Start != nil || l.inSection && line.Checkpoint == ""
	return err
}

func (l *exportLayout) checkSum(line *exportLine) (err error) {
	if l.stretch.lines == 0 {
		l.firstLine, l.firstID = line.number, 0
	}
	if line.Sum != nil || l.stretch.endsBefore(line.Checkpoint != "") {
		if line.Sum == nil || l.stretch.lines == 0 || *line.Sum != l.stretch.sum {
			place := fmt.Sprintf("lines %d to %d", l.firstLine, line.number)
			if l.firstID != 0 {
				place += fmt.Sprintf(" (from msg_id %d)", l.firstID)
			}
			err = damage(place, "a line of the export was changed, removed, inserted or moved")
		}
		l.stretch = stretch{}
		return err
	}
	l.stretch.add(line.text)
	if l.firstID == 0 {
		l.firstID = idOf(line.leaf)
	}
	return nil
}

func (r *Reader) exportedRecords(ctx context.Context, filter Filter) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		var index uint64
		for line, err := range r.exportLines(ctx) {
			switch {
			case err != nil:
				if !yield(Entry{}, err) {
					return
				}
				index++ // a record may be missing here
			case line.Start != nil:
				index = line.Start.Records
			case line.Omitted != nil:
				index += line.Omitted.Records
			case line.leaf != nil:
				if filter.Matches(line.leaf) && !yield(Entry{index, line.leaf, true}, nil) {
					return
				}
				index++
			}
		}
	}
}

func (r *Reader) verifyExport(ctx context.Context, a *audit) error {
	a.signedEnd, a.file = math.MaxUint64, r.source.Path
	for line, err := range r.exportLines(ctx) {
		switch {
		case err != nil:
		case line.leaf != nil:
			err = a.add(line.leaf)
		case line.Start != nil:
			err = a.startSection(line)
		case line.Omitted != nil:
			err = a.omit(line)
		case line.Checkpoint != "":
			err = a.endSection(line, r.verifier)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *audit) startSection(line exportLine) error {
	before, err := line.Start.after(0)
	switch {
	case err != nil:
		return damage(line.place(), "%v", err)
	case a.tree == nil:
		a.report.First = before.End()
		a.setOrigin(line.Start.Origin)
	case before.End() < a.tree.End() || line.Start.Origin != a.report.Origin:
		return damage(line.place(), "this section does not follow the one before")
	default:
		a.report.Omitted += before.End() - a.tree.End()
	}
	return a.startAt(before)
}

func (a *audit) omit(line exportLine) error {
	run, err := line.Omitted.after(a.tree.End())
	if err == nil {
		err = a.tree.AppendRange(run, nil)
	}
	if err != nil {
		return damage(line.place(), "%v", err)
	}
	a.report.Omitted += line.Omitted.Records
	return a.passOver(true)
}

func (a *audit) endSection(line exportLine, verifier *receipt.Verifier) error {
	c, err := verifier.Checkpoint([]byte(line.Checkpoint))
	if err != nil {
		return damage(line.place(), "%v", err)
	}
	if c.Origin != a.report.Origin || c.Size != a.tree.End() {
		return damage(line.place(), "the checkpoint is of %d records of %q, and the lines before it make %d of %q",
			c.Size, c.Origin, a.tree.End(), a.report.Origin)
	}
	a.expect(checkpoint{size: c.Size, root: c.Root})
	return a.checkHeads()
}
