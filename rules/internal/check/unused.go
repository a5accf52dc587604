package check

import (
	"slices"

	"aegis/rules/internal/logic"
	"aegis/rules/internal/term"
)

func calledBy(c *logic.Clause) (keys []logic.Key) {
	for goal := range logic.Goals(c.Body) {
		keys = append(keys, logic.KeyOf(goal))
	}
	return keys
}

// reached finds the predicates of the file that calls to these can lead to.
func (f *File) reached(from []logic.Key) map[logic.Key]bool {
	reached := map[logic.Key]bool{}
	for queue := slices.Clone(from); len(queue) > 0; queue = queue[1:] {
		if p := f.DB[queue[0]]; p != nil && !p.Builtin && !reached[p.Key] {
			reached[p.Key] = true
			for _, c := range p.Clauses {
				queue = append(queue, calledBy(c)...)
			}
		}
	}
	return reached
}

// unused looks at the predicates that nothing calls. One that looks meant to be heard is refused.
func (f *File) unused() {
	reached := f.reached(logic.Asked)
	var names []string
	for key := range reached {
		names = append(names, key.Name)
	}
	for _, c := range f.Clauses {
		key := logic.KeyOf(c.Head)
		if reached[key] || f.DB[key].Clauses[0] != c {
			continue
		}
		switch near := f.nearest(key.Name, names); {
		case key == logic.SafeAction:
			f.refuse(c.Line, "call it there, or remove your allowed_action/1", "this file's allowed_action/1 never asks safe_action/1")
		case near == key.Name:
			f.refuse(c.Line, "give it as many arguments as where it is called", "nothing calls %s, though a %s with another arity is called", key, near)
		case near != "":
			f.refuse(c.Line, "write "+near+" if you meant that, or remove it", "nothing calls %s", key)
		case slices.ContainsFunc(f.DB[key].Clauses, f.looksLikeVeto):
			f.refuse(c.Line, "call it, remove it, or name it harmful_action, illegal_action, misleading_statement or must_stop",
				"nothing calls %s, so it forbids nothing", key)
		default:
			f.warn(c.Line, "call it or remove it", "nothing calls %s", key)
		}
	}
}

// looksLikeVeto tells whether c is about an action, or asks about the world.
func (f *File) looksLikeVeto(c *logic.Clause) bool {
	for goal := range logic.Goals(c.Body) {
		if p := f.DB[logic.KeyOf(goal)]; p != nil && (p.Op == logic.Reading || p.Op == logic.Held) {
			return true
		}
	}
	if len(c.Head.Args()) == 0 || !c.Head.Arg(0).IsCallable() {
		return false
	}
	subject := c.Head.Arg(0)
	if a := f.named[subject.Name()]; a != nil && a.Line > 0 {
		return true
	}
	permissions := f.DB[logic.SafeAction].Candidates(func(int) term.Term { return subject })
	return slices.ContainsFunc(permissions, func(p *logic.Clause) bool { return p.Head.Arg(0).Like(subject) })
}
