package tpm

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/google/go-tpm/tpm2"
)

// Binding tells which boot the seed is bound to.
type Binding struct {
	// PCRs is empty if the seed opens on any boot.
	PCRs []PCR
	// Changed lists those that hold another value now.
	Changed []int
	// Prepared is set from PrepareUpdate until Bind.
	Prepared bool
}

// Binding compares the seed's PCRs with the TPM's.
func (k *Keys) Binding(ctx context.Context) (Binding, error) {
	return ask(ctx, k.chip, func(l *link) (Binding, error) {
		changed, err := k.file.Seed.changed(l)
		return Binding{PCRs: slices.Clone(k.file.Seed.PCRs), Changed: changed, Prepared: k.file.Spare != nil}, err
	})
}

// PrepareUpdate seals a spare copy of the seed under a new code, with which Bind
// can open it on a boot that nobody can predict yet. The code is stored nowhere,
// so the disk never holds a copy that opens on any boot.
func (k *Keys) PrepareUpdate(ctx context.Context) (code string, err error) {
	code = rand.Text()
	return code, k.reseal(ctx, "", func(l *link, seed []byte, next *keyFile) error {
		if len(next.Seed.PCRs) == 0 {
			return errors.New("the receipt key is bound to no PCR, so an update needs no code")
		}
		spare, err := k.seal(l, seed, nil, []byte(code))
		next.Spare = &spare
		return err
	})
}

// Bind seals the seed to the present values of the given PCRs, and drops any
// spare copy. It needs PrepareUpdate's code only if the boot has changed.
func (k *Keys) Bind(ctx context.Context, indices []int, code string) error {
	if len(indices) == 0 {
		return errors.New("name at least one PCR to bind to")
	}
	return k.reseal(ctx, code, func(l *link, seed []byte, next *keyFile) error {
		pcrs, err := ReadPCRs(l, indices)
		if err != nil {
			return err
		}
		next.Seed, err = k.seal(l, seed, pcrs, nil)
		next.Spare = nil
		return err
	})
}

// reseal opens the seed, lets change edit a copy of the key file, and stores that.
func (k *Keys) reseal(ctx context.Context, code string, change func(l *link, seed []byte, next *keyFile) error) error {
	return k.chip.do(ctx, func(l *link) error {
		seed, err := k.openSeed(l, code)
		if err != nil {
			return err
		}
		defer clear(seed)
		next := k.file
		if err := change(l, seed, &next); err != nil {
			return err
		}
		if err := next.write(k.chip.dir, os.Rename); err != nil {
			return err
		}
		k.file.Seed, k.file.Spare = next.Seed, next.Spare
		return nil
	})
}

func (k *Keys) openSeed(l *link, code string) ([]byte, error) {
	if code == "" {
		return k.unseal(l, k.file.Seed, nil)
	}
	if k.file.Spare == nil {
		return nil, errors.New("no update was prepared; boot the earlier system and run aegis pcrs prepare")
	}
	seed, err := k.unseal(l, *k.file.Spare, []byte(strings.ToUpper(code)))
	if errors.Is(err, tpm2.TPMRCBadAuth) {
		return nil, errors.New("that is not the code which aegis pcrs prepare printed last")
	}
	return seed, err
}
