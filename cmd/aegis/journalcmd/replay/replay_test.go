package replay

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"aegis/cmd/aegis/journalcmd/fate"
	"aegis/journal/receipt"
	"aegis/rules"
)

const recordedRules = `
action(drive, [speed:number]).
sensor(gap, number, 500).
safe_action(grip).
safe_action(drop).
safe_action(drive(V)) :- V =< 1, reading(gap, G), G > 1.
`

const (
	roomy = `{"gap":{"value":5,"age_ms":10}}`
	// holding adds a state that the recorded rules lack.
	holding = "initiates(grip, holding). terminates(drop, holding). harmful_action(drive(_)) :- holds(holding).\n"
)

func record(kind receipt.Kind) fate.Entry {
	return fate.Entry{Record: &receipt.Record{Kind: kind, Rules: recordedRules}}
}

func do(name string) fate.Entry {
	return fate.Entry{Record: &receipt.Record{Kind: receipt.KindIntent, Intent: name, Args: []byte("{}")}, Fate: fate.Released}
}

func drive(speed float64) fate.Entry {
	e := do("drive")
	e.Args, e.Readings = fmt.Appendf(nil, `{"speed":%v}`, speed), []byte(roomy)
	return e
}

func with(e fate.Entry, change func(*fate.Entry)) fate.Entry { change(&e); return e }

func TestReplay(t *testing.T) {
	start, halt := record(receipt.KindStart), record(receipt.KindHalt)
	denied := with(drive(2), func(e *fate.Entry) { e.Kind, e.Cause = receipt.KindHalt, "denied" })
	withheld := with(do("grip"), func(e *fate.Entry) { e.Fate = fate.Withheld })
	for name, c := range map[string]struct {
		candidate string
		// The records are a second apart, and their msg_id is their position, from 1.
		history []fate.Entry
		want    string
	}{
		"the recorded rules agree with the record": {"", []fate.Entry{start, drive(1), denied}, ""},
		"a record that its rules do not bear out":  {"", []fate.Entry{start, drive(3)}, "2 denied"},
		"no rules on record":                       {"", []fate.Entry{drive(1)}, "1 undecided"},
		"recorded rules that a gate would now refuse": {
			"", []fate.Entry{with(record(receipt.KindStart), func(e *fate.Entry) {
				e.Rules += ":- dynamic tired/0. harmful_action(grip) :- tired. harmful_action(grit)."
			}), drive(1), denied}, "",
		},
		"a gap that may hide other rules": {
			"", []fate.Entry{start, drive(1), with(drive(3), func(e *fate.Entry) { e.AfterGap = true }), start, drive(1)}, "3 undecided",
		},
		"a tighter limit": {
			recordedRules + "harmful_action(drive(V)) :- V > 0.5.", []fate.Entry{start, drive(0.5), drive(0.6), denied}, "3 denied",
		},
		"a looser limit": {strings.Replace(recordedRules, "=< 1", "=< 2", 1), []fate.Entry{start, drive(1), denied}, "3 allowed"},
		"a new state follows the history, through restarts": {
			recordedRules + holding, []fate.Entry{start, drive(1), do("grip"), drive(1), start, drive(1), do("drop"), drive(1)}, "4 denied, 6 denied",
		},
		"a withheld intent counts only until the halt": {
			recordedRules + holding, []fate.Entry{start, withheld, drive(1), halt, drive(1)}, "3 denied",
		},
		"an intent that is denied now still happened": {
			recordedRules + "initiates(drive(_), holding). " + holding + "illegal_action(drive(V)) :- V > 0.5.", []fate.Entry{start, drive(1), drive(0.1)}, "2 denied, 3 denied",
		},
		"a new state has a clock": {
			recordedRules + "initiates(grip, holding). harmful_action(drive(_)) :- held_for(holding, Ms), Ms < 1500.",
			[]fate.Entry{start, do("grip"), drive(1), drive(1)}, "3 denied",
		},
		"done ends a new state": {
			recordedRules + holding + "terminates(done(grip), holding).",
			[]fate.Entry{start, do("grip"), drive(1), with(record(receipt.KindDone), func(e *fate.Entry) { e.Done = 2 }), drive(1)}, "3 denied",
		},
		"a reset forgets": {
			recordedRules + holding,
			[]fate.Entry{start, do("grip"), with(record(receipt.KindReset), func(e *fate.Entry) { e.Forgot = []string{"holding"} }), drive(1)}, "",
		},
		"an archive starts from the recorded state": {
			recordedRules + holding,
			[]fate.Entry{with(drive(1), func(e *fate.Entry) { e.Holds = []byte(`{"holding":null}`) }), do("drop"), drive(1)}, "1 denied",
		},
		"a sensor that the robot lacked": {
			recordedRules + "sensor(tilt, number, 100). harmful_action(drive(_)) :- reading(tilt, T), T > 9.",
			[]fate.Entry{start, do("grip"), drive(1)}, "3 undecided",
		},
		"a reading that is stale by the new limit": {strings.Replace(recordedRules, "500", "5", 1), []fate.Entry{start, drive(1)}, "2 denied"},
	} {
		t.Run(name, func(t *testing.T) {
			limits := rules.Limits{Timeout: time.Minute}
			var candidate *rules.Program
			if c.candidate != "" {
				var err error
				if candidate, err = rules.Load("new.pl", []byte(c.candidate), limits); err != nil {
					t.Fatal(err)
				}
			}
			replayer := New(candidate, limits)
			var changes, reasons []string
			for i, e := range c.history {
				e.Record = new(*e.Record)
				e.MsgID, e.MonoNs = uint64(i+1), int64(i)*int64(time.Second)
				if result := replayer.Add(e, true); result != nil && result.Now != result.Was {
					changes, reasons = append(changes, fmt.Sprint(result.MsgID, " ", result.Now)), append(reasons, result.Reason)
				}
			}
			if got := strings.Join(changes, ", "); got != c.want {
				t.Errorf("changes %q, want %q; reasons %q", got, c.want, reasons)
			}
		})
	}
}
