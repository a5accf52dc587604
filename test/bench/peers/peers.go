// Package peers decides the benchmarks' policy with other engines, each set up for speed.
package peers

import (
	"context"
	_ "embed" // the policies

	"cel.dev/cel-go/cel"
	celtypes "cel.dev/cel-go/common/types"
	"github.com/cedar-policy/cedar-go"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/metrics"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/topdown"
)

var (
	//go:embed policy.rego
	regoPolicy string
	//go:embed policy.cel
	celPolicy string
	//go:embed policy.cedar
	cedarPolicy []byte
)

// Engine turns an intent into its own kind of input, and returns the call that decides it. Only that call is timed.
type Engine func(intent string, args map[string]any) (allowed func() bool)

// OPA returns a prepared query, whose input is parsed beforehand. It is spared
// the timers and the goroutine for cancelling that each query has by default.
func OPA() (Engine, error) {
	ctx := context.Background()
	query, err := rego.New(rego.Query("data.gate.allow"), rego.Module("policy.rego", regoPolicy)).PrepareForEval(ctx)
	return func(intent string, args map[string]any) func() bool {
		options := []rego.EvalOption{
			rego.EvalParsedInput(ast.MustInterfaceToValue(map[string]any{"intent": intent, "args": args})),
			rego.EvalMetrics(metrics.NoOp()), rego.EvalExternalCancel(topdown.NewCancel()),
		}
		return func() bool {
			results, err := query.Eval(ctx, options...)
			return err == nil && results.Allowed()
		}
	}, err
}

// CEL returns a typed and optimised program with no cost limit, whose input is already CEL values.
func CEL() (Engine, error) {
	env, err := cel.NewEnv(cel.Variable("intent", cel.StringType),
		cel.Variable("x", cel.DoubleType), cel.Variable("y", cel.DoubleType), cel.Variable("speed", cel.DoubleType))
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(celPolicy)
	if err := issues.Err(); err != nil {
		return nil, err
	}
	program, err := env.Program(checked, cel.EvalOptions(cel.OptOptimize))
	return func(intent string, args map[string]any) func() bool {
		input := map[string]any{"intent": celtypes.String(intent)}
		for name, value := range args {
			input[name] = celtypes.Double(value.(float64))
		}
		return func() bool {
			result, _, err := program.Eval(input)
			return err == nil && result == celtypes.True
		}
	}, err
}

// Cedar returns a parsed policy set.
func Cedar() (Engine, error) {
	policies, err := cedar.NewPolicySetFromBytes("policy.cedar", cedarPolicy)
	return func(intent string, args map[string]any) func() bool {
		millimetres := cedar.RecordMap{}
		for name, value := range args {
			millimetres[cedar.String(name)] = cedar.Long(value.(float64) * 1000)
		}
		entities, request := cedar.EntityMap{}, cedar.Request{
			Principal: cedar.NewEntityUID("Planner", "planner"), Action: cedar.NewEntityUID("Action", cedar.String(intent)),
			Resource: cedar.NewEntityUID("Robot", "robot"), Context: cedar.NewRecord(millimetres),
		}
		return func() bool {
			decision, _ := cedar.Authorize(policies, entities, request)
			return decision == cedar.Allow
		}
	}, err
}
