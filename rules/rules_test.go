package rules

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
)

const driving = `safe_action(wave).
action(drive, [speed:number, seconds:number]).
describe(drive, "Drive straight.").
safe_action(drive(V, T)) :- abs(V) =< 1.5, T > 0, T =< 5.
sensor(person_distance, number, 500).
harmful_action(drive(V, _)) :- abs(V) > 0.25, reading(person_distance, D), D < 2.0.
initiates(drive(_, T), driving(T)).
terminates(drive(_, _), driving(_)).
terminates(done(drive(_, _)), driving(_)).
terminates(halt, driving(_)).
must_stop(overran) :- held_for(driving(T), Ms), Ms > T * 1000 + 500.
must_stop(person_too_close) :- holds(driving(_)), reading(person_distance, D), D < 0.5.
may_lose_link :- \+ holds(driving(_)).
illegal_action(open_cage).
`

// never is a timeout that a loaded machine cannot trip.
const never = time.Hour

func load(t testing.TB, source string) *Program {
	t.Helper()
	p, err := Load("rules.pl", []byte(source), Limits{Timeout: never})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// interpreted is p with nothing compiled, and the budget that the interpreter needs to keep up.
func interpreted(p *Program) *Program {
	reference := *p
	reference.limits.Fuel = p.ampleBudget().Fuel
	plain := func(q *question) *question { return &question{form: q.form, subject: q.subject} }
	event := func(t transition) transition { return transition{plain(t.ended), plain(t.begun)} }
	reference.mustStop, reference.mayLoseLink, reference.halt = plain(p.mustStop), plain(p.mayLoseLink), event(p.halt)
	reference.actions = map[string]*action{}
	for name, a := range p.actions {
		reference.actions[name] = &action{a.Action, a.byName, plain(a.allowed), event(a.started), event(a.finished)}
	}
	return &reference
}

func object(t testing.TB, text string) (members map[string]any) {
	t.Helper()
	if err := unmarshalIfAny([]byte(text), &members); err != nil {
		t.Fatal(err)
	}
	return members
}

func sensing(t testing.TB, p *Program, w World, values string) World {
	t.Helper()
	var err error
	if w.Readings, err = p.Read(w.Readings, object(t, values), w.Now); err != nil {
		t.Fatal(err)
	}
	return w
}

// parseIntent takes an intent as `name {"arg":1}`.
func parseIntent(t testing.TB, intent string) (name string, args map[string]any) {
	if i := strings.Index(intent, " {"); i >= 0 {
		return intent[:i], object(t, intent[i:])
	}
	return intent, nil
}

func decide(t testing.TB, p *Program, intent string, w World) (*Action, Verdict, string) {
	name, args := parseIntent(t, intent)
	a := new(Action)
	verdict := p.Decide(a, name, args, w)
	if verdict.Outcome == Allowed {
		return a, verdict, ""
	}
	return a, verdict, p.Explain(name, args, w)
}

func TestVerdictsAndReasons(t *testing.T) {
	p := load(t, driving)
	for _, c := range []struct {
		intent, readings string
		want             Outcome
		reason           string
	}{
		{`wave`, ``, Allowed, ``},
		{` WAVE `, ``, Allowed, ``},
		{`wav`, ``, Denied, `rules.pl: no rule allows wav; did you mean wave?`},
		{`halt`, ``, Denied, `rules.pl: no rule allows halt`},
		{`overran`, ``, Denied, `rules.pl: no rule allows overran`},
		{`open cage`, ``, Denied, `rules.pl:14: illegal_action(open_cage)`},
		{"wave.\x1b[2J", ``, Denied, `unknown_intent: "wave.\x1b\[2J" is not a name: use ASCII letters, digits and underscores, starting with a letter`},
		{`wave {"x":1}`, ``, Denied, `unexpected argument "x": wave takes no arguments`},
		{`drive {"speed":1}`, ``, Denied, `missing argument seconds: drive takes speed, seconds`},
		{`drive {"speed":null,"seconds":1}`, ``, Denied, `argument speed of drive: null is not of type number`},
		{`drive {"speed":"NaN","seconds":1}`, ``, Denied, `argument speed of drive: "NaN" is not of type number`},
		{`drive {"speed":-5,"seconds":1}`, ``, Denied, `rules.pl:4: abs(-5.0) =< 1.5 is false`},
		{`drive {"speed":1.5,"seconds":5}`, `{"person_distance":2}`, Allowed, ``},
		{`drive {"speed":1.5,"seconds":5.001}`, `{"person_distance":2}`, Denied, `rules.pl:4: 5.001 =< 5 is false`},
		{`drive {"speed":1,"seconds":2}`, `{"person_distance":1.2}`, Denied,
			`rules.pl:6: harmful_action(drive(1.0, 2.0)) because abs(1.0) > 0.25, reading(person_distance, 1.2), 1.2 < 2.0`},
		{`drive {"speed":1,"seconds":2}`, ``, Failed,
			`rules.pl:6: sensor person_distance is missing: it has sent no reading, in reading(person_distance, _)`},
		{`drive {"speed":0.1,"seconds":2}`, `{"person_distance":0.4}`, Denied,
			`rules.pl:12: must_stop(person_too_close) because holds(driving(2.0)), reading(person_distance, 0.4), 0.4 < 0.5, on the state after drive(0.1, 2.0)`},
	} {
		_, verdict, reason := decide(t, p, c.intent, sensing(t, p, World{}, c.readings))
		if verdict.Outcome != c.want || reason != c.reason {
			t.Errorf("%q:\n got %v: %s\nwant %v: %s", c.intent, verdict.Outcome, reason, c.want, c.reason)
		}
	}
}

func TestCatalogueListsWhatCouldBeAllowed(t *testing.T) {
	text, err := json.Marshal(load(t, driving).Catalogue())
	const want = `[{"name":"drive","description":"Drive straight.","schema":{"type":"object","properties":{"seconds":{"type":"number"},` +
		`"speed":{"type":"number"}},"required":["speed","seconds"],"additionalProperties":false}},` +
		`{"name":"wave","schema":{"type":"object","properties":{},"additionalProperties":false}}]`
	if string(text) != want || err != nil {
		t.Errorf("got %s, %v", text, err)
	}
}

func TestReferenceExamplesLoadAndGiveItsReasons(t *testing.T) {
	page, err := os.ReadFile("../docs/rules.md")
	if err != nil {
		t.Fatal(err)
	}
	examples := regexp.MustCompile("(?s)```prolog\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	for _, example := range examples {
		load(t, example[1])
	}
	p := load(t, examples[0][1])
	near := sensing(t, p, World{}, `{"person_distance":1.2}`)
	stale := World{Now: time.Second, Readings: near.Readings}
	for speed, w := range map[string]World{"-5": near, "1": near, "0.5": stale} {
		if _, _, reason := decide(t, p, `drive {"seconds":2,"speed":`+speed+`}`, w); !strings.Contains(string(page), "| `"+reason+"` |") {
			t.Errorf("the page lacks %s", reason)
		}
	}
}

func TestReasonsReachIntoHelpers(t *testing.T) {
	p := load(t, `action(visit, [xs:list(number, 9)]).
		safe_action(visit(Xs)) :- limit(L), below(Xs, L), forall(member(X, Xs), X > 0), \+ in_pit(Xs).
		limit(5) :- 1 < 2, 2 < 3, 3 < 4, 4 < 0.
		limit(9).
		below([], _).
		below([X|Xs], L) :- X < L, below(Xs, L).
		in_pit(Xs) :- member(X, Xs), X > 2, X < 3.
		illegal_action(visit(Xs)) :- \+ short(Xs).
		short(Xs) :- length(Xs, N), N < 6.`)
	for xs, want := range map[string]string{
		"[1,10]":        `rules.pl:6: 10.0 < 9 is false, in below([1.0, 10.0], 9) at line 2`,
		"[1,-1]":        `rules.pl:2: -1.0 > 0 is false`,
		"[1,2.5]":       `rules.pl:7: 2.5 < 3 is true, in in_pit([1.0, 2.5]) at line 2`,
		"[1,1,1,1,1,1]": `rules.pl:8: illegal_action(visit([1.0, 1.0, 1.0, ...])) because \+ short([1.0, 1.0, 1.0, ...]) (rules.pl:9: 6 < 6 is false, in short([1.0, 1.0, 1.0, ...]) at line 8)`,
	} {
		if _, _, reason := decide(t, p, `visit {"xs":`+xs+`}`, World{}); reason != want {
			t.Errorf("got  %s\nwant %s", reason, want)
		}
	}
}

func TestAnErrorIsNamedEvenIfItsLineCannotBeFound(t *testing.T) {
	// The walk compiles, but is more goals than an interpreted proof may have.
	long := `action(go, [xs:list(number, 200)]). sensor(gap, number, 100). safe_action(go(_)).
		far([]) :- reading(gap, Gap), Gap < 1.
		far([X|Xs]) :- ` + strings.Repeat("X > 0, ", 60) + "far(Xs). "
	args := map[string]any{"xs": slices.Repeat([]any{1.0}, 200)}
	for _, rule := range []string{"harmful_action(go(Xs)) :- far(Xs).", "initiates(go(Xs), gone) :- far(Xs)."} {
		if reason := load(t, long+rule).Explain("go", args, World{}); !strings.Contains(reason, "sensor gap is missing") {
			t.Errorf("%s: %s", rule, reason)
		}
	}
}

func TestCoverageCountsClausesThatSucceeded(t *testing.T) {
	p, coverage := load(t, driving).Covering()
	w := sensing(t, p, World{}, `{"person_distance":9}`)
	decide(t, p, "open_cage", w)
	_, verdict, _ := decide(t, p, `drive {"speed":1,"seconds":2}`, w)
	if _, err := p.AfterHalt(World{State: verdict.Next}); err != nil {
		t.Fatal(err)
	}
	var lines []int
	for _, clause := range coverage.Unreached() {
		lines = append(lines, clause.Line)
	}
	if want := []int{1, 6, 8, 9, 11, 12, 13}; !slices.Equal(lines, want) {
		t.Errorf("unreached %v, want %v", lines, want)
	}
}
