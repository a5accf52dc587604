package talk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"aegis/cmd/aegis/cli"
	"aegis/cmd/aegis/condition"
	"aegis/gate/client"
	"aegis/gate/wire"
)

func statusCommand() *cobra.Command {
	c := conversation{several: true}
	var wait bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show whether the robot is running and, if not, why and what blocks a reset",
		Long: `Show whether the robot is running and, if not, why and what blocks a reset.
The exit status is 0 if the gate answers, halted or not, and 1 if it does not.
With --wait it is 0 only once the robot runs, and 3 if it is still halted at the timeout.`,
		Example: "  aegis status\n  aegisd --arm & aegis status --wait\n  aegis status --broker mqtt://localhost --robot rover1,rover2 --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if wait {
				return c.hold(cmd, awaitRunning)
			}
			return c.hold(cmd, func(ctx context.Context, r robot) (answer, error) { return tellStatus(statusOf(ctx, r)) })
		},
	}
	c.addFlags(cmd, client.AnswerTimeout)
	cmd.Flags().BoolVar(&wait, "wait", false, "first wait until the robot runs")
	return cmd
}

// statusOf gives an offline status with the error, if no gate is running.
func statusOf(ctx context.Context, r robot) (wire.Status, error) {
	status, err := r.Status(ctx)
	switch {
	case errors.Is(err, client.ErrOffline):
		status = wire.Status{Robot: r.name, State: wire.Offline}
	case err == nil && status.State == wire.Offline:
		err = cli.ErrFailed
	case err != nil:
		status = wire.Status{}
	}
	return status, err
}

func tellStatus(status wire.Status, err error) (answer, error) {
	if status.State == "" {
		return answer{}, err
	}
	return answer{status.JSON(), describe(&status)}, err
}

const waitPause = 20 * time.Millisecond

func awaitRunning(ctx context.Context, r robot) (answer, error) {
	status, err := statusOf(ctx, r)
	for status.State != wire.Running {
		time.Sleep(waitPause)
		next, nextErr := statusOf(ctx, r)
		if ctx.Err() != nil { // which says less than the status before it
			return tellStatus(status, cmp.Or(err, cli.ErrHalted))
		}
		status, err = next, nextErr
	}
	return tellStatus(status, err)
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
