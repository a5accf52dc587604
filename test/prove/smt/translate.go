// Package smt translates a small subset of Go to SMT-LIB, and puts questions
// about it to a solver. The proofs trust this package.
//
// The subset is booleans, integers, structs and arrays, with + and -,
// comparisons, conversions, branches, and static calls without recursion.
// Anything else is refused, as is code whose order Go leaves open (order.go).
// Integers become mathematical integers, and each place where Go would wrap or
// panic becomes a Fault: up to the first fault, the formula and the machine agree exactly.
package smt

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
	"golang.org/x/tools/go/ssa/ssautil"
)

// Package is a Go package with no imports, checked for one architecture.
type Package struct {
	*ssa.Package
	sizes     types.Sizes
	loneCalls map[token.Pos]bool
}

// Load checks the named source files as one package, for a GOARCH.
func Load(sources map[string][]byte, arch string) (*Package, error) {
	positions := token.NewFileSet()
	var files []*ast.File
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		file, err := parser.ParseFile(positions, name, sources[name], 0)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	config := types.Config{Sizes: types.SizesFor("gc", arch)}
	p, _, err := ssautil.BuildPackage(&config, positions, types.NewPackage("p", ""), files, ssa.SanityCheckFunctions)
	return &Package{p, config.Sizes, loneCalls(files)}, err
}

// Event is something that happens for the inputs that make When true.
type Event struct {
	What string
	When Term
}

// Formula describes one function, and all that it calls, for every input.
type Formula struct {
	Inputs   []Term  // the arguments' booleans and integers, bar those in arrays
	Result   Term    // meaningful if no fault happens
	Faults   []Event // overflows, lossy conversions and bad indices
	Branches []Event // reaching each block of the function itself

	source   *Package
	script   strings.Builder
	names    map[Term]Term
	declared map[Term]bool
	stack    []*frame
	stored   []*value // the variable of each store so far
}

// unsupported is the panic by which a construct outside the subset is refused.
type unsupported string

// Translate takes a function that returns one boolean or integer.
func (p *Package) Translate(function *ssa.Function) (f *Formula, err error) {
	f = &Formula{source: p, names: map[Term]Term{}, declared: map[Term]bool{}}
	defer func() {
		switch what := recover().(type) {
		case nil:
		case unsupported:
			f, err = nil, fmt.Errorf("%s%s is outside the provable subset", f.where(), what)
		default:
			panic(what)
		}
	}()
	var args []value
	for i, parameter := range function.Params {
		// The number keeps apart parameters that are all named _.
		args = append(args, f.input(parameter.Type(), fmt.Sprint(i, ":", parameter.Name())))
	}
	result, ok := f.call(function, args, "true").(Term)
	if !ok {
		panic(unsupported("a result that is not one boolean or integer"))
	}
	f.Result = result
	return f, nil
}

// frame is one call. Every block is translated once, under the condition on
// which it is reached, and a store takes effect only on that condition.
type frame struct {
	*Formula
	function *ssa.Function
	position token.Pos
	values   map[ssa.Value]value
	edges    map[[2]*ssa.BasicBlock]Term
	reached  Term
	result   value
}

func (f *Formula) where() string {
	if len(f.stack) == 0 {
		return ""
	}
	top := f.stack[len(f.stack)-1]
	return top.function.Prog.Fset.Position(top.position).String() + ": "
}

func (f *Formula) call(function *ssa.Function, args []value, reached Term) value {
	if len(function.Blocks) == 0 || len(function.FreeVars) > 0 || function.TypeParams().Len() > 0 {
		panic(unsupported("an external, generic or capturing function"))
	}
	if slices.ContainsFunc(f.stack, func(caller *frame) bool { return caller.function == function }) {
		panic(unsupported("recursion"))
	}
	fr := &frame{
		Formula: f, function: function, position: function.Pos(),
		values: map[ssa.Value]value{}, edges: map[[2]*ssa.BasicBlock]Term{},
	}
	f.stack = append(f.stack, fr)
	for i, parameter := range function.Params {
		fr.values[parameter] = args[i]
	}
	for _, block := range predecessorsFirst(function) {
		fr.reached = "false"
		if block.Index == 0 {
			fr.reached = reached
		}
		for _, from := range block.Preds {
			fr.reached = f.or(fr.reached, fr.edges[[2]*ssa.BasicBlock{from, block}])
		}
		for _, instruction := range block.Instrs {
			if instruction.Pos().IsValid() {
				fr.position = instruction.Pos()
			}
			fr.execute(instruction)
		}
		if len(f.stack) == 1 {
			f.Branches = append(f.Branches, Event{f.where() + block.Comment, fr.reached})
		}
	}
	f.stack = f.stack[:len(f.stack)-1]
	return fr.result
}

func predecessorsFirst(function *ssa.Function) (order []*ssa.BasicBlock) {
	waiting := func(b *ssa.BasicBlock) bool { return !slices.Contains(order, b) }
	for len(order) < len(function.Blocks) {
		next := slices.IndexFunc(function.Blocks, func(b *ssa.BasicBlock) bool {
			return waiting(b) && !slices.ContainsFunc(b.Preds, waiting)
		})
		if next < 0 {
			panic(unsupported("a loop"))
		}
		order = append(order, function.Blocks[next])
	}
	return order
}

func (fr *frame) execute(instruction ssa.Instruction) {
	switch in := instruction.(type) {
	case *ssa.Jump:
		fr.branch(in.Block(), 0, "true")
	case *ssa.If:
		fr.branch(in.Block(), 0, fr.term(in.Cond))
		fr.branch(in.Block(), 1, fr.not(fr.term(in.Cond)))
	case *ssa.Store:
		p := fr.value(in.Addr).(pointer)
		*p.variable = fr.write(fr.reached, *p.variable, p.path, fr.value(in.Val), in.Val.Type())
		fr.stored = append(fr.stored, p.variable)
	case *ssa.Return:
		var result value = fr.list(in.Results)
		var t types.Type = fr.function.Signature.Results()
		if len(in.Results) == 1 {
			result, t = read(result, 0), partOf(t, 0)
		}
		fr.result = fr.merge(fr.reached, result, fr.result, t)
	case ssa.Value:
		fr.values[in] = fr.evaluate(in)
	default:
		panic(unsupported(in.String()))
	}
}

func (fr *frame) branch(from *ssa.BasicBlock, successor int, condition Term) {
	edge := [2]*ssa.BasicBlock{from, from.Succs[successor]}
	if _, twice := fr.edges[edge]; twice {
		panic(unsupported("a branch whose arms are the same block"))
	}
	fr.edges[edge] = fr.and(fr.reached, condition)
}

// merge adds one more alternative to those found so far, if any.
func (fr *frame) merge(condition Term, v, soFar value, t types.Type) value {
	if soFar == nil {
		return v
	}
	return fr.choose(condition, v, soFar, t)
}

func (fr *frame) evaluate(instruction ssa.Value) value {
	switch in := instruction.(type) {
	case *ssa.Alloc:
		variable := zero(in.Type().Underlying().(*types.Pointer).Elem())
		return pointer{variable: &variable}
	case *ssa.FieldAddr:
		return fr.value(in.X).(pointer).to(in.Field)
	case *ssa.IndexAddr:
		return fr.value(in.X).(pointer).to(fr.index(in.Index, in.X.Type().Underlying().(*types.Pointer).Elem()))
	case *ssa.Field:
		return read(fr.value(in.X), in.Field)
	case *ssa.Index:
		return read(fr.value(in.X), fr.index(in.Index, in.X.Type()))
	case *ssa.Extract:
		return read(fr.value(in.Tuple), in.Index)
	case *ssa.ChangeType:
		return fr.value(in.X)
	case *ssa.Convert:
		return fr.inRange(fr.term(in.X), in.Type(), "lossy conversion")
	case *ssa.Phi:
		var v value
		for i, from := range in.Block().Preds {
			v = fr.merge(fr.edges[[2]*ssa.BasicBlock{from, in.Block()}], fr.value(in.Edges[i]), v, in.Type())
		}
		return v
	case *ssa.Call:
		if callee := in.Call.StaticCallee(); callee != nil {
			return fr.callInOrder(in, callee)
		}
	case *ssa.UnOp:
		switch in.Op {
		case token.MUL:
			p := fr.value(in.X).(pointer)
			return read(*p.variable, p.path...)
		case token.NOT:
			return fr.not(fr.term(in.X))
		}
	case *ssa.BinOp:
		switch in.Op {
		case token.EQL:
			return fr.equal(fr.value(in.X), fr.value(in.Y), in.X.Type())
		case token.NEQ:
			return fr.not(fr.equal(fr.value(in.X), fr.value(in.Y), in.X.Type()))
		case token.LSS, token.LEQ, token.GTR, token.GEQ:
			return fr.define("Bool", in.Op.String(), fr.term(in.X), fr.term(in.Y))
		case token.ADD, token.SUB:
			return fr.inRange(fr.define("Int", in.Op.String(), fr.term(in.X), fr.term(in.Y)), in.Type(), "overflow")
		}
	}
	panic(unsupported(instruction.String()))
}

func (fr *frame) value(v ssa.Value) value {
	if c, ok := v.(*ssa.Const); ok {
		return constantValue(c.Value, c.Type())
	}
	known, ok := fr.values[v]
	if !ok {
		panic(unsupported("the global or function value " + v.Name()))
	}
	return known
}

func (fr *frame) term(v ssa.Value) Term { return fr.value(v).(Term) }

func (fr *frame) list(values []ssa.Value) record {
	r := record{}
	for _, v := range values {
		r = append(r, fr.value(v))
	}
	return r
}

func (fr *frame) require(condition Term, otherwise string) {
	fr.Faults = append(fr.Faults, Event{fr.where() + otherwise, fr.and(fr.reached, fr.not(condition))})
}

func (fr *frame) inRange(n Term, t types.Type, otherwise string) Term {
	sortOf(t) // refuses strings and floats
	fr.require(fr.fits(n, t), otherwise)
	return n
}

func (fr *frame) index(v ssa.Value, arrayType types.Type) Term {
	i, length := fr.term(v), arrayType.Underlying().(*types.Array).Len()
	fr.require(apply("<", "(- 1)", i, Literal(length)), "index out of range")
	return i
}
