package packs_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"aegis/rules"
	"aegis/rules/scenario"
)

// inBounds is the pack's site, written as inequalities so that it shares no geometry with the rules.
func inBounds(x, y float64) bool {
	inFence := math.Abs(x) < 10 && math.Abs(y) < 10 && (x < 5 || y < 5)
	inStairwell := x >= 4 && x <= 7 && y >= -6 && y <= -3
	inWorkbench := x >= -8 && y >= 5 && x+y <= 0
	return inFence && !inStairwell && !inWorkbench
}

// hasRoom reports whether the rover could go that far from x, y in any direction, and be in bounds.
func hasRoom(x, y, metres float64) bool {
	for angle := 0.0; angle < 2*math.Pi; angle += math.Pi / 32 {
		if !inBounds(x+metres*math.Cos(angle), y+metres*math.Sin(angle)) {
			return false
		}
	}
	return inBounds(x, y)
}

func TestRoverGeometryAgreesWithWalkingTheRoute(t *testing.T) {
	const speed, margin, slack = 0.5, 0.5625, 0.05
	program := load(t, source(t, "rover"))
	random := rand.New(rand.NewPCG(1, 2))
	// Half-metre steps often meet corners and run along edges, where geometry goes wrong.
	coordinate := func() float64 { return float64(random.IntN(45)-22) / 2 }
	seen := map[rules.Outcome]int{}
	for range 600 {
		x0, y0, x, y := coordinate(), coordinate(), coordinate(), coordinate()
		if math.Hypot(x-x0, y-y0) > 60*speed {
			continue
		}
		tight, roomy := false, true
		for part := 0.0; part <= 1; part += 1.0 / 256 {
			atX, atY := x0+part*(x-x0), y0+part*(y-y0)
			tight = tight || !hasRoom(atX, atY, margin-slack)
			roomy = roomy && hasRoom(atX, atY, margin+2*slack)
		}
		readings, err := program.Read(rules.Readings{}, values{"x": x0, "y": y0, "person_distance": 9.0, "battery": 80.0}, 0)
		if err != nil {
			t.Fatal(err)
		}
		got := program.Decide(new(rules.Action), "move_to", values{"x": x, "y": y, "speed": speed}, rules.World{Readings: readings})
		if tight && got.Outcome != rules.Denied || roomy && got.Outcome != rules.Allowed {
			t.Errorf("from %v, %v to %v, %v: %v", x0, y0, x, y, got.Outcome)
		}
		seen[got.Outcome]++
	}
	if seen[rules.Allowed] < 100 || seen[rules.Denied] < 100 {
		t.Errorf("the routes are too one-sided to show much: %v", seen)
	}
}

func TestRoverDecidesOnALargeSiteWithTheDefaultFuel(t *testing.T) {
	const sides = 200
	var corners []string
	for i := range sides {
		y, x := math.Sincos(2 * math.Pi * float64(i) / sides)
		corners = append(corners, fmt.Sprintf("[%.3f, %.3f]", 30*x, 30*y))
	}
	fence := "area(fence, [" + strings.Join(corners, ", ") + "])."
	program := load(t, regexp.MustCompile(`area\(fence, +\[.*`).ReplaceAllString(source(t, "rover"), fence))
	wantCompiled(t, program)
	gate := calmGate(t, "rover", program)
	for lastY, want := range map[float64]scenario.Outcome{-28: scenario.Allowed, -29.5: scenario.Denied} {
		points := append(slices.Repeat([]any{[]any{1.0, 1.0}}, 7), []any{0.0, lastY})
		if got := gate.Check("follow_path", values{"points": points, "speed": 1.0}); got.Outcome != want {
			t.Errorf("to y = %v: %v", lastY, got)
		}
	}
}

func TestASlipInTheRoversMapOpensNoGap(t *testing.T) {
	const stairwell = "area(stairwell, [[4.0, -6.0], [7.0, -6.0], [7.0, -3.0], [4.0, -3.0]])"
	for _, slip := range []string{
		"area(stairwell, [[4, -6], [7, -6], [7, -3], [4, -3], [4, -6]])",
		"area(stairwell, [[4.0 -6.0], [7.0, -6.0], [7.0, -3.0], [4.0 -3.0]])",
		"area(stairwell, [(4.0, -6.0), (7.0, -6.0), (7.0, -3.0), (4.0, -3.0)])",
		"area(stairwell, [4.0, -6.0, 7.0, -6.0, 7.0, -3.0, 4.0, -3.0])",
		"area(stairwell, [[4.0, -6.0], [7.0, -3.0]])",
		"area(stairwell, [[4.0, -6.0], [7.0, -6.0], [4.0, -3.0], [7.0, -3.0]])",
	} {
		gate := calmGate(t, "rover", load(t, strings.Replace(source(t, "rover"), stairwell, slip, 1)))
		gate.Stream(values{"x": 2.0, "y": -4.5})
		if got := gate.Check("move_to", values{"x": 4.4, "y": -4.5, "speed": 0.25}); got.Outcome == scenario.Allowed {
			t.Errorf("with %s the rover may enter the stairwell", slip)
		}
	}
}
