// Command aegis is the command line of Aegis, for the board and the workstation.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"aegis/cmd/aegis/attestcmd"
	"aegis/cmd/aegis/benchcmd"
	"aegis/cmd/aegis/cli"
	"aegis/cmd/aegis/demo"
	"aegis/cmd/aegis/doctor"
	"aegis/cmd/aegis/journalcmd"
	"aegis/cmd/aegis/mcpserver"
	"aegis/cmd/aegis/rulescmd"
	"aegis/cmd/aegis/setup"
	"aegis/cmd/aegis/talk"
	"aegis/cmd/aegis/watch"
	"aegis/gate/config"
	"aegis/gate/parts"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	// A second signal kills a command that is slow to heed the first.
	context.AfterFunc(ctx, stop)
	os.Exit(execute(ctx, rootCommand()))
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "aegis",
		Short: "Set up, talk to and audit the gate between a planner and a robot",
		Long: `Aegis stands between a planner and a robot's actuator. Each intent is allowed,
journaled and signed, or it stops the robot. aegisd is the gate; this is its command line.

Exit status: 0 done, 1 failed, 2 wrong usage, 3 denied or halted.`,
		Example:       "  aegis demo\n  aegis init --robot rover1 --board sim --rules basic --tpm swtpm --dir rover1",
		Version:       parts.Version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetVersionTemplate("aegis {{.Version}}\n")
	root.PersistentFlags().String(cli.ConfigFlag, "", "the gate's config `FILE` (default $AEGIS_CONFIG, or "+config.DefaultPath+")")

	group := func(title string, lists ...[]*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range slices.Concat(lists...) {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	cobra.EnableCommandSorting = false
	group("Setting up:", demo.Commands(), setup.Commands(), doctor.Commands(), benchcmd.Commands())
	group("Talking to a gate:", talk.Commands(), watch.Commands(), mcpserver.Commands())
	group("Rules:", rulescmd.Commands())
	group("Evidence:", journalcmd.Commands(), attestcmd.Commands())
	return root
}

// execute runs the command line, and returns the exit status.
func execute(ctx context.Context, root *cobra.Command) int {
	markFailures(root)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	exit, ok := errors.AsType[*cli.ExitError](err)
	if !ok { // cobra's own, about the command line
		exit = &cli.ExitError{Status: cli.StatusUsage, Err: err}
	}
	if exit.Err != nil {
		text := strings.ReplaceAll(strings.TrimSpace(err.Error()), "\t", "  ")
		fmt.Fprintln(os.Stderr, "aegis:", cli.PrintableLines(strings.Split(text, "\n")))
	}
	if exit.Status == cli.StatusUsage {
		fmt.Fprintf(os.Stderr, "See `%s --help`.\n", cmd.CommandPath())
	}
	return exit.Status
}

// markFailures gives each command's errors an exit status, so that those without one are known to be cobra's.
func markFailures(cmd *cobra.Command) {
	for _, child := range cmd.Commands() {
		markFailures(child)
	}
	run := cmd.RunE
	if run == nil {
		run = needSubcommand
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := run(cmd, args)
		if err == nil || errors.As(err, new(*cli.ExitError)) {
			return err
		}
		return &cli.ExitError{Status: cli.Status(err), Err: err}
	}
}

func needSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return cli.Usagef("unknown command %q for %q", args[0], cmd.CommandPath())
	}
	fmt.Fprint(os.Stderr, cmd.UsageString())
	return cli.Usagef("name a command")
}
