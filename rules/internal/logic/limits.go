package logic

import (
	"errors"
	"fmt"
	"math"
	"time"

	"aegis/rules/internal/term"
)

// The ways in which an evaluation outgrows its bounds.
var (
	ErrFuel     = errors.New("the rules ran out of fuel")
	ErrTimeout  = errors.New("the rules ran out of time")
	ErrTooLarge = fmt.Errorf("a term has more than %d parts", term.MaxSize)
	ErrCyclic   = errors.New("a term would contain itself")
)

// Budget bounds one evaluation.
type Budget struct {
	Fuel    int
	Timeout time.Duration
}

// FuelOnly is a Budget for work at load, whose outcome must not depend on how busy the machine is.
func FuelOnly(fuel int) Budget { return Budget{Fuel: fuel, Timeout: math.MaxInt64} }

// Meter counts steps against a Budget.
type Meter struct {
	budget  Budget
	ration  int // steps until the next look at the budget
	spent   int // including the ration
	timing  bool
	started time.Time
}

// ration is so many steps that a short evaluation never reads the clock.
const ration = 1024

// Meter starts a Meter.
func (b Budget) Meter() *Meter {
	m := new(Meter)
	m.Start(b)
	return m
}

// Start begins an evaluation.
func (m *Meter) Start(b Budget) {
	m.budget, m.timing = b, false
	m.ration = min(ration, b.Fuel)
	m.spent = m.ration
}

// Spend takes steps, and returns an error once the budget is gone.
func (m *Meter) Spend(steps int) error {
	if m.ration -= steps; m.ration >= 0 {
		return nil
	}
	return m.renew()
}

// Used is the steps taken so far.
func (m *Meter) Used() int { return m.spent - m.ration }

func (m *Meter) renew() error {
	used := m.Used()
	switch {
	case used > m.budget.Fuel:
		return ErrFuel
	case !m.timing:
		m.timing, m.started = true, time.Now()
	case time.Since(m.started) > m.budget.Timeout:
		return ErrTimeout
	}
	m.ration = min(ration, m.budget.Fuel-used)
	m.spent = used + m.ration
	return nil
}

// PartsPerStep is how many parts of a term can be visited for one step of fuel.
const PartsPerStep = 8

// Weight is the steps that it costs to look through t.
func Weight(t term.Term) int { return (t.Size() + len(t.Name())/4) / PartsPerStep }
