package journal_test

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"aegis/journal"
	"aegis/journal/receipt"
)

// fill appends until that fails.
func (r *robot) fill(j *journal.Journal) (err error) {
	for i := 0; i < 1000 && err == nil; i++ {
		_, err = j.Append(r.bulky(100 << 10))
	}
	return err
}

func TestAFullJournalWarnsThenRefusesAndStillRecordsTheHalt(t *testing.T) {
	t.Parallel()
	r, logged := newRobot(t), new(bytes.Buffer)
	r.options.MaxBytes, r.options.Log = journal.MinBytes, slog.New(slog.NewTextHandler(logged, nil))
	j := r.create()
	if err := r.fill(j); !errors.Is(err, journal.ErrFull) || !errors.Is(j.Err(), journal.ErrFull) {
		t.Fatalf("Append: %v; Err: %v", err, j.Err())
	}
	r.append(j, r.halt())
	check(t, j.Close())
	if size := folderBytes(t, r.options.Dir); size > journal.MinBytes || !strings.Contains(logged.String(), "filling") {
		t.Errorf("the files have %d bytes; the log: %s", size, logged)
	}
	if got := ids(t, r.public(), journal.Filter{}); !slices.Equal(got, span(1, r.lastID)) {
		t.Errorf("the journal has %v", got)
	}

	j = r.open()
	r.serve(j)
	if !errors.Is(j.Err(), journal.ErrFull) {
		t.Errorf("after a restart: %v", j.Err())
	}
	_, err := journal.Archive(ctx, r.public(), t.TempDir(), 0)
	check(t, errors.Join(err, j.Err()))
	r.wantResumed(j, r.lastID)
}

func TestRestartsCannotPushAFullJournalPastItsCap(t *testing.T) {
	t.Parallel()
	r := newSimulatedRobot(t)
	r.options.MaxBytes = journal.MinBytes
	check(t, r.create().Close())
	for range 24 {
		j, start := r.open(), r.bulky(600<<10)
		start.Reserved = true
		if _, err := j.Append(start); err != nil && !errors.Is(err, journal.ErrFull) {
			t.Fatal(err)
		}
		j.Close()
	}
	if used, _ := r.open().Room(); used > journal.MinBytes+600<<10 {
		t.Errorf("the journal has %d bytes", used)
	}
}

func TestACapThatIsTooSmallIsRefused(t *testing.T) {
	t.Parallel()
	r := newRobot(t)
	r.options.MaxBytes = journal.MinBytes - 1
	if _, err := r.try(journal.Create); err == nil {
		t.Error("accepted")
	}
}

func TestDropOldestKeepsTheCapAndSaysSo(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newRobot(t)
		r.options.MaxBytes, r.options.DropOldest = journal.MinBytes, true
		j := r.create()
		kept := r.receipt(j)
		for range 40 {
			r.append(j, r.bulky(300<<10))
			synctest.Wait()
			if size := folderBytes(t, r.options.Dir); size > journal.MinBytes {
				t.Fatalf("the files have %d bytes", size)
			}
		}
		check(t, j.Close())
		report := mustVerify(t, r.public(), kept)
		if report.Removed != "dropped" || report.First+report.Records != 41 || report.ReceiptsElsewhere != 1 {
			t.Errorf("%+v", report)
		}
		r.wantResumed(r.open(), 41)
	})
}

// The test runs again in a mount namespace of its own, where it may mount a small filesystem.
// It is not parallel, because a fork holds the file locks of other tests for a moment.
func TestAReallyFullFilesystem(t *testing.T) {
	const inside = "AEGIS_TEST_OWN_MOUNTS"
	if os.Getenv(inside) == "" {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), inside+"=1")
		child.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
		if os.Geteuid() != 0 {
			child.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
			child.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
			child.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
		}
		if out, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v (this test needs root or user namespaces)\n%s", err, out)
		}
		return
	}
	r, disk := newRobot(t), t.TempDir()
	check(t, syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=8m"))
	t.Cleanup(func() { check(t, syscall.Unmount(disk, syscall.MNT_DETACH)) })
	r.options.Dir = filepath.Join(disk, "journal")
	j := r.create()
	kept := []*receipt.Receipt{r.receipt(j)}
	ballast := filepath.Join(disk, "ballast")
	if err := os.WriteFile(ballast, make([]byte, 8<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the disk did not fill: %v", err)
	}

	if err := r.fill(j); !errors.Is(err, syscall.ENOSPC) || !errors.Is(<-j.Faults(), syscall.ENOSPC) {
		t.Fatalf("Append: %v", err)
	}
	r.append(j, r.halt())
	check(t, j.Anchor(ctx))
	j.Close()
	if report := mustVerify(t, r.own(), kept...); report.Signed != r.lastID {
		t.Fatalf("%+v", report)
	}
	j = r.open()
	if err := <-j.Faults(); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("after a restart: %v", err)
	}
	check(t, os.Remove(ballast))
	for j.Err() != nil {
		time.Sleep(10 * time.Millisecond)
	}
	r.wantResumed(j, r.lastID)
	check(t, j.Close())
	mustVerify(t, r.own(), kept...)
}

func TestARoverCommandTakesAtMost250Bytes(t *testing.T) {
	t.Parallel()
	for name, batch := range map[string]int{"10 a second": 1, "full load": 256} {
		synctest.Test(t, func(t *testing.T) {
			r := newRobot(t)
			j := r.create()
			for r.lastID < 1000+20*uint64(batch) {
				r.append(j, r.batch(batch))
				time.Sleep(100 * time.Millisecond)
			}
			r.stop(j)
			each := uint64(len(contentOf(t, r.path(firstSegment)))) / r.lastID
			if t.Logf("%s: %d bytes a record", name, each); each > 250 {
				t.Fail()
			}
		})
	}
}
