package demo

import (
	"math"
	"os"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"

	"aegis/cmd/aegis/demo/simrover"
	"aegis/cmd/aegis/screen"
)

// The part of the site that is drawn. A terminal's cells are twice as tall as they are wide.
const (
	mapLeft, mapTop               = -10.0, 2.0
	columnsPerMetre, rowsPerMetre = 3, 1.5
	mapColumns, mapRows           = 61, 13
)

// siteMap is a picture in letters. Zero is a blank.
type siteMap [mapRows][mapColumns]byte

// from returns a point's cell and those to its right, or nothing if the point is off the map.
func (m *siteMap) from(p simrover.Point) []byte {
	row, column := int(math.Round((mapTop-p[1])*rowsPerMetre)), int(math.Round((p[0]-mapLeft)*columnsPerMetre))
	if row < 0 || row >= mapRows || column < 0 || column >= mapColumns {
		return nil
	}
	return m[row][column:]
}

func (m *siteMap) write(p simrover.Point, text string) { copy(m.from(p), text) }

// mark draws over nothing.
func (m *siteMap) mark(p simrover.Point, letter byte) {
	if cells := m.from(p); cells != nil && cells[0] == 0 {
		cells[0] = letter
	}
}

var areaFact = regexp.MustCompile(`(?m)^area\((\w+),\s*(\[.*\])\)\.`)

// drawAreas outlines the areas of the very rules that the gate enforces.
func (m *siteMap) drawAreas(rulesFile string) error {
	source, err := os.ReadFile(rulesFile)
	if err != nil {
		return err
	}
	for _, fact := range areaFact.FindAllSubmatch(source, -1) {
		var corners []simrover.Point
		if err := json.Unmarshal(fact[2], &corners); err != nil {
			return err
		}
		for i, from := range corners {
			to := corners[(i+1)%len(corners)]
			for metres := 0.0; metres < from.Distance(to); metres += 0.5 / columnsPerMetre {
				m.mark(from.Toward(from.Heading(to), metres), '#')
			}
		}
		name := string(fact[1])
		m.write(corners[0].Toward(math.Pi, float64(len(name)+1)/columnsPerMetre), name)
	}
	return nil
}

func (m *siteMap) lines() (lines []screen.Line) {
	for _, row := range m {
		lines = append(lines, screen.Line{Style: screen.Plain, Text: strings.ReplaceAll(string(row[:]), "\x00", " ")})
	}
	return lines
}
