package compile

import (
	"encoding/binary"
	"slices"

	"aegis/rules/internal/term"
)

// way is one way out of a goal: where it ends, and what it makes of the goal's variables.
type way struct {
	at     **node
	values []term.Term
}

// joined emits a resolved goal through emit, and then what follows it: not once for each
// way in which it may succeed, which would double the code at every choice, but once for
// each form that its results can take.
//
// A last goal leaves that to the join around it. Otherwise the nth answer of a recursion
// would be copied through n joins.
func (c *compiler) joined(goal term.Term, last bool, k func(), emit func(k func())) {
	if last {
		emit(k)
		return
	}
	vars, mark := c.appendVariables(nil, goal), len(c.trail)
	for _, w := range c.waysOut(vars, emit) {
		c.at = w.at
		c.follow(vars, w, k)
		c.undo(mark)
	}
}

func (c *compiler) follow(vars []term.Term, w way, k func()) {
	for i, v := range vars {
		if !v.Like(w.values[i]) {
			c.bind(v, w.values[i])
		}
	}
	k()
}

// manyWays is when constant compounds stop being worth code of their own.
const manyWays = 16

// waysOut emits a goal, and merges the ways out whose results differ only in their leaves.
func (c *compiler) waysOut(vars []term.Term, emit func(k func())) []way {
	mark, firstNew := len(c.trail), len(c.bindings)
	var ways []way
	emit(func() {
		c.spend(1 + len(vars))
		values := make([]term.Term, len(vars))
		for i, v := range vars {
			values[i] = c.resolve(v)
		}
		ways = append(ways, way{c.at, values})
	})
	c.undo(mark)
	if len(ways) < 2 {
		return ways
	}
	m := merger{compiler: c, firstNew: firstNew, wholeConstants: len(ways) > manyWays}
	var groups [][]way
	byForm := map[string]int{}
	for _, w := range ways {
		m.form, m.newVars = m.form[:0], m.newVars[:0]
		for _, v := range w.values {
			m.describe(v)
		}
		i, seen := byForm[string(m.form)]
		if !seen {
			i, groups = len(groups), append(groups, nil)
			byForm[string(m.form)] = i
		}
		groups[i] = append(groups[i], w)
	}
	ways = ways[:0]
	for _, group := range groups {
		ways = append(ways, m.merge(group))
	}
	return ways
}

type merger struct {
	*compiler
	firstNew       int // variables from here up were made inside the goal
	wholeConstants bool
	form           []byte
	newVars        []term.Term
}

func (m *merger) isLeaf(t term.Term) bool {
	return !t.HasVars() && (t.Kind() != term.Compound || m.wholeConstants && t.IsConstant())
}

// describe appends the form of t: everything but its leaves, and the identity of new variables.
func (m *merger) describe(t term.Term) {
	m.spend(1)
	switch {
	case m.isLeaf(t):
		m.form = append(m.form, '.')
	case t.Kind() == term.Compound:
		m.form = binary.AppendUvarint(binary.AppendUvarint(append(m.form, '('), uint64(len(t.Args()))), uint64(len(t.Name())))
		m.form = append(m.form, t.Name()...)
		for _, a := range t.Args() {
			m.describe(a)
		}
	case t.Index() < m.firstNew:
		m.form = binary.AppendUvarint(append(m.form, 'v'), t.Key())
	default:
		m.newVars = m.appendVariables(m.newVars, t)
		m.form = binary.AppendUvarint(append(m.form, 'n'), uint64(slices.IndexFunc(m.newVars, t.Like)))
	}
}

func (m *merger) merge(group []way) way {
	if len(group) == 1 {
		return group[0]
	}
	merged := way{values: make([]term.Term, len(group[0].values))}
	for i := range merged.values {
		merged.values[i] = m.generalise(group, pick(group, func(w way) term.Term { return w.values[i] }))
	}
	join := &node{op: opJoin}
	for _, w := range group {
		*w.at = join
	}
	merged.at = &join.next
	return merged
}

func pick[T any](from []T, part func(T) term.Term) []term.Term {
	parts := make([]term.Term, len(from))
	for i, f := range from {
		parts[i] = part(f)
	}
	return parts
}

// generalise is one term for those of one form, one from each way. Where they differ, each way fills a slot.
func (m *merger) generalise(group []way, terms []term.Term) term.Term {
	first := terms[0]
	switch {
	case first.Kind() == term.Var:
		return first
	case !m.isLeaf(first):
		args := make([]term.Term, len(first.Args()))
		for i := range args {
			args[i] = m.generalise(group, pick(terms, func(t term.Term) term.Term { return t.Arg(i) }))
		}
		return first.WithArgs(args)
	case !slices.ContainsFunc(terms, func(t term.Term) bool { return !t.Equal(first) }):
		return first
	}
	slot := m.newSlot(m.shapeOf(terms...))
	for i, t := range terms {
		m.at = group[i].at
		m.emit(&node{op: opMove, out: m.operand(slot), a: m.operand(t)})
		group[i].at = m.at
	}
	return slot
}
