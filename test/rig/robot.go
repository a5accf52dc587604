package rig

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"aegis/gate/broker/mosquitto"
	"aegis/gate/client"
	"aegis/gate/wire"
	"aegis/journal/receipt"
)

// Options say how a robot differs from the plainest one.
type Options struct {
	// Name is "r1" unless set.
	Name string
	// Rules is a pack's name or, if it has a newline, a rule file's text. It is "basic" unless set.
	Rules string
	// Broker, if set, is joined: see NewBroker. BrokerURL replaces its URL in the config.
	Broker    *mosquitto.Broker
	BrokerURL string
	Unsigned  bool
	// TPM is "swtpm", a child of the gate, unless set.
	TPM string
	// Dir is a new temporary folder unless set.
	Dir string
	// Disk, if set, stands between the gate and its syncs.
	Disk *Disk
	// DefaultTimeouts keeps the timeouts that users get. Otherwise they are long, so that a busy machine halts no gate.
	DefaultTimeouts bool
}

// Robot is a folder that `aegis init` has filled.
type Robot struct {
	Options
	T      testing.TB
	Config string
}

// NewBroker starts a mosquitto that lets anybody in, for as long as the test runs.
func NewBroker(t testing.TB) *mosquitto.Broker {
	t.Helper()
	broker, err := mosquitto.Start(t.TempDir(), mosquitto.Open)
	Must(t, err)
	t.Cleanup(broker.Kill)
	return broker
}

// NewRobot runs `aegis init`.
func NewRobot(t testing.TB, o Options) *Robot {
	t.Helper()
	o.Name, o.Rules, o.TPM = cmp.Or(o.Name, "r1"), cmp.Or(o.Rules, "basic"), cmp.Or(o.TPM, "swtpm")
	if o.Dir == "" {
		o.Dir = t.TempDir()
	}
	r := &Robot{Options: o, T: t, Config: filepath.Join(o.Dir, "aegis.toml")}
	if strings.Contains(o.Rules, "\n") {
		o.Rules = r.Write("rules.pl", o.Rules)
	}
	args := []string{"init", "--robot", o.Name, "--board", "sim", "--rules", o.Rules, "--dir", o.Dir, "--tpm", o.TPM}
	if o.Broker != nil {
		args = append(args, "--broker", cmp.Or(o.BrokerURL, o.Broker.URL()))
	}
	if o.Unsigned {
		args = append(args, "--allow-unsigned")
	}
	r.Aegis(args...).Want(0)
	if !o.DefaultTimeouts {
		r.BePatient()
	}
	return r
}

// BePatient makes the config's timeouts long.
func (r *Robot) BePatient() {
	for _, key := range []string{"tick_late_ms", "ack_timeout_ms", "link_timeout_ms", "timeout_ms"} {
		r.Set(key, "10000")
	}
}

// Path returns the path of a file in the robot's folder.
func (r *Robot) Path(name string) string { return filepath.Join(r.Dir, name) }

// Read returns a file in the robot's folder.
func (r *Robot) Read(name string) string {
	r.T.Helper()
	text, err := os.ReadFile(r.Path(name))
	Must(r.T, err)
	return string(text)
}

// Write writes a file in the robot's folder, and returns its path.
func (r *Robot) Write(name, text string) string {
	r.T.Helper()
	Must(r.T, os.WriteFile(r.Path(name), []byte(text), 0o644))
	return r.Path(name)
}

// Set gives the first key of that name in the config a TOML value, uncommenting it if need be.
func (r *Robot) Set(key, value string) {
	r.T.Helper()
	text := r.Read("aegis.toml")
	at := regexp.MustCompile(`(?m)^(# )?` + regexp.QuoteMeta(key) + ` = .*$`).FindStringIndex(text)
	if at == nil {
		r.T.Fatalf("the config has no key %s", key)
	}
	r.Write("aegis.toml", text[:at[0]]+key+" = "+value+text[at[1]:])
}

// Command prepares aegis or aegisd to run in the robot's folder, with its config.
func (r *Robot) Command(program string, args ...string) *exec.Cmd {
	cmd := Command(r.T, Binary(r.T, program), args...)
	cmd.Dir, cmd.Env = r.Dir, append(cmd.Env, "AEGIS_CONFIG="+r.Config)
	return cmd
}

// Aegis runs the command line.
func (r *Robot) Aegis(args ...string) Result {
	r.T.Helper()
	return Run(r.T, r.Command("aegis", args...))
}

// Pipe runs aegis or aegisd on the given input.
func (r *Robot) Pipe(stdin, program string, args ...string) Result {
	r.T.Helper()
	cmd := r.Command(program, args...)
	cmd.Stdin = strings.NewReader(stdin)
	return Run(r.T, cmd)
}

// Line returns the level of one of the sim board's lines.
func (r *Robot) Line(name string) bool {
	r.T.Helper()
	return strings.TrimSpace(r.Read("pins/"+name)) == "1"
}

// Control returns a client of the control socket.
func (r *Robot) Control() *client.Client { return client.Local(r.Path("control.sock")) }

// Status returns the gate's status, whose state is offline if it does not answer.
func (r *Robot) Status() wire.Status {
	ctx, cancel := context.WithTimeout(r.T.Context(), Patience)
	defer cancel()
	status, err := r.Control().Status(ctx)
	if err != nil {
		return wire.Status{State: wire.Offline}
	}
	return status
}

// AwaitStatus waits until the status is as wanted, and returns it.
func (r *Robot) AwaitStatus(what string, wanted func(wire.Status) bool) (status wire.Status) {
	r.T.Helper()
	defer func() {
		if r.T.Failed() {
			r.T.Logf("the last status: %s", status.JSON())
		}
	}()
	Await(r.T, what, func() bool { status = r.Status(); return wanted(status) })
	return status
}

// AwaitRunning waits until the gate runs.
func (r *Robot) AwaitRunning() {
	r.T.Helper()
	r.AwaitStatus("the gate to run", func(s wire.Status) bool { return s.State == wire.Running })
}

// AwaitHalt waits until the gate is halted, and fails the test unless that is for the cause, with the line low.
func (r *Robot) AwaitHalt(cause wire.Cause) wire.Status {
	r.T.Helper()
	status := r.AwaitStatus("a halt", func(s wire.Status) bool { return s.State == wire.Halted })
	if status.Cause != cause || r.Line("enable") {
		r.T.Fatalf("want a halt for %s with the line low, got %s: %s, with enable %v", cause, status.Cause, status.Reason, r.Line("enable"))
	}
	return status
}

// Reset waits until nothing blocks a reset, and resets.
func (r *Robot) Reset() {
	r.T.Helper()
	r.AwaitStatus("nothing to block a reset", func(s wire.Status) bool { return s.State != wire.Offline && len(s.ResetBlockers) == 0 })
	Await(r.T, "a reset", func() bool {
		answer, err := r.Control().Reset(Context(r.T), "test", nil)
		if answer.Code == wire.CodeStale { // a busy machine has just held the gate up
			return false
		}
		Must(r.T, err)
		return true
	})
}

// Identity returns the robot's public identity.
func (r *Robot) Identity() receipt.Identity {
	r.T.Helper()
	identity, err := receipt.ReadIdentity(r.Path("identity.json"))
	Must(r.T, err)
	return identity
}

// Records returns the journal's records of the given kinds, or all of them, as `aegis journal export` gives them.
func (r *Robot) Records(kinds ...receipt.Kind) (records []receipt.Record) {
	r.T.Helper()
	for line := range strings.Lines(r.Aegis("journal", "export").Want(0).Stdout) {
		var record receipt.Record
		if err := json.Unmarshal([]byte(line), &record); err != nil {
			r.T.Fatal(fmt.Errorf("%w in %q", err, line))
		}
		if len(kinds) == 0 || slices.Contains(kinds, record.Kind) {
			records = append(records, record)
		}
	}
	return records
}
