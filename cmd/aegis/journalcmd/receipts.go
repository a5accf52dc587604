package journalcmd

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"aegis/journal/receipt"
)

const (
	// An event holds its record twice, once in base64.
	maxEventBytes = 3 * receipt.MaxRecordBytes
	proofStart    = "c2sp.org/tlog-proof@"
	signatureMark = "— "
)

// A claim is an event or a bare proof, and what its check found. With neither
// a receipt nor an error, it is an event that has no proof and needs none.
type claim struct {
	line    int
	text    []byte
	receipt *receipt.Receipt
	err     error
	checked chan struct{}
}

func (c *claim) check(verifier *receipt.Verifier) {
	defer close(c.checked)
	if bytes.HasPrefix(c.text, []byte(proofStart)) {
		c.receipt, c.err = verifier.Proof(string(c.text))
		return
	}
	event := c.text
	// mosquitto_sub -v puts the topic first, and only verdicts are sure to be JSON.
	if topic, payload, _ := bytes.Cut(event, []byte(" ")); bytes.HasPrefix(topic, []byte("aegis/")) {
		if event = payload; !bytes.HasSuffix(topic, []byte("/verdict")) && !bytes.HasPrefix(payload, []byte("{")) {
			return
		}
	}
	c.receipt, c.err = verifier.Event(event)
}

// checkClaims checks what in holds on every core, and gives each claim to each, in order and as soon as it is checked.
// idle is called when in has nothing more for now.
func checkClaims(ctx context.Context, in io.Reader, identity receipt.Identity, each func(*claim) error, idle func() error) error {
	verifier, err := receipt.NewVerifier(identity)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	workers := runtime.GOMAXPROCS(0)
	unchecked, inOrder := make(chan *claim, 16*workers), make(chan *claim, 16*workers)
	for range workers {
		go func() {
			for c := range unchecked {
				c.check(verifier)
			}
		}()
	}
	var readErr error
	go func() {
		defer close(inOrder)
		defer close(unchecked)
		readErr = scanClaims(in, func(c *claim) bool {
			unchecked <- c
			select {
			case inOrder <- c:
				return true
			case <-ctx.Done():
				return false
			}
		})
	}()
	for {
		if len(inOrder) == 0 {
			if err := idle(); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case c, more := <-inOrder:
			if !more {
				return cmp.Or(readErr, ctx.Err())
			}
			<-c.checked
			if err := each(c); err != nil {
				return err
			}
		}
	}
}

// scanClaims splits in into events, which take a line, and bare proofs, which end with their signature lines.
func scanClaims(in io.Reader, yield func(*claim) bool) error {
	scanner := bufio.NewScanner(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(make([]byte, 256<<10), maxEventBytes)
	var proof *claim
	signed, number := false, 0
	for scanner.Scan() {
		number++
		line := scanner.Bytes()
		isSignature := bytes.HasPrefix(line, []byte(signatureMark))
		if proof != nil && (signed && !isSignature || len(proof.text) > maxEventBytes) {
			if !yield(proof) {
				return nil
			}
			proof = nil
		}
		if signed = isSignature; proof == nil && bytes.HasPrefix(line, []byte(proofStart)) {
			proof = &claim{line: number, checked: make(chan struct{})}
		}
		if proof != nil {
			proof.text = append(append(proof.text, line...), '\n')
		} else if line = bytes.TrimSpace(line); len(line) > 0 && !yield(&claim{line: number, text: bytes.Clone(line), checked: make(chan struct{})}) {
			return nil
		}
	}
	if proof != nil {
		yield(proof)
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d has more than %d MiB, which no event does; give one event a line", number+1, maxEventBytes>>20)
	}
	return scanner.Err()
}

// problem says what is wrong with a claim that failed.
func (c *claim) problem() string {
	problem := fmt.Sprintf("line %d: %v", c.line, c.err)
	if text := string(c.text); text == "{" || strings.HasPrefix(text, "[") {
		problem += "; give one event a line, as jq -c does"
	}
	return problem
}

// readReceipts reads a file that a planner kept, in which every proof must hold.
func readReceipts(ctx context.Context, path string, identity receipt.Identity) ([]*receipt.Receipt, error) {
	in := os.Stdin
	if path != "-" {
		var err error
		if in, err = os.Open(path); err != nil {
			return nil, err
		}
		defer in.Close()
	}
	var kept []*receipt.Receipt
	err := checkClaims(ctx, in, identity, func(c *claim) error {
		if c.err != nil {
			return errors.New(c.problem())
		}
		if c.receipt != nil {
			kept = append(kept, c.receipt)
		}
		return nil
	}, func() error { return nil })
	if err == nil && len(kept) == 0 {
		err = errors.New("there is none; keep the gate's signed and halt events, one a line")
	}
	return kept, err
}
