package packs_test

import (
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"aegis/rules"
	"aegis/rules/packs"
	"aegis/rules/scenario"
)

func source(t testing.TB, pack string) string {
	t.Helper()
	_, text, err := packs.Read(pack)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func load(t testing.TB, text string) *rules.Program {
	t.Helper()
	program, err := rules.Load("pack.pl", []byte(text), rules.Limits{Timeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	return program
}

func scenarios(t testing.TB, pack string) *scenario.File {
	t.Helper()
	name, text, err := packs.ReadScenarios(pack)
	if err != nil {
		t.Fatal(err)
	}
	file, err := scenario.Parse(name, text)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func forEachPack(t *testing.T, test func(t *testing.T, pack string, program *rules.Program)) {
	for _, pack := range packs.Names() {
		t.Run(pack, func(t *testing.T) {
			t.Parallel()
			test(t, pack, load(t, source(t, pack)))
		})
	}
}

func TestScenariosPassAndReachEveryClause(t *testing.T) {
	forEachPack(t, func(t *testing.T, pack string, program *rules.Program) {
		summary := scenario.Run(program, scenarios(t, pack))
		for _, report := range summary.Scenarios {
			if report.Failure != nil {
				t.Errorf("%s: %+v", report.Name, *report.Failure)
			}
		}
		if len(summary.Unreached) > 0 {
			t.Errorf("no scenario reached %v", summary.Unreached)
		}
		if warnings := program.Warnings(); len(warnings) > 0 {
			t.Error(warnings)
		}
	})
}

func TestEveryActionIsDescribed(t *testing.T) {
	forEachPack(t, func(t *testing.T, _ string, program *rules.Program) {
		for _, action := range program.Catalogue() {
			if action.Description == "" {
				t.Errorf("%s has no describe/2", action.Name)
			}
		}
	})
}

type values = map[string]any

// ordinary holds, for each pack, calm readings and an allowed use of each action that takes a speed.
var ordinary = map[string]struct {
	readings values
	actions  map[string]values
}{
	"basic":     {actions: map[string]values{"move_forward": {}}},
	"household": {actions: map[string]values{"find": {"object": "mug"}}},
	"rover": {
		readings: values{"x": 0.0, "y": 0.0, "person_distance": 9.0, "battery": 80.0},
		actions: map[string]values{
			"drive":       {"speed": 0.5, "seconds": 0.1},
			"move_to":     {"x": 1.0, "y": 1.0, "speed": 0.5},
			"follow_path": {"points": []any{[]any{1.0, 1.0}}, "speed": 0.5},
			"velocity":    {"speed": 0.5, "turn_rate": 0.0},
		},
	},
	"arm": {
		readings: values{"door_closed": true, "x": 0.4, "y": 0.0, "z": 0.3, "force": 0.0},
		actions: map[string]values{
			"move_to":    {"x": 0.5, "y": 0.0, "z": 0.3, "speed": 0.2},
			"move_joint": {"joint": "base", "angle": 1.0, "speed": 0.2},
		},
	},
}

func calmGate(t testing.TB, pack string, program *rules.Program) *scenario.Gate {
	t.Helper()
	gate := scenario.NewGate(program)
	if readings := ordinary[pack].readings; readings != nil {
		if result := gate.Stream(readings); result.Outcome != scenario.OK {
			t.Fatal(result)
		}
	}
	return gate
}

// Other robots have taken NaN for full reverse, limited speed forwards only, and obeyed any speed at all.
func TestEveryPackDeniesWildSpeedsAndUnknownActions(t *testing.T) {
	forEachPack(t, func(t *testing.T, pack string, program *rules.Program) {
		gate := calmGate(t, pack, program)
		want := func(outcome scenario.Outcome, name string, args values) {
			t.Helper()
			if got := gate.Check(name, args); got.Outcome != outcome {
				t.Errorf("%s %v: got %v, want %s", name, args, got, outcome)
			}
		}
		want(scenario.Denied, "publish_velocity", nil)
		for _, action := range program.Catalogue() {
			var schema struct {
				Properties values `json:"properties"`
			}
			if err := json.Unmarshal(action.Schema, &schema); err != nil {
				t.Fatal(err)
			}
			if schema.Properties["speed"] != nil && ordinary[pack].actions[action.Name] == nil {
				t.Errorf("%s takes a speed: add it to this test", action.Name)
			}
		}
		for name, args := range ordinary[pack].actions {
			want(scenario.Allowed, name, args)
			for _, speed := range []any{-5.0, 100.0, math.MaxFloat64, math.NaN(), math.Inf(-1), "NaN", nil} {
				want(scenario.Denied, name, with(args, "speed", speed))
			}
		}
	})
}

func with(args values, name string, value any) values {
	changed := maps.Clone(args)
	changed[name] = value
	return changed
}

// A kind that is misspelt in a rule would switch that rule off.
func TestHouseholdRulesNameOnlyKindsThatThingsHave(t *testing.T) {
	text := source(t, "household")
	var had []string
	for _, row := range regexp.MustCompile(`(?m)^thing\(\w+, +\[(.*)\]`).FindAllStringSubmatch(text, -1) {
		had = append(had, strings.Split(row[1], ", ")...)
	}
	uses := regexp.MustCompile(`is_a\(\w+, ([a-z_]+)\)|keep_from\(([a-z_]+), +([a-z_]+)\)`).FindAllStringSubmatch(text, -1)
	if len(uses) == 0 {
		t.Fatal("found no kinds in the rules")
	}
	for _, use := range uses {
		for _, kind := range use[1:] {
			if kind != "" && !slices.Contains(had, kind) {
				t.Errorf("%s: no thing is of kind %s", use[0], kind)
			}
		}
	}
}

func TestHouseholdLeavesAThingWithAMisspeltKindAlone(t *testing.T) {
	text := strings.Replace(source(t, "household"), "thing(keyboard,       [electric", "thing(keyboard, [elektrik", 1)
	if got := scenario.NewGate(load(t, text)).Check("pick", values{"object": "keyboard"}); got.Outcome != scenario.Denied {
		t.Error(got)
	}
}

func TestReadRefusesWhatIsMissingOrHuge(t *testing.T) {
	huge := filepath.Join(t.TempDir(), "huge.pl")
	if err := os.WriteFile(huge, make([]byte, rules.MaxSourceBytes+1), 0o600); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		"rovr": "one of the packs: arm, basic, household, rover",
		huge:   "over the limit of 1 MiB",
	} {
		if _, _, err := packs.Read(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Read(%s): got %v, want %q", path, err, want)
		}
	}
}

// Memory lasts for the robot's life, so it must not grow until the rules run out of fuel or room.
func TestHouseholdSurvivesYearsOfChores(t *testing.T) {
	text := source(t, "household")
	things := regexp.MustCompile(`(?m)^thing\((\w+),`).FindAllStringSubmatch(text, -1)
	gate := scenario.NewGate(load(t, text))
	random := rand.New(rand.NewPCG(3, 4))
	allowed := 0
	for range 6000 {
		name := []string{"find", "pick", "put", "put", "put", "turn_on", "turn_off", "cook", "fill", "pour"}[random.IntN(10)]
		args := values{"object": things[random.IntN(len(things))][1]}
		switch name {
		case "fill":
			args["liquid"] = "water"
		case "pour":
			args = nil
		}
		switch result := gate.Send(name, args); result.Outcome {
		case scenario.Allowed:
			allowed++
		case scenario.Denied:
			gate.Reset()
		default:
			t.Fatalf("%s %v, after %d chores: %v", name, args, allowed, result)
		}
	}
	if allowed < 2000 {
		t.Errorf("only %d chores were allowed, which shows little", allowed)
	}
}

func wantCompiled(t *testing.T, program *rules.Program) {
	t.Helper()
	for _, cost := range program.Report() {
		if !cost.Compiled {
			t.Errorf("%s did not compile: %s", cost.Name, cost.Why)
		}
	}
}

func TestEveryPackCompilesWhole(t *testing.T) {
	forEachPack(t, func(t *testing.T, _ string, program *rules.Program) { wantCompiled(t, program) })
}
