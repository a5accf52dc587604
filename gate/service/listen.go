package service

import (
	"fmt"
	"net"

	"aegis/gate"
	"aegis/gate/config"
	"aegis/gate/local"
	"aegis/gate/socket"
	"aegis/journal"
)

type listeners struct{ control, sensors, actuator, metrics net.Listener }

// listen opens the gate's sockets. The journal, unless it is damaged and so nil, serves and closes its own.
func listen(cfg *config.Config, j *journal.Journal) (l listeners, err error) {
	if j != nil {
		readers, err := socket.Listen(cfg.JournalSocket(), "")
		if err != nil {
			return l, err
		}
		j.Serve(readers)
	}
	if l.sensors, err = socket.Listen(cfg.SensorsSocket(), cfg.Sensors.Group); err != nil {
		return l, err
	}
	if l.actuator, err = socket.Listen(cfg.ActuatorSocket(), cfg.Actuator.Group); err != nil {
		return l, err
	}
	if cfg.Metrics.Listen != "" {
		if l.metrics, err = net.Listen("tcp", cfg.Metrics.Listen); err != nil {
			return l, fmt.Errorf("%w; change metrics.listen in %s", err, cfg.File)
		}
	}
	l.control, err = socket.Listen(cfg.ControlSocket(), "")
	return l, err
}

func (l listeners) serve(agent *gate.Agent) {
	go local.ServeControl(agent, l.control)
	go local.ServeSensors(agent, l.sensors)
	go local.ServeActuator(agent, l.actuator)
}

func (l listeners) close() {
	for _, listener := range []net.Listener{l.control, l.sensors, l.actuator, l.metrics} {
		if listener != nil {
			listener.Close() // a socket's file that stays is replaced at the next start
		}
	}
}
