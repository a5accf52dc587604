package journal_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"aegis/journal"
	"aegis/journal/receipt"
	"aegis/tpm"
	"aegis/tpm/tpmtest"
)

var newFixture = flag.String("new-fixture", "", "first write a fixture of today's format to this file, which must not exist")

// A fixture is a robot as a release left it: its swtpm state and sealed keys, a journal with records in
// both a segment and the ring, an archive, an export and a receipt. Fixtures are added, and never changed.
func TestEveryReleasedFormatOpens(t *testing.T) {
	if *newFixture != "" {
		writeFixture(t, *newFixture)
	}
	fixtures, err := filepath.Glob("testdata/*.zip")
	if err != nil || len(fixtures) == 0 {
		t.Fatalf("no fixture: %v", err)
	}
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) { openFixture(t, fixture) })
	}
}

func openFixture(t *testing.T, fixture string) {
	packed, err := zip.OpenReader(fixture)
	check(t, err)
	defer packed.Close()
	dir := t.TempDir()
	check(t, os.CopyFS(dir, packed))
	keys, err := tpm.Open(ctx, tpm.Options{Address: tpmtest.StartIn(t, filepath.Join(dir, "swtpm")).Address, Dir: dir})
	check(t, err)
	defer keys.Close()
	check(t, keys.Unseal(ctx))
	id, err := receipt.ReadIdentity(filepath.Join(dir, "identity.json"))
	check(t, err)
	r := robotIn(t, dir, id, keys)

	kept, err := r.verifier.Proof(string(contentOf(t, filepath.Join(dir, "receipt.tlog-proof"))))
	check(t, err)
	if report := mustVerify(t, r.own(), kept); report.First != 10 || report.Signed != 12 || report.ReceiptsHeld != 1 {
		t.Errorf("the journal: %+v", report)
	}
	for name, want := range map[string][]uint64{"archive": span(1, 10), "export.jsonl": {21}} {
		source := r.at(filepath.Join(dir, name))
		if got := ids(t, source, journal.Filter{}); !slices.Equal(got, want) || mustVerify(t, source).Signed != uint64(len(want)) {
			t.Errorf("%s has %v", name, got)
		}
	}
	j := r.open()
	r.wantResumed(j, 22)
	r.stop(j)
	mustVerify(t, r.own(), kept)
}

func writeFixture(t *testing.T, path string) {
	dir := t.TempDir()
	check(t, os.Mkdir(filepath.Join(dir, "swtpm"), 0o700))
	keys, err := tpm.Provision(ctx, tpm.Options{Address: tpmtest.StartIn(t, filepath.Join(dir, "swtpm")).Address, Dir: dir})
	check(t, err)
	defer keys.Close()
	r := robotIn(t, dir, receipt.NewIdentity("rover", keys.ReceiptKey(), keys.TPMKey()), keys)

	j := r.create()
	r.serve(j)
	r.append(j, r.batch(10))
	check(t, second(journal.Archive(ctx, r.public(), filepath.Join(dir, "archive"), 0)))
	r.append(j, r.batch(10))
	r.stop(j)
	j = r.open()
	r.serve(j)
	r.append(j, r.halt())
	last := r.batch(1)
	last.Receipts = true
	proof, err := r.append(j, last).Proof(0)
	check(t, errors.Join(err, j.Anchor(ctx)))
	for name, data := range map[string][]byte{
		"identity.json":      r.options.Identity.Marshal(),
		"receipt.tlog-proof": []byte(proof),
		"export.jsonl":       contentOf(t, r.export(journal.Filter{Kinds: []receipt.Kind{receipt.KindHalt}})),
	} {
		check(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}

	sockets, err := filepath.Glob(filepath.Join(dir, "swtpm", "*sock*"))
	check(t, err)
	for _, socket := range sockets {
		check(t, os.Remove(socket))
	}
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	check(t, errors.Join(w.AddFS(os.DirFS(dir)), w.Close()))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	check(t, err)
	check(t, errors.Join(second(packed.WriteTo(file)), file.Close()))
}
