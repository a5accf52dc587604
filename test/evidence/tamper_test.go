package evidence

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"aegis/journal/receipt"
	"aegis/test/rig"
)

func TestAnExportVerifiesElsewhereUntilItIsEdited(t *testing.T) {
	t.Parallel()
	in := newIncident(t)
	export := in.Aegis("journal", "export", "--evidence").Want(0).Stdout
	path := in.Write("export.jsonl", export)
	examine(in.Robot, path, "verify", "--receipts", in.Write("kept.jsonl", in.events)).Want(0, "15 kept receipts", "whether newer records exist")
	examine(in.Robot, path, "replay").Want(0, "14 intents: 0 verdicts")
	examine(in.Robot, path, "report").Want(0, "The evidence verified")

	lines := slices.Collect(strings.Lines(export))
	for _, edited := range [][]string{
		slices.Concat(lines[:6], []string{strings.Replace(lines[6], `"speed":`, `"speed":-`, 1)}, lines[7:]),
		slices.Concat(lines[:6], lines[7:]),
		slices.Concat(lines[:7], lines[6:]),
		slices.Concat(lines[:6], lines[7:8], lines[6:7], lines[8:]),
		lines[:len(lines)-3],
	} {
		in.Write("export.jsonl", strings.Join(edited, ""))
		examine(in.Robot, path, "verify", "--json").Want(1, `"outcome":"failed"`, `"place":"`)
	}
	examine(in.Robot, path, "report").Want(1, "The evidence did not verify", "drive speed")

	in.Write("export.jsonl", in.Aegis("journal", "export", "--evidence", "--kind", "halt").Want(0).Stdout)
	examine(in.Robot, path, "verify").Want(0, "holds 2 records", "LEFT OUT")
	examine(in.Robot, path, "verify", "--receipts", in.Write("kept.jsonl", strings.SplitAfter(in.events, "\n")[1])).Want(1, "the records of 1 kept receipt")
}

// An operator could hand over an export that stops short of the accident, or leaves it out.
func TestAnExportThatLacksAKeptReceiptIsIncomplete(t *testing.T) {
	t.Parallel()
	in := newIncident(t)
	export := func(name string, flags ...string) string {
		return in.Write(name, in.Aegis(append([]string{"journal", "export", "--evidence"}, flags...)...).Want(0).Stdout)
	}
	early := export("early.jsonl")
	in.Reset()
	in.ask(`{"intent":"wave"}`).Want("signed")
	kept := in.Write("kept.jsonl", in.events)
	for _, path := range []string{early, export("picked.jsonl", "--kind", "intent")} {
		examine(in.Robot, path, "verify", "--receipts", kept).Want(1, "NOT fully verified", "It still holds", "MISSING")
	}
	examine(in.Robot, export("whole.jsonl"), "verify", "--receipts", kept).Want(0, "16 kept receipts")
}

func TestAnExportInAPipeIsReadOnce(t *testing.T) {
	t.Parallel()
	r := rig.NewRobot(t, rig.Options{})
	runOnce(r)
	export := r.Aegis("journal", "export", "--evidence").Want(0).Stdout
	piped := func(command string) rig.Result {
		return elsewhere(t, export, "journal", command, "--journal", "/dev/stdin", "--identity", r.Path("identity.json"))
	}
	piped("verify").Want(0, "Verified")
	piped("list").Want(0, "wave")
	piped("report").Want(1, "save it to a file")
}

func TestAnOlderCopyIsCaughtAndRecovered(t *testing.T) {
	t.Parallel()
	r := rig.NewRobot(t, rig.Options{})
	runOnce(r)
	older := copyOf(t, r.Path("journal"))
	kept := r.Write("kept.jsonl", runOnce(r))
	r.Aegis("journal", "recover").Want(1, "nothing to recover")

	examine(r, r.Dir, "verify").Want(1, "neither a journal nor an archive")
	examine(r, older, "verify").Want(0, "whether newer records exist")
	examine(r, older, "verify", "--receipts", kept).Want(1, "the tail was cut")
	rig.Must(t, os.RemoveAll(r.Path("journal")))
	r.Aegis("journal", "verify").Want(1, "missing", "aegis journal recover")
	rig.Must(t, os.Rename(older, r.Path("journal")))
	r.Aegis("journal", "verify").Want(1, "NOT verified", "aegis journal recover")

	gate := r.Start("--arm")
	r.AwaitHalt("journal")
	r.Aegis("journal", "recover", "--save-to", "saved.jsonl").Want(0, "Restart aegisd")
	gate.Terminate()
	examine(r, r.Path("saved.jsonl"), "list").Want(0, "wave")
	examine(r, r.Path("saved.jsonl"), "verify").Want(0)

	r.Start("--arm")
	r.AwaitHalt("unclean_stop")
	r.Reset()
	r.Aegis("send", "wave").Want(0)
	r.Aegis("journal", "verify").Want(0, "replaced a damaged one")
	r.Aegis("journal", "verify", "--receipts", kept).Want(1, "NOT fully verified", "the other side of a recovery")
	r.Aegis("journal", "report").Want(0, "recovered")
	if first := r.Records()[0]; first.Kind != receipt.KindRecovered {
		t.Errorf("the new log starts with %+v", first)
	}
}

func TestArchiveUnderARunningGate(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), strings.Repeat("too-long-for-a-socket", 6))
	rig.Must(t, os.Mkdir(dir, 0o700))
	r := rig.NewRobot(t, rig.Options{Dir: dir})
	kept, archive := r.Write("kept.jsonl", runOnce(r)), filepath.Join(t.TempDir(), "archive")
	r.Aegis("journal", "archive", archive, "--keep-mb", "100").Want(0, "nothing to move")
	r.Aegis("journal", "archive", archive).Want(0, "has verified")
	r.Arm()
	r.Aegis("send", "wave").Want(0)
	r.Aegis("journal", "archive", archive).Want(0, "has verified")
	r.Aegis("send", "wave").Want(0)

	r.Aegis("journal", "verify").Want(0, "archived")
	examine(r, archive, "verify", "--receipts", kept).Want(0, "1 kept receipt")
	examine(r, archive, "replay").Want(0, "2 intents: 0 verdicts")
	examine(rig.NewRobot(t, rig.Options{Name: "other"}), archive, "verify").Want(1, r.Identity().Fingerprint, "the other robot's identity.json")
	r.Aegis("journal", "archive", r.Path("journal")).Want(1, "the journal's own folder")
	r.Aegis("journal", "replay").Want(0, "1 intent: 0 verdicts")
	r.Write("rules.pl", r.Read("rules.pl")+"safe_action(bow).\n")
	r.Aegis("journal", "replay").Want(1, "undecided", "--archive", "--rules")
	r.Aegis("journal", "replay", "--archive", archive).Want(0, "3 intents: 0 verdicts")
	r.Aegis("journal", "replay", "--rules", "basic").Want(0, "1 intent: 0 verdicts")
}
