package rules

import (
	"slices"
	"sync"

	"aegis/rules/internal/logic"
)

// Coverage records which clauses have succeeded.
type Coverage struct {
	clauses []*logic.Clause
	proved  sync.Map
}

// Clause is a clause of the rule file.
type Clause struct {
	Line int    `json:"line"`
	Head string `json:"head"`
}

// Covering returns a Program that decides as p does, slowly, and the Coverage that it records in.
func (p *Program) Covering() (*Program, *Coverage) {
	covering := *p
	covering.coverage = &Coverage{clauses: p.file.Clauses}
	for c := range p.file.Declaring {
		covering.coverage.mark(c)
	}
	return &covering, covering.coverage
}

func (c *Coverage) mark(clause *logic.Clause) { c.proved.Store(clause, true) }

// Total is the number of clauses.
func (c *Coverage) Total() int { return len(c.clauses) }

// Unreached lists the clauses whose bodies never succeeded, in a question or in a declaration.
func (c *Coverage) Unreached() []Clause {
	var unreached []Clause
	for _, clause := range c.clauses {
		if _, proved := c.proved.Load(clause); !proved && !slices.Contains(logic.Declarations, logic.KeyOf(clause.Head)) {
			unreached = append(unreached, Clause{Line: clause.Line, Head: clause.Head.Brief(briefly)})
		}
	}
	return unreached
}
