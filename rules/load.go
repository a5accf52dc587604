// Package rules loads, checks and runs the Prolog that says what a robot may do.
// docs/rules.md describes the language.
//
// Everything that is not a clear yes is a no: an unknown name, a wrong argument,
// a silent sensor, an error, exhausted fuel.
package rules

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"aegis/rules/internal/check"
	"aegis/rules/internal/logic"
	"aegis/rules/internal/syntax"
)

// MaxSourceBytes is the size of the largest rule file.
const MaxSourceBytes = 1 << 20

// Limits bound each question put to the rules. A zero field takes its default.
type Limits struct {
	// Fuel counts steps, so it runs out at the same point on every machine.
	Fuel int
	// Timeout is wall-clock time. It is a backstop, and should be too long for load to trip it.
	Timeout time.Duration
	// MaxStates is how many states may hold at once.
	MaxStates int
}

// DefaultLimits returns the limits that zero fields stand for.
func DefaultLimits() Limits {
	return Limits{Fuel: 200_000, Timeout: 5 * time.Second, MaxStates: 1024}
}

// Program is a rule file, ready to decide. It is immutable and safe for concurrent use.
type Program struct {
	name, source, hash string
	limits             Limits
	file               *check.File
	actions            map[string]*action
	live               []*check.Action // those that could be allowed
	mustStop           *question
	mayLoseLink        *question
	halt               transition
	coverage           *Coverage
	spare              *spares
}

// Load reads and checks a rule file. name is how messages refer to it.
// If the file is at fault, the error is a Problems.
func Load(name string, source []byte, l Limits) (*Program, error) {
	p, err := LoadRecorded(name, source, l)
	if err != nil {
		return nil, err
	}
	if p.file.Survey(); len(p.file.Problems) > 0 {
		return nil, newProblems(name, p.file.Problems)
	}
	return p, nil
}

// LoadRecorded is Load for rules that a gate once ran, to tell what it did. It leaves out the search for
// rules that can never fire, which finds more with each release. Never give its Program to a gate.
func LoadRecorded(name string, source []byte, l Limits) (*Program, error) {
	if l.Fuel < 0 || l.Timeout < 0 || l.MaxStates < 0 {
		return nil, fmt.Errorf("rule limits cannot be negative: %+v", l)
	}
	d := DefaultLimits()
	l = Limits{cmp.Or(l.Fuel, d.Fuel), cmp.Or(l.Timeout, d.Timeout), cmp.Or(l.MaxStates, d.MaxStates)}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(source))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if problem := unreadable(text); problem != nil {
		return nil, newProblems(name, []*syntax.Problem{problem})
	}
	p := &Program{name: name, source: text, hash: fmt.Sprintf("%x", sha256.Sum256([]byte(text))), limits: l, spare: new(spares)}
	if p.file = check.Read(text); len(p.file.Problems) > 0 {
		return nil, newProblems(name, p.file.Problems)
	}
	p.prepare()
	return p, nil
}

func unreadable(source string) *syntax.Problem {
	if len(source) > MaxSourceBytes {
		return syntax.Problemf(1, "shorten it", "the file is larger than %d bytes", MaxSourceBytes)
	}
	for i, line := range strings.Split(source, "\n") {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return syntax.Problemf(i+1, "save it as UTF-8", "the file is not UTF-8 text")
		}
		// An editor may show a new line where Prolog sees a comment going on.
		if strings.ContainsAny(strings.TrimRight(line, "\r"), "\r\u0085\u2028\u2029") {
			return syntax.Problemf(i+1, "save the file with LF or CRLF line ends", "a line end other than LF or CRLF could hide rules in a comment")
		}
	}
	return nil
}

func (p *Program) budget() logic.Budget {
	return logic.Budget{Fuel: p.limits.Fuel, Timeout: p.limits.Timeout}
}

// ampleBudget is for work that decides nothing: reasons and coverage.
// They are interpreted, which takes more steps than the decision did.
func (p *Program) ampleBudget() logic.Budget {
	d := DefaultLimits()
	return logic.Budget{Fuel: max(p.limits.Fuel, 2*d.Fuel), Timeout: max(p.limits.Timeout, d.Timeout)}
}

// Hash is the SHA-256 of Source, in hex.
func (p *Program) Hash() string { return p.hash }

// Source is the text of the file, in UTF-8 with no byte-order mark.
func (p *Program) Source() string { return p.source }

// Limits are the limits in force.
func (p *Program) Limits() Limits { return p.limits }

// Warnings are what looks odd in the file, but is no ground to refuse it.
func (p *Program) Warnings() Problems { return newProblems(p.name, p.file.Warnings) }
