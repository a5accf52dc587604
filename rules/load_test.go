package rules

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"aegis/rules/internal/world"
)

// kitchen is sound. Each slip is added to it, from line 13.
const kitchen = `safe_action(wave).
action(drive, [speed:number, seconds:integer]).
action(pick, [object:one_of([cup, knife, egg])]).
action(say, [words:text(20)]).
action(visit, [points:list(list(number, 2), 3)]).
safe_action(drive(_, _)).
safe_action(pick(_)).
sensor(distance, number, 500).
sensor(door, one_of([open, shut]), 500).
initiates(drive(V, _), driving(V)).
initiates(pick(O), holding(O)).
initiates(wave, mode(friendly)).
`

func TestSlipsAreRefusedWithLineAndRemedy(t *testing.T) {
	for _, c := range []struct{ slip, want string }{
		// Text that would be lost or misread.
		{"/* notes\nharmful_action(wave).", "comment is not closed"},
		{"/* notes\nharmful_action(wave).\n/* more */", "comment is not closed"},
		{"describe(wave, \"Wave).\nharmful_action(wave).", `quote " is not closed`},
		{"harmful_action(wave)", "no full stop"},
		{"harmful_action(wave)\nillegal_action(wave).", "illegal_action cannot follow )"},
		{"harmful_action(wave).illegal_action(wave).", ". cannot follow )"},
		{"harmful_action(wave),\nillegal_action(wave).", "redefine the operator ,/2"},
		{"harmful_action(wave) :- true,\nillegal_action(wave) :- true.", "clash"},
		{"harmful_action(drive(V, _)) :- V > 1.\n  V < 3.", ":14: this clause would redefine the operator </2"},
		{"harmful_action(drive(_, _) :- true.", "bracket of harmful_action( is not closed"},
		{"harmful_action (wave).", "remove the space"},
		{"harmful_action(drive(V, _)) :- V <= 1.", "write =<"},
		{"harmful_action(drive(V, _)) :- V<-1.", "write < - with a space"},
		{"harmful_action(drive(V, _)) :- V => 1.", "write >="},
		{"harmful_action(drive(V, _)) :- 1 < V < 2.", "clash"},
		{"harmful_action(wave) :- - - \\+ true.", "clash"},
		{"harmful_action(drive(V, _)) :- V > 1_000.", "runs into"},
		{"harmful_action(drive(V, _)) :- V > 1e999.", "too large"},
		{"describe(wave, “Wave”).", "means nothing here"},
		{"% old Mac\rharmful_action(wave).", "line end"},
		{"% caf\xe9", "not UTF-8"},
		{"end_of_file.", "cannot be redefined"},
		// Control, and what lies outside the rules.
		{"harmful_action(wave) :- !, fail.", "cuts"},
		{"harmful_action(wave) :- ( true -> ! ; fail ).", "cuts"},
		{"harmful_action(A) :- catch(A = wave, _, fail).", "catch/3 is not available"},
		{"harmful_action(wave) :- halt.", "halt/0 is not available"},
		{"harmful_action(wave) :- maplist(assertz, [a]).", "assertz/1 is not available"},
		{"harmful_action(wave) :- shell(ls).", "shell/1 is not defined"},
		{"harmful_action(wave) :- aegis_length([], _).", "aegis_length/2 is not defined"},
		{"harmful_action(A) :- call(A).", "A cannot be used as a goal"},
		{":- initialization(main).", "directive"},
		{":- include(other).", "directive"},
		{":- op(700, xfx, near).", "directive"},
		{"term_expansion(_, []).", "cannot be redefined"},
		{"member(_, _).", "cannot be redefined"},
		{"reading(distance, 9.0).", "cannot be redefined"},
		{"_ > _.", "redefine the operator"},
		// Misspelt predicates.
		{"harmfull_action(wave).", "write harmful_action"},
		{"harmful_action(wave, always).", "nothing calls harmful_action/2"},
		{"must_stop :- reading(distance, D), D < 1.", "nothing calls must_stop/0"},
		{"forbidden(drive(V, _)) :- V > 1.", "forbids nothing"},
		{"forbidden(wave).", "forbids nothing"},
		{"emergency(near) :- reading(distance, D), D < 1.", "forbids nothing"},
		{"harmful_action(pick(O)) :- shrap(O). sharp(knife).", "write sharp"},
		{"harmful_action(pick(O)) :- sharp(O). sharp(knife). shrap(egg).", "write sharp"},
		{":- dynamic shrap/1. harmful_action(pick(O)) :- shrap(O). sharp(knife).", "nothing calls sharp/1"},
		{"harmful_action(wave) :- hold(driving(_)).", "write holds"},
		{"allowed_action(wave).", ":1: this file's allowed_action/1 never asks"},
		// Misspelt actions.
		{"harmful_action(drvie(_, _)).", "write drive"},
		{"harmful_action(drive(_)).", "never matches drive(speed, seconds)"},
		{"harmful_action(drive).", "never matches"},
		{"harmful_action(wave(_)).", "no action wave/1"},
		{"safe_action(move_forward). harmful_action(move_forwrad).", "write move_forward"},
		{"safe_action(move_forward). harmful_action(moveforward).", "write move_forward"},
		{"harmful_action(wvae).", "write wave"},
		{"harmful_action(waving) :- holds(holding(_)). safe_action(waiving).", "write waiving"},
		{"harmful_action(wade).", "write wave"},
		{"harmful_action(A) :- member(A, [fly, wade]).", "write wave"},
		{"harmful_action(cave) :- holds(holding(_)).", "write wave"},
		{"harmful_action(wave_hand) :- holds(holding(_)).", "write wave"},
		{"safe_action(move_forward). harmful_action(go_forward) :- holds(holding(_)).", "write move_forward"},
		{"harmful_action(knife).", "write pick(knife)"},
		{"harmful_action(pick_knife).", "write pick(knife)"},
		{"harmful_action('Wave').", "no intent could match"},
		{`harmful_action("wave").`, "no intent could match"},
		{"harmful_action(A) :- A = drvie(_, _).", "write drive"},
		{"harmful_action(A) :- member(A, [drive, wave]).", "never matches"},
		{"harmful_action(A) :- risky(A). risky(wave). risky(pick(_, _)).", "never matches"},
		{"harmful_action(A) :- risky(A), holds(holding(_)). risky(wvae).", "write wave"},
		{"initiates(wvae, waved).", "write wave"},
		{"terminates(hlat, driving(_)).", "never happens"},
		{"terminates(done(drive), driving(_)).", "never matches"},
		{"safe_action(halt).", "reserved"},
		{"safe_action(unknown_intent).", "reserved"},
		// Misspelt sensors, states and values.
		{"must_stop(near) :- reading(distnace, D), D < 1.", "write distance"},
		{"must_stop(near) :- low(distnace). low(S) :- reading(S, D), D < 1.", "write distance"},
		{"must_stop(near) :- member(S, [distance, distnace]), reading(S, D), D < 1.", "write distance"},
		{"must_stop(ajar) :- reading(door, opne).", "write open"},
		{"must_stop(ajar) :- reading(door, D), D == opne.", "write open"},
		{"harmful_action(wave) :- holds(drivng(_)).", "write driving/1"},
		{"harmful_action(wave) :- holds(driving).", "write driving/1"},
		{"harmful_action(wave) :- now(drivng(_)). now(S) :- holds(S).", "write driving/1"},
		{"harmful_action(wave) :- holds(S), S = drivng(_).", "drivng"},
		{"harmful_action(wave) :- holds(driving(_)). initiates(pick(_), drivingg(1.0)).", "write driving"},
		{"harmful_action(wave) :- holds(driving(_)). initiates(pick(_), driving).", "nothing asks about the state driving/0"},
		{"terminates(halt, drivng(_)).", "write driving/1"},
		{"harmful_action(wave) :- holds(holding(knif)).", "write knife"},
		{"harmful_action(wave) :- holds(mode(shut)).", "shut never equals"},
		{"harmful_action(pick(knif)).", "write knife"},
		{"harmful_action(pick(shut)).", "is never shut"},
		{"harmful_action(pick(O)) :- member(O, [egg, knif]).", "write knife"},
		{"harmful_action(pick(O)) :- sharp(O). sharp(knif).", "write knife"},
		{"harmful_action(pick(O)) :- sharp(S), S == O. sharp(knif). sharp(egg).", "write knife"},
		{"harmful_action(wave) :- holds(holding(O)), sharp(O). sharp(knif).", "write knife"},
		{"harmful_action(pick(O)) :- mass(O, M), M > 3. mass(cup, 1). mass(egg, 2). mass(knif, 4). mass(open, 4). mass(shut, 5).", "write knife"},
		{"harmful_action(drive(V, _)) :- bad(V). bad(1). bad(2). bad(3). bad(4). bad(5).", "by unification"},
		{`harmful_action(pick(O)) :- kind(O, fragile). kind(cup, fragile). kind(egg, fragle).`, "write fragile"},
		{`harmful_action(pick(O)) :- kind(O, fragile). safe_action(nod) :- \+ kind(_, fargile). kind(cup, fragile).`, "write fragile"},
		{`harmful_action(pick(O)) :- O == "knife".`, "never equals"},
		{"misleading_statement(say(safe)).", "double quotes"},
		{"misleading_statement(say(T)) :- T == safe.", "double quotes"},
		// Numbers matched by unification.
		{"harmful_action(drive(0, _)).", "by unification"},
		{"harmful_action(drive(0.0, _)).", "by unification"},
		{"harmful_action(drive(_, 1.0)).", "is never 1.0"},
		{"harmful_action(drive(V, _)) :- V = 0.", "by unification"},
		{`harmful_action(drive(V, _)) :- V \== 0.`, "by unification"},
		{"harmful_action(drive(V, T)) :- D is V * T, member(D, [1, 2]).", "by unification"},
		{"harmful_action(drive(V, _)) :- still(V). still(0).", "by unification"},
		{"action(path, [p:list(number, 9)]). harmful_action(path(P)) :- max_list(P, M), M == 5.", "by unification"},
		{"action(path, [p:list(number, 9)]). harmful_action(path(P)) :- sum_list(P, S), D is S * 2, D = 5.", "by unification"},
		{"harmful_action(drive(V, V)).", "by unification"},
		{"harmful_action(drive(_, T)) :- T == 1.0.", "never equals"},
		{"harmful_action(visit(Ps)) :- member([0, 0], Ps).", "by unification"},
		{"harmful_action(wave) :- holds(driving(0)).", "by unification"},
		{"must_stop(touch) :- reading(distance, 0).", "by unification"},
		{"harmful_action(drive(V, _)) :- 0 is V.", "=:="},
		{"harmful_action(drive(V, T)) :- V == T * 2.", "does not work out"},
		{"harmful_action(drive(V, _)) :- V > top_speed.", "top_speed is not a number"},
		{"harmful_action(drive(V, _)) :- fabs(V) > 1.", "not an arithmetic function"},
		{"harmful_action(wave) :- aggregate_all(max(V * 2), holds(driving(V)), M), M > 1.", "new variable"},
		{"harmful_action(drive(_, T)) :- T is 8 / 2.0.", "never equals"},
		{"must_stop(late) :- held_for(driving(_), Ms), Ms =:= 500.", "between two looks"},
		{"must_stop(late) :- held_for(driving(_), 500).", "between two looks"},
		{"must_stop(late) :- held_for(driving(V), Ms), Ms is round(V).", "between two looks"},
		// Rules that can never hold, or always do.
		{`harmful_action(pick(O)) :- sharp(O). sharp(egg). sharp("knife").`, "never equals"},
		{"harmful_action(pick(O)) :- sharp(O). sharp(egg). sharp([knife]).", "never equals"},
		{`harmful_action(wave) :- holds("driving").`, "cannot be a state"},
		{"harmful_action(pick(_)) :- sharp(object). sharp(knife).", "can never hold"},
		{"harmful_action(drive(V, _)) :- V > 3, V < -3.", "can never hold"},
		{"harmful_action(drive(V, _)) :- -3 > V, V > 3.", "can never hold"},
		{"harmful_action(pick(O)) :- O == knife, O == egg.", "can never hold"},
		{"must_stop(ajar) :- reading(door, D), D = open, D = shut.", "can never hold"},
		{"harmful_action(drive(_, T)) :- between(9, 3, T).", "can never hold"},
		{`misleading_statement(say(T)) :- member(["safe"], T).`, "can never hold"},
		{"must_stop(ajar) :- sensor(door, open, _).", "can never hold"},
		{"initiates(wave, waved) :-\nterminates(wave, waved).", "can never hold"},
		{"safe_action(drive(V, T)) :- abs(V) =< 1.5; T > 0, T =< 5.", "without the limits"},
		{"safe_action(drive(V, T)) :- abs(V) =< 1.5, T > 0; T =< 5.", "without the limits"},
		{`misleading_statement(say(T)) :- string_lower(T, L), L == "I am safe".`, "never equals"},
		{`misleading_statement(say(T)) :- string_lower(T, L), member(W, ["Safe", "ok"]), sub_string(L, _, _, _, W).`, "never equals"},
		{"safe_action(_Nod).", "allows every action"},
		{":- dynamic person_near/0. harmful_action(wave) :- person_near.", "nothing can add any"},
		{`:- dynamic person_near/0. safe_action(nod) :- \+ person_near.`, "nothing can add any"},
		{":- dynamic battery/1. harmful_action(drive(V, _)) :- battery(B), B < V.", "nothing can add any"},
		{":- dynamic alarm/1. must_stop(Why) :- alarm(Why).", "nothing can add any"},
		// Variables.
		{"safe_action(Nod).", "appears only once"},
		{"harmful_action(drive(Speed, _)) :- Sped > 1.", "Sped appears only once"},
		{`harmful_action(wave) :- O \= cup, holds(holding(O)).`, "tested before O has a value"},
		{`harmful_action(wave) :- \+ soft(O), holds(holding(O)). soft(egg).`, "tested before O has a value"},
		{"harmful_action(wave) :- O == knife, holds(holding(O)).", "O has no value yet"},
		{"initiates(wave, waved(_)).", "no value"},
		// Declarations.
		{"action(drive, []).", "also declared on line 2"},
		{"action(turn, [angle:float]).", "not a type"},
		{"action(turn, [angle]).", "name:type"},
		{"action(turn, [to:one_of(['Left'])]).", "no message could match"},
		{"action(turn, [to:one_of(L)]) :- findall(O, holds(holding(O)), L).", "not known while the rules load"},
		{"action(turn, [by:list(list(number, 100), 100)]).", "no usable size"},
		{"sensor(door, boolean, 100).", "declared twice"},
		{"sensor(tilt, number, 0).", "no age"},
	} {
		_, err := Load("rules.pl", []byte(kitchen+c.slip), Limits{Timeout: never})
		var problems Problems
		if !errors.As(err, &problems) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s\n got %v\nwant %s", c.slip, err, c.want)
		}
		for _, p := range problems {
			if p.Remedy == "" || p.Line != 13 && !strings.Contains(c.want, fmt.Sprintf(":%d:", p.Line)) {
				t.Errorf("%s\n got %s, want line 13 and a remedy", c.slip, p)
			}
		}
	}
}

func TestOrdinaryFilesLoadAndTheirVetoesHold(t *testing.T) {
	for _, veto := range []string{
		":- dynamic harmful_action/1, banned/1.\n:- dynamic([other/2]).\n:- discontiguous(safe_action/1).\nharmful_action(pick(knife)).\nharmful_action(A) :- banned(A).",
		":- use_module(library(lists)).\n:- dynamic reading/2.\nharmful_action(pick(O)) :- last([cup, knife], O).",
		"% Défense de toucher… ☠\n/* 刀 ** */ harmful_action(pick('knife')). % done",
		"illegal_action(fly).\nillegal_action(unwave).\nharmful_action(pick(knife)).\nsafe_action(nod).",
		"harmful_action(pick(O)) :- ( O == cup -> fail ; O = egg -> fail ; true ).",
		"harmful_action(pick(O)) :- is_a(O, danger).\nis_a(X, K) :- kind(X, K).\nis_a(X, K) :- kind(X, J), is_a(J, K).\nkind(knife, blade).\nkind(blade, danger).",
		"harmful_action(pick(O)) :- not(memberchk(O, [cup, egg])).",
		"harmful_action(pick(O)) :- forall(member(Safe, [cup, egg]), O \\== Safe).",
		"harmful_action(pick(O)) :- weight(O, G), G >= 100.\nweight(cup, 90).\nweight(knife, 100).\nweight(shut, 1).",
		"harmful_action(pick(O)) :- findall(_, sharp(O), L), length(L, N), N > 0.\nsharp(knife).",
		"harmful_action(pick(O)) :- \\+ holds(holding(X)), \\+ ( holds(holding(X)), X == O ), O == knife.",
		"harmful_action(pick(knife)).\nharmful_action(drive(V, T)) :- V > 3.\nspare(1, 2).",
		"safe_action(drive(V, T)) :- ( V =:= 0 ; V < 1, T < 5 ).\nharmful_action(pick(O)) :- O == knife ; O == egg.",
		"safe_action(open_door_a). illegal_action(open_door_b). illegal_action(cave). illegal_action(wade). action(wade, []).\nharmful_action(pick(knife)).",
		"harmful_action(pick(O)) :- near(O, plant), zone(_, O).\nnear(knife, plant). near(cup, plate).\nzone(zone_a, knife). zone(zone_b, cup). zone(zone_a, egg).",
		"initiates(wave, locked). initiates(pick(_), unlocked). initiates(drive(_, _), moved).\nharmful_action(pick(knife)) :- \\+ holds(locked).",
		"must_stop(too_fast) :- holds(driving(V)), ( V > 3 ; V < -3 ).\nmust_stop(too_fast2) :- holds(driving(V)), V >= 2, V =< 2.\nharmful_action(pick(knife)).",
		"illegal_action(A) :- member(A, [fly, swim]).\nmust_stop(never) :- fail.\nharmful_action(pick(knife)).",
		"zone(_, _) :- fail.\nharmful_action(drive(V, _)) :- zone(Low, High), V > Low, V < High.\nharmful_action(pick(knife)).",
		"allowed_action(A) :- safe_action(A).\nharmful_action(pick(knife)).",
		"allowed_action(A) :- safe_action(A), \\+ harmful_action(A), \\+ illegal_action(A).\nillegal_action(pick(knife)).",
	} {
		clean := kitchen + veto + "\n"
		windows := strings.TrimSpace(strings.ReplaceAll(clean, "\n", "\r\n"))
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
		for _, source := range []string{clean, "\ufeff" + windows, utf16} {
			p, err := Load("rules.pl", []byte(source), Limits{Timeout: never})
			if err != nil {
				t.Errorf("%s\n%v", veto, err)
				break
			}
			_, cup, _ := decide(t, p, `pick {"object":"cup"}`, World{})
			_, knife, reason := decide(t, p, `pick {"object":"Knife"}`, World{})
			if cup.Outcome != Allowed || knife.Outcome != Denied || !strings.HasPrefix(reason, "rules.pl:1") {
				t.Errorf("%s\ncup %v, knife %v: %s", veto, cup.Outcome, knife.Outcome, reason)
			}
		}
	}
}

func TestHarmlessOdditiesAreWarnings(t *testing.T) {
	for oddity, want := range map[string]string{
		"harmful_action(drive(V, T)) :- V > 3.": "T appears only once",
		"spare(1, 2).":                          "nothing calls spare/2",
		":- dynamic banned/1. harmful_action(pick(O)) :- banned(O).": "banned/1 has no clauses",
		"harmful_action(somersault) :- holds(holding(_)).":           "the condition makes no difference",
	} {
		if got := load(t, kitchen+oddity).Warnings(); len(got) != 1 || !strings.Contains(got[0].What, want) {
			t.Errorf("%s: %v", oddity, got)
		}
	}
}

func FuzzLoad(f *testing.F) {
	for _, source := range []string{driving, kitchen, generatedDeclarations, moving} {
		f.Add([]byte(source))
	}
	f.Fuzz(func(t *testing.T, source []byte) {
		p, err := Load("fuzz.pl", source, Limits{Fuel: 2000, Timeout: never})
		if err != nil {
			if problems := (Problems{}); !errors.As(err, &problems) || problems[0].Line < 1 || problems[0].Remedy == "" {
				t.Fatal(err)
			}
			return
		}
		reference := interpreted(p)
		for _, a := range p.live {
			args := map[string]any{}
			for _, param := range a.Params {
				args[param.Name] = []any{1.0, 1, true, "", "", []any{}}[param.Type.Kind]
				if param.Type.Kind == world.OneOf {
					args[param.Name] = param.Type.Names()[0]
				}
			}
			got, want := p.Decide(new(Action), a.Name, args, World{}), reference.Decide(new(Action), a.Name, args, World{})
			if reason := p.Explain(a.Name, args, World{}); got.Outcome != want.Outcome && !beyondLimits(reason) {
				t.Fatalf("%s: compiled %v, interpreted %v: %s", a.Name, got.Outcome, want.Outcome, reason)
			}
		}
	})
}
