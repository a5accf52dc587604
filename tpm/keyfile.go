package tpm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cloudflare/circl/sign/mldsa/mldsa87"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-tpm/tpm2"
)

// KeyFile is the name of the sealed keys' file in the state directory.
const KeyFile = "keys.json"

const keyFileVersion = 1

// keyFile is all that an identity keeps on disk. It is useless without its TPM.
type keyFile struct {
	Version int `json:"version"`
	// Parent pins the TPM's storage key, so that a session is never salted to an impostor's.
	Parent     publicArea     `json:"parent"`
	TPMKey     object         `json:"tpm_key"`
	ReceiptKey []byte         `json:"receipt_key"`
	Seed       sealedSeed     `json:"seed"`
	Counter    tpm2.TPMHandle `json:"counter_index"`
	// Spare is the seed sealed under a one-time code, from PrepareUpdate until Bind.
	Spare *sealedSeed `json:"spare,omitempty"`
}

// An object is a key or secret that the TPM has wrapped under the parent.
type object struct {
	Public  publicArea `json:"public"`
	Private []byte     `json:"private"`
}

// A publicArea is a marshalled TPMT_PUBLIC.
type publicArea []byte

func (p publicArea) parse() (*tpm2.TPMTPublic, error) { return tpm2.Unmarshal[tpm2.TPMTPublic](p) }

func (p publicArea) name() (tpm2.TPM2BName, error) {
	public, err := p.parse()
	if err != nil {
		return tpm2.TPM2BName{}, err
	}
	name, err := tpm2.ObjectName(public)
	if err != nil {
		return tpm2.TPM2BName{}, err
	}
	return *name, nil
}

func readKeyFile(dir string) (keyFile, error) {
	path := filepath.Join(dir, KeyFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return keyFile{}, fmt.Errorf("no sealed keys: %w; restore the file, or make a new identity with aegis init", err)
	} else if err != nil {
		return keyFile{}, explainPermission(err)
	}
	var f keyFile
	err = json.Unmarshal(data, &f)
	if f.Version > keyFileVersion {
		return keyFile{}, fmt.Errorf("%s has format version %d, and this release reads up to %d; install a newer Aegis", path, f.Version, keyFileVersion)
	}
	if err == nil {
		err = f.check()
	}
	if err != nil {
		return keyFile{}, fmt.Errorf("%s is damaged (%w); restore it from a backup", path, err)
	}
	return f, nil
}

func (f keyFile) check() error {
	if f.Version != keyFileVersion || len(f.ReceiptKey) != mldsa87.PublicKeySize || f.Counter == 0 {
		return errors.New("a member is missing")
	}
	for _, area := range []publicArea{f.Parent, f.TPMKey.Public, f.Seed.Public} {
		if _, err := area.name(); err != nil {
			return err
		}
	}
	return checkPCRs(f.Seed.indices())
}

// write stores the file whole or not at all. publish is os.Link, which never
// overwrites, or os.Rename.
func (f keyFile) write(dir string, publish func(from, to string) error) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	draft, err := os.CreateTemp(dir, KeyFile+".*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	err = errors.Join(json.MarshalWrite(draft, f, jsontext.WithIndent("  ")), draft.Sync(), draft.Close())
	if err != nil {
		return err
	}
	if err := publish(draft.Name(), filepath.Join(dir, KeyFile)); err != nil {
		return err
	}
	return folder.Sync()
}
