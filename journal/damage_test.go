package journal_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"aegis/journal"
	"aegis/journal/receipt"
)

func zeroFrom(start, n int) func([]byte) []byte {
	return func(data []byte) []byte {
		clear(data[start:min(start+n, len(data))])
		return data
	}
}

func TestDamageIsNamedKeptAndRecoveredFrom(t *testing.T) {
	t.Parallel()
	cut := func(size int) func([]byte) []byte { return func(data []byte) []byte { return data[:size] } }
	for name, c := range map[string]struct {
		harm  func(r *robot)
		place string
		saved uint64
	}{
		"folder deleted":  {func(r *robot) { os.RemoveAll(r.options.Dir) }, "missing", 0},
		"segment deleted": {func(r *robot) { os.Remove(r.path(firstSegment)) }, "missing", 0},
		"segment emptied": {func(r *robot) { r.edit(firstSegment, cut(0)) }, firstSegment, 0},
		"segment cut":     {func(r *robot) { r.edit(firstSegment, cut(2*page)) }, firstSegment, 0},
		"meta zeroed":     {func(r *robot) { r.edit(firstSegment, zeroFrom(0, 2*page)) }, firstSegment, 0},
		"pages zeroed":    {func(r *robot) { r.edit(firstSegment, zeroFrom(2*page, 1<<20)) }, firstSegment, 0},
		"ring deleted":    {func(r *robot) { os.Remove(r.path(ring)) }, ring, 300},
		"ring cut":        {func(r *robot) { r.edit(ring, cut(100*page)) }, ring, 300},
		"ring zeroed":     {func(r *robot) { r.edit(ring, zeroFrom(0, 1<<30)) }, ring, 300},
		"middle block's page zeroed": {func(r *robot) {
			r.edit(firstSegment, func(data []byte) []byte {
				return zeroFrom(bytes.Index(data, journal.StoredBlocks(t, r.options.Dir)[2])/page*page, page)(data)
			})
		}, "block 2 (from record 100)", 200},
		"older copy": {func(r *robot) {
			older := copyOf(t, r.options.Dir)
			r.run(r.halt())
			r.options.Dir = older
		}, "older copy", 300},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRobot(t).withRuns(3, 100)
			c.harm(r)
			before := filesIn(t, r.options.Dir)
			wantDamage(t, second(r.try(journal.Open)), c.place)
			wantDamage(t, second(verify(r.own())), c.place)

			done, err := journal.Recover(ctx, r.options, "")
			check(t, err)
			if !reflect.DeepEqual(filesIn(t, done.KeptIn), before) {
				t.Error("the damaged files were not kept as they were")
			}
			if done.Saved != c.saved || c.saved > 0 && mustVerify(t, r.at(done.SavedTo)).Signed != c.saved {
				t.Errorf("%+v", done)
			}
			r.wantNewLog()
		})
	}
}

func (r *robot) wantNewLog() {
	r.tb.Helper()
	var first *receipt.Record
	report, err := read(r.tb, r.own()).Verify(ctx, journal.Checks{Each: func(e journal.Entry) (err error) {
		first, err = receipt.ParseRecord(e.Leaf)
		return err
	}})
	check(r.tb, err)
	if report.Signed != 1 || report.Origin == "aegis/rover" || first.Kind != receipt.KindRecovered || !strings.Contains(first.Reason, "damaged") {
		r.tb.Errorf("the new log: %+v, starting %+v", report, first)
	}
	j := r.open()
	resumed := j.Resumed()
	if resumed.Memo != nil || resumed.LastID <= r.lastID || resumed.LastID >= 1<<53 {
		r.tb.Errorf("resumed %+v after the id %d", resumed, r.lastID)
	}
	r.lastID = resumed.LastID
	check(r.tb, j.Close())
}

func TestIDsRiseAcrossRecoveriesOfADeletedJournal(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newRobot(t).withRuns(1, 100)
		for range 2 {
			check(t, os.RemoveAll(r.options.Dir))
			_, err := journal.Recover(ctx, r.options, "")
			check(t, err)
			r.wantNewLog()
			j := r.open()
			for range 10 { // billions of records without a halt
				r.lastID += 1 << 30
				r.append(j, r.batch(1))
				time.Sleep(3 * time.Second)
			}
			check(t, j.Close())
		}
	})
}

func TestRecoverLeavesASoundJournalAlone(t *testing.T) {
	t.Parallel()
	r := newRobot(t).withRuns(1, 100)
	if _, err := journal.Recover(ctx, r.options, ""); !errors.Is(err, journal.ErrNotDamaged) {
		t.Errorf("Recover: %v", err)
	}
	r.wantResumed(r.open(), 100)
}

func TestRecordsAfterDamageCanStillBeListed(t *testing.T) {
	t.Parallel()
	r := newRobot(t).withRuns(3, 100)
	r.edit(firstSegment, func(data []byte) []byte {
		data[bytes.Index(data, journal.StoredBlocks(t, r.options.Dir)[2])+500]++
		return data
	})
	if records, problems := readable(t, r.public()); records != 200 || problems != 1 {
		t.Errorf("%d records and %d problems", records, problems)
	}
}

func TestRemovedSegmentsAreMissed(t *testing.T) {
	t.Parallel()
	r := newRobot(t).withSegments()
	whole := r.options.Dir
	for name, place := range map[string]string{firstSegment: "records 0 to 99", "00000002.db": "00000002.db", "00000005.db": ""} {
		r.options.Dir = copyOf(t, whole)
		check(t, os.Remove(r.path(name)))
		_, err := verify(r.public())
		if name == "00000005.db" { // the ring still holds the newest segment's commits
			check(t, err)
			r.wantResumed(r.open(), 404)
			continue
		}
		wantDamage(t, err, place)
		wantDamage(t, second(r.try(journal.Open)), place)
	}
}

func TestPagesThatWouldCrashBboltAreDamage(t *testing.T) {
	t.Parallel()
	const branch, leaf = 1, 2
	for flags, harm := range map[uint16]func(p []byte, number int){
		branch: func(p []byte, number int) { binary.NativeEndian.PutUint64(p[24:], uint64(number)) }, // its own first child
		leaf:   func(p []byte, _ int) { binary.NativeEndian.PutUint32(p[28:], 1<<31-1) },             // a value of 2 GiB
	} {
		r := newRobot(t).withRuns(0)
		journal.AddEmptyBlocks(t, r.options.Dir, 20)
		r.edit(firstSegment, func(data []byte) []byte {
			for number := range len(data) / page {
				if p := data[number*page:]; binary.NativeEndian.Uint16(p[8:]) == flags {
					harm(p, number)
				}
			}
			return data
		})
		wantDamage(t, second(r.try(journal.Open)), "index pages")
	}
}

func TestAJournalDeletedUnderTheGateTakesNoRecords(t *testing.T) {
	t.Parallel()
	r := newRobot(t)
	j := r.create()
	check(t, os.RemoveAll(r.options.Dir))
	if _, err := j.Append(r.batch(1)); err == nil {
		t.Error("confirmed a record that no file holds")
	}
}

func TestAnUnauthenticTailIsSetAsideAndNeverSigned(t *testing.T) {
	t.Parallel()
	r := newRobot(t).withRuns(1, 100)
	journal.ForgeCommit(t, r.options.Dir, `{"kind":"reset","msg_id":101,"timestamp":""}`)
	if report := mustVerify(t, r.public()); report.Signed != 100 || report.Unsigned != 1 {
		t.Errorf("a stranger sees %+v", report)
	}
	wantDamage(t, second(verify(r.own())), "record 100")

	j := r.open()
	if resumed := j.Resumed(); resumed.SetAsideRecords != 1 || !bytes.Contains(contentOf(t, r.path(resumed.SetAside)), []byte("reset")) {
		t.Errorf("%+v", resumed)
	}
	r.wantResumed(j, 100)
	check(t, j.Close())
	mustVerify(t, r.own())
}

// mix takes each sector from one of two versions of a file.
func mix(rng *rand.Rand, before, after []byte) []byte {
	mixed, share := slices.Clone(after), rng.Float64()
	before = append(slices.Clone(before), make([]byte, len(after)-len(before))...)
	for at := 0; at < len(after); at += 512 {
		if rng.Float64() < share*share {
			copy(mixed[at:at+512], before[at:])
		}
	}
	return mixed
}

// Time stands still in the bubble, so nothing but the test's own calls writes to the files.
func TestTornWritesOfRealFiles(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r, rng := newRobot(t), rand.New(rand.NewPCG(7, 8))
		j := r.create()
		kept := r.receipt(j)
		crashed := *r
		crashed.options.Dir = t.TempDir()
		restart := func(files map[string][]byte) journal.Resume {
			for name, data := range files {
				check(t, os.WriteFile(crashed.path(name), data, 0o600))
			}
			report := mustVerify(t, crashed.own(), kept)
			j := crashed.open()
			defer j.Close()
			if resumed := j.Resumed(); report.Records != resumed.LastID || report.Torn != resumed.SetAsideRecords {
				t.Fatalf("verify says %+v, and a restart %+v", report, resumed)
			}
			return j.Resumed()
		}
		torn, drains := 0, 0
		for range 36 { // more than once round the ring
			before, confirmed := filesIn(t, r.options.Dir), r.lastID
			r.append(j, r.batch(1+rng.IntN(256)))
			synctest.Wait()
			after := filesIn(t, r.options.Dir)

			resumed := restart(map[string][]byte{ring: mix(rng, before[ring], after[ring]), firstSegment: before[firstSegment]})
			if resumed.LastID != confirmed && resumed.LastID != r.lastID {
				t.Fatalf("resumed at %d, with %d confirmed", resumed.LastID, confirmed)
			}
			torn += resumed.SetAsideRecords
			if bytes.Equal(before[firstSegment], after[firstSegment]) {
				continue
			}
			// bbolt syncs its data pages before it writes one of its two meta pages.
			drains++
			from, to := before[firstSegment], after[firstSegment]
			for _, segment := range [][]byte{
				slices.Concat(from[:2*page], mix(rng, from[2*page:], to[2*page:])),
				slices.Concat(mix(rng, from[:2*page], to[:2*page]), to[2*page:]),
			} {
				if got := restart(map[string][]byte{ring: after[ring], firstSegment: segment}).LastID; got != r.lastID {
					t.Fatalf("a torn drain resumed at %d of %d", got, r.lastID)
				}
			}
		}
		if torn == 0 || drains < 4 {
			t.Errorf("only %d records were torn, in %d drains", torn, drains)
		}
	})
}

func TestTheNewestRecordsOutliveTheirSegment(t *testing.T) {
	t.Parallel()
	r := newRobot(t).withSegments()
	r.edit("00000005.db", zeroFrom(0, 2*page))
	wantDamage(t, second(verify(r.own())), "00000005.db")
	if records, _ := readable(t, r.public()); records != 404 {
		t.Errorf("%d records are listed", records)
	}
	if done, err := journal.Recover(ctx, r.options, ""); err != nil || done.Saved != 404 {
		t.Errorf("%+v, %v", done, err)
	}
}

func TestARecoveryThatCannotSaveChangesNothing(t *testing.T) {
	t.Parallel()
	r := newRobot(t).withSegments()
	r.edit("00000002.db", zeroFrom(0, 2*page))
	if _, err := journal.Recover(ctx, r.options, r.path("no such folder/saved.jsonl")); err == nil {
		t.Fatal("saved to nowhere")
	}
	r.wantResumed(r.open(), 404)
}
