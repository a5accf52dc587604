package interp

import (
	"io"

	"github.com/ichiban/prolog/engine"

	"aegis/rules/internal/logic"
	"aegis/rules/internal/term"
)

// opaque makes a Go value an atomic term to ichiban, which is never asked to print or order one.
type opaque struct{}

func (opaque) WriteTerm(io.Writer, *engine.WriteOptions, *engine.Env) error { return nil }
func (opaque) Compare(engine.Term, *engine.Env) int                         { return 0 }

// constant is a number, string or atom. It is no engine.Atom, since those are never freed.
type constant struct {
	opaque
	number term.Term
	text   string
	kind   term.Kind
}

// A compound f(A, B) is '$'(f, A, B), for the same reason.
var structure = engine.NewAtom("$")

func named(kind term.Kind, text string) constant { return constant{kind: kind, text: text} }

func (c constant) term() term.Term {
	switch c.kind {
	case term.Atom:
		return term.NewAtom(c.text)
	case term.Text:
		return term.NewText(c.text)
	}
	return c.number
}

// export converts t for ichiban, asking variable for each variable.
func export(t term.Term, variable func(index int) engine.Term) engine.Term {
	switch t.Kind() {
	case term.Var:
		return variable(t.Index())
	case term.Int:
		return constant{number: term.NewInt(t.Int())}
	case term.Float:
		return constant{number: term.NewFloat(t.Float())}
	case term.Compound:
		args := append(make([]engine.Term, 0, 1+len(t.Args())), named(term.Atom, t.Name()))
		for _, a := range t.Args() {
			args = append(args, export(a, variable))
		}
		return structure.Apply(args...)
	}
	return named(t.Kind(), t.Name())
}

// variables gives each index its own fresh variable.
type variables map[int]engine.Term

func (vs variables) get(index int) engine.Term {
	if vs[index] == nil {
		vs[index] = engine.NewVariable()
	}
	return vs[index]
}

// split takes a goal or any other bound term apart.
func split(t engine.Term, env *engine.Env) (name constant, args []engine.Term) {
	t = env.Resolve(t)
	c, ok := t.(engine.Compound)
	if !ok {
		name, _ = t.(constant)
		return name, nil
	}
	args = make([]engine.Term, c.Arity()-1)
	for i := range args {
		args[i] = c.Arg(i + 1)
	}
	return env.Resolve(c.Arg(0)).(constant), args
}

// outermost is t without what is inside it.
func outermost(t engine.Term, env *engine.Env) term.Term {
	if _, free := env.Resolve(t).(engine.Variable); free {
		return term.NewVar(0, "")
	}
	name, args := split(t, env)
	if len(args) == 0 {
		return name.term()
	}
	return term.NewCompound(name.text, make([]term.Term, len(args))...)
}

// importer converts terms from ichiban, giving up on those that share their way to a huge size.
type importer struct {
	env  *engine.Env
	free map[engine.Variable]term.Term
	size int
}

func (im *importer) term(t engine.Term) term.Term {
	if im.size++; im.size > term.MaxSize {
		return term.NewVar(0, "...")
	}
	t = im.env.Resolve(t)
	if v, free := t.(engine.Variable); free {
		if im.free == nil {
			im.free = map[engine.Variable]term.Term{}
		}
		if _, seen := im.free[v]; !seen {
			im.free[v] = term.NewVar(len(im.free), "")
		}
		return im.free[v]
	}
	name, parts := split(t, im.env)
	if len(parts) == 0 {
		return name.term()
	}
	args := make([]term.Term, len(parts))
	for i, p := range parts {
		args[i] = im.term(p)
	}
	return term.NewCompound(name.text, args...)
}

// values converts terms that may share variables, and pays for it.
func (r *run) values(env *engine.Env, terms ...engine.Term) ([]term.Term, error) {
	im, values := importer{env: env}, make([]term.Term, len(terms))
	for i, t := range terms {
		values[i] = im.term(t)
	}
	if im.size > term.MaxSize {
		return nil, logic.ErrTooLarge
	}
	return values, r.Meter.Spend(im.size / logic.PartsPerStep)
}

// unifier unifies like ichiban, but at a bounded cost. Where SWI-Prolog would build
// a cyclic term it raises: failing instead could turn a negation into a permission.
type unifier struct {
	env  *engine.Env
	size int
	err  error
}

func (u *unifier) visit() bool {
	if u.size++; u.size > 2*term.MaxSize {
		u.err = logic.ErrTooLarge
	}
	return u.err == nil
}

func (u *unifier) unify(x, y engine.Term) bool {
	if !u.visit() {
		return false
	}
	x, y = u.env.Resolve(x), u.env.Resolve(y)
	if _, free := y.(engine.Variable); free {
		x, y = y, x
	}
	if v, free := x.(engine.Variable); free {
		if x != y && u.occurs(v, y) {
			u.err = logic.ErrCyclic
		}
		u.env, _ = u.env.Unify(v, y)
		return u.err == nil
	}
	a, aIsCompound := x.(engine.Compound)
	b, bIsCompound := y.(engine.Compound)
	if !aIsCompound || !bIsCompound || a.Arity() != b.Arity() {
		return x == y
	}
	for i := range a.Arity() {
		if !u.unify(a.Arg(i), b.Arg(i)) {
			return false
		}
	}
	return true
}

func (u *unifier) occurs(v engine.Variable, t engine.Term) bool {
	t = u.env.Resolve(t)
	if c, ok := t.(engine.Compound); ok {
		for i := 1; i < c.Arity() && u.visit(); i++ {
			if u.occurs(v, c.Arg(i)) {
				return true
			}
		}
	}
	return t == engine.Term(v)
}
