package tpm_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"aegis/tpm"
	"aegis/tpm/tpmtest"
)

func boot(server *tpmtest.Server, kernel string) {
	server.Restart()
	server.Measure(7, "secure boot on")
	server.Measure(9, kernel)
}

func boundIdentity(t *testing.T) (*tpmtest.Server, tpm.Options, *tpm.Keys) {
	server := tpmtest.Start(t)
	boot(server, "old")
	o := tpm.Options{Address: server.Address, Dir: t.TempDir(), PCRs: []int{9, 7, 9}}
	return server, o, provision(t, o)
}

func wantKernelRefused(t *testing.T, err error) {
	t.Helper()
	if changed, ok := errors.AsType[*tpm.BootChangedError](err); !ok || !slices.Equal(changed.PCRs, []int{9}) {
		t.Fatalf("error %v, want PCR 9 named as changed", err)
	}
}

func TestTheWayThroughAKernelUpdate(t *testing.T) {
	server, o, keys := boundIdentity(t)
	boot(server, "new")
	wantKernelRefused(t, keys.Unseal(t.Context()))
	wantKernelRefused(t, keys.Bind(t.Context(), o.PCRs, ""))
	_, err := keys.PrepareUpdate(t.Context())
	wantKernelRefused(t, err)
	wantNothingLoaded(t, server)

	boot(server, "old")
	code, err := keys.PrepareUpdate(t.Context())
	must(t, err)
	wantWorking(t, open(t, o))

	boot(server, "new")
	keys = open(t, o)
	wantKernelRefused(t, keys.Unseal(t.Context()))
	for range 10 { // more than would lock a TPM that counted them
		wantError(t, keys.Bind(t.Context(), o.PCRs, "GUESS"), "not the code")
	}
	must(t, keys.Bind(t.Context(), o.PCRs, strings.ToLower(code)))
	wantWorking(t, open(t, o))

	boot(server, "old")
	keys = open(t, o)
	wantKernelRefused(t, keys.Unseal(t.Context()))
	wantError(t, keys.Bind(t.Context(), o.PCRs, code), "no update was prepared")
}

func TestTheTPMEnforcesTheBindingWhateverTheFileSays(t *testing.T) {
	server, o, keys := boundIdentity(t)
	_, err := keys.PrepareUpdate(t.Context())
	must(t, err)
	boot(server, "new")
	path := filepath.Join(o.Dir, tpm.KeyFile)
	original, err := os.ReadFile(path)
	must(t, err)
	for _, edit := range []func(file, seed map[string]any){
		func(_, seed map[string]any) { delete(seed, "pcrs") },
		func(_, seed map[string]any) { seed["pcrs"] = seed["pcrs"].([]any)[:1] },
		func(file, _ map[string]any) { file["seed"] = file["spare"] },
	} {
		var file map[string]any
		must(t, json.Unmarshal(original, &file))
		edit(file, file["seed"].(map[string]any))
		edited, err := json.Marshal(file)
		must(t, err)
		must(t, os.WriteFile(path, edited, 0o600))
		wantError(t, open(t, o).Unseal(t.Context()), "unseal the receipt key")
	}
}

func TestAnUnboundKeyNeedsNoPreparing(t *testing.T) {
	_, _, keys := newIdentity(t)
	_, err := keys.PrepareUpdate(t.Context())
	wantError(t, err, "needs no code")
}

func TestAnUnknownPCRIsRefused(t *testing.T) {
	_, err := tpm.Provision(t.Context(), tpm.Options{Address: "swtpm", Dir: t.TempDir(), PCRs: []int{24}})
	wantError(t, err, "no PCR 24")
}
