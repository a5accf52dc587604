package receipt

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"sync"

	"github.com/cloudflare/circl/sign/mldsa/mldsa87"
	"github.com/transparency-dev/formats/log"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
	"golang.org/x/mod/sumdb/note"
)

// Verifier checks one robot's evidence. It is safe for concurrent use.
type Verifier struct {
	identity Identity
	keys     note.Verifiers

	mu sync.Mutex
	// opened spares the signature check for the other receipts of a batch. Its keys are signed notes.
	opened map[string]Checkpoint
}

// Larger notes are not remembered, since anyone can pad one with unknown signatures.
const (
	rememberedNotes     = 256
	rememberedNoteBytes = 8 << 10
)

// Receipt is a proof that holds.
type Receipt struct {
	*Record
	Leaf       []byte
	Index      uint64
	Checkpoint Checkpoint
}

// NewVerifier returns a verifier that trusts the two keys of id.
func NewVerifier(id Identity) (*Verifier, error) {
	if _, err := id.TPMNoteKey().Note([]byte("\n"), nil); err != nil || id.Robot == "" {
		return nil, fmt.Errorf("robot %q is not a name without spaces or plus signs", id.Robot)
	}
	receiptKey := new(mldsa87.PublicKey)
	if err := receiptKey.UnmarshalBinary(id.PublicKey); err != nil {
		return nil, errors.New("public_key is not an ML-DSA-87 key")
	}
	parsed, _ := x509.ParsePKIXPublicKey(id.TPMKey)
	tpmKey, ok := parsed.(*ecdsa.PublicKey)
	if !ok || tpmKey.Curve != elliptic.P256() {
		return nil, errors.New("tpm_key is not an ECDSA P-256 key")
	}
	if id.Fingerprint != NewIdentity(id.Robot, id.PublicKey, id.TPMKey).Fingerprint {
		return nil, errors.New("the fingerprint is not that of the keys")
	}
	return &Verifier{identity: id, opened: map[string]Checkpoint{}, keys: note.VerifierList(
		noteVerifier{id.ReceiptNoteKey(), func(text, signature []byte) bool {
			return mldsa87.Verify(receiptKey, text, []byte(SignatureContext), signature)
		}},
		noteVerifier{id.TPMNoteKey(), func(text, signature []byte) bool {
			digest := sha256.Sum256(text)
			return ecdsa.VerifyASN1(tpmKey, digest[:], signature)
		}},
	)}, nil
}

type noteVerifier struct {
	key    NoteKey
	verify func(text, signature []byte) bool
}

func (n noteVerifier) Name() string                       { return n.key.Name }
func (n noteVerifier) KeyHash() uint32                    { return n.key.ID }
func (n noteVerifier) Verify(text, signature []byte) bool { return n.verify(text, signature) }

// Checkpoint checks a signed note, by either key, and returns its tree head.
func (v *Verifier) Checkpoint(signed []byte) (Checkpoint, error) {
	v.mu.Lock()
	c, known := v.opened[string(signed)]
	v.mu.Unlock()
	if known {
		return c, nil
	}
	c, err := v.open(signed)
	if err == nil && len(signed) <= rememberedNoteBytes {
		v.mu.Lock()
		defer v.mu.Unlock()
		if len(v.opened) == rememberedNotes {
			clear(v.opened)
		}
		v.opened[string(signed)] = c
	}
	return c, err
}

func (v *Verifier) open(signed []byte) (Checkpoint, error) {
	opened, err := note.Open(signed, v.keys)
	if err != nil {
		return Checkpoint{}, fmt.Errorf("the checkpoint is not signed by robot %q with this identity: %w", v.identity.Robot, err)
	}
	for _, signature := range opened.Sigs {
		if _, err := base64.StdEncoding.Strict().DecodeString(signature.Base64); err != nil {
			return Checkpoint{}, errors.New("the checkpoint's signature is not canonical base64")
		}
	}
	var head log.Checkpoint
	extension, err := head.Unmarshal([]byte(opened.Text))
	if err != nil || len(head.Hash) != sha256.Size {
		return Checkpoint{}, errors.New("the signed note is not a checkpoint")
	}
	if _, ok := v.identity.Log(head.Origin); !ok {
		return Checkpoint{}, fmt.Errorf("the checkpoint is of the log %q, not of robot %q", head.Origin, v.identity.Robot)
	}
	return Checkpoint{Origin: head.Origin, Size: head.Size, Root: [sha256.Size]byte(head.Hash), Extension: string(extension)}, nil
}

// Proof checks the text of a proof, for a record of any kind.
func (v *Verifier) Proof(text string) (*Receipt, error) {
	p, err := parseProof(text)
	if err != nil {
		return nil, err
	}
	c, err := v.Checkpoint(p.Note)
	if err != nil {
		return nil, err
	}
	hasher := rfc6962.DefaultHasher
	if proof.VerifyInclusion(hasher, p.Index, c.Size, hasher.HashLeaf(p.Leaf), p.Path, c.Root[:]) != nil {
		return nil, errors.New("the record in the proof is not in the signed tree")
	}
	record, err := ParseRecord(p.Leaf)
	if err != nil {
		return nil, err
	}
	return &Receipt{Record: record, Leaf: p.Leaf, Index: p.Index, Checkpoint: c}, nil
}
