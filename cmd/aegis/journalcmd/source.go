package journalcmd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/spf13/cobra"

	"aegis/cmd/aegis/cli"
	"aegis/gate/config"
	"aegis/gate/socket"
	"aegis/journal"
	"aegis/journal/receipt"
	"aegis/rules"
	"aegis/tpm"
)

func jsonFlag(cmd *cobra.Command) *bool { return cmd.Flags().Bool("json", false, "print JSON") }

func identityFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("identity", "", "the robot's identity.json `file` (default: the configured robot's)")
}

// readIdentity reads the file that --identity names or, without one, the configured robot's.
func readIdentity(cmd *cobra.Command, path string) (receipt.Identity, error) {
	if path == "" {
		c, err := cli.LoadConfig(cmd)
		if err != nil {
			return receipt.Identity{}, cli.Usagef("give --identity with the robot's identity.json, since no robot is configured here: %v", err)
		}
		path = c.IdentityPath()
	}
	return receipt.ReadIdentity(path)
}

// A place is where the command line says that the records are.
type place struct{ path, identityFile *string }

func placeFlags(cmd *cobra.Command) place {
	return place{
		cmd.Flags().String("journal", "", "read this `path` instead of the configured journal: a copy, an archive or an evidence export"),
		identityFlag(cmd),
	}
}

// A source is a snapshot of a journal, an archive or an export.
type source struct {
	*journal.Reader
	// archives hold older records, and are read first. problem is the first error that reading met.
	archives []*journal.Reader
	problem  error

	identity receipt.Identity
	limits   rules.Limits
	progress *progress
	// own is the config, if this is its robot's journal. tpmErr is set if that TPM was wanted and failed.
	own    *config.Config
	tpmErr error
}

// tpmUse says whether a command gains from the robot's TPM when no gate is there to answer for it.
type tpmUse bool

const withTPM, withoutTPM tpmUse = true, false

// read returns a command's RunE, which opens the place for run.
func (p place) read(doing string, use tpmUse, run func(*cobra.Command, *source) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) (err error) {
		s := &source{progress: newProgress(cmd, doing)}
		defer s.progress.erase()
		from := journal.Source{Path: *p.path, Progress: s.progress.update}
		c, configErr := cli.LoadConfig(cmd)
		if from.Path == "" && configErr != nil {
			return fmt.Errorf("%w\nAway from the robot, give --journal and --identity", configErr)
		}
		if s.identity, err = readIdentity(cmd, *p.identityFile); err != nil {
			return err
		}
		from.Identity = s.identity

		if configErr == nil && c.Robot == s.identity.Robot {
			s.limits = c.RuleLimits()
		}
		if configErr == nil && (from.Path == "" || sameFile(from.Path, c.JournalDir())) {
			s.own, from = c, ownJournal(c, s.identity, s.progress)
		}
		read := func(signer journal.Signer, tpmErr error) (err error) {
			from.Signer, s.tpmErr = signer, tpmErr
			if s.Reader, err = journal.Read(cmd.Context(), from); err == nil {
				err = run(cmd, s)
			}
			if s.own != nil && errors.Is(err, journal.ErrDamaged) {
				return fmt.Errorf("%w\n%s", err, recoverRemedy)
			}
			return err
		}
		if s.own != nil && use == withTPM && !cli.Listening(c.JournalSocket()) {
			return withKeys(cmd.Context(), c, read)
		}
		return read(nil, nil)
	}
}

func ownJournal(c *config.Config, identity receipt.Identity, p *progress) journal.Source {
	return journal.Source{
		Path: c.JournalDir(), Identity: identity, Progress: p.update,
		DialGate: func(ctx context.Context) (net.Conn, error) { return socket.Dial(ctx, c.JournalSocket()) },
	}
}

const recoverRemedy = "Copy the journal's folder as evidence; then aegis journal recover saves what verifies and starts a new log."

func sameFile(one, other string) bool {
	a, errA := os.Stat(one)
	b, errB := os.Stat(other)
	return errA == nil && errB == nil && os.SameFile(a, b)
}

// withKeys gives use keys that can authenticate the journal but not sign a receipt, or else the reason why not.
func withKeys(ctx context.Context, c *config.Config, use func(journal.Signer, error) error) (err error) {
	defer func() {
		if ownerErr := cli.KeepOwner(c.StateDir); ownerErr != nil {
			err = errors.Join(ownerErr, err)
		}
	}()
	keys, err := tpm.Open(ctx, c.TPMOptions())
	if err != nil {
		return use(nil, err)
	}
	defer keys.Close()
	if err := keys.Unseal(ctx); err != nil {
		return use(nil, err)
	}
	keys.Wipe()
	return use(keys, nil)
}
