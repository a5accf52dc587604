package journal_test

import (
	"bytes"
	"errors"
	"io/fs"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"aegis/journal"
	"aegis/journal/receipt"
)

func TestEveryRecordOfEveryBatchHasAReceipt(t *testing.T) {
	t.Parallel()
	r := newRobot(t)
	j := r.create()
	for _, n := range []int{1, 1, 2, 3, 256, 7, 256, 256, 256, 256, 256, 1, 31} {
		b := r.batch(n)
		b.Receipts = true
		c := r.append(j, b)
		for i, record := range b.Records {
			proof, err := c.Proof(i)
			check(t, err)
			got, err := r.verifier.Proof(proof)
			check(t, err)
			if got.HashTag != record.HashTag || got.Index != record.MsgID-1 || !bytes.Equal(got.Leaf, c.Record(i)) {
				t.Fatalf("the receipt for id %d is of record %d: %s", record.MsgID, got.Index, got.Leaf)
			}
		}
	}
	check(t, j.Close())
	r.wantResumed(r.open(), r.lastID)
}

func TestAHaltHasATPMProofOnceTheReceiptKeyIsWiped(t *testing.T) {
	t.Parallel()
	r := newRobot(t)
	j := r.create()
	r.tpm.Wipe()
	b := r.halt()
	b.Receipts = true
	c := r.append(j, b)
	if _, err := c.Proof(0); err == nil {
		t.Error("a wiped key signed a receipt")
	}
	proof, err := c.TPMProof(ctx, 0)
	check(t, err)
	_, err = r.verifier.Proof(proof)
	check(t, err)
}

func TestAStartRecordVouchesForBothKeys(t *testing.T) {
	t.Parallel()
	r := newRobot(t)
	c := r.append(r.create(), journal.Batch{Records: []receipt.Record{{Kind: receipt.KindStart, MsgID: 1}}})
	if !bytes.Contains(c.Record(0), []byte(r.options.Identity.Fingerprint)) {
		t.Errorf("no fingerprint in %s", c.Record(0))
	}
}

func TestCreateNeverOverwritesAndOpenIsExclusive(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newRobot(t)
		j := r.create()
		r.append(j, r.batch(3))
		if _, err := r.try(journal.Open); !errors.Is(err, journal.ErrLocked) {
			t.Errorf("a second Open: %v", err)
		}
		check(t, j.Close())
		if _, err := j.Append(journal.Batch{}); !errors.Is(err, journal.ErrClosed) {
			t.Errorf("Append after Close: %v", err)
		}
		if _, err := r.try(journal.Create); !errors.Is(err, fs.ErrExist) {
			t.Errorf("a second Create: %v", err)
		}
		r.wantResumed(r.open(), 3)
	})
}

func TestACommitCostsOneSync(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newSimulatedRobot(t)
		j := r.create()
		before := r.disk.Syncs()
		for range 1000 {
			r.append(j, r.batch(1))
			time.Sleep(100 * time.Millisecond)
		}
		if syncs := r.disk.Syncs() - before; syncs != 1000 {
			t.Errorf("1000 commits and their checkpoints took %d syncs", syncs)
		}
		time.Sleep(5 * time.Second)
		idle := r.disk.Syncs()
		time.Sleep(time.Hour)
		if r.disk.Syncs() != idle {
			t.Error("an idle journal writes")
		}
	})
}

func TestBatchesOfAnySizeSurviveAPowerCut(t *testing.T) {
	t.Parallel()
	r := newSimulatedRobot(t)
	j := r.create()
	for _, size := range []int{4000, 900 << 10, 900 << 10, 2 << 20, 10, 1 << 20} {
		r.append(j, r.bulky(size))
		r.disk.Crash(nil)
		j.Close()
		j = r.open()
		r.wantResumed(j, r.lastID)
	}
}

func TestABatchOverALimitIsRefusedWhole(t *testing.T) {
	t.Parallel()
	r := newSimulatedRobot(t)
	j := r.create()
	b := r.batch(2)
	b.Records[1].Reason = strings.Repeat("x", receipt.MaxRecordBytes)
	for _, b := range []journal.Batch{b, {Records: b.Records[:1], Memo: make([]byte, journal.MaxMemoBytes+1)}} {
		if _, err := j.Append(b); err == nil {
			t.Fatal("accepted")
		}
	}
	if got := r.receipt(j).Index; got != 0 {
		t.Errorf("%d refused records were kept", got)
	}
}

func TestAFailedCommitIsWrittenWhenTheDiskIsBack(t *testing.T) {
	t.Parallel()
	for _, size := range []int{100, 2 << 20} {
		synctest.Test(t, func(t *testing.T) {
			r := newSimulatedRobot(t)
			j := r.create()
			r.append(j, r.batch(2))
			r.disk.Fail(syscall.EIO)
			for _, b := range []journal.Batch{r.bulky(size), r.halt()} {
				if _, err := j.Append(b); !errors.Is(err, syscall.EIO) || !errors.Is(j.Err(), syscall.EIO) {
					t.Fatalf("Append: %v; Err: %v", err, j.Err())
				}
			}
			r.disk.Fail(nil)
			time.Sleep(5 * time.Second)
			check(t, j.Err())
			r.disk.Crash(nil)
			r.wantResumed(r.open(), 4)
		})
	}
}

func TestBackgroundFailuresAreToldApart(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newSimulatedRobot(t)
		j := r.create()
		r.tpm.Hang()
		r.append(j, r.batch(1))
		if err := <-j.Faults(); !errors.Is(err, journal.ErrTPM) {
			t.Errorf("a hung TPM: %v", err)
		}
		r.tpm.Heal()
		r.disk.Fill(true)
		r.append(j, r.bulky(600<<10))
		if err := <-j.Faults(); !errors.Is(err, syscall.ENOSPC) || errors.Is(err, journal.ErrTPM) || j.Err() == nil {
			t.Errorf("a full disk: %v; Err: %v", err, j.Err())
		}
		r.disk.Fill(false)
		time.Sleep(2 * time.Second)
		check(t, j.Err())
	})
}

func TestASlowTPMNeverDelaysAppend(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newSimulatedRobot(t)
		j := r.create()
		r.tpm.Delay(200 * time.Millisecond)
		r.append(j, r.batch(1))
		anchored := make(chan error)
		go func() { anchored <- j.Anchor(ctx) }()
		for range 100 {
			time.Sleep(30 * time.Millisecond)
			start := time.Now()
			r.append(j, r.batch(1))
			if waited := time.Since(start); waited != 0 {
				t.Fatalf("Append waited %v", waited)
			}
		}
		check(t, <-anchored)
	})
}

func TestCloseGivesUpOnAHungDisk(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newSimulatedRobot(t)
		j := r.create()
		r.disk.Hang()
		appended := make(chan error)
		go func() {
			_, err := j.Append(r.batch(1))
			appended <- err
		}()
		synctest.Wait()
		start := time.Now()
		if err := j.Close(); err == nil || time.Since(start) > journal.CloseTimeout {
			t.Errorf("Close took %v and said %v", time.Since(start), err)
		}
		if <-appended == nil {
			t.Error("Append confirmed a commit that was never synced")
		}
	})
}

// The power fails at a random moment of appends, drains, checkpoints, anchors and shutdowns.
func TestAPowerCutAtAnyMomentLosesNothingConfirmed(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newSimulatedRobot(t)
		r.options.MaxBytes, r.options.DropOldest = journal.MinBytes, true
		j := r.create()
		r.append(j, r.batch(1))
		r.disk.SetDelay(15 * time.Millisecond)
		rng, setAside := rand.New(rand.NewPCG(3, 4)), 0
		for round := range 100 {
			r.tpm.Delay(time.Duration(rng.IntN(40)) * time.Millisecond)
			done := make(chan uint64)
			go func() { done <- r.workUntilFailure(j) }()
			time.Sleep(time.Duration(rng.IntN(400_000)) * time.Microsecond)
			r.disk.Crash(rng)
			confirmed := <-done
			j.Close()

			j = r.open()
			resumed := j.Resumed()
			if resumed.LastID != confirmed && resumed.LastID != r.lastID {
				t.Fatalf("round %d: resumed at %d, with %d confirmed and %d sent", round, resumed.LastID, confirmed, r.lastID)
			}
			if resumed.SetAside != "" {
				setAside++
				if r.disk.Aside(resumed.SetAside) == nil || uint64(resumed.SetAsideRecords) != r.lastID-confirmed {
					t.Fatalf("round %d: set aside %+v, with %d unconfirmed", round, resumed, r.lastID-confirmed)
				}
			}
			r.wantResumed(j, resumed.LastID)
		}
		if setAside == 0 {
			t.Error("no commit was torn")
		}
	})
}

func (r *robot) workUntilFailure(j *journal.Journal) (confirmed uint64) {
	for {
		confirmed = r.lastID
		var err error
		switch r.rng.IntN(20) {
		case 0, 1, 2:
			err = j.Anchor(ctx)
		case 3:
			j.Close()
			return confirmed
		case 4:
			_, err = j.Append(r.bulky(1100 << 10 >> r.rng.IntN(6)))
		default:
			_, err = j.Append(r.batch(1 + r.rng.IntN(20)))
		}
		if err != nil {
			return confirmed
		}
	}
}

func TestAnOlderCopyCannotClearAHalt(t *testing.T) {
	t.Parallel()
	r := newSimulatedRobot(t)
	j := r.create()
	r.append(j, r.batch(3))
	check(t, j.Anchor(ctx))
	older := r.disk.Clone()
	r.append(j, r.halt())
	r.stop(j)

	r.disk = older
	wantDamage(t, second(r.try(journal.Open)), "aegis journal recover")
}

func TestAnchorSparesTheCounter(t *testing.T) {
	t.Parallel()
	r := newSimulatedRobot(t)
	j := r.create()
	before, _ := r.tpm.Counter(ctx)
	r.append(j, r.halt())
	for range 5 {
		check(t, j.Anchor(ctx))
	}
	if after, _ := r.tpm.Counter(ctx); after != before+1 {
		t.Errorf("one halt took %d steps", after-before)
	}
}

func TestAJournalCopiedToAnotherTPMDoesNotOpen(t *testing.T) {
	t.Parallel()
	other := newRobot(t)
	other.disk = newSimulatedRobot(t).withRuns(0).disk
	wantDamage(t, second(other.try(journal.Open)), "another TPM")
}
