.PHONY: solvers prove mutate-kernel sabotage mutate-gate

solvers:
	.ci/need z3:z3 cvc5:cvc5

# An x86-64 Linux machine can also test the translator against Go with a 32-bit int.
narrow_arch = $(if $(filter linux/amd64,$(shell go env GOHOSTOS)/$(shell go env GOHOSTARCH)),386)

prove: solvers ## Test the translator, then prove the kernel with z3 and cvc5
	go -C test/prove test -count 1 ./...
	$(if $(narrow_arch),GOARCH=$(narrow_arch) go -C test/prove test ./smt)
	go -C test/prove run . kernel ../..

mutate-kernel: solvers ## Check that the proofs refute every mutant of the kernel
	go -C test/prove run . kernel-mutants ../..

sabotage: ## Check that the simulation fails when a safeguard is taken out
	go -C test/prove run . sabotage ../..

mutate-gate: ## Check how many mutants of the gate its tests and the simulation kill
	go -C test/prove run . gate-mutants ../..
