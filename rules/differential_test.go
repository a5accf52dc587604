package rules

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"aegis/rules/internal/compile"
	"aegis/rules/internal/interp"
	"aegis/rules/internal/logic"
	"aegis/rules/internal/syntax"
	"aegis/rules/internal/term"
)

var (
	seed  = flag.Uint64("seed", 1, "seed of the differential tests")
	scale = flag.Int("scale", 1, "how many times the usual number of generated cases to run")
)

func newGenerator(t *testing.T) *generator {
	t.Logf("seed %d", *seed)
	return &generator{Rand: rand.New(rand.NewPCG(*seed, 0))}
}

// agreeWithSWI has SWI-Prolog check cases, which are goals of testdata/reference.pl.
func agreeWithSWI(t *testing.T, cases []string) {
	t.Helper()
	swipl := exec.Command("swipl", "-q", "-g", "main", "-t", "halt", "testdata/reference.pl")
	swipl.Stdin = strings.NewReader(strings.Join(cases, ".\n") + ".\n")
	swipl.Env = append(os.Environ(), "LC_ALL=C.UTF-8")
	out, err := swipl.CombinedOutput()
	if string(out) != fmt.Sprintf("ran %d\n", len(cases)) {
		t.Fatalf("swipl (Debian's swi-prolog-nox): %v\n%.6000s", err, out)
	}
}

// A trial is one intent put to a generated file.
type trial struct {
	file    int
	p       *Program
	name    string
	args    map[string]any
	world   World
	action  *Action
	verdict Verdict
}

// loadWhatLoads leaves out the clauses that are refused, such as those that can never hold.
func loadWhatLoads(source string) (p *Program, err error) {
	lines := strings.Split(source, "\n")
	for range 3 {
		var problems Problems
		if p, err = Load("generated.pl", []byte(strings.Join(lines, "\n")), Limits{Timeout: never, MaxStates: 12}); !errors.As(err, &problems) {
			break
		}
		for _, problem := range problems {
			lines[problem.Line-1] = ""
		}
	}
	return p, err
}

// trials runs intents through generated files, each in the world that those before it left.
func trials(t *testing.T) (all []trial) {
	g, files, outcomes, compiled := newGenerator(t), 30**scale, map[Outcome]int{}, map[bool]int{}
	for file, refused := 0, 0; file < files; file++ {
		p, err := loadWhatLoads(g.file())
		if err != nil {
			if file, refused = file-1, refused+1; refused > 2*files {
				t.Fatalf("most generated files are refused: %v", err)
			}
			continue
		}
		for _, cost := range p.Report() {
			compiled[cost.Compiled]++
		}
		var w World
		for range 30 {
			if w, err = g.pass(p, w); err != nil {
				t.Fatal(err)
			}
			c := trial{file: file, p: p, world: w, action: new(Action)}
			c.name, c.args = g.intent()
			c.verdict = p.Decide(c.action, c.name, c.args, w)
			outcomes[c.verdict.Outcome]++
			all, w.State = append(all, c), c.verdict.Next
		}
	}
	t.Logf("outcomes %v, compiled %v", outcomes, compiled)
	if min(outcomes[Allowed], outcomes[Denied], outcomes[Failed], compiled[true]) < files || compiled[false] == 0 {
		t.Error("the generator no longer covers every outcome and both ways of running")
	}
	return all
}

func TestGeneratedRules(t *testing.T) {
	all := trials(t)
	t.Run("agree with SWI-Prolog", func(t *testing.T) { agreeWithSWI(t, intentCases(t, all)) })
	t.Run("compiled agree with ichiban", func(t *testing.T) {
		for _, c := range all {
			c.wantSameInterpreted(t)
		}
	})
	t.Run("evidence and reasons agree with verdicts", func(t *testing.T) {
		for _, c := range all {
			c.wantSameAfterwards(t)
		}
	})
}

func (c trial) String() string {
	readings, holds := c.p.Evidence(c.world)
	return fmt.Sprintf("%s %v with %s and %s under\n%s", c.name, c.args, readings, holds, c.p.source)
}

func (c trial) wantSameInterpreted(t *testing.T) {
	reference := interpreted(c.p)
	want := reference.Decide(new(Action), c.name, c.args, c.world)
	if want.Outcome != c.verdict.Outcome || !want.Next.Equal(c.verdict.Next) {
		if reason := c.p.Explain(c.name, c.args, c.world); !strings.Contains(reason, logic.ErrFuel.Error()) {
			t.Fatalf("compiled %v %v, interpreted %v %v: %s", c.verdict.Outcome, c.verdict.Next.Terms(), want.Outcome, want.Next.Terms(), c)
		}
	}
	if reference.MayLoseLink(c.world) != c.p.MayLoseLink(c.world) || reference.MustStop(c.world) != c.p.MustStop(c.world) {
		t.Fatalf("the tick's questions differ: %s", c)
	}
	// With no more fuel than its stated worst case, compiled code does not run out.
	if code := c.action.spec.allowed.code; code != nil {
		m := compile.Machine{World: c.world.inner()}
		if _, err := m.Run(code, c.action.args, logic.FuelOnly(code.Steps)); errors.Is(err, logic.ErrFuel) {
			t.Fatalf("took more than %d steps: %s", code.Steps, c)
		}
	}
}

func (c trial) wantSameAfterwards(t *testing.T) {
	recorded, err := c.p.WorldFrom(c.p.Evidence(c.world))
	if err != nil {
		t.Fatal(err)
	}
	replayed := c.p.Decide(new(Action), c.name, object(t, string(c.action.AppendArgs(nil))), recorded)
	if replayed.Outcome != c.verdict.Outcome || !slices.Equal(replayed.Next.Terms(), c.verdict.Next.Terms()) {
		t.Fatalf("replayed as %v, was %v: %s", replayed.Outcome, c.verdict.Outcome, c)
	}
	reason := c.p.Explain(c.name, c.args, c.world)
	if strings.Contains(reason, "nothing forbids") != (c.verdict.Outcome == Allowed) || !strings.HasPrefix(reason, c.p.name+":") {
		t.Fatalf("%v because %s: %s", c.verdict.Outcome, reason, c)
	}
}

func heldList(w World) string {
	var pairs []string
	for _, h := range w.State.held {
		pairs = append(pairs, fmt.Sprintf("%s-%d", h.Text, h.Milliseconds(w.Now)))
	}
	return "[" + strings.Join(pairs, ", ") + "]"
}

// beyondLimits recognises the errors that docs/rules.md lists as raised where SWI-Prolog goes on.
func beyondLimits(reason string) bool {
	return strings.Contains(reason, "would pass 2^53") || strings.Contains(reason, "would overflow the state") || strings.Contains(reason, logic.ErrFuel.Error())
}

func intentCases(t *testing.T, all []trial) (cases []string) {
	dir, loaded := t.TempDir(), -1
	for _, c := range all {
		if c.file > loaded {
			path := filepath.Join(dir, fmt.Sprintf("m%d.pl", c.file))
			if err := os.WriteFile(path, []byte(c.p.source), 0o600); err != nil {
				t.Fatal(err)
			}
			cases, loaded = append(cases, fmt.Sprintf("rules(m%d, %s)", c.file, term.NewAtom(path))), c.file
		}
		verdict, w := c.verdict.Outcome.String(), c.world.inner()
		if c.verdict.Outcome == Allowed {
			verdict += "(" + heldList(World{Now: w.Now, State: c.verdict.Next}) + ")"
		} else if c.verdict.Outcome == Failed && beyondLimits(c.p.Explain(c.name, c.args, c.world)) {
			continue
		}
		var sensed []term.Term
		for _, sensor := range c.p.file.Sensors {
			if value, err := sensor.Value(&w); err == nil {
				sensed = append(sensed, term.NewCompound("-", sensor.Name, value))
			}
		}
		cases = append(cases, fmt.Sprintf("intent(m%d, %s, %s, %s, %s)",
			c.file, term.NewCompound(c.name, c.action.args...), term.NewList(sensed...), heldList(c.world), verdict))
	}
	return cases
}

// TestBuiltinsAgreeWithSWIProlog calls each built-in predicate and function with arguments of every sort.
// Aegis may raise an error where SWI-Prolog goes on, but may never answer differently.
func TestBuiltinsAgreeWithSWIProlog(t *testing.T) {
	g, p := newGenerator(t), load(t, "")
	numbers := []string{"0", "1", "-1", "2", "3", "-7", "0.0", "-0.0", "1.0", "2.0", "0.5", "-2.5", "9007199254740991", "1.0e308", "pi"}
	lists := []string{"[]", "[a]", "[a, b, a]", "[2, 1.0, 1]", "[[a], []]", "[0.0, -0.0, 0]", "[1 + 1, 3]", "[b, \"a\", f(a), [], 'A']"}
	others := []string{"a", "b", "0", "1", "2", "-1", "1.0", `"a"`, `"aAa"`, `""`, "f(a)", "f(X)", "[a|b]", "[X, Y]", "[a|X]"}
	var goals []string
	for _, key := range slices.SortedFunc(maps.Keys(p.file.DB), logic.Key.Compare) {
		if pred := p.file.DB[key]; pred.Builtin && !key.Private() && key.Arity > 0 && pred.Op != logic.Held && pred.Op != logic.Reading {
			for range 30 * *scale {
				args := make([]string, key.Arity)
				for i := range args {
					args[i] = one(g, one(g, lists...), one(g, others...), one(g, "X", "Y", "Z"))
				}
				goals = append(goals, fmt.Sprintf("%s(%s)", term.NewAtom(key.Name), strings.Join(args, ", ")))
			}
		}
	}
	for _, x := range numbers {
		for _, f := range strings.Fields("- + abs sign round integer truncate floor ceiling float sqrt") {
			goals = append(goals, fmt.Sprintf("X is %s(%s)", f, x))
		}
		for _, y := range numbers {
			for _, f := range strings.Fields("+ - * / min max // rem mod div") {
				goals = append(goals, fmt.Sprintf("X is %s(%s, %s)", f, x, y))
			}
			// These may differ from the C library's in the last digit.
			for _, f := range strings.Fields("** ^ atan2 atan") {
				goals = append(goals, fmt.Sprintf("findall(R-I, (X is %s(%s, %s), R is round(X * 1000), (integer(X) -> I = 1 ; I = 0)), _L)", f, x, y))
			}
		}
		for _, f := range strings.Fields("sin cos tan asin acos atan exp log") {
			goals = append(goals, fmt.Sprintf("findall(R, (abs(%s) < 10, R is round(1000000 * %s(%[1]s))), _L)", x, f))
		}
	}
	var cases []string
	for _, text := range goals {
		s := logic.MustRead(text + ".")[0]
		var found []term.Term
		// findall/3 takes the answers that are not ground, too.
		all := term.NewVar(s.Vars, "")
		q := logic.Query{Goal: term.NewCompound(",", term.NewCompound("findall", s.Term, s.Term, all), term.NewCompound("ground", all)), Answer: all, Vars: s.Vars + 1}
		if strings.HasPrefix(text, "findall(R") {
			q.Goal, q.Answer = s.Term, s.Term.Arg(2)
		}
		found, err := p.file.Interpreter.Solve(q, nil, interp.Setting{Meter: logic.FuelOnly(300).Meter()})
		switch {
		case err != nil || len(found) == 0:
		case strings.HasPrefix(text, "findall(R"):
			cases = append(cases, fmt.Sprintf("(%s, _L == %s)", text, found[0]))
		default:
			cases = append(cases, fmt.Sprintf("solutions(%s, %s)", text, found[0]))
		}
	}
	if t.Logf("%d of %d goals have ground answers", len(cases), len(goals)); len(cases) < len(goals)/3 {
		t.Error("too few to tell")
	}
	agreeWithSWI(t, cases)
}

// canonical writes t with no operators, so that no reader could take it two ways.
func canonical(t term.Term) string {
	var args []string
	for _, a := range t.Args() {
		args = append(args, canonical(a))
	}
	switch {
	case t.Kind() == term.Var:
		return fmt.Sprintf("_V%d", t.Index())
	case len(args) == 0:
		return t.String()
	}
	return fmt.Sprintf("%s(%s)", term.NewAtom(t.Name()), strings.Join(args, ", "))
}

// TestWhatLoadsIsReadAsSWIPrologReadsIt tries random runs of tokens, and also reads back what Aegis prints.
func TestWhatLoadsIsReadAsSWIPrologReadsIt(t *testing.T) {
	g := newGenerator(t)
	operands := strings.Fields(`a b X _ 1 2 -1 0.1 1e3 1.0E-2 2.2250738585072011e-308 "s\n" 'q''r' '-' 'table' [] é table mod dynamic is - \+ f(a) f(-) [a|X] (a,b) -(1) -(a)`)
	operators := strings.Fields(`, , ; -> :- = = < is + - - * / ** ^ : mod \+ - ( ) ) [ ] | f( /**/`)
	var cases []string
	for range 15_000 * *scale {
		text := ""
		for i := range 1 + g.IntN(7) {
			text += one(g, one(g, [][]string{operands, operators}[i%2]...), one(g, [][]string{operands, operators}[i%2]...),
				one(g, slices.Concat(operands, operators)...)) + one(g, " ", " ", "")
		}
		read, err := syntax.ReadTerm(text)
		if err != nil {
			continue
		}
		cases = append(cases, fmt.Sprintf("reads(%s, %s)", term.NewText(text+" ."), canonical(read)))
		if again, err := syntax.ReadTerm(read.String()); err != nil || canonical(again) != canonical(read) {
			t.Fatalf("%s is printed as %s, which reads as %s, %v", text, read, again, err)
		}
	}
	if t.Logf("%d read", len(cases)); len(cases) < 1500 {
		t.Error("too few to tell")
	}
	agreeWithSWI(t, cases)
}
