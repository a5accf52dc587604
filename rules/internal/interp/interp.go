// Package interp runs rules on ichiban/prolog. It decides whatever does not compile,
// is the reference for what does, and traces evaluations for reasons and coverage.
//
// ichiban starts empty and is given one predicate besides the clauses, so rules can reach
// nothing but the primitives in solve.go. Those are bounded, which ichiban's own are not.
package interp

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/ichiban/prolog/engine"

	"aegis/rules/internal/logic"
	"aegis/rules/internal/term"
	"aegis/rules/internal/world"
)

// errNoWorld is raised by reading/2 and holds/1 in an evaluation that has no World.
var errNoWorld = errors.New("sensors and states are not known while the rules load")

// Machine runs a database. It is safe for concurrent use.
type Machine struct {
	db     logic.Database
	loaded sync.Map // *logic.Clause to *engine.VM
}

var procedure, enter = engine.NewAtom("$clause"), engine.NewAtom("$enter")

// New makes a Machine.
func New(db logic.Database) *Machine { return &Machine{db: db} }

// load gives a clause an ichiban machine of its own when it is first tried. That lets
// calls be indexed, and a file whose rules all compile pay for none.
func (m *Machine) load(c *logic.Clause) (*engine.VM, error) {
	if vm, ok := m.loaded.Load(c); ok {
		return vm.(*engine.VM), nil
	}
	vm := &engine.VM{Unknown: func(engine.Atom, []engine.Term, *engine.Env) {}} // if unset, set lazily, which races
	vm.Register4(enter, enterClause)
	if _, err := engine.Assertz(vm, translate(c), engine.Success, nil).Force(context.Background()); err != nil {
		return nil, err
	}
	m.loaded.Store(c, vm)
	return vm, nil
}

// translate makes '$clause'(Frame, Arguments...) :- '$enter'(Frame, Firsts, Repeats, Body).
// No variable occurs twice in that head, so unifying it cannot make a cyclic term:
// the repeats are unified afterwards, with an occurs check.
func translate(c *logic.Clause) engine.Term {
	vars, frame := variables{}, engine.NewVariable()
	var firsts, repeats []engine.Term
	head := []engine.Term{frame}
	for _, arg := range c.Head.Args() {
		head = append(head, export(arg, func(index int) engine.Term {
			if vars[index] == nil {
				return vars.get(index)
			}
			firsts, repeats = append(firsts, vars[index]), append(repeats, engine.NewVariable())
			return repeats[len(repeats)-1]
		}))
	}
	body := enter.Apply(frame, structure.Apply(firsts...), structure.Apply(repeats...), export(c.Body, vars.get))
	return engine.NewAtom(":-").Apply(procedure.Apply(head...), body)
}

// Setting is what an evaluation runs in.
type Setting struct {
	Meter   *logic.Meter
	Sensors world.Sensors
	World   *world.World        // nil while loading
	Trace   *Trace              // filled in, if not nil
	Proved  func(*logic.Clause) // told of each clause whose body succeeds, if not nil
}

// maxAnswered bounds the parts of all answers together.
const maxAnswered = 4 * term.MaxSize

// Solve answers q, with inputs as its first variables. Each answer is ground.
func (m *Machine) Solve(q logic.Query, inputs []term.Term, s Setting) (answers []term.Term, err error) {
	r := &run{Machine: m, Setting: s}
	vars := variables{}
	for i, input := range inputs {
		vars[i] = export(input, nil)
	}
	top, goal := &frame{run: r}, export(q.Goal, vars.get)
	answer, size := export(q.Answer, vars.get), 0
	_, err = top.solve(goal, func(env *engine.Env) *engine.Promise {
		values, err := r.values(env, answer)
		if err != nil {
			return engine.Error(err)
		}
		if values[0].HasVars() {
			return engine.Error(fmt.Errorf("%s has a variable with no value", values[0].Brief(80)))
		}
		if size += values[0].Size(); size > maxAnswered {
			return engine.Error(fmt.Errorf("%w: the answers are too large", logic.ErrFuel))
		}
		answers = append(answers, values[0])
		return engine.Bool(!q.All)
	}, nil).Force(context.Background())
	if s.Trace != nil {
		*s.Trace = Trace{proof: r.path.proof, blame: r.blame}
	}
	return answers, err
}

// Error is an error raised in a clause of the rule file.
type Error struct {
	Line int
	Goal term.Term
	Err  error
}

func (e *Error) Error() string { return fmt.Sprintf("%v, in %s", e.Err, show(e.Goal)) }
func (e *Error) Unwrap() error { return e.Err }
