package rig

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"aegis/gate/socket"
	"aegis/gate/wire"
)

// Peer is the far end of a stream of JSON lines.
type Peer struct {
	io.WriteCloser
	t    testing.TB
	from interface{ SetReadDeadline(time.Time) error }
	in   *bufio.Reader
}

// Converse starts a prepared program, and returns the far end of its stdin and stdout.
func Converse(t testing.TB, cmd *exec.Cmd) *Peer { return converse(t, cmd, cmd.Start) }

func converse(t testing.TB, cmd *exec.Cmd, start func() error) *Peer {
	t.Helper()
	stdin, toChild, err := os.Pipe()
	Must(t, err)
	defer stdin.Close()
	fromChild, stdout, err := os.Pipe()
	Must(t, err)
	defer stdout.Close()
	t.Cleanup(func() { toChild.Close(); fromChild.Close() })
	cmd.Stdin, cmd.Stdout = stdin, stdout
	Must(t, start())
	return &Peer{toChild, t, fromChild, bufio.NewReaderSize(fromChild, 64<<10)}
}

// Connect joins one of the gate's sockets, such as "sensors.sock".
func (r *Robot) Connect(name string) *Peer {
	r.T.Helper()
	conn, err := socket.Dial(r.T.Context(), r.Path(name))
	Must(r.T, err)
	r.T.Cleanup(func() { conn.Close() })
	return &Peer{conn, r.T, conn, bufio.NewReaderSize(conn, 64<<10)}
}

// Driver joins the actuator socket, and waits until the gate knows of it.
func (r *Robot) Driver() *Peer {
	r.T.Helper()
	driver := r.Connect("actuator.sock")
	r.AwaitStatus("the driver to be attached", func(s wire.Status) bool { return s.Driver })
	return driver
}

// Say sends one line.
func (p *Peer) Say(format string, args ...any) {
	p.t.Helper()
	_, err := fmt.Fprintf(p, format+"\n", args...)
	Must(p.t, err)
}

// Line returns the next line, or an error at the end of the stream.
func (p *Peer) Line() ([]byte, error) {
	if err := p.from.SetReadDeadline(time.Now().Add(Patience)); err != nil {
		return nil, err
	}
	return p.in.ReadBytes('\n')
}

// WantLine fails the test unless the next line has each of the texts.
func (p *Peer) WantLine(texts ...string) {
	p.t.Helper()
	line, err := p.Line()
	Must(p.t, err)
	WantIn(p.t, string(line), texts...)
}

// Next returns the next event.
func (p *Peer) Next() Event {
	p.t.Helper()
	line, err := p.Line()
	Must(p.t, err)
	return Decode(p.t, line)
}

// Ask sends one line, as it stands, and returns the next event.
func (p *Peer) Ask(line string) Event {
	p.t.Helper()
	p.Say("%s", line)
	return p.Next()
}

// Event is an event that a test can make demands of.
type Event struct {
	wire.Event
	t testing.TB
}

// Decode reads an event.
func Decode(t testing.TB, data []byte) Event {
	t.Helper()
	event, err := wire.DecodeEvent(data)
	Must(t, err)
	return Event{event, t}
}

// Want fails the test unless the event is as wanted, and its reason has each of the texts.
// want is a type, such as "signed", or a type with its cause or code, such as "halt denied" or "error stale".
func (e Event) Want(want string, texts ...string) Event {
	e.t.Helper()
	if want != string(e.Type) && want != fmt.Sprintf("%s %s%s", e.Type, e.Cause, e.Code) || !HasAll(e.Reason, texts) {
		e.t.Fatalf("want %s with %q, got %.600s", want, texts, e.Received)
	}
	return e
}
