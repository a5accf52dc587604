// Package world holds what rules are told: typed arguments, sensor readings and held states.
package world

import (
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"aegis/rules/internal/arith"
	"aegis/rules/internal/syntax"
	"aegis/rules/internal/term"
)

// Kind is the outermost part of a Type.
type Kind int

// The kinds of Type.
const (
	Number Kind = iota
	Integer
	Boolean
	OneOf
	Text
	List
)

const (
	maxTextBytes = 64 << 10
	// maxValues bounds the values in a list, with those in the lists inside it.
	maxValues = 4096
)

var booleans = []term.Term{term.NewAtom("false"), term.NewAtom("true")}

// Type is the declared type of an argument or a sensor.
type Type struct {
	Kind   Kind
	Values []term.Term // of Boolean and OneOf
	Max    int         // bytes of Text, or length of List
	Item   *Type       // of List
	named  map[string]term.Term
	term   term.Term
}

// ParseType reads a declared type.
func ParseType(t term.Term, line int) (*Type, *syntax.Problem) {
	typ := &Type{term: t}
	switch {
	case t.Is("number", 0):
	case t.Is("integer", 0):
		typ.Kind = Integer
	case t.Is("boolean", 0):
		typ.Kind, typ.Values = Boolean, booleans
	case t.Is("one_of", 1):
		return typ, typ.parseValues(t.Arg(0), line)
	case t.Is("text", 1):
		typ.Kind = Text
		return typ, typ.parseMax(t.Arg(0), maxTextBytes, line)
	case t.Is("list", 2):
		item, problem := ParseType(t.Arg(0), line)
		if problem != nil {
			return nil, problem
		}
		typ.Kind, typ.Item = List, item
		return typ, typ.parseMax(t.Arg(1), maxValues/item.values(), line)
	default:
		return nil, syntax.Problemf(line, "use number, integer, boolean, one_of(List), text(MaxBytes) or list(Type, MaxLength)",
			"%s is not a type", t.Brief(60))
	}
	return typ, nil
}

func (t *Type) values() int {
	if t.Kind == List {
		return t.Max * t.Item.values()
	}
	return 1
}

func (t *Type) parseMax(size term.Term, limit, line int) *syntax.Problem {
	if size.Kind() != term.Int || size.Int() < 1 || size.Int() > int64(limit) {
		return syntax.Problemf(line, fmt.Sprintf("give a whole number from 1 to %d", limit), "%s has no usable size", t)
	}
	t.Max = int(size.Int())
	return nil
}

func (t *Type) parseValues(list term.Term, line int) *syntax.Problem {
	values, tail := list.Items()
	if len(values) == 0 || !tail.IsNil() {
		return syntax.Problemf(line, "list them, as in one_of([left, right])", "%s has no list of names", t)
	}
	t.Kind, t.named = OneOf, make(map[string]term.Term, len(values))
	for _, v := range values {
		if v.Kind() != term.Atom || !IsName(v.Name()) {
			return syntax.Problemf(line, "use lower-case letters, digits and single underscores, starting with a letter",
				"no message could match the one_of value %s", v.Brief(60))
		}
		if _, repeated := t.named[v.Name()]; !repeated {
			t.named[v.Name()] = v
			t.Values = append(t.Values, v)
		}
	}
	return nil
}

func (t *Type) String() string { return t.term.Brief(160) }

// Names are the values of a Boolean or OneOf.
func (t *Type) Names() []string {
	names := make([]string, len(t.Values))
	for i, v := range t.Values {
		names[i] = v.Name()
	}
	return names
}

// Mismatch is a value, or an item of it, that is not of its type. The zero value means none.
type Mismatch struct {
	Type  *Type
	Value any
}

// Convert makes a term of decoded JSON. It allocates only on h.
func (t *Type) Convert(h *term.Heap, value any) (term.Term, Mismatch) {
	switch v := value.(type) {
	case float64:
		return t.number(v, value)
	case int:
		return t.number(float64(v), value)
	case int64:
		return t.number(float64(v), value)
	case bool:
		if t.Kind == Boolean && v {
			return booleans[1], Mismatch{}
		} else if t.Kind == Boolean {
			return booleans[0], Mismatch{}
		}
	case string:
		if t.Kind == Text && len(v) <= t.Max && utf8.ValidString(v) {
			return h.Text(v), Mismatch{}
		}
		if name, ok := Find(t.named, v); ok {
			return name, Mismatch{}
		}
	case []any:
		if t.Kind == List && len(v) <= t.Max {
			return t.list(h, v)
		}
	}
	return term.Term{}, Mismatch{t, value}
}

func (t *Type) number(f float64, value any) (term.Term, Mismatch) {
	if f == 0 {
		f = 0 // canonical JSON has no -0, and a replay must decide alike
	}
	switch {
	case t.Kind == Number && arith.Finite(f):
		return term.NewFloat(f), Mismatch{}
	case t.Kind == Integer && f == math.Trunc(f) && math.Abs(f) <= term.MaxInt:
		return term.NewInt(int64(f)), Mismatch{}
	}
	return term.Term{}, Mismatch{t, value}
}

func (t *Type) list(h *term.Heap, values []any) (term.Term, Mismatch) {
	h.Reserve(t.countItems(values))
	items := h.Args(len(values))
	for i, v := range values {
		var bad Mismatch
		if items[i], bad = t.Item.Convert(h, v); bad.Type != nil {
			return term.Term{}, bad
		}
	}
	return h.List(items), Mismatch{}
}

// countItems counts the values of a list, with those of the lists inside it that t admits.
func (t *Type) countItems(values []any) int {
	count := len(values)
	if t.Item.Kind == List {
		for _, v := range values {
			if inner, _ := v.([]any); len(inner) <= t.Item.Max {
				count += t.Item.countItems(inner)
			}
		}
	}
	return count
}

// String says what was given and what is wanted.
func (m Mismatch) String() string {
	given := "an object"
	switch v := m.Value.(type) {
	case nil:
		given = "null"
	case string:
		given = Quote(v)
		if near := syntax.Nearest(Sanitize(v), m.Type.Names()); near != "" && m.Type.Kind == OneOf {
			given += " (did you mean " + near + "?)"
		}
	case []any:
		given = fmt.Sprintf("a list of %d", len(v))
	case float64, int, int64, bool:
		given = fmt.Sprint(v)
	}
	return fmt.Sprintf("%s is not of type %s", given, m.Type)
}

// Quote makes a sender's text short and printable.
func Quote(text string) string { return term.NewText(text[:min(len(text), 100)]).Brief(80) }

// AppendJSON appends a value that Convert made, as RFC 8785 canonical JSON.
func (t *Type) AppendJSON(dst []byte, v term.Term) []byte {
	switch t.Kind {
	case Number:
		return jsontext.AppendFloat(dst, v.Float(), 64)
	case Integer:
		return strconv.AppendInt(dst, v.Int(), 10)
	case Boolean:
		return append(dst, v.Name()...)
	case List:
		dst = append(dst, '[')
		for ; v.IsCons(); v = v.Arg(1) {
			if dst = t.Item.AppendJSON(dst, v.Arg(0)); v.Arg(1).IsCons() {
				dst = append(dst, ',')
			}
		}
		return append(dst, ']')
	}
	dst, _ = jsontext.AppendQuote(dst, v.Name()) // Convert took only valid UTF-8
	return dst
}

// Schema is a JSON Schema.
type Schema struct {
	Type      string   `json:"type"`
	Enum      []string `json:"enum,omitzero"`
	MaxLength int      `json:"maxLength,omitzero"`
	Items     *Schema  `json:"items,omitzero"`
	MaxItems  int      `json:"maxItems,omitzero"`
}

// Schema describes t. JSON Schema counts characters where Text counts bytes.
func (t *Type) Schema() *Schema {
	switch t.Kind {
	case OneOf:
		return &Schema{Type: "string", Enum: t.Names()}
	case Text:
		return &Schema{Type: "string", MaxLength: t.Max}
	case List:
		return &Schema{Type: "array", Items: t.Item.Schema(), MaxItems: t.Max}
	}
	return &Schema{Type: t.term.Name()}
}
