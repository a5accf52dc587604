// Package arith is SWI-Prolog's arithmetic, for the interpreter and compiled rules alike.
// Where SWI-Prolog would go on to a big integer, it raises an error.
package arith

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"aegis/rules/internal/term"
)

// The errors of arithmetic.
var (
	ErrUnbound   = errors.New("a variable has no value yet")
	errZero      = errors.New("division by zero")
	errUndefined = errors.New("the result is undefined or too large")
	errOverflow  = errors.New("the integer would pass 2^53")
	errInteger   = errors.New("it takes integers only")
)

// Function is an arithmetic function of one or two numbers. One of a single number ignores y.
type Function struct {
	Apply  func(x, y term.Term) (term.Term, error)
	Result Result
	Basic  Basic // zero unless it is one
}

// Basic is + - * or /.
type Basic byte

// On is the operation on floats. Apply raises an error where this is not Finite.
func (op Basic) On(x, y float64) float64 {
	switch op {
	case '+':
		return x + y
	case '-':
		return x - y
	case '*':
		return float64(x * y) // the conversion forbids fusing it with an addition, as arm64 would
	}
	return x / y
}

// Finite tells whether f is neither infinite nor NaN.
func Finite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }

// Result tells which kind of number a Function gives.
type Result int

// The kinds of result.
const (
	EitherKind Result = iota
	AlwaysInt
	AlwaysFloat
	Contagious // a float if any operand is, else an integer
	Quotient   // a float if any operand is, else either
	OneOfTheTwo
)

var constants = map[string]term.Term{"pi": term.NewFloat(math.Pi), "e": term.NewFloat(math.E)}

var unary = map[string]*Function{
	"-":        signed(func(x float64) float64 { return -x }),
	"+":        signed(func(x float64) float64 { return x }),
	"abs":      signed(math.Abs),
	"sign":     signed(sign),
	"round":    rounding(math.Round),
	"integer":  rounding(math.Round),
	"truncate": rounding(math.Trunc),
	"floor":    rounding(math.Floor),
	"ceiling":  rounding(math.Ceil),
	"float":    real1(func(x float64) float64 { return x }),
	"sqrt":     real1(math.Sqrt),
	"sin":      real1(math.Sin),
	"cos":      real1(math.Cos),
	"tan":      real1(math.Tan),
	"asin":     real1(math.Asin),
	"acos":     real1(math.Acos),
	"atan":     real1(math.Atan),
	"exp":      real1(math.Exp),
	"log":      real1(math.Log),
}

var binary = map[string]*Function{
	"+":     basic('+'),
	"-":     basic('-'),
	"*":     basic('*'),
	"/":     {Apply: divide, Result: Quotient, Basic: '/'},
	"**":    {Apply: power, Result: EitherKind},
	"^":     {Apply: power, Result: EitherKind},
	"min":   extreme(-1),
	"max":   extreme(1),
	"atan2": {Apply: atan2, Result: AlwaysFloat},
	"atan":  {Apply: atan2, Result: AlwaysFloat},
	"//":    division(func(x, y int64) int64 { return x / y }),
	"rem":   division(func(x, y int64) int64 { return x % y }),
	"mod":   division(modulo),
	"div":   division(func(x, y int64) int64 { return (x - modulo(x, y)) / y }),
}

// FunctionOf finds the function that the compound t applies, or nil.
func FunctionOf(t term.Term) *Function {
	switch len(t.Args()) {
	case 1:
		return unary[t.Name()]
	case 2:
		return binary[t.Name()]
	}
	return nil
}

// Eval evaluates an expression.
func Eval(t term.Term) (term.Term, error) {
	if t.IsNumber() {
		return t, nil
	}
	if t.Kind() == term.Var {
		return t, ErrUnbound
	}
	if c, ok := constants[t.Name()]; ok && t.Kind() == term.Atom {
		return c, nil
	}
	f := FunctionOf(t)
	if f == nil {
		return t, fmt.Errorf("%s is not a number", t.Brief(60))
	}
	var operands [2]term.Term
	for i, a := range t.Args() {
		var err error
		if operands[i], err = Eval(a); err != nil {
			return t, err
		}
	}
	return f.Apply(operands[0], operands[1])
}

func float(f float64) (term.Term, error) {
	if !Finite(f) {
		return term.Term{}, errUndefined
	}
	return term.NewFloat(f), nil
}

// integer takes a whole float. Within term.MaxInt, float arithmetic on integers is exact.
func integer(f float64) (term.Term, error) {
	if math.Abs(f) > term.MaxInt {
		return term.Term{}, errOverflow
	}
	return term.NewInt(int64(f)), nil
}

func bothInt(x, y term.Term) bool { return x.Kind() == term.Int && y.Kind() == term.Int }

func sameKind(x, y term.Term, result float64) (term.Term, error) {
	if bothInt(x, y) {
		return integer(result)
	}
	return float(result)
}

func basic(op Basic) *Function {
	return &Function{Result: Contagious, Basic: op, Apply: func(x, y term.Term) (term.Term, error) {
		return sameKind(x, y, op.On(x.Number(), y.Number()))
	}}
}

func signed(f func(float64) float64) *Function {
	return &Function{Apply: func(x, _ term.Term) (term.Term, error) { return sameKind(x, x, f(x.Number())) }, Result: Contagious}
}

func rounding(f func(float64) float64) *Function {
	return &Function{Apply: func(x, _ term.Term) (term.Term, error) { return integer(f(x.Number())) }, Result: AlwaysInt}
}

func real1(f func(float64) float64) *Function {
	return &Function{Apply: func(x, _ term.Term) (term.Term, error) { return float(f(x.Number())) }, Result: AlwaysFloat}
}

func division(f func(x, y int64) int64) *Function {
	return &Function{Apply: func(x, y term.Term) (term.Term, error) {
		switch {
		case !bothInt(x, y):
			return term.Term{}, errInteger
		case y.Int() == 0:
			return term.Term{}, errZero
		}
		return term.NewInt(f(x.Int(), y.Int())), nil
	}, Result: AlwaysInt}
}

// extreme is min or max. Of two equal numbers the float wins, except that -0.0 is below any other zero.
func extreme(direction int) *Function {
	return &Function{Apply: func(x, y term.Term) (term.Term, error) {
		a, b := x.Number(), y.Number()
		var first bool
		switch {
		case a != b:
			first = a > b == (direction > 0)
		case math.Signbit(a) != math.Signbit(b):
			first = math.Signbit(b) == (direction > 0)
		default:
			first = x.Kind() == term.Float
		}
		if first {
			return x, nil
		}
		return y, nil
	}, Result: OneOfTheTwo}
}

func sign(x float64) float64 {
	if x == 0 {
		return 0
	}
	return math.Copysign(1, x)
}

func modulo(x, y int64) int64 { return (x%y + y) % y }

func divide(x, y term.Term) (term.Term, error) {
	switch {
	case y.Number() == 0:
		return term.Term{}, errZero
	case bothInt(x, y) && x.Int()%y.Int() == 0:
		return term.NewInt(x.Int() / y.Int()), nil
	}
	return float(x.Number() / y.Number())
}

func atan2(y, x term.Term) (term.Term, error) { return float(math.Atan2(y.Number(), x.Number())) }

func power(x, y term.Term) (term.Term, error) {
	base, exponent := x.Number(), y.Number()
	result := math.Pow(base, exponent)
	switch {
	case base == 0 && exponent < 0:
		return term.Term{}, errZero
	case exponent == 0, x.Kind() == term.Int && (base == 0 || base == 1), bothInt(x, y) && (exponent > 0 || base == -1):
		return integer(result)
	}
	return float(result)
}

// Relation is an arithmetic comparison: the set of outcomes for which it holds.
type Relation uint8

const (
	less Relation = 1 << iota
	equal
	greater
)

// Relations are the comparisons by name.
var Relations = map[string]Relation{
	"<": less, "=<": less | equal, ">": greater, ">=": greater | equal, "=:=": equal, `=\=`: less | greater,
}

// Holds compares two finite numbers.
func (r Relation) Holds(x, y float64) bool {
	switch {
	case x < y:
		return r&less != 0
	case x > y:
		return r&greater != 0
	}
	return r&equal != 0
}

// Swapped is the comparison with its sides exchanged: > for <.
func (r Relation) Swapped() Relation {
	if sides := r &^ equal; sides == less || sides == greater {
		return r ^ less ^ greater
	}
	return r
}

// Names lists the functions, for messages.
func Names() string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(unary)), maps.Keys(binary))
	slices.Sort(names)
	return strings.Join(slices.Compact(names), " ")
}
