package smt

import (
	"fmt"
	"math"
	"math/big"
	"runtime"
	"strings"
	"testing"
)

// translate gives the formula of the function F, for the machine the test runs on.
func translate(t *testing.T, source string) (*Formula, error) {
	t.Helper()
	p, err := Load(map[string][]byte{"f.go": []byte("package p\n" + source)}, runtime.GOARCH)
	if err != nil {
		t.Fatalf("%v in\n%s", err, source)
	}
	return p.Translate(p.Func("F"))
}

// observation is what compiled Go did with some arguments.
type observation struct {
	given  []Term // equations that fix the inputs
	result any    // nil if it panicked, wrapped or lost bits
}

func is(input string, v any) Term { return apply("=", Term(input), Literal(v)) }

// wantAgreement checks that the formula allows what was observed, and nothing else.
func wantAgreement(t *testing.T, source string, observations []observation) {
	t.Helper()
	f, err := translate(t, source)
	if err != nil {
		t.Fatal(err)
	}
	faults := []Term{"false", "false"}
	for _, fault := range f.Faults {
		faults = append(faults, fault.When)
	}
	var questions []Term
	for _, o := range observations {
		agrees := apply("or", faults...)
		if o.result != nil {
			agrees = apply("and", Not(agrees), apply("=", f.Result, Literal(o.result)))
		}
		given := apply("and", o.given...)
		questions = append(questions, apply("and", given, agrees), apply("and", given, Not(agrees)))
	}
	for _, solver := range Solvers {
		possible, err := solver.Possible(t.Context(), f, questions...)
		if err != nil {
			t.Fatal(err)
		}
		for i, o := range observations {
			if !possible[2*i] || possible[2*i+1] {
				t.Fatalf("%s: given %s, Go gave %v, but the formula disagrees:\n%s", solver[0], o.given, o.result, source)
			}
		}
	}
}

type integer interface {
	int | int8 | int16 | int32 | int64 | uint | uint8 | uint16 | uint32 | uint64
}

func exactly[T integer](n T) *big.Int {
	exact, _ := new(big.Int).SetString(fmt.Sprint(n), 10)
	return exact
}

// unlessWrapped is got, or nil if the machine's answer is not the true one.
func unlessWrapped[T integer](got T, want *big.Int) any {
	if exactly(got).Cmp(want) != 0 {
		return nil
	}
	return got
}

// edges are the values of T on each side of its limits and of zero.
func edges[T integer]() []T {
	top := T(1)
	for top<<1 != 0 {
		top <<= 1
	}
	return []T{0, 1, top - 1, top, top + 1, ^T(1), ^T(0)}
}

func testIntegers[T integer](t *testing.T) {
	for expression, compiled := range map[string]func(a, b T) any{
		"a + b":  func(a, b T) any { return unlessWrapped(a+b, new(big.Int).Add(exactly(a), exactly(b))) },
		"a - b":  func(a, b T) any { return unlessWrapped(a-b, new(big.Int).Sub(exactly(a), exactly(b))) },
		"a < b":  func(a, b T) any { return a < b },
		"a >= b": func(a, b T) any { return a >= b },
	} {
		var observations []observation
		for _, a := range edges[T]() {
			for _, b := range edges[T]() {
				observations = append(observations, observation{[]Term{is("|$0:a|", a), is("|$1:b|", b)}, compiled(a, b)})
			}
		}
		wantAgreement(t, fmt.Sprintf("func F(a, b %T) %T { return %s }", T(0), compiled(0, 0), expression), observations)
	}

	var conversions []observation
	for _, n := range edges[T]() {
		for _, a := range []int64{int64(n) - 1, int64(n), int64(n) + 1, math.MinInt64, math.MaxInt64} {
			conversions = append(conversions, observation{[]Term{is("|$0:a|", a), "true"}, unlessWrapped(T(a), exactly(a))})
		}
	}
	wantAgreement(t, fmt.Sprintf("func F(a int64) %T { return %[1]T(a) }", T(0)), conversions)
}

// `make prove` runs this package's tests with a 32-bit int as well.
func TestArithmeticAgreesWithCompiledGoAtEveryEdge(t *testing.T) {
	for _, test := range []func(*testing.T){
		testIntegers[int], testIntegers[int8], testIntegers[int16], testIntegers[int32], testIntegers[int64],
		testIntegers[uint], testIntegers[uint8], testIntegers[uint16], testIntegers[uint32], testIntegers[uint64],
	} {
		test(t)
	}
}

func TestInputsRangeOverTheirTypeAndNoFurther(t *testing.T) {
	for _, source := range []string{
		"func F(a int8) int8 { return a }",
		"func F(a [9]struct{ b [9]int8 }) int8 { return a[3].b[4] }",
	} {
		f, err := translate(t, source)
		if err != nil {
			t.Fatal(err)
		}
		result := string(f.Result)
		got, err := Solvers[0].Possible(t.Context(), f, is(result, -129), is(result, -128), is(result, 127), is(result, 128))
		if fmt.Sprint(got) != "[false true true false]" {
			t.Errorf("%s: %v, %v", source, got, err)
		}
	}
}

func TestConstructsOutsideTheSubsetAreRefused(t *testing.T) {
	for source, want := range map[string]string{
		"func F(a int) int { for a > 0 { a-- }; return a }":                    "a loop",
		"func F(a int) int { again: if a > 0 { a--; goto again }; return a }":  "a loop",
		"func F(a int) int { if a > 0 { return F(a-1) }; return 0 }":           "recursion",
		"var g int; func F() int { return g }":                                 "global",
		"var g int; func F() int { g = 1; return 0 }":                          "global",
		"func F(a int) int { return a * a }":                                   "a * a",
		"func F(a int) int { return a / a }":                                   "a / a",
		"func F(a int) int { return a << 1 }":                                  "a << 1",
		"func F(a int) int { return a & 1 }":                                   "a & 1",
		"func F(a int) int { return -a }":                                      "-a",
		"func F(a int) int { return min(a, 1) }":                               "min",
		"func F(a float64) bool { return a == a }":                             "float64",
		"func F(a int) bool { return float32(a) == float32(a) }":               "float32",
		"func F(a string) bool { return a < a }":                               "string",
		"func F(a []int) int { return a[0] }":                                  "[]int",
		"func F(a [2]int) int { return a[:][0] }":                              "slice",
		"func F(a map[int]int) int { return a[0] }":                            "map",
		"func F(a *int) int { return *a }":                                     "*int",
		"func F() int { var p *int; return *p }":                               "*int",
		"func F(a, b int) int { p := &a; if a < b { p = &b }; return *p }":     "a pointer",
		"func F(a, b int) bool { return &a == &b }":                            "comparing pointers",
		"func F(a, b [17]int) bool { return a == b }":                          "a long array",
		"func F(a, b struct{ _ int }) bool { return a == b }":                  "blank field",
		"func F(a int) int { return func() int { return a }() }":               "closure",
		"func F(a int) int { return any(a).(int) }":                            "make any",
		"func F(a int) int { panic(a) }":                                       "make interface",
		"func G() {}; func F(a int) int { go G(); return a }":                  "go G()",
		"func G() {}; func F(a int) int { defer G(); return a }":               "defer G()",
		"func G[T any](a T) T { return a }; func F(a int) int { return G(a) }": "generic",
		"func F(a int) (int, int) { return a, a }":                             "a result",
	} {
		if _, err := translate(t, source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got error %v, want one about %s", source, err, want)
		}
	}
}

// In each refused case, gc and go/ssa are free to give different answers. For the first they do.
func TestACallThatWritesMustStandAlone(t *testing.T) {
	const helpers = `
		func up(p *int) int { *p++; return 0 }
		func upAgain(p *int) int { return up(p) }
		func ups(p *int) bool { *p++; return true }
		func get(p *int) int { n := *p; up(&n); return n }
		func add(a, b int) int { return a + b }
	`
	for body, refused := range map[string]bool{
		"return a + up(&a)":                             true,
		"return a + upAgain(&a)":                        true,
		"return add(a, up(&a))":                         true,
		"a += up(&a); return a":                         true,
		"b, c := a, up(&a); return b + c":               true,
		"var b [2]int; b[a] = up(&a); return b[0]":      true,
		"if (a > 0) == !ups(&a) { return 1 }; return 0": true,
		"up(&a); return a":                              false,
		"a = up(&a); return a":                          false,
		"return up(&a)":                                 false,
		"if a > 0 && !(ups(&a)) { return 1 }; return a": false,
		"return a + get(&a)":                            false,
	} {
		_, err := translate(t, helpers+"func F(a int) int {"+body+"}")
		if refused != (err != nil) || refused && !strings.Contains(err.Error(), "inside a larger expression") {
			t.Errorf("%s: got error %v", body, err)
		}
	}
}

func TestOnlyAClearAnswerFromASolverCounts(t *testing.T) {
	f, err := translate(t, "func F(a bool) bool { return a }")
	if err != nil {
		t.Fatal(err)
	}
	for _, solver := range []Solver{{"echo", "unknown"}, {"echo", "timeout"}, {"echo", "unsat unsat"}, {"true"}, {"false"}, {"no-such-solver"}} {
		if got, err := solver.Possible(t.Context(), f, f.Result); err == nil {
			t.Errorf("%s was taken to say %v", solver, got)
		}
	}
	for _, solver := range Solvers {
		if got, err := solver.Possible(t.Context(), f, "(+ true 1)"); err == nil {
			t.Errorf("%s answered %v to nonsense", solver, got)
		}
	}
}

func TestExampleNamesTheInputs(t *testing.T) {
	f, err := translate(t, "func F(s struct{ n int; on bool }, u uint8) bool { return s.n == -7 && s.on && u == 9 }")
	if err != nil {
		t.Fatal(err)
	}
	for _, solver := range Solvers {
		if got, err := solver.Example(t.Context(), f, f.Result); got != "s.n=-7 s.on=true u=9" {
			t.Errorf("%s: %q, %v", solver[0], got, err)
		}
	}
}
