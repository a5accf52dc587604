package interp

import (
	"context"
	"fmt"

	"github.com/ichiban/prolog/engine"

	"aegis/rules/internal/arith"
	"aegis/rules/internal/logic"
	"aegis/rules/internal/term"
	"aegis/rules/internal/world"
)

// maxPath bounds the goals of one proof, and with them its memory.
const maxPath = 10_000

var errTooDeep = fmt.Errorf("%w: a proof passed %d goals, so a recursion may have no end", logic.ErrFuel, maxPath)

// run is one evaluation.
type run struct {
	*Machine
	Setting
	path  path
	blame *note
}

// path is what backtracking restores besides the bindings.
type path struct {
	goals int
	proof *note
}

// frame is one use of a clause. The query's has no clause.
type frame struct {
	opaque
	*run
	clause *logic.Clause
	called *call
}

// call is a goal being solved.
type call struct {
	*frame
	goal engine.Term
	args []engine.Term
	env  *engine.Env
	k    engine.Cont
	pred *logic.Predicate
	by   *logic.Clause // the clause that gave the latest solution
}

func (f *frame) inFile() bool { return f.clause != nil && f.clause.Line > 0 }

func enterClause(_ *engine.VM, in, firsts, repeats, body engine.Term, k engine.Cont, env *engine.Env) *engine.Promise {
	f := env.Resolve(in).(*frame)
	head := call{frame: f.called.frame, goal: f.called.goal, env: env, k: func(env *engine.Env) *engine.Promise {
		return f.solve(body, k, env)
	}}
	return head.unify(firsts, repeats)
}

func (f *frame) solve(goal engine.Term, k engine.Cont, env *engine.Env) *engine.Promise {
	return engine.Delay(func(context.Context) *engine.Promise {
		name, args := split(goal, env)
		c := &call{frame: f, goal: goal, args: args, env: env, k: k, pred: f.db[logic.Key{Name: name.text, Arity: len(args)}]}
		switch {
		case c.pred == nil || name.kind != term.Atom:
			_, err := f.db.Lookup(outermost(goal, env))
			return c.raise(err)
		case c.pred.Op == logic.True:
			return k(env)
		case c.pred.Op == logic.And:
			return f.solve(args[0], func(env *engine.Env) *engine.Promise { return f.solve(args[1], k, env) }, env)
		}
		if f.path.goals++; f.path.goals > maxPath {
			return c.raise(errTooDeep)
		}
		if err := f.Meter.Spend(1); err != nil {
			return c.raise(err)
		}
		if f.Trace != nil && (f.clause == nil || f.inFile()) {
			return c.traced()
		}
		return c.dispatch()
	})
}

func (c *call) dispatch() *engine.Promise {
	switch c.pred.Op {
	case logic.Clauses:
		if c.pred.Key == logic.Member {
			return c.member(c.args[1])
		}
		return c.clauses()
	case logic.Fail:
		return engine.Bool(false)
	case logic.Or:
		if name, branch := split(c.args[0], c.env); name.text == "->" && len(branch) == 2 {
			return c.ifThenElse(branch[0], branch[1], c.args[1])
		}
		return c.choose(2, func(i int) *engine.Promise { return c.solve(c.args[i], c.k, c.env) })
	case logic.Not:
		return c.not()
	case logic.Unify:
		return c.unify(c.args[0], c.args[1])
	case logic.TypeTest:
		return c.succeedIf(logic.ClassOf(outermost(c.args[0], c.env))&c.pred.Class != 0)
	case logic.FindAll:
		return c.findAll()
	case logic.Call:
		name, args := split(c.args[0], c.env)
		return c.solve(structure.Apply(append(append([]engine.Term{name}, args...), c.args[1:]...)...), c.k, c.env)
	}
	return c.compute()
}

// compute runs the primitives that work on whole values.
func (c *call) compute() *engine.Promise {
	values, err := c.values(c.env, c.args...)
	if err != nil {
		return c.raise(err)
	}
	switch c.pred.Op {
	case logic.Identical:
		return c.succeedIf(values[0].Equal(values[1]))
	case logic.Ground:
		return c.succeedIf(!values[0].HasVars())
	case logic.Is:
		result, err := arith.Eval(values[1])
		return c.give(0, result, err)
	case logic.Compare:
		for i := range values {
			if values[i], err = arith.Eval(values[i]); err != nil {
				return c.raise(err)
			}
		}
		return c.succeedIf(c.pred.Relation.Holds(values[0].Number(), values[1].Number()))
	case logic.Reading:
		return c.reading(values[0])
	case logic.Held:
		return c.held(values[0])
	}
	output := len(values) - 1
	x, y := values[0], values[output-1]
	if x.HasVars() || y.HasVars() {
		return c.raise(arith.ErrUnbound)
	}
	if err := c.Meter.Spend(logic.Weight(x)); err != nil {
		return c.raise(err)
	}
	result, err := c.pred.Func(new(term.Heap), x, y)
	return c.give(output, result, err)
}

func (c *call) succeedIf(ok bool) *engine.Promise {
	if !ok {
		return engine.Bool(false)
	}
	return c.k(c.env)
}

// give unifies an argument with a result.
func (c *call) give(arg int, result term.Term, err error) *engine.Promise {
	if err == nil {
		err = c.Meter.Spend(result.Size() / logic.PartsPerStep)
	}
	if err != nil {
		return c.raise(err)
	}
	return c.unify(c.args[arg], export(result, nil))
}

func (c *call) unify(x, y engine.Term) *engine.Promise {
	u := unifier{env: c.env}
	ok := u.unify(x, y)
	if u.err == nil {
		u.err = c.Meter.Spend(u.size / logic.PartsPerStep)
	}
	switch {
	case u.err != nil:
		return c.raise(u.err)
	case !ok:
		return engine.Bool(false)
	}
	return c.k(u.env)
}

// raise blames the nearest goal that stands in the rule file.
func (c *call) raise(err error) *engine.Promise {
	for at := c; at != nil; at = at.called {
		if at.inFile() {
			return engine.Error(&Error{Line: at.clause.Line, Goal: (&importer{env: c.env}).term(at.goal), Err: err})
		}
	}
	return engine.Error(err)
}

// choose tries n alternatives in turn.
func (c *call) choose(n int, try func(i int) *engine.Promise) *engine.Promise {
	start := c.path
	var from func(i int) *engine.Promise
	from = func(i int) *engine.Promise {
		c.path = start
		if err := c.Meter.Spend(1); err != nil {
			return c.raise(err)
		}
		if i == n-1 {
			return try(i)
		}
		return engine.Delay(
			func(context.Context) *engine.Promise { return try(i) },
			func(context.Context) *engine.Promise { return from(i + 1) })
	}
	if n == 0 {
		return engine.Bool(false)
	}
	return from(0)
}

func (c *call) clauses() *engine.Promise {
	candidates := c.pred.Candidates(func(i int) term.Term { return outermost(c.args[i], c.env) })
	return c.choose(len(candidates), func(i int) *engine.Promise {
		clause := candidates[i]
		// ichiban builds the whole clause, and the path keeps it.
		weight := logic.Weight(clause.Head) + logic.Weight(clause.Body)
		c.path.goals += weight / logic.PartsPerStep
		if err := c.Meter.Spend(weight); err != nil {
			return c.raise(err)
		}
		vm, err := c.load(clause)
		if err != nil {
			return c.raise(err)
		}
		args := append([]engine.Term{&frame{run: c.run, clause: clause, called: c}}, c.args...)
		return vm.Arrive(procedure, args, func(env *engine.Env) *engine.Promise {
			if c.by = clause; c.Proved != nil {
				c.Proved(clause.Origin)
			}
			return c.k(env)
		}, c.env)
	})
}

// member walks the cells of list, and leaves what ends them to the library's clauses. Through those,
// each item would lengthen a chain of variables that ichiban takes quadratic time to follow.
func (c *call) member(list engine.Term) *engine.Promise {
	name, cell := split(list, c.env)
	if name.text != term.Cons.Name() || len(cell) != 2 {
		end := *c
		end.args = []engine.Term{c.args[0], list}
		return end.clauses()
	}
	return c.choose(2, func(i int) *engine.Promise {
		if i == 0 {
			return c.unify(c.args[0], cell[0])
		}
		return c.member(cell[1])
	})
}

// first finds the first solution of goal. If there is none it also returns the failure to blame.
func (c *call) first(goal engine.Term) (solution *engine.Env, found bool, failure *note, err error) {
	start, blame := c.path, c.blame
	c.blame = nil
	found, err = c.solve(goal, func(env *engine.Env) *engine.Promise {
		solution = env
		return engine.Bool(true)
	}, c.env).Force(context.Background())
	if !found {
		c.path, failure = start, c.blame
	}
	c.blame = blame
	return solution, found, failure, err
}

func (c *call) ifThenElse(cond, then, otherwise engine.Term) *engine.Promise {
	env, found, failure, err := c.first(cond)
	switch {
	case err != nil:
		return engine.Error(err)
	case found:
		return c.solve(then, c.k, env)
	}
	c.relyOn(failure)
	return c.solve(otherwise, c.k, c.env)
}

func (c *call) not() *engine.Promise {
	_, found, failure, err := c.first(c.args[0])
	if err != nil {
		return engine.Error(err)
	}
	c.relyOn(failure)
	return c.succeedIf(!found)
}

func (c *call) findAll() *engine.Promise {
	start, size := c.path, 1
	var results []engine.Term
	_, err := c.solve(c.args[1], func(env *engine.Env) *engine.Promise {
		values, err := c.values(env, c.args[0])
		if err != nil {
			return c.raise(err)
		}
		if size += 1 + values[0].Size(); size > term.MaxSize {
			return c.raise(logic.ErrTooLarge)
		}
		results = append(results, export(values[0], variables{}.get))
		return engine.Bool(false)
	}, c.env).Force(context.Background())
	if err != nil {
		return engine.Error(err)
	}
	c.path = start
	list := export(term.Nil, nil)
	for i := len(results) - 1; i >= 0; i-- {
		list = structure.Apply(named(term.Atom, term.Cons.Name()), results[i], list)
	}
	return c.unify(c.args[2], list)
}

func (c *call) reading(name term.Term) *engine.Promise {
	if c.World == nil {
		return c.raise(errNoWorld)
	}
	sensor, err := c.Sensors.Named(name)
	if err != nil {
		return c.raise(err)
	}
	value, err := sensor.Value(c.World)
	return c.give(1, value, err)
}

func (c *call) held(pattern term.Term) *engine.Promise {
	if c.World == nil {
		return c.raise(errNoWorld)
	}
	var states world.State
	switch {
	case !pattern.HasVars():
		states = c.World.State.Only(pattern)
	case pattern.Kind() == term.Var:
		states = c.World.State
	default:
		states = c.World.State.Named(pattern)
	}
	return c.choose(len(states), func(i int) *engine.Promise {
		found := []engine.Term{export(states[i].Term, nil), export(term.NewInt(states[i].Milliseconds(c.World.Now)), nil)}
		return c.unify(structure.Apply(c.args...), structure.Apply(found[:len(c.args)]...))
	})
}
