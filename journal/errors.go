package journal

import (
	"errors"
	"fmt"
)

// The errors that callers tell apart with errors.Is.
var (
	ErrDamaged = errors.New("the journal is damaged")
	ErrLocked  = errors.New("another process has the journal open")
	ErrFull    = errors.New("the journal is full")
	ErrTPM     = errors.New("the TPM failed")
	ErrClosed  = errors.New("the journal is closed")
)

// Damage says where a journal is damaged, altered, rolled back or missing. It matches ErrDamaged.
type Damage struct {
	Place   string
	Problem string
}

func (d *Damage) Error() string { return fmt.Sprintf("%v at %s: %s", ErrDamaged, d.Place, d.Problem) }

// Unwrap returns ErrDamaged.
func (d *Damage) Unwrap() error { return ErrDamaged }

func damage(place, format string, args ...any) error {
	return &Damage{Place: place, Problem: fmt.Sprintf(format, args...)}
}

func withRemedy(err error) error {
	if errors.Is(err, ErrDamaged) {
		return fmt.Errorf("%w; stop the gate and run `aegis journal recover`, which keeps the damaged files and starts a new log", err)
	}
	return err
}

func tpmError(doing string, err error) error { return fmt.Errorf("%w to %s: %w", ErrTPM, doing, err) }

func cutShort(size, signed uint64) error {
	return damage(endPlace(size), "the TPM signed %d records, so the tail was cut", signed)
}

func endPlace(size uint64) string { return fmt.Sprintf("its end (after %d records)", size) }

// recordRange names the records from index first up to, but without, end.
func recordRange(first, end uint64) string {
	if end <= first+1 {
		return fmt.Sprintf("record %d", first)
	}
	return fmt.Sprintf("records %d to %d", first, end-1)
}
