package compile

import (
	"slices"

	"aegis/rules/internal/arith"
	"aegis/rules/internal/logic"
	"aegis/rules/internal/term"
)

// solve emits goal. It calls k for each way in which the goal may succeed, with the
// bindings of that way in place and c.at where what follows belongs.
// last is set if k does no more than note a way out for an enclosing join.
func (c *compiler) solve(goal term.Term, last bool, k func()) {
	c.spend(1)
	c.descend()
	goal = c.deref(goal)
	p, err := c.db.Lookup(goal)
	if err != nil {
		c.giveUp("%v", err)
	}
	args, ok := goal.Args(), false
	switch p.Op {
	case logic.True:
		ok = true
	case logic.And:
		c.solve(args[0], false, func() { c.solve(args[1], last, k) })
	case logic.Call:
		c.solve(logic.Extend(c.deref(args[0]), args[1:]), last, k)
	case logic.Clauses:
		goal = c.resolve(goal)
		c.joined(goal, last, k, func(k func()) { c.call(p, goal, k) })
	case logic.Or:
		c.joined(c.resolve(goal), last, k, func(k func()) {
			if cond, then, otherwise, isIf := logic.IfThenElse(goal); isIf {
				c.ifThenElse(cond, func() { c.solve(then, true, k) }, func() { c.solve(otherwise, true, k) })
			} else {
				c.choose(2, func(i int) { c.solve(args[i], true, k) })
			}
		})
	case logic.Not:
		c.ifThenElse(args[0], nil, k)
	case logic.Unify, logic.Identical:
		ok = c.match(args[0], args[1], p.Op == logic.Unify)
	case logic.Is:
		value, valid := c.evaluate(args[1])
		ok = valid && c.unify(args[0], value)
	case logic.Compare:
		ok = c.compare(p.Relation, args[0], args[1])
	case logic.TypeTest:
		ok = c.typeTest(c.deref(args[0]), p.Class)
	case logic.Ground:
		ok = !c.resolve(args[0]).HasVars()
	case logic.FindAll:
		ok = c.unify(args[2], c.findAll(args[0], args[1]))
	case logic.Function:
		ok = c.function(p, c.resolve(goal).Args())
	case logic.Reading:
		c.joined(c.resolve(goal), last, k, func(k func()) { c.reading(c.resolve(args[0]), args[1], k) })
	case logic.Held:
		ok = c.held(c.resolve(args[0]), args[1:])
	}
	if ok {
		k()
	}
	c.depth--
}

// choose emits n alternatives, to be tried in turn.
func (c *compiler) choose(n int, try func(i int)) {
	mark := len(c.trail)
	for i := range n {
		if i == n-1 {
			try(i)
			break
		}
		or := c.emit(&node{op: opOr})
		c.at = &or.sub
		try(i)
		c.undo(mark)
		c.at = &or.alt
	}
}

func (c *compiler) call(p *logic.Predicate, goal term.Term, k func()) {
	defer c.enter(p, goal)()
	if c.survey != nil && c.surveyCall(p, goal) {
		k()
		return
	}
	if goal.Is("member", 2) {
		c.member(goal.Arg(0), goal.Arg(1), k)
		return
	}
	candidates := p.Candidates(goal.Arg)
	if c.table(p, candidates, goal, k) {
		return
	}
	c.choose(len(candidates), func(i int) {
		clause, base := candidates[i], len(c.bindings)
		c.spend(1 + clause.Vars/8)
		c.bindings = append(c.bindings, make([]term.Term, clause.Vars)...)
		if clause.Line > 0 {
			c.line = clause.Line
		}
		if c.unify(goal, c.rename(clause.Head, base)) {
			c.solve(c.rename(clause.Body, base), true, func() {
				if c.survey != nil {
					c.survey.Proved[clause.Origin] = true
				}
				k()
			})
		}
	})
}

// table looks goal up in the predicate's own index, if it has one for an argument that is a slot.
func (c *compiler) table(p *logic.Predicate, candidates []*logic.Clause, goal term.Term, k func()) bool {
	var index map[uint64][]*logic.Clause
	var key term.Term
	for i, arg := range goal.Args() {
		if arg.Kind() == term.Slot && len(p.Table(i)) > len(index) {
			index, key = p.Table(i), arg
		}
	}
	// A constant argument may already have chosen fewer facts than a bucket has.
	if len(index) == 0 || len(candidates) <= len(p.Clauses)/len(index) {
		return false
	}
	c.spend(len(p.Clauses) / 4)
	lookup := &detail{facts: index}
	for _, bucket := range index {
		lookup.most = max(lookup.most, len(bucket))
	}
	if c.heads[p] == nil {
		c.heads[p] = c.oneOf(pick(p.Clauses, func(fact *logic.Clause) term.Term { return fact.Head }))
	}
	if c.unify(c.produce(&node{op: opFacts, a: c.operand(key), detail: lookup}, c.heads[p]), goal) {
		k()
	}
	return true
}

// member is the library's member/2 as one choice and one loop, in place of a recursion.
func (c *compiler) member(x, list term.Term, k func()) {
	items, tail := list.Items()
	if tail.Kind() == term.Var {
		c.giveUp("member/2 is given a list with no end")
	}
	c.spend(len(items) / 2)
	if c.survey == nil && x.IsConstant() {
		items = slices.DeleteFunc(items, func(item term.Term) bool { return item.IsConstant() && !item.Like(x) })
	}
	c.choose(len(items)+1, func(i int) {
		if i < len(items) && c.unify(x, items[i]) || i == len(items) && tail.Kind() == term.Slot && c.eachItem(x, tail) {
			k()
		}
	})
}

func (c *compiler) eachItem(x, list term.Term) bool {
	known := c.asList(c.shapeOf(list))
	if known == nil {
		known = listOf(anything, term.MaxSize/2)
	}
	return known.length > 0 && c.shapeOf(list).class&logic.Compounds != 0 && c.unify(x, c.produce(&node{op: opItems, a: c.operand(list), detail: &detail{most: known.length}}, known.item))
}

// ifThenElse emits a condition and its branches, leaving out one that cannot be taken. A nil then fails.
func (c *compiler) ifThenElse(cond term.Term, then, otherwise func()) {
	var vars []term.Term
	if then != nil {
		vars = c.appendVariables(nil, c.resolve(cond))
	}
	at, mark, n := c.at, len(c.trail), &node{op: opIf}
	c.at = &n.sub
	ways := c.waysOut(vars, func(k func()) { c.solve(cond, true, k) })
	var taken term.Term // which way the condition left by, if there are several
	if len(ways) > 1 {
		taken = c.newSlot(anything)
	}
	for i, way := range ways {
		if c.at = way.at; len(ways) > 1 {
			c.emit(&node{op: opMove, out: c.operand(taken), a: c.constant(term.NewInt(int64(i)))})
		}
		c.emit(&node{op: opSucceed})
	}
	*at, n.sub = n, c.simplify(n.sub)
	if then != nil {
		c.at = &n.next
		c.choose(len(ways), func(i int) {
			if len(ways) == 1 || c.unify(taken, term.NewInt(int64(i))) {
				c.follow(vars, ways[i], then)
			}
		})
		c.undo(mark)
	}
	if c.at = &n.alt; !neverFails(n.sub) {
		otherwise()
	}
}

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
