package check

import (
	"fmt"
	"slices"

	"aegis/rules/internal/logic"
	"aegis/rules/internal/term"
	"aegis/rules/internal/world"
)

// patterns holds the actions and sensors that clauses spell out against their declarations.
func (f *File) patterns() {
	for _, c := range f.Clauses {
		if f.enough() {
			return
		}
		switch key := logic.KeyOf(c.Head); {
		case key == logic.Initiates || key == logic.Terminates:
			f.event(c.Head.Arg(0), c)
			if state := c.Head.Arg(1); key == logic.Initiates && !state.IsCallable() && !isVar(state) {
				f.refuse(c.Line, "give it a name, as in driving(T)", "%s cannot be a state", brief(state))
			}
		case judgesAction(key):
			f.actionPattern(c.Head.Arg(0), c)
			if key == f.DB.Permission() {
				f.permission(c)
			}
		}
		for goal := range logic.Goals(c.Body) {
			if goal.Is("reading", 2) && !isVar(goal.Arg(0)) {
				if s := f.knownSensor(goal.Arg(0), lineOf(goal, c)); s != nil {
					f.fits(goal.Arg(1), s.Type, "the sensor "+s.Name.Name(), c)
				}
			} else if judgesAction(logic.KeyOf(goal)) {
				f.actionPattern(goal.Arg(0), c)
			}
		}
	}
}

// permission refuses the two slips that take the limits off a clause that allows.
func (f *File) permission(c *logic.Clause) {
	if isVar(c.Head.Arg(0)) && c.Body.Is("true", 0) && len(f.DB[logic.KeyOf(c.Head)].Clauses) > 1 {
		f.refuse(c.Line, "name the action in lower case, or remove the other clauses", "this allows every action, whatever the other clauses say")
	}
	if _, _, _, isIf := logic.IfThenElse(c.Body); isIf || !c.Body.Is(";", 2) || !c.Written.BareOr {
		return
	}
	left, right := occursIn(c.Body.Arg(0)), occursIn(c.Body.Arg(1))
	if slices.ContainsFunc(variablesOf(c.Head), func(v term.Term) bool { return left(v) != right(v) }) {
		f.refuse(c.Line, "write a comma for 'and', or put the 'or' in brackets", "one side of ; allows the action without the limits of the other")
	}
}

func judgesAction(key logic.Key) bool {
	return key == logic.SafeAction || key == logic.AllowedAction || slices.Contains(logic.Vetoes, key)
}

func (f *File) knownSensor(name term.Term, line int) *world.Sensor {
	sensor, err := f.Sensors.Named(name)
	if err != nil {
		f.refuse(line, f.suggest(name.Name(), f.Sensors.Names(), "declare it with sensor(Name, Type, MaxAgeMs)"), "%v", err)
	}
	return sensor
}

func (f *File) event(pattern term.Term, c *logic.Clause) {
	switch {
	case pattern.Like(logic.Halt):
	case pattern.Is("done", 1):
		f.actionPattern(pattern.Arg(0), c)
	default:
		f.actionPattern(pattern, c)
	}
}

func (f *File) actionPattern(pattern term.Term, c *logic.Clause) {
	line := lineOf(pattern, c)
	switch {
	case isVar(pattern):
	case !pattern.IsCallable() || !isActionName(term.NewAtom(pattern.Name())):
		f.refuse(line, actionRemedy, "no intent could match %s", brief(pattern))
	case f.declaredAction(pattern, line):
		for i, arg := range pattern.Args() {
			p := f.named[pattern.Name()].Params[i]
			f.fits(arg, p.Type, fmt.Sprintf("%s of %s", p.Name, pattern.Name()), c)
		}
	}
}

// declaredAction checks that pattern has as many arguments as the action of its name.
func (f *File) declaredAction(pattern term.Term, line int) bool {
	switch a := f.named[pattern.Name()]; {
	case (a == nil || a.Line == 0) && pattern.Kind() == term.Compound:
		declared := func(a *Action) bool { return a.Line > 0 }
		f.refuse(line, f.suggestAction(pattern.Name(), declared, "declare it with action/2"), "no action %s is declared", pattern.Indicator())
	case a != nil && len(a.Params) != len(pattern.Args()):
		f.refuse(line, "give it "+a.Term().Indicator()+"'s arguments, with _ for any value", "%s never matches %s", brief(pattern), a.Term())
	default:
		return true
	}
	return false
}

const floatRemedy = "use a variable and compare it with =:=, =< or >="

// fits checks that some value of a type matches pattern.
func (f *File) fits(pattern term.Term, t *world.Type, what string, c *logic.Clause) {
	line := lineOf(pattern, c)
	switch {
	case isVar(pattern):
	case t.Kind == world.Number && pattern.IsNumber():
		f.refuse(line, floatRemedy, "%s is a float, which must not be matched with %s by unification", what, pattern)
	case t.Kind == world.List && pattern.IsCons():
		items, tail := pattern.Items()
		for _, item := range items {
			f.fits(item, t.Item, "an item of "+what, c)
		}
		if len(items) > t.Max || !tail.IsNil() && !isVar(tail) {
			f.refuse(line, "match its type, "+t.String(), "%s is never %s", what, brief(pattern))
		}
	case t.Kind == world.List && pattern.IsNil(), t.Kind == world.Integer && pattern.Kind() == term.Int,
		t.Kind == world.Text && pattern.Kind() == term.Text && len(pattern.Name()) <= t.Max,
		slices.ContainsFunc(t.Values, pattern.Like):
	case t.Kind == world.Text && pattern.Kind() == term.Atom:
		f.refuse(line, "put it in double quotes", "%s is text, and is never the name %s", what, brief(pattern))
	default:
		f.refuse(line, f.suggest(pattern.Name(), t.Names(), "match its type, "+t.String()), "%s is never %s", what, brief(pattern))
	}
}
