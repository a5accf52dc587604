package kernel

import (
	_ "embed"
	"math/rand/v2"
	"reflect"
	"runtime"
	"strings"
	"testing"
)

//go:embed properties_test.go
var propertiesSource string

var properties = []any{
	PropZeroValueIsWellFormedHaltedAndEmpty,
	PropEveryCallKeepsItWellFormed,
	PropInitWorksOnceWithinThePublishedLimits,
	PropOnlyInitSetsTheCapacity,
	PropHaltAlwaysStops,
	PropHaltHoldsUntilAReset,
	PropResetArmsOnlyInTheEpochItWasAskedIn,
	PropNothingElseMovesTheLatch,
	PropOnlyARunningKernelHearsAndOnlyItsOwnEpoch,
	PropHaltEndsEveryEpochSoFar,
	PropResetEndsEveryEpochSoFar,
	PropAnEpochThatIsOverStaysOver,
	PropAnEpochThatIsOverCountsForNothing,
	PropReleasedOnlyWhileRunningInItsOwnEpoch,
	PropPeekSeesTheQueueAndNothingElse,
	PropNoTwoMessagesShareASlot,
	PropPushRefusesExactlyWhatItShould,
	PropPushAddsAtTheBackOrChangesNothing,
	PropPopTakesTheOldestAndKeepsTheRest,
	PropNothingElseTouchesTheQueue,
	PropNextIDNeverFalls,
	PropTakeIDUsesUpTheNextID,
	PropPushUsesUpTheNextID,
	PropIDsRiseAlongTheQueue,
}

// The prover reads the properties through a translator. This runs them as
// compiled Go, along random walks that begin near each limit.
func TestPropertiesHoldAsCompiledGo(t *testing.T) {
	if want := strings.Count(propertiesSource, "\nfunc Prop"); len(properties) != want {
		t.Fatalf("%d properties are listed here, of %d", len(properties), want)
	}
	random := rand.New(rand.NewPCG(1, 1))
	for _, start := range []struct{ id, epoch uint64 }{{1, 0}, {IDLimit - 4, 0}, {1, LastEpoch - 6}} {
		k := Kernel{epoch: start.epoch}
		for step := range 100 {
			for _, property := range properties {
				wantHolds(t, random, property, &k)
			}
			if step == 0 {
				k.Init(3, start.id)
			}
			k = after(k, likelyCall(random, &k))
		}
	}
}

// likelyCall favours the calls and arguments that the kernel accepts.
func likelyCall(random *rand.Rand, k *Kernel) call {
	near := func(n uint64) uint64 { return n + []uint64{0, 0, 0, 0, 1, LastEpoch}[random.IntN(6)] }
	methods := []int{callInit, callHalt, callReset, callReset, callTakeID, callPush, callPush, callPush, callPop, callPop, callReaders}
	return call{
		method: methods[random.IntN(len(methods))],
		n:      random.IntN(5) - 1,
		u:      near(k.Epoch()),
		m:      Message{ID: near(k.NextID()), Epoch: near(k.Epoch()), Checksum: random.Uint64()},
	}
}

// wantHolds draws a value for each of the property's parameters, so that two of one type can differ.
func wantHolds(t *testing.T, random *rand.Rand, property any, k *Kernel) {
	f := reflect.ValueOf(property)
	var args []reflect.Value
	for parameter := range f.Type().Ins() {
		c := likelyCall(random, k)
		for _, v := range []any{*k, c, c.m, c.n, c.u} {
			if reflect.TypeOf(v) == parameter {
				args = append(args, reflect.ValueOf(v))
			}
		}
	}
	if !f.Call(args)[0].Bool() {
		t.Fatalf("%s is false; `make prove` gives the values", runtime.FuncForPC(f.Pointer()).Name())
	}
}
