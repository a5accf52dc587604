//go:build stress

package system

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/go-tpm/tpm2"
	"github.com/google/go-tpm/tpm2/transport"

	"aegis/gate/wire"
	"aegis/test/rig"
	"aegis/tpm/tpmtest"
)

var soakSpan = flag.Duration("soak", 30*time.Minute, "how long BenchmarkSoak runs")

// BenchmarkSoak works one gate in rounds: commands with a driver, readings, checks and
// rubbish, then a denial and a reset, with the broker restarted now and then. It
// fails if the gate holds more at the end than it did once it had warmed up.
func BenchmarkSoak(b *testing.B) {
	tpm := tpmtest.Start(b)
	n := newNetworked(b, rig.Options{Rules: cart, TPM: tpm.Address})
	metrics := serveMetrics(n.Robot)
	gate := n.Arm()

	figures := map[string][]int{}
	rounds, commands := 0, 0
	for end := time.Now().Add(*soakSpan); time.Now().Before(end); rounds++ {
		commands += soakRound(n)
		if rounds%20 == 19 {
			rig.Must(b, n.Broker.Restart())
			n.tap = n.Tap()
			n.tap.Nonce()
		}
		descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fdinfo", gate.Process.Pid))
		rig.Must(b, err)
		for name, sample := range map[string]int{
			"resident-KB": processFigure(b, gate, "VmRSS"), "goroutines": figure(b, scrape(b, metrics), `(?m)^go_goroutines `), "descriptors": len(descriptors), "tpm-handles": loadedHandles(tpm),
		} {
			figures[name] = append(figures[name], sample)
		}
	}

	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(commands), "commands")
	b.ReportMetric(float64(rounds), "halts")
	for name, samples := range figures {
		early, late := median(samples[rounds/4:rounds/2]), median(samples[rounds*3/4:])
		b.ReportMetric(float64(early), name+"-early")
		b.ReportMetric(float64(late), name+"-late")
		if late > early+early/10 {
			b.Errorf("%s grew from %d to %d", name, early, late)
		}
	}
	n.Aegis("journal", "verify").Want(0)
}

func soakRound(n *networked) (commands int) {
	ctx, cancel := context.WithTimeout(n.T.Context(), rig.Patience)
	defer cancel()
	planner, control, driver := n.planner.Client(), n.Control(), n.Driver()
	defer planner.Close()
	rig.Await(n.T, "a reset", func() bool { _, err := control.Reset(ctx, "soak", nil); return err == nil })
	for ; commands < 200; commands++ {
		n.tap.Conn.Post(wire.Topic(n.Name, wire.KindIntent), []byte("rubbish"), false)
		rig.Must(n.T, control.Reading(ctx, map[string]any{"bumper": false}))
		_, _ = planner.Check(ctx, fmt.Sprint("made up ", time.Now().UnixNano()), nil)
		signed, err := planner.Send(ctx, "drive", map[string]any{"speed": float64(commands) / 200})
		if err != nil {
			break // on a busy machine the gate may halt by itself, which only ends the round early
		}
		rig.Await(n.T, "the command", func() bool { return driver.Next().MsgID == signed.MsgID })
		driver.Say(`{"done":%d}`, signed.MsgID)
		time.Sleep(20 * time.Millisecond)
	}
	_, _ = control.Send(ctx, "kick", nil)
	driver.Close()
	n.AwaitStatus("the driver to be gone", func(s wire.Status) bool { return !s.Driver && s.State == wire.Halted })
	return commands
}

func loadedHandles(server *tpmtest.Server) (count int) {
	server.Use(func(chip transport.TPM) error {
		for _, kind := range []tpm2.TPMHT{tpm2.TPMHTTransient, tpm2.TPMHTHMACSession, tpm2.TPMHTPolicySession} {
			listed, err := tpm2.GetCapability{Capability: tpm2.TPMCapHandles, Property: uint32(kind) << 24, PropertyCount: 64}.Execute(chip)
			if err != nil {
				return err
			}
			handles, err := listed.CapabilityData.Data.Handles()
			if err != nil {
				return err
			}
			count += len(handles.Handle)
		}
		return nil
	})
	return count
}

func median(samples []int) int { return slices.Sorted(slices.Values(samples))[len(samples)/2] }
