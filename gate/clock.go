package gate

import (
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"aegis/journal/receipt"
)

// Clocks place records in time. The zero value means the system's.
// No timeout depends on them: those run on Go's monotonic clock.
type Clocks struct {
	Wall func() time.Time
	// Booted is the moment at which CLOCK_MONOTONIC read zero, and Boot names that boot.
	Booted time.Time
	Boot   string
}

func systemClocks() Clocks {
	var uptime unix.Timespec
	// Neither call can fail on Linux, and a record does without the boot's name.
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &uptime)
	booted := time.Now().Add(-time.Duration(uptime.Nano()))
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return Clocks{Wall: time.Now, Booted: booted, Boot: strings.TrimSpace(string(boot))}
}

// now is the time since boot.
func (c *Clocks) now() time.Duration { return time.Since(c.Booted) }

// moment is one instant on both clocks.
type moment struct {
	unixNano int64
	mono     time.Duration
}

func (c *Clocks) moment() moment { return moment{c.Wall().UnixNano(), c.now()} }

// timestampLayout is RFC 3339 with a fixed width, so that timestamps sort as text.
const timestampLayout = "2006-01-02T15:04:05.000000Z"

func (c *Clocks) record(kind receipt.Kind, at moment) receipt.Record {
	return receipt.Record{
		Kind:      kind,
		Timestamp: time.Unix(0, at.unixNano).UTC().Format(timestampLayout),
		Boot:      c.Boot,
		MonoNs:    int64(at.mono),
	}
}

// smallestStep is the least jump of the wall clock that is worth a record.
const smallestStep = 500 * time.Millisecond

// stepWatch notices when the wall clock is set.
type stepWatch struct {
	offset time.Duration
	known  bool
}

// step returns how far the wall clock has jumped since the last call, or 0.
func (w *stepWatch) step(c *Clocks) time.Duration {
	before := c.now()
	at := c.moment()
	if at.mono-before > smallestStep/10 {
		return 0 // descheduled between the two clocks, which would look like a step
	}
	offset := time.Duration(at.unixNano) - at.mono
	step, known := offset-w.offset, w.known
	w.offset, w.known = offset, true
	if !known || step.Abs() < smallestStep {
		return 0
	}
	return step
}

// maxIdleNotes bounds the records of clock steps that may pile up behind a stalled disk.
const maxIdleNotes = 64

func (a *Agent) recordClockStep(step time.Duration) {
	if step == 0 || a.journalErr() != nil {
		return
	}
	record := a.clock.record(receipt.KindClockStep, a.clock.moment())
	record.StepNs = int64(step)
	a.latch.Lock()
	defer a.latch.Unlock()
	if len(a.notes) < maxIdleNotes {
		a.noteLocked(record)
	}
}
