package journal

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// lockWait outlasts a reader, which holds the lock only while it takes its snapshot.
const lockWait = 2 * time.Second

// tryLock takes a folder's lock, unix.LOCK_EX or unix.LOCK_SH, until the file is closed.
func tryLock(dir string, how int) (*os.File, error) {
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err = control(lock, func(fd int) error { return unix.Flock(fd, how|unix.LOCK_NB) }); err == nil {
		return lock, nil
	}
	lock.Close()
	if errors.Is(err, unix.EWOULDBLOCK) {
		err = ErrLocked
	}
	return nil, fmt.Errorf("%s: %w", dir, err)
}

// whileLocked tries again for a while, as long as try gives ErrLocked.
func whileLocked(try func() error) error {
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		if err := try(); !errors.Is(err, ErrLocked) || time.Since(start) > lockWait {
			return err
		}
	}
}

// readAtMost leaves nothing in the page cache: read-ahead uses large folios there,
// and a commit of one page would dirty a whole folio.
func readAtMost(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, limit)
	n, err := file.ReadAt(data, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return data[:n], evict(file)
}

// control runs a system call on a file that another goroutine may be closing.
func control(file *os.File, call func(fd int) error) error {
	conn, err := file.SyscallConn()
	if err != nil {
		return err
	}
	var callErr error
	err = conn.Control(func(fd uintptr) { callErr = call(int(fd)) })
	return cmp.Or(err, callErr)
}

func advise(file *os.File, offset, length int64, advice int) error {
	return control(file, func(fd int) error { return unix.Fadvise(fd, offset, length, advice) })
}

func evict(file *os.File) error { return advise(file, 0, 0, unix.FADV_DONTNEED) }

func syncDir(dir string) error {
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer d.Close()
	return d.Sync()
}

// replaceFile has build make a file under another name, and then gives it the name path durably.
func replaceFile(path string, build func(temporary string) error) error {
	temporary := path + ".new"
	os.Remove(temporary) // left by a crash
	defer os.Remove(temporary)
	if err := build(temporary); err != nil {
		return err
	}
	if err := os.Rename(temporary, path); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

func content(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

func writeFile(path string, write func(io.Writer) error) error {
	return replaceFile(path, func(temporary string) error {
		file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		return cmp.Or(write(file), file.Sync(), file.Close())
	})
}
