package gpio_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"aegis/gpio"
)

func noted(dir string, w gpio.Wiring) gpio.Options {
	return gpio.Options{Wiring: w, SimDir: filepath.Join(dir, "pins"), NoteDir: dir}
}

// crashed returns a folder as a gate leaves it when it is killed while running: a copy of a live
// one, which must itself stay as it is.
func crashed(t *testing.T) (dir string, pins sim) {
	live := noted(t.TempDir(), gpio.Wiring{Enable2: &gpio.Line{Chip: "a", Offset: new(0)}})
	circuit, err := gpio.Open(live)
	must(t, err)
	must(t, circuit.Energize())
	t.Cleanup(func() {
		sim{TB: t, dir: live.SimDir}.want("enable", "1\n")
		must(t, circuit.Close())
	})
	dir = t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(live.NoteDir)))
	return dir, sim{TB: t, dir: filepath.Join(dir, "pins")}
}

func wantLeftovers(t *testing.T, dir string, want bool) {
	t.Helper()
	if found, err := gpio.LowerLeftovers(dir); found != want || err != nil {
		t.Fatalf("LowerLeftovers gave %v and %v, want %v", found, err, want)
	}
}

func TestLeftoversAreLoweredWithoutAConfig(t *testing.T) {
	dir, pins := crashed(t)
	wantLeftovers(t, dir, true)
	pins.want("enable", "0\n")
	pins.want("enable2", "0\n")
	wantLeftovers(t, dir, false)
}

func TestOpenLowersAnOutputThatIsNoLongerWired(t *testing.T) {
	dir, pins := crashed(t)
	circuit, err := gpio.Open(noted(dir, gpio.Wiring{}))
	must(t, err)
	pins.want("enable2", "0\n")
	must(t, circuit.Close())
	wantLeftovers(t, dir, false)
}

func TestOpenRefusesWhileALeftoverMayBeHigh(t *testing.T) {
	dir, pins := crashed(t)
	broken := filepath.Join(pins.dir, "enable2")
	must(t, errors.Join(os.Remove(broken), os.Mkdir(broken, 0o755)))
	if _, err := gpio.Open(noted(dir, gpio.Wiring{})); err == nil || !strings.Contains(err.Error(), "once they are safe") {
		t.Fatalf("Open gave %v", err)
	}
	pins.want("enable", "0\n")
	must(t, os.Remove(broken))
	wantLeftovers(t, dir, true)
}

func TestARunningCircuitKeepsItsNote(t *testing.T) {
	o := noted(t.TempDir(), gpio.Wiring{})
	circuit, err := gpio.Open(o)
	must(t, err)
	defer circuit.Close()
	if _, err := gpio.Open(o); !errors.Is(err, gpio.ErrBusy) {
		t.Fatalf("a second Open gave %v", err)
	}
	if found, err := gpio.LowerLeftovers(o.NoteDir); !found || !errors.Is(err, gpio.ErrBusy) {
		t.Fatalf("LowerLeftovers gave %v and %v", found, err)
	}
}

func TestANoteFromBeforeAPowerCutIsVoid(t *testing.T) {
	for _, text := range []string{"", `{"boot":"an earlier one","sim_dir":"pins"}`} {
		dir, _ := crashed(t)
		must(t, os.WriteFile(filepath.Join(dir, "outputs.json"), []byte(text), 0o644))
		wantLeftovers(t, dir, false)

		circuit, err := gpio.Open(noted(dir, gpio.Wiring{}))
		must(t, err)
		if found, _ := gpio.LowerLeftovers(dir); !found {
			t.Errorf("%q was not replaced", text)
		}
		must(t, circuit.Close())
	}
}
