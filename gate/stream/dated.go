package stream

import (
	"bytes"
	"io"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"aegis/gate"
)

// date is the earliest that something can have been sent.
type date struct {
	epoch uint64
	at    time.Time
}

// datedReader dates lines, which carry no nonce, by when the stream was last seen empty. So an intent that
// lay unread through a halt and a reset is stale, and a reading that waited in a backlog is as old as it is.
type datedReader struct {
	io.Reader
	raw   syscall.RawConn
	agent *gate.Agent

	lastEmpty date
	// lastRead dates the bytes of the last Read. nextLine is older if that line began in an earlier one.
	lastRead, nextLine date
	midLine            bool
}

func newDatedReader(in io.Reader, raw syscall.RawConn, agent *gate.Agent) *datedReader {
	r := &datedReader{Reader: in, raw: raw, agent: agent}
	r.lastEmpty = r.now()
	return r
}

func (r *datedReader) now() date { return date{r.agent.Epoch(), time.Now()} }

func (r *datedReader) Read(p []byte) (int, error) {
	wasEmpty := r.empty()
	n, err := r.Reader.Read(p)
	if wasEmpty {
		r.lastEmpty = r.now() // these bytes have only just come
	}
	if r.lastRead = r.lastEmpty; !r.midLine {
		r.nextLine = r.lastRead
	}
	if text := bytes.TrimRight(p[:n], " \t\r"); len(text) > 0 {
		r.midLine = text[len(text)-1] != '\n'
	}
	r.noteIfEmpty()
	return n, err
}

// dateLine is called once for each line, when it has been read.
func (r *datedReader) dateLine() date {
	sent := r.nextLine
	r.nextLine = r.lastRead
	return sent
}

func (r *datedReader) noteIfEmpty() {
	if now := r.now(); r.empty() {
		r.lastEmpty = now
	}
}

func (r *datedReader) empty() bool {
	waiting := 0 // a source that cannot tell, such as /dev/null, holds nothing
	_ = r.raw.Control(func(fd uintptr) { waiting, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) })
	return waiting == 0
}
