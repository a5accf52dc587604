package bench

import (
	"bytes"
	"fmt"
	"path/filepath"
	"testing"

	"aegis/cmd/aegis/benchcmd/measure"
	"aegis/gate/auth"
	"aegis/gate/broker"
	"aegis/gate/broker/mosquitto"
	"aegis/gate/wire"
	"aegis/test/rig"
)

// sweeping is the policy with one more action, which takes a long list.
var sweeping = measure.Policy + `
action(sweep, [cells:list(list(number, 2), 2000)]).
safe_action(sweep(Cells)) :- \+ ( member([X, _], Cells), abs(X) > 10 ).
`

// sizes are a small intent and a large one.
func sizes() []size {
	cells := make([]any, 2000)
	for i := range cells {
		cells[i] = []any{float64(i*7919%1_000_000) / 1e5, float64(i*6007%1_000_000) / 1e5}
	}
	return []size{
		{"a small intent", 2000, wire.Message{Kind: wire.KindIntent, Text: measure.Move, Values: measure.MoveArgs}},
		{"4,000 numbers in 36 kB", 100, wire.Message{Kind: wire.KindIntent, Text: "sweep", Values: map[string]any{"cells": cells}}},
	}
}

type size struct {
	name    string
	samples int
	intent  wire.Message
}

// asking returns a call that sends an intent as a line, and returns its receipt.
func asking(b *testing.B, peer *rig.Peer, intent wire.Message) func() []byte {
	line, err := intent.Encode()
	rig.Must(b, err)
	line = append(line, '\n')
	return func() []byte {
		_, err := peer.Write(line)
		rig.Must(b, err)
		answer, err := peer.Line()
		rig.Must(b, err)
		wantReceipt(b, answer)
		return answer
	}
}

func BenchmarkLines(b *testing.B) {
	robot := newRobot(b, rig.Options{Rules: sweeping})
	stdio := robot.Arm("--stdio").Peer
	stdio.Next().Want("ready")
	control := robot.Connect("control.sock")
	for _, s := range sizes() {
		var receipts bytes.Buffer
		overStdio, overSocket := asking(b, stdio, s.intent), asking(b, control, s.intent)
		times := interleave(s.samples, timed(func() { overStdio() }), timed(func() { overSocket() }))
		note("Round trip over stdio, "+s.name, measure.Seconds, times[0].Median())
		note("Round trip over the control socket, "+s.name, measure.Seconds, times[1].Median())

		for range times[0] {
			receipts.Write(overStdio())
		}
		verify := func() { robot.Pipe(receipts.String(), "aegis", "verify", "--identity", "identity.json").Want(0) }
		note("`aegis verify`, receipts of "+s.name, measure.PerSecond, float64(len(times[0]))/median(3, timed(verify)))
	}
	note("`aegis send`, from start to exit", measure.Seconds, median(50, timed(func() { robot.Aegis("send", "wave").Want(0) })))
	note("`aegis reset`, from start to exit", measure.Seconds, median(30, func() float64 {
		robot.Aegis("stop").Want(0)
		return measure.Each(1, func() { robot.Aegis("reset").Want(0) })
	}))
}

func BenchmarkTLS(b *testing.B) {
	dir := b.TempDir()
	certificate, key := filepath.Join(dir, "broker.pem"), filepath.Join(dir, "broker.key")
	rig.Run(b, rig.Command(b, "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
		"-subj", "/CN=broker", "-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key)).Want(0)
	running, err := mosquitto.Start(dir, fmt.Sprintf("certfile %s\nkeyfile %s\n%s", certificate, key, mosquitto.Open))
	rig.Must(b, err)
	b.Cleanup(running.Kill)

	to := broker.Options{URL: "mqtts://" + running.Address(), CAFile: certificate}
	robot := newRobot(b, rig.Options{Rules: sweeping, Broker: running, BrokerURL: to.URL})
	robot.Set("ca_file", fmt.Sprintf("%q", certificate))
	sender := robot.Enrol("planner", auth.RightIntent)
	gate := robot.Arm()
	p := newPlanner(b, to, robot.Name, sender)
	note("Receipts over MQTT with TLS, 128 in flight, signed", measure.PerSecond,
		median(10, func() float64 { return p.rate(p.round()) }))
	for _, s := range sizes() {
		p.intent = s.intent
		note("Round trip over MQTT with TLS, signed, "+s.name, measure.Seconds, median(s.samples, p.roundTrip))
	}
	p.flood()
	limit("Peak resident memory in a flood of 36 kB intents", measure.Bytes, gauge(b, measure.PeakMemory, gate.Process.Pid), atMost(40e6))
}
