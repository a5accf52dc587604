package tpm

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/google/go-tpm/tpm2"

	"aegis/tpm/internal/swtpm"
)

const (
	// patience bounds an operation whose context has no deadline.
	patience = 20 * time.Second
	// grace is how long an abandoned operation has to flush its handles.
	grace = time.Second
)

// A chip runs operations on a TPM, one at a time and each on a new connection.
// Nothing stays loaded in between, so other programs can share the TPM, and one
// that restarts needs no special care.
type chip struct {
	address, dir string
	closed       context.Context
	markClosed   context.CancelFunc
	observer     atomic.Pointer[func(time.Duration)]

	turn  chan struct{} // holds a token while an operation runs; guards the rest
	child *swtpm.Process
	saved map[string]tpm2.TPMSContext
}

func newChip(o Options) *chip {
	c := &chip{address: o.Address, dir: o.Dir, turn: make(chan struct{}, 1), saved: map[string]tpm2.TPMSContext{}}
	c.closed, c.markClosed = context.WithCancel(context.Background())
	return c
}

// ask runs op, but returns as soon as ctx ends: a call into the driver cannot
// be interrupted, so op may still be running then.
func ask[T any](ctx context.Context, c *chip, op func(*link) (T, error)) (T, error) {
	if took := c.observer.Load(); took != nil {
		defer func(began time.Time) { (*took)(time.Since(began)) }(time.Now())
	}
	limit := patience
	if deadline, ok := ctx.Deadline(); ok {
		limit = time.Until(deadline)
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	defer context.AfterFunc(c.closed, cancel)()

	var none, result T
	done := make(chan error, 1)
	select {
	case c.turn <- struct{}{}:
		go func() {
			defer func() { <-c.turn }()
			done <- c.run(ctx, func(l *link) (err error) {
				result, err = op(l)
				return err
			})
		}()
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		if err != nil {
			return none, fmt.Errorf("TPM %s: %w", c.address, err)
		}
		return result, nil
	case <-ctx.Done():
		if c.closed.Err() != nil {
			return none, ErrClosed
		}
		return none, fmt.Errorf("TPM %s did not answer: %w", c.address, ctx.Err())
	}
}

// do is ask for an operation without a result.
func (c *chip) do(ctx context.Context, op func(*link) error) error {
	_, err := ask(ctx, c, func(l *link) (struct{}, error) { return struct{}{}, op(l) })
	return err
}

func (c *chip) run(ctx context.Context, op func(*link) error) error {
	began, err := c.attempt(ctx, op)
	if err != nil && !began && c.address == childAddress {
		// It may have been the swtpm of a process that was just exiting.
		_, err = c.attempt(ctx, op)
	}
	return err
}

func (c *chip) attempt(ctx context.Context, op func(*link) error) (began bool, err error) {
	l, err := c.connect(ctx)
	if err != nil {
		return false, err
	}
	defer l.Close()
	// A device takes no deadline; its driver has timeouts of its own.
	defer context.AfterFunc(ctx, func() { _ = l.SetDeadline(time.Now().Add(grace)) })()
	if err := errors.Join(l.sweep(), ctx.Err()); err != nil {
		return false, err
	}
	err = op(l)
	_ = l.sweep() // if this fails, the next operation's first sweep does the job
	return true, err
}

func (c *chip) close() error {
	c.markClosed()
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-time.After(2 * grace):
		return fmt.Errorf("TPM %s is stuck in a command", c.address)
	}
	c.stopChild()
	return nil
}
