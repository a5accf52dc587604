package gate_test

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"aegis/gate/wire"
	"aegis/gpio"
	"aegis/journal"
	"aegis/journal/receipt"
)

func (r *rig) want(got, want any) {
	r.Helper()
	if !reflect.DeepEqual(got, want) {
		r.Fatalf("got  %+v\nwant %+v", got, want)
	}
}

func (r *rig) wantText(got, part string) {
	r.Helper()
	if !strings.Contains(got, part) {
		r.Fatalf("%q does not say %q", got, part)
	}
}

func (r *rig) wantRunning() {
	r.Helper()
	if status := r.State(); status.State != wire.Running || !r.pins.Level(gpio.Enable) {
		r.Fatalf("the gate is %s (%s: %s), and enable is %t", status.State, status.Cause, status.Reason, r.pins.Level(gpio.Enable))
	}
}

func (r *rig) wantHalted(cause wire.Cause, reason string) {
	r.Helper()
	status := r.State()
	if status.State != wire.Halted || status.Cause != cause || r.pins.Level(gpio.Enable) || r.pins.Level(gpio.Pulse) || r.tpm.Unsealed() {
		r.Fatalf("want a halt for %s; the gate is %s (%s: %s), its lines %v, its key unsealed %t",
			cause, status.State, status.Cause, status.Reason, status.Lines, r.tpm.Unsealed())
	}
	r.wantText(status.Reason, reason)
}

func (r *rig) wantRefusal(err error, code wire.Code, reason string) {
	r.Helper()
	refusal, ok := errors.AsType[*wire.Error](err)
	if !ok || refusal.Code != code {
		r.Fatalf("got %v, want the refusal %s", err, code)
	}
	r.wantText(refusal.Reason, reason)
}

func (r *rig) wantHaltError(err error, cause wire.Cause) {
	r.Helper()
	if halt, ok := errors.AsType[*wire.HaltError](err); !ok || halt.Cause != cause {
		r.Fatalf("got %v, want a halt for %s", err, cause)
	}
}

// wantAnswer returns the one answer that a request has had.
func (r *rig) wantAnswer(id string, eventType wire.EventType) wire.Event {
	r.Helper()
	var answers []wire.Event
	r.locked(func() { answers = r.answers[id] })
	if len(answers) != 1 || answers[0].Type != eventType || answers[0].ID != id {
		r.Fatalf("want one %s for %s, got %+v", eventType, id, answers)
	}
	return answers[0]
}

func (r *rig) wantNoAnswer(id string) {
	r.Helper()
	var answers []wire.Event
	r.locked(func() { answers = r.answers[id] })
	r.want(len(answers), 0)
}

// wantCommands names every command that the driver has had.
func (r *rig) wantCommands(names ...string) {
	r.Helper()
	var got []string
	r.locked(func() {
		for _, command := range r.commands {
			got = append(got, command.Intent)
		}
	})
	r.want(got, names)
}

func (r *rig) wantHolds(terms string) {
	r.Helper()
	r.want(strings.Join(termsOf(r.State().Holds), " "), terms)
}

func termsOf(holds []byte) (terms []string) {
	for i, part := range strings.Split(string(holds), `"`) {
		if i%2 == 1 {
			terms = append(terms, part)
		}
	}
	return terms
}

func (r *rig) takeTrace() (trace []string) {
	r.locked(func() { trace, r.trace = r.trace, nil })
	return trace
}

// wantTrace takes the trace, and compares the beginning of each of its lines.
func (r *rig) wantTrace(lines ...string) {
	r.Helper()
	if trace := r.takeTrace(); !slices.EqualFunc(trace, lines, strings.HasPrefix) {
		r.Fatalf("got the trace\n\t%s\nwant\n\t%s", strings.Join(trace, "\n\t"), strings.Join(lines, "\n\t"))
	}
}

func (r *rig) traced(line string) (found bool) {
	r.locked(func() {
		found = slices.ContainsFunc(r.trace, func(l string) bool { return strings.HasPrefix(l, line) })
	})
	return found
}

// records are those on the disk, of the given kinds or of all.
func (r *rig) records(kinds ...receipt.Kind) (records []*receipt.Record) {
	r.Helper()
	reader, err := journal.Read(r.Context(), journal.Source{Storage: r.disk.Clone().Storage(), Identity: r.options.Identity})
	r.must(err)
	for entry, err := range reader.Records(r.Context(), journal.Filter{Kinds: kinds}) {
		r.must(err)
		record, err := receipt.ParseRecord(slices.Clone(entry.Leaf))
		r.must(err)
		records = append(records, record)
	}
	return records
}

func (r *rig) lastRecord(kind receipt.Kind) *receipt.Record {
	r.Helper()
	records := r.records(kind)
	if len(records) == 0 {
		r.Fatalf("the journal has no %s record", kind)
	}
	return records[len(records)-1]
}

// wantJournal lists the kinds of all records, such as "init start reset".
func (r *rig) wantJournal(kinds string) {
	r.Helper()
	var got []string
	for _, record := range r.records() {
		got = append(got, string(record.Kind))
	}
	r.want(strings.Join(got, " "), kinds)
}

// verified is the record that an event proves, to anyone who has the robot's identity.
func (r *rig) verified(event wire.Event) *receipt.Record {
	r.Helper()
	verifier, err := receipt.NewVerifier(r.options.Identity)
	r.must(err)
	record, err := verifier.Event(event.AppendJSON(nil))
	if err != nil || record == nil {
		r.Fatalf("%+v proves nothing: %v", event, err)
	}
	return record.Record
}

// drain returns the events that wait in a subscription.
func drain(events <-chan wire.Event) (all []wire.Event) {
	for len(events) > 0 {
		all = append(all, <-events)
	}
	return all
}
