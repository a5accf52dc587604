package tpm

import (
	"bufio"
	"bytes"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/sha3"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const haltedDirVariable = "TPM_TEST_HALTED_DIR"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// runThenHalt uses the keys as a gate does between a reset and a halt, and waits to be searched.
func runThenHalt(t *testing.T, dir string) {
	keys, err := Open(t.Context(), Options{Address: childAddress, Dir: dir})
	check(t, err)
	defer keys.Close()
	check(t, keys.Unseal(t.Context()))
	_, err = keys.SignReceipt(nil)
	check(t, err)
	stdin := bufio.NewScanner(os.Stdin)
	fmt.Println("running")
	stdin.Scan()
	keys.Wipe()
	fmt.Println("halted")
	stdin.Scan()
}

// telltales are byte strings that each give the receipt key away, or a part of it.
func telltales(seed, public []byte) map[string][]byte {
	padded := func(pad byte) []byte {
		out := bytes.Clone(seed)
		for i := range out {
			out[i] ^= pad
		}
		return out
	}
	// FIPS 204, algorithms 2, 6 and 7.
	signed := slices.Concat(sha3.SumSHAKE256(public, 64), []byte{0, byte(len(ReceiptContext))}, []byte(ReceiptContext))
	expanded := sha3.SumSHAKE256(append(bytes.Clone(seed), 8, 7), 128)
	return map[string][]byte{
		"the seed":             seed,
		"its inner HMAC pad":   padded(0x36),
		"its outer HMAC pad":   padded(0x5c),
		"the secrets' seed ρ′": expanded[32:96],
		"the signing seed K":   expanded[96:],
		"μ, which lies beside a signature's secret mask": sha3.SumSHAKE256(signed, 64),
	}
}

// search counts each of the telltales in the writable memory of a process.
func search(t *testing.T, pid int, telltales map[string][]byte) map[string]int {
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	check(t, err)
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	check(t, err)
	defer memory.Close()
	found := map[string]int{}
	for line := range strings.Lines(string(maps)) {
		var from, to int64
		var mode string
		_, err := fmt.Sscanf(line, "%x-%x %s", &from, &to, &mode)
		if err != nil || !strings.HasPrefix(mode, "rw") {
			continue
		}
		region := make([]byte, to-from)
		_, err = memory.ReadAt(region, from)
		check(t, err)
		for name, text := range telltales {
			if n := bytes.Count(region, text); n > 0 {
				found[name] += n
			}
		}
	}
	return found
}

func TestAHaltLeavesNoCopyOfTheKeyInMemory(t *testing.T) {
	if dir := os.Getenv(haltedDirVariable); dir != "" {
		runThenHalt(t, dir)
		return
	}
	dir := t.TempDir()
	keys, err := Provision(t.Context(), Options{Address: childAddress, Dir: dir})
	check(t, err)
	defer keys.Close()
	seed, err := ask(t.Context(), keys.chip, func(l *link) ([]byte, error) { return keys.openSeed(l, "") })
	check(t, err)

	gate := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	// A signal saves the registers, and a collection may move a stack. Both are rare, and not covered.
	gate.Env = append(os.Environ(), haltedDirVariable+"="+dir, "GODEBUG=asyncpreemptoff=1", "GOGC=off")
	stdin, err := gate.StdinPipe()
	check(t, err)
	stdout, err := gate.StdoutPipe()
	check(t, err)
	check(t, gate.Start())
	says := bufio.NewScanner(stdout)
	searchWhen := func(state string) map[string]int {
		if says.Scan(); says.Text() != state {
			t.Fatalf("the gate said %q, want %q", says.Text(), state)
		}
		defer fmt.Fprintln(stdin)
		return search(t, gate.Process.Pid, telltales(seed, keys.ReceiptKey()))
	}
	if found := searchWhen("running"); found["the signing seed K"] == 0 {
		t.Errorf("the search misses the key in use: it found %v", found)
	}
	if found := searchWhen("halted"); len(found) > 0 {
		t.Errorf("still in memory: %v", found)
	}
	check(t, gate.Wait())
}

func TestTheMACKeyIsHKDF(t *testing.T) {
	seed := sha3.SumSHAKE256(nil, 32)
	want, err := hkdf.Expand(sha256.New, seed, "aegis journal mac v1", sha256.Size)
	check(t, err)
	if got := deriveMACKey(seed); !bytes.Equal(got[:], want) {
		t.Errorf("got %x, want %x", got, want)
	}
}
