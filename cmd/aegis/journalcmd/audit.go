package journalcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"aegis/cmd/aegis/cli"
	"aegis/journal"
	"aegis/journal/receipt"
)

// The outcomes of an audit.
const (
	verified = "verified"
	// incomplete means that nothing is known to be wrong, but something could not be checked.
	incomplete = "incomplete"
	failed     = "failed"
)

// audit is the outcome of verifying a source.
type audit struct {
	Verified bool   `json:"verified"`
	Outcome  string `json:"outcome"`
	// Place is where the damage is.
	Place string `json:"place,omitempty"`
	// Findings are sentences, the main one first.
	Findings []string `json:"findings"`
	journal.Report
}

func verifyJournalCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check that no record was changed, removed, inserted or reordered",
		Long: `Check every record against the TPM's signatures, and name the place of any damage.

On the robot this also checks the newest records, which the TPM has yet to sign,
and the TPM's counter, which shows an older copy put back. The exit status is 0
only if something vouches for every record that is there.`,
		Example: `  aegis journal verify
  aegis journal verify --receipts planner.jsonl
  aegis journal verify --journal /mnt/card/journal --identity identity.json`,
		Args: cobra.NoArgs,
	}
	place, receiptFiles, asJSON := placeFlags(cmd), receiptsFlag(cmd), jsonFlag(cmd)
	cmd.RunE = place.read("verifying", withTPM, func(cmd *cobra.Command, s *source) error {
		a, err := s.audit(cmd.Context(), *receiptFiles)
		if err != nil {
			return err
		}
		out := newLines(cmd, s.progress)
		if *asJSON {
			err = out.value(a)
		} else {
			err = a.print(out)
		}
		if err = cmp.Or(err, out.Flush()); err == nil && !a.Verified {
			return cli.ErrFailed
		}
		return err
	})
	return cmd
}

func receiptsFlag(cmd *cobra.Command) *[]string {
	return cmd.Flags().StringArray("receipts", nil, "a `file` of receipts that a planner kept, which the journal must still hold; - is stdin")
}

func (a *audit) print(out lines) error {
	heading := map[string]string{verified: "Verified: ", incomplete: "NOT fully verified: ", failed: "NOT verified: "}[a.Outcome]
	for _, finding := range a.Findings {
		if err := out.text(heading + finding); err != nil {
			return err
		}
		heading = ""
	}
	return nil
}

// audit verifies the source. Damage is an outcome; the error is for what kept it from looking.
func (s *source) audit(ctx context.Context, receiptFiles []string) (*audit, error) {
	var kept []*receipt.Receipt
	for _, path := range receiptFiles {
		receipts, err := readReceipts(ctx, path, s.identity)
		if err != nil {
			return nil, fmt.Errorf("the receipts in %s: %w", path, err)
		}
		kept = append(kept, receipts...)
	}
	report, err := s.Verify(ctx, journal.Checks{Receipts: kept})
	s.progress.erase()
	a := &audit{Report: report, Outcome: verified}
	if damage, ok := errors.AsType[*journal.Damage](err); ok {
		a.explainDamage(ctx, s, damage)
		return a, nil
	} else if err != nil {
		return nil, err
	}
	a.explain(s)
	a.Verified = a.Outcome == verified
	return a, nil
}

func (a *audit) note(applies bool, format string, args ...any) {
	if applies {
		a.Findings = append(a.Findings, fmt.Sprintf(format, args...))
	}
}

func (a *audit) explainDamage(ctx context.Context, s *source, damage *journal.Damage) {
	a.Outcome, a.Place = failed, damage.Place
	// If nothing verified, the identity may be the wrong one. Some records say whose they are.
	claimed := s.identity.Fingerprint
	if a.Signed == 0 {
		claimed = s.first(ctx, receipt.KindInit, receipt.KindStart, receipt.KindRecovered).Fingerprint
	}
	if claimed != "" && claimed != s.identity.Fingerprint {
		a.note(true, "these records say that they are of the robot with the fingerprint %.64s, and the identity is that of %s, with %s. "+
			"Give the other robot's identity.json with --identity.", claimed, s.identity.Robot, s.identity.Fingerprint)
		a.note(true, "If they should be this robot's, %v.", damage)
		return
	}
	a.note(true, "%v.", damage)
	a.note(claimed == "" && s.own == nil, "The identity is that of %s. If the records are another robot's, give its identity.json with --identity.", s.identity.Robot)
	a.note(a.Signed > 0, "Before that, %s matched the TPM's signatures.", count(a.Signed, "record"))
	a.note(s.own != nil, recoverRemedy)
}

// explain says what an undamaged source proves, and what it does not.
func (a *audit) explain(s *source) {
	unvouched := a.Unsigned > 0 && !a.Authenticated
	noReceiptHere := a.ReceiptsElsewhere > 0 && a.ReceiptsHeld == 0
	if unvouched || s.own != nil && !a.Authenticated || a.ReceiptsMissing > 0 || noReceiptHere {
		a.Outcome = incomplete
	}
	a.note(true, "the %s of %s holds %s, of which the TPM has signed %d.", a.Kind, a.Origin, count(a.Records, "record"), a.Signed)
	a.note(a.Unsigned > 0 && a.Authenticated, "The robot's own key vouches for the newest %d.", a.Unsigned)
	a.note(unvouched, "Nothing here vouches for the newest %d, as is usual after a power cut or in a copy of a running gate's journal. "+
		"The robot can: run aegis journal export --evidence there.", a.Unsigned)
	a.note(s.tpmErr != nil, "The TPM could not be asked: %v.", s.tpmErr)
	a.note(a.Authenticated, "The TPM's counter shows that this is not an older copy.")
	a.note(!a.Authenticated && a.Kind != journal.SourceArchive, "Only the robot's TPM, or a later receipt, can show whether newer records exist.")
	a.note(a.First > 0, "It starts after the log's first %s (%s).", count(a.First, "record"), cmp.Or(a.Removed, "not included"))
	a.note(a.Omitted > 0, "Whoever made this export LEFT OUT %s. Nothing here tells what was in them.", count(a.Omitted, "record"))
	a.note(a.Origin != s.identity.Origin(0), "This log replaced a damaged one; its first record tells of the break.")
	a.note(a.Torn > 0, "A last commit of %s is not whole. If a power cut tore it, none of its commands left the gate.", count(a.Torn, "record"))
	a.note(a.ReceiptsHeld > 0, "It still holds %s.", count(a.ReceiptsHeld, "kept receipt"))
	a.note(a.ReceiptsMissing > 0, "MISSING: the records of %s. They are newer than this export, left out of it, or of the log on the other side "+
		"of a recovery. Ask for a whole export of the log that holds them.", count(a.ReceiptsMissing, "kept receipt"))
	outside := a.ReceiptsElsewhere - a.ReceiptsMissing
	a.note(outside > 0, "Not checked: %s for records outside this part of the log. Verify the other parts with the same file.", count(outside, "kept receipt"))
}
