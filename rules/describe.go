package rules

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"aegis/rules/internal/world"
)

// ActionSpec describes an action to a planner.
type ActionSpec struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitempty"`
	Schema      jsontext.Value `json:"schema"` // the JSON Schema of its args
}

// Catalogue lists the actions that could be allowed.
func (p *Program) Catalogue() []ActionSpec {
	var specs []ActionSpec
	for _, a := range p.live {
		schema := struct {
			Type       string                   `json:"type"`
			Properties map[string]*world.Schema `json:"properties"`
			Required   []string                 `json:"required,omitempty"`
			Additional bool                     `json:"additionalProperties"`
		}{Type: "object", Properties: map[string]*world.Schema{}}
		for _, param := range a.Params {
			schema.Properties[param.Name] = param.Type.Schema()
			schema.Required = append(schema.Required, param.Name)
		}
		text, _ := json.Marshal(schema, json.Deterministic(true)) // it holds only ASCII names and numbers
		specs = append(specs, ActionSpec{Name: a.Name, Description: a.Description, Schema: text})
	}
	return specs
}

// SensorSpec describes a sensor.
type SensorSpec struct {
	Name   string
	Type   string // as declared, such as "number" or "boolean"
	MaxAge time.Duration
}

// Sensors lists the declared sensors.
func (p *Program) Sensors() []SensorSpec {
	var specs []SensorSpec
	for _, s := range p.file.Sensors {
		specs = append(specs, SensorSpec{Name: s.Name.Name(), Type: s.Type.String(), MaxAge: s.MaxAge})
	}
	return specs
}

// Cost says how one thing that the gate asks will be answered.
type Cost struct {
	Name     string `json:"name"`
	Compiled bool   `json:"compiled"`
	Why      string `json:"why,omitempty"` // it did not compile
	// Steps is the most fuel that any one of its questions can take, with every list and the state full.
	// If it equals the limit, nothing lower could be shown.
	Steps int `json:"steps"`
}

// Report gives the Cost of each action that could be allowed, with its changes of state,
// and then of must_stop, may_lose_link and halt.
func (p *Program) Report() []Cost {
	var costs []Cost
	for _, live := range p.live {
		a := p.actions[live.Name]
		costs = append(costs, p.cost(a.Name, a.allowed, a.started.ended, a.started.begun, a.finished.ended, a.finished.begun))
	}
	return append(costs, p.cost("must_stop", p.mustStop), p.cost("may_lose_link", p.mayLoseLink), p.cost("halt", p.halt.ended, p.halt.begun))
}

func (p *Program) cost(name string, questions ...*question) Cost {
	cost := Cost{Name: name, Compiled: true}
	for _, q := range questions {
		if q.code == nil {
			return Cost{Name: name, Why: q.uncompiled.Error(), Steps: p.limits.Fuel}
		}
		cost.Steps = min(max(cost.Steps, q.code.Steps), p.limits.Fuel)
	}
	return cost
}
