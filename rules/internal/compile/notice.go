package compile

import (
	"slices"

	"aegis/rules/internal/arith"
	"aegis/rules/internal/logic"
	"aegis/rules/internal/term"
)

// This file is what the compiler does differently in a survey.

// anyState marks what holds/1 gives for a variable, so that a pattern it meets later counts as asked.
var anyState = &shape{class: logic.Atoms | logic.Compounds, pending: true}

// clock marks the milliseconds of held_for/2.
var clock = &shape{class: logic.Integers, given: true}

// surveyState matches the pattern of holds/1 with the state of its name, or else with any.
func (c *compiler) surveyState(pattern term.Term) bool {
	s := c.survey
	s.Asked[pattern] = true
	if !pattern.IsCallable() {
		return c.unify(pattern, c.newSlot(anyState))
	}
	known := s.states[logic.KeyOf(pattern)]
	for i, arg := range pattern.Args() {
		value := &shape{class: logic.Values, pending: true}
		if known != nil && !s.Open {
			value = known[i]
		}
		if !c.unify(arg, c.newSlot(value)) {
			return false
		}
	}
	return true
}

// surveyCall notes a call, and tells whether it has taken its results for granted.
func (c *compiler) surveyCall(p *logic.Predicate, goal term.Term) bool {
	s := c.survey
	// An index hides the clauses that an event does not match, so note them here.
	for i, arg := range goal.Args() {
		if place := (part{p.Key, i}); arg.Line() == eventLine && !s.offered[place] {
			s.offered[place] = true
			for _, clause := range p.Clauses {
				s.NotEvents[clause.Head.Arg(i)] = true
			}
		}
	}
	// A recursion soon has shown what it does, unless it is walking through a list of the file.
	const deep, deepest = 3, 1000
	walking := slices.ContainsFunc(goal.Args(), func(t term.Term) bool { return t.IsCons() && t.Line() > 0 && t.IsConstant() })
	if depth := len(c.active[p]); depth <= deep || walking && depth <= deepest {
		return false
	}
	c.worldNodes++
	c.emit(&node{op: opClass}) // it may also fail
	for _, v := range c.appendVariables(nil, goal) {
		c.bind(v, c.newSlot(anything))
	}
	return true
}

func (s *Survey) sawConstants(x, y term.Term, alike bool) {
	switch {
	case s == nil:
	case alike:
		s.Matched[x], s.Matched[y] = true, true
	case x.Line() == eventLine:
		s.NotEvents[y] = true
	case y.Line() == eventLine:
		s.NotEvents[x] = true
	}
}

func (s *Survey) sawSensor(name term.Term) {
	if s != nil {
		s.NotSensors[name] = true
	}
}

// admits is value.admits(t), noted if this is a survey.
func (c *compiler) admits(value *shape, t term.Term) bool {
	ok, s := value.admits(t), c.survey
	switch {
	case s == nil:
	case value == clock && t.IsNumber():
		s.Clocks[c.placed(t)] = true
	case value == anyState:
		s.Asked[t] = true
	case t.IsNumber() && value.mayBeGivenFloat():
		s.Floats[c.placed(t)] = true
	case ok:
		s.Matched[t] = true
	case value.given:
		s.Missed[c.placed(t)] = value.among
	}
	return ok
}

func (c *compiler) sawSlots(a, b *shape) {
	if c.survey == nil {
		return
	}
	for _, pair := range [][2]*shape{{a, b}, {b, a}} {
		value, other := pair[0], pair[1]
		if value == clock && other != clock || other.given && value.given && other.class == logic.Integers && value.class == logic.Floats {
			c.admits(value, term.NewInt(0))
		}
		if !other.given {
			c.spend(len(other.among) * (1 + len(value.among)/64))
			for _, t := range other.among {
				c.admits(value, t)
			}
		}
	}
}

// sawFunction follows lowered text, in which no capital can be found.
func (c *compiler) sawFunction(p *logic.Predicate, input *shape, part term.Term, result *shape) {
	if p.Name == "aegis_lower" {
		result.given, result.lowered = input.given, true
	}
	if p.Name == "aegis_occurrences" && input.lowered {
		for _, t := range c.shapeOf(part).among {
			if !input.admits(term.NewText(t.Name())) {
				c.survey.Missed[t] = nil
			}
		}
	}
}

// placed is t, with the line of the current clause if it was worked out and has none.
func (c *compiler) placed(t term.Term) term.Term {
	if t.Line() == 0 && t.IsNumber() {
		return t.At(c.line)
	}
	return t
}

// sawComparison tells whether x relation y can hold after the tests that led here.
func (c *compiler) sawComparison(relation arith.Relation, x, y term.Term) bool {
	if relation == arith.Relations["=:="] && (c.shapeOf(x) == clock || c.shapeOf(y) == clock) {
		c.survey.Clocks[c.placed(term.NewInt(0))] = true
	}
	switch {
	case y.IsConstant():
		return c.assume(x, assumption{relation: relation, value: y})
	case x.IsConstant():
		return c.assume(y, assumption{relation: relation.Swapped(), value: x})
	}
	return true
}
