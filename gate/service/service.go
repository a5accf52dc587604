// Package service runs a whole gate as its config describes it: the Agent with
// its sockets, broker, metrics and watchdogs. aegisd is this and little else.
package service

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"slices"

	"aegis/gate"
	"aegis/gate/auth"
	"aegis/gate/broker"
	"aegis/gate/config"
	"aegis/gate/metrics"
	"aegis/gate/mqtt"
	"aegis/gate/parts"
	"aegis/gate/textfile"
	"aegis/gate/wire"
)

// Options are what a config leaves to the program. Each is as in gate.Options.
type Options struct {
	Arm    bool
	Log    *slog.Logger
	Clocks gate.Clocks
}

// Service is a running gate. Its Agent takes a Go program's own intents beside those of the transports.
type Service struct {
	*gate.Agent
	parts *parts.Parts
	// closers end the transports and watchdogs, last first.
	closers []func()
}

// Start runs a gate until Close. Whatever can fail to open does so before the
// Agent starts, so that a mistake does not use up Options.Arm.
func Start(ctx context.Context, cfg *config.Config, o Options) (*Service, error) {
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	// The lines are noted in the folder, but must be lowered even if it cannot be made.
	runDirErr := os.MkdirAll(cfg.RunDir, 0o755)
	p, err := parts.Open(ctx, cfg, o.Log)
	if err != nil {
		return nil, err
	}
	s := &Service{parts: p}
	if err = runDirErr; err == nil {
		err = s.start(cfg, o)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Service) start(cfg *config.Config, o Options) (err error) {
	p := s.parts
	var dialer *broker.Dialer
	if cfg.MQTT.Broker != "" {
		if dialer, err = broker.NewDialer(cfg.BrokerOptions()); err != nil {
			return err
		}
	}
	sockets, err := listen(cfg, p.Journal)
	s.atClose(sockets.close)
	if err != nil {
		return err
	}
	dogs, err := openWatchdogs(cfg.Gate.Watchdog, o.Log)
	if err != nil {
		return err
	}
	s.atClose(dogs.close)

	// The sockets are listening by now, so a later stop needs no file.
	stopReason, err := textfile.Read(cfg.PendingStop(), wire.MaxMessageBytes)
	stopped := !errors.Is(err, fs.ErrNotExist)
	p.Arm, p.Clocks, p.Alive = o.Arm && !stopped, o.Clocks, dogs.alive
	meter := metrics.New()
	if sockets.metrics != nil {
		p.Meter = meter
		p.TPM.Observe(meter.UsedTPM)
	}
	if s.Agent, err = gate.Start(p.Options); err != nil {
		return err
	}
	if stopped {
		s.takePendingStop(cfg.PendingStop(), string(stopReason))
	}

	sockets.serve(s.Agent)
	if sockets.metrics != nil {
		go meter.Serve(sockets.metrics, s.State, p.RingCapacity)
	}
	if dialer != nil {
		s.atClose(mqtt.Serve(s.Agent, mqtt.Options{
			Dialer: dialer, Robot: cfg.Robot, Roster: cfg.Roster(), AllowUnsigned: cfg.MQTT.AllowUnsigned,
			LinkTimeout: cfg.MQTT.LinkTimeoutMs.Duration(), Log: o.Log,
		}).Close)
	}
	o.Log.Info("started", "robot", cfg.Robot, "fingerprint", s.Fingerprint(), "version", p.Version)
	return nil
}

func (s *Service) takePendingStop(file, reason string) {
	_ = s.Halt(gate.Stop{Origin: gate.Origin{Sender: auth.SenderControl}, Reason: reason}) // fails only in a shutdown
	// If the journal did not take the start, the file is all that keeps the next one halted.
	if s.State().Cause != wire.CauseJournal {
		_ = textfile.Remove(file) // if it stays, the next start is halted too
	}
}

func (s *Service) atClose(undo func()) { s.closers = append(s.closers, undo) }

// Close drops the line, records the shutdown, and closes all that Start opened. Call it once.
func (s *Service) Close() (err error) {
	if s.Agent != nil {
		err = s.Agent.Close()
	}
	for _, undo := range slices.Backward(s.closers) {
		undo()
	}
	return errors.Join(err, s.parts.Close())
}
