package journalcmd

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"aegis/cmd/aegis/cli"
	"aegis/cmd/aegis/journalcmd/fate"
	"aegis/cmd/aegis/journalcmd/report"
	"aegis/journal"
)

const maxHalts = 1000

func reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Write an HTML page on what the robot did and why it stopped",
		Long: `Write one self-contained HTML page: whether the evidence verified, a timeline, and for
each halt the deciding rule and plots of the commands and readings that led up to it.

The page is written even if the journal is damaged; the exit status is that of
aegis journal verify.`,
		Example: `  aegis journal report --output report.html
  aegis journal report --journal incident.jsonl --identity identity.json > report.html`,
		Args: cobra.NoArgs,
	}
	place, period, receiptFiles := placeFlags(cmd), periodFlags(cmd), receiptsFlag(cmd)
	output := cmd.Flags().StringP("output", "o", "", "write the page to this `file`, not to stdout")
	halts := cmd.Flags().Int("halts", 20, "show the newest `N` halts in detail")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if *halts < 1 || *halts > maxHalts {
			return cli.Usagef("--halts must be from 1 to %d", maxHalts)
		}
		if *output == "" && cli.IsTerminal(cmd.OutOrStdout()) {
			return cli.Usagef("say where the page goes: aegis journal report --output report.html")
		}
		return checkReplaceable(*output)
	}
	cmd.RunE = place.read("verifying", withTPM, func(cmd *cobra.Command, s *source) error {
		a, err := s.audit(cmd.Context(), *receiptFiles)
		if err != nil {
			return err
		}
		s.progress.doing = "reading"
		builder := report.NewBuilder(*halts)
		err = s.walkHistory(cmd.Context(), *period, func(e fate.Entry, selected bool) error {
			builder.Add(e, selected)
			return nil
		})
		if s.progress.erase(); err != nil && (a.Outcome != failed || !errors.Is(err, journal.ErrDamaged)) {
			return err
		}

		heading := report.Heading{Identity: s.identity, Outcome: a.Outcome, Period: describePeriod(*period)}
		for _, finding := range a.Findings {
			heading.Findings = append(heading.Findings, strings.ToUpper(finding[:1])+finding[1:])
		}
		var page bytes.Buffer
		if err := builder.Write(&page, heading); err != nil {
			return err
		}
		if *output == "" {
			_, err = page.WriteTo(cmd.OutOrStdout())
		} else if err = os.WriteFile(*output, page.Bytes(), 0o644); err == nil {
			fmt.Fprintf(cmd.ErrOrStderr(), "Wrote %s.\n", *output)
		}
		if err == nil && !a.Verified {
			err = fmt.Errorf("the evidence is not verified: %s", strings.Join(a.Findings, " "))
		}
		return err
	})
	return cmd
}

// checkReplaceable keeps a slip of --output from destroying evidence.
func checkReplaceable(path string) error {
	if info, err := os.Stat(path); err == nil && info.Size() > 0 && !strings.HasSuffix(path, ".html") {
		return cli.Usagef("%s exists and is not an .html file; choose another name", path)
	}
	return nil
}

func describePeriod(f journal.Filter) string {
	var bounds []string
	if f.FromID > 0 {
		bounds = append(bounds, fmt.Sprint("from msg_id ", f.FromID))
	}
	if !f.Since.IsZero() {
		bounds = append(bounds, "from "+f.Since.UTC().Format(time.DateTime))
	}
	if !f.Until.IsZero() {
		bounds = append(bounds, "before "+f.Until.UTC().Format(time.DateTime))
	}
	return strings.Join(bounds, ", ")
}
