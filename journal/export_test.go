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

	"aegis/journal"
	"aegis/journal/receipt"
)

func TestAnExportVerifiesAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	r := newRobot(t).withRuns(1, 5)
	data := contentOf(t, r.export(journal.Filter{}))
	windows := "\uFEFF" + strings.TrimSpace(strings.ReplaceAll(string(data), "\n", "\r\n"))
	if report := mustVerify(t, r.at(r.file([]byte(windows)))); report.Signed != 5 {
		t.Errorf("%+v", report)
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
