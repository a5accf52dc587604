package main

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"aegis/test/prove/mutate"
)

// gateFiles are where the gate decides, halts and releases.
var gateFiles = []string{"gate/submit.go", "gate/halt.go", "gate/settle.go", "gate/reset.go", "gate/release.go"}

const leastKilledPercent = 95

//go:embed survivors.txt
var explainedSurvivors string

func simulation(seeds string) *suite {
	return &suite{dir: "test/sim", args: []string{"-test.run", "TestPromisesHoldThroughFaults", "-seeds", seeds}}
}

// name tells a mutant by what does not change when lines move.
func name(m mutate.Mutant) string { return m.Function + ": " + m.Change }

// mutateGate fails unless the gate's tests and the simulation kill enough mutants, and survivors.txt explains the rest.
func mutateGate(ctx context.Context, root, scratch string, report reporter) error {
	all := func(mutate.Mutant) bool { return true }
	h, err := newHarness(ctx, root, scratch, gateFiles, all, simulation("30"), &suite{dir: "gate"}, simulation("500"))
	if err != nil {
		return err
	}

	var mu sync.Mutex
	var survivors []mutate.Mutant
	hung := 0
	err = inParallel(slices.Sorted(maps.Keys(h.mutants)), func(number int) error {
		failure, err := h.try(ctx, number)
		mu.Lock()
		defer mu.Unlock()
		if m := h.mutants[number]; err == nil && failure == nil {
			report("survived %s:%d %s\n", m.File, m.Line, name(m))
			survivors = append(survivors, m)
		}
		if bytes.Contains(failure, []byte("panic: test timed out")) {
			hung++
		}
		return err
	})
	if err != nil {
		return err
	}
	killed := len(h.mutants) - len(survivors)
	report("killed %d of %d mutants, %d of them by a hang; %d more do not compile\n", killed, len(h.mutants), hung, h.broken)
	if 100*killed < leastKilledPercent*len(h.mutants) {
		err = fmt.Errorf("that is under %d%%", leastKilledPercent)
	}
	return errors.Join(err, checkExplained(survivors, explainedSurvivors, report))
}

// checkExplained fails unless each survivor has a line of its own, since two mutants of one function can share a name.
func checkExplained(survivors []mutate.Mutant, explanations string, report reporter) (err error) {
	unused := slices.DeleteFunc(strings.Split(explanations, "\n"), func(line string) bool { return line == "" || line[0] == '#' })
	for _, m := range survivors {
		if i := slices.Index(unused, name(m)); i >= 0 {
			unused = slices.Delete(unused, i, i+1)
		} else {
			err = errors.Join(err, fmt.Errorf("%s: kill it with a test, or explain it in survivors.txt", m))
		}
	}
	for _, line := range unused {
		report("no longer survives, so take it out of survivors.txt: %s\n", line)
	}
	return err
}
