package compile

import "slices"

// simplify returns a finished graph without the parts that can neither answer nor raise,
// and with a switch for each long run of alternatives that test one slot.
func (c *compiler) simplify(n *node) *node {
	if n == nil {
		return nil
	}
	simple, known := c.simplified[n]
	if !known {
		if simple = c.rewrite(n); c.simplified == nil {
			c.simplified = map[*node]*node{}
		}
		c.simplified[n], c.simplified[simple] = simple, simple
	}
	return simple
}

func (c *compiler) rewrite(n *node) *node {
	if n.op == opOr {
		var branches []*node
		for ; n != nil && n.op == opOr; n = n.alt {
			branches = append(branches, c.simplify(n.sub))
		}
		return c.alternatives(append(branches, c.simplify(n)))
	}
	n.next, n.alt = c.simplify(n.next), c.simplify(n.alt)
	switch n.op {
	case opJoin:
		return n.next
	case opIf:
		if n.sub == nil {
			return n.alt
		}
		if n.sub.op == opSucceed {
			return n.next
		}
	case opEqual, opLike, opClass, opMove, opArg, opCompare, opCompareFloats, opItems, opFacts, opAllStates, opNamedStates, opOnlyState:
		if n.next == nil {
			return nil
		}
	}
	return n
}

// fewCases is how many tests in a row are as quick as a switch.
const fewCases = 4

// alternatives chains simplified branches, in order.
func (c *compiler) alternatives(branches []*node) *node {
	branches = slices.DeleteFunc(branches, func(b *node) bool { return b == nil })
	var parts []*node
	for len(branches) > 0 {
		run := 0
		for run < len(branches) && branches[run].op == opEqual && branches[run].a == branches[0].a && branches[run].b < 0 {
			run++
		}
		if run > fewCases {
			parts = append(parts, c.switchOf(branches[:run]))
		} else {
			run = 1
			parts = append(parts, branches[0])
		}
		branches = branches[run:]
	}
	return chain(parts)
}

func chain(branches []*node) (first *node) {
	for _, b := range slices.Backward(branches) {
		if first == nil {
			first = b
		} else {
			first = &node{op: opOr, sub: b, alt: first}
		}
	}
	return first
}

func (c *compiler) switchOf(tests []*node) *node {
	byKey := map[uint64][]*node{}
	for _, test := range tests {
		key := c.constants[^test.b].Key()
		byKey[key] = append(byKey[key], test)
	}
	cases := make(map[uint64]*node, len(byKey))
	for key, same := range byKey {
		first := *same[0]
		if slices.ContainsFunc(same, func(test *node) bool { return !c.constants[^test.b].Equal(c.constants[^first.b]) }) {
			cases[key] = chain(same)
			continue
		}
		for i, test := range same {
			same[i] = test.next
		}
		first.next, cases[key] = c.alternatives(same), &first
	}
	return &node{op: opSwitch, a: tests[0].a, detail: &detail{cases: cases}}
}

// neverFails tells whether a look at the start of a condition shows that it succeeds or raises.
func neverFails(n *node) bool {
	const look = 256
	for todo, seen := []*node{n}, 0; len(todo) > 0 && seen < look; seen++ {
		n, todo = todo[len(todo)-1], todo[:len(todo)-1]
		switch {
		case n == nil:
		case n.op == opSucceed, n.op == opRaise:
			return true
		case n.op == opMove:
			todo = append(todo, n.next)
		case n.op == opOr:
			todo = append(todo, n.alt, n.sub)
		}
	}
	return false
}
