package check

import (
	"maps"
	"slices"
	"strings"

	"aegis/rules/internal/logic"
	"aegis/rules/internal/term"
)

func variablesOf(t term.Term) (vars []term.Term) {
	for part := range t.All() {
		if isVar(part) {
			vars = append(vars, part)
		}
	}
	return vars
}

// occursIn makes a test for the variables of t.
func occursIn(t term.Term) func(v term.Term) bool {
	vars := variablesOf(t)
	return func(v term.Term) bool { return slices.ContainsFunc(vars, v.Like) }
}

// variables looks for misspelt variables, and for those tested before anything gives them a value.
func (f *File) variables(c *logic.Clause) {
	uses := make([]int, c.Vars)
	for _, v := range variablesOf(c.Written.Term) {
		uses[v.Index()]++
	}
	flow := flow{File: f, clause: c, seen: make([]bool, c.Vars), negated: map[int]term.Term{}}
	for _, v := range variablesOf(c.Head) {
		flow.seen[v.Index()] = true
	}
	key := logic.KeyOf(c.Head)
	forbids := key == logic.MustStop || slices.Contains(logic.Vetoes, key)
	before := len(f.Problems)
	for _, v := range variablesOf(c.Written.Term) {
		if uses[v.Index()] > 1 || strings.HasPrefix(v.Name(), "_") {
			continue
		}
		report := f.refuse
		if forbids && flow.seen[v.Index()] {
			report = f.warn // in the head of a veto it can only forbid more
		}
		report(lineOf(v, c), "check its spelling, start a name in lower case, or write _"+v.Name()+" if any value will do",
			"the variable %s appears only once, so it matches anything", v.Name())
	}
	if len(f.Problems) > before {
		return
	}
	flow.walk(c.Body)
	if key == logic.Initiates {
		hasValue := occursIn(term.NewList(c.Head.Arg(0), c.Body))
		for _, v := range variablesOf(c.Head.Arg(1)) {
			if !hasValue(v) {
				f.refuse(c.Line, "give it a value, or take it from the action", "the state %s has a variable with no value", brief(c.Head.Arg(1)))
			}
		}
	}
}

// flow follows a body from left to right.
type flow struct {
	*File
	clause  *logic.Clause
	seen    []bool            // variables that may have a value by now
	negated map[int]term.Term // variables first met in a test that gives no values, with that test
}

func (w *flow) walk(goal term.Term) {
	p := w.DB[logic.KeyOf(goal)]
	switch {
	case goal.Is(",", 2), goal.Is("->", 2):
		w.walk(goal.Arg(0))
		w.walk(goal.Arg(1))
	case goal.Is(";", 2):
		// What one branch tests says nothing about the other.
		left := w.branch(goal.Arg(0))
		right := w.branch(goal.Arg(1))
		for i := range w.seen {
			w.seen[i] = left.seen[i] || right.seen[i]
		}
	case goal.Is(`\+`, 1):
		w.local(goal.Arg(0))
		w.test(goal)
	case goal.Is("findall", 3):
		w.local(goal.Arg(1))
		w.bind(goal.Arg(2))
	case goal.Is("aegis_fresh", 1):
		if v := goal.Arg(0); !isVar(v) || w.seen[v.Index()] {
			w.refuse(lineOf(v, w.clause), "write max(X) or min(X) with a new variable, and work X out inside the goal",
				"aggregate_all/3 cannot take the extreme of %s", brief(v))
		}
	case goal.Is(`\=`, 2):
		w.test(goal)
	case p != nil && p.Op == logic.Is:
		w.need(goal, goal.Arg(1))
		w.bind(goal.Arg(0))
	case p != nil && (p.Op == logic.Compare || p.Op == logic.Identical), goal.Is(`\==`, 2):
		w.need(goal, goal)
	default:
		w.bind(goal)
	}
}

func (w *flow) branch(goal term.Term) *flow {
	inner := &flow{File: w.File, clause: w.clause, seen: slices.Clone(w.seen), negated: maps.Clone(w.negated)}
	inner.walk(goal)
	return inner
}

// local walks a goal whose bindings are undone. It may use a name again that another such goal used.
func (w *flow) local(goal term.Term) {
	(&flow{File: w.File, clause: w.clause, seen: slices.Clone(w.seen), negated: map[int]term.Term{}}).walk(goal)
}

func (w *flow) test(goal term.Term) {
	for _, v := range variablesOf(goal) {
		if !w.seen[v.Index()] && v.Name() != "" {
			w.negated[v.Index()] = goal
		}
	}
}

func (w *flow) bind(t term.Term) {
	for _, v := range variablesOf(t) {
		if test, early := w.negated[v.Index()]; early && !w.seen[v.Index()] {
			w.refuse(lineOf(test, w.clause), "move the test after the goal that gives "+v.Name()+" its value, or use two names",
				"%s is tested before %s has a value", brief(test), v.Name())
		}
		w.seen[v.Index()] = true
	}
}

func (w *flow) need(goal, part term.Term) {
	for _, v := range variablesOf(part) {
		if !w.seen[v.Index()] {
			w.refuse(lineOf(goal, w.clause), "put the goal that gives it a value first", "%s has no value yet in %s", v.Name(), brief(goal))
			w.seen[v.Index()] = true
		}
	}
}
