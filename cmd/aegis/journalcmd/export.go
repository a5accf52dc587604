package journalcmd

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"aegis/cmd/aegis/cli"
	"aegis/journal"
)

func exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Write the records as JSON lines",
		Long: `Write the records to stdout, one JSON object a line, exactly as they were signed.

With --evidence the output also carries what it takes to verify it on another
machine, and the other journal commands can read it with --journal.`,
		Example: `  aegis journal export --kind intent | jq .args
  aegis journal export --evidence --since 1h > incident.jsonl
  aegis journal verify --journal incident.jsonl --identity identity.json`,
		Args: cobra.NoArgs,
	}
	place, filter := placeFlags(cmd), filterFlags(cmd)
	evidence := cmd.Flags().Bool("evidence", false, "add the hashes and the signature that prove the records")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *evidence {
			return place.read("exporting", withTPM, func(cmd *cobra.Command, s *source) error { return exportEvidence(cmd, s, *filter) })(cmd, args)
		}
		return place.read("exporting", withoutTPM, func(cmd *cobra.Command, s *source) error { return exportRecords(cmd, s, *filter) })(cmd, args)
	}
	return cmd
}

func exportRecords(cmd *cobra.Command, s *source, filter journal.Filter) error {
	out := newLines(cmd, s.progress)
	for entry := range s.records(cmd.Context(), filter) {
		if err := out.json(entry.Leaf); err != nil {
			return err
		}
	}
	return cmp.Or(out.Flush(), s.problem)
}

func exportEvidence(cmd *cobra.Command, s *source, filter journal.Filter) error {
	if cli.IsTerminal(cmd.OutOrStdout()) {
		return cli.Usagef("evidence must keep its exact bytes, so send it to a file: aegis journal export --evidence > incident.jsonl")
	}
	report, err := s.Export(cmd.Context(), cmd.OutOrStdout(), filter)
	if err == nil && report.Unsigned > 0 {
		s.progress.erase()
		fmt.Fprintf(cmd.ErrOrStderr(), "The newest %s had no signature by the TPM yet, and the export ends before that.\n", count(report.Unsigned, "record"))
	}
	return err
}

func proofCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "proof MSG_ID",
		Short: "Print a receipt for any record, signed by the TPM key",
		Example: `  aegis journal proof 1042 > 1042.tlog-proof
  aegis verify --identity identity.json < 1042.tlog-proof`,
		Args: cobra.ExactArgs(1),
	}
	place, asJSON := placeFlags(cmd), jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		msgID, err := strconv.ParseUint(args[0], 10, 64)
		if err != nil {
			return cli.Usagef("%q is not a msg_id; aegis journal list shows them in its first column", args[0])
		}
		return place.read("searching", withTPM, func(cmd *cobra.Command, s *source) error {
			proof, err := s.Proof(cmd.Context(), msgID)
			if s.progress.erase(); err != nil {
				return err
			}
			if *asJSON {
				return cli.PrintJSON(cmd.OutOrStdout(), map[string]any{"msg_id": msgID, "proof": proof})
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), proof)
			return err
		})(cmd, args)
	}
	return cmd
}
