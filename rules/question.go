package rules

import (
	"cmp"
	"slices"
	"sync/atomic"

	"aegis/rules/internal/check"
	"aegis/rules/internal/compile"
	"aegis/rules/internal/interp"
	"aegis/rules/internal/logic"
	"aegis/rules/internal/term"
	"aegis/rules/internal/world"
)

// question is something that the gate asks the rules.
type question struct {
	// The query is form(subject), made again when it is needed, since a file may have thousands.
	form       func(subject term.Term) logic.Query
	subject    term.Term
	code       *compile.Code // nil if it is interpreted
	uncompiled error         // why
}

func (q *question) query() logic.Query { return q.form(q.subject) }

func (q *question) possible() bool { return q.code == nil || q.code.Possible }

// transition finds the states that an event ends and begins.
type transition struct{ ended, begun *question }

// prepare compiles every question that the gate can ask, starting with those of each tick.
func (p *Program) prepare() {
	compiler := compile.New(p.file.DB, p.file.Sensors, p.limits.MaxStates)
	ask := func(form func(term.Term) logic.Query, subject term.Term, inputs ...*world.Type) *question {
		q := &question{form: form, subject: subject}
		q.code, q.uncompiled = compiler.Compile(q.query(), inputs)
		return q
	}
	event := func(e term.Term, inputs ...*world.Type) transition {
		return transition{ask(logic.Ended, e, inputs...), ask(logic.Begun, e, inputs...)}
	}
	p.mustStop, p.mayLoseLink, p.halt = ask(logic.Whether, logic.Stop), ask(logic.Whether, logic.MayLoseLink.Of()), event(logic.Halt)
	p.actions = map[string]*action{}
	for _, declared := range p.file.Actions {
		t, types := declared.Term(), declared.Types()
		allowed := ask(p.file.DB.Allowed, t, types...)
		if declared.Live = allowed.possible(); declared.Live {
			p.live = append(p.live, declared)
		} else if declared.Line == 0 && allowed.code.Idle() {
			continue
		}
		p.actions[declared.Name] = &action{
			Action: declared, byName: canonicalOrder(declared.Params),
			allowed: allowed, started: event(t, types...), finished: event(logic.Done(t), types...),
		}
	}
}

func canonicalOrder(params []check.Param) []int {
	order := make([]int, len(params))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int { return cmp.Compare(params[i].Name, params[j].Name) })
	return order
}

// evaluation is the working memory of one call into a Program.
type evaluation = compile.Machine

// spares keeps evaluations for reuse. Unlike a sync.Pool it never drops one, so a decision never allocates one.
type spares [4]atomic.Pointer[evaluation]

func (p *Program) begin(w *World) *evaluation {
	var e *evaluation
	for i := 0; e == nil && i < len(p.spare); i++ {
		e = p.spare[i].Swap(nil)
	}
	if e == nil {
		e = new(evaluation)
	}
	e.Reset()
	e.World = w.inner()
	return e
}

func (p *Program) end(e *evaluation) {
	for i := range p.spare {
		if p.spare[i].CompareAndSwap(nil, e) {
			return
		}
	}
}

// answers are good until e ends.
func (p *Program) answers(e *evaluation, q *question, inputs []term.Term) ([]term.Term, error) {
	if p.coverage != nil {
		// Only the interpreter knows which clauses succeed. The answer is still the one that a gate would get.
		_, _ = p.interpret(q.query(), inputs, &e.World, p.ampleBudget(), nil)
	}
	// Compiled code counts on MaxStates, which a state saved under a higher limit may pass.
	if q.code != nil && len(e.World.State) <= p.limits.MaxStates {
		return e.Run(q.code, inputs, p.budget())
	}
	return p.interpret(q.query(), inputs, &e.World, p.budget(), nil)
}

func (p *Program) interpret(q logic.Query, inputs []term.Term, w *world.World, b logic.Budget, trace *interp.Trace) ([]term.Term, error) {
	setting := interp.Setting{Meter: b.Meter(), Sensors: p.file.Sensors, World: w, Trace: trace}
	if p.coverage != nil {
		setting.Proved = p.coverage.mark
	}
	return p.file.Interpreter.Solve(q, inputs, setting)
}

func (p *Program) holds(e *evaluation, q *question, inputs []term.Term) (bool, error) {
	answers, err := p.answers(e, q, inputs)
	return len(answers) > 0, err
}

// advance moves e on to the state after an event. Both questions see the state before it.
func (p *Program) advance(e *evaluation, t transition, inputs []term.Term) error {
	if t.ended.code.Idle() && t.begun.code.Idle() && p.coverage == nil {
		return nil
	}
	ended, err := p.answers(e, t.ended, inputs)
	if err != nil {
		return err
	}
	begun, err := p.answers(e, t.begun, inputs)
	if err != nil {
		return err
	}
	e.World.State, err = e.World.State.After(ended, begun, e.World.Now, p.limits.MaxStates)
	return err
}
