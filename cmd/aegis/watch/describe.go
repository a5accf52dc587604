package watch

import (
	"fmt"
	"strings"

	"aegis/gate/wire"
)

func (r *robot) headline() string {
	if r.State == silent {
		return "silent: no status is coming, so the robot may be running"
	}
	return r.Headline()
}

// summary holds all that is worth a line in a log when it changes.
func (r *robot) summary() string {
	if !r.Live() {
		return r.headline()
	}
	text := r.headline() + " | " + r.Lines + " | driver " + r.Driver
	if r.Blockers != "" {
		text += " | reset blocked: " + r.Blockers
	}
	return text
}

func describeVerdict(e *wire.Event) string {
	switch e.Type {
	case wire.EventSigned, wire.EventCommand:
		return fmt.Sprintf("allowed %d from %s: %s %s", e.MsgID, e.Sender, e.Intent, e.Args)
	case wire.EventDone:
		return strings.TrimSpace(fmt.Sprintf("done %d %s", e.MsgID, e.Intent))
	case wire.EventHalt:
		if e.Announces() {
			return fmt.Sprintf("halt %d (%s): %s", e.MsgID, e.Cause, e.Reason)
		}
		return "refused: the gate is halted"
	case wire.EventChecked:
		return "checked: " + e.Reason
	case wire.EventArmed:
		return "reset"
	case wire.EventError:
		return fmt.Sprintf("refused (%s): %s", e.Code, e.Reason)
	}
	return string(e.Type)
}
