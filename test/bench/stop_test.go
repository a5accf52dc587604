package bench

import (
	"bytes"
	"errors"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"aegis/cmd/aegis/benchcmd/measure"
	"aegis/gate"
	"aegis/gate/wire"
	"aegis/test/rig"
	"aegis/tpm/tpmtest"
)

// watchLine returns a call that waits until the sim board's enable line is low.
func watchLine(b *testing.B, robot *rig.Robot) (awaitLow func()) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	rig.Must(b, err)
	writes := os.NewFile(uintptr(fd), "inotify")
	b.Cleanup(func() { writes.Close() })
	_, err = unix.InotifyAddWatch(fd, robot.Path("pins/enable"), unix.IN_MODIFY)
	rig.Must(b, err)
	events := make([]byte, 4096)
	return func() {
		rig.Must(b, writes.SetReadDeadline(time.Now().Add(rig.Patience)))
		for robot.Line("enable") {
			_, err := writes.Read(events)
			rig.Must(b, err)
		}
	}
}

// skipTo reads verdicts up to the first that has the text.
func (p *planner) skipTo(text string) {
	p.patience.Reset(rig.Patience)
	for verdict := p.next(); !bytes.Contains(verdict, []byte(text)); {
		verdict = p.next()
	}
}

func BenchmarkStop(b *testing.B) {
	a, tpm := newArena(b, false), tpmtest.Start(b)
	a.disk = new(rig.Disk)
	robot, p := a.aegis(rig.Options{TPM: tpm.Address})
	awaitLow := watchLine(b, robot)

	stop := func() float64 {
		time.Sleep(2 * time.Millisecond) // so that both cases begin with every process asleep
		if !robot.Line("enable") {
			b.Fatalf("the gate halted before the stop: %s", robot.Status().Reason)
		}
		return measure.Each(1, func() {
			p.conn.Publish(wire.Topic(robot.Name, wire.KindStop), nil, false)
			awaitLow()
		})
	}
	resume := func() {
		p.skipTo(`"proof"`) // the halt's announcement
		robot.Reset()
	}
	idle := func() float64 {
		defer resume()
		return stop()
	}
	stalled := func() float64 {
		defer resume()
		a.disk.Stall()
		defer a.disk.Resume()
		tpm.Freeze()
		defer tpm.Thaw()
		for _, payload := range p.prepare(gate.DefaultSettings().RingCapacity + 1) {
			p.send(payload)
		}
		p.skipTo(`"busy"`)
		return stop()
	}
	times := interleave(500, stalled, idle)
	compare("Stop message to line low, p99, with the ring full and the disk and TPM stalled", measure.Seconds,
		times[0].Quantile(0.99), "idle", times[1].Quantile(0.99), atMost(2))
	note("Stop message to line low, median, stalled", measure.Seconds, times[0].Median())
	note("Stop message to line low, median, idle", measure.Seconds, times[1].Median())
}

// deadman is the rover pack's deadman_ms.
const deadman = 500 * time.Millisecond

func BenchmarkDeadman(b *testing.B) {
	a := newArena(b, true)
	robot, first := a.aegis(rig.Options{Rules: "rover"})
	first.conn.Close()
	awaitLow, sensors := watchLine(b, robot), robot.Connect("sensors.sock")
	go func() {
		for err := error(nil); err == nil; time.Sleep(20 * time.Millisecond) {
			_, err = sensors.Write([]byte(`{"reading":{"x":0,"y":0,"person_distance":9,"battery":80}}` + "\n"))
		}
	}()
	robot.AwaitStatus("the first reading", func(s wire.Status) bool { return s.Readings != nil })

	seq := int64(0)
	late := interleave(12, func() float64 {
		p := a.planner(robot.Name)
		p.intent.Text, p.intent.Values, p.seq = "velocity", map[string]any{"speed": 0.5, "turn_rate": 0.1}, seq
		var lastSent time.Time
		for range 4 {
			time.Sleep(47 * time.Millisecond) // out of step with the gate's tick
			lastSent = time.Now()
			p.roundTrip()
		}
		p.conn.Abandon(errors.New("killed")) // its socket closes without a goodbye, as a killed process's does
		awaitLow()
		late := time.Since(lastSent) - deadman
		robot.AwaitHalt(wire.CauseMustStop)
		robot.Reset()
		seq = p.seq
		return late.Seconds()
	})
	limit("A killed planner: line low after the `rover` pack's limit, worst", measure.Seconds, late[0].Quantile(1), atMost(0.05))
}
