package tpm

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"sync"
	"unsafe"

	"github.com/cloudflare/circl/sign/mldsa/mldsa87"
	"golang.org/x/sys/unix"
)

// ReceiptContext is the ML-DSA context string of every receipt-key signature.
const ReceiptContext = "aegis checkpoint v1"

// secrets holds no pointers, so it can live outside the Go heap.
type secrets struct {
	receiptKey mldsa87.PrivateKey
	macKey     [sha256.Size]byte
}

// A cache keeps the unsealed keys in pages of their own, which are left out of
// core dumps and, where the system allows, never swapped.
type cache struct {
	mu              sync.RWMutex
	pages           []byte
	secrets         *secrets // nil once closed
	canSign, canMAC bool
	wipes           uint64
}

func newCache() (*cache, error) {
	pages, err := unix.Mmap(-1, 0, int(unsafe.Sizeof(secrets{})), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, fmt.Errorf("map the key cache: %w", err)
	}
	if err := unix.Madvise(pages, unix.MADV_DONTDUMP); err != nil {
		return nil, errors.Join(fmt.Errorf("keep the key cache out of core dumps: %w", err), unix.Munmap(pages))
	}
	_ = unix.Mlock(pages) // RLIMIT_MEMLOCK may forbid it
	// Unsealing and signing may leave traces elsewhere, so keep those out of dumps too.
	_ = os.WriteFile("/proc/self/coredump_filter", []byte("0"), 0) // absent if the kernel never dumps
	return &cache{pages: pages, secrets: (*secrets)(unsafe.Pointer(&pages[0]))}, nil
}

func (c *cache) wipeCount() uint64 {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.wipes
}

// fill installs the keys of seed, unless ctx has ended or the cache was wiped
// since wipeCount returned wipes.
func (c *cache) fill(ctx context.Context, seed, wantPublic []byte, wipes uint64) error {
	if len(seed) != mldsa87.SeedSize {
		return fmt.Errorf("the sealed seed in %s has %d bytes", KeyFile, len(seed))
	}
	public, private := deriveReceiptKey(seed)
	defer erase(private)
	if !bytes.Equal(public, wantPublic) {
		return fmt.Errorf("the sealed seed does not give the receipt key in %s; restore that file from a backup", KeyFile)
	}
	macKey := deriveMACKey(seed)
	defer clear(macKey[:])

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.secrets == nil {
		return ErrClosed
	}
	c.secrets.macKey, c.canMAC = macKey, true
	if c.wipes != wipes {
		return ErrWiped
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	c.secrets.receiptKey, c.canSign = *private, true
	return nil
}

func (c *cache) wipe() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wipes++
	if c.canSign {
		erase(&c.secrets.receiptKey)
		c.canSign = false
	}
}

func (c *cache) sign(text []byte) (signature []byte, err error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	// A zeroed key would sign without complaint.
	if !c.canSign {
		return nil, ErrWiped
	}
	signature = make([]byte, mldsa87.SignatureSize)
	onCleanStack(func() { err = mldsa87.SignTo(&c.secrets.receiptKey, text, []byte(ReceiptContext), true, signature) })
	return signature, err
}

func (c *cache) mac(data []byte) (sum [sha256.Size]byte, err error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if !c.canMAC {
		return sum, ErrWiped
	}
	h := hmac.New(sha256.New, c.secrets.macKey[:])
	h.Write(data)
	h.Sum(sum[:0])
	return sum, nil
}

func (c *cache) close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.secrets == nil {
		return nil
	}
	clear(c.pages)
	c.secrets, c.canSign, c.canMAC = nil, false, false
	return unix.Munmap(c.pages)
}
