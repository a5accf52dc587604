package client

import (
	"context"
	"path"

	"aegis/gate/broker"
	"aegis/gate/wire"
)

// News is what a broker tells of one of many robots. None of it is verified.
type News struct {
	Robot string
	Event wire.Event
	// Retained marks a status that may be the last word of a gate that has since been cut off.
	Retained bool
	// Trouble, if set, is all the news: the broker cannot be reached, and is being tried again.
	Trouble error
}

// WatchFleet follows the named robots, or all on the broker, over one connection until ctx ends.
func WatchFleet(ctx context.Context, o broker.Options, robots ...string) (<-chan News, error) {
	dialer, err := broker.NewDialer(o)
	if err != nil {
		return nil, err
	}
	if len(robots) == 0 {
		robots = []string{"+"}
	}
	news := make(chan News, watchQueue)
	tell := func(n News) {
		select {
		case news <- n:
		case <-ctx.Done():
		}
	}
	session := listenTo(robots, func(m broker.Message) {
		robot := path.Base(path.Dir(m.Topic()))
		if event, ok := decode(m); ok && wire.CheckRobotName(robot) == nil {
			tell(News{Robot: robot, Event: event, Retained: m.Retained()})
		}
	})
	go dialer.Keep(ctx, session, func(conn *broker.Conn) { outlast(ctx, conn) }, func(err error) { tell(News{Trouble: err}) })
	return news, nil
}
