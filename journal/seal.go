package journal

import (
	"bytes"
	"crypto/subtle"
	"fmt"

	"aegis/journal/receipt"
)

// A checkpoint that accounts for removed records says so in an extension line.
const (
	markDropped  = "dropped\n"
	markArchived = "archived from %d\n" // the index of the archive's first record
)

func archiveMark(from uint64) string { return fmt.Sprintf(markArchived, from) }

// checkpoint is a tree head that the TPM key signed. The zero value stands for none.
type checkpoint struct {
	size      uint64
	root      hash
	mark      string
	signature []byte
	fromNote  []byte // stands in for the signature of a checkpoint that was read as a note
}

func (c checkpoint) equal(d checkpoint) bool {
	return c.size == d.size && c.root == d.root && c.mark == d.mark && bytes.Equal(c.signature, d.signature)
}

func (c checkpoint) place() string { return fmt.Sprintf("the checkpoint of %d records", c.size) }

func (c checkpoint) append(buf []byte) []byte {
	buf = append(appendNumbers(buf, c.size), c.root[:]...)
	return appendBytes(appendBytes(buf, []byte(c.mark)), c.signature)
}

func (f *fields) checkpoint() checkpoint {
	return checkpoint{size: f.number(), root: f.hash(), mark: string(f.bytes()), signature: f.bytes()}
}

func (c checkpoint) text(origin string) []byte {
	return receipt.Checkpoint{Origin: origin, Size: c.size, Root: c.root, Extension: c.mark}.Text()
}

func (c checkpoint) note(id receipt.Identity, log uint64) ([]byte, error) {
	if c.fromNote != nil {
		return c.fromNote, nil
	}
	return id.TPMNoteKey().Note(c.text(id.Origin(log)), c.signature)
}

// seal is the state of the journal after a commit: all that a restart needs besides the frontier.
type seal struct {
	log      uint64 // which of the robot's logs this is
	commit   uint64 // counts commits
	size     uint64 // counts records
	nextPage uint64 // where in the ring the next frame starts
	lastID   uint64
	counter  uint64 // the TPM counter may have reached this, and no more
	root     hash
	signed   checkpoint // the newest
	trimmed  checkpoint // the records that it covers may be gone
	memo     []byte
	mac      hash
}

func (s *seal) appendContent(buf []byte) []byte {
	buf = append(appendNumbers(buf, s.log, s.commit, s.size, s.nextPage, s.lastID, s.counter), s.root[:]...)
	return appendBytes(s.trimmed.append(s.signed.append(buf)), s.memo)
}

func (s *seal) append(buf []byte) []byte { return append(s.appendContent(buf), s.mac[:]...) }

func (f *fields) seal() seal {
	return seal{
		log: f.number(), commit: f.number(), size: f.number(), nextPage: f.number(), lastID: f.number(), counter: f.number(),
		root: f.hash(), signed: f.checkpoint(), trimmed: f.checkpoint(), memo: f.bytes(), mac: f.hash(),
	}
}

func (s *seal) computeMAC(signer Signer) (hash, error) {
	mac, err := signer.MAC(s.appendContent(append(make([]byte, 0, 512), "aegis commit v1\n"...)))
	if err != nil {
		return hash{}, fmt.Errorf("authenticate a commit: %w", err)
	}
	return mac, nil
}

// authentic reports whether this robot made the seal. Without a signer there is no telling, and it says yes.
func (s *seal) authentic(signer Signer) (bool, error) {
	if signer == nil {
		return true, nil
	}
	mac, err := s.computeMAC(signer)
	return err == nil && subtle.ConstantTimeCompare(mac[:], s.mac[:]) == 1, err
}
