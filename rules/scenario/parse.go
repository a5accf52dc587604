package scenario

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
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
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(source))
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
