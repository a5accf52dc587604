package receipt

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxIdentityBytes = 64 << 10

// Identity is a robot's public identity, as identity.json holds it.
type Identity struct {
	Robot string `json:"robot"`
	// Fingerprint is the SHA-256 of PublicKey followed by TPMKey, in hex.
	Fingerprint string `json:"fingerprint"`
	// PublicKey is the ML-DSA-87 receipt key.
	PublicKey []byte `json:"public_key"`
	// TPMKey is the ECDSA P-256 key, as SPKI DER.
	TPMKey []byte `json:"tpm_key"`
}

// NewIdentity returns the identity of a robot with these keys.
func NewIdentity(robot string, receiptKey, tpmKey []byte) Identity {
	sum := sha256.Sum256(slices.Concat(receiptKey, tpmKey))
	return Identity{Robot: robot, Fingerprint: hex.EncodeToString(sum[:]), PublicKey: receiptKey, TPMKey: tpmKey}
}

// ReadIdentity reads an identity.json and checks that its keys match its fingerprint.
func ReadIdentity(path string) (Identity, error) {
	f, err := os.Open(path)
	if err != nil {
		return Identity{}, fmt.Errorf("read the robot's identity: %w", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxIdentityBytes))
	if err != nil {
		return Identity{}, fmt.Errorf("read the robot's identity: %w", err)
	}
	var id Identity
	if err = json.Unmarshal(data, &id); err == nil {
		_, err = NewVerifier(id)
	}
	if err != nil {
		return Identity{}, fmt.Errorf("%s is not a robot's identity: %w; use the identity.json that `aegis init` wrote", path, err)
	}
	return id, nil
}

// Marshal returns the content of identity.json.
func (id Identity) Marshal() []byte {
	data, _ := json.Marshal(id, jsontext.WithIndent("  "), anyText) // strings and bytes always encode
	return append(data, '\n')
}

// KeyName is the name that both keys have in a signed note.
func (id Identity) KeyName() string { return "aegis/" + id.Robot }

// Origin is the first line of a checkpoint. A robot's first log is number 0. A log that
// replaces a damaged one has another number, since no log may sign two histories.
func (id Identity) Origin(log uint64) string {
	if log == 0 {
		return id.KeyName()
	}
	return fmt.Sprintf("%s/%d", id.KeyName(), log)
}

// Log is the inverse of Origin. It reports false for an origin that is not this robot's.
func (id Identity) Log(origin string) (log uint64, ok bool) {
	log, _ = strconv.ParseUint(strings.TrimPrefix(origin, id.KeyName()+"/"), 10, 64)
	return log, id.Origin(log) == origin
}
