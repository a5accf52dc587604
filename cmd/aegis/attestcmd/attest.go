package attestcmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"aegis/cmd/aegis/cli"
	"aegis/gate/config"
	"aegis/gate/textfile"
	"aegis/tpm"
	"aegis/tpm/attest"
)

const (
	maxFileBytes = 1 << 20
	// slowestTPM allows for a chip that has to derive an RSA key.
	slowestTPM = 5 * time.Minute
)

func attestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "attest",
		Short: "Prove that the robot's key lives in its TPM, and what the board booted",
		Long: `Prove to a stranger that the robot's TPM key was made in a real TPM and cannot leave it,
and show what the board booted. The two sides trade small files, by any means, and the
checking side needs no TPM and no network.`,
		Example: `  robot$   sudo aegis attest describe > tpm.json
  checker$ aegis attest challenge tpm.json --secret secret.json > challenge.json
  robot$   sudo aegis attest answer challenge.json > answer.json
  checker$ aegis attest check answer.json --secret secret.json --identity identity.json --ca maker.pem`,
	}
	cmd.AddCommand(describeCommand(), challengeCommand(), answerCommand(), checkCommand())
	return cmd
}

// asRobot runs one step of the answering side, and prints its result.
func asRobot(step func(context.Context, *cobra.Command, []string, attest.Robot) (any, error)) func(*cobra.Command, []string) error {
	return withKeys(func(cmd *cobra.Command, args []string, c *config.Config, keys *tpm.Keys) error {
		ctx, cancel := context.WithTimeout(cmd.Context(), slowestTPM)
		defer cancel()
		result, err := step(ctx, cmd, args, attest.Robot{Keys: keys, GateRunning: cli.Listening(c.ControlSocket())})
		if err != nil {
			return err
		}
		return cli.PrintJSON(cmd.OutOrStdout(), result)
	})
}

func describeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "describe",
		Short:   "Step 1, on the robot: print the TPM's public keys and its endorsement certificate",
		Example: "  aegis attest describe > tpm.json",
		Args:    cobra.NoArgs,
		RunE: asRobot(func(ctx context.Context, cmd *cobra.Command, _ []string, robot attest.Robot) (any, error) {
			description, err := robot.Describe(ctx)
			if err != nil {
				return nil, err
			}
			fingerprint, err := description.Fingerprint()
			fmt.Fprintln(cmd.ErrOrStderr(), "This TPM's fingerprint is", fingerprint)
			if description.Certificate == nil {
				fmt.Fprintln(cmd.ErrOrStderr(), "It has no endorsement certificate, so a checker needs that fingerprint for --tpm-fingerprint.")
			}
			return description, err
		}),
	}
}

func challengeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "challenge TPM.json",
		Short:   "Step 2, for the checker: print a challenge that only that TPM can open",
		Example: "  aegis attest challenge tpm.json --secret secret.json > challenge.json",
		Args:    cobra.ExactArgs(1),
	}
	secretFile := cmd.Flags().String("secret", "", "a new `file` for what the check will need; keep it from the robot")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *secretFile == "" {
			return cli.Usagef("give --secret, a new file in which to keep the challenge's secret")
		}
		description, err := readOutputOf[attest.Description]("describe", args[0])
		if err != nil {
			return err
		}
		challenge, pending, err := attest.NewChallenge(description)
		if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		secret, err := os.OpenFile(*secretFile, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return fmt.Errorf("%w; each challenge needs a new file for its secret", err)
		}
		if err := errors.Join(cli.PrintJSON(secret, pending), secret.Close()); err != nil {
			return err
		}
		return cli.PrintJSON(cmd.OutOrStdout(), challenge)
	}
	return cmd
}

func answerCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "answer CHALLENGE.json",
		Short:   "Step 3, on the robot: print a quote of the PCRs, and proof that the TPM key is resident",
		Example: "  aegis attest answer challenge.json > answer.json\n  ssh rover1 aegis attest answer /dev/stdin < challenge.json > answer.json",
		Args:    cobra.ExactArgs(1),
		RunE: asRobot(func(ctx context.Context, _ *cobra.Command, args []string, robot attest.Robot) (any, error) {
			challenge, err := readOutputOf[attest.Challenge]("challenge", args[0])
			if err != nil {
				return nil, err
			}
			return robot.Answer(ctx, challenge)
		}),
	}
}

// readOutputOf reads the file that an earlier step wrote.
func readOutputOf[T any](step, path string) (value T, err error) {
	data, err := textfile.Read(path, maxFileBytes)
	if err != nil {
		return value, err
	}
	err = json.Unmarshal(data, &value, json.RejectUnknownMembers(true))
	if err == nil && reflect.ValueOf(value).IsZero() {
		err = errors.New("it has no members")
	}
	if err != nil {
		return value, fmt.Errorf("%s is not what aegis attest %s writes: %w", path, step, err)
	}
	return value, nil
}
