package doctor

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"aegis/gate"
	"aegis/gate/config"
)

const (
	syncs = 20
	// leastFreeBytes is where a journal is about to fill the disk, which halts the gate.
	leastFreeBytes = 64 << 20
)

func checkDisk(cfg *config.Config) finding {
	var fs unix.Statfs_t
	times, err := timeSyncs(cfg.StateDir)
	if err == nil {
		err = unix.Statfs(cfg.StateDir, &fs)
	}
	if err != nil {
		return fail("disk", err.Error(), "run sudo aegis doctor; if that fails too, the disk is full or read-only")
	}
	forgetful := fs.Type == unix.TMPFS_MAGIC && !cfg.Profile.Simulated
	return judgeDisk(times, fs.Bavail*uint64(fs.Bsize), forgetful)
}

func judgeDisk(times []time.Duration, freeBytes uint64, forgetful bool) finding {
	const check = "disk"
	worst := times[len(times)-1]
	detail := fmt.Sprintf("a sync takes %v, and %v at worst; %d MB are free", round(times[len(times)/2]), round(worst), freeBytes>>20)
	faster := fmt.Sprintf("the gate halts if a sync takes %v; put state_dir on an SSD, eMMC or a better card, and keep other writers off it", gate.RecordDeadline)
	switch {
	case forgetful:
		return fail(check, "state_dir is in memory, so a power cut would lose the keys and the journal", "move state_dir to a disk")
	case worst >= gate.RecordDeadline:
		return fail(check, detail, faster)
	case freeBytes < leastFreeBytes:
		return warn(check, detail, "a full disk halts the gate; free some room, or see aegis journal archive")
	case worst >= gate.RecordDeadline/4:
		return warn(check, detail, faster)
	}
	return pass(check, detail)
}

func timeSyncs(dir string) ([]time.Duration, error) {
	file, err := os.CreateTemp(dir, ".doctor-*")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	page := make([]byte, 4096)
	return timeEach(syncs, func() error {
		_, err := file.Write(page)
		return errors.Join(err, file.Sync())
	})
}
