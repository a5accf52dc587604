// Package doctor is `aegis doctor`: it checks an installation, and proves its stop circuit.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"aegis/cmd/aegis/cli"
	"aegis/gate/config"
)

// Commands returns the doctor command.
func Commands() []*cobra.Command {
	var wiring, asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the TPM, lines, permissions, disk, broker and rules",
		Long: `Check the config, rules, lines, permissions, TPM, disk and broker, and give the
remedy for whatever is wrong. It moves no line, and is safe beside a running gate.
The exit status is 1 if a check fails; a warning is no failure.

With --wiring it walks you through proving the stop circuit. That needs the gate
stopped, and energises nothing until you ask for it.`,
		Example: "  sudo aegis doctor\n  sudo systemctl stop aegis && sudo aegis doctor --wiring",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return run(cmd, wiring, asJSON) },
	}
	cmd.Flags().BoolVar(&wiring, "wiring", false, "prove the stop circuit, step by step")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return []*cobra.Command{cmd}
}

func run(cmd *cobra.Command, wiring, asJSON bool) error {
	// With --json, stdout holds only the report, and people read stderr.
	r := report{screen: cmd.OutOrStdout()}
	if asJSON && wiring {
		r.screen = cmd.ErrOrStderr()
	} else if asJSON {
		r.screen = io.Discard
	}

	cfg, err := cli.LoadConfig(cmd)
	if err != nil {
		r.add(failEach("config", err, "correct that first; the other checks need the config")...)
		return r.conclude(cmd.OutOrStdout(), asJSON)
	}
	if !wiring {
		examine(cmd.Context(), cfg, r.add)
	} else if err := walkWiring(cmd.Context(), cfg, cmd.InOrStdin(), r.screen, r.add); err != nil {
		r.add(failEach("wiring", err, "the circuit is not proved; put that right and run this again")...)
	}
	// A child swtpm and the sim board's lines write in the state folder.
	if cfg.TPM == "swtpm" || cfg.Profile.Simulated {
		if err := cli.KeepOwner(cfg.StateDir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			r.add(fail("permissions", err.Error(), "give "+cfg.StateDir+" back to the gate's user with chown -R"))
		}
	}
	return r.conclude(cmd.OutOrStdout(), asJSON)
}

func examine(ctx context.Context, cfg *config.Config, found func(...finding)) {
	found(pass("config", fmt.Sprintf("%s is robot %s on board %s (%s)", cfg.File, cfg.Robot, cfg.Board, cfg.Profile.Tested)))
	// To another user, nearly every check would fail, and each with the wrong remedy.
	if _, err := os.ReadDir(cfg.StateDir); errors.Is(err, fs.ErrPermission) {
		found(fail("permissions", err.Error(), "run sudo aegis doctor"))
		return
	}
	running, gate := checkGate(ctx, cfg)
	found(gate)
	found(checkRules(cfg, running)...)
	found(checkLines(cfg)...)
	found(checkPermissions(cfg)...)
	if gate.Status != failed { // a gate that does not answer may still hold the TPM
		found(checkTPM(ctx, cfg, running))
	}
	found(checkDisk(cfg))
	found(checkBroker(ctx, cfg)...)
}
