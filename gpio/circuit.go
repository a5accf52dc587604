// Package gpio is the stop circuit: the outputs that let the actuator run, and the inputs that
// stop it. Low means stop on every output, and a cut wire reads low on every input.
//
// The package has no timer. Whoever holds a Circuit beats it and inspects it, so the pulse ends
// when that caller dies, freezes or deadlocks.
package gpio

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
)

// Bank hands out lines: a board's chips, the sim board's files, or a test's fakes.
type Bank interface {
	// Output claims a line without ever driving it high, and returns the way to set it.
	Output(Pin) (set func(high bool) error, err error)
	// Input claims a line and returns the way to read it. Unless fell is nil, it is called, from
	// any goroutine, when the line goes low.
	Input(p Pin, fell func()) (read func() (high bool, err error), err error)
	// Close releases every line.
	Close() error
}

// Options say where the lines are.
type Options struct {
	Wiring Wiring
	// SimDir, if set, is the sim board's pins folder, and no hardware is touched.
	SimDir string
	// NoteDir, if set, is a folder in which the Circuit lists its outputs while it is open, for
	// LowerLeftovers.
	NoteDir string
}

// ErrBusy means that something else, usually a running gate, holds a line.
var ErrBusy = errors.New("in use")

var errClosed = errors.New("the stop circuit is closed")

// wire is a claimed line and the level last written to it or read from it.
type wire struct {
	Pin
	set  func(bool) error
	read func() (bool, error)
	high atomic.Bool
	fell atomic.Bool // an edge that Inspect has yet to see
}

func (w *wire) drive(high bool) error {
	if err := w.set(high); err != nil {
		return fmt.Errorf("cannot set line %s: %w", w.Name, err)
	}
	w.high.Store(high)
	return nil
}

// Circuit holds the lines of one stop circuit. Its methods are safe for concurrent use.
type Circuit struct {
	bank  Bank
	note  string // the file that lists the outputs, if any
	wires []*wire
	trips chan Fault

	// mu covers only writes to the enable and pulse lines, so Drop never waits for an input.
	mu      sync.Mutex
	enables []*wire
	pulse   *wire
	drive   driveState

	inspecting sync.Mutex
	inspector  inspector
}

// driveState is what the outputs were last told.
type driveState struct {
	energized bool
	switches  uint64 // how often energized has changed
	dropErr   error  // why an output may still be high
	closed    bool
}

// Open claims the lines, and drives the outputs low before anything else: these, and any that an
// earlier Circuit with the same NoteDir left behind.
//
// On hardware, call it before other goroutines open files: see loadChips.
func Open(o Options) (*Circuit, error) {
	if o.NoteDir == "" {
		return open(o.Wiring, o.SimDir)
	}
	_, leftoverErr := LowerLeftovers(o.NoteDir)
	c, err := open(o.Wiring, o.SimDir)
	if err != nil {
		return nil, err
	}
	if leftoverErr != nil {
		return nil, errors.Join(leftoverErr, c.Close())
	}
	c.note = filepath.Join(o.NoteDir, noteFile)
	_ = writeNote(o) // a gate must start on a full disk, if only to say so
	return c, nil
}

func open(w Wiring, simDir string) (*Circuit, error) {
	if err := w.Validate(simDir != ""); err != nil {
		return nil, err
	}
	var bank Bank
	var err error
	if simDir != "" {
		bank, err = openSim(simDir)
	} else {
		bank, err = openChips()
	}
	if err != nil {
		return nil, err
	}
	return New(w, bank)
}

// New is Open on the given bank, which the Circuit then owns.
func New(w Wiring, bank Bank) (*Circuit, error) {
	c := &Circuit{bank: bank, trips: make(chan Fault, 1)}
	named := map[string]*wire{}
	var errs []error
	// One bad line must not leave another output high, so every line is tried.
	for _, p := range w.Pins() {
		claimed, err := c.claim(p)
		if err != nil {
			errs = append(errs, fmt.Errorf("lines.%s: %w", p.key(), err))
		}
		c.wires = append(c.wires, claimed)
		named[p.Name] = claimed
	}
	if len(errs) > 0 {
		return nil, errors.Join(append(errs, bank.Close())...)
	}
	c.enables = present(named[Enable], named[Enable2])
	c.pulse = named[Pulse]
	c.inspector = newInspector(w, c.wires, named)
	return c, nil
}

// present leaves out the lines that are not wired.
func present(wires ...*wire) []*wire {
	return slices.DeleteFunc(wires, func(w *wire) bool { return w == nil })
}

func (c *Circuit) claim(p Pin) (w *wire, err error) {
	w = &wire{Pin: p}
	if p.Output {
		if w.set, err = c.bank.Output(p); err != nil {
			return w, err
		}
		return w, w.drive(false)
	}
	var fell func()
	if p.Name == Button || p.Name == Button2 {
		fell = func() {
			w.fell.Store(true)
			select {
			case c.trips <- faultPressed:
			default: // one waiting stop is as good as two
			}
		}
	}
	if w.read, err = c.bank.Input(p, fell); err != nil {
		return w, err
	}
	// A failure here is Inspect's to report.
	if high, err := w.read(); err == nil {
		w.high.Store(high)
	}
	return w, nil
}

// Energize raises the enable lines. If one fails, all are dropped again.
func (c *Circuit) Energize() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.drive.closed {
		return errClosed
	}
	for _, w := range c.enables {
		if err := w.drive(true); err != nil {
			return errors.Join(err, c.drop())
		}
	}
	c.setEnergized(true)
	return nil
}

// Drop lowers the enable lines and then the pulse, trying each whatever becomes of the others.
// After a failure, Inspect keeps trying and reports a fault until it works.
func (c *Circuit) Drop() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.drive.closed {
		return nil
	}
	return c.drop()
}

func (c *Circuit) drop() error {
	var err error
	for _, w := range c.enables {
		err = errors.Join(err, w.drive(false))
	}
	err = errors.Join(err, c.pulse.drive(false))
	c.setEnergized(false)
	c.drive.dropErr = err
	return err
}

// DropOnly lowers one enable line and lets the others and the pulse carry on. It is for proving
// that this line's relay opens, which the other relays in series hide on a Drop.
func (c *Circuit) DropOnly(name string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, w := range c.enables {
		if w.Name == name && c.drive.energized {
			return w.drive(false)
		}
	}
	return fmt.Errorf("%s is not an energized enable line", name)
}

func (c *Circuit) setEnergized(on bool) {
	if c.drive.energized != on {
		c.drive.energized = on
		c.drive.switches++
	}
}

// Beat toggles the pulse line. It does nothing unless the circuit is energized.
func (c *Circuit) Beat() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.drive.energized {
		return nil
	}
	return c.pulse.drive(!c.pulse.high.Load())
}

// Trips delivers the first edge of a stop, sooner than the next Inspect. Inspect reports it too.
func (c *Circuit) Trips() <-chan Fault { return c.trips }

// Levels gives each line's level, as last written or inspected.
func (c *Circuit) Levels() map[string]bool {
	levels := make(map[string]bool, len(c.wires))
	for _, w := range c.wires {
		levels[w.Name] = w.high.Load()
	}
	return levels
}

// Close drives every output low and releases the lines.
func (c *Circuit) Close() error {
	c.mu.Lock()
	if c.drive.closed {
		c.mu.Unlock()
		return nil
	}
	err := c.drop()
	c.drive.closed = true
	c.mu.Unlock()

	c.inspecting.Lock()
	defer c.inspecting.Unlock()
	if lamp := c.inspector.lamp; lamp != nil {
		err = errors.Join(err, lamp.drive(false))
	}
	// The note goes while the lines are held, so that it cannot be the next Circuit's.
	if err == nil && c.note != "" {
		_ = os.Remove(c.note) // if it stays, the same lines are lowered once more
	}
	return errors.Join(err, c.bank.Close())
}
