package gate

import (
	"io"
	"slices"
	"time"

	"aegis/gate/wire"
)

// Driver is the gate's side of the actuator's driver.
type Driver struct {
	agent *Agent
	out   io.WriteCloser
	// unacked are the commands in flight, oldest first. The latch guards them.
	unacked []inFlight
	load    int
}

type inFlight struct {
	msgID    uint64
	deadline time.Duration
	cost     int
}

// socketRoom is what commands in flight may take of a Unix socket's 208 KiB, leaving room for a halt.
const socketRoom = 160 << 10

// socketCost is at least what Linux charges a socket for one write.
func socketCost(size int) int { return 2*size + 1024 }

// Attach makes out the actuator's driver, of which there is one. Events are
// written to it under the latch, a line at a time, so its Write must never block.
func (a *Agent) Attach(out io.WriteCloser) (*Driver, error) {
	a.latch.Lock()
	defer a.latch.Unlock()
	if a.driver != nil {
		return nil, wire.Errorf(wire.CodeBusy, "another driver is connected; `aegis follow` observes without driving")
	}
	a.driver = &Driver{agent: a, out: out}
	a.announceChangeLocked()
	return a.driver, nil
}

// Ack says that the driver has a command.
func (d *Driver) Ack(msgID uint64) {
	a := d.agent
	a.latch.Lock()
	defer a.latch.Unlock()
	a.enforceDeadlinesLocked()
	if i := slices.IndexFunc(d.unacked, func(c inFlight) bool { return c.msgID == msgID }); i >= 0 {
		d.load -= d.unacked[i].cost
		d.unacked = slices.Delete(d.unacked, i, i+1)
	}
	if a.progress.awaitingDriver {
		a.wakeWorker()
	}
}

// Fail halts the gate for something that the driver reports or did.
func (d *Driver) Fail(reason string) { d.agent.fault(d.agent.newHalt(wire.CauseActuator, reason)) }

// Refuse tells the driver that it was not understood, and halts: the line may have told of a failure.
func (d *Driver) Refuse(err error) {
	d.Fail("the driver sent a line that cannot be read: " + err.Error())
	d.agent.Refuse(Origin{Reply: func(answer wire.Event) {
		d.agent.latch.Lock()
		defer d.agent.latch.Unlock()
		d.writeLocked(answer.AppendLine(nil))
	}}, err)
}

// Detach says that the driver is gone, which halts the gate.
func (d *Driver) Detach() {
	d.agent.latch.Lock()
	defer d.agent.latch.Unlock()
	d.detachLocked("the driver disconnected")
}

func (d *Driver) hasRoomLocked(size int) bool {
	return len(d.unacked) == 0 || d.load+socketCost(size) <= socketRoom
}

func (d *Driver) commandLocked(line []byte, msgID uint64, deadline time.Duration) {
	cost := socketCost(len(line))
	d.unacked, d.load = append(d.unacked, inFlight{msgID, deadline, cost}), d.load+cost
	d.writeLocked(line)
}

// haltedLocked tells the driver at once, without the reason, which may take time to work out.
func (d *Driver) haltedLocked(cause wire.Cause) {
	d.unacked, d.load = d.unacked[:0], 0
	event := wire.Event{Type: wire.EventHalt, Cause: cause, Reason: "the gate has halted; zero the output"}
	d.writeLocked(event.AppendLine(nil))
}

// writeLocked hangs up on a driver that does not take a whole line, since a driver zeroes its output then.
func (d *Driver) writeLocked(line []byte) {
	if d.agent.driver != d {
		return
	}
	if _, err := d.out.Write(line); err != nil {
		d.detachLocked("the driver is not reading its socket: " + err.Error())
	}
}

func (d *Driver) detachLocked(reason string) {
	a := d.agent
	if a.driver != d {
		return
	}
	a.driver = nil
	a.announceChangeLocked()
	if a.kernel.Running() {
		a.haltLocked(a.newHalt(wire.CauseActuator, reason))
	}
	go d.out.Close()
}
