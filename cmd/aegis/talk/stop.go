package talk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"aegis/cmd/aegis/cli"
	"aegis/gate/textfile"
	"aegis/gate/wire"
)

func stopCommand() *cobra.Command {
	c := conversation{several: true}
	cmd := &cobra.Command{
		Use:     "stop [REASON...]",
		Short:   "Halt the robot, and keep trying until the halt is seen",
		Example: "  aegis stop\n  aegis stop someone in the aisle --broker mqtt://localhost --robot rover1,rover2",
		RunE: func(cmd *cobra.Command, words []string) error {
			// A stop needs neither, and must not fail for want of a file.
			c.remote.Key, c.remote.Identity = "", ""
			return c.hold(cmd, func(ctx context.Context, r robot) (answer, error) {
				return stop(ctx, r, wire.Clip(strings.Join(words, " "), wire.MaxReasonBytes), cmd.ErrOrStderr())
			})
		},
	}
	c.addFlags(cmd, 0)
	return cmd
}

func stop(ctx context.Context, r robot, reason string, progress io.Writer) (answer, error) {
	var told, pending bool
	event, err := r.Stop(ctx, reason, func(err error) {
		// A gate that starts with --arm would otherwise run until the next attempt.
		if r.config != nil && leaveStop(r.config.PendingStop(), reason) == nil {
			pending, err = true, fmt.Errorf("%w. Its next start will be halted", err)
		}
		if !told {
			told = true
			fmt.Fprintf(progress, "aegis: %s has not been seen to halt; still trying: %s\n", r.name, cli.Printable(err.Error()))
		}
	})
	if err != nil {
		return answer{}, err
	}
	if pending && event.Cause != wire.CauseJournal { // with no journal, only the file can keep the next start halted
		_ = textfile.Remove(r.config.PendingStop()) // the gate may have done so
	}
	return tell(event, nil, cli.Printable(event.Err().Error()))
}

// leaveStop writes the file or else touches it, so that a reset under way sees that a stop has come since.
func leaveStop(file, reason string) error {
	err := textfile.Create(file, []byte(reason), 0o644)
	if errors.Is(err, fs.ErrExist) {
		return os.Chtimes(file, time.Time{}, time.Now())
	}
	return err
}

// stopLeftAt is zero if there is no such file.
func stopLeftAt(file string) time.Time {
	if info, err := os.Stat(file); err == nil {
		return info.ModTime()
	}
	return time.Time{}
}
