// Package check turns a rule file into a database and its declarations,
// refusing whatever would silently weaken the rules.
package check

import (
	"aegis/rules/internal/interp"
	"aegis/rules/internal/logic"
	"aegis/rules/internal/syntax"
	"aegis/rules/internal/term"
	"aegis/rules/internal/world"
)

// File is a rule file that has been read. It may be used only if it has no Problems.
type File struct {
	Clauses     []*logic.Clause
	DB          logic.Database
	Interpreter *interp.Machine
	// Actions are those declared, then every other name that the file mentions.
	Actions []*Action
	Sensors world.Sensors
	// Declaring are the clauses that the declarations used.
	Declaring map[*logic.Clause]bool

	Problems, Warnings []*syntax.Problem

	declared []logic.Key // by dynamic directives
	named    map[string]*Action
	live     liveActions
	compared int // pairs of names, in search of misspellings
}

// Read checks source in stages, and stops at the first that finds problems, since later ones would echo them.
func Read(source string) *File {
	f := &File{Declaring: map[*logic.Clause]bool{}, named: map[string]*Action{}}
	var sentences []syntax.Sentence
	sentences, f.Problems = syntax.Read(source)
	for _, s := range sentences {
		f.sentence(s)
	}
	if len(f.Problems) > 0 {
		return f
	}
	f.DB = logic.NewRules(f.Clauses, f.declared)
	for _, c := range f.Clauses {
		f.goals(c)
		f.variables(c)
	}
	if len(f.Problems) == 0 {
		f.Interpreter = interp.New(f.DB)
		f.declare()
	}
	if len(f.Problems) == 0 {
		f.patterns()
	}
	f.unused()
	return f
}

func (f *File) refuse(line int, remedy, format string, args ...any) {
	f.Problems = append(f.Problems, syntax.Problemf(line, remedy, format, args...))
}

// MaxProblems is how many are worth showing.
const MaxProblems = 100

// enough ends the search for remedies, which is slow in a file with thousands of names.
func (f *File) enough() bool { return len(f.Problems) > MaxProblems }

func (f *File) warn(line int, remedy, format string, args ...any) {
	f.Warnings = append(f.Warnings, syntax.Problemf(line, remedy, format, args...))
}

// nearest is syntax.Nearest, until a file with thousands of odd names has taken enough time.
func (f *File) nearest(name string, known []string) string {
	const most = 3_000_000
	if f.compared += len(known); f.compared > most {
		return ""
	}
	return syntax.Nearest(name, known)
}

func (f *File) suggest(name string, known []string, otherwise string) string {
	return syntax.Offer(f.nearest(name, known), otherwise)
}

// brief shows a term in a message.
func brief(t term.Term) string { return t.Brief(80) }

// lineOf is the line of t, which a macro may have made, in c.
func lineOf(t term.Term, c *logic.Clause) int { return max(t.Line(), c.Line) }
