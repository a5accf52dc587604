// Package stream serves JSON lines in lock step: stdio, and the sockets that work the same way.
package stream

import (
	"errors"
	"io"
	"syscall"

	"aegis/gate"
	"aegis/gate/wire"
)

// Source is a pipe, file, terminal or socket.
type Source interface {
	io.Reader
	syscall.Conn
}

// Stream is one sender's lines, and the way back to it.
type Stream struct {
	Agent  *gate.Agent
	In     Source
	Out    io.Writer
	Sender string
	Kinds  []wire.Kind
}

// ErrWatch ends Serve when the sender asks to watch, which the caller then sees to.
var ErrWatch = errors.New("the sender asks to watch")

// Serve answers each line before it reads the next, until the input ends. A good reading has no answer.
func (s *Stream) Serve() error {
	raw, err := s.In.SyscallConn()
	if err != nil {
		return err
	}
	in := newDatedReader(s.In, raw, s.Agent)
	lines, answers := wire.NewLineReader(in), make(chan wire.Event, 1)
	from := gate.Origin{Sender: s.Sender, Reply: func(e wire.Event) { answers <- e }}
	var out []byte
	for {
		var m wire.Message
		line, err := lines.Next()
		switch {
		case err == nil:
			m, err = wire.Decode(line, s.Kinds...)
		case errors.Is(err, io.EOF):
			return nil
		case !errors.Is(err, wire.ErrTooLarge):
			return err
		}

		sent := in.dateLine()
		from.ID, from.Epoch = m.ID, sent.epoch
		switch {
		case err != nil:
			s.Agent.Refuse(from, err)
		case m.Kind == wire.KindWatch:
			return ErrWatch
		default:
			s.Agent.Dispatch(&m, from, sent.at)
		}
		if m.Kind == wire.KindReading && len(answers) == 0 {
			continue
		}

		answer := <-answers
		in.noteIfEmpty()
		out = answer.AppendLine(out[:0])
		if _, err := s.Out.Write(out); err != nil {
			return err
		}
	}
}
