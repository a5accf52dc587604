package journal

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"aegis/journal/receipt"
)

const (
	keptPrefix = "damaged-"
	savedName  = "verified.jsonl"
	// counterBits is how much of the TPM counter fits above idBits in a msg_id, which stays below 2^53.
	counterBits = 53 - idBits - 1
)

// ErrNotDamaged is why Recover leaves a sound journal alone.
var ErrNotDamaged = errors.New("the journal verifies, so there is nothing to recover")

// Recovery tells what Recover did.
type Recovery struct {
	// Problem is the damage that was found.
	Problem string `json:"problem"`
	// KeptIn is the folder that holds the damaged files.
	KeptIn string `json:"kept_in"`
	// SavedTo is an export of the Saved records that still verify. It is empty if none does.
	SavedTo string `json:"saved_to,omitempty"`
	Saved   uint64 `json:"saved"`
}

// Recover replaces a damaged journal in o.Dir with a new log, whose first record tells of the break.
// It keeps the damaged files, and exports what still verifies to saveTo or, if that is empty, beside them.
// The new log has no memo. If Recover is interrupted, it can be run again.
func Recover(ctx context.Context, o Options, saveTo string) (Recovery, error) {
	if err := o.check(); err != nil {
		return Recovery{}, err
	}
	if _, err := os.Lstat(saveTo); err == nil {
		return Recovery{}, fmt.Errorf("%s: %w; name a new file for the records that verify", saveTo, fs.ErrExist)
	}
	f, err := makeFolder(o.Dir)
	if err != nil {
		return Recovery{}, err
	}
	defer f.Close()
	o.Storage = f
	r, problem, err := diagnose(ctx, f, o)
	if err != nil {
		return Recovery{}, err
	}
	s := salvage{reader: r}
	if err := s.saveAs(ctx, cmp.Or(saveTo, f.path(savedName))); err != nil {
		return Recovery{}, fmt.Errorf("save the records that verify: %w; nothing was changed, so name a file on a disk with room", err)
	}
	// The step gives the new log a number of its own, and shuts out the old one and every copy of it.
	counter, err := o.Signer.StepCounter(ctx)
	if err != nil {
		return Recovery{}, tpmError("step its counter", err)
	}
	done := Recovery{Problem: problem.Error(), KeptIn: f.path(fmt.Sprint(keptPrefix, counter)), Saved: s.records}
	if done.Saved > 0 {
		done.SavedTo = cmp.Or(saveTo, filepath.Join(done.KeptIn, savedName))
	}
	if err := f.moveAside(done.KeptIn, r.segments); err != nil {
		return Recovery{}, err
	}
	if err := startAfresh(ctx, o, done, counter, s.lastID); err != nil {
		return Recovery{}, fmt.Errorf("start the new log: %w", err)
	}
	return done, nil
}

// startAfresh makes the log with the counter's number. Its ids lie above lastID, and above any that were lost.
func startAfresh(ctx context.Context, o Options, done Recovery, counter, lastID uint64) error {
	first := receipt.Record{
		Kind: receipt.KindRecovered, MsgID: max(lastID+1, counter%(1<<counterBits)<<idBits),
		Timestamp: time.Now().UTC().Format(time.RFC3339Nano),
		Reason:    fmt.Sprintf("%s; %d records were saved", done.Problem, done.Saved),
		SetAside:  filepath.Base(done.KeptIn), Fingerprint: o.Identity.Fingerprint,
	}
	var line bytes.Buffer
	if err := first.Encode(&line); err != nil {
		return err
	}
	j, err := create(ctx, o, seal{log: counter, counter: counter, lastID: first.MsgID}, append(line.Bytes(), '\n'))
	if err != nil {
		return err
	}
	return errors.Join(j.Anchor(ctx), j.Close())
}

// diagnose returns a reader of the journal, and what is wrong with it.
func diagnose(ctx context.Context, f *files, o Options) (r *Reader, problem *Damage, err error) {
	if err := f.settleNewest(); err != nil {
		return nil, nil, err
	}
	if r, err = Read(ctx, Source{Storage: f, Identity: o.Identity, Signer: o.Signer}); err != nil {
		return nil, nil, err
	}
	if _, err = r.Verify(ctx, Checks{}); !errors.As(err, &problem) {
		return nil, nil, cmp.Or(err, ErrNotDamaged)
	}
	return r, problem, nil
}

// moveAside moves the log's files into a new folder. The saved records go first, so that a second run
// cannot replace them with fewer; then the ring, so that a part never opens as a whole.
func (f *files) moveAside(folder string, segments []Segment) error {
	if err := os.Mkdir(folder, 0o700); err != nil {
		return err
	}
	names := []string{savedName, ringName}
	for _, segment := range segments {
		names = append(names, segmentName(segment.Number))
	}
	for _, name := range names {
		if err := os.Rename(f.path(name), filepath.Join(folder, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return errors.Join(syncDir(folder), syncDir(f.dir))
}
