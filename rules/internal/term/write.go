package term

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
)

// String writes t on one printable line that reads back as t.
func (t Term) String() string { return t.Brief(math.MaxInt) }

// Brief is String, cut short with "..." after about limit bytes.
func (t Term) Brief(limit int) string {
	w := writer{out: make([]byte, 0, 64), limit: limit}
	w.term(t, 1200)
	if len(w.out) > limit {
		return strings.ToValidUTF8(string(w.out[:limit]), "") + "..."
	}
	return string(w.out)
}

// Indicator is name/arity.
func (t Term) Indicator() string { return fmt.Sprintf("%s/%d", NewAtom(t.Name()), len(t.Args())) }

type writer struct {
	out   []byte
	limit int
}

func (w *writer) put(s string) { w.out = append(w.out, s...) }

func (w *writer) term(t Term, priority int) {
	if len(w.out) > w.limit {
		return
	}
	switch t.kind {
	case Int:
		w.out = strconv.AppendInt(w.out, t.Int(), 10)
	case Float:
		w.float(t.Float())
	case Text:
		w.quoted(t.Name(), '"')
	case Atom:
		w.name(t.Name())
	case Compound:
		w.compound(t, priority)
	default:
		if t.Name() == "" {
			w.put("_")
		}
		w.put(t.Name())
	}
}

func (w *writer) float(f float64) {
	format, start := byte('f'), len(w.out)
	if size := math.Abs(f); size != 0 && (size < 1e-4 || size >= 1e15) {
		format = 'e'
	}
	w.out = strconv.AppendFloat(w.out, f, format, -1, 64)
	if !bytes.ContainsAny(w.out[start:], ".e") {
		w.put(".0")
	}
}

func (w *writer) name(name string) {
	plain := name != "" && name[0] >= 'a' && name[0] <= 'z' && !strings.ContainsFunc(name, func(r rune) bool {
		return r > unicode.MaxASCII || r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
	if plain || name == "[]" {
		w.put(name)
	} else {
		w.quoted(name, '\'')
	}
}

func (w *writer) quoted(text string, quote rune) {
	w.put(string(quote))
	for _, r := range text {
		switch {
		case r == quote || r == '\\':
			w.put(`\` + string(r))
		case unicode.IsPrint(r):
			w.put(string(r))
		default:
			w.out = fmt.Appendf(w.out, `\x%x\`, r)
		}
	}
	w.put(string(quote))
}

func (w *writer) compound(t Term, priority int) {
	op, isOp := OperatorOf(t.Name(), len(t.Args()))
	switch {
	case t.IsCons():
		items, tail := t.Items()
		w.put("[")
		w.arguments(items)
		if !tail.IsNil() {
			w.put("|")
			w.term(tail, ArgumentPriority)
		}
		w.put("]")
	case !isOp:
		w.name(t.Name())
		w.put("(")
		w.arguments(t.Args())
		w.put(")")
	case op.Priority > priority:
		w.bracketed(t)
	case len(t.Args()) == 1:
		w.put(t.Name() + " ")
		w.operand(t.Arg(0), op.Limit(0))
	default:
		w.operand(t.Arg(0), op.Limit(0))
		if t.Name() != "," {
			w.put(" ")
		}
		w.put(t.Name() + " ")
		w.operand(t.Arg(1), op.Limit(1))
	}
}

func (w *writer) arguments(args []Term) {
	for i, a := range args {
		if i > 0 {
			w.put(", ")
		}
		w.term(a, ArgumentPriority)
	}
}

func (w *writer) operand(t Term, priority int) {
	if t.kind == Atom && IsOperator(t.Name()) {
		w.bracketed(t)
	} else {
		w.term(t, priority)
	}
}

func (w *writer) bracketed(t Term) {
	w.put("(")
	w.term(t, 1200)
	w.put(")")
}
