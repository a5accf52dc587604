package auth

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"

	"aegis/gate/textfile"
)

// NewKeyPair makes an Ed25519 pair, in the PEM that OpenSSL writes.
func NewKeyPair() (privatePEM, publicPEM []byte, err error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		return nil, nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: privateKeyType, Bytes: der}), encodePublic(public), nil
}

const (
	privateKeyType = "PRIVATE KEY"
	publicKeyType  = "PUBLIC KEY"
)

func encodePublic(key ed25519.PublicKey) []byte {
	der, _ := x509.MarshalPKIXPublicKey(key) // an Ed25519 key always encodes
	return pem.EncodeToMemory(&pem.Block{Type: publicKeyType, Bytes: der})
}

// ReadPrivateKey reads a key that `aegis keygen` or `openssl genpkey -algorithm ed25519` wrote.
func ReadPrivateKey(path string) (ed25519.PrivateKey, error) {
	return readKey[ed25519.PrivateKey](path, privateKeyType, x509.ParsePKCS8PrivateKey)
}

// ReadPublicKey reads the public half of such a key.
func ReadPublicKey(path string) (ed25519.PublicKey, error) {
	return readKey[ed25519.PublicKey](path, publicKeyType, x509.ParsePKIXPublicKey)
}

func readKey[Key any](path, blockType string, parse func([]byte) (any, error)) (key Key, err error) {
	text, err := textfile.Read(path, maxKeyFileBytes)
	if err != nil {
		return key, err
	}
	if key, err = parseKey[Key](text, blockType, parse); err != nil {
		return key, &os.PathError{Op: "reading", Path: path, Err: err}
	}
	return key, nil
}

const maxKeyFileBytes = 64 << 10

func parseKey[Key any](text []byte, blockType string, parse func([]byte) (any, error)) (key Key, err error) {
	block, rest := pem.Decode(text)
	switch another, _ := pem.Decode(rest); {
	case block == nil:
		return key, errors.New("it is not a PEM file; `aegis keygen NAME` makes NAME.key and NAME.pub")
	case another != nil:
		return key, errors.New("it holds more than one PEM block; give each key a file")
	case block.Type != blockType:
		return key, fmt.Errorf("it holds a %q, where a %q is needed; a sender signs with NAME.key, and the robot enrols NAME.pub", block.Type, blockType)
	}
	parsed, err := parse(block.Bytes)
	if err != nil {
		return key, err
	}
	key, ok := parsed.(Key)
	if !ok {
		return key, errors.New("it is not an Ed25519 key; `aegis keygen NAME` makes one")
	}
	return key, nil
}
