package compile

import (
	"math"
	"slices"

	"aegis/rules/internal/arith"
	"aegis/rules/internal/term"
)

// assumption is a test of a slot against a constant that a survey has passed on its way.
type assumption struct {
	relation arith.Relation // zero for ==
	value    term.Term
	guard    term.Term // a variable, so that backtracking unbinds it and ends the assumption
}

// assume tells whether the slot can pass this test as well as the earlier ones, as V cannot in V > 3, V < -3.
func (c *compiler) assume(slot term.Term, now assumption) bool {
	now.guard = term.NewVar(len(c.bindings), "")
	earlier := slices.DeleteFunc(c.assumed[slot], func(a assumption) bool { return c.deref(a.guard).Kind() == term.Var })
	c.spend(len(earlier))
	c.bindings, c.assumed[slot] = append(c.bindings, term.Term{}), append(earlier, now)
	c.bind(now.guard, term.Nil)
	return !slices.ContainsFunc(earlier, now.excludes)
}

func (a assumption) excludes(b assumption) bool {
	if a.relation == 0 || b.relation == 0 {
		return a.relation == b.relation && !a.value.Equal(b.value)
	}
	x, y := a.value.Number(), b.value.Number()
	witnesses := []float64{x, y, x/2 + y/2, math.Inf(-1), math.Inf(1)}
	return !slices.ContainsFunc(witnesses, func(w float64) bool { return a.relation.Holds(w, x) && b.relation.Holds(w, y) })
}
