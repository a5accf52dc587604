package system

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"aegis/gate/wire"
	"aegis/journal/receipt"
	"aegis/test/rig"
	"aegis/tpm/tpmtest"
)

func TestAFailedCommitHaltsAndIsWrittenWhenTheDiskIsBack(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{})
	gate := r.Arm("--stdio")
	gate.Next()
	var ordinary unix.Rlimit
	// Only a file's first bytes can now be written, which is enough for the sim board's lines.
	rig.Must(t, unix.Prlimit(gate.Process.Pid, unix.RLIMIT_FSIZE, nil, &ordinary))
	rig.Must(t, unix.Prlimit(gate.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 16, Max: ordinary.Max}, nil))
	withheld := gate.Ask(wave).Want("halt journal").Withheld
	r.Aegis("reset").Want(1, "reset_refused")

	rig.Must(t, unix.Prlimit(gate.Process.Pid, unix.RLIMIT_FSIZE, &ordinary, nil))
	r.Reset()
	wantEqual(t, "the kept intent", r.Records(receipt.KindIntent)[0].MsgID, withheld)
	wantEqual(t, "what the halt withheld", r.Records(receipt.KindHalt)[0].Withheld.First, withheld)
	r.Aegis("journal", "verify").Want(0)
}

func TestADeadOrFrozenTPMHaltsAndALiveOneLetsTheGateRunAgain(t *testing.T) {
	tpm := tpmtest.Start(t)
	r := rig.NewRobot(t, rig.Options{TPM: tpm.Address})
	r.Arm()
	for _, c := range []struct{ fail, mend func() }{{tpm.Kill, tpm.Restart}, {tpm.Freeze, tpm.Thaw}} {
		c.fail()
		r.Aegis("send", "wave").Want(0) // whose checkpoint the TPM then fails to sign
		r.AwaitHalt(wire.CauseTPM)
		r.Aegis("reset").Want(1, "reset_refused")
		c.mend()
		rig.Await(t, "a reset", func() bool { return r.Aegis("reset").Status == 0 })
	}
	r.Aegis("send", "wave").Want(0)
	r.Aegis("journal", "verify").Want(0)
}

func TestWithoutItsTPMTheGateDoesNotStart(t *testing.T) {
	tpm := tpmtest.Start(t)
	r := rig.NewRobot(t, rig.Options{TPM: tpm.Address})
	r.Arm().Kill()
	tpm.Kill()
	wantEqual(t, "stdout", r.Pipe(wave, "aegisd", "--arm", "--stdio").Want(1, "TPM").Stdout, "")
	wantEqual(t, "enable", r.Line("enable"), false)
}

func TestASecondGateLeavesTheFirstAlone(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{})
	r.Arm()
	r.Pipe("", "aegisd", "--arm", "--stdio").Want(1, "in use")
	wantEqual(t, "enable", r.Line("enable"), true)
	r.Aegis("send", "wave").Want(0)
}

func TestAPlannerThatStopsReadingDoesNotLeaveTheLineHigh(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{})
	cmd := r.Command("aegisd", "--arm", "--stdio")
	pipeline := rig.Command(t, "sh", "-c", `yes '`+wave+`' | "$0" --arm --stdio | head -n 3`, cmd.Path)
	pipeline.Env = cmd.Env
	wantEqual(t, "receipts", strings.Count(rig.Run(t, pipeline).Want(0).Stdout, `"signed"`), 2)
	wantEqual(t, "enable", r.Line("enable"), false)
}

func TestAPlannerThatWritesWithoutReadingIsHalted(t *testing.T) {
	r := rig.NewRobot(t, rig.Options{})
	planner := r.Arm("--stdio")
	planner.Say("%s", strings.Repeat(wave+"\n", 100)+`{"stop":"now"}`) // whose receipts fill the pipe
	rig.WantIn(t, r.AwaitHalt(wire.CauseStop).Reason, "not reading its answers")
	released := r.Status().LastReleased
	for range 102 {
		planner.Next()
	}
	wantEqual(t, "the last command", r.Status().LastReleased, released)
}
