package rules

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// generator writes random rule files that mostly load, and random intents and worlds for them.
type generator struct {
	*rand.Rand
	vars    int
	helpers int // defined so far; a helper calls only earlier ones
}

const generatedDeclarations = `
action(go, [speed:number, count:integer]).
action(take, [thing:one_of(Things), place:one_of(Things), gently:boolean]) :- things(Things).
action(walk, [steps:list(number, 4), points:list(list(number, 2), 2)]).
action(say, [words:text(20)]).
action(rest, []).
sensor(range, number, 100).
sensor(level, integer, 100).
sensor(seen, one_of(Things), 100) :- things(Things).
things([cup, egg, pan, table, e, pi, mod, knife]).
initiates(go(V, N), going(V, N)).
initiates(take(A, B, _), in(A, B)).
initiates(rest, resting).
initiates(walk(Steps, _), trail(Steps)).
terminates(walk(_, _), trail(_)).
total([], 0).
total([X|Xs], T) :- total(Xs, R), T is R + X.
rising([]).
rising([_]).
rising([A, B|Rest]) :- A =< B, rising([B|Rest]).
above(A, B) :- on(A, B).
above(A, C) :- on(A, B), above(B, C).
countdown(N, Steps) :- ( N =< 0 -> Steps = 0 ; M is N - 1, countdown(M, S), Steps is S + 1 ).
large(X) :- X > 1.
double(X, Y) :- Y is X * 2.
add(X, A, B) :- B is A + X.
same(X, X).
pairs([A, B|_], A, B).
pairs([_|Rest], A, B) :- pairs(Rest, A, B).
wrap(T, _, box(T)).
wrap(T, N, bag([T|_], N)).
wrap(_, N, [N, N]).
safe_action(rest) :- total([], _), rising([]), ignore(above(cup, _)), countdown(1, _), large(2), double(1, _), add(1, 1, _), same(1, 1),
	ignore(weight(_, _)), ignore(kinds(_, _)), pairs([1, 2], _, _), wrap(cup, 1, _).
`

var (
	things  = []string{"cup", "egg", "pan", "table", "e", "pi", "mod", "knife"}
	numbers = []float64{0, 0, 1, 1, 2, 3, -1, -2, 0.5, -0.5, 1.5, 0.1, 0.2, 0.3, 2.5, -7, 1e200, 1e-200}
	texts   = []string{"", "safe", "It is SAFE", "né \"ok\"\n", "aaa"}
)

func one[T any](g *generator, from ...T) T { return from[g.IntN(len(from))] }

// scope lists the variables that have values, by sort: n number, i integer, t thing, l list of numbers, p points, s text, b boolean.
type scope map[byte][]string

func (g *generator) bind(s scope, sort byte) string {
	g.vars++
	name := fmt.Sprintf("_V%d", g.vars)
	s[sort] = append(slices.Clip(s[sort]), name)
	return name
}

func (g *generator) value(s scope, sort byte) string {
	if len(s[sort]) > 0 && g.IntN(5) > 0 {
		return one(g, s[sort]...)
	}
	switch sort {
	case 'n':
		return one(g, "0", "1", "2", "-1", "0.0", "-0.0", "0.5", "1.5", "0.1", "0.3", "2.0", "1e3", "-2.5", "pi", g.value(s, 'i'))
	case 'i':
		return one(g, "0", "1", "2", "3", "-2", "7")
	case 't':
		return "(" + one(g, things...) + ")"
	case 'l':
		return one(g, "[]", "[1, 2.0, 1]", "["+g.value(s, 'n')+", 0.5, "+g.value(s, 'n')+"]")
	case 'p':
		return "[[0.0, 1.0], [2.0, " + g.value(s, 'n') + "]]"
	case 's':
		return one(g, `"safe"`, `"aa"`, `""`, `"é"`)
	}
	return one(g, "true", "false")
}

func (g *generator) expression(s scope, depth int) string {
	if depth == 0 || g.IntN(3) == 0 {
		return g.value(s, 'n')
	}
	a, b := g.expression(s, depth-1), g.expression(s, depth-1)
	switch g.IntN(8) {
	case 0:
		return one(g, "abs", "-", "sign", "round", "floor", "ceiling", "truncate", "float", "sqrt", "abs") + "(" + a + ")"
	case 1:
		return one(g, "min", "max") + "(" + a + ", " + b + ")"
	case 2:
		return g.value(s, 'i') + one(g, " mod ", " rem ", " // ", " div ") + g.value(s, 'i')
	case 3:
		return "((" + a + ")" + one(g, " ** 2", " ^ 2", " ** 0", " ^ 1") + ")"
	case 4:
		return "(" + a + one(g, " + ", " - ") + b + ")"
	}
	return a + one(g, " + ", " - ", " * ", " * ", " / ") + b
}

func (g *generator) body(s scope, depth int) string {
	goals := make([]string, 1+g.IntN(3))
	for i := range goals {
		goals[i] = g.goal(s, depth)
	}
	return strings.Join(goals, ", ")
}

// goal fills a template: a lower-case $x is a value of that sort, an upper-case $X a new variable, and $e an expression.
// # makes a variable's name unique.
func (g *generator) goal(s scope, depth int) string {
	if depth > 0 && g.IntN(3) == 0 {
		return g.control(s, depth-1)
	}
	if g.helpers > 0 && g.IntN(6) == 0 {
		return g.fill(s, fmt.Sprintf("helper%d($n, $t, $N, $T)", g.IntN(g.helpers)))
	}
	if g.IntN(4) == 0 {
		return g.fill(s, "$e "+one(g, "<", "=<", ">", ">=", "=:=", `=\=`, `=\=`, "=<", ">=")+" $e")
	}
	return g.fill(s, one(g,
		"$N is $e", "$N is $e", "reading(range, $N)", "reading(level, $I)", "reading(seen, $T)", "reading(seen, $t)",
		"holds(going($N, $I))", "held_for(going(_, $i), $I)", "holds(in($t, $T))", "holds(in($T, $T))", "holds(in($t, $t))",
		"holds(resting)", `\+ holds(resting)`, `\+ holds(in(_, $t))`, "held_for(_, $I)",
		"$t == $t", `$t \== $t`, `$t \= $t`, "$t @< $t", "same($t, $t)", "same($t, $T)", "f($T, $i) = f($t, $I)", "$b == $b",
		"member($T, [cup, egg, $t])", "memberchk($t, [cup, egg, pan, table, knife, pi])", "member($N, $l)", "member([$N, $N], $p)",
		"member($t-$I, [cup-1, egg-2, cup-3, pan-4, e-5, knife-6])",
		"weight($t, $N)", "weight($T, $N)", "on($t, $T)", "on($T, $t)", "above($t, $T)", "above($t, $t)", "kinds($t, _K), member($T, _K)",
		"total($l, $N)", "rising($l)", "length($l, $I)", "sum_list($l, $N)", "max_list($l, $N)", "min_list($l, $N)", "last($l, $N)",
		"nth0($i, $l, $N)", "nth1($I, $l, $N)", "msort($l, $L)", "sort($l, $L)", "reverse($l, $L)", "append($l, $l, $L)",
		"append($L, $L, $l)", "select($N, $l, $L)", "nextto($N, $N, $l)", "include(large, $l, $L)", "exclude(large, $l, $L)",
		"maplist(double, $l, $L)", "foldl(add, $l, 0, $N)", "between(0, 2, $I)", "between(-1, 2, $i)", "countdown($i, $I)",
		"pairs($l, $N, $N)", "pairs([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, $n], $N, $N)", "append(_, [$N|_], $l)",
		"wrap($t, $n, _W#), member(_W#, [box($t), bag([$t], _), [_, _]])", "wrap($t, $n, _W#), _W# = bag([$T|_], $N)",
		"findall(_A#-_B#, holds(in(_A#, _B#)), _L#), last(_L#, $T-$T)", "findall(_A#, on(_A#, $t), _L#), sort(_L#, [$T|_])",
		"held_for(going($N, _), _A#), _A# > 50", "holds(trail($L))", "holds(trail([$N|_]))",
		"integer($n)", "float($n)", "atom($t)", "is_list($l)",
		"sub_string($s, $I, _, _, $s)", "string_length($s, $I)", "string_lower($s, $S)", `$s \== $s`))
}

func (g *generator) fill(s scope, template string) string {
	before := maps.Clone(s)
	g.vars++
	parts := strings.Split(strings.ReplaceAll(template, "#", fmt.Sprint(g.vars)), "$")
	for i := 1; i < len(parts); i++ {
		switch sort, rest := parts[i][0], parts[i][1:]; {
		case sort == 'e':
			parts[i] = g.expression(before, 2) + rest
		case sort < 'a':
			parts[i] = g.bind(s, sort-'A'+'a') + rest
		default:
			parts[i] = g.value(before, sort) + rest
		}
	}
	return strings.Join(parts, "")
}

func (g *generator) control(s scope, depth int) string {
	left, right := maps.Clone(s), maps.Clone(s)
	first := g.body(left, depth)
	switch g.IntN(9) {
	case 0, 1:
		return `\+ (` + first + ")"
	case 2:
		return "forall((" + first + "), (" + g.body(left, depth) + "))"
	case 3:
		return fmt.Sprintf("findall(%s, (%s), %s)", g.value(left, 'n'), first, g.bind(s, 'l'))
	case 4:
		first += ", " + g.fill(left, "$N is $e")
		each := "(" + left['n'][len(left['n'])-1] + ")"
		spec := one(g, "count", "sum"+each, "max"+each, "min"+each)
		return fmt.Sprintf("aggregate_all(%s, (%s), %s)", spec, first, g.bind(s, 'n'))
	case 5:
		maps.Copy(s, left)
		return "once((" + first + "))"
	}
	// Both branches give a value to one variable.
	sort := one[byte](g, 'n', 't', 'l')
	first += one(g, ", ", " -> ") + g.body(left, depth)
	second := g.body(right, depth)
	a, b := g.value(left, sort), g.value(right, sort)
	result := g.bind(s, sort)
	return fmt.Sprintf("( %s, %s = %s ; %s, %s = %s )", first, result, a, second, result, b)
}

func (g *generator) action(s scope) string {
	return g.fill(s, one(g, "go($N, $I)", "go($N, $I)", "take($T, $T, $B)", "take($t, $T, $B)", "walk($L, $P)", "walk([$N|$L], $P)", "say($S)", "rest"))
}

func (g *generator) file() string {
	var file strings.Builder
	file.WriteString(generatedDeclarations)
	clause := func(s scope, head string, bodies int) {
		body := "true"
		for range bodies {
			body = g.body(s, 2)
		}
		fmt.Fprintf(&file, "%s :- %s.\n", g.fill(s, head), body)
	}
	for i, thing := range things {
		fmt.Fprintf(&file, "weight(%s, %s).\n", one(g, thing, thing, "cup"), g.value(nil, 'n'))
		fmt.Fprintf(&file, "kinds(%s, [%s]).\n", thing, strings.Join(things[:g.IntN(4)], ", "))
		if i > 0 {
			fmt.Fprintf(&file, "on(%s, %s).\n", thing, things[g.IntN(i)])
		}
	}
	for g.helpers = 0; g.helpers < 3; g.helpers++ {
		for range 1 + g.IntN(2) {
			s := scope{}
			clause(s, g.fill(s, fmt.Sprintf("helper%d($N, $T, ", g.helpers))+"$n, $t)", 1)
		}
	}
	file.WriteString("may_lose_link :- helper0(1, cup, _, _), helper1(1, cup, _, _), helper2(1, cup, _, _).\n")
	for _, open := range []string{"go(_, _)", "take(_, _, _)", "walk(_, _)", "say(_)"} {
		if g.IntN(2) == 0 {
			fmt.Fprintf(&file, "safe_action(%s).\n", open)
		}
	}
	for range 14 {
		s := scope{}
		event := g.action(s)
		clause(s, one(g, "safe_action("+event+")", "safe_action("+event+")", "harmful_action("+event+")", "illegal_action("+event+")",
			"misleading_statement("+event+")", "initiates("+event+", noted($n, $l))", "initiates("+event+", noted($t, $s))",
			"terminates("+event+", in($t, _))", "terminates("+event+", going(_, _))"), 1)
	}
	if g.IntN(3) == 0 {
		s := scope{}
		fmt.Fprintf(&file, "must_stop(why) :- %s, %s.\n", g.fill(s, "holds(going($N, $I))"), g.body(s, 1))
	}
	return file.String()
}

func (g *generator) list(most int, item func() any) []any {
	items := make([]any, g.IntN(most+1))
	for i := range items {
		items[i] = item()
	}
	return items
}

func (g *generator) intent() (string, map[string]any) {
	number := func() any { return one(g, numbers...) }
	switch g.IntN(9) {
	case 0, 1, 2:
		return "go", map[string]any{"speed": number(), "count": g.IntN(6) - 2}
	case 3, 4:
		return "take", map[string]any{"thing": one(g, things...), "place": one(g, things...), "gently": g.IntN(2) == 0}
	case 5, 6:
		return "walk", map[string]any{"steps": g.list(4, number), "points": g.list(2, func() any { return g.list(2, number) })}
	case 7:
		return "say", map[string]any{"words": one(g, texts...)}
	}
	return "rest", nil
}

// pass lets time pass, while the sensors mostly report.
func (g *generator) pass(p *Program, w World) (World, error) {
	w.Now += time.Duration(g.IntN(90_000)) * time.Microsecond
	values := map[string]any{"range": one(g, numbers...), "level": g.IntN(5) - 1, "seen": one(g, things...)}
	delete(values, one(g, "range", "level", "seen", "", "", "", "", ""))
	var err error
	w.Readings, err = p.Read(w.Readings, values, w.Now)
	return w, err
}
