package journal_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"aegis/journal"
	"aegis/journal/receipt"
)

const (
	ring         = "write-ahead"
	firstSegment = "00000001.db"
	page         = 4096
)

// public is the journal as a stranger has it, and own as the robot does.
func (r *robot) public() journal.Source {
	s := journal.Source{Path: r.options.Dir, DialGate: r.dial, Identity: r.options.Identity}
	if r.disk != nil {
		s.Storage = r.disk.Clone().Storage()
	}
	return s
}

func (r *robot) own() journal.Source {
	s := r.public()
	s.Signer = r.options.Signer
	return s
}

func (r *robot) at(path string) journal.Source {
	return journal.Source{Path: path, Identity: r.options.Identity}
}

func read(tb testing.TB, s journal.Source) *journal.Reader {
	tb.Helper()
	reader, err := journal.Read(ctx, s)
	check(tb, err)
	return reader
}

func verify(s journal.Source, kept ...*receipt.Receipt) (journal.Report, error) {
	reader, err := journal.Read(ctx, s)
	if err != nil {
		return journal.Report{}, err
	}
	return reader.Verify(ctx, journal.Checks{Receipts: kept})
}

func mustVerify(tb testing.TB, s journal.Source, kept ...*receipt.Receipt) journal.Report {
	tb.Helper()
	report, err := verify(s, kept...)
	check(tb, err)
	return report
}

func wantDamage(tb testing.TB, err error, text string) {
	tb.Helper()
	if !errors.Is(err, journal.ErrDamaged) || !strings.Contains(err.Error(), text) {
		tb.Errorf("got %v, want damage with %q", err, text)
	}
}

func ids(tb testing.TB, s journal.Source, filter journal.Filter) (found []uint64) {
	tb.Helper()
	for entry, err := range read(tb, s).Records(ctx, filter) {
		check(tb, err)
		record, err := receipt.ParseRecord(entry.Leaf)
		check(tb, err)
		found = append(found, record.MsgID)
	}
	return found
}

func span(first, last uint64) (all []uint64) {
	for id := first; id <= last; id++ {
		all = append(all, id)
	}
	return all
}

func leaves(tb testing.TB, s journal.Source) (all []string) {
	for entry, err := range read(tb, s).Records(ctx, journal.Filter{}) {
		check(tb, err)
		all = append(all, string(entry.Leaf))
	}
	return all
}

func (r *robot) wantProof(reader *journal.Reader, id uint64) {
	r.tb.Helper()
	proof, err := reader.Proof(ctx, id)
	check(r.tb, err)
	got, err := r.verifier.Proof(proof)
	check(r.tb, err)
	if got.MsgID != id {
		r.tb.Errorf("the proof for %d is of %d", id, got.MsgID)
	}
}

func (r *robot) export(filter journal.Filter) (path string) {
	var out bytes.Buffer
	_, err := read(r.tb, r.public()).Export(ctx, &out, filter)
	check(r.tb, err)
	return r.file(out.Bytes())
}

func (r *robot) file(data []byte) (path string) {
	path = filepath.Join(r.tb.TempDir(), "export.jsonl")
	check(r.tb, os.WriteFile(path, data, 0o600))
	return path
}

func contentOf(tb testing.TB, path string) []byte {
	tb.Helper()
	data, err := os.ReadFile(path)
	check(tb, err)
	return data
}

func (r *robot) path(name string) string { return filepath.Join(r.options.Dir, name) }

func (r *robot) edit(name string, change func([]byte) []byte) {
	check(r.tb, os.WriteFile(r.path(name), change(contentOf(r.tb, r.path(name))), 0o600))
}

func filesIn(tb testing.TB, dir string) map[string][]byte {
	files := map[string][]byte{}
	entries, err := os.ReadDir(dir)
	if !errors.Is(err, fs.ErrNotExist) {
		check(tb, err)
	}
	for _, entry := range entries {
		if name := entry.Name(); name == ring || strings.HasSuffix(name, ".db") {
			files[name] = contentOf(tb, filepath.Join(dir, name))
		}
	}
	return files
}

func folderBytes(tb testing.TB, dir string) (total int64) {
	entries, err := os.ReadDir(dir)
	check(tb, err)
	for _, entry := range entries {
		info, err := entry.Info()
		check(tb, err)
		total += info.Size()
	}
	return total
}

func copyOf(tb testing.TB, dir string) string {
	to := filepath.Join(tb.TempDir(), "copy")
	check(tb, os.CopyFS(to, os.DirFS(dir)))
	return to
}

func second[T any](_ T, err error) error { return err }

// readable counts what a listing of a damaged source gives.
func readable(tb testing.TB, s journal.Source) (records, problems int) {
	tb.Helper()
	for _, err := range read(tb, s).Records(ctx, journal.Filter{}) {
		if err == nil {
			records++
		} else {
			wantDamage(tb, err, "")
			problems++
		}
	}
	return records, problems
}
