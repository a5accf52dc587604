package term

import "unsafe"

// Heap builds terms in memory that is used again after Reset, so that a warm
// Heap does not allocate. The zero value is ready.
type Heap struct {
	nodes []node
	args  []Term
	texts int // bytes of the strings since Reset
}

// Reset ends the life of every term built so far.
func (h *Heap) Reset() { h.nodes, h.args, h.texts = h.nodes[:0], h.args[:0], 0 }

// Bytes is about how much memory h keeps alive. The arenas that it outgrew are at most as large again.
func (h *Heap) Bytes() int {
	return 2*(cap(h.nodes)*int(unsafe.Sizeof(node{}))+cap(h.args)*int(unsafe.Sizeof(Term{}))) + h.texts
}

// Reserve makes room for lists of so many items in all. Growing by steps would take twice the memory.
func (h *Heap) Reserve(items int) {
	const argsPerItem = 3 // its place among List's items, and then a head and a tail
	grow(&h.nodes, items)
	grow(&h.args, argsPerItem*items)
}

// grow makes room for n elements. A full arena is left to the terms that point into it.
func grow[T any](arena *[]T, n int) {
	if cap(*arena)-len(*arena) < n {
		*arena = make([]T, 0, 2*cap(*arena)+n)
	}
}

// take cuts n elements from the arena.
func take[T any](arena *[]T, n int) []T {
	grow(arena, n)
	start := len(*arena)
	*arena = (*arena)[:start+n]
	return (*arena)[start : start+n : start+n]
}

func (h *Heap) node(name string) *node {
	n := &take(&h.nodes, 1)[0]
	*n = node{name: name}
	return n
}

// Args reserves n arguments, for the caller to fill and pass to Compound.
func (h *Heap) Args(n int) []Term { return take(&h.args, n) }

// Compound is like.WithArgs(args), on the heap.
func (h *Heap) Compound(like Term, args []Term) Term {
	return h.node(like.node.name).fill(like.bits, args)
}

// Text makes a string.
func (h *Heap) Text(text string) Term {
	const hashed = 64 // enough to tell texts apart in an index, and quick for a long one
	h.texts += len(text)
	return Term{kind: Text, bits: hash(text[:min(len(text), hashed)], -1), node: h.node(text)}
}

// Prepend makes the list [head|tail].
func (h *Heap) Prepend(head, tail Term) Term {
	args := h.Args(2)
	args[0], args[1] = head, tail
	return h.Compound(Cons, args)
}

// List makes a proper list.
func (h *Heap) List(items []Term) Term {
	list := Nil
	for i := len(items) - 1; i >= 0; i-- {
		list = h.Prepend(items[i], list)
	}
	return list
}

// Clone is a copy of t on no heap, in two allocations at most.
func (t Term) Clone() Term {
	nodes := 0
	for part := range t.All() {
		if part.kind == Text || part.kind == Compound {
			nodes++
		}
	}
	h := Heap{nodes: make([]node, 0, nodes), args: make([]Term, 0, t.Size()-1)}
	return h.Copy(t)
}

// Copy rebuilds t on h, so that it outlives the heap it came from. Atoms are never on a heap.
func (h *Heap) Copy(t Term) Term {
	switch t.kind {
	case Text:
		return h.Text(t.node.name)
	case Compound:
		args := h.Args(len(t.node.args))
		for i, a := range t.node.args {
			args[i] = h.Copy(a)
		}
		return h.Compound(t, args)
	}
	return t
}
