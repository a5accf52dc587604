package compile

import (
	"maps"
	"slices"

	"aegis/rules/internal/logic"
	"aegis/rules/internal/term"
	"aegis/rules/internal/world"
)

// Survey unfolds questions only to see which constants of the file meet which values, through
// any number of helpers. It takes the states to be those that the rules can begin, which
// compiled code cannot: a restored state may be anything.
//
// A constant is a term as it stands in the file, so one name written twice is two of them.
type Survey struct {
	// Missed are the constants that met a value from outside that could never equal them, with that value's names.
	Missed map[term.Term][]term.Term
	// Matched are the constants that met something that could equal them.
	Matched map[term.Term]bool
	// Floats are the numbers that met a float from outside by unification. An integer slot that did stands as 0.
	Floats map[term.Term]bool
	// Clocks are the numbers that the milliseconds of held_for/2 were asked to equal. A slot stands as 0.
	Clocks map[term.Term]bool
	// Proved are the clauses whose bodies can succeed.
	Proved map[*logic.Clause]bool
	// NotEvents are the constants that met an action or event, and were another.
	NotEvents map[term.Term]bool
	// Asked are the patterns given to holds/1, and NotSensors the unknown names given to reading/2.
	Asked, NotSensors map[term.Term]bool
	// Open is set if the rules can begin states whose names are not known.
	Open bool
	// Partial is set if some rules could not be followed to their end.
	Partial bool

	file    *Compiler
	states  map[logic.Key][]*shape // nil until begun states have been surveyed once
	offered map[part]bool          // those that have been given an event
}

// Action is an action with a variable for each of its inputs.
type Action struct {
	Term   term.Term
	Inputs []*world.Type
}

// eventLine marks the action or event that a question is about.
const eventLine = -1

// NewSurvey finds the states that events can begin, and then surveys all that the gate asks.
// idle are the names that the file mentions but never allows.
func NewSurvey(db logic.Database, sensors world.Sensors, actions []Action, idle []term.Term) *Survey {
	const rounds = 3 // states begun from states begun from states
	s := &Survey{file: New(db, sensors, 1)}
	events := []Action{{Term: logic.Halt.At(eventLine)}}
	for _, a := range actions {
		marked := a.Term.At(eventLine)
		events = append(events, Action{marked, a.Inputs}, Action{logic.Done(marked).At(eventLine), a.Inputs})
	}
	for range rounds {
		s.forget()
		states := map[logic.Key][]*shape{}
		for _, e := range events {
			s.unfold(logic.Begun(e.Term), e.Inputs, func(c *compiler, state term.Term) { s.begin(c, states, state) })
		}
		if s.states, s.Open = states, s.Open || s.Partial; len(s.Asked) == 0 {
			break
		}
	}
	s.forget()
	look := func(q logic.Query, inputs []*world.Type) { s.unfold(q, inputs, func(*compiler, term.Term) {}) }
	look(logic.Whether(logic.Stop), nil)
	look(logic.Whether(logic.MayLoseLink.Of()), nil)
	for _, key := range append(slices.Clone(logic.Vetoes), db.Permission()) {
		for _, a := range actions {
			look(logic.Whether(key.Of(a.Term.At(eventLine))), a.Inputs)
		}
	}
	for _, e := range events {
		look(logic.Begun(e.Term), e.Inputs)
		look(logic.Ended(e.Term), e.Inputs)
	}
	// A veto is also of use if it names an action that nothing allows, but nothing else is learnt from that.
	aside := *s
	aside.forget()
	aside.Proved = s.Proved
	for _, key := range logic.Vetoes {
		for _, name := range idle {
			aside.unfold(logic.Whether(key.Of(name)), nil, func(*compiler, term.Term) {})
		}
	}
	s.Partial = aside.Partial
	return s
}

func (s *Survey) forget() {
	s.Proved = map[*logic.Clause]bool{}
	s.Missed, s.offered = map[term.Term][]term.Term{}, map[part]bool{}
	for _, set := range []*map[term.Term]bool{&s.Matched, &s.Floats, &s.Clocks, &s.NotEvents, &s.Asked, &s.NotSensors} {
		*set = map[term.Term]bool{}
	}
}

func (s *Survey) unfold(q logic.Query, inputs []*world.Type, answered func(*compiler, term.Term)) {
	c := &compiler{Compiler: s.file, survey: s, assumed: map[term.Term][]assumption{}}
	if err := c.unfold(q, inputs, new(*node), func(answer term.Term) { answered(c, answer) }); err != nil {
		s.Partial = true
	}
}

// States are the names and arities of the states that can begin.
func (s *Survey) States() []logic.Key { return slices.Collect(maps.Keys(s.states)) }

// StateValues are the constants that can stand in a state.
func (s *Survey) StateValues() (values []term.Term) {
	for _, args := range s.states {
		for _, arg := range args {
			values = append(values, arg.among...)
		}
	}
	return values
}

func (s *Survey) begin(c *compiler, states map[logic.Key][]*shape, state term.Term) {
	if state.Kind() == term.Slot {
		names := c.shapeOf(state).among
		s.Open = s.Open || names == nil
		for _, name := range names {
			s.begin(c, states, name)
		}
		return
	}
	args, before := make([]*shape, len(state.Args())), states[logic.KeyOf(state)]
	for i, arg := range state.Args() {
		seen := *c.shapeOf(arg)
		if before != nil {
			seen = *c.union([]*shape{before[i], c.shapeOf(arg)})
		}
		if seen.given, seen.parts = true, nil; seen.class&logic.Numbers != 0 {
			seen.among = nil // a counter takes more values than a few rounds show
		}
		args[i] = &seen
	}
	states[logic.KeyOf(state)] = args
}
