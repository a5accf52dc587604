package scenario

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// words is what remains of a line.
type words struct{ rest string }

const arrow = "->"

// ended passes over white space, and reports whether nothing but a comment is left.
func (w *words) ended() bool {
	w.rest = strings.TrimLeftFunc(w.rest, unicode.IsSpace)
	return w.rest == "" || w.rest[0] == '#'
}

// peek returns the next word, or "" at the arrow or the end.
func (w *words) peek() string {
	if w.ended() {
		return ""
	}
	word := w.rest
	if end := strings.IndexFunc(word, unicode.IsSpace); end >= 0 {
		word = word[:end]
	}
	word, _, _ = strings.Cut(word, arrow)
	word, _, _ = strings.Cut(word, "#")
	return word
}

func (w *words) next() string {
	word := w.peek()
	w.rest = w.rest[len(word):]
	return word
}

// values reads NAME=VALUE pairs up to the arrow or the end.
func (w *words) values() (map[string]any, error) {
	values := map[string]any{}
	for word := w.peek(); word != ""; word = w.peek() {
		name, start, _ := strings.Cut(word, "=")
		if name == "" || start == "" {
			return nil, fmt.Errorf("%.40q is not NAME=VALUE; put no space beside the =, and %s before an outcome", word, arrow)
		}
		if _, repeated := values[name]; repeated {
			return nil, fmt.Errorf("%.40q is given twice; remove one", name)
		}
		w.rest = w.rest[len(name)+1:]
		value, err := w.value(start)
		if err != nil {
			return nil, fmt.Errorf("the value of %.40q: %w", name, err)
		}
		values[name] = value
	}
	return values, nil
}

// value reads JSON, or else a plain word. A mistyped number is never taken for a
// word, since the action would then be denied, and for the wrong reason.
func (w *words) value(word string) (value any, err error) {
	if strings.ContainsAny(word[:1], `"[{`) {
		decoder := jsontext.NewDecoder(strings.NewReader(w.rest))
		if err := json.UnmarshalDecode(decoder, &value); err != nil {
			return nil, fmt.Errorf("it is not JSON: %w", err)
		}
		w.rest = w.rest[decoder.InputOffset():]
		return value, nil
	}
	w.rest = w.rest[len(word):]
	if json.Unmarshal([]byte(word), &value) == nil {
		return value, nil
	}
	if first, _ := utf8.DecodeRuneInString(word); !unicode.IsLetter(first) {
		return nil, fmt.Errorf(`%.40q is neither a number nor a word; write a number like -0.5, and text in "double quotes"`, word)
	}
	return word, nil
}

// expectation reads "-> OUTCOME PART OF THE REASON", which ends the line.
func (w *words) expectation(outcomes []Outcome) (Result, error) {
	if extra := w.peek(); extra != "" {
		return Result{}, fmt.Errorf("%.40q is one word too many; put %s before an outcome, and # before a comment", extra, arrow)
	}
	want := Result{Outcome: OK}
	if rest, found := strings.CutPrefix(w.rest, arrow); found {
		w.rest = rest
		want.Outcome = Outcome(w.next())
		reason, _, _ := strings.Cut(strings.Join(strings.Fields(w.rest), " "), "#")
		want.Reason = strings.TrimSpace(reason)
	}
	if !slices.Contains(outcomes, want.Outcome) {
		return Result{}, fmt.Errorf("end this step with %s and one of %v", arrow, outcomes)
	}
	return want, nil
}
