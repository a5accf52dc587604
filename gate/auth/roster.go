package auth

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"aegis/gate/textfile"
	"aegis/gate/wire"
)

// The rights that a key can have. RightReading is followed by a sensor's name.
const (
	RightIntent  = "intent"
	RightReset   = "reset"
	RightReading = "reading:"
)

// The senders that records name for messages that carry no key.
const (
	SenderStdio    = "stdio"
	SenderControl  = "control"
	SenderUnsigned = "unsigned"
)

// Sender is an enrolled key.
type Sender struct {
	Name   string
	Key    ed25519.PublicKey
	Rights []string
}

var rightPattern = regexp.MustCompile(`^(intent|reset|reading:[a-z][A-Za-z0-9_]*)$`)

// Validate refuses a name or a set of rights that cannot be enrolled.
func (s *Sender) Validate() error {
	if err := wire.CheckName(s.Name); err != nil {
		return err
	}
	if slices.Contains([]string{SenderStdio, SenderControl, SenderUnsigned}, s.Name) {
		return fmt.Errorf("records use %q for messages without a key; choose another name", s.Name)
	}
	if len(s.Rights) == 0 {
		return errors.New("a key needs a right: intent, reset or reading:SENSOR")
	}
	for _, right := range s.Rights {
		if !rightPattern.MatchString(right) {
			return fmt.Errorf("%q is not a right; the rights are intent, reset and reading:SENSOR", right)
		}
		if s.may(RightIntent) && right != RightIntent {
			return fmt.Errorf("a key with intent can have no other right, or the planner could vouch for itself; make another key for %s", right)
		}
	}
	return nil
}

func (s *Sender) may(right string) bool { return slices.Contains(s.Rights, right) }

// Roster is the folder of enrolled keys: one NAME.pub each, with its rights on the first line.
type Roster string

const (
	rightsPrefix = "may:"
	keySuffix    = ".pub"
)

func (r Roster) path(name string) string { return filepath.Join(string(r), name+keySuffix) }

// Enrol adds a sender. A running gate hears it from its next message on.
func (r Roster) Enrol(sender Sender) error {
	if err := sender.Validate(); err != nil {
		return err
	}
	if err := r.refuseSharedKey(&sender); err != nil {
		return err
	}
	if err := os.MkdirAll(string(r), 0o755); err != nil {
		return err
	}
	text := fmt.Appendf(nil, "%s %s\n%s", rightsPrefix, strings.Join(sender.Rights, ","), encodePublic(sender.Key))
	err := textfile.Create(r.path(sender.Name), text, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s is already enrolled; to change its key or rights, first run `aegis revoke %[1]s`", sender.Name)
	}
	return err
}

// Revoke removes a sender. A running gate refuses its next message.
func (r Roster) Revoke(name string) error {
	if err := wire.CheckName(name); err != nil {
		return err
	}
	err := textfile.Remove(r.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		names, _ := r.Names() // only a hint
		return fmt.Errorf("%s is not enrolled; those in %s are %q", name, r, names)
	}
	return err
}

// lookup reads one sender, and holds a file that was put there by hand to the same rules as Enrol.
func (r Roster) lookup(name string) (*Sender, error) {
	sender, err := r.read(name)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(sender.Validate(), r.refuseSharedKey(sender)); err != nil {
		return nil, err
	}
	return sender, nil
}

func (r Roster) read(name string) (*Sender, error) {
	text, err := textfile.Read(r.path(name), maxKeyFileBytes)
	if err != nil {
		return nil, err
	}
	firstLine, _, _ := bytes.Cut(text, []byte("\n"))
	rights, found := strings.CutPrefix(string(firstLine), rightsPrefix)
	if !found {
		return nil, errors.New("its file lists no rights; enrol it with `aegis enrol`")
	}
	key, err := parseKey[ed25519.PublicKey](text, publicKeyType, x509.ParsePKIXPublicKey)
	return &Sender{Name: name, Key: key, Rights: strings.Fields(strings.ReplaceAll(rights, ",", " "))}, err
}

// Names lists the enrolled senders.
func (r Roster) Names() (names []string, err error) {
	entries, err := os.ReadDir(string(r))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if name, isKey := strings.CutSuffix(entry.Name(), keySuffix); isKey {
			names = append(names, name)
		}
	}
	return names, err
}

// refuseSharedKey keeps a planner from gaining other rights under a second name.
func (r Roster) refuseSharedKey(sender *Sender) error {
	names, err := r.Names()
	if err != nil {
		return err
	}
	for _, name := range names {
		// A file that cannot be read gives no rights, so it is in nobody's way.
		if other, err := r.read(name); err == nil && name != sender.Name && other.Key.Equal(sender.Key) {
			return fmt.Errorf("the same key is enrolled as %s; give each sender a key of its own", name)
		}
	}
	return nil
}
