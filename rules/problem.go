package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"aegis/rules/internal/check"
	"aegis/rules/internal/syntax"
)

// Problem is something wrong at a line of a rule file.
type Problem struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	What   string `json:"what"`
	Remedy string `json:"remedy"`
}

func (p Problem) String() string {
	return fmt.Sprintf("%s:%d: %s; %s", p.File, p.Line, p.What, p.Remedy)
}

// Problems are in the order of their lines. As an error they are one to a line.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

func newProblems(file string, found []*syntax.Problem) (ps Problems) {
	const most = check.MaxProblems
	for _, p := range found {
		ps = append(ps, Problem{file, p.Line, p.What, p.Remedy})
	}
	slices.SortFunc(ps, func(a, b Problem) int { return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.What, b.What)) })
	if ps = slices.Compact(ps); len(ps) > most {
		ps = append(ps[:most], Problem{file, ps[most].Line, "there are more problems from here on", "fix those above first"})
	}
	return ps
}
