package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func write(t *testing.T, path, text string) string {
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestASlipOnAnyOtherLineHidesNeitherTheSocketsNorTheOutputs(t *testing.T) {
	dir := t.TempDir()
	path, socket := filepath.Join(dir, "aegis.toml"), write(t, filepath.Join(dir, "control.sock"), "")
	text := strings.Replace(rendered(t, "rpi4"), DefaultRunDir, ".", 1)
	whole, err := LoadLines(write(t, path, text))
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.SplitAfter(text, "\n")
	for i := range lines {
		for _, slip := range []string{":wq\n", "tpm = \"open\n", "[gate\n", "robot = 5\n", "colour = 1\n", "x = “y”\n"} {
			write(t, path, strings.Join(lines[:i], "")+slip+strings.Join(lines[i:], ""))
			if c, err := LoadPaths(path); err != nil || c.ControlSocket() != socket {
				t.Fatalf("%q before line %d hides the sockets: %v", slip, i+1, err)
			}
			if c, err := LoadLines(path); err != nil || !reflect.DeepEqual(c.Lines, whole.Lines) {
				t.Fatalf("%q before line %d hides the outputs: %v", slip, i+1, err)
			}
		}
	}
}

func TestASlipInRunDirNeverLeadsToTheInstalledGate(t *testing.T) {
	for _, slip := range []string{`run_dir = .`, `rundir = "."`} {
		for path, want := range map[string]bool{DefaultPath: true, "/home/me/aegis.toml": false} {
			text := withoutUnreadableLines([]byte(minimal + slip))
			if c, _ := Parse(path, text); knowsItsRunDir(c, keyLines(text)) != want {
				t.Errorf("with %s in %s, trusting %s should be %v", slip, path, c.RunDir, want)
			}
		}
	}
}
