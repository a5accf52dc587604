package compile

import (
	"errors"
	"fmt"

	"aegis/rules/internal/logic"
	"aegis/rules/internal/term"
	"aegis/rules/internal/world"
)

// Budgets, so that no file takes long to load or much memory to keep. Work is about one unit for each goal or node.
const (
	workPerQuestion = 1_000_000
	workPerFile     = 8_000_000
	nodesPerFile    = 200_000
)

// Compiler compiles the questions of one rule file.
type Compiler struct {
	db          logic.Database
	sensors     world.Sensors
	maxStates   int
	work, nodes int // left for the file
	*layout
	constantAt map[term.Term]operand
	heads      map[*logic.Predicate]*shape // of tables
	functors   map[logic.Key]operand
}

// New makes a Compiler.
func New(db logic.Database, sensors world.Sensors, maxStates int) *Compiler {
	return &Compiler{db: db, sensors: sensors, maxStates: maxStates, work: workPerFile, nodes: nodesPerFile,
		layout: new(layout), constantAt: map[term.Term]operand{}, functors: map[logic.Key]operand{},
		heads: map[*logic.Predicate]*shape{}}
}

var errTooLarge = errors.New("it unfolds into too many steps")

// Compile compiles q for inputs of these types, or says why it cannot.
func (file *Compiler) Compile(q logic.Query, inputs []*world.Type) (*Code, error) {
	c := &compiler{Compiler: file}
	var start *node
	err := c.unfold(q, inputs, &start, func(answer term.Term) {
		c.emit(&node{op: opCollect, a: c.operand(answer)})
		if !q.All {
			c.emit(&node{op: opSucceed})
		}
	})
	if err != nil {
		return nil, err
	}
	start = c.simplify(start)
	steps := counter{steps: true}
	code := &Code{start: start, layout: file.layout, Steps: steps.bound(start), Possible: new(counter).bound(start) > 0}
	if len(steps.known) > file.nodes {
		return nil, errTooLarge
	}
	file.nodes, file.slots = file.nodes-len(steps.known), max(file.slots, len(c.shapes))
	return code, nil
}

// compiler is the state of one symbolic run.
type compiler struct {
	*Compiler
	survey  *Survey                    // nil when compiling
	assumed map[term.Term][]assumption // by slot, in a survey
	spent   int

	bindings []term.Term // by variable; the zero Term if it is free
	trail    []int
	shapes   []*shape // by slot
	at       **node   // where the next node goes
	depth    int
	active   map[*logic.Predicate][]term.Term // the calls being unfolded
	line     int                              // of the innermost clause of the file

	simplified map[*node]*node
	worldNodes int // how many read sensors or states
}

// gaveUp unwinds a symbolic run.
type gaveUp struct{ error }

func (c *compiler) giveUp(format string, args ...any) {
	panic(gaveUp{fmt.Errorf("line %d: %s", c.line, fmt.Sprintf(format, args...))})
}

func (c *compiler) spend(work int) {
	c.spent, c.work = c.spent+work, c.work-work
	if c.spent > workPerQuestion || c.work < 0 {
		panic(gaveUp{errTooLarge})
	}
}

// unfold runs q, calling answered at the end of each way to a solution.
func (c *compiler) unfold(q logic.Query, inputs []*world.Type, start **node, answered func(term.Term)) (err error) {
	defer func() {
		if r := recover(); r != nil {
			reason, ok := r.(gaveUp)
			if !ok {
				panic(r)
			}
			err = reason.error
		}
	}()
	c.at, c.bindings, c.active = start, make([]term.Term, q.Vars), map[*logic.Predicate][]term.Term{}
	for i, t := range inputs {
		c.bindings[i] = c.newSlot(shapeOfType(t))
	}
	c.solve(q.Goal, false, func() { answered(c.ground(q.Answer)) })
	return nil
}

func (c *compiler) ground(answer term.Term) term.Term {
	if answer = c.resolve(answer); answer.HasVars() {
		c.giveUp("an answer has a variable with no value")
	}
	return answer
}

func (c *compiler) emit(n *node) *node {
	c.spend(1)
	*c.at, c.at = n, &n.next
	return n
}

func (c *compiler) raise(err error) { c.emit(&node{op: opRaise, detail: &detail{err: err}}) }

func (c *compiler) newSlot(s *shape) term.Term {
	c.shapes = append(c.shapes, s)
	return term.NewSlot(len(c.shapes) - 1)
}

// produce emits a node that sets a new slot.
func (c *compiler) produce(n *node, s *shape) term.Term {
	slot := c.newSlot(s)
	c.emit(n).out = operand(slot.Index())
	return slot
}

// operand gives a resolved term with no variables a place, building it if need be.
func (c *compiler) operand(t term.Term) operand {
	switch {
	case t.Kind() == term.Slot:
		return operand(t.Index())
	case t.IsConstant():
		return c.constant(t)
	}
	args := make([]operand, len(t.Args()))
	for i, a := range t.Args() {
		args[i] = c.operand(a)
	}
	// The caller knows more about t than this slot's shape would tell.
	return c.operand(c.produce(&node{op: opBuild, a: c.functor(t), detail: &detail{args: args}}, anything))
}

func (c *compiler) constant(t term.Term) operand {
	o, known := c.constantAt[t]
	if !known {
		o = ^operand(len(c.constants))
		c.constantAt[t], c.constants = o, append(c.constants, t)
	}
	return o
}

// functor is a constant that is like t.
func (c *compiler) functor(t term.Term) operand {
	key := logic.KeyOf(t)
	if _, known := c.functors[key]; !known {
		c.functors[key] = c.constant(key.Of(make([]term.Term, key.Arity)...))
	}
	return c.functors[key]
}
