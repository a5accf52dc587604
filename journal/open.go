package journal

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"aegis/journal/receipt"
)

// Create makes an empty journal. It never overwrites one.
func Create(ctx context.Context, o Options) (*Journal, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	counter, err := o.Signer.Counter(ctx)
	if err != nil {
		return nil, tpmError("read its counter", err)
	}
	if o.Storage == nil {
		if o.Storage, err = makeFolder(o.Dir); err != nil {
			return nil, err
		}
	}
	j, err := create(ctx, o, seal{counter: counter}, nil)
	if err != nil {
		o.Storage.Close()
		return nil, fmt.Errorf("create the journal in %s: %w", o.Dir, err)
	}
	return j, nil
}

func (o Options) check() error {
	if o.MaxBytes != 0 && o.MaxBytes < MinBytes {
		return fmt.Errorf("the journal's cap of %d bytes is too small; give it at least %d", o.MaxBytes, MinBytes)
	}
	_, err := receipt.NewVerifier(o.Identity)
	return err
}

func makeFolder(dir string) (*files, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if err := syncDir(filepath.Dir(filepath.Clean(dir))); err != nil {
		return nil, err
	}
	return lockFiles(dir)
}

// create starts a log in o.Storage whose first block holds lines.
func create(ctx context.Context, o Options, first seal, lines []byte) (*Journal, error) {
	s := o.Storage
	segments, err := s.Segments()
	if err != nil {
		return nil, err
	}
	if len(segments) > 0 {
		return nil, fs.ErrExist
	}
	if f, ok := s.(*files); ok {
		if err := f.openRing(os.O_CREATE | os.O_EXCL); err != nil {
			return nil, err
		}
	}
	empty := head{tree: trees.NewEmptyRange(0)}
	tree, _ := extend(empty.tree, lines, &first)
	first.size, first.root, first.nextPage = tree.End(), rootOf(tree), 1
	if first.mac, err = first.computeMAC(o.Signer); err != nil {
		return nil, err
	}
	commit := frame{seal: first, lines: lines}
	// Writing every page now means that no later commit needs the filesystem to find room.
	pages := make([]byte, ringBytes)
	(&frame{seal: first}).encode(pages)
	if err := writeRing(s, 0, pages); err != nil {
		return nil, err
	}
	if _, err := s.Put(1, true, 0, empty.pack([]frame{commit}, newCompressor()).encode()); err != nil {
		return nil, err
	}
	c, err := load(ctx, s, o.Signer)
	if err != nil {
		return nil, err
	}
	return start(o, c)
}

// Open resumes a journal. It reads the newest segment and the ring, however long the journal is.
// Damage, an older copy and a deleted journal give ErrDamaged, and the files are left as they are.
func Open(ctx context.Context, o Options) (*Journal, error) {
	j, err := open(ctx, o)
	return j, withRemedy(err)
}

func open(ctx context.Context, o Options) (j *Journal, err error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	if o.Storage == nil {
		if o.Storage, err = openFolder(o.Dir); err != nil {
			return nil, err
		}
	}
	defer func() {
		if err != nil {
			o.Storage.Close()
		}
	}()
	c, err := load(ctx, o.Storage, o.Signer)
	if err != nil {
		return nil, err
	}
	return start(o, c)
}

func openFolder(dir string) (*files, error) {
	f, err := lockFiles(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, damage(dir, "the folder is missing")
	} else if err != nil {
		return nil, err
	}
	if err = f.settleNewest(); err == nil && f.has(ringName) {
		err = f.openRing(0)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func start(o Options, c *contents) (*Journal, error) {
	newest := c.newest()
	j := &Journal{
		identity: o.Identity, receiptKey: o.Identity.ReceiptNoteKey(), origin: o.Identity.Origin(newest.log),
		signer: o.Signer, storage: o.Storage, log: cmp.Or(o.Log, slog.New(slog.DiscardHandler)),
		resumed: Resume{Memo: newest.memo, LastID: newest.lastID},
		faults:  make(chan error, 1), drainDue: make(bell, 1), dropDue: make(bell, 1), tendDue: make(bell, 1),
		anchoring: make(turn, 1), writing: make(turn, 1), draining: make(turn, 1),
		steppedAt: newest.lastID, tree: cloneTree(c.tree), draft: newest, compressor: newCompressor(),
		synced: newest, syncedTree: c.tree, stored: c.stored, frames: c.frames,
		segments: c.segments, usedBytes: ringBytes,
	}
	for _, f := range c.frames {
		j.usedPages += f.pages
	}
	for _, segment := range c.segments {
		j.usedBytes += segment.Bytes
	}
	free, err := o.Storage.Free()
	if err != nil {
		return nil, err
	}
	j.budget = newBudget(o, j.usedBytes+free)
	if j.budget.limit > j.usedBytes+free {
		j.log.Warn("the disk will fill before the journal reaches its cap; lower the cap, or make room", "cap_bytes", j.budget.limit, "free_bytes", free)
	}
	if err := j.setAside(c.stray); err != nil {
		return nil, fmt.Errorf("set aside the journal's torn tail: %w; if the disk is full, free 2 MiB of it, outside the journal's folder", err)
	}
	j.warnIfFilling(0, j.usedBytes)
	j.ctx, j.stop = context.WithCancel(context.Background())
	for b, work := range map[bell]func() error{
		j.drainDue: func() error { return j.drain(j.ctx, j.drainIsDue) },
		j.dropDue:  j.dropOldest,
		j.tendDue:  j.tend,
	} {
		b.ring()
		j.workers.Go(func() { j.whenRung(b, work) })
	}
	return j, nil
}

// setAside copies a tail that is no part of the log to a file of its own.
func (j *Journal) setAside(tail stray) error {
	if tail.data == nil {
		return nil
	}
	sum := sha256.Sum256(tail.data)
	name := fmt.Sprintf("set-aside-%d-%x", j.synced.size, sum[:4])
	if err := j.storage.SetAside(name, tail.data); err != nil {
		return err
	}
	j.resumed.SetAside, j.resumed.SetAsideRecords = name, tail.records
	j.log.Warn("set aside a journal tail that could not be authenticated", "file", name, "records", tail.records)
	if !tail.forged {
		return nil // a torn frame stays until the next commit, so a crash before then finds it again
	}
	for _, page := range tail.pages {
		if err := writeRing(j.storage, page, make([]byte, pageBytes)); err != nil {
			return err
		}
	}
	return nil
}
