package tpm

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/google/go-tpm/tpm2"
	"golang.org/x/sys/unix"

	"aegis/tpm/internal/swtpm"
)

const (
	childAddress = "swtpm"
	childDir     = "swtpm" // below the state directory
)

// connect waits while another program has the TPM.
func (c *chip) connect(ctx context.Context) (*link, error) {
	for ctx.Err() == nil {
		if c.closed.Err() != nil {
			return nil, ErrClosed
		}
		l, err := c.open(ctx)
		switch {
		case errors.Is(err, syscall.EBUSY), errors.Is(err, syscall.EAGAIN), errors.Is(err, swtpm.ErrTaken):
			time.Sleep(2 * time.Millisecond)
		default:
			return l, explainPermission(err)
		}
	}
	return nil, ctx.Err()
}

func explainPermission(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w; run as the gate's user, or as root", err)
	}
	return err
}

func (c *chip) open(ctx context.Context) (*link, error) {
	if c.address == childAddress {
		return c.openChild(ctx)
	}
	if path, ok := strings.CutPrefix(c.address, "unix:"); ok {
		conn, err := swtpm.Dial(path)
		if nobodyThere(err) {
			return nil, fmt.Errorf("%w: %w; start swtpm with this server socket", ErrNoTPM, err)
		}
		return &link{stream: conn}, err
	}
	l, err := openDevice(c.address)
	if nobodyThere(err) {
		return nil, fmt.Errorf("%w; enable the board's TPM and its driver or, on a host without one, use swtpm (aegis init --tpm swtpm)", ErrNoTPM)
	}
	return l, err
}

func openDevice(path string) (*link, error) {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(target); err != nil {
		return nil, err
	} else if info.Mode()&os.ModeCharDevice == 0 {
		return nil, errors.New("it is not a character device; for swtpm's socket, write unix:PATH")
	}
	// os.OpenFile would make the descriptor non-blocking, and the driver then
	// reports an answer that is not ready as the end of the file.
	fd, err := unix.Open(target, unix.O_RDWR|unix.O_CLOEXEC|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	return &link{
		stream:  os.NewFile(uintptr(fd), path),
		managed: strings.HasPrefix(filepath.Base(target), "tpmrm"),
	}, nil
}

// openChild uses the swtpm that already serves this state, such as a running
// gate's, and starts one if there is none.
func (c *chip) openChild(ctx context.Context) (*link, error) {
	dir := filepath.Join(c.dir, childDir)
	socket := filepath.Join(dir, swtpm.Socket)
	conn, err := swtpm.Dial(socket)
	if nobodyThere(err) {
		if c.child, err = swtpm.Start(ctx, dir); errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%w: its state, %s, is gone; restore that folder", ErrNoTPM, dir)
		} else if err != nil {
			return nil, err
		}
		conn, err = swtpm.Dial(socket)
	}
	return &link{stream: conn}, err
}

func (c *chip) stopChild() {
	if c.child == nil {
		return
	}
	// Wait for the turn of any other program that borrows this swtpm to end,
	// so that it is not killed while it saves its state.
	if conn, err := swtpm.Dial(filepath.Join(c.dir, childDir, swtpm.Socket)); err == nil {
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(grace))
		_, _ = tpm2.Shutdown{ShutdownType: tpm2.TPMSUClear}.Execute(&link{stream: conn})
	}
	c.child.Kill()
	c.child = nil
}

func nobodyThere(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED)
}
