package system

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"aegis/gate/wire"
	"aegis/test/rig"
)

func TestTheInstalledDemoRunsOutsideTheCheckout(t *testing.T) {
	prefix := t.TempDir()
	if output, err := rig.Command(t, "make", "-C", rig.Root(), "install", "PREFIX="+prefix).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	demo := rig.Command(t, filepath.Join(prefix, "bin", "aegis"), "demo")
	scratch := t.TempDir()
	demo.Dir, demo.Env = scratch, append(demo.Env, "TMPDIR="+scratch)
	rig.Run(t, demo).Want(0, "Verified 1 receipt", "halted (denied)", "enable line: 0", "Verified: the journal")
	left, _ := os.ReadDir(scratch)
	wantEqual(t, "files left behind", len(left), 0)
}

func TestInitNeverOverwritesAndLeavesNothingAfterAFailure(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{})
	identity := r.Read("identity.json")
	initIn := func(dir string, more ...string) rig.Result {
		return r.Aegis(append([]string{"init", "--robot", "r2", "--board", "sim", "--rules", "basic", "--tpm", "swtpm", "--dir", dir}, more...)...)
	}
	initIn(".").Want(1, "never overwrites")
	wantEqual(t, "the identity", r.Read("identity.json"), identity)

	initIn("new", "--tpm", "unix:nothing.sock").Want(1, "TPM")
	initIn("new", "--rules", r.Write("cut.pl", "safe_action(wave) :- !.\n")).Want(1, "cut.pl:1")
	initIn("new", "--robot", "a/b").Want(2, "not a name")
	initIn("new", "--robot", "all").Want(2, "every robot")
	initIn("new", "--board", "rpi9").Want(2, "rpi4")
	initIn("new", "--broker", "localhost").Want(2, "mqtt://HOST")
	initIn("new").Want(0)
}

func TestARobotWorksFromADeepFolderWithSpaces(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("a long näme ", 12))
	rig.Must(t, os.Mkdir(dir, 0o700))
	r := rig.NewRobot(t, rig.Options{Dir: dir})
	r.Arm()
	r.Aegis("send", "wave").Want(0)
	r.Aegis("journal", "verify").Want(0)
	for _, socket := range []string{"control.sock", "journal.sock", "actuator.sock", "sensors.sock"} {
		info, err := os.Stat(r.Path(socket))
		rig.Must(t, err)
		wantEqual(t, socket, info.Mode().Perm(), 0o600)
	}
}

func TestKeysAndRights(t *testing.T) {
	n := newNetworked(t, rig.Options{})
	n.Aegis("keygen", "planner").Want(1, "never overwrites")
	n.Aegis("enrol", "planner.pub", "--may", "intent").Want(1, "already enrolled")
	n.Aegis("enrol", "planner.pub", "--may", "intent,reset").Want(2, "no other right")
	n.Aegis("enrol", "planner.pub", "--may", "everything").Want(2, "not a right")
	n.Aegis("enrol", n.Write("secret.pub", n.Read("planner.key")), "--may", "reset").Want(1, "PRIVATE KEY")
	n.Aegis("enrol", n.Write("alias.pub", n.Read("planner.pub")), "--may", "reset").Want(1, "same key")
	n.Aegis("revoke", "nobody").Want(1, "not enrolled")

	n.Arm()
	rig.Run(t, rig.Command(t, "openssl", "genpkey", "-algorithm", "ed25519", "-out", n.Path("ossl.key"))).Want(0)
	rig.Run(t, rig.Command(t, "openssl", "pkey", "-in", n.Path("ossl.key"), "-pubout", "-out", n.Path("ossl.pub"))).Want(0)
	wantEqual(t, "OpenSSL's form of our key", rig.Run(t, rig.Command(t, "openssl", "pkey", "-in", n.Path("planner.key"), "-pubout")).Stdout, n.Read("planner.pub"))
	send := []string{"send", "wave", "--broker", n.Broker.URL(), "--robot", n.Name, "--key", "ossl.key"}
	n.Aegis(send...).Want(1, "unauthorized")
	n.Aegis("enrol", "ossl.pub", "--may", "intent").Want(0)
	n.Aegis(send...).Want(0)
	n.Aegis(send...).Want(0)
}

func TestExitStatuses(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{Rules: cart})
	r.Aegis("status").Want(1, "offline")
	r.Aegis("status", "--wait", "--timeout", "2s").Want(1, "offline")
	r.Aegis("send", "wave").Want(1, "not running")
	r.Aegis("stop", "--timeout", "300ms").Want(1, "hardwired e-stop")
	r.Aegis("reset").Want(0)
	for _, wrong := range [][]string{{}, {"fly"}, {"journal", "fly"}, {"send"}, {"send", "drive", "fast"}, {"status", "--fast"}, {"status", "--robot", "r1"}, {"init"}} {
		r.Aegis(wrong...).Want(2, "--help")
	}
	rig.Run(t, r.Command("aegisd", "--fast")).Want(2)
	r.Aegis("--version").Want(0, "aegis ")
	r.Aegis("completion", "bash").Want(0, "complete")

	r.Arm()
	r.Aegis("check", "drive", "speed=-1.5").Want(0, "allowed")
	r.Aegis("check", "drive", "speed=2").Want(3, "not allowed")
	r.Aegis("send", "drive", "speed=2", "--json").Want(3, `"cause":"denied"`)
	r.Aegis("status", "--json").Want(0, `"state":"halted"`, `"reset_blockers":[]`)
	r.Aegis("status", "--wait", "--timeout", "2s").Want(3, "halted (denied)")
	r.Aegis("stop").Want(0)
}

func TestTheShellCompletesWhatThisRobotKnows(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{Rules: "rover"})
	r.Enrol("planner", "intent")
	offered := func(words ...string) string {
		return r.Aegis(slices.Concat([]string{"__completeNoDesc"}, words, []string{""})...).Want(0).Stdout
	}
	wantEqual(t, "actions", strings.Contains(offered("send"), "\nmove_to\n"), true)
	wantEqual(t, "arguments", offered("check", "move_to", "y=2"), "x=\nspeed=\n:6\n")
	wantEqual(t, "sensors", strings.Contains(offered("reading"), "\nperson_distance=\n"), true)
	wantEqual(t, "senders", offered("revoke"), "planner\n:4\n")
}

func TestStopKeepsTryingUntilItSeesTheHalt(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{})
	stop := r.Command("aegis", "stop")
	said := r.Watch(stop)
	rig.Must(t, stop.Start())
	said("still trying")
	r.Launch("--arm")
	rig.Must(t, stop.Wait())
	r.AwaitHalt(wire.CauseStop)
	wantEqual(t, "records", kinds(r.Records()), "init start")
}

func TestAStopByAnotherUserFailsAtOnce(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{})
	r.Arm()
	rig.Must(t, os.Chmod(r.Path("control.sock"), 0))
	stop := r.Command("aegis", "stop")
	if os.Geteuid() == 0 { // who is bound by a file's mode only in a user namespace with no mappings
		stop.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
	}
	rig.Run(t, stop).Want(1, "hardwired e-stop", "as root")
}

func TestAStopLeftForAGateThatIsDownCancelsArmUntilAReset(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{})
	leaveStop := func() { r.Aegis("stop", "hands inside", "--timeout", "2s").Want(1, "next start will be halted") }
	leaveStop()
	for range 2 {
		r.Pipe(wave, "aegisd", "--arm", "--stdio").Want(0, `"state":"halted"`, "hands inside")
	}
	leaveStop()
	r.Aegis("reset").Want(0)
	r.Pipe(wave, "aegisd", "--arm", "--stdio").Want(0, `"signed"`)
}

func TestAMistakeInTheConfigNeitherLeavesTheLineHighNorBlocksAStop(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{})
	gate := r.Arm()
	r.Write("aegis.toml", strings.Replace(r.Read("aegis.toml"), "# ring_capacity", "ring_capacty", 1))
	r.Aegis("stop").Want(0)
	r.Reset()
	gate.Kill()
	r.Pipe("", "aegisd", "--arm").Want(1, "aegis.toml:22:", "write ring_capacity under [gate]")
	wantEqual(t, "enable", r.Line("enable"), false)

	r.Write("pins/enable", "1\n")
	r.Set("feedback_ms", "-1")
	rig.Run(t, r.Command("aegisd", "--lines-low")).Want(0)
	wantEqual(t, "enable", r.Line("enable"), false)
}

func TestTheLinesAreLoweredAfterACrashThoughTheConfigIsGone(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{})
	r.Arm().Kill()
	rig.Must(t, os.Remove(r.Config))
	wantEqual(t, "enable", r.Line("enable"), true)
	rig.Run(t, r.Command("aegisd", "--lines-low")).Want(0)
	wantEqual(t, "enable", r.Line("enable"), false)
}

func TestRoverDemoSlowsIsRefusedAndStops(t *testing.T) {
	rig.Run(t, rig.Command(t, rig.Binary(t, "aegis"), "demo", "rover")).Want(0,
		"The planner slows down", "at 0.25 m/s: allowed", "halted (denied), enable line 0", "must_stop(planner_silent)")
}
