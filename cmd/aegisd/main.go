// Command aegisd runs the gate on the robot's board.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/coreos/go-systemd/v22/daemon"

	"aegis/gate/config"
	"aegis/gate/parts"
	"aegis/gate/service"
	"aegis/gate/stream"
	"aegis/gpio"
)

const usage = `aegisd runs the gate between a planner and an actuator. It starts halted.

Usage:
  aegisd [--config FILE] [--arm] [--stdio]

Options:
  --config FILE  the config (default: $AEGIS_CONFIG, or ` + config.DefaultPath + `)
  --arm          reset as soon as nothing blocks it, if the last run ended cleanly and not halted
  --stdio        take a planner's JSON lines on stdin, and answer on stdout
  --lines-low    drive the outputs low and exit
  --version      print the version and exit

Example:
  aegis init --robot rover1 --board sim --rules basic --tpm swtpm --dir rover1
  echo '{"intent":"wave"}' | aegisd --config rover1/aegis.toml --arm --stdio
`

type flags struct {
	config                        string
	arm, stdio, linesLow, version bool
}

func main() {
	f := parseFlags()
	var err error
	switch {
	case f.version:
		fmt.Println("aegisd", parts.Version())
	case f.linesLow:
		err = driveLinesLow(config.Path(f.config))
	default:
		// A reader that has gone must not kill the gate with its line still high.
		signal.Ignore(syscall.SIGPIPE)
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
		stderr := newLossyWriter(os.Stderr)
		err = run(ctx, f, slog.New(slog.NewTextHandler(stderr, nil)))
		stderr.flush()
		stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "aegisd:", err)
		os.Exit(1)
	}
}

// run serves until ctx or stdin ends.
func run(ctx context.Context, f flags, log *slog.Logger) error {
	cfg, err := config.Load(config.Path(f.config))
	if err != nil {
		// A crash may have left the line high, and a typing mistake must not keep it so.
		_ = driveLinesLow(config.Path(f.config))
		return err
	}
	gate, err := service.Start(ctx, cfg, service.Options{Arm: f.arm, Log: log})
	if err != nil {
		return err
	}
	_, _ = daemon.SdNotify(false, daemon.SdNotifyReady) // systemd times out if this is lost

	plannerGone := make(chan error, 1)
	if f.stdio {
		go func() { plannerGone <- stream.Stdio(gate.Agent, os.Stdin, os.Stdout) }()
	}
	select {
	case <-ctx.Done():
	case err = <-plannerGone:
	}
	return errors.Join(err, gate.Close())
}

func parseFlags() (f flags) {
	set := flag.NewFlagSet("aegisd", flag.ContinueOnError)
	set.Usage = func() {}
	set.StringVar(&f.config, "config", "", "")
	set.BoolVar(&f.arm, "arm", false, "")
	set.BoolVar(&f.stdio, "stdio", false, "")
	set.BoolVar(&f.linesLow, "lines-low", false, "")
	set.BoolVar(&f.version, "version", false, "")
	switch err := set.Parse(os.Args[1:]); {
	case errors.Is(err, flag.ErrHelp):
		fmt.Print(usage)
		os.Exit(0)
	case err != nil || set.NArg() > 0:
		fmt.Fprintln(os.Stderr, "aegisd takes only the options that `aegisd --help` lists.")
		os.Exit(2)
	}
	return f
}

// driveLinesLow lowers the config's outputs, and any that a dead gate has left a note of.
func driveLinesLow(path string) error {
	cfg, err := config.LoadLines(path)
	if err != nil {
		// With no config to go by, look in the two folders that `aegis init` may choose.
		for _, runDir := range []string{filepath.Dir(path), config.DefaultRunDir} {
			if found, err := gpio.LowerLeftovers(runDir); found {
				return err
			}
		}
		return err
	}
	circuit, err := gpio.Open(cfg.GPIOOptions())
	if err != nil {
		return err
	}
	return circuit.Close()
}
