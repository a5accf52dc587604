// Package setup holds the commands that make a robot and enrol its senders.
package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"aegis/cmd/aegis/cli"
	"aegis/gate/auth"
	"aegis/gate/textfile"
	"aegis/gate/wire"
)

// Commands returns init, keygen, enrol and revoke.
func Commands() []*cobra.Command {
	return []*cobra.Command{initCommand(), keygenCommand(), enrolCommand(), revokeCommand()}
}

func keygenCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "keygen NAME",
		Short:   "Make a sender's key pair, NAME.key and NAME.pub",
		Example: "  aegis keygen planner",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := wire.CheckName(filepath.Base(args[0])); err != nil {
				return cli.Usagef("%w", err)
			}
			if err := Keygen(args[0]); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Wrote %[1]s.key, which stays with the sender, and %[1]s.pub. On the robot, run:\n  aegis enrol %[1]s.pub --may intent\n", args[0])
			return nil
		},
	}
}

// Keygen writes a new pair to path.key and path.pub. It never overwrites.
func Keygen(path string) error {
	private, public, err := auth.NewKeyPair()
	if err != nil {
		return err
	}
	if err = textfile.Create(path+".key", private, 0o600); err == nil {
		if err = textfile.Create(path+".pub", public, 0o644); err != nil {
			os.Remove(path + ".key")
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%w; keygen never overwrites, so choose another name", err)
	}
	return err
}

func enrolCommand() *cobra.Command {
	var rights []string
	cmd := &cobra.Command{
		Use:     "enrol NAME.pub --may RIGHT,...",
		Aliases: []string{"enroll"},
		Short:   "Let a key send to this gate, under its file's name",
		Long: `Let a key send to this gate, under its file's name. A running gate needs no restart.
The rights are intent, reset and reading:SENSOR. A key with intent can have no other.`,
		Example: "  aegis enrol planner.pub --may intent\n  aegis enrol lidar.pub --may reading:x,reading:y",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			sender := auth.Sender{Name: cli.KeyName(args[0])}
			for _, right := range rights {
				sender.Rights = append(sender.Rights, strings.TrimSpace(right))
			}
			if len(rights) == 0 {
				return cli.Usagef("enrol needs --may, with the rights intent, reset or reading:SENSOR")
			}
			if err := sender.Validate(); err != nil {
				return cli.Usagef("%w", err)
			}
			cfg, err := cli.LoadConfig(cmd)
			if err != nil {
				return err
			}
			if sender.Key, err = auth.ReadPublicKey(args[0]); err != nil {
				return err
			}
			if err := cfg.Roster().Enrol(sender); err != nil {
				return suggestRoot(err)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Enrolled %s on %s: may %s.\n", sender.Name, cfg.Robot, strings.Join(sender.Rights, ", "))
			return nil
		},
	}
	cmd.Flags().StringSliceVar(&rights, "may", nil, "the key's `RIGHTS`: intent, reset, reading:SENSOR")
	return cmd
}

func revokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "revoke NAME",
		Short:   "Take a key's rights away, from its next message on",
		Example: "  aegis revoke planner",
		Args:    cobra.ExactArgs(1),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, _ string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
			if cfg, err := cli.LoadConfig(cmd); err == nil && len(args) == 0 {
				names, _ = cfg.Roster().Names() // or none
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := cli.LoadConfig(cmd)
			if err != nil {
				return err
			}
			if err := cfg.Roster().Revoke(args[0]); err != nil {
				return suggestRoot(err)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Revoked %s on %s.\n", args[0], cfg.Robot)
			return nil
		},
	}
}

func suggestRoot(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w; run this as root", err)
	}
	return err
}
