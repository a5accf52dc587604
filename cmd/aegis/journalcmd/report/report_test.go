package report

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"aegis/cmd/aegis/journalcmd/fate"
	"aegis/journal/receipt"
)

const ruleFile = "safe_action(wave).\n% Not near people.\nharmful_action(wave) :-\n    reading(gap, G), G < 2. % metres\nsafe_action(nod).\n"

// A story is a board that woke in 1970, with a record each step.
type story struct {
	*Builder
	id        uint64
	now, step time.Duration
	wall      time.Time
}

func newStory(step time.Duration) *story {
	s := &story{Builder: NewBuilder(3), step: step, wall: time.Unix(0, 0)}
	s.add(receipt.Record{Kind: receipt.KindStart, Rules: ruleFile})
	s.add(receipt.Record{Kind: receipt.KindReset})
	return s
}

func (s *story) add(r receipt.Record) {
	s.id, s.now, s.wall = s.id+1, s.now+s.step, s.wall.Add(time.Duration(r.StepNs))
	r.MsgID, r.MonoNs, r.Timestamp = s.id, int64(s.now), s.wall.Add(s.now).UTC().Format(time.RFC3339Nano)
	s.Add(fate.Entry{Record: &r, Signed: true, Fate: fate.Released}, true)
}

func (s *story) drive(speed float64) {
	s.add(receipt.Record{Kind: receipt.KindIntent, Intent: "drive", Args: fmt.Appendf(nil, `{"speed":%v}`, speed), Readings: []byte(`{"gap":{"value":4,"age_ms":0}}`)})
}

func (s *story) want(t *testing.T, parts ...string) string {
	t.Helper()
	var page strings.Builder
	if err := s.Write(&page, Heading{Outcome: "verified"}); err != nil {
		t.Fatal(err)
	}
	for _, part := range parts {
		if absent, negated := strings.CutPrefix(part, "!"); strings.Contains(page.String(), absent) == negated {
			t.Errorf("the page fails %q", part)
		}
	}
	return page.String()
}

func TestPlotsPlaceEachValue(t *testing.T) {
	s := newStory(10 * time.Second)
	s.drive(9) // too early to be plotted
	s.drive(-1e308)
	s.drive(0)
	s.drive(1e308)
	s.add(receipt.Record{Kind: receipt.KindHalt, Cause: "stop"})
	s.want(t, `d="M0.0 1000h0M333.3 500h0M666.7 0h0"`, "−30 s", "!NaN")
}

func TestOnlyTheRulesCanCiteARule(t *testing.T) {
	s := newStory(time.Second)
	s.add(receipt.Record{Kind: receipt.KindHalt, Cause: "stop", Reason: "rules.pl:3: says the sender"})
	s.add(receipt.Record{Kind: receipt.KindHalt, Cause: "denied", Reason: `unexpected argument "rules.pl:3:"`})
	s.want(t, "!Deciding rule")
	s.add(receipt.Record{Kind: receipt.KindHalt, Cause: "denied", Reason: "rules.pl:3: harmful_action(wave)"})
	s.want(t, "% Not near people.", "G &lt; 2.", "!safe_action")
}

func TestALateClockStepCorrectsEarlierTimes(t *testing.T) {
	s := newStory(time.Second)
	s.add(receipt.Record{Kind: receipt.KindHalt, Cause: "button"})
	s.add(receipt.Record{Kind: receipt.KindClockStep, StepNs: time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC).UnixNano()})
	s.want(t, "2026-03-01 09:00:01.000", "2026-03-01 09:00:03.000", "The clock read 1970-01-01 00:00:03.000")
}

func TestACrashIsPlottedFromItsIntents(t *testing.T) {
	s := newStory(time.Second)
	s.drive(1)
	s.now = 0 // the next boot
	s.add(receipt.Record{Kind: receipt.KindUncleanStop, Cause: "unclean_stop"})
	s.want(t, "drive speed", `aria-label="gap"`, "Before the last record", "no shutdown", "1970-01-01 00:00:03.000, msg_id 3")
}

func TestAHaltNamesTheResetThatEndedIt(t *testing.T) {
	s := newStory(time.Second)
	s.add(receipt.Record{Kind: receipt.KindHalt, Cause: "button"})
	s.want(t, "!<dt>Reset")
	s.add(receipt.Record{Kind: receipt.KindReset, Sender: "operator", Forgot: []string{"holding(cup)"}, Reason: "<b>clear"})
	s.want(t, "1.000 s later, msg_id 4, from operator, forgetting holding(cup): &lt;b&gt;clear")
}

func TestThePageIsBoundedAndSaysSo(t *testing.T) {
	s := newStory(time.Millisecond)
	for range maxRuns + 1 {
		s.add(receipt.Record{Kind: receipt.KindStart})
	}
	for range maxPhases {
		s.add(receipt.Record{Kind: receipt.KindReset})
		for range 20 {
			s.drive(1)
		}
		s.add(receipt.Record{Kind: receipt.KindHalt, Cause: "stop"})
	}
	page := s.want(t, "397 earlier halts", "2 earlier runs", "The bar shows only the last", "Only the last 3000 commands", "<dd>8000</dd>")
	if len(page) > 1<<20 {
		t.Errorf("the page has %d bytes", len(page))
	}
}
