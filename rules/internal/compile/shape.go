package compile

import (
	"slices"
	"strings"

	"aegis/rules/internal/arith"
	"aegis/rules/internal/logic"
	"aegis/rules/internal/term"
	"aegis/rules/internal/world"
)

// shape is what is known now about the value that a slot will have. Shapes shrink
// as a value is taken apart, which is what ends a recursion over one.
type shape struct {
	class  logic.Class
	among  []term.Term // if not nil, the value is one of these constants
	item   *shape      // if not nil, the value is a proper list of these
	length int         // the most items of that list, or bytes of text if that is known
	// For the survey: given values come from outside the file, and pending ones from states not yet surveyed.
	given, pending bool
	measured       bool // it may be a given float, though class allows more
	lowered        bool // text from string_lower/2
	// Worked out from among when first needed, since one table is taken apart at many places.
	list  *shape
	parts map[part]*shape
}

// part is an argument of the compounds with one name and arity.
type part struct {
	logic.Key
	position int
}

var anything = &shape{class: logic.Values}

// mayBeGivenFloat tells whether matching the value with a number could miss by kind or by rounding.
func (s *shape) mayBeGivenFloat() bool {
	return s.measured || s.given && s.class&^logic.Integers == logic.Floats
}

func shapeOfType(t *world.Type) *shape {
	s := &shape{given: true, among: t.Values, length: t.Max}
	switch t.Kind {
	case world.Number:
		s.class = logic.Floats
	case world.Integer:
		s.class = logic.Integers
	case world.Text:
		s.class = logic.Texts
	case world.List:
		s.class, s.item = logic.Compounds|logic.EmptyList, shapeOfType(t.Item)
	default:
		s.class = logic.Atoms
	}
	return s
}

func listOf(item *shape, length int) *shape {
	if length == 0 {
		return &shape{class: logic.EmptyList, among: []term.Term{term.Nil}}
	}
	return &shape{class: logic.Compounds | logic.EmptyList, item: item, length: length, given: item.given}
}

// oneOf is the shape of any of these constants.
func (c *compiler) oneOf(values []term.Term) *shape {
	c.spend(len(values) / 4)
	s := &shape{among: make([]term.Term, 0, len(values))}
	last := make(map[uint64]term.Term, len(values))
	for _, v := range values {
		if seen := last[v.Key()]; seen != v && (v.Kind() == term.Compound || !seen.Like(v)) {
			last[v.Key()] = v
			s.class, s.among = s.class|logic.ClassOf(v), append(s.among, v)
		}
	}
	return s
}

// shapeOf covers each of terms, which have no variables.
func (c *compiler) shapeOf(terms ...term.Term) *shape {
	if len(terms) == 1 && terms[0].Kind() == term.Slot {
		return c.shapes[terms[0].Index()]
	}
	var shapes []*shape
	var constants []term.Term
	for _, t := range terms {
		c.spend(1)
		switch {
		case t.Kind() == term.Slot:
			shapes = append(shapes, c.shapes[t.Index()])
		case t.IsConstant():
			constants = append(constants, t)
		default:
			shapes = append(shapes, c.shapeOfCompound(t))
		}
	}
	if len(constants) > 0 {
		shapes = append(shapes, c.oneOf(constants))
	}
	return c.union(shapes)
}

func (c *compiler) shapeOfCompound(t term.Term) *shape {
	if items, tail := t.Items(); len(items) > 0 {
		if rest := c.asList(c.shapeOf(tail)); rest != nil {
			return listOf(c.union([]*shape{c.shapeOf(items...), rest.item}), len(items)+rest.length)
		}
	}
	return &shape{class: logic.Compounds}
}

// asList describes s by item and length, or is nil if it may be anything but a proper list.
func (c *compiler) asList(s *shape) *shape {
	if s.item != nil {
		return s
	}
	if s.among == nil || s.list != nil {
		return s.list
	}
	var items []term.Term
	length := 0
	for _, v := range s.among {
		var tail term.Term
		before := len(items)
		if items, tail = v.AppendItems(items); !tail.IsNil() {
			return nil
		}
		length = max(length, len(items)-before)
	}
	s.list = &shape{item: c.oneOf(items), length: length}
	return s.list
}

func (c *compiler) union(shapes []*shape) *shape {
	if settled := slices.DeleteFunc(slices.Clone(shapes), func(s *shape) bool { return s.pending }); len(settled) > 0 {
		shapes = settled
	}
	if shapes = slices.Compact(shapes); len(shapes) == 1 {
		return shapes[0]
	}
	u, finite := &shape{}, true
	var values []term.Term
	for _, s := range shapes {
		u.class, u.given, u.pending = u.class|s.class, u.given || s.given, s.pending
		u.measured = u.measured || s.mayBeGivenFloat()
		values, finite = append(values, s.among...), finite && s.among != nil
	}
	if finite {
		u.among = c.oneOf(values).among
		return u
	}
	var items []*shape
	length := 0
	for _, s := range shapes {
		list := c.asList(s)
		if list == nil {
			return u
		}
		items, length = append(items, list.item), max(length, list.length)
	}
	u.item, u.length = c.union(items), length
	return u
}

// admits tells whether the value may be t, leaving aside what is inside a compound that is not constant.
func (s *shape) admits(t term.Term) bool {
	switch {
	case s.class&logic.ClassOf(t) == 0, s.lowered && t.Name() != strings.ToLower(t.Name()):
		return false
	case s.among != nil && t.IsConstant():
		return slices.ContainsFunc(s.among, t.Equal)
	case s.among != nil:
		return slices.ContainsFunc(s.among, t.Like)
	}
	return s.item == nil || t.IsCons() || t.IsNil()
}

// argument is the shape of argument i of the value, once that is known to be like t.
func (c *compiler) argument(s *shape, t term.Term, i int) *shape {
	switch {
	case s.among != nil:
		return c.column(s, t, i)
	case s.item == nil:
		return anything
	case i == 0:
		return s.item
	}
	return listOf(s.item, s.length-1)
}

func (c *compiler) column(s *shape, t term.Term, i int) *shape {
	key := part{logic.KeyOf(t), i}
	if s.parts[key] == nil {
		var args []term.Term
		for _, v := range s.among {
			if v.Like(t) {
				args = append(args, v.Arg(i))
			}
		}
		if s.parts == nil {
			s.parts = map[part]*shape{}
		}
		s.parts[key] = c.oneOf(args)
		s.parts[key].given = s.given
	}
	return s.parts[key]
}

// weight bounds logic.Weight of the value.
func (s *shape) weight() int {
	const unknown = (term.MaxSize + world.MaxStateBytes/4) / logic.PartsPerStep
	switch {
	case s.among != nil:
		return logic.Weight(slices.MaxFunc(s.among, func(a, b term.Term) int { return logic.Weight(a) - logic.Weight(b) }))
	case s.class&^logic.Numbers == 0:
		return 0
	case s.class == logic.Texts && s.length > 0:
		return s.length/32 + 1
	case s.item != nil && s.item.class&logic.Compounds == 0:
		return s.length/4 + 1
	}
	return unknown
}

func resultShape(f *arith.Function, x, y *shape) *shape {
	s := &shape{class: logic.Numbers, given: x.given || y.given, pending: x.pending || y.pending}
	anyFloat := x.class == logic.Floats || y.class == logic.Floats
	switch {
	case f.Result == arith.AlwaysInt:
		s.class = logic.Integers
	case f.Result == arith.AlwaysFloat, anyFloat && (f.Result == arith.Contagious || f.Result == arith.Quotient):
		s.class = logic.Floats
	case f.Result == arith.Contagious, f.Result == arith.OneOfTheTwo:
		s.class = x.class | y.class
	}
	return s
}
