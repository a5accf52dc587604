package talk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"aegis/cmd/aegis/cli"
	"aegis/gate"
	"aegis/gate/auth"
	"aegis/gate/client"
	"aegis/gate/config"
	"aegis/gate/parts"
	"aegis/gate/textfile"
	"aegis/gate/wire"
	"aegis/gpio"
)

// everyState is the value of a bare --forget, which no state can be called.
const everyState = "*"

func resetCommand() *cobra.Command {
	c := conversation{several: true}
	var state string
	cmd := &cobra.Command{
		Use:   "reset [REASON...] [--forget [STATE]]",
		Short: "Let a halted robot run again",
		Long: `Let a halted robot run again, once you have seen that the area is clear. A reset moves nothing.
With the gate stopped, a local reset counts for the next "aegisd --arm".`,
		Example: `  aegis reset area is clear
  aegis reset --forget holding
  aegis reset --broker mqtt://localhost --robot rover1 --key operator.key`,
		RunE: func(cmd *cobra.Command, words []string) error {
			request := gate.Reset{Origin: gate.Origin{Sender: auth.SenderControl}}
			if cmd.Flags().Changed("forget") {
				var err error
				if request.Forget, words, err = stateToForget(state, words); err != nil {
					return err
				}
			}
			request.Reason = strings.Join(words, " ")
			return c.hold(cmd, func(ctx context.Context, r robot) (answer, error) {
				event, err := r.Reset(ctx, request.Reason, request.Forget)
				if r.config != nil && errors.Is(err, client.ErrOffline) {
					return resetAhead(ctx, r.config.File, request)
				}
				return tell(event, err, "running")
			})
		},
	}
	c.addFlags(cmd, client.AnswerTimeout)
	cmd.Flags().StringVar(&state, "forget", "", "first clear the `STATE` that the rules remember, or all of them")
	cmd.Flags().Lookup("forget").NoOptDefVal = everyState
	return cmd
}

// stateToForget takes the word beside a bare --forget for the state, so that a slip never clears more than was meant.
func stateToForget(flag string, words []string) (state *string, reason []string, err error) {
	switch {
	case flag == "":
		return nil, nil, cli.Usagef("--forget= names no state; to clear them all, write --forget alone")
	case flag != everyState:
		return &flag, words, nil
	case len(words) == 0:
		return new(""), nil, nil
	case len(words) == 1 && words[0] != "":
		return &words[0], nil, nil
	}
	return nil, nil, cli.Usagef("it is not clear which word is the state; with a reason, write --forget=STATE")
}

func resetAhead(ctx context.Context, configFile string, request gate.Reset) (answer, error) {
	cfg, err := config.Load(configFile)
	if err != nil {
		return answer{}, err
	}
	lastStop := stopLeftAt(cfg.PendingStop())
	p, err := parts.Open(ctx, cfg, slog.New(slog.DiscardHandler))
	if errors.Is(err, gpio.ErrBusy) {
		return answer{}, fmt.Errorf("if the gate is starting or shutting down, reset again in a moment; otherwise %w", err)
	}
	if err != nil {
		return answer{}, err
	}
	if err = errors.Join(recordReset(p, request, cfg.PendingStop(), lastStop), p.Close(), cli.KeepOwner(cfg.StateDir)); err != nil {
		return answer{}, err
	}
	const text = "the gate is not running; the reset is on record, and counts for the next `aegisd --arm`"
	return tell(wire.Event{Type: wire.EventArmed, State: wire.Offline, Reason: text}, nil, text)
}

func recordReset(p *parts.Parts, request gate.Reset, stopFile string, lastStop time.Time) error {
	if p.Damage != nil {
		return p.Damage
	}
	if err := gate.ResetAhead(p.Options, request); err != nil {
		return err
	}
	if !stopLeftAt(stopFile).Equal(lastStop) {
		return wire.Errorf(wire.CodeResetRefused, "a stop came while the reset was under way, so the next start will be halted")
	}
	if err := textfile.Remove(stopFile); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
