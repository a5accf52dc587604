package benchcmd

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-tpm/tpm2"
	"github.com/google/go-tpm/tpm2/transport"

	"aegis/tpm/tpmtest"
)

// A whole run is left to `make bench`: its gate has the default timeouts, and halts on a busy machine.
func TestAnInterruptedRunLeavesNothingBehind(t *testing.T) {
	dir, tpm := t.TempDir(), tpmtest.Start(t)
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	if _, err := run(ctx, dir, tpm.Address); !errors.Is(err, errInterrupted) {
		t.Errorf("got %v, want an end at the first step", err)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("files left: %v", left)
	}
	tpm.Use(func(chip transport.TPM) error {
		listed, err := tpm2.GetCapability{Capability: tpm2.TPMCapHandles, Property: uint32(tpm2.TPMHTNVIndex) << 24, PropertyCount: 8}.Execute(chip)
		if err != nil {
			return err
		}
		indices, err := listed.CapabilityData.Data.Handles()
		if err == nil && len(indices.Handle) > 0 {
			return errors.New("a counter is left")
		}
		return err
	})
}

func TestAMissingFolderIsNamed(t *testing.T) {
	_, err := run(t.Context(), filepath.Join(t.TempDir(), "missing"), "swtpm")
	if err == nil || !strings.Contains(err.Error(), "missing") || !strings.Contains(err.Error(), "--dir") {
		t.Errorf("got %v, want the folder and the flag", err)
	}
}
