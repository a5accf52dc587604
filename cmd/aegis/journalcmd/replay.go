package journalcmd

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"aegis/cmd/aegis/cli"
	"aegis/cmd/aegis/journalcmd/fate"
	"aegis/cmd/aegis/journalcmd/replay"
	"aegis/gate/client"
	"aegis/gate/parts"
	"aegis/journal"
	"aegis/journal/receipt"
	"aegis/rules"
	"aegis/rules/packs"
)

const statusWait = 20 * time.Second

// replayTally is the last line of a replay.
type replayTally struct {
	Replayed  int `json:"replayed"`
	Changed   int `json:"changed"`
	Undecided int `json:"undecided"`
	OwnState  int `json:"own_state"`
}

func replayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay",
		Short: "Decide each recorded intent again, and list the verdicts that change",
		Long: `Decide each recorded intent again, allowed or denied, with the readings of its time,
and list the verdicts that change.

Without --rules this uses the rules that the gate recorded at each start, so nothing
should change. With --rules it asks the candidate: given what the robot really did
before, would you have allowed this? The candidate follows that history with its own
initiates and terminates rules. A changed verdict does not change the history.`,
		Example: `  aegis journal replay
  aegis journal replay --archive /mnt/usb/rover1
  aegis journal replay --rules stricter.pl --since 24h --fail-on-change`,
		Args: cobra.NoArgs,
	}
	place, period, asJSON := placeFlags(cmd), periodFlags(cmd), jsonFlag(cmd)
	candidateFile := cmd.Flags().String("rules", "", "the candidate: a rule `file`, or a pack's name")
	archives := cmd.Flags().StringArray("archive", nil, "first replay the archive in this `folder`, which has the rules of a run that began in it")
	failOnChange := cmd.Flags().Bool("fail-on-change", false, "exit with status 1 if a verdict changes")
	cmd.RunE = place.read("replaying", withoutTPM, func(cmd *cobra.Command, s *source) error {
		replayer, err := newReplayer(*candidateFile, s.limits)
		if err != nil {
			return err
		}
		for _, path := range *archives {
			archive, err := journal.Read(cmd.Context(), journal.Source{Path: path, Identity: s.identity, Progress: s.progress.update})
			if err != nil {
				return err
			}
			s.archives = append(s.archives, archive)
		}
		if text, known := s.rulesOfTheRunningGate(cmd.Context()); known {
			replayer.Started(text)
		}
		out := newLines(cmd, s.progress)
		show := func(value fmt.Stringer) error {
			if *asJSON {
				return out.value(value)
			}
			return out.text(value.String())
		}
		var t replayTally
		err = s.walkHistory(cmd.Context(), *period, func(e fate.Entry, selected bool) error {
			if result := replayer.Add(e, selected); result != nil && t.add(result) {
				return show(result)
			}
			return nil
		})
		s.progress.erase()
		if err = cmp.Or(err, show(t), out.Flush()); err == nil && (t.Undecided > 0 || *failOnChange && t.Changed > 0) {
			return cli.ErrFailed
		}
		return err
	})
	return cmd
}

// rulesOfTheRunningGate stands in for a start record that was archived or dropped. With no
// start left, every record is the running gate's, and its hash shows whether the file is still the same.
func (s *source) rulesOfTheRunningGate(ctx context.Context) (text string, known bool) {
	if s.own == nil || s.first(ctx, receipt.KindStart).MsgID != 0 {
		return "", false
	}
	ctx, cancel := context.WithTimeout(ctx, statusWait)
	defer cancel()
	status, statusErr := client.Local(s.own.ControlSocket()).Status(ctx)
	program, err := parts.LoadRules(s.own)
	if statusErr != nil || err != nil || program.Hash() != status.RulesHash {
		return "", false
	}
	return program.Source(), true
}

func newReplayer(candidateFile string, limits rules.Limits) (*replay.Replayer, error) {
	// Fuel still bounds each decision; the clock would make verdicts depend on this machine's load.
	limits.Timeout = time.Minute
	if candidateFile == "" {
		return replay.New(nil, limits), nil
	}
	name, text, err := packs.Read(candidateFile)
	if err != nil {
		return nil, err
	}
	candidate, err := rules.Load(name, text, limits)
	return replay.New(candidate, limits), err
}

// add counts a result, and tells whether to show it. The same lack may leave millions undecided, so only the first few are.
func (t *replayTally) add(r *replay.Result) bool {
	t.Replayed++
	if r.OwnState {
		t.OwnState++
	}
	if r.Now == replay.Undecided {
		t.Undecided++
		return t.Undecided <= maxProblems
	}
	if r.Now != r.Was {
		t.Changed++
	}
	return r.Now != r.Was
}

func (t replayTally) String() string {
	text := fmt.Sprintf("Replayed %s: %s changed.", count(t.Replayed, "intent"), count(t.Changed, "verdict"))
	if t.Undecided > 0 {
		text += fmt.Sprintf(" %d could not be decided.", t.Undecided)
	}
	if t.OwnState > 0 {
		text += fmt.Sprintf(" For %d the state was the candidate's own, not the recorded one.", t.OwnState)
	}
	return text
}
