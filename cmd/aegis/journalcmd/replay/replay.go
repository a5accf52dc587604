// Package replay decides recorded intents again.
//
// A candidate file is asked: given what the robot really did before, would you
// have allowed this intent? History is never rewritten, since nobody knows what
// the planner would have done after another answer. The candidate remembers
// that history by its own initiates and terminates rules, so a state that the
// recorded rules never had still comes to hold.
package replay

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"aegis/cmd/aegis/journalcmd/fate"
	"aegis/gate/wire"
	"aegis/journal/receipt"
	"aegis/rules"
)

// Verdict is an answer to an intent. An error in the rules denies.
type Verdict string

// The verdicts.
const (
	Allowed Verdict = "allowed"
	Denied  Verdict = "denied"
	// Undecided means that the journal lacks something which the rules need.
	Undecided Verdict = "undecided"
)

// Result is one intent, decided again.
type Result struct {
	MsgID     uint64         `json:"msg_id"`
	Timestamp string         `json:"timestamp"`
	Intent    string         `json:"intent"`
	Args      jsontext.Value `json:"args,omitzero"`
	Was       Verdict        `json:"was"`
	Now       Verdict        `json:"now"`
	// Reason explains whichever of the two is not Allowed, if they differ.
	Reason string `json:"reason,omitempty"`
	// OwnState is set if the candidate was judged on its own memory and not on the recorded state.
	OwnState bool `json:"own_state,omitzero"`
}

func (r *Result) String() string {
	return fmt.Sprintf("%6d  %s  %s -> %s  %s %s  %q", r.MsgID, r.Timestamp, r.Was, r.Now, r.Intent, []byte(r.Args), r.Reason)
}

var errNoStart = errors.New("its rules are in a start record that is not among these; give the archive that has it with --archive, or name a rule file with --rules")

// Replayer takes a journal's records in order.
type Replayer struct {
	limits rules.Limits
	// recorded has no program while noRules says why.
	recorded  memory
	noRules   error
	candidate *memory
	action    rules.Action
	begun     bool
}

// New returns a Replayer that decides with candidate or, if that is nil, with the recorded rules.
func New(candidate *rules.Program, limits rules.Limits) *Replayer {
	r := &Replayer{limits: limits, noRules: errNoStart}
	if candidate != nil {
		r.candidate = &memory{program: candidate}
	}
	return r
}

// Add takes the next record. It returns a result if that is a selected intent, allowed or denied.
func (r *Replayer) Add(e fate.Entry, selected bool) (result *Result) {
	if e.Kind == receipt.KindStart {
		r.Started(e.Rules)
	} else if e.AfterGap && r.begun { // the missing records may hold a start with other rules
		r.recorded.program, r.noRules = nil, errNoStart
	}
	r.begun = true
	event := newEvent(e)
	var memories []*memory
	if r.candidate != nil {
		memories = []*memory{&r.recorded, r.candidate}
	}
	for _, m := range memories {
		m.catchUp(event)
	}
	if was := recordedVerdict(e.Record); was != "" && selected {
		result = &Result{MsgID: e.MsgID, Timestamp: e.Timestamp, Intent: e.Intent, Args: e.Args, Was: was}
		if err := r.decide(event, result); err != nil {
			result.Now, result.Reason = Undecided, err.Error()
		}
	}
	for _, m := range memories {
		m.apply(event)
	}
	return result
}

func recordedVerdict(record *receipt.Record) Verdict {
	switch cause := wire.Cause(record.Cause); {
	case record.Kind == receipt.KindIntent:
		return Allowed
	case record.Kind == receipt.KindHalt && record.Intent != "" && (cause == wire.CauseDenied || cause == wire.CauseRuleError):
		return Denied
	}
	return ""
}

// Started gives the rules that the records which follow were decided by. Add calls it at each start record.
func (r *Replayer) Started(source string) {
	if r.recorded.program != nil && r.recorded.program.Source() == source {
		return
	}
	var err error
	if r.recorded.program, err = rules.LoadRecorded("rules.pl", []byte(source), r.limits); err != nil {
		r.recorded.program, r.noRules = nil, fmt.Errorf("the recorded rules do not load in this release: %w", err)
	}
}

func (r *Replayer) decide(e *event, result *Result) error {
	program := r.recorded.program
	if r.candidate != nil {
		program = r.candidate.program
		// While both files remember alike, the recorded state is the better witness: it is what the gate saw.
		result.OwnState = r.recorded.program == nil || !r.candidate.state.Equal(r.recorded.state)
	}
	if program == nil {
		return r.noRules
	}
	world, err := program.WorldFrom(e.Readings, e.Holds)
	if err != nil {
		return fmt.Errorf("the record does not fit these rules: %w", err)
	}
	if result.OwnState {
		world = r.candidate.world(e)
	}

	outcome := program.Decide(&r.action, e.Intent, e.args, world).Outcome
	if outcome == rules.Allowed {
		result.Now, result.Reason = Allowed, e.Reason
		return nil
	}
	if result.Now = Denied; result.Was == Denied {
		return nil
	}
	result.Reason = program.Explain(e.Intent, e.args, world)
	if outcome == rules.Failed && r.needsNewSensor(program, e) {
		return fmt.Errorf("the robot did not record a sensor that these rules declare: %s", result.Reason)
	}
	return nil
}

// needsNewSensor tells a sensor that the robot never had from one that was silent.
func (r *Replayer) needsNewSensor(program *rules.Program, e *event) bool {
	return slices.ContainsFunc(program.Sensors(), func(sensor rules.SensorSpec) bool {
		_, read := e.readings()[sensor.Name]
		sameName := func(other rules.SensorSpec) bool { return other.Name == sensor.Name }
		return !read && (r.recorded.program == nil || !slices.ContainsFunc(r.recorded.program.Sensors(), sameName))
	})
}

// An event is a record, with its parts decoded at most once.
type event struct {
	fate.Entry
	args   map[string]any
	sensed map[string]reading
}

type reading struct {
	Value any   `json:"value"`
	AgeMs int64 `json:"age_ms"`
}

func newEvent(e fate.Entry) *event {
	decoded := &event{Entry: e}
	if len(e.Args) > 0 {
		_ = json.Unmarshal(e.Args, &decoded.args) // the rules deny an action whose arguments are missing
	}
	return decoded
}

func (e *event) readings() map[string]reading {
	if e.sensed == nil && len(e.Readings) > 0 {
		_ = json.Unmarshal(e.Readings, &e.sensed) // the rules fail on a reading that is missing
	}
	return e.sensed
}
