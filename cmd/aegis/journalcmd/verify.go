package journalcmd

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"aegis/cmd/aegis/cli"
	"aegis/cmd/aegis/journalcmd/fate"
)

const maxProblems = 20

// tally is the outcome of aegis verify.
type tally struct {
	Verified bool `json:"verified"`
	Held     int  `json:"held"`
	Failed   int  `json:"failed"`
	// Unproved events have no proof and need none.
	Unproved    int      `json:"without_proof"`
	Problems    []string `json:"problems"`
	Robot       string   `json:"robot"`
	Fingerprint string   `json:"fingerprint"`
}

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check the receipts on stdin against a robot's public identity",
		Long: `Check the receipts on stdin, offline, and print the signed record behind each.

It reads events, one a line, as aegisd --stdio and mosquitto_sub (with or without -v)
print them, and the bare proofs of aegis journal proof. The exit status is 0 only
if there is a proof, every signed event has one, and all of them hold.`,
		Example: `  aegis verify --identity identity.json < events.jsonl
  mosquitto_sub -t aegis/rover1/verdict -C 10 | aegis verify --identity identity.json`,
		Args: cobra.NoArgs,
	}
	identityFile, asJSON := identityFlag(cmd), jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		identity, err := readIdentity(cmd, *identityFile)
		if err != nil {
			return err
		}
		if cli.IsTerminal(cmd.InOrStdin()) {
			fmt.Fprintln(cmd.ErrOrStderr(), "Reading events from the terminal; end with Ctrl-D.")
		}
		out := newLines(cmd, newProgress(cmd, "receipts checked"))
		t := tally{Robot: identity.Robot, Fingerprint: identity.Fingerprint}
		err = checkClaims(cmd.Context(), cmd.InOrStdin(), identity, func(c *claim) error {
			out.progress.update(uint64(t.Held+t.Failed), 0)
			if line := t.add(c); line != "" && !*asJSON {
				return out.text(line)
			}
			return nil
		}, out.Flush)
		if out.progress.erase(); err != nil {
			return errors.Join(err, out.Flush())
		}
		t.Verified = t.Held > 0 && t.Failed == 0
		if *asJSON {
			err = out.value(t)
		} else {
			err = out.text(t.String())
		}
		if err = cmp.Or(err, out.Flush()); err == nil && !t.Verified {
			return cli.ErrFailed
		}
		return err
	}
	return cmd
}

// add counts a claim, and returns the line to print for it, if any.
func (t *tally) add(c *claim) string {
	switch {
	case c.err != nil:
		if t.Failed++; t.Failed > maxProblems {
			return ""
		}
		t.Problems = append(t.Problems, c.problem())
		return "BAD " + c.problem()
	case c.receipt == nil:
		t.Unproved++
		return ""
	}
	t.Held++
	return "ok  " + listLine(fate.Entry{Record: c.receipt.Record})
}

func (t tally) String() string {
	switch {
	case t.Failed > 0:
		return fmt.Sprintf("NOT verified: %d failed and %d held.", t.Failed, t.Held)
	case t.Held == 0:
		return fmt.Sprintf("NOT verified: there is no proof among %s. Only signed events and a halt's announcement carry one.", count(t.Unproved, "event"))
	}
	return fmt.Sprintf("Verified %s of robot %s, fingerprint %s.", count(t.Held, "receipt"), t.Robot, t.Fingerprint)
}
