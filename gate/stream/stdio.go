package stream

import (
	"io"
	"time"

	"aegis/gate"
	"aegis/gate/auth"
	"aegis/gate/wire"
)

// Stdio writes the ready event, and then serves a planner until its input ends.
func Stdio(agent *gate.Agent, in Source, out io.Writer) error {
	<-agent.Ready()
	status := agent.State()
	ready := wire.Event{
		Type: wire.EventReady, Robot: status.Robot, State: status.State, Fingerprint: status.Fingerprint,
		PublicKey: agent.PublicKey(), Cause: status.Cause, Reason: status.Reason,
	}
	if status.State != wire.Running {
		ready.HowToReset = "make sure that the area is clear, then run `aegis reset` with this gate's config"
	}
	if _, err := out.Write(ready.AppendLine(nil)); err != nil {
		return err
	}
	s := Stream{agent, in, watchedWriter{out, agent}, auth.SenderStdio, []wire.Kind{wire.KindIntent, wire.KindCheck, wire.KindStop}}
	return s.Serve()
}

// watchedWriter halts the gate if the planner stops reading. No line is read
// meanwhile, so its stop would go unheard and its intents would act late.
type watchedWriter struct {
	io.Writer
	agent *gate.Agent
}

func (w watchedWriter) Write(answer []byte) (int, error) {
	epoch := w.agent.Epoch()
	defer time.AfterFunc(auth.NonceLife, func() {
		if w.agent.Epoch() == epoch { // otherwise all that waits is stale already
			_ = w.agent.Halt(gate.Stop{Origin: gate.Origin{Sender: auth.SenderStdio}, Reason: "the planner is not reading its answers"})
		}
	}).Stop()
	return w.Writer.Write(answer)
}
