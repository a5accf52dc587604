package compile

import (
	"slices"

	"aegis/rules/internal/arith"
	"aegis/rules/internal/logic"
	"aegis/rules/internal/term"
)

func (c *compiler) typeTest(t term.Term, class logic.Class) bool {
	if t.Kind() != term.Slot {
		return logic.ClassOf(t)&class != 0
	}
	possible := c.shapeOf(t).class
	if possible&^class != 0 {
		c.emit(&node{op: opClass, class: class, a: c.operand(t)})
	}
	return possible&class != 0
}

func (c *compiler) function(p *logic.Predicate, args []term.Term) bool {
	x, y, output := args[0], args[len(args)-2], args[len(args)-1]
	switch {
	case x.HasVars() || y.HasVars():
		c.raise(arith.ErrUnbound)
		return false
	case x.IsConstant() && y.IsConstant():
		result, ok := c.folded(p.Func(new(term.Heap), x, y))
		c.spend(logic.Weight(x) + logic.Weight(result))
		return ok && c.unify(output, result)
	}
	input, result := c.shapeOf(x), &shape{class: p.Class}
	if list := c.asList(input); p.Rearranges && list != nil {
		result = listOf(list.item, list.length)
	}
	if c.survey != nil {
		c.sawFunction(p, input, y, result)
	}
	n := &node{op: opFunc, a: c.operand(x), detail: &detail{pred: p, most: input.weight() + result.weight()}}
	if n.b = n.a; y != x {
		n.b = c.operand(y)
	}
	return c.unify(output, c.produce(n, result))
}

func (c *compiler) findAll(template, goal term.Term) term.Term {
	at, mark, worldNodes, n := c.at, len(c.trail), c.worldNodes, &node{op: opFindAll}
	var items []*shape
	c.at = &n.sub
	c.solve(goal, false, func() {
		item := c.ground(template)
		items = append(items, c.shapeOf(item))
		c.emit(&node{op: opCollect, a: c.operand(item)})
	})
	c.undo(mark)
	c.at, n.sub = at, c.simplify(n.sub)
	if c.worldNodes == worldNodes && !c.resolve(goal).HasSlots() && !c.resolve(template).HasSlots() {
		// Nothing in it can vary, so run it now.
		var m Machine
		found, err := m.Run(&Code{start: n.sub, layout: &layout{c.constants, len(c.shapes)}}, nil, logic.FuelOnly(workPerQuestion))
		c.spend(m.meter.Used()/4 + len(m.values)/64)
		if err == nil {
			return c.resolve(term.NewList(found...))
		}
	}
	var count counter
	length := min(count.bound(n.sub), term.MaxSize/2)
	c.spend(len(count.known))
	return c.produce(n, listOf(c.union(slices.Compact(items)), length))
}

func (c *compiler) reading(name, value term.Term, k func()) {
	read := func(name term.Term) {
		c.worldNodes++
		sensor, err := c.sensors.Named(name)
		if err != nil {
			c.survey.sawSensor(name)
			c.raise(err)
		} else if c.unify(value, c.produce(&node{op: opReading, detail: &detail{sensor: sensor}}, shapeOfType(sensor.Type))) {
			k()
		}
	}
	if name.Kind() != term.Slot {
		read(name)
		return
	}
	names := c.shapeOf(name).among
	if names == nil || slices.ContainsFunc(names, func(t term.Term) bool { return t.Kind() != term.Atom }) {
		c.giveUp("the sensor's name is not known in advance")
	}
	c.choose(len(names), func(i int) {
		if c.unify(name, names[i]) {
			read(names[i])
		}
	})
}

// held emits holds/1 or, given the place for its milliseconds, held_for/2.
func (c *compiler) held(pattern term.Term, milliseconds []term.Term) bool {
	c.worldNodes++
	n := &node{op: opAllStates, detail: &detail{most: c.maxStates}}
	switch {
	case !pattern.HasVars():
		n.op, n.a, n.most = opOnlyState, c.operand(pattern), 1
	case pattern.Kind() == term.Compound:
		n.op, n.a = opNamedStates, c.functor(pattern)
	}
	state := c.produce(n, anything)
	ms := c.newSlot(clock)
	if c.survey != nil {
		if !c.surveyState(pattern) {
			return false
		}
	} else if n.op != opOnlyState && !c.unify(pattern, state) {
		return false
	}
	return len(milliseconds) == 0 || c.unify(milliseconds[0], ms)
}
