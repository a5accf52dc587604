package rules

import (
	"cmp"
	"errors"
	"fmt"

	"aegis/rules/internal/interp"
	"aegis/rules/internal/logic"
	"aegis/rules/internal/syntax"
	"aegis/rules/internal/term"
	"aegis/rules/internal/world"
)

// Explain says why Decide did not allow an intent, in one printable line of bounded length.
// It evaluates the rules again, slowly, so call it once the line is low.
func (p *Program) Explain(name string, args map[string]any, w World) string {
	var a Action
	if !a.fill(p, name, args) {
		return p.explainUnfit(name, args)
	}
	e := p.begin(&w)
	_, decided := p.judge(e, &a)
	p.end(e)
	action := term.NewCompound(a.name, a.args...)
	if exhausted(decided) {
		return fmt.Sprintf("%s: %v while judging %s; simplify them or raise the limit", p.name, decided, action.Brief(briefly))
	}
	if reason := p.explainJudgement(action, w, decided); reason != "" {
		return reason
	}
	next, err := p.AfterAction(&a, w)
	if err != nil {
		return err.Error()
	}
	w.State = next
	if reason := p.whyStop(w, decided); reason != "" {
		return fmt.Sprintf("%s, on the state after %s", reason, action.Brief(briefly))
	}
	return fmt.Sprintf("%s: nothing forbids %s now", p.name, action.Brief(briefly))
}

const briefly = 160

func exhausted(err error) bool {
	return errors.Is(err, logic.ErrFuel) || errors.Is(err, logic.ErrTimeout)
}

func (p *Program) explainUnfit(name string, args map[string]any) string {
	clean := Sanitize(name)
	if spec := p.actions[clean]; spec != nil {
		return spec.whyUnfit(args)
	}
	if clean == UnknownIntent {
		return fmt.Sprintf("%s: %s is not a name: use ASCII letters, digits and underscores, starting with a letter", clean, world.Quote(name))
	}
	if p.file.Mentions(clean) {
		if reason := p.explainJudgement(term.NewAtom(clean), World{}, nil); reason != "" {
			return reason
		}
	}
	return p.noRuleAllows(term.NewAtom(clean))
}

func (p *Program) noRuleAllows(action term.Term) string {
	reason := fmt.Sprintf("%s: no rule allows %s", p.name, action.Brief(briefly))
	names := make([]string, len(p.live))
	for i, a := range p.live {
		names[i] = a.Name
	}
	if near := syntax.Nearest(action.Name(), names); near != "" && near != action.Name() {
		reason += "; did you mean " + near + "?"
	}
	return reason
}

// explainJudgement is "" if the action has permission and no veto.
func (p *Program) explainJudgement(action term.Term, w World, decided error) string {
	trace, permitted, err := p.trace(logic.Whether(p.file.DB.Permission().Of(action)), nil, w, decided)
	if err != nil {
		return err.Error()
	}
	refusal := ""
	if !permitted {
		if refusal = trace.WhyNot(p.name); refusal != "" {
			return refusal
		}
		// With no clause to blame, a veto that names the action says more.
		refusal = p.noRuleAllows(action)
	}
	for _, veto := range logic.Vetoes {
		trace, vetoed, err := p.trace(logic.Whether(veto.Of(action)), nil, w, decided)
		if err != nil {
			return cmp.Or(refusal, err.Error())
		}
		if vetoed {
			return trace.Why(p.name)
		}
	}
	return refusal
}

// ExplainStop says why MustStop is true.
func (p *Program) ExplainStop(w World) string {
	e := p.begin(&w)
	_, err := p.holds(e, p.mustStop, nil)
	p.end(e)
	if exhausted(err) {
		return fmt.Sprintf("%s: %v while asking must_stop; simplify them or raise the limit", p.name, err)
	}
	return cmp.Or(p.whyStop(w, err), p.name+": no must_stop rule holds now")
}

func (p *Program) whyStop(w World, decided error) string {
	trace, stop, err := p.trace(p.mustStop.query(), nil, w, decided)
	switch {
	case err != nil:
		return err.Error()
	case stop:
		return trace.Why(p.name)
	}
	return ""
}

// explainTransition finds the line behind err, which compiled rules do not keep.
func (p *Program) explainTransition(t transition, args []term.Term, w World, err error) error {
	if !exhausted(err) {
		for _, q := range []*question{t.ended, t.begun} {
			if _, _, placed := p.trace(q.query(), args, w, err); placed != nil {
				return placed
			}
		}
	}
	return fmt.Errorf("%s: %w", p.name, err)
}

// trace asks q again, of the interpreter. decided is the error, if any, that the decision itself met.
func (p *Program) trace(q logic.Query, inputs []term.Term, w World, decided error) (*interp.Trace, bool, error) {
	inner, trace := w.inner(), new(interp.Trace)
	answers, err := p.interpret(q, inputs, &inner, p.ampleBudget(), trace)
	var placed *interp.Error
	switch {
	case exhausted(err) && decided != nil:
		err = fmt.Errorf("%s: %w", p.name, decided)
	case exhausted(err):
		// The decision did not run out, or it would not be traced.
		err = fmt.Errorf("%s: %s is too long a calculation to name the rule that decided it", p.name, q.Goal.Brief(briefly))
	case errors.As(err, &placed):
		err = fmt.Errorf("%s:%d: %w", p.name, placed.Line, err)
	case err != nil:
		err = fmt.Errorf("%s: %w", p.name, err)
	}
	return trace, len(answers) > 0, err
}
