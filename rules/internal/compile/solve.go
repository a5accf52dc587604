package compile

import (
	"slices"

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
	if p.Key == logic.Member {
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
	if known.length == 0 || c.shapeOf(list).class&logic.Compounds == 0 {
		return false
	}
	return c.unify(x, c.produce(&node{op: opItems, a: c.operand(list), detail: &detail{most: known.length}}, known.item))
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
