package compile

import (
	"slices"

	"aegis/rules/internal/term"
)

func (c *compiler) deref(t term.Term) term.Term {
	for t.Kind() == term.Var && c.bindings[t.Index()].Kind() != term.None {
		t = c.bindings[t.Index()]
	}
	return t
}

// resolve replaces every bound variable in t.
func (c *compiler) resolve(t term.Term) term.Term {
	if t = c.deref(t); t.Kind() == term.Compound && t.HasVars() {
		c.spend(1)
		if t = t.Map(c.resolve); t.Size() > term.MaxSize {
			c.giveUp("a term is too large")
		}
	}
	return t
}

// rename moves the variables of a clause up to base.
func (c *compiler) rename(t term.Term, base int) term.Term {
	return t.Substitute(func(v term.Term) term.Term {
		c.spend(1)
		return term.NewVar(base+v.Index(), "")
	})
}

func (c *compiler) bind(v, t term.Term) {
	c.bindings[v.Index()], c.trail = t, append(c.trail, v.Index())
}

func (c *compiler) undo(mark int) {
	for _, v := range c.trail[mark:] {
		c.bindings[v] = term.Term{}
	}
	c.trail = c.trail[:mark]
}

// appendVariables adds the variables of a resolved term that are not yet in vars.
func (c *compiler) appendVariables(vars []term.Term, t term.Term) []term.Term {
	switch {
	case t.Kind() == term.Var:
		if c.spend(len(vars) / 16); !slices.ContainsFunc(vars, t.Like) {
			return append(vars, t)
		}
	case t.HasVars():
		c.spend(1)
		for _, a := range t.Args() {
			vars = c.appendVariables(vars, a)
		}
	}
	return vars
}

// unify emits the tests that x = y leaves to run time. It is false if they could never pass.
func (c *compiler) unify(x, y term.Term) bool { return c.match(x, y, true) }

// match is unify or, if it may not bind, ==.
func (c *compiler) match(x, y term.Term, mayBind bool) bool {
	c.spend(1)
	x, y = c.deref(x), c.deref(y)
	if y.Kind() == term.Var || y.Kind() == term.Slot && x.Kind() != term.Var {
		x, y = y, x
	}
	switch {
	case x == y:
		return true
	case x.Kind() == term.Var:
		return x.Like(y) || mayBind && c.bindChecked(x, y)
	case x.Kind() == term.Slot:
		return c.matchSlot(x, y, mayBind)
	}
	alike := x.Like(y)
	c.survey.sawConstants(x, y, alike)
	return alike && slices.EqualFunc(x.Args(), y.Args(), func(a, b term.Term) bool { return c.match(a, b, mayBind) })
}

func (c *compiler) bindChecked(v, t term.Term) bool {
	if t = c.resolve(t); slices.ContainsFunc(c.appendVariables(nil, t), v.Like) {
		c.giveUp("a term would contain itself")
	}
	c.bind(v, t)
	return true
}

func (c *compiler) matchSlot(slot, t term.Term, mayBind bool) bool {
	s := c.shapes[slot.Index()]
	c.spend(len(s.among) / 64)
	if t.Kind() == term.Slot {
		other := c.shapes[t.Index()]
		c.sawSlots(s, other)
		c.emit(&node{op: opEqual, a: c.operand(slot), b: c.operand(t)})
		return s.class&other.class != 0
	}
	// The survey wants to see each part of a constant.
	whole := t.IsConstant() && (c.survey == nil || t.Kind() != term.Compound)
	if !c.admits(s, t) {
		return false
	}
	if whole {
		c.emit(&node{op: opEqual, a: c.operand(slot), b: c.constant(t)})
		return c.survey == nil || c.assume(slot, assumption{value: t})
	}
	if s.among == nil || slices.ContainsFunc(s.among, func(v term.Term) bool { return !v.Like(t) }) {
		c.emit(&node{op: opLike, a: c.operand(slot), b: c.functor(t)})
	}
	for i, arg := range t.Args() {
		part := c.produce(&node{op: opArg, a: c.operand(slot), b: operand(i)}, c.argument(s, t, i))
		if !c.match(part, arg, mayBind) {
			return false
		}
	}
	return true
}
