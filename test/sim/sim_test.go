// Package sim drives the real Agent, rules, journal, stop circuit and
// authentication through faults drawn from a seed, on the fake clock of
// testing/synctest, and checks the promises as it goes.
//
// steps_test.go is what can happen. The oracle says what must then be true, of the
// lines (lines_test.go), the commands (commands_test.go) and the answers (answers_test.go),
// and what the journal must say of it afterwards (audit_test.go). To see one run:
//
//	go test ./test/sim -v -run TestPromises -first 42 -seeds 1
package sim

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"aegis/rules"
)

var (
	firstSeed = flag.Uint64("first", 1, "the first seed")
	seedCount = flag.Uint64("seeds", 80, "how many seeds to run")
)

// rulesFile is the robot of the gate's own tests. model_test.go says the same in Go, for the actions that it uses.
const rulesFile = "../../gate/testdata/rules.pl"

func TestMain(m *testing.M) {
	// On one thread the order of goroutines follows from the seed, near enough.
	runtime.GOMAXPROCS(1)
	check(os.Setenv("GODEBUG", "tracebacklabels=1"))
	debug.SetGCPercent(400)
	os.Exit(m.Run())
}

// fixture is what every seed shares.
type fixture struct {
	rules   *rules.Program
	senders *senders
}

func newFixture(t *testing.T) fixture {
	program := must(rules.Load("rules.pl", must(os.ReadFile(rulesFile)), rules.Limits{Timeout: time.Minute}))
	return fixture{program, enrol(t)}
}

// simulate runs one seed. The label names it in the traceback of a panic or a deadlock.
func simulate(t *testing.T, f fixture, seed uint64) (o *oracle) {
	pprof.Do(t.Context(), pprof.Labels("seed", fmt.Sprint(seed)), func(context.Context) {
		synctest.Test(t, func(*testing.T) {
			w := newWorld(f, seed)
			o = w.oracle
			w.live()
		})
	})
	return o
}

func TestPromisesHoldThroughFaults(t *testing.T) {
	f, seen := newFixture(t), map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		o := simulate(t, f, seed)
		if o.violation != "" {
			t.Fatalf("%sseed %d: %s", o.story(), seed, o.violation)
		}
		if *seedCount == 1 {
			t.Log("\n" + o.story())
		}
		for situation, count := range o.seen {
			seen[situation] += count
		}
	}
	for _, situation := range slices.Sorted(maps.Keys(seen)) {
		t.Logf("%9d %s", seen[situation], situation)
	}
	for _, situation := range situations {
		if seen[situation] == 0 && *seedCount >= 2000 {
			t.Errorf("no seed came to: %s", situation)
		}
	}
}

// situations must each arise in a long run, or a pass would say little.
var situations = []string{
	"command", "verified receipt", "verified halt", "armed by a reset", "armed by --arm",
	"intent withheld", "intent maybe released", "reset beaten by a stop", "torn tail set aside",
	"reset read after a later stop", "readings with one nonce", "write-ahead file drained in a run",
	"halt: denied", "halt: rule_error", "halt: must_stop", "halt: stop", "halt: button", "halt: wiring",
	"halt: link_lost", "halt: journal", "halt: tpm", "halt: actuator", "halt: overload",
	"error: stale", "error: duplicate", "error: unauthorized", "error: busy", "error: reset_refused",
}
