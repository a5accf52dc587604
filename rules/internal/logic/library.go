package logic

import (
	_ "embed"
	"iter"
	"slices"
	"sync"

	"aegis/rules/internal/syntax"
	"aegis/rules/internal/term"
)

//go:embed library.pl
var librarySource string

// Member is the one predicate of the library that the compiler and the interpreter run as a loop.
var Member = Key{"member", 2}

type macro struct {
	goal, meaning term.Term
	vars          int
}

type builtins struct {
	macros     []macro
	predicates Database
}

var library = sync.OnceValue(func() builtins {
	lib := builtins{predicates: Database{}}
	var clauses []*Clause
	for _, s := range MustRead(librarySource) {
		if s.Term.Is("macro", 2) {
			lib.macros = append(lib.macros, macro{s.Term.Arg(0), s.Term.Arg(1), s.Vars})
		} else {
			clauses = append(clauses, newClause(s, lib.macros))
		}
	}
	lib.predicates.add(clauses)
	for _, p := range primitives() {
		lib.predicates[p.Key] = p
	}
	for _, p := range lib.predicates {
		p.Builtin = true
	}
	return lib
})

// MustRead reads Prolog that is part of Aegis. It has no lines, so no reason points into it.
func MustRead(source string) []syntax.Sentence {
	sentences, problems := syntax.Read(source)
	if len(problems) > 0 {
		panic(problems[0])
	}
	for i, s := range sentences {
		sentences[i].Term, sentences[i].Line = unplaced(s.Term), 0
	}
	return sentences
}

func unplaced(t term.Term) term.Term { return t.Map(unplaced).At(0) }

// IsBuiltin tells whether key is taken by the language.
func IsBuiltin(key Key) bool {
	lib := library()
	return key.Private() || lib.predicates[key] != nil ||
		slices.ContainsFunc(lib.macros, func(m macro) bool { return KeyOf(m.goal) == key })
}

// IfThenElse takes apart (If -> Then ; Else).
func IfThenElse(goal term.Term) (cond, then, otherwise term.Term, ok bool) {
	if !goal.Is(";", 2) || !goal.Arg(0).Is("->", 2) {
		return cond, then, otherwise, false
	}
	return goal.Arg(0).Arg(0), goal.Arg(0).Arg(1), goal.Arg(1), true
}

// expand rewrites the macros in goal, adding variables to c as they need.
func (c *Clause) expand(goal term.Term, macros []macro) term.Term {
	expand := func(g term.Term) term.Term { return c.expand(g, macros) }
	switch _, _, otherwise, isIf := IfThenElse(goal); {
	case isIf:
		return goal.WithArgs([]term.Term{goal.Arg(0).Map(expand), expand(otherwise)})
	case goal.Is(",", 2), goal.Is(";", 2), goal.Is(`\+`, 1):
		return goal.Map(expand)
	case goal.Is("findall", 3):
		return goal.WithArgs([]term.Term{goal.Arg(0), expand(goal.Arg(1)), goal.Arg(2)})
	}
	for _, m := range macros {
		if !m.goal.Like(goal) {
			continue
		}
		if bound := make([]term.Term, m.vars); match(m.goal, goal, bound) {
			return expand(m.meaning.Substitute(func(v term.Term) term.Term {
				if bound[v.Index()].Kind() == term.None {
					bound[v.Index()] = term.NewVar(c.Vars, "")
					c.Vars++
				}
				return bound[v.Index()]
			}))
		}
	}
	return goal
}

// match binds the variables of pattern, each of which occurs once, to the parts of t.
func match(pattern, t term.Term, bound []term.Term) bool {
	if pattern.Kind() == term.Var {
		bound[pattern.Index()] = t
		return true
	}
	return pattern.Like(t) && slices.EqualFunc(pattern.Args(), t.Args(), func(p, a term.Term) bool { return match(p, a, bound) })
}

// closureArguments tells how many arguments a predicate adds to its first before calling it.
func closureArguments(goal term.Term) int {
	switch key := KeyOf(goal); {
	case key.Name == "call", key.Name == "maplist" && key.Arity <= 4, key == Key{"foldl", 4}:
		return key.Arity - 1
	case key == Key{"include", 3}, key == Key{"exclude", 3}:
		return 1
	}
	return 0
}

// Extend is closure with more arguments. What cannot be called is returned as it is.
func Extend(closure term.Term, more []term.Term) term.Term {
	if !closure.IsCallable() {
		return closure
	}
	return term.NewCompound(closure.Name(), slices.Concat(closure.Args(), more)...).At(closure.Line())
}

// Goals yields what a body calls, from left to right. A closure is filled up with nameless variables.
func Goals(body term.Term) iter.Seq[term.Term] {
	return func(yield func(term.Term) bool) { eachGoal(body, yield) }
}

func eachGoal(goal term.Term, yield func(term.Term) bool) bool {
	switch cond, then, otherwise, isIf := IfThenElse(goal); {
	case isIf:
		return eachGoal(cond, yield) && eachGoal(then, yield) && eachGoal(otherwise, yield)
	case goal.Is(",", 2), goal.Is(";", 2):
		return eachGoal(goal.Arg(0), yield) && eachGoal(goal.Arg(1), yield)
	case goal.Is(`\+`, 1):
		return eachGoal(goal.Arg(0), yield)
	case goal.Is("findall", 3):
		return eachGoal(goal.Arg(1), yield)
	case closureArguments(goal) > 0:
		more := slices.Repeat([]term.Term{term.NewVar(-1, "")}, closureArguments(goal))
		return yield(goal) && eachGoal(Extend(goal.Arg(0), more), yield)
	}
	return yield(goal)
}
