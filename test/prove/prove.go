package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"aegis/test/prove/smt"
)

// architectures give int its two widths.
var architectures = []string{"arm64", "arm"}

const propertiesFile = "properties_test.go"

var (
	errRefuted = errors.New("refuted")
	errVacuous = errors.New("vacuous")
)

// readKernel gives the shipping source of the package in dir, and its properties.
func readKernel(dir string) (map[string][]byte, error) {
	names, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "_test.go") })
	sources := map[string][]byte{}
	for _, name := range append(names, filepath.Join(dir, propertiesFile)) {
		if sources[name], err = os.ReadFile(name); err != nil {
			return nil, err
		}
	}
	return sources, nil
}

// prove has every solver prove every property on every architecture.
func prove(ctx context.Context, sources map[string][]byte, report reporter) error {
	var failures []error
	for _, arch := range architectures {
		p, err := smt.Load(sources, arch)
		if err != nil {
			return err
		}
		if err := checkInductionIsComplete(p); err != nil {
			return err
		}
		all := properties(p)
		if len(all) == 0 {
			return errors.New("there is no Prop function to prove")
		}
		for _, property := range all {
			f, err := p.Translate(property)
			if err == nil {
				err = proveWithEverySolver(ctx, f)
			}
			if err != nil {
				failures = append(failures, fmt.Errorf("%s on %s: %w", property.Name(), arch, err))
				continue
			}
			report("proved %-5s %-48s %2d faults ruled out, %2d branches reached\n", arch, property.Name(), len(f.Faults), len(f.Branches))
		}
	}
	return errors.Join(failures...)
}

func isProperty(name string) bool { return strings.HasPrefix(name, "Prop") }

func properties(p *smt.Package) (all []*ssa.Function) {
	for _, name := range slices.Sorted(maps.Keys(p.Members)) {
		if function := p.Func(name); function != nil && isProperty(name) {
			all = append(all, function)
		}
	}
	return all
}

func proveWithEverySolver(ctx context.Context, f *smt.Formula) error {
	return inParallel(smt.Solvers, func(solver smt.Solver) error {
		if err := checkHolds(ctx, solver, f); err != nil {
			return err
		}
		return checkNotVacuous(ctx, solver, f)
	})
}

// checkHolds fails if some input leads to a fault, or makes the property false.
func checkHolds(ctx context.Context, solver smt.Solver, f *smt.Formula) error {
	bad := append(slices.Clone(f.Faults), smt.Event{What: "false", When: smt.Not(f.Result)})
	possible, err := solver.Possible(ctx, f, conditions(bad)...)
	first := slices.Index(possible, true)
	if first < 0 {
		return err
	}
	example, err := solver.Example(ctx, f, bad[first].When)
	if err != nil {
		return err
	}
	return fmt.Errorf("%w by %s: %s when %s", errRefuted, solver[0], bad[first].What, example)
}

// checkNotVacuous fails if the property has a branch that no input reaches,
// as when its assumptions contradict each other.
func checkNotVacuous(ctx context.Context, solver smt.Solver, f *smt.Formula) error {
	possible, err := solver.Possible(ctx, f, conditions(f.Branches)...)
	if first := slices.Index(possible, false); first >= 0 {
		return fmt.Errorf("%w: no input reaches %s", errVacuous, f.Branches[first].What)
	}
	return err
}

func conditions(events []smt.Event) (all []smt.Term) {
	for _, event := range events {
		all = append(all, event.When)
	}
	return all
}
