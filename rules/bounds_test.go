package rules

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestRunawayRulesFail(t *testing.T) {
	for body, want := range map[string]string{
		"loop. loop :- loop":                                  "out of fuel",
		"left. left :- left, fail":                            "out of fuel",
		"deny. deny :- \\+ deny":                              "out of fuel",
		"between(1, 9000000000, N), N < 0":                    "out of fuel",
		"length(L, 900000000), L = []":                        "out of fuel",
		"append(A, _, B), A \\= B":                            "out of fuel",
		"findall(A, member(a, A), [])":                        "out of fuel",
		"\\+ X = f(X)":                                        "contain itself",
		"\\+ same(X, f(X)). same(X, X)":                       "contain itself",
		"X is 2 ** 53, X > 0":                                 "would pass 2^53",
		"X is 9 ** (9 ** 9), X > 0":                           "would pass 2^53",
		"\\+ 1.0e308 * 10 < 0":                                "too large",
		"\\+ 0.0 / 0 > 1":                                     "division by zero",
		"twice(1, 60, X), X > 0. " + twice:                    "parts",
		"twice(_, 60, X), twice(_, 60, Y), X = Y. " + twice:   "parts",
		"twice(_, 60, X), findall(X, true, [_]). " + twice:    "parts",
		"twice(a, 60, X), msort([X, X], [_, _]). " + twice:    "parts",
		"twice(a, 60, X), \\+ holds(X). " + twice + holdsSome: "parts",
	} {
		p, err := Load("rules.pl", []byte("safe_action(go) :- "+body+"."), Limits{Fuel: 5000, Timeout: never})
		if err != nil {
			t.Errorf("%s: %v", body, err)
			continue
		}
		if _, verdict, reason := decide(t, p, "go", World{}); verdict.Outcome != Failed || !strings.Contains(reason, want) || len(reason) > 500 {
			t.Errorf("%s: %v: %s", body, verdict.Outcome, reason)
		}
	}
}

const (
	twice     = "twice(X, N, Y) :- ( N =:= 0 -> Y = X ; M is N - 1, twice(X + X, M, Y) )"
	holdsSome = ". initiates(go, a + a)"
)

func TestFuelAndTimeBoundCompiledAndInterpretedRules(t *testing.T) {
	for compiled, body := range map[bool]string{
		true:  "\\+ ( between(1, 50, A), between(1, 50, B), A * B < -N )",
		false: "down(N). down(N) :- ( N > 0 -> M is N - 1, down(M) ; true )",
	} {
		source := []byte("action(go, [n:integer]). safe_action(go(N)) :- " + body + ".")
		for limits, want := range map[Limits]string{{Timeout: never}: "", {Fuel: 500, Timeout: never}: "out of fuel", {Timeout: time.Nanosecond}: "out of time"} {
			p, err := Load("rules.pl", source, limits)
			if err != nil || p.Report()[0].Compiled != compiled {
				t.Fatal(body, err)
			}
			if _, verdict, reason := decide(t, p, `go {"n":600}`, World{}); (verdict.Outcome == Allowed) != (want == "") || !strings.Contains(reason, want) {
				t.Errorf("%s, %+v: %v: %s", body, limits, verdict.Outcome, reason)
			}
		}
	}
}

func TestOversizeFilesAreRefused(t *testing.T) {
	for source, want := range map[string]string{
		strings.Repeat(" ", MaxSourceBytes+1):           "larger than",
		"p :- " + strings.Repeat("(", 100_000):          "deeper than",
		"p :- " + strings.Repeat("a, ", 50_000):         "longer than",
		repeated(20_001, "p(n%d)."):                     "different names",
		strings.Repeat("p :- q.\n", 1000):               "more problems",
		"action(A, []) :- loop(A). loop(A) :- loop(A).": "cannot be worked out",
	} {
		if _, err := Load("rules.pl", []byte(source), Limits{Timeout: never}); err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 20_000 {
			t.Errorf("%.30s: %.300v", source, err)
		}
	}
}

func TestDecisionsAndTicksDoNotAllocate(t *testing.T) {
	rover := loadPack(t, "rover")
	moved := sensing(t, rover, World{}, roverAtHome)
	_, verdict, _ := decide(t, rover, `velocity {"speed":0.5,"turn_rate":0}`, moved)
	moved.State = verdict.Next
	silent := moved
	silent.Now, silent.Readings = time.Millisecond, Readings{}
	p, args, text := load(t, typed+moving), typedArgs(), make([]byte, 0, 200)
	_, denied := parseIntent(t, `move {"x":5,"y":5,"speed":1}`)
	var a, kept Action
	work := func() {
		if p.Decide(&a, "move", denied, World{}).Outcome != Denied || p.Decide(&a, Sanitize("set"), args, World{}).Outcome != Allowed ||
			rover.MustStop(moved) || !rover.MustStop(silent) || rover.MayLoseLink(moved) {
			t.Fatal("wrong answer")
		}
		kept.CopyFrom(&a)
		kept.AppendArgs(text)
	}
	if allocations := testing.AllocsPerRun(200, work); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestAMillionMadeUpNamesLeaveMemoryFlat(t *testing.T) {
	p := load(t, `action(say, [words:text(40), to:one_of([all])]).
		safe_action(say(Words, _)) :- \+ sub_string(Words, 0, _, _, "safe").
		initiates(say(Words, _), said(Words)). terminates(say(_, _), said(_)).`)
	reference := interpreted(p)
	var a Action
	var w World
	heapAfter := func(from, to int) int64 {
		for i := from; i < to; i++ {
			name := fmt.Sprint("name_", i)
			intent, args := name, map[string]any{"words": name, "to": "all"}
			switch i % 8 {
			case 0:
				intent = "say"
			case 1:
				intent, args["to"] = "say", name
			}
			w.State = p.Decide(&a, intent, args, w).Next
			// These keep nothing either, but are too slow to run a million times.
			if i%500 < 2 {
				p.Explain(intent, args, w)
				reference.Decide(&a, intent, args, w)
				if _, err := p.Restore([]string{name + "(" + name + ")"}); err != nil {
					t.Fatal(err)
				}
			}
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heapAfter(0, 10_000)
	if grown := heapAfter(10_000, 1_010_000) - before; grown > 100_000 || len(w.State.Terms()) != 1 {
		t.Errorf("the heap grew by %d bytes, with %d states", grown, len(w.State.Terms()))
	}
	runtime.KeepAlive(reference)
}

func TestProgramIsSafeForConcurrentUse(t *testing.T) {
	p := load(t, driving)
	w := sensing(t, p, World{}, `{"person_distance":9}`)
	var wg sync.WaitGroup
	for seconds := range 10 {
		wg.Go(func() {
			for range 100 {
				_, verdict, _ := decide(t, p, fmt.Sprintf(`drive {"speed":1,"seconds":%d}`, seconds), w)
				if got, ok := verdict.Next.Terms(), seconds >= 1 && seconds <= 5; ok != (len(got) == 1 && got[0] == fmt.Sprintf("driving(%d.0)", seconds)) {
					t.Error(seconds, got)
				}
			}
		})
	}
	wg.Wait()
}
