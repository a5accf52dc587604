package tpm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/google/go-tpm/tpm2"
)

const (
	headerSize  = 10
	maxResponse = 4096
)

// A stream is an open device or socket.
type stream interface {
	io.ReadWriteCloser
	SetDeadline(time.Time) error
}

// A link is one connection to the TPM, held for one operation. swtpm and a raw
// device serve one connection at a time, so whoever holds it owns every handle.
type link struct {
	stream
	// managed is set behind the kernel's resource manager, which flushes a
	// connection's handles when it closes.
	managed bool
}

// Send runs one command, and repeats it while the TPM asks for that.
func (l *link) Send(command []byte) ([]byte, error) {
	for pause := time.Millisecond; ; pause *= 2 {
		if _, err := l.Write(command); err != nil {
			return nil, err
		}
		response, err := readMessage(l)
		if err != nil {
			return nil, err
		}
		code := tpm2.TPMRC(binary.BigEndian.Uint32(response[6:]))
		again := code == tpm2.TPMRCRetry || code == tpm2.TPMRCYielded || code == tpm2.TPMRCTesting || code == tpm2.TPMRCNVRate
		if !again || pause > time.Second {
			return response, nil
		}
		time.Sleep(pause)
	}
}

// readMessage offers the first read room for everything, which older drivers demand.
func readMessage(r io.Reader) ([]byte, error) {
	response := make([]byte, maxResponse)
	n, err := io.ReadAtLeast(r, response, headerSize)
	if err != nil {
		return nil, fmt.Errorf("no answer: %w", err)
	}
	size := binary.BigEndian.Uint32(response[2:])
	if size < uint32(n) || size > maxResponse {
		return nil, errors.New("the answer is not a TPM 2.0 response")
	}
	if _, err := io.ReadFull(r, response[n:size]); err != nil {
		return nil, fmt.Errorf("half an answer: %w", err)
	}
	return response[:size], nil
}

// sweep flushes every loaded object and session: this link's own, and those of
// a process that died in the middle of an operation.
func (l *link) sweep() error {
	if l.managed {
		return nil
	}
	for _, kind := range []tpm2.TPMHT{tpm2.TPMHTTransient, tpm2.TPMHTHMACSession} {
		listed, err := tpm2.GetCapability{Capability: tpm2.TPMCapHandles, Property: uint32(kind) << 24, PropertyCount: 64}.Execute(l)
		if err != nil {
			return err
		}
		handles, err := listed.CapabilityData.Data.Handles()
		if err != nil {
			return err
		}
		for _, handle := range handles.Handle {
			if _, err := (tpm2.FlushContext{FlushHandle: handle}).Execute(l); err != nil {
				return err
			}
		}
	}
	return nil
}
