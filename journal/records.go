package journal

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"aegis/journal/receipt"
)

// Filter selects records. The zero value selects all.
type Filter struct {
	// Since and Until bound the timestamp, Until itself excluded.
	Since, Until time.Time
	Kinds        []receipt.Kind
	Sender       string
	// FromID is the lowest msg_id.
	FromID uint64
}

// Entry is a record as the journal holds it.
type Entry struct {
	// Index is the record's place in the tree, from 0.
	Index uint64
	// Leaf is the record's JSON. It is valid until the next entry.
	Leaf []byte
	// Signed says that a checkpoint claims the record. Only Verify tells whether that holds.
	Signed bool
}

// MsgID returns the record's msg_id without decoding the rest.
func (e Entry) MsgID() uint64 { return idOf(e.Leaf) }

func (f Filter) mayMatch(b *block) bool {
	return b.seal.lastID >= f.FromID &&
		(f.Since.IsZero() || b.period.latest >= f.Since.Unix()) &&
		(f.Until.IsZero() || b.period.earliest <= f.Until.Unix())
}

// Matches tells whether the filter selects a record.
func (f Filter) Matches(leaf []byte) bool {
	if len(f.Kinds) > 0 && !slices.Contains(f.Kinds, kindOf(leaf)) ||
		f.FromID > 0 && idOf(leaf) < f.FromID ||
		!f.Since.IsZero() && timeOf(leaf).Before(f.Since) ||
		!f.Until.IsZero() && !timeOf(leaf).Before(f.Until) {
		return false
	}
	return f.Sender == "" || sentBy(leaf, f.Sender)
}

// Records streams the records that match, oldest first. It checks checksums and order, but no signature.
// Damage yields an error, and then whatever can be read after it.
func (r *Reader) Records(ctx context.Context, filter Filter) iter.Seq2[Entry, error] {
	if r.kind == SourceExport {
		return r.exportedRecords(ctx, filter)
	}
	return func(yield func(Entry, error) bool) {
		for b, err := range r.unpack(ctx, filter.FromID, filter.mayMatch) {
			if err != nil {
				if !yield(Entry{}, err) || !errors.Is(err, ErrDamaged) {
					return
				}
				continue
			}
			index := b.first()
			for leaf := range eachLeaf(b.lines) {
				if filter.Matches(leaf) && !yield(Entry{index, leaf, index < r.end.size}, nil) {
					return
				}
				index++
			}
		}
	}
}

// A leaf starts with its kind, msg_id and timestamp, so these are found without decoding the rest.
func between(leaf []byte, start, end string) []byte {
	_, rest, _ := bytes.Cut(leaf, []byte(start))
	text, _, _ := bytes.Cut(rest, []byte(end))
	return text
}

func kindOf(leaf []byte) receipt.Kind { return receipt.Kind(between(leaf, `{"kind":"`, `"`)) }

func idOf(leaf []byte) uint64 {
	id, _ := strconv.ParseUint(string(between(leaf, `,"msg_id":`, ",")), 10, 64)
	return id
}

func timeOf(leaf []byte) time.Time {
	var t time.Time
	if t.UnmarshalText(between(leaf, `,"timestamp":"`, `"`)) != nil {
		return time.Time{}
	}
	return t
}

// The sender comes before any nested object, in which an argument or a sample may have that name too.
func sentBy(leaf []byte, sender string) bool {
	before, value, _ := bytes.Cut(bytes.TrimPrefix(leaf, []byte("{")), []byte(`,"sender":`))
	quoted, err := jsontext.AppendQuote(make([]byte, 0, 80), sender)
	return err == nil && !bytes.Contains(before, []byte("{")) && bytes.HasPrefix(value, quoted)
}
