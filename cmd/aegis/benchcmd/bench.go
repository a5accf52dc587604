// Package benchcmd is `aegis bench`, which measures a board.
package benchcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"aegis/cmd/aegis/benchcmd/measure"
	"aegis/cmd/aegis/cli"
)

// Commands returns the bench command.
func Commands() []*cobra.Command {
	var dir, tpm string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure this board's processor, storage and TPM with a scratch gate",
		Long: `Run a scratch gate on the sim board for about ten seconds, and print what each step
costs here. It reads no config, and touches no line, key or journal of your robot.
It does load the processor and the disk, which can halt a running gate: park the robot.

The scratch folder is made in --dir, so name a folder on the storage that the journal uses.
With --tpm it times a real chip, in which it defines one counter and frees it again.`,
		Example: "  aegis bench\n  sudo aegis bench --dir /var/lib --tpm /dev/tpmrm0 --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			figures, err := run(cmd.Context(), dir, tpm)
			switch {
			case err != nil:
				return err
			case asJSON:
				return cli.PrintJSON(cmd.OutOrStdout(), figures)
			}
			return printTable(cmd.OutOrStdout(), figures)
		},
	}
	cmd.Flags().StringVar(&dir, "dir", "/var/tmp", "make the scratch folder in `DIR`")
	cmd.Flags().StringVar(&tpm, "tpm", "swtpm", "the `TPM`: a device, unix:PATH for a running swtpm, or swtpm to run one")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the figures as JSON, in seconds and bytes")
	return []*cobra.Command{cmd}
}

var errInterrupted = errors.New("interrupted")

func run(ctx context.Context, dir, tpm string) (_ []figure, err error) {
	scratch, err := os.MkdirTemp(dir, "aegis-bench-")
	if err != nil {
		return nil, fmt.Errorf("%w; give --dir a folder that you can write to", err)
	}
	defer os.RemoveAll(scratch)
	g, err := measure.Start(ctx, scratch, tpm)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, g.Close()) }()

	var figures []figure
	for _, s := range steps(ctx, g) {
		samples := s.sample(ctx, g)
		if ctx.Err() != nil {
			return nil, errInterrupted
		}
		if err := g.Err(); err != nil {
			// Not wrapped: a halt of the scratch gate is a failure, and must not exit as if the robot had halted.
			return nil, fmt.Errorf("cannot measure %s: %s", s.name, err.Error())
		}
		f := figure{Name: s.name, What: s.what, Unit: s.unit, Samples: len(samples), Median: samples.Median()}
		if len(samples) >= leastForP99 {
			f.P99 = samples.Quantile(0.99)
		}
		figures = append(figures, f)
	}
	return figures, nil
}

// leastForP99 is the fewest samples whose p99 is not simply the worst of them.
const leastForP99 = 100

type figure struct {
	Name    string       `json:"name"`
	What    string       `json:"what"`
	Unit    measure.Unit `json:"unit"`
	Samples int          `json:"samples"`
	Median  float64      `json:"median"`
	P99     float64      `json:"p99,omitzero"`
}

func printTable(out io.Writer, figures []figure) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "WHAT\tMEDIAN\tP99\tSAMPLES")
	for _, f := range figures {
		p99 := "-"
		if f.P99 != 0 {
			p99 = f.Unit.Format(f.P99)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\n", f.What, f.Unit.Format(f.Median), p99, f.Samples)
	}
	return table.Flush()
}
