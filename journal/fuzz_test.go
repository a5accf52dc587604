package journal_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"testing"

	"aegis/journal"
)

// Whatever a block or a frame holds, nothing panics, and nothing is vouched for that the robot did not write.
func FuzzStoredRecords(f *testing.F) {
	r := newSimulatedRobot(f).withRuns(2, 4, 4)
	storage := r.disk.Clone().Storage()
	blocks, _, err := storage.Blocks(1, 0)
	check(f, err)
	pages, err := storage.ReadRing()
	check(f, err)
	for i := range 8 {
		f.Add(true, uint8(i%3), journal.Body(blocks[i%3]))
		f.Add(false, uint8(i), journal.Body(pages[i*page:]))
	}
	written := leaves(f, r.public())
	f.Fuzz(func(t *testing.T, asBlock bool, at uint8, body []byte) {
		source, data := r.public(), journal.Reseal(asBlock, body)
		if asBlock {
			_, err = source.Storage.Put(1, false, uint64(at%4), data)
		} else {
			data = append(data, make([]byte, page-len(data)%page)...)
			err = errors.Join(source.Storage.WriteRing(data, int64(at%16)*page), source.Storage.SyncRing())
		}
		check(t, err)
		reader := read(t, source)
		wantOnlyWritten(t, reader, written)
		if proof, err := reader.Proof(ctx, 9); err == nil {
			_, err = r.verifier.Proof(proof)
			check(t, err)
		}
		if report, err := reader.Export(ctx, io.Discard, journal.Filter{Sender: "planner"}); err == nil && report.Signed > 16 {
			t.Errorf("exported %+v", report)
		}
	})
}

func FuzzExport(f *testing.F) {
	r := newSimulatedRobot(f).withRuns(1, 4, 4)
	path := r.export(journal.Filter{FromID: 4})
	whole, written := contentOf(f, path), leaves(f, r.public())
	f.Add(0, 0, []byte{})
	f.Add(len(whole), 0, []byte(`{"start":{"format":1,"origin":"aegis/rover","records":18446744073709551615,"hashes":[]}}`))
	f.Add(bytes.IndexByte(whole, '\n'), 0, []byte("\n"+`{"omitted":{"records":0,"hashes":[]}}`))
	// The keys differ in each fuzzing process, so the input is an edit of the export.
	f.Fuzz(func(t *testing.T, at, cut int, insert []byte) {
		start := int(uint(at) % uint(len(whole)+1))
		end := start + int(uint(cut)%uint(len(whole)-start+1))
		check(t, os.WriteFile(path, slices.Concat(whole[:start], insert, whole[end:]), 0o600))
		wantOnlyWritten(t, read(t, r.at(path)), written)
	})
}

func wantOnlyWritten(t *testing.T, reader *journal.Reader, written []string) {
	var faithful []bool
	report, _ := reader.Verify(ctx, journal.Checks{Each: func(e journal.Entry) error {
		faithful = append(faithful, e.Index < uint64(len(written)) && written[e.Index] == string(e.Leaf))
		return nil
	}})
	if slices.Contains(faithful[:report.Signed], false) {
		t.Errorf("vouched for a record that was never written: %+v", report)
	}
}
