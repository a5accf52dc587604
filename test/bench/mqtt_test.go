package bench

import (
	"os"
	"testing"
	"time"

	"aegis/cmd/aegis/benchcmd/measure"
	"aegis/test/rig"
	"aegis/tpm/tpmtest"
)

func BenchmarkSigned(b *testing.B)   { contest(newArena(b, true), "signed") }
func BenchmarkUnsigned(b *testing.B) { contest(newArena(b, false), "unsigned") }

// contest measures aegisd, the baseline gate and an echo with one kind of message.
func contest(a *arena, kind string) {
	_, ours := a.aegis(rig.Options{})
	all := []responder{ours, a.baseline("baseline"), a.baseline("echo", "-echo")}

	var trips, rates []func() float64
	loads := make([]load, len(all))
	for i, r := range all {
		trips = append(trips, func() float64 { return r.roundTrips(20) })
		rates = append(rates, func() float64 { return loads[i].run(a, r) })
	}
	trip, rate := interleave(100, trips...), interleave(9, rates...)

	compare("Receipts over MQTT, 128 in flight, "+kind, measure.PerSecond, rate[0].Median(), "baseline", rate[1].Median(), atLeast(4))
	compare("Round trip of a lone intent, "+kind, measure.Seconds, trip[0].Median(), "baseline", trip[1].Median(), atMost(0.8))
	limit("Peak resident memory at full load, "+kind, measure.Bytes, gauge(a.b, measure.PeakMemory, ours.pid), atMost(40e6))
	for i, name := range []string{"Aegis", "Baseline", "Echo"} {
		row := []string{name + ", " + kind, measure.Seconds.Format(trip[i].Median()), measure.PerSecond.Format(rate[i].Median())}
		for _, used := range loads[i].cpu {
			row = append(row, measure.Seconds.Format(used/loads[i].receipts))
		}
		floors.add(row...)
	}
}

// roundTrips returns the median of so many round trips.
func (p *planner) roundTrips(count int) float64 {
	times := make(measure.Samples, count)
	for i := range times {
		times[i] = p.roundTrip()
	}
	return times.Median()
}

// load adds up the processor time of the responder, the broker and the planner, over rounds of load.
type load struct {
	cpu      [3]float64
	receipts float64
}

func (l *load) run(a *arena, r responder) (rate float64) {
	payloads := r.round()
	account := func(sign float64) {
		for i, pid := range []int{r.pid, a.brokerPID, os.Getpid()} {
			l.cpu[i] += sign * gauge(a.b, cpuTime, pid)
		}
	}
	account(-1)
	defer account(+1)
	l.receipts += float64(len(payloads))
	return r.rate(payloads)
}

func BenchmarkSlowSync(b *testing.B) {
	a := newArena(b, true)
	a.disk = &rig.Disk{SyncTime: 15 * time.Millisecond}
	_, ours := a.aegis(rig.Options{})
	trip := interleave(100, ours.roundTrip, a.baseline("baseline").roundTrip)
	compare("Round trip when a sync takes 15 ms, signed", measure.Seconds, trip[0].Median(), "baseline", trip[1].Median(), atMost(0.6))
	note("Receipts over MQTT when a sync takes 15 ms, signed", measure.PerSecond,
		median(3, func() float64 { return ours.rate(ours.round()) }))
}

func BenchmarkBytesWritten(b *testing.B) {
	a, tpm := newArena(b, true), tpmtest.Start(b) // not the gate's child, whose writes would count
	a.disk = &rig.Disk{CountWrites: true}
	_, ours := a.aegis(rig.Options{TPM: tpm.Address})
	theirs := a.baseline("baseline")
	each := func(r responder, count int, pause time.Duration) float64 {
		time.Sleep(pause)
		before := a.disk.Written()
		for range count {
			r.roundTrip()
			time.Sleep(pause)
		}
		return float64(a.disk.Written()-before) / float64(count)
	}
	// Enough to take in several drains of the write-ahead file.
	baseline := each(theirs, scaled(2000), 0)
	compare("Bytes written for a lone intent", measure.Bytes, each(ours, scaled(2000), 0), "baseline", baseline, atMost(0.25))
	// So far apart that each gets a checkpoint by the TPM of its own.
	compare("Bytes written for an intent every 1.5 s", measure.Bytes, each(ours, scaled(4), 1500*time.Millisecond), "baseline", baseline, atMost(0.25))
}
