package talk

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"aegis/cmd/aegis/cli"
	"aegis/cmd/aegis/condition"
	"aegis/gate/client"
	"aegis/gate/wire"
)

func statusCommand() *cobra.Command {
	c := conversation{several: true}
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show whether the robot is running and, if not, why and what blocks a reset",
		Long:    "Show whether the robot is running and, if not, why and what blocks a reset.\nThe exit status is 0 if the gate answers, halted or not, and 1 if it does not.",
		Example: "  aegis status\n  aegis status --broker mqtt://localhost --robot rover1,rover2 --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return c.hold(cmd, func(ctx context.Context, r robot) (answer, error) {
				status, err := r.Status(ctx)
				switch {
				case errors.Is(err, client.ErrOffline):
					status = wire.Status{Robot: r.name, State: wire.Offline}
				case err != nil:
					return answer{}, err
				case status.State == wire.Offline:
					err = cli.ErrFailed
				}
				return answer{status.JSON(), describe(&status)}, err
			})
		},
	}
	c.addFlags(cmd, client.AnswerTimeout)
	return cmd
}

func describe(s *wire.Status) string {
	c := condition.Of(s)
	if !c.Live() {
		return cli.Printable(c.Headline())
	}
	lines := append([]string{c.Headline()}, c.Details()...)
	add := func(label, format string, args ...any) {
		lines = append(lines, condition.Row(label, fmt.Sprintf(format, args...)))
	}
	if len(c.Readings) > 0 {
		add("readings", "%s", c.ListReadings())
	}
	if last := s.LastReleased; last.MsgID != 0 {
		add("last command", "msg_id %d, from %s", last.MsgID, last.Sender)
	}
	add("journal", "%d of %d MiB", s.JournalBytes>>20, s.JournalLimitBytes>>20)
	add("robot", "%s, %s", s.Robot, s.Fingerprint)
	add("rules", "%s", s.RulesHash)
	return cli.PrintableLines(lines)
}
