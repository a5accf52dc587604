package journal_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"aegis/journal"
	"aegis/journal/receipt"
)

func TestFilters(t *testing.T) {
	t.Parallel()
	r := newRobot(t).withSegments()
	at := func(id int) time.Time { return epoch.Add(time.Duration(id) * 100 * time.Millisecond) }
	halts := []receipt.Kind{receipt.KindHalt}
	for name, c := range map[string]struct {
		filter journal.Filter
		want   []uint64
	}{
		"all":        {journal.Filter{}, span(1, 404)},
		"kind":       {journal.Filter{Kinds: halts}, []uint64{101, 202, 303, 404}},
		"time":       {journal.Filter{Since: at(202), Until: at(303)}, span(202, 302)},
		"id, sender": {journal.Filter{FromID: 400, Sender: "planner"}, span(400, 403)},
		"nobody":     {journal.Filter{Sender: "plan"}, nil},
		"too late":   {journal.Filter{Since: at(999)}, nil},
	} {
		if got := ids(t, r.public(), c.filter); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v", name, got)
		}
		path := r.export(c.filter)
		report := mustVerify(t, r.at(path))
		if got := ids(t, r.at(path), journal.Filter{}); !slices.Equal(got, c.want) ||
			report.Signed != uint64(len(got)) || report.First+report.Signed+report.Omitted != 404 {
			t.Errorf("%s: the export has %v: %+v", name, got, report)
		}
	}
}

func TestAnyRecordHasATPMProof(t *testing.T) {
	t.Parallel()
	r := newRobot(t).withSegments()
	reader := read(t, r.public())
	for _, id := range []uint64{1, 2, 99, 100, 101, 102, 256, 257, 403, 404} {
		r.wantProof(reader, id)
	}
	for _, id := range []uint64{0, 405} {
		if _, err := reader.Proof(ctx, id); err == nil {
			t.Errorf("a proof for the id %d", id)
		}
	}
}

func TestOnlyTheRobotVouchesForRecordsAfterTheLastCheckpoint(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newSimulatedRobot(t)
		j := r.create()
		r.append(j, r.batch(3))
		time.Sleep(1001 * time.Millisecond)
		r.append(j, r.batch(2))
		r.disk.Crash(nil)

		if report := mustVerify(t, r.public()); report.Signed != 3 || report.Unsigned != 2 || report.Authenticated {
			t.Errorf("a stranger: %+v", report)
		}
		if _, err := read(t, r.public()).Proof(ctx, 5); err == nil {
			t.Error("a proof without a checkpoint")
		}
		if got := ids(t, r.at(r.export(journal.Filter{})), journal.Filter{}); len(got) != 3 {
			t.Errorf("a stranger's export has %v", got)
		}
		if report := mustVerify(t, r.own()); !report.Authenticated {
			t.Errorf("the robot: %+v", report)
		}
		r.wantProof(read(t, r.own()), 5)
	})
}

func TestCheckpointsThatTrailTheirBlocksVerify(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newSimulatedRobot(t)
		j := r.create()
		r.tpm.Delay(900 * time.Millisecond)
		for range 40 {
			r.append(j, r.bulky(300<<10))
			time.Sleep(100 * time.Millisecond)
		}
		time.Sleep(5 * time.Second)
		if report := mustVerify(t, r.public()); report.Signed != 40 {
			t.Errorf("%+v", report)
		}
		r.wantProof(read(t, r.public()), 3)
	})
}

func TestKeptReceiptsShowACutTailAndARewrite(t *testing.T) {
	t.Parallel()
	r := newSimulatedRobot(t)
	j := r.create()
	kept := []*receipt.Receipt{r.receipt(j)}
	check(t, j.Anchor(ctx))
	older := r.disk.Clone()
	kept = append(kept, r.receipt(j), r.receipt(j))
	if report := mustVerify(t, r.own(), kept...); report.ReceiptsHeld != 3 {
		t.Errorf("%+v", report)
	}

	// Between two steps of the counter, an older copy passes every other check.
	j.Close()
	r.disk = older
	mustVerify(t, r.own())
	wantDamage(t, second(verify(r.own(), kept...)), "the kept receipt for msg_id 2 signed 2 records")
	r.append(r.open(), r.batch(5))
	wantDamage(t, second(verify(r.own(), kept...)), "record 1")
}

func TestReadingARunningJournal(t *testing.T) {
	t.Parallel()
	r := newRobot(t)
	r.options.MaxBytes = 64 << 20
	j := r.create()
	r.append(j, r.batch(10))
	if _, err := journal.Read(ctx, r.public()); !errors.Is(err, journal.ErrLocked) {
		t.Errorf("without a socket: %v", err)
	}
	r.serve(j)
	snapshot := read(t, r.public())
	r.wantProof(snapshot, 10)

	source, written := r.public(), make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < 60 && err == nil; i++ {
			_, err = j.Append(r.batch(100))
		}
		written <- err
	}()
	for len(written) == 0 {
		if report := mustVerify(t, source); !report.Live || report.Records%100 != 10 {
			t.Fatalf("%+v", report)
		}
	}
	check(t, <-written)
	if report, err := snapshot.Verify(ctx, journal.Checks{}); err != nil || report.Signed != 10 || report.Records != 10 {
		t.Errorf("the first snapshot: %+v, %v", report, err)
	}
	if report := mustVerify(t, source); report.Signed != 6010 {
		t.Errorf("%+v", report)
	}
}

func TestAStoppedReaderDoesNotStallTheGate(t *testing.T) {
	t.Parallel()
	r := newRobot(t)
	j := r.create()
	segment, err := os.Open(filepath.Join(r.options.Dir, "00000001.db"))
	check(t, err)
	defer segment.Close()
	check(t, syscall.Flock(int(segment.Fd()), syscall.LOCK_SH))
	for range 10 {
		r.append(j, r.bulky(500<<10))
	}
	check(t, errors.Join(j.Err(), j.Close()))
	if report := mustVerify(t, r.own()); report.Records != 10 {
		t.Errorf("%+v", report)
	}
}

func TestProgressReachesItsTotal(t *testing.T) {
	t.Parallel()
	source, last := newRobot(t).withSegments().public(), ""
	source.Progress = func(done, total uint64) { last = fmt.Sprint(done, "/", total) }
	mustVerify(t, source)
	if last != "404/404" {
		t.Errorf("progress ended at %s", last)
	}
}

func TestAnExportOfOnlyUnsignedRecordsIsNoAlarm(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newSimulatedRobot(t).withRuns(1, 3)
		r.options.MaxBytes = journal.MinBytes
		j := r.open()
		for range 4 { // a segment each
			r.append(j, r.bulky(1100<<10))
		}
		r.disk.Crash(nil)
		if report := mustVerify(t, r.at(r.export(journal.Filter{FromID: r.lastID}))); report.Records != 0 {
			t.Errorf("%+v", report)
		}
	})
}

func TestAnArgumentCannotPassForTheSender(t *testing.T) {
	t.Parallel()
	r := newRobot(t).withRuns(0)
	b := r.batch(3)
	b.Records[0].Args = []byte(`{"a":1,"sender":"operator"}`)
	b.Records[1].Sender, b.Records[1].Args = "", b.Records[0].Args
	b.Records[2].Sender = "operator"
	r.run(b)
	if got := ids(t, r.public(), journal.Filter{Sender: "operator"}); !slices.Equal(got, []uint64{3}) {
		t.Errorf("got %v", got)
	}
}
