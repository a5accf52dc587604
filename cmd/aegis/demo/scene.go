package demo

import (
	"context"
	"fmt"
	"io"
	"math"
	"sync"
	"time"

	"aegis/cmd/aegis/demo/simrover"
	"aegis/cmd/aegis/screen"
)

// scene tells the rover's story. On a terminal it draws the site above it.
type scene struct {
	out    io.Writer
	screen *screen.Screen
	stage  *stage
	rover  *simrover.Rover
	// site is the areas, the person and the rover's track so far.
	site    siteMap
	stop    chan struct{}
	drawing sync.WaitGroup

	mu    sync.Mutex
	story []screen.Line
}

func openScene(out io.Writer, s *stage, rover *simrover.Rover) (*scene, error) {
	c := &scene{out: out, stage: s, rover: rover, stop: make(chan struct{})}
	if err := c.site.drawAreas(s.config.Rules); err != nil {
		return nil, err
	}
	c.site.write(person, "P person")
	if c.screen = screen.Open(out); c.screen != nil {
		c.drawing.Go(c.animate)
	}
	return c, nil
}

func (c *scene) animate() {
	defer c.screen.Close()
	for c.screen.Draw(c.view) == nil {
		select {
		case <-time.After(50 * time.Millisecond):
		case <-c.stop:
			return
		}
	}
}

// close leaves the last picture and the whole story on the terminal.
func (c *scene) close() {
	close(c.stop)
	if c.drawing.Wait(); c.screen != nil {
		for _, line := range c.view(math.MaxInt, math.MaxInt) {
			fmt.Fprintln(c.out, line.Text)
		}
	}
}

func (c *scene) say(style screen.Style, format string, args ...any) {
	line := screen.Linef(style, format, args...)
	if c.screen == nil {
		fmt.Fprintln(c.out, line.Text)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.story = append(c.story, line)
}

// pause gives a person time to read.
func (c *scene) pause(ctx context.Context) {
	if c.screen != nil {
		select {
		case <-time.After(2500 * time.Millisecond):
		case <-ctx.Done():
		}
	}
}

func (c *scene) view(width, height int) []screen.Line {
	at, speed := c.rover.Where()
	heading := screen.Linef(screen.Bad, "enable line 0: stopped")
	if level, _ := c.stage.line(); level == "1" { // the file is missing until the gate has started
		heading = screen.Linef(screen.Good, "enable line 1: may run")
	}
	heading.Text += fmt.Sprintf("   R at %5.2f, %5.2f   %.2f m/s   person %.1f m away", at[0], at[1], speed, at.Distance(person))

	c.site.mark(at, '.')
	picture := c.site
	picture.write(at, "R")
	lines := append([]screen.Line{heading}, picture.lines()...)

	var story []screen.Line
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, line := range c.story {
		story = append(story, screen.Wrap(line, width)...)
	}
	room := max(0, height-len(lines))
	return append(lines, story[max(0, len(story)-room):]...)
}
