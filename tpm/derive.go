package tpm

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"

	"github.com/cloudflare/circl/sign/mldsa/mldsa87"
)

const macInfo = "aegis journal mac v1"

// deriveReceiptKey returns a private key that the caller must erase.
func deriveReceiptKey(seed []byte) (public []byte, private *mldsa87.PrivateKey) {
	var key *mldsa87.PublicKey
	onCleanStack(func() { key, private = mldsa87.NewKeyFromSeed((*[mldsa87.SeedSize]byte)(seed)) })
	return key.Bytes(), private
}

// deriveMACKey is one block of HKDF-Expand with SHA-256. It is written out because crypto/hmac
// leaves its key, here the seed, on the heap.
func deriveMACKey(seed []byte) (key [sha256.Size]byte) {
	hash := func(pad byte, message []byte) [sha256.Size]byte {
		input := append(bytes.Repeat([]byte{pad}, sha256.BlockSize), message...)
		defer clear(input)
		subtle.XORBytes(input, input, seed)
		return sha256.Sum256(input)
	}
	onCleanStack(func() {
		inner := hash(0x36, []byte(macInfo+"\x01"))
		key = hash(0x5c, inner[:])
	})
	return key
}

// onCleanStack runs f, and zeroes the stack that it used. Zeroing it first as well grows the
// stack in advance: to grow it during f, Go would abandon a copy.
//
//go:noinline
func onCleanStack(f func()) {
	zeroStack()
	f()
	zeroStack()
}

// The deepest user of the stack is signing, at about 85 KiB.
type stackArea [96 << 10]byte

//go:noinline
func zeroStack() {
	var area stackArea
	keep(&area)
}

//go:noinline
func keep(*stackArea) {}

// erase is not inlined, so that the compiler cannot drop it as a dead store.
//
//go:noinline
func erase(key *mldsa87.PrivateKey) { *key = mldsa87.PrivateKey{} }
