package rules

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

func wantTerms(t *testing.T, s State, err error, want ...string) {
	t.Helper()
	if err != nil || !slices.Equal(s.Terms(), want) {
		t.Fatalf("got %q, %v; want %q", s.Terms(), err, want)
	}
}

func TestStateFollowsActionsDoneAndHalt(t *testing.T) {
	p := load(t, driving)
	w := sensing(t, p, World{Now: time.Second}, `{"person_distance":9}`)
	a, verdict, _ := decide(t, p, `drive {"speed":1,"seconds":2}`, w)
	wantTerms(t, verdict.Next, nil, "driving(2.0)")
	if next, err := p.AfterAction(a, w); err != nil || !next.Equal(verdict.Next) || !p.MayLoseLink(w) {
		t.Fatal("AfterAction differs from Decide, or changed the state it was given", err)
	}
	w.State = verdict.Next
	if p.MayLoseLink(w) {
		t.Error("may lose the link while driving")
	}
	next, err := p.AfterDone(a, w)
	wantTerms(t, next, err)
	next, err = p.AfterHalt(w)
	wantTerms(t, next, err)
	if next, err = p.AfterDone(new(Action), w); err == nil || !next.Equal(w.State) {
		t.Error("an action that was never filled changed the state")
	}
}

func TestMustStopOnBothSidesOfEachLimit(t *testing.T) {
	p := load(t, driving)
	w := sensing(t, p, World{}, `{"person_distance":9}`)
	_, verdict, _ := decide(t, p, `drive {"speed":1,"seconds":2}`, w)
	for _, c := range []struct {
		sensedAt, now time.Duration
		reason        string
	}{
		{0, 500 * time.Millisecond, ""},
		{0, 500*time.Millisecond + 1, "rules.pl:12: sensor person_distance is stale"},
		{2500 * time.Millisecond, 2501*time.Millisecond - 1, ""},
		{2500 * time.Millisecond, 2501 * time.Millisecond, "rules.pl:11: must_stop(overran) because held_for(driving(2.0), 2501), 2501 > 2.0 * 1000 + 500"},
	} {
		w := sensing(t, p, World{Now: c.sensedAt, State: verdict.Next}, `{"person_distance":9}`)
		w.Now = c.now
		recorded, err := p.WorldFrom(p.Evidence(w))
		if want := c.reason != ""; err != nil || p.MustStop(w) != want || p.MustStop(recorded) != want || !strings.HasPrefix(p.ExplainStop(w), c.reason) {
			t.Errorf("at %v: %s, %v", c.now, p.ExplainStop(w), err)
		}
	}
}

func TestOnlyEndingAStateRestartsItsClock(t *testing.T) {
	p := load(t, `safe_action(keep). safe_action(renew).
		initiates(keep, on). initiates(renew, on). terminates(renew, on).
		initiates(renew, was_on) :- holds(on).`)
	_, first, _ := decide(t, p, "keep", World{})
	w := World{Now: time.Second, State: first.Next}
	for intent, want := range map[string]map[string]any{"keep": {"on": 1000.0}, "renew": {"on": 0.0, "was_on": 0.0}} {
		_, verdict, _ := decide(t, p, intent, w)
		if _, holds := p.Evidence(World{Now: w.Now, State: verdict.Next}); !maps.Equal(object(t, string(holds)), want) {
			t.Errorf("%s: %s", intent, holds)
		}
	}
}

func TestOverflowingTheStateFails(t *testing.T) {
	const source = `action(note, [what:text(60000)]). safe_action(note(_)). initiates(note(T), noted(T)).`
	p, err := Load("rules.pl", []byte(source), Limits{MaxStates: 2})
	if err != nil {
		t.Fatal(err)
	}
	long := strings.Repeat("x", 40_000)
	for _, texts := range [][]string{{"a", "b", "a", "c"}, {long, long + "y"}} {
		var w World
		for i, text := range texts {
			_, verdict, reason := decide(t, p, `note {"what":"`+text+`"}`, w)
			last := i == len(texts)-1
			if last != (verdict.Outcome == Failed && strings.Contains(reason, "overflow") && verdict.Next.Equal(w.State)) {
				t.Errorf("note %d: %v: %s", i, verdict.Outcome, reason)
			}
			w.State = verdict.Next
		}
	}
}

func TestEveryStateThatBeginsCanBeRestored(t *testing.T) {
	p := load(t, `safe_action(tick). terminates(tick, n(_)). initiates(tick, n(s(N))) :- ( holds(n(N)) -> true ; N = z ).`)
	var w World
	for range 1000 {
		_, verdict, reason := decide(t, p, "tick", w)
		if w.State = verdict.Next; verdict.Outcome != Allowed {
			restored, err := p.Restore(w.State.Terms())
			if wantTerms(t, restored, err, w.State.Terms()...); !strings.Contains(reason, "overflow") {
				t.Error(reason)
			}
			return
		}
	}
	t.Error("the state grew without bound")
}

func TestRestoreAndForget(t *testing.T) {
	p := load(t, driving)
	terms := []string{"driving(2.0)", "in('Old name', [1, -2.5, \"\\x1b\\\"])", "in(egg, table)", "retired"}
	s, err := p.Restore(terms)
	wantTerms(t, s, err, terms...)
	if reason := p.ExplainStop(World{State: s}); !strings.Contains(reason, "overran") {
		t.Errorf("a restored state has not held for ever: %s", reason)
	}
	for which, want := range map[string][]string{"": terms, "in": terms[1:3], "in(egg,table)": terms[2:3]} {
		next, forgot, err := p.Forget(s, which)
		if err != nil || !slices.Equal(forgot, want) || len(next.Terms()) != len(terms)-len(want) {
			t.Errorf("%q: forgot %q, kept %q, %v", which, forgot, next.Terms(), err)
		}
	}
	for _, which := range []string{"flying", "in(X, table)", "in(", "a. b", "7", "\xff"} {
		if next, _, err := p.Forget(s, which); err == nil || !next.Equal(s) {
			t.Errorf("%q was taken", which)
		}
	}
}

func TestReadIsAllOrNothing(t *testing.T) {
	p := load(t, kitchen)
	w := sensing(t, p, World{Now: time.Second}, `{"distance":1}`)
	for values, want := range map[string]string{
		`{"distance":2,"door":"ajar"}`: `sensor door: "ajar" is not of type one_of([open, shut])`,
		`{"distance":2,"dor":"open"}`:  `sensor "dor" is not declared in rules.pl; write door`,
	} {
		if _, err := p.Read(w.Readings, object(t, values), w.Now); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: %v", values, err)
		}
	}
	older, err := p.Read(w.Readings, object(t, `{"distance":3,"door":" Open"}`), w.Now-12*time.Millisecond)
	const want = `{"distance":{"value":1,"age_ms":0},"door":{"value":"open","age_ms":12}}`
	if got, holds := p.Evidence(World{Now: w.Now, Readings: older}); string(got) != want || holds != nil || err != nil {
		t.Errorf("%s, %s, %v", got, holds, err)
	}
}

func TestSilenceIsNeverPermission(t *testing.T) {
	p := load(t, `sensor(person, boolean, 100). safe_action(go) :- \+ reading(person, true). may_lose_link :- \+ reading(person, true).`)
	stale := sensing(t, p, World{}, `{"person":false}`)
	stale.Now = time.Second
	for _, w := range []World{{}, stale} {
		if _, verdict, _ := decide(t, p, "go", w); verdict.Outcome != Failed || p.MayLoseLink(w) {
			t.Error(verdict.Outcome, p.MayLoseLink(w))
		}
	}
}

// Compiled code counts on max_states, which may have been lowered since the state was saved.
func TestARestoredStateOverTheLimitIsSeenWhole(t *testing.T) {
	const source = `action(load, [kg:integer]). safe_action(load(_)). initiates(load(Kg), aboard(Kg)).
		safe_action(go). harmful_action(go) :- findall(Kg, holds(aboard(Kg)), Loads), last(Loads, Most), Most > 50.`
	p, err := Load("rules.pl", []byte(source), Limits{MaxStates: 2, Timeout: never})
	if err != nil {
		t.Fatal(err)
	}
	state, err := p.Restore([]string{"aboard(1)", "aboard(2)", "aboard(90)"})
	if _, verdict, _ := decide(t, p, "go", World{State: state}); err != nil || verdict.Outcome != Denied {
		t.Error(verdict.Outcome, err)
	}
}
