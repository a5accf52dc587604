package scenario

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"aegis/rules"
)

const lift = `
action(lift, [ms:integer]).
action(say, [words:text(40), lights:list(one_of([red, green]), 2)]).
sensor(load, number, 100).
safe_action(lift(Ms)) :- Ms > 0, reading(load, Kg), Kg =< 10.
safe_action(say("a -> b # c", [red, green])).
safe_action(home).
illegal_action(lift(_)) :- holds(unhomed).
initiates(halt, unhomed).
terminates(home, unhomed).
initiates(lift(Ms), lifting(Ms)).
terminates(lift(_), lifting(_)).
terminates(done(lift(Ms)), lifting(Ms)).
terminates(halt, lifting(_)).
initiates(done(lift(_)), raised).
must_stop(overran) :- held_for(lifting(Limit), Ms), Ms > Limit.
must_stop(tired) :- held_for(raised, Ms), Ms > 60000.
may_lose_link :- \+ holds(lifting(_)).
`

func run(t testing.TB, text string) []Report {
	t.Helper()
	program, err := rules.Load("lift.pl", []byte(lift), rules.Limits{Timeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	file, err := Parse("lift.scenarios", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return Run(program, file).Scenarios
}

const passing = `# setup
stream load=1

scenario a start is a halt event
  send lift ms=50 -> denied

scenario must_stop is asked at each tick, and not only when the wait ends
  send home -> allowed
  send lift ms=50 -> allowed
  wait 50
  wait 1 -> must_stop overran
  send home -> halted
  wait 1000

scenario done carries the newest command of its name
  send home -> allowed
  send lift ms=50 -> allowed
  send lift ms=60 -> allowed
  lose_link -> link_lost
  reset
  send home -> allowed
  send lift ms=50 -> allowed
  send lift ms=60 -> allowed
  done Lift
  lose_link
  wait 1000

scenario a check changes nothing
  check home -> allowed
  check lift ms=50 -> denied
  send home -> allowed

scenario a reading grows old, and a stream does not
  send home -> allowed
  wait 1000
  check lift ms=50 -> allowed
  reading load=1
  wait 110
  check lift ms=50 -> rule_error load

scenario a restored state has held for ever
  send home -> allowed
  send lift ms=50 -> allowed
  done lift
  stop
  reset
  restart
  reset -> refused tired
  forget unhomed -> refused tired
  forget raised
  check lift ms=50 -> rule_error load
  stop
  forget

scenario values are JSON or words
  check say words="a -> b # c" lights=["red", "green"]->allowed# comment
  check say words=other lights=[] -> denied
`

func TestTheSimulatedGateFollowsTheRealOne(t *testing.T) {
	for _, report := range run(t, passing) {
		if report.Failure != nil {
			t.Errorf("%s: %+v", report.Name, *report.Failure)
		}
	}
}

// Coverage is recorded by the interpreter, whose limits are not the gate's.
func TestScenariosGetTheVerdictsOfTheGate(t *testing.T) {
	const source = `action(sum, [xs:list(number, 100)]). safe_action(sum(Xs)) :- sum_list(Xs, Sum), Sum > 0.`
	program, loadErr := rules.Load("r.pl", []byte(source), rules.Limits{Fuel: 100, Timeout: time.Minute})
	file, parseErr := Parse("r.scenarios", []byte("scenario s\nsend sum xs=[1"+strings.Repeat(",1", 99)+"] -> rule_error out of fuel"))
	if loadErr != nil || parseErr != nil {
		t.Fatal(loadErr, parseErr)
	}
	if f := Run(program, file).Scenarios[0].Failure; f != nil {
		t.Errorf("%s: %s", f.Got, f.Reason)
	}
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	want := run(t, passing)
	for name, text := range map[string]string{
		"BOM":             "\uFEFF" + passing,
		"UTF-16":          "\xff\xfe" + strings.Join(strings.Split(passing, ""), "\x00") + "\x00",
		"CRLF":            strings.ReplaceAll(passing, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(passing, "\n", "\r"),
		"tabs":            strings.ReplaceAll(passing, "  ", "\t"),
		"no last newline": strings.TrimSpace(passing),
	} {
		if got := run(t, text); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAStepThatGoesOtherwiseFails(t *testing.T) {
	for last, want := range map[string]Outcome{
		"send lift ms=-1 -> allowed":          Denied,
		"send lift ms=1 -> denied":            Allowed,
		"send lift ms=-1 -> denied elsewhere": Denied,
		"send lift ms=-1 -> rule_error":       Denied,
		"send lfit ms=-1 -> denied":           Denied,
		"send lift mss=-1 -> denied":          Denied,
		"wait 100":                            MustStop,
		"wait 10 -> must_stop":                OK,
		"wait -1":                             Invalid,
		"wait 1e99":                           Invalid,
		"wait NaN":                            Invalid,
		"reading lode=1":                      Invalid,
		"stream load=heavy":                   Invalid,
		"done say":                            Invalid,
		"reset":                               Invalid,
		"forget nothing":                      Invalid,
	} {
		f := run(t, "scenario s\nstream load=1\nsend home -> allowed\nsend lift ms=50 -> allowed\n"+last)[0].Failure
		if f == nil || f.Got != want || f.Line != 5 || f.Step != last || !reflect.DeepEqual(f.State, []string{"lifting(50)"}) {
			t.Errorf("%s: got %+v, want %s", last, f, want)
		}
	}
}

func TestAMistakeIsRefusedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                                       "f:1: there is no scenario",
		"scenario":                               "f:1: the scenario has no name",
		"scenario a\nscenario b\nstop":           "f:1: this scenario has no steps",
		"scenario a\nsned wave -> allowed":       `f:2: "sned" is not a step`,
		"scenario a\nsend wave":                  "f:2: end this step with -> and one of",
		"scenario a\nsend wave -> permitted":     "f:2: end this step with -> and one of",
		"scenario a\nsend wave allowed":          `f:2: "allowed" is not NAME=VALUE`,
		"scenario a\nsend v=1 -> denied":         "f:2: name the action first",
		"scenario a\nsend go v = 1 -> denied":    `f:2: "v" is not NAME=VALUE`,
		"scenario a\nsend go v=1 v=2 -> denied":  `f:2: "v" is given twice`,
		"scenario a\nsend go v=1,5 -> denied":    `"1,5" is neither a number nor a word`,
		"scenario a\nsend go v=.5 -> denied":     `".5" is neither a number nor a word`,
		"scenario a\nsend go v=[1, 2 -> denied":  `f:2: the value of "v": it is not JSON`,
		"scenario a\nreading":                    "f:2: give at least one SENSOR=VALUE",
		"scenario a\nwait 5s":                    "f:2: wait takes a number of milliseconds",
		"scenario a\nwait 5 s":                   `f:2: "s" is one word too many`,
		"scenario a\ndone":                       "f:2: name the action that has finished",
		"scenario caf\xe9":                       "save it as UTF-8",
		strings.Repeat("rubbish\n", maxProblems): `f:10: "rubbish"`,
	} {
		if _, err := Parse("f", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(passing)
	f.Fuzz(func(t *testing.T, text string) {
		if file, err := Parse("f", []byte(text)); err == nil && len(file.scenarios) == 0 {
			t.Error("a file with no scenarios was taken, and would pass")
		}
	})
}
