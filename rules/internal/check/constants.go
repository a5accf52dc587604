package check

import (
	"maps"
	"slices"

	"aegis/rules/internal/compile"
	"aegis/rules/internal/logic"
	"aegis/rules/internal/term"
	"aegis/rules/internal/world"
)

// constants refuses those that were matched with something that they can never equal.
func (f *File) constants(s *compile.Survey) {
	// A helper's table may serve several types, so a constant is in order if its like is of use anywhere.
	useful := map[uint64]bool{}
	for _, t := range slices.AppendSeq(s.StateValues(), maps.Keys(s.Matched)) {
		useful[t.Key()] = true
	}
	for _, t := range inFile(s.NotEvents) {
		switch {
		case useful[t.Key()] || !t.IsCallable() || t.IsCons() || t.Is("done", 1):
		case f.isIdle(t):
			f.idleVeto(t, false)
		default:
			f.declaredAction(t, t.Line())
		}
	}
	for _, value := range f.declaredValues() {
		useful[value.Key()] = true
	}
	// But one written into a state's pattern has that one use.
	inState := map[term.Term]bool{}
	for _, c := range f.Clauses {
		for _, pattern := range statePatterns(c) {
			for _, arg := range pattern.Args() {
				inState[arg] = !s.Matched[arg]
			}
		}
	}
	for _, t := range inFile(s.Missed) {
		misspelt := inState[t] || !useful[t.Key()]
		if t.IsNil() || t.IsCons() {
			// The clauses of a walk through a list each miss now and then.
			misspelt = !s.Matched[t] && !slices.ContainsFunc(s.Missed[t], isList) && len(s.Missed[t]) > 0
		}
		if misspelt {
			var names []string
			for _, value := range s.Missed[t] {
				names = append(names, value.Name())
			}
			f.refuse(t.Line(), f.suggest(t.Name(), names, "check it against the declared types; text takes double quotes"),
				"%s never equals the argument, reading or state that it is matched with", brief(t))
		}
	}
	for _, t := range inFile(s.Floats) {
		f.refuse(t.Line(), floatRemedy, "a float is matched with a number by unification, and 0.0 is not 0")
	}
	for _, t := range inFile(s.Clocks) {
		f.refuse(t.Line(), "compare them with > or >=", "the milliseconds of held_for/2 may pass any one value between two looks")
	}
	for _, name := range inFile(s.NotSensors) {
		f.knownSensor(name, name.Line())
	}
}

func isList(t term.Term) bool { return t.IsNil() || t.IsCons() }

func (f *File) declaredValues() (values []term.Term) {
	var types []*world.Type
	for _, a := range f.Actions {
		types = append(types, a.Types()...)
	}
	for _, sensor := range f.Sensors {
		types = append(types, sensor.Type)
	}
	for _, t := range types {
		for ; t != nil; t = t.Item {
			values = append(values, t.Values...)
		}
	}
	return values
}

// strayNames finds slips in the names that only the file's own tables give meaning to, such as kinds of thing:
// a name written once, that matches nothing, and is a slip away from one that is in use.
func (f *File) strayNames(s *compile.Survey) {
	const shortest = 5 // shorter words are often a letter apart
	written, matched := map[string][]term.Term{}, map[string]bool{}
	for _, c := range f.Clauses {
		for t := range c.Written.Term.All() {
			if t.Kind() == term.Atom && len(t.Name()) >= shortest && f.named[t.Name()] != nil {
				written[t.Name()] = append(written[t.Name()], t)
			}
		}
	}
	for _, t := range slices.Concat(s.StateValues(), f.declaredValues(), slices.Collect(maps.Keys(s.Matched))) {
		matched[t.Name()] = true
	}
	for _, c := range f.DB[logic.MustStop].Clauses {
		delete(written, c.Head.Arg(0).Name()) // a label
	}
	inUse := slices.DeleteFunc(slices.Sorted(maps.Keys(written)), func(name string) bool { return !matched[name] || len(written[name]) < 2 })
	for _, a := range f.Actions {
		if uses := written[a.Name]; len(uses) == 1 && !matched[a.Name] && !a.Live && a.Line == 0 {
			if near := f.nearest(a.Name, inUse); isSlip(a.Name, near, shortWord) {
				f.refuse(uses[0].Line(), "write "+near+" if you meant that, or choose a name less like it", "%s stands only here, and matches nothing", a.Name)
			}
		}
	}
}
