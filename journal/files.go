package journal

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// files is the Storage of a real journal: a folder with the write-ahead file and bbolt segments.
type files struct {
	dir  string
	lock *os.File // the folder itself; nil for a reader
	ring *os.File // nil for a reader
	// doubted is set after a failed Put, when the page cache may hold what the disk does not.
	doubted bool
}

func lockFiles(dir string) (*files, error) {
	f := &files{dir: dir}
	return f, whileLocked(func() (err error) {
		f.lock, err = tryLock(dir, unix.LOCK_EX)
		return err
	})
}

// openRing opens the write-ahead file for writing.
func (f *files) openRing(flags int) (err error) {
	f.ring, err = os.OpenFile(f.path(ringName), os.O_RDWR|flags, 0o600)
	return err
}

// settleNewest makes the page cache agree with the disk. An earlier process may have been killed
// before its sync, or seen it fail, and nothing may be signed that a power cut could still take back.
func (f *files) settleNewest() error {
	segments, err := f.Segments()
	if err != nil || len(segments) == 0 || !f.has(ringName) {
		return err // load reports what is missing
	}
	return cmp.Or(f.settle(segmentName(segments[len(segments)-1].Number)), f.settle(ringName))
}

// settle syncs a file and its name, then evicts it from the page cache.
func (f *files) settle(name string) error {
	file, err := os.Open(f.path(name))
	if err != nil {
		return err
	}
	defer file.Close()
	return errors.Join(file.Sync(), syncDir(f.dir), evict(file))
}

func (f *files) path(name string) string { return filepath.Join(f.dir, name) }

func (f *files) has(name string) bool {
	_, err := os.Lstat(f.path(name))
	return !errors.Is(err, fs.ErrNotExist)
}

func (f *files) ReadRing() ([]byte, error) {
	if !f.has(ringName) {
		return nil, nil
	}
	return readAtMost(f.path(ringName), ringBytes+1)
}

func (f *files) WriteRing(pages []byte, offset int64) error {
	_, err := f.ring.WriteAt(pages, offset)
	return err
}

func (f *files) SyncRing() error {
	return control(f.ring, func(fd int) error {
		var stat unix.Stat_t
		if err := cmp.Or(unix.Fdatasync(fd), unix.Fstat(fd, &stat)); err != nil {
			return &fs.PathError{Op: "sync", Path: f.ring.Name(), Err: err}
		}
		if stat.Nlink == 0 {
			return fmt.Errorf("%s was deleted or replaced while in use", f.ring.Name())
		}
		return nil
	})
}

func segmentName(number uint64) string { return fmt.Sprintf("%08d.db", number) }

func (f *files) Segments() ([]Segment, error) {
	entries, err := os.ReadDir(f.dir)
	if err != nil {
		return nil, err
	}
	var segments []Segment
	for _, entry := range entries {
		number, _ := strconv.ParseUint(strings.TrimSuffix(entry.Name(), ".db"), 10, 64)
		if number == 0 || entry.Name() != segmentName(number) {
			continue
		}
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		segments = append(segments, Segment{number, info.Size()})
	}
	slices.SortFunc(segments, func(a, b Segment) int { return cmp.Compare(a.Number, b.Number) })
	return segments, nil
}

func (f *files) Remove(segment uint64) error {
	if err := os.Remove(f.path(segmentName(segment))); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return syncDir(f.dir)
}

func (f *files) SetAside(name string, data []byte) error {
	return writeFile(f.path(name), content(data))
}

func (f *files) Free() (int64, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(f.dir, &stat); err != nil {
		return 0, &fs.PathError{Op: "statfs", Path: f.dir, Err: err}
	}
	return int64(stat.Bavail * uint64(stat.Bsize)), nil
}

func (f *files) Close() error {
	if f.ring != nil {
		defer f.ring.Close()
	}
	return f.lock.Close()
}
