package attest

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/asn1"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	goattest "github.com/google/go-attestation/attest"
	"github.com/google/go-tpm/tpm2"

	"aegis/tpm"
)

// Fingerprint is the hex SHA-256 of the endorsement key's SPKI DER. It names the chip.
func (d Description) Fingerprint() (string, error) {
	spki, err := spkiOf(d.EndorsementKey)
	if err != nil {
		return "", fmt.Errorf("the endorsement key: %w", err)
	}
	sum := sha256.Sum256(spki)
	return hex.EncodeToString(sum[:]), nil
}

// NewChallenge makes a challenge that only the described TPM can open.
func NewChallenge(d Description) (Challenge, Pending, error) {
	attestation, err := tpm2.Unmarshal[tpm2.TPMTPublic](d.AttestationKey)
	if err != nil {
		return Challenge{}, Pending{}, fmt.Errorf("the attestation key: %w", err)
	}
	if is := attestation.ObjectAttributes; !is.Restricted || !is.SignEncrypt || !is.FixedTPM || !is.FixedParent || !is.SensitiveDataOrigin {
		return Challenge{}, Pending{}, errors.New("the attestation key could sign statements that no TPM made")
	}
	name, err := tpm2.ObjectName(attestation)
	if err != nil {
		return Challenge{}, Pending{}, fmt.Errorf("the attestation key: %w", err)
	}
	p := Pending{TPM: d, Secret: make([]byte, sha256.Size)}
	rand.Read(p.Secret)
	c, err := encrypt(d.EndorsementKey, name.Buffer, p.Secret)
	if err != nil {
		return Challenge{}, Pending{}, fmt.Errorf("the endorsement key: %w", err)
	}
	return c, p, nil
}

func encrypt(endorsementKey, name, secret []byte) (c Challenge, err error) {
	public, err := tpm2.Unmarshal[tpm2.TPMTPublic](endorsementKey)
	if err != nil {
		return c, err
	}
	key, err := tpm2.ImportEncapsulationKey(public)
	if err != nil {
		return c, err
	}
	c.Credential, c.Seed, err = tpm2.CreateCredential(rand.Reader, key, name, secret)
	return c, err
}

// Expected is what the checker knows beforehand.
type Expected struct {
	// ReceiptKey and TPMKey come from the robot's identity.
	ReceiptKey, TPMKey []byte
	// Makers or Fingerprint must vouch for the endorsement key. Without either,
	// a program that imitates a TPM could give a perfect answer.
	Makers      *x509.CertPool
	Fingerprint string
	// PCRs are values that the quote must hold.
	PCRs []tpm.PCR
}

// Check returns nil if the answer is fresh, comes from a TPM that is vouched
// for, and shows that the identity's TPM key was made there and cannot leave.
// The answer's PCRs are then that TPM's.
func (p Pending) Check(a Answer, want Expected) error {
	attestation, err := goattest.ParseAKPublic(p.TPM.AttestationKey)
	if err != nil {
		return fmt.Errorf("the attestation key: %w", err)
	}
	if spki, err := spkiOf(a.TPMKey); err != nil || !bytes.Equal(spki, want.TPMKey) {
		return errors.New("the answer speaks of another TPM key than the identity's")
	}
	fresh := nonce(p.Secret, want.ReceiptKey)
	if statement, err := tpm2.Unmarshal[tpm2.TPMSAttest](a.Certification.Attest); err != nil || !bytes.Equal(statement.ExtraData.Buffer, fresh) {
		return errors.New("the answer is for another challenge, or another receipt key")
	}
	certification := goattest.CertificationParameters{Public: a.TPMKey, CreateAttestation: a.Certification.Attest, CreateSignature: a.Certification.Signature}
	if err := certification.Verify(goattest.VerifyOpts{Public: attestation.Public, Hash: attestation.Hash}); err != nil {
		return fmt.Errorf("the TPM key is not shown to be resident: %w", err)
	}
	if err := checkShape(a.PCRs); err != nil {
		return err
	}
	var quoted []goattest.PCR
	for _, pcr := range a.PCRs {
		quoted = append(quoted, goattest.PCR{Index: pcr.Index, Digest: pcr.Value, DigestAlg: crypto.SHA256})
	}
	if err := attestation.Verify(goattest.Quote{Quote: a.Quote.Attest, Signature: a.Quote.Signature}, quoted, fresh); err != nil {
		return fmt.Errorf("the quote does not hold: %w", err)
	}
	for _, pcr := range want.PCRs {
		if !slices.ContainsFunc(a.PCRs, func(got tpm.PCR) bool { return got.Index == pcr.Index && bytes.Equal(got.Value, pcr.Value) }) {
			return fmt.Errorf("PCR %d does not hold %x: the board booted something else", pcr.Index, pcr.Value)
		}
	}
	return p.TPM.checkVouchedFor(want)
}

// checkShape matters because a quote covers only the values laid end to end:
// bytes could move between neighbours, or a register be listed twice or left out.
func checkShape(pcrs []tpm.PCR) error {
	if len(pcrs) != tpm.PCRCount {
		return fmt.Errorf("the answer has %d PCRs, and must have all %d", len(pcrs), tpm.PCRCount)
	}
	for i, pcr := range pcrs {
		if pcr.Index != i || len(pcr.Value) != sha256.Size {
			return fmt.Errorf("the answer's entry %d is not the SHA-256 value of PCR %d", i, i)
		}
	}
	return nil
}

func (d Description) checkVouchedFor(want Expected) error {
	fingerprint, err := d.Fingerprint()
	switch {
	case err != nil:
		return err
	case want.Fingerprint != "" && want.Fingerprint != fingerprint:
		return fmt.Errorf("the answer comes from another TPM, whose fingerprint is %s", fingerprint)
	case want.Makers != nil:
		return d.checkCertificate(want.Makers)
	case want.Fingerprint == "":
		return errors.New("nothing vouches for the TPM: give its maker's certificates, or its fingerprint")
	}
	return nil
}

func (d Description) checkCertificate(makers *x509.CertPool) error {
	if len(d.Certificate) == 0 {
		return errors.New("the TPM has no endorsement certificate; vouch for it by its fingerprint instead")
	}
	certificate, err := goattest.ParseEKCertificate(d.Certificate)
	if err != nil {
		return fmt.Errorf("the endorsement certificate: %w", err)
	}
	if spki, err := spkiOf(d.EndorsementKey); err != nil || !sameKey(spki, certificate.PublicKey) {
		return errors.New("the endorsement certificate is for another key")
	}
	// Its critical subjectAltName holds the chip's make and model, which x509 does not read.
	certificate.UnhandledCriticalExtensions = slices.DeleteFunc(certificate.UnhandledCriticalExtensions, asn1.ObjectIdentifier{2, 5, 29, 17}.Equal)
	if _, err := certificate.Verify(x509.VerifyOptions{Roots: makers, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}}); err != nil {
		return fmt.Errorf("the endorsement certificate, issued by %q: %w", certificate.Issuer, err)
	}
	return nil
}

func sameKey(spki []byte, key crypto.PublicKey) bool {
	other, err := x509.MarshalPKIXPublicKey(key)
	return err == nil && bytes.Equal(spki, other)
}

func spkiOf(publicArea []byte) ([]byte, error) {
	public, err := tpm2.Unmarshal[tpm2.TPMTPublic](publicArea)
	if err != nil {
		return nil, err
	}
	key, err := tpm2.Pub(*public)
	if err != nil {
		return nil, err
	}
	return x509.MarshalPKIXPublicKey(key)
}
