package journalcmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"aegis/cmd/aegis/cli"
	"aegis/gate/config"
	"aegis/journal"
	"aegis/journal/receipt"
)

func loadRobot(cmd *cobra.Command) (*config.Config, receipt.Identity, error) {
	c, err := cli.LoadConfig(cmd)
	if err != nil {
		return nil, receipt.Identity{}, err
	}
	identity, err := receipt.ReadIdentity(c.IdentityPath())
	return c, identity, err
}

func archiveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "archive FOLDER",
		Short: "Move the oldest records off the board",
		Long: `Move the oldest records to FOLDER, whether or not the gate is running. Nothing leaves
the journal until its copy has verified, and afterwards each part verifies alone.
Run it again with the same FOLDER to add to the archive.`,
		Example: `  aegis journal archive /mnt/usb/rover1 --keep-mb 100
  aegis journal verify --journal /mnt/usb/rover1`,
		Args: cobra.ExactArgs(1),
	}
	keepMB := cmd.Flags().Uint32("keep-mb", 0, "leave at most this many `MiB` of the newest records on the board (default: move all)")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, identity, err := loadRobot(cmd)
		if err != nil {
			return err
		}
		progress := newProgress(cmd, "archiving")
		from := ownJournal(c, identity, progress)
		var archive journal.Report
		move := func(signer journal.Signer, err error) error {
			if from.Signer = signer; err == nil {
				archive, err = journal.Archive(cmd.Context(), from, args[0], int64(*keepMB)<<20)
			}
			return err
		}
		if cli.Listening(c.JournalSocket()) {
			err = move(nil, nil)
		} else {
			err = withKeys(cmd.Context(), c, move)
		}
		progress.erase()
		switch {
		case err != nil:
			return err
		case *asJSON:
			return cli.PrintJSON(cmd.OutOrStdout(), archive)
		case archive.Kind == "":
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "There is nothing to move.")
		default:
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s now holds %s, and has verified. The journal goes on from there.\n", args[0], count(archive.Records, "record"))
		}
		return err
	}
	return cmd
}

func recoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Replace a damaged journal with a new log, and keep what is left of it",
		Long: `Replace a damaged, rolled-back or deleted journal with a new log, whose first record
tells of the break. The damaged files are kept, and the records that still verify are
saved as an evidence export. A sound journal is left alone.

The robot stays halted: restart aegisd, look at the robot, and reset it.`,
		Example: `  aegis journal recover
  aegis journal recover --save-to /mnt/usb/saved.jsonl`,
		Args: cobra.NoArgs,
	}
	saveTo := cmd.Flags().String("save-to", "", "the `file` for the records that verify (default: beside the damaged files)")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, identity, err := loadRobot(cmd)
		if err != nil {
			return err
		}
		var done journal.Recovery
		err = withKeys(cmd.Context(), c, func(signer journal.Signer, err error) error {
			options := c.JournalOptions()
			if options.Identity, options.Signer = identity, signer; err == nil {
				done, err = journal.Recover(cmd.Context(), options, *saveTo)
			}
			return err
		})
		if errors.Is(err, journal.ErrLocked) {
			return fmt.Errorf("%w; stop aegisd first", err)
		} else if err != nil {
			return err
		}
		if *asJSON {
			return cli.PrintJSON(cmd.OutOrStdout(), done)
		}
		saved := "none verified"
		if done.Saved > 0 {
			saved = fmt.Sprintf("%d, in %s", done.Saved, done.SavedTo)
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), `Problem:        %s
Damaged files:  %s
Saved records:  %s

A new log has begun, and the rule state is lost: look at the robot before you reset it.
Restart aegisd, then run aegis reset.
`, cli.Printable(done.Problem), done.KeptIn, saved)
		return err
	}
	return cmd
}
