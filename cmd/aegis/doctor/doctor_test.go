package doctor

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"aegis/gate/broker/mosquitto"
	"aegis/gate/wire"
	"aegis/test/rig"
)

func TestHealthyRobotPassesStoppedAndRunning(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{Broker: rig.NewBroker(t)})
	stopped := r.Aegis("doctor").Want(0, "not started", "unseals the receipt key", "a sync takes", "a round trip", "can allow")
	if strings.Contains(stopped.Stdout, "set_tcp_nodelay") {
		t.Errorf("a broker that has the setting was told to add it:\n%s", stopped.Stdout)
	}

	r.Arm()
	r.Write("rules.pl", "safe_action(wave).\n")
	var report struct {
		OK       bool      `json:"ok"`
		Findings []finding `json:"findings"`
	}
	rig.Must(t, json.Unmarshal([]byte(r.Aegis("doctor", "--json").Want(0, "running other rules").Stdout), &report))
	if !report.OK || len(report.Findings) != 8 {
		t.Errorf("the report is %+v", report)
	}
	r.Pipe("energise\n", "aegis", "doctor", "--wiring").Want(1, "stop the gate first")
	if r.Status().State != wire.Running || !r.Line("enable") {
		t.Error("doctor disturbed the gate")
	}
}

func TestEveryFaultIsFoundInOneRun(t *testing.T) {
	broker := rig.NewBroker(t)
	r := rig.NewRobot(t, rig.Options{Broker: broker})
	broker.Kill()
	r.Write("rules.pl", "safe_action(wave\n")
	rig.Must(t, os.Chmod(r.Path("rules.pl"), 0o666))
	r.Set("tpm", fmt.Sprintf("%q", "unix:"+r.Path("no-tpm")))
	r.Set("watchdog", fmt.Sprintf("%q", r.Path("no-watchdog")))
	r.Set("username", `"r1"`)
	r.Set("password_file", `"password"`)
	rig.Must(t, os.Chmod(r.Write("password", "secret"), 0o644))
	r.Set("group", `"no-such-group"`)
	r.Aegis("doctor").Want(1, "rules.pl:1", "aegis rules check", "chmod go-w", "anyone can read", "watchdog driver",
		"groupadd", "module is seated", "check that the broker runs")

	r.Set("ring_capacity", "0")
	r.Aegis("doctor").Want(1, "fail  config", "ring_capacity")
}

func TestBrokerFaultsAreNamed(t *testing.T) {
	acl := filepath.Join(t.TempDir(), "acl")
	rig.Must(t, os.WriteFile(acl, []byte("topic read #\n"), 0o600))
	for settings, want := range map[string]struct {
		status int
		text   string
	}{
		"set_tcp_nodelay false\n": {0, "add `set_tcp_nodelay true`"},
		"acl_file " + acl + "\n":  {1, "read and write aegis/r1/heartbeat"},
	} {
		broker, err := mosquitto.Start(t.TempDir(), mosquitto.Open+settings)
		rig.Must(t, err)
		t.Cleanup(broker.Kill)
		r := rig.NewRobot(t, rig.Options{Broker: broker, DefaultTimeouts: want.status != 0})
		r.Aegis("doctor").Want(want.status, want.text)
	}

	r := rig.NewRobot(t, rig.Options{Broker: rig.NewBroker(t)})
	r.Tap().Retain(wire.KindStop, "maintenance")
	r.Aegis("doctor").Want(1, "mosquitto_pub -r -n -t aegis/r1/stop")
}

func TestWiringWithNobodyThereEnergisesNothing(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{})
	for _, typed := range []string{"", "y\ny\ny\n"} {
		if result := r.Pipe(typed, "aegis", "doctor", "--wiring").Want(1, "not proved"); strings.Contains(result.Stdout, "Energised") {
			t.Errorf("%q energised it", typed)
		}
	}
}

func TestDiskLimits(t *testing.T) {
	const ms, roomy = time.Millisecond, 64 << 20
	for _, c := range []struct {
		worst     time.Duration
		free      uint64
		forgetful bool
		want      status
	}{
		{249 * ms, roomy, false, passed}, {250 * ms, roomy, false, warned}, {999 * ms, roomy, false, warned},
		{1000 * ms, roomy, false, failed}, {ms, roomy - 1, false, warned}, {ms, roomy, true, failed},
	} {
		if got := judgeDisk([]time.Duration{0, 0, c.worst}, c.free, c.forgetful); got.Status != c.want {
			t.Errorf("%+v gave %+v", c, got)
		}
	}
}

// TestShippedBrokerConfig follows docs/broker.md, with that page's own commands.
func TestShippedBrokerConfig(t *testing.T) {
	dir := t.TempDir()
	source := func(path string) string {
		text, err := os.ReadFile(filepath.Join(rig.Root(), path))
		rig.Must(t, err)
		return strings.NewReplacer("/etc/mosquitto/certs", dir, "/etc/mosquitto", dir, "sudo ", "", "DNS:broker.example", "IP:127.0.0.1").Replace(string(text))
	}
	makeCertificate := regexp.MustCompile(`(?s)openssl req .*?[^\\]\n`).FindString(source("docs/broker.md"))
	rig.Run(t, rig.Command(t, "sh", "-c", makeCertificate)).Want(0)
	rig.Must(t, os.WriteFile(dir+"/aegis.acl", []byte(source("boards/mosquitto/aegis.acl")), 0o600))
	rig.Must(t, os.WriteFile(dir+"/aegis.passwords", nil, 0o600))
	for _, login := range []string{"r1", "planner", "operator"} {
		rig.Run(t, rig.Command(t, "mosquitto_passwd", "-b", dir+"/aegis.passwords", login, "secret-"+login)).Want(0)
		rig.Must(t, os.WriteFile(dir+"/"+login, []byte("secret-"+login+"\n"), 0o600))
	}
	// Start opens the listener, on a free loopback port, and runs in dir.
	broker, err := mosquitto.Start(dir, strings.Replace(source("boards/mosquitto/aegis.conf"), "listener 8883\n", "persistence_location "+dir+"/\n", 1))
	rig.Must(t, err)
	t.Cleanup(broker.Kill)

	url := "mqtts://" + broker.Address()
	r := rig.NewRobot(t, rig.Options{Broker: broker, BrokerURL: url})
	r.Set("ca_file", fmt.Sprintf("%q", dir+"/broker.pem"))
	r.Aegis("doctor").Want(1, "not Authorized")
	r.Set("username", `"r1"`)
	r.Set("password_file", fmt.Sprintf("%q", dir+"/r1"))
	r.Aegis("doctor").Want(0, "a round trip")

	r.Enrol("planner", "intent")
	r.Enrol("operator", "reset")
	r.Arm()
	as := func(login, key string, args ...string) rig.Result {
		return r.Aegis(append(args, "--broker", url, "--robot", "r1", "--key", r.Path(key+".key"),
			"--ca-file", dir+"/broker.pem", "--username", login, "--password-file", dir+"/"+login)...)
	}
	as("planner", "planner", "send", "wave", "--timeout", "1m").Want(0)
	as("planner", "planner", "stop").Want(0)
	r.AwaitHalt(wire.CauseStop)
	// Even with the right key, the planner's login cannot reach the reset topic.
	as("planner", "operator", "reset", "--timeout", "2s").Want(1)
	r.AwaitHalt(wire.CauseStop)
	as("operator", "operator", "reset", "--timeout", "1m").Want(0)
	r.AwaitRunning()
	rig.Run(t, rig.Command(t, "mosquitto_pub", "-L", url+"/aegis/all/stop",
		"--cafile", dir+"/broker.pem", "-u", "operator", "-P", "secret-operator", "-q", "1", "-m", "everyone")).Want(0)
	r.AwaitHalt(wire.CauseStop)
}
