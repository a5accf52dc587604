package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// An archive is a folder of closed segments, and of the signed note that says where they start and end.
const (
	archiveCheckpointName = "checkpoint"
	maxNoteBytes          = 64 << 10
)

// Archive moves the oldest segments of a journal to the folder to, until at most keepBytes of them remain,
// and returns the archive's report, or a zero one if there was nothing to move. It adds to an archive
// that ends where the journal starts, and removes nothing from the journal until the copy has verified.
// The source needs a Signer only if no gate is running.
func Archive(ctx context.Context, source Source, to string, keepBytes int64) (Report, error) {
	if own, err := os.Stat(source.Path); err == nil {
		if target, err := os.Stat(to); err == nil && os.SameFile(own, target) {
			return Report{}, fmt.Errorf("%s is the journal's own folder; archive to a new folder, on another disk", to)
		}
	}
	keeper, release, err := keeperOf(ctx, source)
	if err != nil {
		return Report{}, err
	}
	defer release()
	from := &files{dir: source.Path}
	moving, err := chooseSegments(keeper, from, keepBytes)
	if err != nil || len(moving) == 0 {
		return Report{}, err
	}
	archive, err := makeFolder(to)
	if err != nil {
		return Report{}, err
	}
	defer archive.Close()
	if err := checkContinues(from, archive, moving[0].Number); err != nil {
		return Report{}, err
	}
	if err := copySegments(ctx, from, archive, moving, source.progress); err != nil {
		return Report{}, fmt.Errorf("%w; nothing was removed from the journal, so run this again, or archive to a new folder", err)
	}
	report, vouched, err := sealArchive(ctx, source, archive, keeper)
	if err != nil {
		return Report{}, fmt.Errorf("the copy in %s did not verify, so nothing was removed from the journal: %w", to, err)
	}
	vouched.Do = doTrim
	_, err = keeper(vouched)
	return report, err
}

// keeper is the process that has the journal open: the gate, or else this one.
type keeper func(request) (response, error)

func keeperOf(ctx context.Context, source Source) (k keeper, release func(), err error) {
	lock, err := tryLock(source.Path, unix.LOCK_SH)
	if errors.Is(err, ErrLocked) {
		return func(r request) (response, error) { return source.ask(ctx, r) }, func() {}, nil
	} else if err != nil {
		return nil, nil, err
	}
	lock.Close()
	if source.Signer == nil {
		return nil, nil, errors.New("archiving takes the running gate or the robot's TPM, which signs for the records that leave")
	}
	if c, err := load(ctx, &files{dir: source.Path}, source.Signer); err == nil && c.stray.data != nil {
		return nil, nil, errors.New("the journal's last commit is torn or altered; start the gate, which records that, and then archive")
	}
	j, err := Open(ctx, Options{Dir: source.Path, Identity: source.Identity, Signer: source.Signer})
	if err != nil {
		return nil, nil, err
	}
	return func(r request) (response, error) { return j.answer(ctx, r) }, func() { j.Close() }, nil
}

// chooseSegments returns the closed segments that must go, after closing the newest if that must go too.
func chooseSegments(k keeper, from *files, keepBytes int64) ([]Segment, error) {
	snapshot, err := k(request{Do: doSnapshot})
	if err != nil {
		return nil, err
	}
	tail, err := decodeBlock(snapshot.Tail)
	if err != nil {
		return nil, err
	}
	n := len(snapshot.Segments)
	for ; n > 0 && snapshot.Segments[n-1].Bytes <= keepBytes; n-- {
		keepBytes -= snapshot.Segments[n-1].Bytes
	}
	if n < len(snapshot.Segments) {
		return snapshot.Segments[:n], nil
	}
	newest, err := firstBlock(from, snapshot.Segments[n-1].Number)
	if err != nil || newest.first() == tail.seal.size {
		return snapshot.Segments[:n-1], err
	}
	// On a full disk no segment can be started, and moving the closed ones is the cure.
	if _, err := k(request{Do: doRotate}); err != nil && n == 1 {
		return nil, err
	}
	if snapshot, err = k(request{Do: doSnapshot}); err != nil {
		return nil, err
	}
	return snapshot.Segments[:len(snapshot.Segments)-1], nil
}

func copySegments(ctx context.Context, from, archive *files, moving []Segment, progress func(done, total uint64)) error {
	for i, segment := range moving {
		name := segmentName(segment.Number)
		err := writeFile(archive.path(name), func(w io.Writer) error { return copyFile(w, from.path(name)) })
		if err == nil {
			err = archive.settle(name) // so that it is the medium that is verified
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		progress(uint64(i+1), uint64(len(moving)))
	}
	return nil
}

func copyFile(w io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}

// checkContinues makes sure that the archive is new, or ends where a segment of the journal starts.
// After an interrupted run it ends with copies of the journal's own segments.
func checkContinues(from, archive *files, oldest uint64) error {
	refusal := fmt.Errorf("%s holds other records than those that this journal continues; archive to a new folder", archive.dir)
	held, err := archive.Segments()
	switch {
	case err != nil:
		return err
	case archive.has(ringName):
		return refusal
	case len(held) == 0:
		return nil
	}
	newest := held[len(held)-1].Number
	if newest+1 < oldest || held[0].Number > oldest || !from.has(segmentName(newest+1)) {
		return refusal
	}
	end, err := lastBlock(archive, newest)
	if err != nil {
		return err
	}
	next, err := firstBlock(from, newest+1)
	if err == nil && next.follows(end) != nil {
		return refusal
	}
	return err
}

// sealArchive has the TPM sign the archive's extent, and returns the request that was signed.
// The new checkpoint replaces the old only once all has verified, so a failure leaves the archive as it was.
func sealArchive(ctx context.Context, source Source, archive *files, k keeper) (report Report, vouch request, err error) {
	held, err := archive.Segments()
	if err != nil {
		return report, vouch, err
	}
	first, err := firstBlock(archive, held[0].Number)
	if err != nil {
		return report, vouch, err
	}
	vouch = request{Do: doVouch, From: first.first(), Segment: held[len(held)-1].Number}
	signed, err := k(vouch)
	if err != nil {
		return report, vouch, err
	}
	r, err := newReader(Source{Identity: source.Identity, Progress: source.Progress})
	if err == nil {
		err = r.readArchive(archive, signed.Note)
	}
	if err == nil {
		report, err = r.Verify(ctx, Checks{})
	}
	if err == nil {
		err = writeFile(archive.path(archiveCheckpointName), content(signed.Note))
	}
	return report, vouch, err
}
