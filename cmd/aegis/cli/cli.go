// Package cli holds what the commands of aegis share: exit statuses, the
// configuration flag and safe printing.
package cli

import (
	"errors"
	"fmt"

	"aegis/gate/wire"
)

// The exit statuses, besides 0.
const (
	StatusFailed = 1
	StatusUsage  = 2
	StatusHalted = 3
)

// ExitError ends a command with a given status. A nil Err means that the command has already said why.
type ExitError struct {
	Status int
	Err    error
}

func (e *ExitError) Error() string {
	if e.Err == nil {
		return ""
	}
	return e.Err.Error()
}

func (e *ExitError) Unwrap() error { return e.Err }

// Ends for a command that has already printed its verdict.
var (
	ErrHalted error = &ExitError{Status: StatusHalted}
	ErrFailed error = &ExitError{Status: StatusFailed}
)

// Usagef reports a mistake on the command line. Any other error from a command means StatusFailed.
func Usagef(format string, args ...any) error {
	return &ExitError{Status: StatusUsage, Err: fmt.Errorf(format, args...)}
}

// Status returns the exit status for a command's error.
func Status(err error) int {
	if err == nil {
		return 0
	}
	if exit, ok := errors.AsType[*ExitError](err); ok {
		return exit.Status
	}
	if errors.As(err, new(*wire.HaltError)) {
		return StatusHalted
	}
	return StatusFailed
}
