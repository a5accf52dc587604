package journal

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"aegis/journal/receipt"
)

// Source says what to read.
type Source struct {
	// Path is a journal's folder, an archive's folder, or a file that Export wrote.
	Path string
	// DialGate is optional, and connects to where a gate serves its journal. It is used only if one holds Path.
	DialGate func(context.Context) (net.Conn, error)
	Identity receipt.Identity
	// Signer is optional, and says that Path is the robot's own journal. With it, the newest
	// records are authenticated even if no checkpoint covers them, and an older copy is caught.
	Signer Signer
	// Storage replaces Path, for a journal that nothing writes.
	Storage Storage
	// Progress is optional, and is called during long reads.
	Progress func(done, total uint64)
}

// isRobots tells whether Path is where the robot keeps its journal, so that to find none there is damage.
func (s Source) isRobots() bool { return s.Signer != nil || s.DialGate != nil }

func (s Source) progress(done, total uint64) {
	if s.Progress != nil {
		s.Progress(done, total)
	}
}

// The kinds of source.
const (
	SourceJournal = "journal"
	SourceArchive = "archive"
	SourceExport  = "export"
)

// Reader reads a source as it was when Read was called. It holds no lock and no open file
// between reads, so it never stalls a gate, and needs no Close.
type Reader struct {
	source   Source
	verifier *receipt.Verifier
	kind     string
	live     bool
	storage  Storage
	segments []Segment
	// tail holds the commits that follow the segments' blocks. An archive has none.
	tail *block
	// last is the newest seal, and end the newest checkpoint.
	last seal
	end  checkpoint
	torn int
	// damage is what the snapshot showed. Reading goes on in spite of it.
	damage error
	// drained is set once an export has been read from a pipe.
	drained atomic.Bool
}

func newReader(source Source) (*Reader, error) {
	verifier, err := receipt.NewVerifier(source.Identity)
	return &Reader{source: source, verifier: verifier, kind: SourceJournal, storage: source.Storage}, err
}

// Read takes a snapshot of a source, whether or not a gate is writing it.
// It succeeds on a damaged journal, so that what is left can be read.
func Read(ctx context.Context, source Source) (*Reader, error) {
	r, err := newReader(source)
	if err != nil {
		return nil, err
	}
	if source.Storage != nil {
		return r, r.readStopped(ctx)
	}
	info, err := os.Stat(source.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && source.isRobots():
		return nil, damage(source.Path, "the folder is missing")
	case err != nil:
		return nil, err
	case !info.IsDir():
		r.kind = SourceExport
		return r, nil
	}
	f := &files{dir: source.Path}
	r.storage = f
	if !source.isRobots() && f.has(archiveCheckpointName) && !f.has(ringName) {
		note, err := readAtMost(f.path(archiveCheckpointName), maxNoteBytes)
		if err != nil {
			return nil, err
		}
		return r, r.readArchive(f, note)
	}
	if segments, err := f.Segments(); err == nil && len(segments) == 0 && !f.has(ringName) && !source.isRobots() {
		return nil, fmt.Errorf("%s holds neither a journal nor an archive; name the folder that has the .db files", source.Path)
	}
	// A gate that is starting holds the lock before it serves, and one that is stopping, after.
	return r, whileLocked(func() error { return r.readFolder(ctx, f) })
}

func (r *Reader) readFolder(ctx context.Context, f *files) error {
	lock, err := tryLock(f.dir, unix.LOCK_SH)
	if errors.Is(err, ErrLocked) {
		return r.readLive(ctx)
	} else if err != nil {
		return err
	}
	defer lock.Close()
	if r.source.Signer != nil {
		if err := f.settleNewest(); err != nil {
			return err
		}
	}
	return r.readStopped(ctx)
}

func (r *Reader) readLive(ctx context.Context) error {
	snapshot, err := r.source.ask(ctx, request{Do: doSnapshot})
	if err != nil {
		return err
	}
	tail, err := decodeBlock(snapshot.Tail)
	if err != nil {
		return fmt.Errorf("the gate's snapshot: %w", err)
	}
	r.live, r.segments = true, snapshot.Segments
	r.setTail(tail)
	return nil
}

func (r *Reader) readStopped(ctx context.Context) error {
	c, err := load(ctx, r.storage, r.source.Signer)
	if errors.Is(err, ErrDamaged) {
		r.damage = err
		c, err = loadRemains(r.storage, r.source.Signer)
	}
	if err != nil {
		return err
	}
	r.segments = c.segments
	if c.tree == nil {
		return nil
	}
	r.setTail(c.stored.pack(c.frames, newCompressor()))
	if !c.stray.forged {
		r.torn = c.stray.records
	} else if r.damage == nil {
		r.damage = damage(ringPlace(r.last), "a commit was altered or added; the next start sets it aside")
	}
	return nil
}

func (r *Reader) setTail(tail *block) {
	r.tail, r.last, r.end = tail, tail.seal, tail.seal.signed
	if r.last.trimmed.size > r.end.size {
		r.end = r.last.trimmed
	}
}

// readArchive takes f as an archive that ends at a signed note.
func (r *Reader) readArchive(f *files, note []byte) (err error) {
	r.kind, r.storage = SourceArchive, f
	if r.segments, err = f.Segments(); err != nil {
		return err
	}
	if len(r.segments) == 0 {
		return damage(f.dir, "the segments are missing")
	}
	signed, err := r.verifier.Checkpoint(note)
	if err != nil {
		r.damage = damage(archiveCheckpointName, "%v", err)
		return nil
	}
	r.end = checkpoint{size: signed.Size, root: signed.Root, mark: signed.Extension, fromNote: note}
	r.last.size = signed.Size
	r.last.log, _ = r.source.Identity.Log(signed.Origin) // the verifier has checked it
	r.segments = upTo(f, r.segments, signed.Size)
	return nil
}

// upTo leaves out the segments after the one that ends with the given number of records.
// A run of Archive that failed leaves such copies, and removes nothing from the journal.
func upTo(s Storage, segments []Segment, size uint64) []Segment {
	for i, segment := range slices.Backward(segments) {
		last, err := lastBlock(s, segment.Number)
		if err == nil && last.seal.size == size {
			return segments[:i+1]
		} else if err == nil && last.seal.size < size {
			break
		}
	}
	return segments
}

func (r *Reader) origin() string { return r.source.Identity.Origin(r.last.log) }

// openCheckpoint checks a stored checkpoint's signature, and returns it as a signed note.
func (r *Reader) openCheckpoint(c checkpoint) ([]byte, error) {
	note, err := c.note(r.source.Identity, r.last.log)
	if err == nil {
		_, err = r.verifier.Checkpoint(note)
	}
	if err != nil {
		return nil, damage(c.place(), "the TPM key of this identity did not sign it")
	}
	return note, nil
}

// newestCheckpoint covers as many records as can be vouched for: with a Signer, all of them.
func (r *Reader) newestCheckpoint(ctx context.Context) (checkpoint, error) {
	if r.source.Signer != nil && !r.live && r.damage == nil && r.end.size < r.last.size {
		return sign(ctx, r.source.Signer, r.origin(), checkpoint{size: r.last.size, root: r.last.root})
	}
	return r.end, nil
}
