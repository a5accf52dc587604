package smt

import (
	"fmt"
	"go/constant"
	"go/types"
	"math/big"
	"slices"
	"strings"
)

// A value stands for a Go value. It is a Term, record, *array or pointer.
type value any

// Term is an SMT-LIB expression of sort Bool or Int.
type Term string

// record is a struct, or the results of a call.
type record []value

// array gives the element at any index, so its length costs nothing.
type array struct{ at func(index Term) value }

// pointer leads from a variable to a part of it. Each step of the path is a
// field number (int) or an index (Term).
type pointer struct {
	variable *value
	path     []any
}

func (p pointer) to(step any) pointer {
	return pointer{p.variable, append(slices.Clone(p.path), step)}
}

// longestComparedArray bounds ==, which is spelt out element by element.
const longestComparedArray = 16

// define names the result of an operator, so that a formula grows no faster
// than the code it stands for.
func (f *Formula) define(sort, operator string, operands ...Term) Term {
	body := apply(operator, operands...)
	name, ok := f.names[body]
	if !ok {
		name = Term(fmt.Sprint("t", len(f.names)))
		f.names[body] = name
		fmt.Fprintf(&f.script, "(declare-const %s %s) (assert (= %[1]s %[3]s))\n", name, sort, body)
	}
	return name
}

func apply(operator string, operands ...Term) Term {
	if len(operands) == 0 {
		return Term(operator)
	}
	text := "(" + operator
	for _, operand := range operands {
		text += " " + string(operand)
	}
	return Term(text + ")")
}

func (f *Formula) not(a Term) Term    { return f.define("Bool", "not", a) }
func (f *Formula) and(a, b Term) Term { return f.define("Bool", "and", a, b) }
func (f *Formula) or(a, b Term) Term  { return f.define("Bool", "or", a, b) }

// Literal is the term for a boolean or an integer, written as Go prints it.
func Literal(v any) Term {
	text := fmt.Sprint(v)
	if digits, negative := strings.CutPrefix(text, "-"); negative {
		return apply("-", Term(digits))
	}
	return Term(text)
}

func sortOf(t types.Type) string {
	if basic, ok := t.Underlying().(*types.Basic); ok {
		switch {
		case basic.Info()&types.IsBoolean != 0:
			return "Bool"
		case basic.Info()&types.IsInteger != 0:
			return "Int"
		}
	}
	panic(unsupported("the type " + t.String()))
}

// fits says that n is in the range of the integer type t.
func (f *Formula) fits(n Term, t types.Type) Term {
	low, end := new(big.Int), new(big.Int).Lsh(big.NewInt(1), uint(8*f.source.sizes.Sizeof(t)))
	if t.Underlying().(*types.Basic).Info()&types.IsUnsigned == 0 {
		low.Neg(end.Rsh(end, 1))
	}
	return apply("and", apply("<=", Literal(low), n), apply("<", n, Literal(end)))
}

// build makes a value of type t, asking leaf for each boolean and integer in
// it. A leaf is known by its fields and by the indices of the arrays around it.
func build(t types.Type, name string, indices []Term, leaf func(types.Type, string, []Term) Term) value {
	switch t := t.Underlying().(type) {
	case *types.Struct:
		var r record
		for field := range t.Fields() {
			r = append(r, build(field.Type(), name+"."+field.Name(), indices, leaf))
		}
		return r
	case *types.Array:
		return &array{func(i Term) value { return build(t.Elem(), name, append(slices.Clone(indices), i), leaf) }}
	}
	return leaf(t, name, indices)
}

func zero(t types.Type) value {
	return build(t, "", nil, func(t types.Type, _ string, _ []Term) Term {
		if sortOf(t) == "Bool" {
			return "false"
		}
		return "0"
	})
}

func constantValue(c constant.Value, t types.Type) value {
	if c == nil {
		return zero(t)
	}
	sortOf(t) // refuses strings and floats
	return Literal(c.ExactString())
}

// input is any value of type t. A leaf inside arrays is an unknown function of
// their indices.
func (f *Formula) input(t types.Type, name string) value {
	return build(t, name, nil, func(t types.Type, name string, indices []Term) Term {
		symbol := Term("|$" + name + "|")
		if !f.declared[symbol] {
			f.declared[symbol] = true
			fmt.Fprintf(&f.script, "(declare-fun %s (%s) %s)\n", symbol, strings.Repeat("Int ", len(indices)), sortOf(t))
			if len(indices) == 0 {
				f.Inputs = append(f.Inputs, symbol)
			}
		}
		leaf := apply(string(symbol), indices...)
		if sortOf(t) == "Int" {
			fmt.Fprintf(&f.script, "(assert %s)\n", f.fits(leaf, t))
		}
		return leaf
	})
}

// choose is a if the condition holds, and otherwise b.
func (f *Formula) choose(condition Term, a, b value, t types.Type) value {
	switch a := a.(type) {
	case Term:
		return f.define(sortOf(t), "ite", condition, a, b.(Term))
	case record:
		r := make(record, len(a))
		for i := range a {
			r[i] = f.choose(condition, a[i], b.(record)[i], partOf(t, i))
		}
		return r
	case *array:
		return lazyArray(func(i Term) value { return f.choose(condition, a.at(i), b.(*array).at(i), partOf(t, i)) })
	}
	panic(unsupported("a pointer that is stored, or depends on a branch"))
}

// lazyArray works out each element once. Otherwise each store would double the work.
func lazyArray(at func(Term) value) *array {
	known := map[Term]value{}
	return &array{func(i Term) value {
		if known[i] == nil {
			known[i] = at(i)
		}
		return known[i]
	}}
}

// partOf is the type of a field, result or element.
func partOf(t types.Type, step any) types.Type {
	switch t := t.Underlying().(type) {
	case *types.Struct:
		return t.Field(step.(int)).Type()
	case *types.Tuple:
		return t.At(step.(int)).Type()
	}
	return t.Underlying().(*types.Array).Elem()
}

func (f *Formula) equal(a, b value, t types.Type) Term {
	all := Term("true")
	switch a := a.(type) {
	case Term:
		return f.define("Bool", "=", a, b.(Term))
	case record:
		for i := range a {
			if t.Underlying().(*types.Struct).Field(i).Name() == "_" {
				panic(unsupported("comparing a struct that has a blank field"))
			}
			all = f.and(all, f.equal(a[i], b.(record)[i], partOf(t, i)))
		}
	case *array:
		length := t.Underlying().(*types.Array).Len()
		if length > longestComparedArray {
			panic(unsupported("comparing a long array"))
		}
		for n := range length {
			i := Literal(n)
			all = f.and(all, f.equal(a.at(i), b.(*array).at(i), partOf(t, i)))
		}
	default:
		panic(unsupported("comparing pointers"))
	}
	return all
}

func read(v value, path ...any) value {
	for _, step := range path {
		if field, ok := step.(int); ok {
			v = v.(record)[field]
		} else {
			v = v.(*array).at(step.(Term))
		}
	}
	return v
}

// write is old with the part at path replaced by v, of type t, if the condition holds.
func (f *Formula) write(condition Term, old value, path []any, v value, t types.Type) value {
	if len(path) == 0 {
		return f.choose(condition, v, old, t)
	}
	if field, ok := path[0].(int); ok {
		r := slices.Clone(old.(record))
		r[field] = f.write(condition, r[field], path[1:], v, t)
		return r
	}
	return lazyArray(func(i Term) value {
		here := f.and(condition, f.define("Bool", "=", i, path[0].(Term)))
		return f.write(here, read(old, i), path[1:], v, t)
	})
}
