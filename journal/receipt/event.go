package receipt

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// provable lists the events that carry a proof: the kind of their record, and the members they must repeat.
var provable = map[string]struct {
	kind    Kind
	repeats []string
}{
	"signed": {KindIntent, []string{"msg_id", "timestamp", "intent", "args", "hash_tag", "id", "sender"}},
	"halt":   {KindHalt, []string{"msg_id", "timestamp", "cause", "reason", "intent", "id", "sender"}},
}

// recordMembers are the names that an event may use only to repeat its record.
var recordMembers = func() (names []string) {
	for field := range reflect.TypeFor[Record]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		names = append(names, name)
	}
	return names
}()

type members map[string]jsontext.Value

// Event checks one event line and returns its receipt.
// It returns nil, nil for an event that has no proof and needs none.
func (v *Verifier) Event(line []byte) (*Receipt, error) {
	event, err := parseEvent(line)
	if err != nil {
		return nil, err
	}
	var name, text string
	if value, ok := event["event"]; ok && json.Unmarshal(value, &name) != nil {
		return nil, errors.New("the member \"event\" is not a string")
	}
	if event["proof"] == nil {
		if name == "signed" {
			return nil, errors.New("the signed event has no proof")
		}
		return nil, nil
	}
	want, ok := provable[name]
	if !ok {
		return nil, fmt.Errorf("the event %q has a proof, which only signed and halt events do", name)
	}
	if json.Unmarshal(event["proof"], &text) != nil {
		return nil, errors.New("the proof is not a string")
	}
	r, err := v.Proof(text)
	if err != nil {
		return nil, err
	}
	if r.Kind != want.kind {
		return nil, fmt.Errorf("the %s event is backed by a record of kind %q", name, r.Kind)
	}
	if err := event.repeat(r.Leaf, want.repeats); err != nil {
		return nil, err
	}
	return r, nil
}

// parseEvent refuses whatever two JSON libraries could read differently.
func parseEvent(line []byte) (members, error) {
	var event members
	if err := json.Unmarshal(bytes.TrimPrefix(line, []byte("\uFEFF")), &event); err != nil {
		return nil, fmt.Errorf("the event is not one JSON object with distinct members: %w", err)
	}
	if event == nil {
		return nil, errors.New("the event is null, not a JSON object")
	}
	seen := make(map[string]bool, len(event))
	for _, name := range slices.Sorted(maps.Keys(event)) {
		folded := strings.ToLower(strings.ToUpper(name))
		known := folded == "event" || folded == "proof" || slices.Contains(recordMembers, folded)
		if seen[folded] || known && folded != name {
			return nil, fmt.Errorf("the member %q differs from another name only by case", name)
		}
		seen[folded] = true
	}
	return event, nil
}

// repeat checks that the event says nothing that the leaf does not, and leaves out none of required.
func (event members) repeat(leaf []byte, required []string) error {
	var record members
	if err := json.Unmarshal(leaf, &record); err != nil {
		return err
	}
	for _, name := range recordMembers {
		said, signed := event[name], record[name]
		switch {
		case said == nil && signed != nil && slices.Contains(required, name):
			return fmt.Errorf("the event lacks the %q of its signed record", name)
		case said != nil && !sameJSON(said, signed):
			return fmt.Errorf("the event's %q differs from its signed record", name)
		}
	}
	return nil
}

// sameJSON compares by RFC 8785, so an event still verifies after a JSON library has rewritten it.
func sameJSON(a, b jsontext.Value) bool {
	return bytes.Equal(a, b) || a.Canonicalize() == nil && b.Canonicalize() == nil && bytes.Equal(a, b)
}
