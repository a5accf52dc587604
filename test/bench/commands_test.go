package bench

import (
	"fmt"
	"strings"
	"testing"

	"aegis/cmd/aegis/benchcmd/measure"
	"aegis/gate/broker"
	"aegis/gate/wire"
	"aegis/test/rig"
)

// startUp returns the time from starting aegisd to its being armed.
func startUp(robot *rig.Robot) float64 {
	return median(5, func() float64 {
		var gate *rig.Gate
		defer func() { gate.Terminate() }()
		return measure.Each(1, func() {
			gate = robot.Launch("--arm", "--stdio")
			if ready := gate.Next().Want("ready"); ready.State != wire.Running {
				robot.T.Fatal(ready.Reason)
			}
		})
	})
}

func BenchmarkStartUp(b *testing.B) {
	for _, pack := range []string{"basic", "rover", "household"} {
		note("Start-up to armed, `"+pack+"` pack", measure.Seconds, startUp(newRobot(b, rig.Options{Rules: pack})))
	}
	count := scaled(10_000)
	robot := newRobot(b, rig.Options{Rules: manyActions(count)})
	note(fmt.Sprintf("Start-up to armed, %d actions", count), measure.Seconds, startUp(robot))
	note(fmt.Sprintf("`aegis rules check`, %d actions", count), measure.Seconds,
		median(3, timed(func() { robot.Aegis("rules", "check", "rules.pl").Want(0) })))
}

func BenchmarkJournal(b *testing.B) {
	robot := newRobot(b, rig.Options{Broker: rig.NewBroker(b), Unsigned: true})
	records := 0
	for _, more := range []int{1000, scaled(199_000)} {
		gate := robot.Arm()
		p := newPlanner(b, broker.Options{URL: robot.Broker.URL()}, robot.Name, nil)
		p.rate(p.prepare(more))
		p.conn.Close()
		gate.Terminate()
		records += more

		for _, command := range []string{"verify", "export", "replay"} {
			note(fmt.Sprintf("`aegis journal %s`, %d records", command, records), measure.Seconds, median(3, timed(func() {
				cmd := robot.Command("aegis", "journal", command) // with its output thrown away
				cmd.Stderr = new(strings.Builder)
				if err := cmd.Run(); err != nil {
					b.Fatal(err, cmd.Stderr)
				}
			})))
		}
	}
	robot.Set("broker", `""`) // as in the other start-ups
	note(fmt.Sprintf("Start-up to armed, %d records", records), measure.Seconds, startUp(robot))
}

// BenchmarkBoard shows what `aegis bench` says of this machine.
func BenchmarkBoard(b *testing.B) {
	fmt.Print(rig.Run(b, rig.Command(b, rig.Binary(b, "aegis"), "bench", "--dir", b.TempDir())).Want(0).Stdout)
}
