package service

import (
	"log/slog"
	"sync"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"aegis/gpio"
)

// feedPause is the least time between two feeds, and well under any watchdog's timeout.
const feedPause = 100 * time.Millisecond

// watchdogs passes the gate's proof of life on to systemd's watchdog and to the
// board's. Each is fed only for a tick, and holds up neither the tick nor the other.
type watchdogs struct {
	device  *gpio.Watchdog
	feeders []chan struct{}
	quit    chan struct{}
	// feedingDevice is waited for, since a feed between disarming and closing would arm the device again.
	feedingDevice sync.WaitGroup
}

func openWatchdogs(device string, log *slog.Logger) (_ *watchdogs, err error) {
	w := &watchdogs{quit: make(chan struct{})}
	if device != "" {
		if w.device, err = gpio.OpenWatchdog(device); err != nil {
			return nil, err
		}
		w.feedingDevice.Go(w.feeder(log, w.device.Feed))
	}
	go w.feeder(log, func() error {
		_, err := daemon.SdNotify(false, daemon.SdNotifyWatchdog)
		return err
	})()
	return w, nil
}

func (w *watchdogs) feeder(log *slog.Logger, feed func() error) func() {
	ticked := make(chan struct{}, 1)
	w.feeders = append(w.feeders, ticked)
	return func() {
		for failing := false; ; time.Sleep(feedPause) {
			select {
			case <-ticked:
			case <-w.quit:
				return
			}
			err := feed()
			if err != nil && !failing {
				log.Error("a watchdog cannot be fed", "error", err)
			}
			failing = err != nil
		}
	}
}

func (w *watchdogs) alive() {
	for _, ticked := range w.feeders {
		select {
		case ticked <- struct{}{}:
		default:
		}
	}
}

func (w *watchdogs) close() {
	close(w.quit)
	w.feedingDevice.Wait()
	if w.device != nil {
		w.device.Close()
	}
}
