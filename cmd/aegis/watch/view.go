package watch

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"aegis/cmd/aegis/condition"
	"aegis/cmd/aegis/screen"
	"aegis/gate/wire"
)

// liveView fills a terminal: the robots above, and the recent verdicts below.
type liveView struct {
	screen *screen.Screen
	// recent is newest last.
	recent []screen.Line
}

const maxRecent = 200

func (v *liveView) tell(c change) error {
	style, isVerdict := map[changeKind]screen.Style{ofVerdict: screen.Plain, ofHalt: screen.Bad}[c.kind]
	if isVerdict {
		v.recent = append(v.recent[max(0, len(v.recent)+1-maxRecent):], screen.Linef(style, "%s %s", c.at.Format(time.TimeOnly), c))
	}
	return nil
}

func (v *liveView) draw(f *fleet) error {
	return v.screen.Draw(func(width, height int) []screen.Line { return v.lines(f, width, height) })
}

func (v *liveView) lines(f *fleet, width, height int) (lines []screen.Line) {
	if f.trouble != "" {
		lines = screen.Wrap(screen.Linef(screen.Doubt, "%s; still trying", f.trouble), width)
	}
	if f.only != nil {
		lines = append(lines, detail(f.only, f.now, width)...)
	} else {
		lines = append(lines, table(f, height*2/3-len(lines))...)
	}
	lines = append(lines, screen.Line{}, screen.Linef(screen.Heading, "Recent verdicts"))
	room := max(0, height-len(lines))
	return append(lines, v.recent[max(0, len(v.recent)-room):]...)
}

func styleOf(state wire.RunState) screen.Style {
	return cmp.Or(map[wire.RunState]screen.Style{wire.Running: screen.Good, wire.Halted: screen.Bad}[state], screen.Doubt)
}

func detail(r *robot, now time.Time, width int) []screen.Line {
	lines := screen.Wrap(screen.Linef(styleOf(r.State), "%s  %s", r.name, r.headline()), width)
	if !r.Live() {
		return lines
	}
	for _, row := range r.Details() {
		lines = append(lines, screen.Wrap(screen.Line{Style: screen.Plain, Text: row}, width)...)
	}
	if len(r.Readings) > 0 {
		lines = append(lines, screen.Line{}, screen.Linef(screen.Heading, "%-24s %8s  %s", "Reading", "Age", "Value"))
	}
	for _, reading := range r.Readings {
		age := condition.Age(reading.Age + now.Sub(r.heardAt))
		lines = append(lines, screen.Linef(screen.Plain, "%-24s %8s  %s", reading.Sensor, age, reading.Value))
	}
	return lines
}

// byUrgency is the order of a table that may not fit. A state that no gate has comes before them all.
var byUrgency = []wire.RunState{silent, wire.Halted, wire.Offline, wire.Running, awaited}

// table has a row for each robot that fits in height, those that need a person first.
func table(f *fleet, height int) []screen.Line {
	robots := slices.SortedFunc(maps.Values(f.robots), func(a, b *robot) int {
		return cmp.Or(slices.Index(byUrgency, a.State)-slices.Index(byUrgency, b.State), strings.Compare(a.name, b.name))
	})
	if len(robots) == 0 {
		return []screen.Line{screen.Linef(screen.Doubt, "No gate has been heard on this broker yet.")}
	}
	counts, nameWidth := map[wire.RunState]int{}, 0
	for _, r := range robots {
		counts[r.State]++
		nameWidth = max(nameWidth, len(r.name))
	}
	heading := fmt.Sprintf("Robots: %d", len(robots))
	for _, state := range byUrgency {
		if counts[state] > 0 {
			heading += fmt.Sprintf(", %d %s", counts[state], state)
		}
	}

	lines := []screen.Line{{Style: screen.Heading, Text: heading}}
	for i, r := range robots {
		if left := len(robots) - i; len(lines) >= height-1 && left > 1 {
			return append(lines, screen.Linef(screen.Plain, "and %d more; --robot NAME shows one in full", left))
		}
		row := screen.Linef(styleOf(r.State), "%-*s  %s", nameWidth, r.name, r.headline())
		if r.State == wire.Running {
			row.Text += "  " + r.Lines + "  " + r.ListReadings()
		}
		lines = append(lines, row)
	}
	return lines
}
