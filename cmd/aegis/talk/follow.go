package talk

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"aegis/cmd/aegis/cli"
	"aegis/gate/client"
	"aegis/gate/config"
	"aegis/gate/wire"
)

func followCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "follow",
		Short:   "Print each released command and each halt as a JSON line",
		Long:    "Print each released command and each halt as a JSON line. It only observes: a driver uses the actuator socket.",
		Example: "  aegis follow",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := config.LoadPaths(cli.ConfigPath(cmd))
			if err != nil {
				return err
			}
			events, err := client.Local(cfg.ControlSocket()).Watch(cmd.Context())
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "Following %s.\n", cli.Printable(cfg.Robot))
			for event := range events {
				if event.Type == wire.EventCommand || event.Type == wire.EventHalt {
					if err := cli.PrintJSON(cmd.OutOrStdout(), jsontext.Value(event.Received)); err != nil {
						return err
					}
				}
			}
			select {
			case <-cmd.Context().Done():
				return nil
			default:
				return errors.New("the gate has gone, or this output was read too slowly; `aegis journal list` has every command")
			}
		},
	}
	cmd.Flags().Bool("json", true, "print JSON, as it always does")
	return cmd
}
