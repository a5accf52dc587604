package journal_test

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"aegis/journal"
)

func TestAThousandAlterationsAreEachCaughtWithThePublicIdentity(t *testing.T) {
	t.Parallel()
	r := newSimulatedRobot(t).withRuns(3, 4, 4)
	mustVerify(t, r.public())
	for seed := range uint64(1000) {
		source := r.public()
		how, index := journal.Alter(t, source.Storage, rand.New(rand.NewPCG(seed, 0)))
		report, err := verify(source)
		var damage *journal.Damage
		if !errors.As(err, &damage) || damage.Place == "" {
			t.Fatalf("seed %d, %s: %v", seed, how, err)
		}
		if index >= 0 && report.Signed > uint64(index) {
			t.Fatalf("seed %d, %s at record %d: the report vouches for %d", seed, how, index, report.Signed)
		}
	}
}

// Most of a file is spare room, so a change must either be caught or leave every record as it was.
func TestNoChangedByteOfARealFileChangesTheEvidence(t *testing.T) {
	t.Parallel()
	r, rng := newRobot(t).withRuns(6, 4, 4), rand.New(rand.NewPCG(9, 10))
	want := leaves(t, r.public())
	whole, caught := filesIn(t, r.options.Dir), 0
	for i := range 150 {
		name := []string{firstSegment, firstSegment, ring}[i%3]
		// The headers are at the start of each page.
		at := rng.IntN(min(len(whole[name])/page, 32))*page + rng.IntN([]int{64, page}[i%2])
		file, err := os.OpenFile(r.path(name), os.O_WRONLY, 0)
		check(t, err)
		_, err = file.WriteAt([]byte{whole[name][at] ^ byte(1+rng.IntN(255))}, int64(at))
		check(t, err)
		var got []string
		report, err := read(t, r.public()).Verify(ctx, journal.Checks{Each: func(e journal.Entry) error {
			got = append(got, string(e.Leaf))
			return nil
		}})
		if errors.Is(err, journal.ErrDamaged) {
			caught++
		} else if err != nil || !slices.Equal(got, want) || report.Unsigned > 0 {
			t.Fatalf("byte %d of %s: %+v, %v", at, name, report, err)
		}
		_, err = file.WriteAt(whole[name][at:at+1], int64(at))
		check(t, errors.Join(err, file.Close()))
	}
	if caught < 15 {
		t.Errorf("only %d changes hit anything", caught)
	}
}

func TestAnAlteredCommitInTheRingIsDamageUnlessItIsTheLast(t *testing.T) {
	t.Parallel()
	r := newSimulatedRobot(t)
	j := r.create()
	r.append(j, r.batch(1))
	r.append(j, r.halt())
	check(t, j.Anchor(ctx))
	r.disk.Crash(nil)
	whole := r.disk
	for frame, place := range map[int64]string{1: "record 0", 2: "record 1", 3: "counter"} {
		r.disk = whole.Clone()
		storage := r.disk.Storage()
		check(t, errors.Join(storage.WriteRing(make([]byte, page), frame*page), storage.SyncRing()))
		wantDamage(t, second(verify(r.own())), place)
		wantDamage(t, second(r.try(journal.Open)), place)
	}
}

// A search for a msg_id goes by the first block of each segment, which may hold no record.
func TestAnEmptyBlockCannotHideRecordsFromASearch(t *testing.T) {
	t.Parallel()
	r, to := newRobot(t).withRuns(0), t.TempDir()
	for range 2 {
		r.run(r.batch(10))
		check(t, second(journal.Archive(ctx, r.own(), to, 0)))
	}
	journal.ForgetLastID(t, to, 2)
	wantDamage(t, second(verify(r.at(to))), "hide records")
}

// A search could start in a segment that was added at the end, so it must either fail the check or be no part of the archive.
func TestASegmentAddedToAnArchiveIsNeverReadUnchecked(t *testing.T) {
	t.Parallel()
	r, to := newRobot(t).withRuns(1, 10), t.TempDir()
	check(t, second(journal.Archive(ctx, r.own(), to, 0)))
	other := newRobot(t).withRuns(1, 20)
	check(t, os.Rename(other.path(firstSegment), filepath.Join(to, "00000002.db")))
	mustVerify(t, r.at(to))
	if got := ids(t, r.at(to), journal.Filter{FromID: 5}); !slices.Equal(got, span(5, 10)) {
		t.Errorf("listed %v", got)
	}
	other = newRobot(t).withRuns(1, 10)
	check(t, os.Rename(other.path(firstSegment), filepath.Join(to, "00000002.db")))
	wantDamage(t, second(verify(r.at(to))), "")
}
