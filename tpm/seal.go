package tpm

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/google/go-tpm/tpm2"
	"github.com/google/go-tpm/tpm2/transport"
)

const nonceSize = 16

// A sealedSeed is the receipt key's seed, sealed to the TPM and to any PCRs.
type sealedSeed struct {
	object
	PCRs []PCR `json:"pcrs,omitempty"`
}

// encrypted gives the options of a session whose secret only the pinned parent
// can recover, so that the seed never crosses the bus in clear.
func (k *Keys) encrypted(l *link) (tpm2.NamedHandle, tpm2.AuthOption, error) {
	public, err := k.file.Parent.parse()
	if err != nil {
		return tpm2.NamedHandle{}, nil, err
	}
	parent, err := k.loadParent(l)
	return parent, tpm2.Salted(parent.Handle, *public), err
}

// seal wraps seed so that it opens only while the PCRs hold the given values or,
// if there are none, only with password, which may be empty.
func (k *Keys) seal(l *link, seed []byte, pcrs []PCR, password []byte) (sealedSeed, error) {
	sealed := sealedSeed{PCRs: pcrs}
	template := tpm2.TPMTPublic{
		Type:    tpm2.TPMAlgKeyedHash,
		NameAlg: tpm2.TPMAlgSHA256,
		// UserWithAuth would open the seed whatever the policy says.
		ObjectAttributes: tpm2.TPMAObject{FixedTPM: true, FixedParent: true, NoDA: true, UserWithAuth: len(pcrs) == 0},
	}
	if len(pcrs) > 0 {
		policy, err := tpm2.NewPolicyCalculator(tpm2.TPMAlgSHA256)
		if err != nil {
			return sealed, err
		}
		if err := sealed.policy(0).Update(policy); err != nil {
			return sealed, err
		}
		template.AuthPolicy.Buffer = policy.Hash().Digest
	}
	parent, salted, err := k.encrypted(l)
	if err != nil {
		return sealed, err
	}
	sealed.object, err = create(l, tpm2.Create{
		ParentHandle: tpm2.AuthHandle{
			Handle: parent.Handle, Name: parent.Name,
			Auth: tpm2.HMAC(tpm2.TPMAlgSHA256, nonceSize, salted, tpm2.AESEncryption(128, tpm2.EncryptIn)),
		},
		InPublic: tpm2.New2B(template),
		InSensitive: tpm2.TPM2BSensitiveCreate{Sensitive: &tpm2.TPMSSensitiveCreate{
			UserAuth: tpm2.TPM2BAuth{Buffer: password},
			Data:     tpm2.NewTPMUSensitiveCreate(&tpm2.TPM2BSensitiveData{Buffer: seed}),
		}},
	})
	return sealed, err
}

// unseal returns the seed, which the caller must clear.
func (k *Keys) unseal(l *link, sealed sealedSeed, password []byte) ([]byte, error) {
	item, err := k.load(l, sealed.object)
	if err != nil {
		return nil, err
	}
	_, salted, err := k.encrypted(l)
	if err != nil {
		return nil, err
	}
	options := []tpm2.AuthOption{salted, tpm2.AESEncryption(128, tpm2.EncryptOut), tpm2.Auth(password)}
	session := tpm2.HMAC(tpm2.TPMAlgSHA256, nonceSize, options...)
	if len(sealed.PCRs) > 0 {
		session = tpm2.Policy(tpm2.TPMAlgSHA256, nonceSize, func(t transport.TPM, handle tpm2.TPMISHPolicy, _ tpm2.TPM2BNonce) error {
			_, err := sealed.policy(handle).Execute(t)
			if errors.Is(err, tpm2.TPMRCValue) {
				return sealed.explainMismatch(t)
			}
			return err
		}, options...)
	}
	opened := &divertedSession{Session: session}
	_, err = tpm2.Unseal{ItemHandle: tpm2.AuthHandle{Handle: item.Handle, Name: item.Name, Auth: opened}}.Execute(l)
	if err == nil {
		_, err = tpm2.FlushContext{FlushHandle: item}.Execute(l) // sealing again needs the room
	}
	if err == nil {
		return opened.secret, nil
	}
	clear(opened.secret)
	if mismatch, ok := errors.AsType[*BootChangedError](err); ok {
		return nil, mismatch
	}
	return nil, fmt.Errorf("unseal the receipt key: %w", err)
}

// A divertedSession keeps the secret that it decrypts, since go-tpm would leave copies on the heap.
type divertedSession struct {
	tpm2.Session
	secret []byte
}

func (s *divertedSession) Decrypt(parameter []byte) error {
	s.secret = bytes.Clone(parameter)
	return s.Session.Decrypt(s.secret)
}
