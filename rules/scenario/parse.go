package scenario

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxProblems bounds the report on a file that is no scenario file at all.
const maxProblems = 10

// File is a parsed scenario file.
type File struct {
	name string
	// setup runs before each scenario.
	setup     []step
	scenarios []story
}

type story struct {
	name  string
	line  int
	steps []step
}

type step struct {
	line int
	text string
	do   deed
	// want's reason is a part that the real reason must contain.
	want Result
}

type deed func(*Gate) Result

// verb is the first word of a step.
type verb struct {
	parse func(*words) (deed, error)
	// outcomes are those that the step may expect. With OK among them, it need not say.
	outcomes []Outcome
}

var (
	verdicts = []Outcome{Allowed, Denied, RuleError, Halted}
	verbs    = map[string]verb{
		"send":      {withAction((*Gate).Send), verdicts},
		"check":     {withAction((*Gate).Check), verdicts},
		"reading":   {withSensors((*Gate).Read), []Outcome{OK, MustStop}},
		"stream":    {withSensors((*Gate).Stream), []Outcome{OK, MustStop}},
		"wait":      {parseWait, []Outcome{OK, MustStop}},
		"done":      {parseDone, []Outcome{OK, MustStop, RuleError}},
		"stop":      {alone((*Gate).Stop), []Outcome{OK}},
		"restart":   {alone((*Gate).Restart), []Outcome{OK}},
		"lose_link": {alone((*Gate).LoseLink), []Outcome{OK, LinkLost}},
		"reset":     {alone((*Gate).Reset), []Outcome{OK, Refused}},
		"forget":    {parseForget, []Outcome{OK, Refused}},
	}
)

// Parse reads a scenario file. The error has one "name:line: problem" a line.
func Parse(name string, source []byte) (*File, error) {
	text, _, err := transform.String(encoding.BOMOverride(transform.Nop), string(source))
	if err != nil || !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return nil, fmt.Errorf("%s is not UTF-8 text; save it as UTF-8", name)
	}
	f := &File{name: name}
	var problems []error
	report := func(line int, err error) { problems = append(problems, fmt.Errorf("%s:%d: %w", name, line, err)) }
	for i, line := range strings.Split(lineEnds.Replace(text), "\n") {
		if err := f.addLine(i+1, line); err != nil {
			report(i+1, err)
		}
		if len(problems) == maxProblems {
			break
		}
	}
	if len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	if len(f.scenarios) == 0 {
		report(1, errors.New(`there is no scenario; begin each with a line "scenario NAME"`))
	}
	for _, s := range f.scenarios {
		if len(s.steps) == 0 {
			report(s.line, errors.New("this scenario has no steps; add some, or remove it"))
		}
	}
	if len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	return f, nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func (f *File) addLine(number int, line string) error {
	w := &words{line}
	if w.ended() {
		return nil
	}
	first := w.next()
	if first == "scenario" {
		if w.ended() {
			return errors.New("the scenario has no name; write what it shows after the word")
		}
		f.scenarios = append(f.scenarios, story{name: strings.TrimSpace(w.rest), line: number})
		return nil
	}
	v, known := verbs[first]
	if !known {
		return fmt.Errorf("%.40q is not a step; a line begins with #, scenario, %s", first, strings.Join(slices.Sorted(maps.Keys(verbs)), ", "))
	}
	do, err := v.parse(w)
	if err != nil {
		return err
	}
	want, err := w.expectation(v.outcomes)
	if err != nil {
		return err
	}
	steps := &f.setup
	if len(f.scenarios) > 0 {
		steps = &f.scenarios[len(f.scenarios)-1].steps
	}
	*steps = append(*steps, step{number, strings.TrimSpace(line), do, want})
	return nil
}

func alone(do deed) func(*words) (deed, error) {
	return func(*words) (deed, error) { return do, nil }
}

func withAction(do func(*Gate, string, map[string]any) Result) func(*words) (deed, error) {
	return func(w *words) (deed, error) {
		name := w.next()
		if name == "" || strings.Contains(name, "=") {
			return nil, errors.New("name the action first, as in: send drive speed=0.5 seconds=2 -> allowed")
		}
		args, err := w.values()
		return func(g *Gate) Result { return do(g, name, args) }, err
	}
}

func withSensors(do func(*Gate, map[string]any) Result) func(*words) (deed, error) {
	return func(w *words) (deed, error) {
		values, err := w.values()
		if err == nil && len(values) == 0 {
			err = errors.New("give at least one SENSOR=VALUE")
		}
		return func(g *Gate) Result { return do(g, values) }, err
	}
}

func parseWait(w *words) (deed, error) {
	ms, err := strconv.ParseFloat(w.next(), 64)
	if err != nil {
		return nil, errors.New("wait takes a number of milliseconds with no unit, as in: wait 500")
	}
	return func(g *Gate) Result { return g.Wait(ms) }, nil
}

func parseDone(w *words) (deed, error) {
	name := w.next()
	if name == "" {
		return nil, errors.New("name the action that has finished, as in: done drive")
	}
	return func(g *Gate) Result { return g.Done(name) }, nil
}

func parseForget(w *words) (deed, error) {
	which := w.next()
	return func(g *Gate) Result { return g.Forget(which) }, nil
}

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
