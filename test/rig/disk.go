package rig

import (
	"os/exec"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Disk stands between real processes and their disk, so that a test can stall, slow
// and meter it while they run as they are built. It needs no privilege.
type Disk struct {
	// SyncTime is added to each fsync and fdatasync.
	SyncTime time.Duration
	// CountWrites makes Written count, and each write slower.
	CountWrites bool

	// resumed is set during a stall, and closed at its end.
	resumed atomic.Pointer[chan struct{}]
	waiting atomic.Int32
	written atomic.Uint64
}

// Stall holds every sync until Resume.
func (d *Disk) Stall() { d.resumed.CompareAndSwap(nil, new(make(chan struct{}))) }

// Resume lets syncs through again.
func (d *Disk) Resume() {
	if resumed := d.resumed.Swap(nil); resumed != nil {
		close(*resumed)
	}
}

// Holding reports whether a stall is holding a sync.
func (d *Disk) Holding() bool { return d.waiting.Load() > 0 }

// Written returns the bytes given to pwrite, by which bbolt and the write-ahead file write whole pages.
// The kernel's own write_bytes counts whole folios, which makes bbolt look half as bad again.
func (d *Disk) Written() uint64 { return d.written.Load() }

// Start starts cmd on this disk. Close done once cmd has ended.
func (d *Disk) Start(cmd *exec.Cmd, done <-chan struct{}) error {
	calls := []uint32{unix.SYS_FSYNC, unix.SYS_FDATASYNC}
	if d.CountWrites {
		calls = append(calls, unix.SYS_PWRITE64)
	}
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // and never unlocked, so the filtered thread ends with this goroutine
		err := intercept(calls, func(call *heldCall) { d.hold(call, done) })
		if err == nil {
			err = cmd.Start()
		}
		started <- err
		if err == nil {
			<-done // the end of the thread would kill cmd
		}
	}()
	return <-started
}

func (d *Disk) hold(call *heldCall, done <-chan struct{}) {
	if call.number == unix.SYS_PWRITE64 {
		d.written.Add(call.args[2])
		return
	}
	time.Sleep(d.SyncTime)
	if resumed := d.resumed.Load(); resumed != nil {
		d.waiting.Add(1)
		defer d.waiting.Add(-1)
		select {
		case <-*resumed:
		case <-done:
		}
	}
}
