package journal_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"aegis/journal"
)

func TestTheArchiveAndTheRestEachVerify(t *testing.T) {
	t.Parallel()
	r, to := newRobot(t).withSegments(), filepath.Join(t.TempDir(), "archive")
	archive := func(source journal.Source, keep int64) journal.Report {
		t.Helper()
		report, err := journal.Archive(ctx, source, to, keep)
		check(t, err)
		all := append(ids(t, r.at(to), journal.Filter{}), ids(t, r.public(), journal.Filter{})...)
		rest := mustVerify(t, r.own())
		if !slices.Equal(all, span(1, r.lastID)) || rest.Removed != "archived" || mustVerify(t, r.at(to)).Signed != rest.First {
			t.Fatalf("together they have %v; the rest: %+v", all, rest)
		}
		return report
	}
	if _, err := journal.Archive(ctx, r.public(), to, 0); err == nil {
		t.Error("archived with neither the gate nor the TPM")
	}
	if report := archive(r.own(), 1<<20); report.Records == 0 || report.Records == r.lastID {
		t.Errorf("with the gate stopped: %+v", report)
	}
	j := r.open()
	r.serve(j)
	r.append(j, r.batch(5))
	if report := archive(r.public(), 0); report.Records != r.lastID {
		t.Errorf("with the gate running: %+v", report)
	}
	if report := archive(r.public(), 0); report.Kind != "" {
		t.Errorf("with nothing to move: %+v", report)
	}
	r.wantProof(read(t, r.at(to)), r.lastID)
	r.receipt(j)
	r.wantProof(read(t, r.public()), r.lastID)

	segments, err := filepath.Glob(filepath.Join(to, "*.db"))
	check(t, err)
	for _, gone := range []int{0, 1, len(segments) - 1} {
		damaged := copyOf(t, to)
		check(t, os.Remove(filepath.Join(damaged, filepath.Base(segments[gone]))))
		wantDamage(t, second(verify(r.at(damaged))), "")
		if _, problems := readable(t, r.at(damaged)); gone > 0 && problems == 0 {
			t.Errorf("a listing does not miss %s", segments[gone])
		}
	}
}

func TestArchiveHarmsNeitherSide(t *testing.T) {
	t.Parallel()
	r, other, taken := newRobot(t).withSegments(), newRobot(t), t.TempDir()
	other.rng.Uint64() // so that its records differ
	other.withSegments()
	_, err := journal.Archive(ctx, other.own(), taken, 2<<20)
	check(t, err)
	for _, to := range []string{taken, other.options.Dir, r.options.Dir} {
		if _, err := journal.Archive(ctx, r.own(), to, 0); err == nil {
			t.Errorf("archived into %s", to)
		}
	}
	mustVerify(t, other.at(taken))
	mustVerify(t, other.own())
	if report := mustVerify(t, r.own()); report.Records != r.lastID {
		t.Errorf("%+v", report)
	}
}

func TestAnArchiveStillVerifiesAfterAFailureToAddToIt(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(r *robot, source *journal.Source, interrupt func()){
		"interrupted": func(_ *robot, source *journal.Source, interrupt func()) {
			source.Progress = func(_, _ uint64) { interrupt() }
		},
		"the journal is damaged": func(r *robot, _ *journal.Source, _ func()) { r.edit("00000004.db", zeroFrom(0, 2*page)) },
	} {
		t.Run(name, func(t *testing.T) {
			r, to := newRobot(t).withSegments(), t.TempDir()
			held, err := journal.Archive(ctx, r.own(), to, 1500<<10)
			check(t, err)
			source := r.own()
			brief, interrupt := context.WithCancel(ctx)
			defer interrupt()
			spoil(r, &source, interrupt)
			if _, err := journal.Archive(brief, source, to, 0); err == nil {
				t.Fatal("it went through")
			}
			if got := mustVerify(t, r.at(to)); got != held || !slices.Equal(ids(t, r.at(to), journal.Filter{}), span(1, held.Records)) {
				t.Errorf("the archive had %+v, and has %+v", held, got)
			}
			if brief.Err() != nil {
				if all, err := journal.Archive(ctx, r.own(), to, 0); err != nil || all.Signed != 404 {
					t.Errorf("run again: %+v, %v", all, err)
				}
			}
		})
	}
}

// Only the gate writes the record that tells of a tail which was set aside.
func TestArchiveLeavesABadTailToTheGate(t *testing.T) {
	t.Parallel()
	for name, torn := range map[string]bool{"forged": false, "torn": true} {
		r := newRobot(t).withRuns(1, 10)
		journal.ForgeCommit(t, r.options.Dir, `{"kind":"reset","msg_id":11,"timestamp":""}`)
		if torn {
			r.edit(ring, func(data []byte) []byte { return bytes.Replace(data, []byte(`"reset"`), make([]byte, 7), 1) })
		}
		if _, err := journal.Archive(ctx, r.own(), t.TempDir(), 0); err == nil || !strings.Contains(err.Error(), "start the gate") {
			t.Errorf("%s: %v", name, err)
		}
		if r.open().Resumed().SetAside == "" {
			t.Errorf("%s: the next start does not hear of it", name)
		}
	}
}
