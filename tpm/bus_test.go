package tpm

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"aegis/tpm/internal/swtpm"
)

// A bus is a character device with swtpm behind it, and a probe on its wires.
type bus struct {
	mu      sync.Mutex
	traffic []byte
	// alter may change a response before it is delivered.
	alter func(command, response []byte) []byte
}

func newBus(t *testing.T) (*bus, *Keys) {
	state := t.TempDir()
	process, err := swtpm.Start(t.Context(), state)
	check(t, err)
	t.Cleanup(process.Kill)
	conn, err := swtpm.Dial(filepath.Join(state, swtpm.Socket))
	check(t, err)
	t.Cleanup(func() { conn.Close() })

	// A pseudo-terminal in raw mode is the one character device that a test can make.
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	check(t, err)
	t.Cleanup(func() { master.Close() })
	check(t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	check(t, err)
	device, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	t.Cleanup(func() { device.Close() })
	raw := unix.Termios{Cflag: unix.CS8 | unix.CREAD}
	raw.Cc[unix.VMIN] = 1
	check(t, unix.IoctlSetTermios(int(device.Fd()), unix.TCSETS, &raw))

	b := new(bus)
	go b.relay(master, &link{stream: conn})
	keys, err := Provision(t.Context(), Options{Address: device.Name(), Dir: t.TempDir()})
	check(t, err)
	t.Cleanup(func() { keys.Close() })
	return b, keys
}

func (b *bus) relay(host io.ReadWriter, chip *link) {
	for {
		command, err := readMessage(host)
		if err != nil {
			return
		}
		response, _ := chip.Send(command)
		b.mu.Lock()
		b.traffic = append(append(b.traffic, command...), response...)
		if b.alter != nil {
			response = b.alter(command, response)
		}
		b.mu.Unlock()
		_, _ = host.Write(response)
	}
}

func (b *bus) on(commandCode string, alter func(response []byte) []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.alter = func(command, response []byte) []byte {
		if string(command[6:headerSize]) == commandCode {
			return alter(response)
		}
		return response
	}
}

const (
	signCode   = "\x00\x00\x01\x5d"
	unsealCode = "\x00\x00\x01\x5e"
)

func TestTheSeedNeverCrossesTheBusInClear(t *testing.T) {
	b, keys := newBus(t)
	if err := keys.Bind(t.Context(), []int{7}, ""); err != nil {
		t.Fatal(err)
	}
	seed, err := ask(t.Context(), keys.chip, func(l *link) ([]byte, error) { return keys.openSeed(l, "") })
	b.mu.Lock()
	defer b.mu.Unlock()
	if err != nil || !bytes.Contains(b.traffic, keys.file.Parent) {
		t.Fatalf("the probe saw nothing: %v", err)
	}
	if bytes.Contains(b.traffic, seed) {
		t.Error("the seed is on the bus")
	}
}

func TestABusyChipIsAskedAgain(t *testing.T) {
	b, keys := newBus(t)
	warnings := []byte{0x22, 0x08, 0x0a} // retry, yielded, testing
	b.on(signCode, func(response []byte) []byte {
		if len(warnings) > 0 {
			response, warnings = []byte{0x80, 1, 0, 0, 0, headerSize, 0, 0, 9, warnings[0]}, warnings[1:]
		}
		return response
	})
	if _, err := keys.SignTPM(t.Context(), nil); err != nil {
		t.Error(err)
	}
}

func TestAFlippedBitOnTheBusIsCaught(t *testing.T) {
	b, keys := newBus(t)
	flip := func(response []byte) []byte { response[30] ^= 1; return response }
	b.on(signCode, flip)
	if _, err := keys.SignTPM(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "wrong signature") {
		t.Errorf("SignTPM: %v", err)
	}
	b.on(unsealCode, flip)
	if err := keys.Unseal(t.Context()); err == nil {
		t.Error("Unseal took a changed seed")
	}
}

func TestAWipeBeatsAnUnsealUnderWay(t *testing.T) {
	b, keys := newBus(t)
	b.on(unsealCode, func(response []byte) []byte { keys.Wipe(); return response })
	if err := keys.Unseal(t.Context()); !errors.Is(err, ErrWiped) {
		t.Errorf("Unseal: %v", err)
	}
	if _, err := keys.SignReceipt(nil); !errors.Is(err, ErrWiped) {
		t.Errorf("SignReceipt: %v", err)
	}
}

func TestTheCacheIsLockedUndumpedAndWiped(t *testing.T) {
	_, keys := newBus(t)
	maps, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		t.Fatal(err)
	}
	mapping := regexp.MustCompile(fmt.Sprintf(`(?ms)^0*%x-.*?^VmFlags:([^\n]*)`, &keys.cache.pages[0])).FindSubmatch(maps)
	if mapping == nil || !bytes.Contains(mapping[1], []byte(" lo ")) || !bytes.Contains(mapping[1], []byte(" dd ")) {
		t.Errorf("the cache's mapping is not both locked (lo) and left out of dumps (dd): %q", mapping)
	}
	if filter, err := os.ReadFile("/proc/self/coredump_filter"); err == nil && string(filter) != "00000000\n" {
		t.Errorf("a core dump would hold the heap: the filter is %s", filter)
	}
	set := func() int { return len(keys.cache.pages) - bytes.Count(keys.cache.pages, []byte{0}) }
	before := set()
	keys.Wipe()
	if after := set(); before < 50_000 || after > len(secrets{}.macKey) {
		t.Errorf("%d bytes were set, and %d still are", before, after)
	}
}
