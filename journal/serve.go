package journal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A reader gets from the gate only what is not yet in a segment, and reads the segments itself.
// Each connection carries one JSON request and one JSON response.
const maxRequestBytes = 1 << 10

var requestTimeout = 5 * time.Second // tests lengthen it

type request struct {
	Do      string `json:"do"`
	Segment uint64 `json:"segment,omitzero"`
	From    uint64 `json:"from,omitzero"`
}

const (
	doSnapshot = "snapshot"
	doRotate   = "rotate" // close the newest segment
	doVouch    = "vouch"  // sign an archive that runs from a record to the end of a segment
	doTrim     = "trim"   // remove what such an archive holds
)

type response struct {
	Error    string    `json:"error,omitempty"`
	Segments []Segment `json:"segments,omitempty"`
	Tail     []byte    `json:"tail,omitempty"` // the ring's commits, as a block
	Note     []byte    `json:"note,omitempty"`
}

// Serve lets Read and Archive, in other processes, work on the open journal. Whoever can connect
// can remove old records. Serve returns at once, and Close closes the listener.
func (j *Journal) Serve(l net.Listener) {
	context.AfterFunc(j.ctx, func() { l.Close() })
	go func() {
		for {
			conn, err := l.Accept()
			if errors.Is(err, net.ErrClosed) || j.ctx.Err() != nil {
				return
			} else if err != nil {
				j.sleep(retryInterval)
				continue
			}
			if err := j.serveOne(conn); err != nil {
				j.log.Debug("a journal reader went away", "error", err)
			}
		}
	}()
}

func (j *Journal) serveOne(conn net.Conn) error {
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(3 * requestTimeout)); err != nil {
		return err
	}
	var asked request
	if err := json.UnmarshalDecode(jsontext.NewDecoder(io.LimitReader(conn, maxRequestBytes)), &asked); err != nil {
		return err
	}
	answer, err := j.answer(j.ctx, asked)
	if err != nil {
		answer = response{Error: err.Error()}
	}
	return json.MarshalWrite(conn, answer)
}

func (j *Journal) answer(ctx context.Context, asked request) (answer response, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	switch asked.Do {
	case doSnapshot:
		return j.snapshot(ctx), nil
	case doRotate:
		return answer, j.rotate(ctx)
	case doVouch, doTrim:
		end, err := j.signEnd(ctx, asked.Segment, archiveMark(asked.From))
		if err != nil {
			return answer, err
		}
		if asked.Do == doTrim {
			return answer, j.trim(ctx, asked.Segment, end)
		}
		answer.Note, err = end.note(j.identity, j.lastSeal().log)
		return answer, err
	}
	return answer, fmt.Errorf("this gate does not know the request %q", asked.Do)
}

func (j *Journal) snapshot(ctx context.Context) response {
	// A fresh checkpoint lets the reader verify the newest records, but a failed disk or TPM must not stop it reading.
	if j.checkpoint(ctx) == nil {
		_ = j.flush(ctx) // tend retries it, and reports a failure
	}
	j.mu.Lock()
	segments, stored, frames := slices.Clone(j.segments), j.stored, j.frames
	j.mu.Unlock()
	return response{Segments: segments, Tail: stored.pack(frames, newCompressor()).encode()}
}

// rotate puts every record in a closed segment.
func (j *Journal) rotate(ctx context.Context) error {
	if err := j.take(ctx, j.draining); err != nil {
		return err
	}
	defer j.draining.release()
	if err := j.storeRing(false); err != nil {
		return err
	}
	return j.storeRing(true)
}

// ask sends one request to the gate.
func (s Source) ask(ctx context.Context, asked request) (response, error) {
	if s.DialGate == nil {
		return response{}, fmt.Errorf("%s: %w; read it through that gate's config, or read a copy", s.Path, ErrLocked)
	}
	ctx, cancel := context.WithTimeout(ctx, 6*requestTimeout)
	defer cancel()
	conn, err := s.DialGate(ctx)
	if err != nil {
		return response{}, fmt.Errorf("%w, and does not answer on its socket: %w", ErrLocked, err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	var answer response
	if err = json.MarshalWrite(conn, asked); err == nil {
		err = json.UnmarshalRead(conn, &answer)
	}
	if err != nil {
		return response{}, fmt.Errorf("the gate did not answer on its journal socket: %w", errors.Join(ctx.Err(), err))
	}
	if answer.Error != "" {
		return response{}, fmt.Errorf("the gate says: %s", answer.Error)
	}
	return answer, nil
}
