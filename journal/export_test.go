package journal_test

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"aegis/journal"
	"aegis/journal/receipt"
)

func TestAnExportVerifiesAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	r := newRobot(t).withRuns(1, 5)
	data := contentOf(t, r.export(journal.Filter{}))
	windows := "\uFEFF" + strings.TrimSpace(strings.ReplaceAll(string(data), "\n", "\r\n"))
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(data)
	check(t, err)
	for _, saved := range [][]byte{[]byte(windows), wide} {
		if report := mustVerify(t, r.at(r.file(saved))); report.Signed != 5 {
			t.Errorf("%+v", report)
		}
	}
	_, plain, _ := bytes.Cut(data, []byte("\n"))
	if _, err := verify(r.at(r.file(plain))); err == nil || !strings.Contains(err.Error(), "not an export with evidence") {
		t.Errorf("records alone: %v", err)
	}
	wantDamage(t, second(verify(newRobot(t).at(r.file(data)))), "not signed by")
	wantDamage(t, second(verify(r.at(r.file(bytes.Replace(data, []byte(`"format":1`), []byte(`"format":"1"`), 1))))), "line 1")
}

func TestAnEditedExportNamesTheStretch(t *testing.T) {
	t.Parallel()
	r := newRobot(t).withRuns(1, 100)
	lines := slices.Collect(bytes.Lines(contentOf(t, r.export(journal.Filter{}))))
	lines[40] = bytes.Replace(lines[40], []byte(`"intent"`), []byte(`"halt"`), 1)
	wantDamage(t, second(verify(r.at(r.file(bytes.Join(lines, nil))))), "lines 34 to 66")

	// Whoever also mends the sum is left with the signature.
	var sum uint32
	for _, line := range lines[33:65] {
		sum = crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), bytes.TrimSpace(line))
	}
	lines[65] = fmt.Appendf(nil, "{\"sum\":%d}\n", sum)
	wantDamage(t, second(verify(r.at(r.file(bytes.Join(lines, nil))))), "after the TPM signed it")
}

func TestEachAlteredExportIsCaught(t *testing.T) {
	t.Parallel()
	r := newSimulatedRobot(t).withRuns(1, 4, 4)
	r.run(r.halt(), r.batch(3))
	path := r.export(journal.Filter{Kinds: []receipt.Kind{receipt.KindIntent}})
	whole := contentOf(t, path)
	for seed := range uint64(500) {
		rng := rand.New(rand.NewPCG(seed, 0))
		altered, how := journal.AlterLines(rng, whole)
		if seed%10 == 0 {
			altered, how = whole[:rng.IntN(len(whole)-1)], "the tail cut"
		}
		check(t, os.WriteFile(path, altered, 0o600))
		if _, err := verify(r.at(path)); err == nil {
			t.Fatalf("seed %d, %s, passed:\n%s", seed, how, altered)
		}
	}
}

// A line that the check of an export reads one way, and a listing another, could fake a gap or hide one.
func TestALineOfAnExportSaysOneThing(t *testing.T) {
	t.Parallel()
	r := newRobot(t).withRuns(1, 100)
	whole := contentOf(t, r.export(journal.Filter{}))
	for _, smuggled := range []string{`"omitted":{"records":7,"hashes":[]}`, `"start":{"format":1,"origin":"","records":0,"hashes":[]}`} {
		edited := bytes.Replace(whole, []byte(`{"sum":`), []byte("{"+smuggled+`,"sum":`), 1)
		wantDamage(t, second(verify(r.at(r.file(edited)))), "line 33")
	}
}

func TestADamagedExportListsWhatIsLeftAndSaysSo(t *testing.T) {
	t.Parallel()
	r := newRobot(t).withRuns(1, 100)
	lines := slices.Collect(bytes.Lines(contentOf(t, r.export(journal.Filter{}))))
	for name, c := range map[string]struct {
		lines [][]byte
		left  int
	}{
		"cut short":      {lines[:11], 10},
		"a line removed": {slices.Concat(lines[:5], lines[6:]), 99},
		"a line garbled": {slices.Concat(lines[:5], [][]byte{[]byte("\x00\x00\n")}, lines[6:]), 99},
	} {
		if records, problems := readable(t, r.at(r.file(bytes.Join(c.lines, nil)))); records != c.left || problems == 0 {
			t.Errorf("%s: %d records and %d problems", name, records, problems)
		}
	}
}
