package gpio

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
)

const noteFile = "outputs.json"

// A note lists the outputs of an open Circuit. If its process dies, the note is the only way to
// find them, since the config may have been edited meanwhile.
type note struct {
	// Boot voids the note at a reboot, which lowers every line and may follow a rewiring.
	Boot    string `json:"boot"`
	Outputs Wiring `json:"outputs"`
	// SimDir starts from the note's folder, so that a copy of a robot leaves the original alone.
	SimDir string `json:"sim_dir"`
}

func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without it, every note counts
	return strings.TrimSpace(string(id))
}

// writeNote needs neither a sync nor a rename: no output is high until it has returned.
func writeNote(o Options) (err error) {
	n := note{Boot: bootID(), Outputs: o.Wiring.Outputs()}
	if o.SimDir != "" {
		if n.SimDir, err = filepath.Rel(o.NoteDir, o.SimDir); err != nil {
			return err
		}
	}
	path := filepath.Join(o.NoteDir, noteFile)
	_ = os.Remove(path) // there is one only after a power cut
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(json.MarshalWrite(file, n, json.OmitZeroStructFields(true)), file.Close())
}

// LowerLeftovers drives low the outputs of a Circuit that had this NoteDir and was never closed.
// It needs no config, and reports whether there were any.
func LowerLeftovers(noteDir string) (found bool, err error) {
	path := filepath.Join(noteDir, noteFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	var n note
	if whole := json.Unmarshal(text, &n) == nil; !whole || n.Boot != bootID() {
		return false, nil
	}
	if n.SimDir != "" {
		n.SimDir = filepath.Join(noteDir, n.SimDir)
	}
	c, err := open(n.Outputs, n.SimDir)
	if err == nil {
		c.note = path
		err = c.Close()
	}
	if err != nil {
		return true, fmt.Errorf("cannot lower the outputs that an earlier gate held: %w; once they are safe, delete %s", err, path)
	}
	return true, nil
}
