package check

import (
	"cmp"
	"slices"

	"aegis/rules/internal/compile"
	"aegis/rules/internal/logic"
	"aegis/rules/internal/term"
)

// Survey follows arguments, readings and states through the rules, and refuses the constants that
// can never match them. Each action's Live must be set. A file runs the same without it.
func (f *File) Survey() {
	f.live = newLiveActions(f.Actions)
	var actions []compile.Action
	var idle []term.Term
	for _, a := range f.Actions {
		if a.Line > 0 || a.Live {
			actions = append(actions, compile.Action{Term: a.Term(), Inputs: a.Types()})
		} else {
			idle = append(idle, a.Term())
		}
	}
	s := compile.NewSurvey(f.DB, f.Sensors, actions, idle)
	if len(f.live.names) == 0 {
		f.warn(1, "add a safe_action/1 clause, or check that the file is whole", "this file allows nothing")
	}
	if s.Partial {
		f.warn(1, "cover them with scenarios, or simplify them", "some rules are too large or too open to be checked for misspelt values")
	}
	f.emptyPredicates()
	f.idleActions()
	f.states(s)
	f.constants(s)
	if len(f.Problems) == 0 && !s.Partial {
		f.strayNames(s)
		f.deadClauses(s)
	}
}

// deadClauses refuses a rule that should forbid, stop or remember something, and never can.
func (f *File) deadClauses(s *compile.Survey) {
	for _, key := range append([]logic.Key{logic.MustStop, logic.Initiates, logic.Terminates}, logic.Vetoes...) {
		for _, c := range f.DB[key].Clauses {
			if s.Proved[c] || f.enough() || key != logic.MustStop && f.isIdle(actionOf(c)) || switchedOff(c) || f.needsEmpty(c) {
				continue
			}
			f.refuse(c.Line, "check its goals for a name in place of a variable, swapped arguments or a comma in place of ;, or else remove it",
				"this %s rule can never hold", key.Name)
		}
	}
}

// switchedOff tells whether c says outright that it never holds.
func switchedOff(c *logic.Clause) bool { return c.Body.Is("fail", 0) || c.Body.Is("false", 0) }

// needsEmpty tells whether c leads to a predicate that is meant to be empty, or has been warned of.
func (f *File) needsEmpty(c *logic.Clause) bool {
	for key := range f.reached(calledBy(c)) {
		canHold := slices.ContainsFunc(f.DB[key].Clauses, func(c *logic.Clause) bool { return !switchedOff(c) })
		if !canHold && !slices.Contains(logic.Vocabulary, key) {
			return true
		}
	}
	return false
}

// statePatterns are the states that c spells out to ask about or to end.
func statePatterns(c *logic.Clause) (patterns []term.Term) {
	if logic.KeyOf(c.Head) == logic.Terminates {
		patterns = append(patterns, c.Head.Arg(1))
	}
	for goal := range logic.Goals(c.Body) {
		if goal.Is("holds", 1) || goal.Is("held_for", 2) {
			patterns = append(patterns, goal.Arg(0))
		}
	}
	return patterns
}

// states refuses a question about a state that nothing begins.
func (f *File) states(s *compile.Survey) {
	begun, open := s.States(), false
	for _, c := range f.DB[logic.Initiates].Clauses {
		if state := c.Head.Arg(1); isVar(state) {
			open = s.Open
		} else {
			begun = append(begun, logic.KeyOf(state))
		}
	}
	if open {
		return
	}
	var names []string
	isBegun := map[logic.Key]bool{}
	for _, key := range begun {
		names, isBegun[key] = append(names, key.String()), true
	}
	for _, c := range f.Clauses {
		for _, pattern := range statePatterns(c) {
			s.Asked[pattern] = true
		}
	}
	asked := map[logic.Key]bool{}
	for _, pattern := range inFile(s.Asked) {
		asked[logic.KeyOf(pattern)] = true
		if key := logic.KeyOf(pattern); !pattern.IsCallable() {
			f.refuse(pattern.Line(), "write its name, with no double quotes", "%s cannot be a state", brief(pattern))
		} else if !isBegun[key] {
			f.refuse(pattern.Line(), f.suggest(key.String(), names, "begin it with initiates/2"), "nothing begins the state %s", pattern.Indicator())
		}
	}
	if len(f.Problems) == 0 {
		f.unaskedStates(asked)
	}
}

// unaskedStates refuses to begin a state that nothing asks about, if it looks meant for one that is asked about.
func (f *File) unaskedStates(asked map[logic.Key]bool) {
	var names []string
	for key := range asked {
		names = append(names, key.Name)
	}
	for _, c := range f.DB[logic.Initiates].Clauses {
		if state := c.Head.Arg(1); !isVar(state) && !asked[logic.KeyOf(state)] {
			if near := f.nearest(state.Name(), names); near == state.Name() || isSlip(state.Name(), near, shortWord) {
				f.refuse(c.Line, "write "+near+" as it is asked about, or choose a name less like it", "nothing asks about the state %s", state.Indicator())
			}
		}
	}
}

// inFile lists, in a fixed order, the terms of a set that stand in the file and are not variables.
func inFile[V any](set map[term.Term]V) (terms []term.Term) {
	for t := range set {
		if t.Line() > 0 && !isVar(t) {
			terms = append(terms, t)
		}
	}
	slices.SortFunc(terms, func(a, b term.Term) int { return cmp.Or(a.Line()-b.Line(), cmp.Compare(a.Key(), b.Key())) })
	return terms
}

func (f *File) emptyPredicates() {
	for _, c := range f.Clauses {
		for goal := range logic.Goals(c.Body) {
			if p := f.DB[logic.KeyOf(goal)]; p != nil && p.Op == logic.Clauses && len(p.Clauses) == 0 && !slices.Contains(logic.Vocabulary, p.Key) {
				f.emptyPredicate(goal, c)
			}
		}
	}
}

// emptyPredicate judges a call of a dynamic predicate with no clauses. Asked about what the clause
// is about, as in banned(Action), it is a list with nothing on it. Anything else is waiting for assertz/1.
func (f *File) emptyPredicate(goal term.Term, c *logic.Clause) {
	report := f.refuse
	if logic.KeyOf(c.Head) != logic.MustStop && slices.ContainsFunc(variablesOf(goal), occursIn(c.Head)) {
		report = f.warn
	}
	never := goal.Map(func(term.Term) term.Term { return term.NewVar(0, "") })
	report(lineOf(goal, c), "give it clauses, use a sensor or a state, or write "+never.String()+" :- fail. if it is meant to be empty",
		"%s has no clauses, and nothing can add any once the gate runs", logic.KeyOf(goal))
}
