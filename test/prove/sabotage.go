package main

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"aegis/test/prove/mutate"
)

// safeguards are mutants that each take one out, with the promise that the simulation must then find broken.
var safeguards = map[string]string{
	"sendCommand: outcome != kernel.Released => false": "promise [46]", // the last look at the latch
	"Reset: epoch != k.epoch => false":                 "promise 5",    // the epoch check in a reset
}

// sabotage shows that the simulation can fail, and for the right reason.
func sabotage(ctx context.Context, root, scratch string, report reporter) error {
	wanted := func(m mutate.Mutant) bool { return safeguards[name(m)] != "" }
	h, err := newHarness(ctx, root, scratch, append([]string{"kernel/kernel.go"}, gateFiles...), wanted, simulation("300"))
	if err != nil {
		return err
	}
	if len(h.mutants) != len(safeguards) {
		return fmt.Errorf("found %d of the safeguards %q; name them as the code now stands", len(h.mutants), slices.Sorted(maps.Keys(safeguards)))
	}
	return inParallel(slices.Sorted(maps.Keys(h.mutants)), func(number int) error {
		m := h.mutants[number]
		failure, err := h.try(ctx, number)
		if err != nil {
			return err
		}
		verdict := regexp.MustCompile(`seed \d+: ` + safeguards[name(m)] + `.*`).Find(failure)
		if verdict == nil {
			return fmt.Errorf("%s: the simulation did not find %s broken\n%s", m, safeguards[name(m)], failure)
		}
		report("%s\n\tcaught by %s\n", m, verdict)
		return nil
	})
}
