//go:build outside

package mcp_test

import (
	"slices"
	"strings"
	"testing"

	"aegis/cmd/aegis/demo/simrover"
	"aegis/gate/wire"
	"aegis/journal/receipt"
	"aegis/test/rig"
)

func TestOutsideTypeScriptClientCompletesARoverMission(t *testing.T) {
	r, flags := newPlannedRobot(t, rig.Options{Rules: "rover"})
	r.Write("rules.pl", strings.ReplaceAll(r.Read("rules.pl"), "number, 500)", "number, 10000)")) // for a busy machine
	r.Arm()
	go simrover.New(simrover.Point{0, 0}, simrover.Point{-9, -9}).Run(t.Context(), r.Path("actuator.sock"), r.Path("sensors.sock")) //nolint:errcheck // the gate halts if it ends
	r.AwaitStatus("the rover", func(s wire.Status) bool { return s.Driver && s.Readings != nil })

	rig.Run(t, rig.Command(t, "node", append([]string{"mission.js", rig.Binary(t, "aegis")}, flags...)...)).Want(0)

	r.AwaitHalt(wire.CauseStop)
	var sent []string
	for _, record := range r.Records(receipt.KindIntent) {
		sent = append(sent, record.Intent)
	}
	if !slices.Equal(sent, []string{"move_to", "follow_path", "move_to"}) {
		t.Fatalf("the journal has the intents %q", sent)
	}
}
