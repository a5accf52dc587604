//go:build stress

package system

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"aegis/gate/wire"
	"aegis/journal/receipt"
	"aegis/test/rig"
)

var killRounds = flag.Int("kills", 200, "how many times to kill the gate")

func TestSIGKILLUnderLoadLosesNoReceipt(t *testing.T) {
	n := newNetworked(t, rig.Options{})
	random := rand.New(rand.NewPCG(1, 2))
	var mu sync.Mutex
	var kept bytes.Buffer
	var receipts int
	var newest, newestBefore uint64

	for range *killRounds {
		gate := n.Start()
		n.Reset()
		n.tap.Nonce()
		ctx, cancel := context.WithCancel(t.Context())
		planner, before := n.planner.Client(), receipts
		var sending sync.WaitGroup
		for range 16 {
			sending.Go(func() {
				for {
					signed, err := planner.Send(ctx, "wave", nil)
					if err != nil {
						return
					}
					mu.Lock()
					if signed.MsgID <= newestBefore {
						t.Errorf("msg_id %d came after %d", signed.MsgID, newestBefore)
					}
					kept.Write(signed.AppendLine(nil))
					receipts, newest = receipts+1, max(newest, signed.MsgID)
					mu.Unlock()
				}
			})
		}
		rig.Await(t, "load", func() bool { mu.Lock(); defer mu.Unlock(); return receipts > before })
		time.Sleep(time.Duration(random.IntN(30_000)) * time.Microsecond)
		gate.Kill()
		time.Sleep(20 * time.Millisecond) // for the receipts that the broker still has
		cancel()
		sending.Wait()
		planner.Close()
		newestBefore = newest
	}

	n.Start()
	wantEqual(t, "crashes on record", len(n.Records(receipt.KindUncleanStop)), *killRounds)
	t.Log(n.Aegis("journal", "verify", "--receipts", n.Write("kept.jsonl", kept.String())).Want(0, fmt.Sprint(receipts)).Stdout)
}

// flood is one kind of unwelcome traffic.
type flood struct {
	name    string
	kind    wire.Kind
	payload func(n *networked) string
}

func constant(payload string) func(*networked) string {
	return func(*networked) string { return payload }
}

var floods = []flood{
	{"rubbish", wire.KindIntent, constant("\x00\xffrubbish")},
	{"bad signatures", wire.KindIntent, func(n *networked) string {
		return n.operator.Token(wire.KindIntent, "n", `{"intent":"wave","iss":"planner"}`)
	}},
	{"oversize", wire.KindIntent, constant(strings.Repeat("x", 2<<20))},
	{"deep", wire.KindIntent, constant(`{"intent":"wave","args":{"a":` + strings.Repeat("[", 60000))},
	{"checks", wire.KindCheck, constant(`{"check":"disable_brakes"}`)},
	{"wide checks", wire.KindCheck, constant(`{"check":"wave","args":{"a":[` + strings.Repeat("{},", 20000) + `1]}}`)},
	{"stops", wire.KindStop, constant("stop")},
}

// pour floods a running gate for a while, and stops it in the midst of that.
// It demands that the stop is heard, and that neither the journal nor the log has grown by more than the one halt.
func (f flood) pour(n *networked, gate *rig.Gate, span time.Duration) (sent int, stopTook time.Duration) {
	t := n.T
	records, logLines := len(n.Records()), strings.Count(gate.Log(), "\n")
	flooder, payload, topic := n.Tap().Conn, []byte(f.payload(n)), wire.Topic(n.Name, f.kind)
	ctx, cancel := context.WithTimeout(t.Context(), span+rig.Patience)
	var pouring sync.WaitGroup
	pouring.Go(func() {
		for ; ctx.Err() == nil && sent*len(payload) < 2<<30; sent++ {
			flooder.Post(topic, payload, false)
		}
	})
	time.Sleep(span)
	if f.kind != wire.KindStop {
		wantEqual(t, "enable during the flood", n.Line("enable"), true)
	}
	began := time.Now()
	n.tap.Conn.Post(wire.Topic(wire.AllRobots, wire.KindStop), nil, false)
	for n.Line("enable") && ctx.Err() == nil {
		time.Sleep(100 * time.Microsecond)
	}
	stopTook = time.Since(began)
	cancel()
	pouring.Wait()
	flooder.Close()

	n.AwaitHalt(wire.CauseStop)
	rig.Await(t, "the halt's record", func() bool { return strings.HasSuffix(kinds(n.Records()), "halt") })
	if grown := kinds(n.Records()[records:]); grown != "halt" && grown != "flight halt" {
		t.Fatalf("the flood wrote: %s", grown)
	}
	if grown := strings.Count(gate.Log(), "\n") - logLines; grown > 3 {
		t.Fatalf("the flood logged %d lines", grown)
	}
	return sent, stopTook
}

func TestAStopIsHeardThroughEachFlood(t *testing.T) {
	for _, f := range floods {
		t.Run(f.name, func(t *testing.T) {
			n := newNetworked(t, rig.Options{Unsigned: true})
			f.pour(n, n.Arm(), time.Second)
		})
	}
}

// BenchmarkFloods reports the gate's peak memory under each flood.
func BenchmarkFloods(b *testing.B) {
	for _, f := range floods {
		b.Run(f.name, func(b *testing.B) {
			n := newNetworked(b, rig.Options{Unsigned: true, DefaultTimeouts: true})
			gate := n.Arm()
			sent, stopTook := f.pour(n, gate, 5*time.Second)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(sent), "messages")
			b.ReportMetric(stopTook.Seconds()*1000, "ms-to-stop")
			b.ReportMetric(float64(processFigure(b, gate, "VmHWM"))/1024, "peak-MiB")
		})
	}
}

// BenchmarkLongLine reports the gate's peak memory after a line of 100 MB on stdin.
func BenchmarkLongLine(b *testing.B) {
	gate := rig.NewRobot(b, rig.Options{}).Arm("--stdio")
	gate.Next()
	gate.Ask(strings.Repeat("x", 100<<20)).Want("error too_large")
	gate.Ask(wave).Want("signed")
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(processFigure(b, gate, "VmHWM"))/1024, "peak-MiB")
}

func processFigure(t testing.TB, gate *rig.Gate, name string) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", gate.Process.Pid))
	rig.Must(t, err)
	return figure(t, string(status), name+`:\s*`)
}

// figure returns the number that follows a pattern.
func figure(t testing.TB, text, pattern string) int {
	number, err := strconv.Atoi(regexp.MustCompile(pattern + `(\d+)`).FindStringSubmatch(text)[1])
	rig.Must(t, err)
	return number
}
