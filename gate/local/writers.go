package local

import (
	"errors"
	"io"
	"net"

	"golang.org/x/sys/unix"
)

// impatientWriter fails where a write would wait, so the gate may call it under the latch.
type impatientWriter struct {
	*net.UnixConn
}

func (w impatientWriter) Write(p []byte) (n int, err error) {
	raw, err := w.SyscallConn()
	if err != nil {
		return 0, err
	}
	if closed := raw.Control(func(fd uintptr) {
		n, err = unix.SendmsgN(int(fd), p, nil, nil, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
	}); closed != nil {
		return 0, closed
	}
	if err == nil && n < len(p) {
		err = io.ErrShortWrite
	}
	return n, err
}

// lossyWriter drops what a client has left no room for.
type lossyWriter struct{ impatientWriter }

func (w lossyWriter) Write(p []byte) (int, error) {
	n, err := w.impatientWriter.Write(p)
	if errors.Is(err, unix.EAGAIN) {
		return len(p), nil
	}
	return n, err
}
