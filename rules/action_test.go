package rules

import (
	"math"
	"slices"
	"strings"
	"testing"
)

func TestSanitize(t *testing.T) {
	longest := strings.Repeat("a", 64)
	for name, want := range map[string]string{
		"wave": "wave", "\t Move -_Forward\r\n": "move_forward", "go_": "go_", "a1": "a1", longest: longest,
		longest + "a": UnknownIntent, "": UnknownIntent, "_go": UnknownIntent, "1go": UnknownIntent, "wa\tve": UnknownIntent,
		"wave!": UnknownIntent, "wave\x00": UnknownIntent, "\u212aill": UnknownIntent, "\u00a0wave": UnknownIntent, "wa\u200bve": UnknownIntent,
	} {
		if got := Sanitize(name); got != want {
			t.Errorf("%q: got %q, want %q", name, got, want)
		}
	}
}

const typed = `action(set, [z:number, n:integer, on:boolean, side:one_of([far_left]), say:text(3), at:list(list(integer, 2), 2)]).
safe_action(set(_, _, _, _, _, _)).`

func typedArgs() map[string]any {
	return map[string]any{"z": 1e21, "n": 2.0, "on": true, "side": "Far Left", "say": "é\n", "at": []any{[]any{1, int64(-2)}, []any{}}}
}

func TestArgumentsAreCanonicalAndOwned(t *testing.T) {
	p, args := load(t, typed), typedArgs()
	var a, kept Action
	p.Decide(&a, "SET", args, World{})
	kept.CopyFrom(&a)
	args["z"], args["say"], args["at"].([]any)[0] = math.Copysign(0, -1), "<", []any{7}
	p.Decide(&a, "set", args, World{})
	for action, want := range map[*Action]string{
		&kept:       `set{"at":[[1,-2],[]],"n":2,"on":true,"say":"é\n","side":"far_left","z":1e+21}`,
		&a:          `set{"at":[[7],[]],"n":2,"on":true,"say":"<","side":"far_left","z":0}`,
		new(Action): `{}`,
	} {
		if got := string(action.AppendArgs([]byte(action.Name()))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestMistypedArgumentsAreDenied(t *testing.T) {
	p := load(t, typed)
	for name, values := range map[string][]any{
		"z":    {math.NaN(), math.Inf(1), "1", nil, true, map[string]any{}, []any{1.0}},
		"n":    {1.5, float64(1 << 53), int64(1<<53 + 1), math.NaN(), math.Inf(-1)},
		"on":   {"true", 1.0},
		"side": {"left", "far_left.", false},
		"say":  {"éé", "\xff", 1.0},
		"at":   {[]any{[]any{}, []any{}, []any{}}, []any{[]any{0.5}}, []any{1.0}, "[]"},
	} {
		for _, value := range values {
			args, a := typedArgs(), new(Action)
			args[name] = value
			outcome, reason := p.Decide(a, "set", args, World{}).Outcome, p.Explain("set", args, World{})
			if outcome != Denied || !strings.HasPrefix(reason, "argument "+name+" of set: ") || string(a.AppendArgs(nil)) != "{}" {
				t.Errorf("%s = %v: %v: %s", name, value, outcome, reason)
			}
		}
	}
}

func TestBytesCoversWhatAnActionKeeps(t *testing.T) {
	p := load(t, `action(go, [path:list(number, 4000), note:text(60000)]). safe_action(go(_, _)).`)
	var a Action
	p.Decide(&a, "go", map[string]any{"path": []any{}, "note": strings.Repeat("x", 60_000)}, World{})
	withText := a.Bytes()
	p.Decide(&a, "go", map[string]any{"path": slices.Repeat([]any{1.0}, 4000), "note": ""}, World{})
	if withText < 60_000 || withText > 61_000 || a.Bytes() < 4000*50 || new(Action).Bytes() != 0 {
		t.Error(withText, a.Bytes())
	}
}

func TestALongListIsBuiltWithoutOutgrowingItsMemory(t *testing.T) {
	p := load(t, `action(go, [path:list(list(number, 2), 2000)]). safe_action(go(_)).`)
	allocations := func(points int) float64 {
		args := map[string]any{"path": slices.Repeat([]any{[]any{1.0, 2.0}}, points)}
		return testing.AllocsPerRun(20, func() {
			if verdict := p.Decide(new(Action), "go", args, World{}); verdict.Outcome != Allowed {
				t.Fatal(verdict.Outcome)
			}
		})
	}
	if short, long := allocations(1), allocations(2000); long > short {
		t.Errorf("%v allocations for 2,000 points, and %v for one", long, short)
	}
}
