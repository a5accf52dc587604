// Command prove proves the kernel, and measures by mutation how much the
// proofs and the gate's tests would notice. prove.mk shows how it is run.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"

	"golang.org/x/sync/errgroup"
)

const usage = "usage: prove kernel|kernel-mutants|gate-mutants|sabotage REPOSITORY"

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// reporter prints progress, as fmt.Printf does.
type reporter func(format string, args ...any)

func run(ctx context.Context, args []string) error {
	if len(args) != 2 {
		return errors.New(usage)
	}
	root, err := filepath.Abs(args[1])
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "mutants")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	kernel, err := readKernel(filepath.Join(root, "kernel"))
	if err != nil {
		return err
	}
	report := func(format string, args ...any) { fmt.Printf(format, args...) }
	switch args[0] {
	case "kernel":
		return prove(ctx, kernel, report)
	case "kernel-mutants":
		return mutateKernel(ctx, kernel, report)
	case "gate-mutants":
		return mutateGate(ctx, root, scratch, report)
	case "sabotage":
		return sabotage(ctx, root, scratch, report)
	}
	return errors.New(usage)
}

// inParallel does every item, a core at a time, and gives all their errors in order.
func inParallel[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	failures := make([]error, len(items))
	for i, item := range items {
		group.Go(func() error {
			failures[i] = do(item)
			return nil
		})
	}
	return errors.Join(append(failures, group.Wait())...)
}
