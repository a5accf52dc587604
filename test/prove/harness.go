package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"aegis/test/prove/mutate"
)

// harness is a repository's tests, built once with many mutants in them. The repository is not touched.
type harness struct {
	root, scratch string
	originals     map[string][]byte     // by path from the root
	mutants       map[int]mutate.Mutant // by number, from 1
	broken        int                   // how many more did not compile
	suites        []*suite
}

// suite is one package's tests.
type suite struct {
	dir      string
	args     []string
	binary   string
	patience time.Duration
}

// newHarness builds the suites with those mutants of the files' functions that are wanted and compile.
func newHarness(ctx context.Context, root, scratch string, files []string, wanted func(mutate.Mutant) bool, suites ...*suite) (*harness, error) {
	h := &harness{root: root, scratch: scratch, originals: map[string][]byte{}, mutants: map[int]mutate.Mutant{}, suites: suites}
	for _, file := range files {
		source, err := os.ReadFile(filepath.Join(root, file))
		if err != nil {
			return nil, err
		}
		mutants, err := mutate.File(file, source)
		if err != nil {
			return nil, err
		}
		h.originals[file] = source
		for _, m := range mutants {
			if m.Function != "" && wanted(m) {
				h.mutants[len(h.mutants)+1] = m
			}
		}
	}
	for _, s := range suites {
		if err := h.build(ctx, s); err != nil {
			return nil, err
		}
		began := time.Now()
		if output, err := h.run(ctx, s, 0); err != nil {
			return nil, fmt.Errorf("the tests in %s fail before any mutation: %w\n%s", s.dir, err, output)
		}
		s.patience = 10*time.Second + 4*time.Since(began)
	}
	return h, nil
}

// build drops the mutants that the compiler blames, until it blames none.
func (h *harness) build(ctx context.Context, s *suite) error {
	s.binary = filepath.Join(h.scratch, filepath.Base(s.dir)+".test")
	for {
		overlay, err := h.writeOverlay()
		if err != nil {
			return err
		}
		build := exec.CommandContext(ctx, "go", "test", "-c", "-vet=off", "-gcflags=aegis/...=-e", "-overlay", overlay, "-o", s.binary, "./"+s.dir)
		build.Dir = h.root
		output, err := build.CombinedOutput()
		if err == nil {
			return nil
		}
		before := len(h.mutants)
		for _, number := range mutate.Blamed(output) {
			delete(h.mutants, number)
		}
		if len(h.mutants) == before {
			return fmt.Errorf("build %s: %w\n%s", s.dir, err, output)
		}
		h.broken += before - len(h.mutants)
	}
}

func (h *harness) writeOverlay() (path string, err error) {
	replace := map[string]string{}
	write := func(name string, content []byte) string {
		path := filepath.Join(h.scratch, filepath.Base(filepath.Dir(name))+"-"+filepath.Base(name))
		err = errors.Join(err, os.WriteFile(path, content, 0o600))
		return path
	}
	for file, original := range h.originals {
		own := map[int]mutate.Mutant{}
		for number, m := range h.mutants {
			if m.File == file {
				own[number] = m
			}
		}
		replace[filepath.Join(h.root, file)] = write(file, mutate.Combine(original, own))
		switchFile := filepath.Join(h.root, filepath.Dir(file), "mutant.go")
		replace[switchFile] = write(switchFile, mutate.Switch(filepath.Base(filepath.Dir(file))))
	}
	overlay, _ := json.Marshal(map[string]any{"Replace": replace}) // strings always encode
	path = write("go/overlay.json", overlay)
	return path, err
}

// run runs a suite with one mutant switched on, or with none for 0. A hang fails, after the suite's patience.
func (h *harness) run(ctx context.Context, s *suite, number int) ([]byte, error) {
	test := exec.CommandContext(ctx, s.binary, append([]string{"-test.failfast", "-test.timeout", s.patience.String()}, s.args...)...)
	test.Dir = filepath.Join(h.root, s.dir)
	test.Env = append(os.Environ(), fmt.Sprint(mutate.Variable, "=", number), "TMPDIR="+h.scratch)
	return test.CombinedOutput()
}

// try gives the output of the first suite that fails with a mutant, or nil if it survives.
func (h *harness) try(ctx context.Context, number int) (failure []byte, err error) {
	for _, s := range h.suites {
		output, err := h.run(ctx, s, number)
		if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
			return output, nil
		} else if err != nil {
			return nil, err
		}
	}
	return nil, nil
}
