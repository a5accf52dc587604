package talk

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"aegis/cmd/aegis/cli"
	"aegis/gate/client"
)

func sendCommand() *cobra.Command {
	return actionCommand(&cobra.Command{
		Use:   "send ACTION [ARG=VALUE...]",
		Short: "Ask for an action; if the rules deny it, the robot halts",
		Example: `  aegis send wave
  aegis send drive speed=0.4 seconds=2 --broker mqtt://localhost --robot rover1 --key planner.key
  aegis send wave --json | aegis verify --identity identity.json`,
	}, func(ctx context.Context, r robot, action string, args map[string]any) (answer, error) {
		event, err := r.Send(ctx, action, args)
		return tell(event, err, cli.Printable(fmt.Sprintf("signed: %s %s, msg_id %d", event.Intent, event.Args, event.MsgID)))
	})
}

func checkCommand() *cobra.Command {
	return actionCommand(&cobra.Command{
		Use:     "check ACTION [ARG=VALUE...]",
		Short:   "Ask whether an action would be allowed, with no command, record or halt",
		Example: "  aegis check drive speed=5 seconds=2",
	}, func(ctx context.Context, r robot, action string, args map[string]any) (answer, error) {
		event, err := r.Check(ctx, action, args)
		if err != nil || *event.Allowed {
			return tell(event, err, "allowed")
		}
		said, _ := tell(event, nil, "not allowed: "+cli.Printable(event.Reason))
		return said, cli.ErrHalted
	})
}

func actionCommand(cmd *cobra.Command, talk func(context.Context, robot, string, map[string]any) (answer, error)) *cobra.Command {
	var c conversation
	c.addFlags(cmd, client.AnswerTimeout)
	cmd.Long, cmd.Args = cmd.Short+"."+valuesHelp, cobra.MinimumNArgs(1)
	cmd.ValidArgsFunction = completeFromRules(actionsAndArguments)
	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		args, err := parseValues(words[1:])
		if err != nil {
			return err
		}
		return c.hold(cmd, func(ctx context.Context, r robot) (answer, error) { return talk(ctx, r, words[0], args) })
	}
	return cmd
}

func readingCommand() *cobra.Command {
	var c conversation
	cmd := &cobra.Command{
		Use:     "reading SENSOR=VALUE...",
		Short:   "Give the gate sensor values, all taken at once",
		Long:    "Give the gate sensor values, all taken at once. It prints nothing unless they are refused." + valuesHelp,
		Example: "  aegis reading x=1.2 y=0.4",
		Args:    cobra.MinimumNArgs(1),

		ValidArgsFunction: completeFromRules(sensors),
		RunE: func(cmd *cobra.Command, words []string) error {
			values, err := parseValues(words)
			if err != nil {
				return err
			}
			return c.hold(cmd, func(ctx context.Context, r robot) (answer, error) {
				if err := r.Reading(ctx, values); err != nil {
					return answer{}, err
				}
				return answer{}, r.ConfirmReadings(ctx)
			})
		},
	}
	c.addFlags(cmd, client.AnswerTimeout)
	return cmd
}
