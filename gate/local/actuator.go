package local

import (
	"cmp"
	"errors"
	"fmt"
	"net"

	"aegis/gate"
	"aegis/gate/wire"
)

// ServeActuator serves the one driver, until the listener is closed.
func ServeActuator(agent *gate.Agent, l net.Listener) {
	serve(l, func(c client) {
		driver, err := agent.Attach(impatientWriter(c))
		if err != nil {
			_ = c.send(wire.Answer("", err))
			return
		}
		defer driver.Detach()
		for lines := wire.NewLineReader(c); ; {
			line, err := lines.Next()
			if err == nil {
				err = hear(driver, line)
			} else if !errors.Is(err, wire.ErrTooLarge) {
				return
			}
			if err != nil {
				driver.Refuse(err)
			}
		}
	})
}

// report is a line from the driver.
type report struct {
	Ack    uint64 `json:"ack"`
	Done   uint64 `json:"done"`
	Failed uint64 `json:"failed"`
	Reason string `json:"reason"`
}

func hear(driver *gate.Driver, line []byte) error {
	var r report
	if err := wire.Unmarshal(line, &r); err != nil {
		return err
	}
	if r.Ack == 0 && r.Done == 0 && r.Failed == 0 {
		return wire.Errorf(wire.CodeMalformed, "a driver's line has ack, done or failed, with a command's msg_id")
	}
	if r.Failed != 0 {
		driver.Fail(fmt.Sprintf("command %d failed: %s", r.Failed, cmp.Or(r.Reason, "the driver gave no reason")))
	}
	if r.Ack != 0 {
		driver.Ack(r.Ack)
	}
	if r.Done != 0 {
		driver.Done(r.Done)
	}
	return nil
}
