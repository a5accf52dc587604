package journal_test

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"aegis/journal"
	"aegis/journal/journaltest"
	"aegis/journal/receipt"
	"aegis/tpm/tpmtest"
)

var (
	ctx = context.Background()
	// epoch is the timestamp of record 0. Records follow at 10 a second.
	epoch = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)
)

// robot is an identity with its TPM and its disk, across restarts.
type robot struct {
	tb       testing.TB
	options  journal.Options
	tpm      *tpmtest.Fake
	disk     *journaltest.Disk // nil for real files
	verifier *receipt.Verifier
	rng      *rand.Rand
	lastID   uint64
	dial     func(context.Context) (net.Conn, error)
}

// newRobot returns a robot whose journal will be in real files.
func newRobot(tb testing.TB) *robot {
	tb.Helper()
	tpm := tpmtest.NewFake()
	r := robotIn(tb, tb.TempDir(), receipt.NewIdentity("rover", tpm.ReceiptKey(), tpm.TPMKey()), tpm)
	r.tpm = tpm
	return r
}

func robotIn(tb testing.TB, dir string, id receipt.Identity, keys journal.Signer) *robot {
	tb.Helper()
	verifier, err := receipt.NewVerifier(id)
	check(tb, err)
	return &robot{
		tb: tb, verifier: verifier, rng: rand.New(rand.NewPCG(1, 2)),
		options: journal.Options{Dir: filepath.Join(dir, "journal"), Identity: id, Signer: keys},
	}
}

func newSimulatedRobot(tb testing.TB) *robot {
	r := newRobot(tb)
	r.disk = journaltest.NewDisk()
	return r
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func (r *robot) try(start func(context.Context, journal.Options) (*journal.Journal, error)) (*journal.Journal, error) {
	o := r.options
	if r.disk != nil {
		o.Storage = r.disk.Storage()
	}
	j, err := start(ctx, o)
	if err == nil {
		r.tb.Cleanup(func() { j.Close() })
	}
	return j, err
}

func (r *robot) create() *journal.Journal {
	r.tb.Helper()
	j, err := r.try(journal.Create)
	check(r.tb, err)
	return j
}

func (r *robot) open() *journal.Journal {
	r.tb.Helper()
	j, err := r.try(journal.Open)
	check(r.tb, err)
	return j
}

func (r *robot) noise(n int) string {
	data := make([]byte, n/2)
	_, _ = rand.NewChaCha8([32]byte(binary.BigEndian.AppendUint64(make([]byte, 24), r.rng.Uint64()))).Read(data) // it never fails
	return hex.EncodeToString(data)
}

// command returns a rover's next command, with as much in it that will not compress as a real one has.
func (r *robot) command() receipt.Record {
	r.lastID++
	since := time.Duration(r.lastID)*100*time.Millisecond + time.Duration(r.rng.IntN(5e6))
	return receipt.Record{
		Kind: receipt.KindIntent, MsgID: r.lastID, Timestamp: epoch.Add(since).Format(time.RFC3339Nano),
		Boot: "0b6f1c52-7d0e-4c7b-9a55-3e1f6f2f8d41", MonoNs: int64(since), Sender: "planner", ID: r.noise(16),
		Intent: "drive", HashTag: r.noise(64), Released: r.lastID - 1,
		Args: fmt.Appendf(nil, `{"seconds":%.1f,"speed":%.3f,"turn":%.3f}`, 5*r.rng.Float64(), r.rng.Float64(), r.rng.NormFloat64()),
		Readings: fmt.Appendf(nil, `{"battery":{"value":%.1f,"age_ms":%d},"person_distance":{"value":%.3f,"age_ms":%d}}`,
			100*r.rng.Float64(), r.rng.IntN(1000), 9*r.rng.Float64(), r.rng.IntN(100)),
		Holds: fmt.Appendf(nil, `{"driving(%.1f)":%d}`, 5*r.rng.Float64(), r.rng.IntN(200)),
	}
}

// batch returns n commands, with the last id as the memo.
func (r *robot) batch(n int) journal.Batch {
	b := journal.Batch{}
	for range n {
		b.Records = append(b.Records, r.command())
	}
	b.Memo = memo(r.lastID)
	return b
}

// bulky returns one command of about the given size, which compresses to half.
func (r *robot) bulky(size int) journal.Batch {
	b := r.batch(1)
	b.Records[0].Args = []byte(`{"text":"` + r.noise(size) + `"}`)
	return b
}

func (r *robot) halt() journal.Batch {
	r.lastID++
	record := receipt.Record{Kind: receipt.KindHalt, MsgID: r.lastID, Cause: "stop", Reason: "a person asked",
		Timestamp: epoch.Add(time.Duration(r.lastID) * 100 * time.Millisecond).Format(time.RFC3339Nano)}
	return journal.Batch{Records: []receipt.Record{record}, Memo: memo(r.lastID), Reserved: true}
}

func memo(id uint64) []byte { return fmt.Appendf(nil, "after %d", id) }

func (r *robot) append(j *journal.Journal, b journal.Batch) *journal.Commit {
	r.tb.Helper()
	c, err := j.Append(b)
	check(r.tb, err)
	return c
}

// receipt appends one command and returns its verified receipt.
func (r *robot) receipt(j *journal.Journal) *receipt.Receipt {
	r.tb.Helper()
	b := r.batch(1)
	b.Receipts = true
	proof, err := r.append(j, b).Proof(0)
	check(r.tb, err)
	verified, err := r.verifier.Proof(proof)
	check(r.tb, err)
	return verified
}

// wantResumed checks that a journal holds the records with ids 1 to last, by where it puts the next.
func (r *robot) wantResumed(j *journal.Journal, last uint64) {
	r.tb.Helper()
	if got := j.Resumed(); got.LastID != last || string(got.Memo) != string(memo(last)) {
		r.tb.Fatalf("resumed at id %d with memo %q, want id %d", got.LastID, got.Memo, last)
	}
	r.lastID = last
	if got := r.receipt(j).Index; got != last {
		r.tb.Fatalf("the next record has index %d, want %d", got, last)
	}
}

func (r *robot) serve(j *journal.Journal) {
	dir, err := os.MkdirTemp("", "aegis") // a socket's path must be short
	check(r.tb, err)
	r.tb.Cleanup(func() { os.RemoveAll(dir) })
	socket := filepath.Join(dir, "journal.sock")
	r.dial = func(context.Context) (net.Conn, error) { return net.Dial("unix", socket) }
	l, err := net.Listen("unix", socket)
	check(r.tb, err)
	j.Serve(l)
}

// stop ends a run as a gate does.
func (r *robot) stop(j *journal.Journal) {
	r.tb.Helper()
	check(r.tb, errors.Join(j.Anchor(ctx), j.Close()))
}

// run starts a gate, has the TPM sign each batch, and stops it again. That makes one block.
func (r *robot) run(batches ...journal.Batch) {
	r.tb.Helper()
	j := r.open()
	for _, b := range batches {
		r.append(j, b)
		check(r.tb, j.Anchor(ctx))
	}
	r.stop(j)
}

// withRuns gives the robot a stopped journal of one segment, with n runs of batches of these sizes.
func (r *robot) withRuns(n int, sizes ...int) *robot {
	r.tb.Helper()
	check(r.tb, r.create().Close())
	for range n {
		var batches []journal.Batch
		for _, size := range sizes {
			batches = append(batches, r.batch(size))
		}
		r.run(batches...)
	}
	return r
}

// withSegments gives the robot a stopped journal of five segments, with the ids 1 to 404. Each 101st is a halt.
func (r *robot) withSegments() *robot {
	r.tb.Helper()
	r.options.MaxBytes = journal.MinBytes
	j := r.create()
	for range 4 {
		for range 3 {
			r.append(j, r.batch(33))
		}
		r.append(j, r.bulky(1100<<10))
		r.append(j, r.halt())
		check(r.tb, j.Anchor(ctx))
	}
	r.stop(j)
	return r
}
