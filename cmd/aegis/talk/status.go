package talk

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"aegis/cmd/aegis/cli"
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
	lines := []string{cli.Printable(string(s.State))}
	add := func(label, format string, args ...any) {
		lines = append(lines, fmt.Sprintf("  %-13s %s", label, cli.Printable(fmt.Sprintf(format, args...))))
	}
	if s.State == wire.Offline {
		return lines[0]
	}
	if s.State == wire.Halted {
		lines[0] = cli.Printable(fmt.Sprintf("halted (%s): %s", s.Cause, s.Reason))
		if len(s.ResetBlockers) == 0 {
			add("reset", "nothing blocks `aegis reset`")
		}
	}
	for _, blocker := range s.ResetBlockers {
		add("reset blocked", "%s", blocker)
	}
	if last := s.LastReleased; last.MsgID != 0 {
		add("last command", "msg_id %d, from %s", last.MsgID, last.Sender)
	}
	var levels []string
	for _, name := range slices.Sorted(maps.Keys(s.Lines)) {
		levels = append(levels, name+" "+map[bool]string{false: "low", true: "high"}[s.Lines[name]])
	}
	add("lines", "%s", strings.Join(levels, ", "))
	add("driver", "%s", map[bool]string{false: "not connected", true: "connected"}[s.Driver])
	if s.Readings != nil {
		add("readings", "%s", s.Readings)
	}
	if s.Holds != nil {
		add("holds", "%s", s.Holds)
	}
	add("journal", "%d of %d MiB", s.JournalBytes>>20, s.JournalLimitBytes>>20)
	add("robot", "%s, %s", s.Robot, s.Fingerprint)
	add("rules", "%s", s.RulesHash)
	if s.Simulated {
		add("simulated", "the lines are files, and stop nothing")
	}
	return strings.Join(lines, "\n")
}
