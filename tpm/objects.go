package tpm

import (
	"bytes"
	"crypto/ecdsa"
	"errors"
	"fmt"

	"github.com/google/go-tpm/tpm2"
)

// Every object and index has NoDA set. Without it, a few power cuts count as
// failed guesses and lock the TPM.
var signingKeyTemplate = tpm2.TPMTPublic{
	Type:    tpm2.TPMAlgECC,
	NameAlg: tpm2.TPMAlgSHA256,
	ObjectAttributes: tpm2.TPMAObject{
		FixedTPM: true, FixedParent: true, SensitiveDataOrigin: true,
		UserWithAuth: true, NoDA: true, SignEncrypt: true,
	},
	Parameters: ECDSAP256(),
}

// ECDSAP256 returns the parameters of a key that signs SHA-256 digests on P-256.
func ECDSAP256() tpm2.TPMUPublicParms {
	return tpm2.NewTPMUPublicParms(tpm2.TPMAlgECC, &tpm2.TPMSECCParms{
		CurveID: tpm2.TPMECCNistP256,
		Scheme: tpm2.TPMTECCScheme{
			Scheme:  tpm2.TPMAlgECDSA,
			Details: tpm2.NewTPMUAsymScheme(tpm2.TPMAlgECDSA, &tpm2.TPMSSigSchemeECDSA{HashAlg: tpm2.TPMAlgSHA256}),
		},
	})
}

// createParent derives the storage key, which is the same each time until the TPM is cleared.
func createParent(l *link) (*tpm2.CreatePrimaryResponse, error) {
	parent, err := tpm2.CreatePrimary{PrimaryHandle: tpm2.TPMRHOwner, InPublic: tpm2.New2B(tpm2.ECCSRKTemplate)}.Execute(l)
	if errors.Is(err, tpm2.TPMRCBadAuth) {
		return nil, fmt.Errorf("its owner hierarchy has a password; remove it with tpm2_changeauth: %w", err)
	}
	return parent, err
}

func (k *Keys) loadParent(l *link) (tpm2.NamedHandle, error) {
	name, err := k.file.Parent.name()
	if err != nil {
		return tpm2.NamedHandle{}, err
	}
	return k.chip.loadCached(l, name, func() (tpm2.TPMHandle, error) {
		parent, err := createParent(l)
		if err != nil {
			return 0, err
		}
		if !bytes.Equal(parent.OutPublic.Bytes(), k.file.Parent) {
			return 0, fmt.Errorf("%w; use the TPM that made them, or make a new identity with aegis init", ErrOtherTPM)
		}
		return parent.ObjectHandle, nil
	})
}

// load leaves o loaded, and nothing else: a TPM has room for only three objects.
func (k *Keys) load(l *link, o object) (tpm2.NamedHandle, error) {
	name, err := o.Public.name()
	if err != nil {
		return tpm2.NamedHandle{}, err
	}
	return k.chip.loadCached(l, name, func() (tpm2.TPMHandle, error) {
		parent, err := k.loadParent(l)
		if err != nil {
			return 0, err
		}
		loaded, err := tpm2.Load{
			ParentHandle: parent,
			InPublic:     tpm2.BytesAs2B[tpm2.TPMTPublic](o.Public),
			InPrivate:    tpm2.TPM2BPrivate{Buffer: o.Private},
		}.Execute(l)
		if err != nil {
			return 0, fmt.Errorf("cannot load a key from %s, which may be damaged: %w", KeyFile, err)
		}
		_, err = tpm2.FlushContext{FlushHandle: parent}.Execute(l)
		return loaded.ObjectHandle, err
	})
}

// loadCached loads an object from its saved context, which is far quicker on a
// real chip than deriving it again. The first time, and after the TPM has
// restarted, it falls back on load.
func (c *chip) loadCached(l *link, name tpm2.TPM2BName, load func() (tpm2.TPMHandle, error)) (tpm2.NamedHandle, error) {
	if saved, ok := c.saved[string(name.Buffer)]; ok {
		if loaded, err := (tpm2.ContextLoad{Context: saved}).Execute(l); err == nil {
			return tpm2.NamedHandle{Handle: loaded.LoadedHandle, Name: name}, nil
		}
	}
	handle, err := load()
	if err != nil {
		return tpm2.NamedHandle{}, err
	}
	saved, err := tpm2.ContextSave{SaveHandle: handle}.Execute(l)
	if err != nil {
		return tpm2.NamedHandle{}, err
	}
	c.saved[string(name.Buffer)] = saved.Context
	return tpm2.NamedHandle{Handle: handle, Name: name}, nil
}

func create(l *link, command tpm2.Create) (object, error) {
	created, err := command.Execute(l)
	if err != nil {
		return object{}, err
	}
	return object{Public: created.OutPublic.Bytes(), Private: created.OutPrivate.Buffer}, nil
}

func (o object) ecdsaKey() (*ecdsa.PublicKey, error) {
	public, err := o.Public.parse()
	if err != nil {
		return nil, err
	}
	key, err := tpm2.Pub(*public)
	if key, ok := key.(*ecdsa.PublicKey); ok {
		return key, nil
	}
	return nil, errors.Join(errors.New("not an ECDSA key"), err)
}
