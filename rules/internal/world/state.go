package world

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
	"time"

	"aegis/rules/internal/syntax"
	"aegis/rules/internal/term"
)

// Forever is the Since of a state that was restored after a restart.
const Forever time.Duration = math.MinInt64

// foreverMs is what held_for/2 gives for it: 31 years, which leaves room for arithmetic.
const foreverMs = 1_000_000_000_000

// MaxStateBytes bounds the printed size of a State, which goes into each record.
const MaxStateBytes = 64 << 10

// Held is one state that holds.
type Held struct {
	Term  term.Term
	Text  string
	Since time.Duration
}

// NewHeld begins a state. It keeps no reference to the heap that t is on.
func NewHeld(t term.Term, since time.Duration) Held {
	return Held{Term: t.Clone(), Text: t.Brief(MaxStateBytes), Since: since}
}

// Milliseconds is how long h has held.
func (h *Held) Milliseconds(now time.Duration) int64 {
	if h.Since == Forever {
		return foreverMs
	}
	return max(now-h.Since, 0).Milliseconds()
}

// State is a set of ground terms that does not change. Terms of one name and arity stand
// together, in standard order, so the order depends on nothing but the set.
type State []Held

func order(a, b term.Term) int {
	if a.Key() != b.Key() {
		return cmp.Compare(a.Key(), b.Key())
	}
	return term.Compare(a, b)
}

// NewState orders held, in place, and drops repeats.
func NewState(held []Held) State {
	slices.SortStableFunc(held, func(a, b Held) int { return order(a.Term, b.Term) })
	return slices.CompactFunc(held, func(a, b Held) bool { return a.Term.Equal(b.Term) })
}

// Named is the part of s that may have the name and arity of like.
func (s State) Named(like term.Term) State {
	s = s[sort.Search(len(s), func(i int) bool { return s[i].Term.Key() >= like.Key() }):]
	return s[:sort.Search(len(s), func(i int) bool { return s[i].Term.Key() > like.Key() })]
}

func (s State) search(t term.Term) (int, bool) {
	i := sort.Search(len(s), func(i int) bool { return order(s[i].Term, t) >= 0 })
	return i, i < len(s) && s[i].Term.Equal(t)
}

// Only is the part of s that is the ground term t.
func (s State) Only(t term.Term) State {
	if i, found := s.search(t); found {
		return s[i : i+1]
	}
	return nil
}

// After is s without ended, then with begun. It is s itself if nothing changes.
func (s State) After(ended, begun []term.Term, now time.Duration, maxStates int) (State, error) {
	isNew := func(t term.Term) bool { return s.Only(t) == nil }
	if len(ended) == 0 && !slices.ContainsFunc(begun, isNew) {
		return s, nil
	}
	next := append(make(State, 0, len(s)+len(begun)), s...)
	for _, t := range ended {
		if i, found := next.search(t); found {
			next = slices.Delete(next, i, i+1)
		}
	}
	bytes := next.bytes()
	for _, t := range begun {
		i, found := next.search(t)
		if found {
			continue
		}
		held, err := s.begin(t, now)
		if err != nil {
			return s, err
		}
		if bytes += len(held.Text); len(next) >= maxStates || bytes > MaxStateBytes {
			return s, fmt.Errorf("beginning %s would overflow the state, which holds at most %d terms and %d bytes",
				t.Brief(60), maxStates, MaxStateBytes)
		}
		next = slices.Insert(next, i, held)
	}
	return next, nil
}

// begin starts t's clock. A state of s that ends and begins again, as a deadman's does, needs no new memory.
func (s State) begin(t term.Term, now time.Duration) (Held, error) {
	if same := s.Only(t); same != nil {
		return Held{Term: same[0].Term, Text: same[0].Text, Since: now}, nil
	}
	if !t.IsCallable() {
		return Held{}, fmt.Errorf("%s cannot be a state: a state is a name, with or without arguments", t.Brief(60))
	}
	held := NewHeld(t, now)
	if !syntax.Readable(held.Text) {
		return Held{}, fmt.Errorf("%s would overflow the state: it is too large or deep to restore after a restart", t.Brief(60))
	}
	return held, nil
}

func (s State) bytes() (total int) {
	for i := range s {
		total += len(s[i].Text)
	}
	return total
}
