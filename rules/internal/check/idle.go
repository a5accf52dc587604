package check

import (
	"cmp"
	"slices"
	"strings"

	"aegis/rules/internal/logic"
	"aegis/rules/internal/syntax"
	"aegis/rules/internal/term"
)

// isIdle tells whether t names an action that is neither declared nor ever allowed.
func (f *File) isIdle(t term.Term) bool {
	a := f.named[t.Name()]
	return isActionName(t) && a != nil && a.Line == 0 && !a.Live
}

// actionOf is the action in the first argument of c's head.
func actionOf(c *logic.Clause) term.Term {
	if event := c.Head.Arg(0); event.Is("done", 1) {
		return event.Arg(0)
	}
	return c.Head.Arg(0)
}

// liveActions are the names that could be allowed, for guessing which of them a slip was meant to be.
type liveActions struct {
	names  []string
	byWord map[string]string
	// byValue has pick(knife) for both knife and pick_knife.
	byValue map[string]argumentValue
}

// argumentValue is an action with one of its arguments given.
type argumentValue struct {
	action   *Action
	position int
	value    term.Term
}

func (v argumentValue) String() string {
	args := slices.Repeat([]term.Term{term.NewVar(0, "")}, len(v.action.Params))
	args[v.position] = v.value
	return term.NewCompound(v.action.Name, args...).String()
}

func newLiveActions(actions []*Action) liveActions {
	l := liveActions{byWord: map[string]string{}, byValue: map[string]argumentValue{}}
	for _, a := range actions {
		if !a.Live {
			continue
		}
		l.names = append(l.names, a.Name)
		for word := range strings.SplitSeq(a.Name, "_") {
			l.byWord[word] = cmp.Or(l.byWord[word], a.Name)
		}
		for i, p := range a.Params {
			for _, value := range p.Type.Values {
				pattern := argumentValue{a, i, value}
				l.byValue[value.Name()], l.byValue[a.Name+"_"+value.Name()] = pattern, pattern
			}
		}
	}
	return l
}

// sharingAWord finds move_forward for go_forward.
func (l *liveActions) sharingAWord(name string) (live string) {
	for word := range strings.SplitSeq(name, "_") {
		live = cmp.Or(live, l.byWord[word])
	}
	return live
}

func (f *File) nearestLive(name string) string { return f.nearest(name, f.live.names) }

// idleActions looks at the heads that name an action which nothing allows.
func (f *File) idleActions() {
	judged := map[string]bool{}
	for _, c := range f.Clauses {
		if judgesAction(logic.KeyOf(c.Head)) {
			judged[c.Head.Arg(0).Name()] = true
		}
	}
	for _, c := range f.Clauses {
		key := logic.KeyOf(c.Head)
		isVeto := slices.Contains(logic.Vetoes, key)
		if !isVeto && key != logic.Initiates && key != logic.Terminates && key != logic.Describe {
			continue
		}
		switch action := actionOf(c); {
		case !f.isIdle(action):
		case isVeto:
			f.idleVeto(action, !c.IsFact())
		case judged[action.Name()]:
		case key == logic.Describe:
			f.warn(c.Line, syntax.Offer(f.nearestLive(action.Name()), "remove this"), "nothing allows %s, which this describes", action)
		default:
			f.refuse(c.Line, syntax.Offer(f.nearestLive(action.Name()), "remove this"), "nothing allows %s, so this event never happens", action)
		}
	}
}

// idleVeto lets a rule forbid what nothing allows, unless it looks meant for an action that is allowed.
// Few put a condition on what can never happen, so with one a looser likeness is enough.
func (f *File) idleVeto(action term.Term, conditional bool) {
	name := action.Name()
	near := f.nearestLive(name)
	if near == "" && conditional {
		near = f.live.sharingAWord(name)
	}
	pattern, isValue := f.live.byValue[name]
	if isValue {
		near = pattern.String()
	}
	remedy := syntax.Offer(near, "declare action("+name+", [])")
	switch {
	case near != "" && (conditional || isValue || isSlip(name, near, 0)):
		f.refuse(action.Line(), remedy, "this names %s, which nothing allows, and so misses %s", action, near)
	case conditional:
		f.warn(action.Line(), "check its spelling, or "+remedy, "nothing allows %s, so the condition makes no difference", action)
	}
}

// shortWord is the length up to which a changed letter often makes another word: plate and plant.
const shortWord = 6

// isSlip tells a slip of the fingers (a letter lost, added or changed, or two swapped)
// from a word of its own: kick and pick, door_a and door_b. A changed letter counts in words longer than short.
func isSlip(a, b string, short int) bool {
	words, others := strings.Split(a, "_"), strings.Split(b, "_")
	if len(words) == len(others) {
		for i := range words {
			if words[i] != others[i] && slices.Equal(words[i+1:], others[i+1:]) && slices.Equal(words[:i], others[:i]) {
				a, b = words[i], others[i]
			}
		}
	}
	if min(len(a), len(b)) < 2 || a[0] != b[0] {
		return false
	}
	length := len(a)
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	changed, swapped := len(a) == 1 && len(b) == 1, len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
	return !strings.ContainsAny(a+b, "0123456789") && (len(a+b) == 1 || swapped || changed && length > short)
}
