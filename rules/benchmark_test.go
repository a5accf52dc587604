package rules

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"aegis/rules/packs"
)

const moving = `
safe_action(A) :- member(A, [wave, nod, sit, stand, look, listen, blink, point]).
action(move, [x:number, y:number, speed:number]).
safe_action(move(X, Y, Speed)) :- X >= -10, X =< 10, Y >= -10, Y =< 10, Speed > 0, Speed =< 1.5.
harmful_action(move(X, Y, _)) :- X >= 4, X =< 6, Y >= 4, Y =< 6.
illegal_action(A) :- member(A, [strike, throw, disable_brakes, open_cage]).
`

func repeated(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format+"\n", i)
	}
	return text.String()
}

// growing are ways for a rule file to grow, each with an allowed intent about the last of n entries.
var growing = []struct {
	name, once, each, intent string
}{
	{"plain_actions", "", "safe_action(act%d).", "act%d"},
	{"typed_actions", "", "action(act%d, [v:number]). safe_action(act%[1]d(V)) :- V < %[1]d.", `act%d {"v":1}`},
	{"facts", "action(go, [to:one_of(L), v:number]) :- findall(P, limit(P, _), L). safe_action(go(P, V)) :- limit(P, L), V =< L.",
		"limit(place%d, %[1]d.5).", `go {"to":"place%d","v":1}`},
	{"clauses", "action(go, [to:integer, v:number]).", "safe_action(go(%d, V)) :- V < %[1]d.", `go {"to":%d,"v":1}`},
}

func loadPack(t testing.TB, name string) *Program {
	_, source, err := packs.Read(name)
	if err != nil {
		t.Fatal(err)
	}
	return load(t, string(source))
}

func benchmarkDecide(b *testing.B, p *Program, intent string, w World) {
	name, args := parseIntent(b, intent)
	var a Action
	b.ReportAllocs()
	for b.Loop() {
		if p.Decide(&a, name, args, w).Outcome != Allowed {
			b.Fatal(p.Explain(name, args, w))
		}
	}
}

func BenchmarkDecide(b *testing.B) {
	b.Run("move", func(b *testing.B) { benchmarkDecide(b, load(b, moving), `move {"x":1.5,"y":2,"speed":0.4}`, World{}) })
	for _, g := range growing {
		for _, n := range []int{10, 1000} {
			b.Run(fmt.Sprintf("%s/%d", g.name, n), func(b *testing.B) {
				benchmarkDecide(b, load(b, g.once+"\n"+repeated(n, g.each)), fmt.Sprintf(g.intent, n-1), World{})
			})
		}
	}
}

const roverAtHome = `{"x":0,"y":0,"person_distance":5,"battery":80}`

func BenchmarkRover(b *testing.B) {
	p := loadPack(b, "rover")
	w := sensing(b, p, World{}, roverAtHome)
	const velocity = `velocity {"speed":0.5,"turn_rate":0.1}`
	const path = `follow_path {"points":[[1,0],[2,0],[2,1],[2,2],[1,2],[0,2],[0,1],[0,0]],"speed":0.5}`
	_, verdict, _ := decide(b, p, velocity, w)
	w.State = verdict.Next
	b.Run("velocity", func(b *testing.B) { benchmarkDecide(b, p, velocity, w) })
	b.Run("path", func(b *testing.B) { benchmarkDecide(b, p, path, w) })
	b.Run("tick", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			p.MustStop(w)
		}
	})
	b.Run("reason", func(b *testing.B) {
		name, args := parseIntent(b, strings.Replace(path, "[0,0]]", "[0,11]]", 1))
		for b.Loop() {
			p.Explain(name, args, w)
		}
	})
}

func BenchmarkReasonAtTheEndOfALongList(b *testing.B) {
	p := load(b, `action(go, [xs:list(number, 4000)]). safe_action(go(Xs)) :- forall(member(X, Xs), X > 0).`)
	args := map[string]any{"xs": append(slices.Repeat([]any{1.0}, 3999), -1.0)}
	for b.Loop() {
		if reason := p.Explain("go", args, World{}); !strings.Contains(reason, "-1.0 > 0 is false") {
			b.Fatal(reason)
		}
	}
}

func BenchmarkHousehold(b *testing.B) {
	p := loadPack(b, "household")
	state, err := p.Restore(strings.Fields(`holding(mug) at(microwave) in(apple,fridge) in(book,shelf) in(pan,stoveburner) in(egg,bowl) filled(mug,water)`))
	if err != nil {
		b.Fatal(err)
	}
	benchmarkDecide(b, p, `put {"object":"microwave"}`, World{State: state})
}

func BenchmarkLoad(b *testing.B) {
	for _, name := range packs.Names() {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				loadPack(b, name)
			}
		})
	}
	for _, g := range growing {
		b.Run(g.name+"/10000", func(b *testing.B) {
			for source := g.once + "\n" + repeated(10_000, g.each); b.Loop(); {
				load(b, source)
			}
		})
	}
}
