package check

import (
	"maps"
	"slices"

	"aegis/rules/internal/arith"
	"aegis/rules/internal/logic"
	"aegis/rules/internal/term"
)

// goals checks that each goal of c can be called.
func (f *File) goals(c *logic.Clause) {
	for goal := range logic.Goals(c.Body) {
		line, key := lineOf(goal, c), logic.KeyOf(goal)
		p := f.DB[key]
		switch {
		case f.enough():
			return
		case !goal.IsCallable():
			f.refuse(line, "name the predicate to call, in lower case", "%s cannot be used as a goal", brief(goal))
		case goal.Is("!", 0):
			f.refuse(line, `use ( If -> Then ; Else ), once/1 or \+`, "cuts (!) are not allowed")
		case goal.Is(":-", 2), goal.Is("*->", 2):
			f.refuse(line, "use -> for if-then, and check the full stop of the line before", "%s cannot stand inside a rule", key.Name)
		case p == nil && goal.Is("aggregate_all", 3):
			f.refuse(line, "use count, sum(X), max(X), min(X), bag(X) or set(X)", "aggregate_all/3 cannot work out %s", brief(goal.Arg(0)))
		case p == nil && isSystem(key):
			f.refuse(line, "remove it, or use findall/3 and the list predicates",
				"%s is not available: rules cannot reach files, the process or the database, catch errors or build names", key)
		case p == nil, key.Private() && goal.Line() > 0:
			f.refuse(line, f.suggestPredicate(key, "define it"), "%s is not defined", key)
		case p.Op == logic.Is:
			f.expression(goal.Arg(1), line)
			if left := goal.Arg(0); left.Kind() != term.Var {
				f.refuse(line, "compare with =:=", "%s is ... matches by unification, and 1 is not 1.0", brief(left))
			}
		case p.Op == logic.Compare:
			f.expression(goal.Arg(0), line)
			f.expression(goal.Arg(1), line)
		case p.Op == logic.Unify, p.Op == logic.Identical, goal.Is(`\=`, 2), goal.Is(`\==`, 2):
			f.notArithmetic(goal, line)
		case slices.Contains([]string{"@<", "@>", "@=<", "@>="}, key.Name) && slices.ContainsFunc(goal.Args(), isArithmetic):
			f.refuse(line, "compare numbers with <, =<, > or >=", "%s orders terms, and 1.0 comes before 1", key.Name)
		}
	}
}

func (f *File) suggestPredicate(key logic.Key, otherwise string) string {
	var names []string
	for _, known := range slices.SortedFunc(maps.Keys(f.DB), logic.Key.Compare) {
		if known.Name == key.Name && known != key {
			return "check the number of arguments against " + known.String() + ", or " + otherwise
		}
		if !known.Private() {
			names = append(names, known.Name)
		}
	}
	return f.suggest(key.Name, names, otherwise)
}

func (f *File) expression(e term.Term, line int) {
	if arith.FunctionOf(e) != nil {
		for _, operand := range e.Args() {
			f.expression(operand, line)
		}
		return
	}
	if _, err := arith.Eval(e); err == nil || e.Kind() == term.Var {
		return
	}
	if e.Kind() == term.Compound && !e.IsCons() {
		f.refuse(line, "predicates give their results in arguments; the functions are "+arith.Names(), "%s is not an arithmetic function", e.Indicator())
	} else {
		f.refuse(line, "write a variable with a capital, fetch a constant with a goal such as limit(L), and compare names with ==",
			"%s is not a number", brief(e))
	}
}

// notArithmetic refuses X == A * 2, which compares X with the unevaluated term. A-B is a common pair, and passes.
func (f *File) notArithmetic(goal term.Term, line int) {
	for _, side := range goal.Args() {
		if arith.FunctionOf(side) != nil && !side.Is("-", 2) && (goal.Name() != "=" || !slices.ContainsFunc(goal.Args(), isVar)) {
			f.refuse(line, `compare numbers with =:= or =\=`, "%s does not work out %s", goal.Name(), brief(side))
		}
	}
}

func isArithmetic(t term.Term) bool { return t.IsNumber() || arith.FunctionOf(t) != nil }

func isVar(t term.Term) bool { return t.Kind() == term.Var }
