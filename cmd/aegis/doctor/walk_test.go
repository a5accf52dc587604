package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"aegis/gpio"
	"aegis/gpio/gpiotest"
)

// cabinet is the circuit of docs/wiring.svg, with the mistakes that a test builds into it.
type cabinet struct {
	bypassed        string // a line whose relay does nothing, or "e-stop"
	pulseRelayLevel bool   // a plain relay in place of the watchdog relay
	pulseTimeout    time.Duration

	pins      gpiotest.Pins
	mu        sync.Mutex
	pressed   bool
	lastEdge  time.Time
	energised int
}

func (c *cabinet) run(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
		c.mu.Lock()
		holds := map[string]bool{
			"e-stop": !c.pressed, "enable": c.pins.Level("enable"), "enable2": c.pins.Level("enable2"),
			"pulse": time.Since(c.lastEdge) < max(c.pulseTimeout, 100*time.Millisecond) || c.pulseRelayLevel && c.pins.Level("pulse"),
		}
		c.mu.Unlock()
		holds[c.bypassed] = true
		c.pins.Set("feedback", !holds["e-stop"] || !holds["enable"] || !holds["enable2"] || !holds["pulse"])
	}
}

func (c *cabinet) observe(w gpiotest.Write) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if w.High && w.Line == "pulse" {
		c.lastEdge = time.Now()
	}
	if w.High && w.Line == "enable" {
		c.energised++
	}
}

func (c *cabinet) press(down bool) {
	c.mu.Lock()
	c.pressed = down
	c.mu.Unlock()
	c.pins.Set("button", !down)
	c.pins.Set("button2", !down)
}

// person does as each prompt says, and types consent where it is asked for.
type person struct {
	*cabinet
	keyboard  io.Writer
	consent   string
	saw       string
	energized func() // what else happens once the outputs are high
}

func (p person) Write(text []byte) (int, error) {
	says := func(words string) bool { return strings.Contains(string(text), words) }
	switch {
	case says("Press the e-stop"), says("leave it pressed"):
		p.press(true)
	case says("Release the e-stop"):
		p.press(false)
	case says("Make door true"):
		p.pins.Set("door", true)
	case says("Press the reset button"):
		p.pins.Set("reset", true)
		time.AfterFunc(time.Second, func() { p.pins.Set("reset", false) })
	case says("(yes or no)"):
		go fmt.Fprintln(p.keyboard, p.saw)
	case says("Energised") && p.energized != nil:
		p.energized()
	}
	if says("Type energise") {
		go fmt.Fprintln(p.keyboard, p.consent)
	}
	return len(text), nil
}

var everyLine = gpio.Wiring{
	Enable2: &gpio.Line{}, Button: &gpio.Line{}, Button2: &gpio.Line{}, Feedback: &gpio.Line{}, Reset: &gpio.Line{},
	Sensors: map[string]gpio.Line{"door": {}},
}

// walkThrough returns the findings as "check:status" words.
func (p person) walkThrough(ctx context.Context, t *testing.T, wiring gpio.Wiring) (string, error) {
	ctx, cancel := context.WithCancel(ctx)
	p.pins.Observe(p.observe)
	circuit, err := p.pins.Open(wiring)
	if err != nil {
		t.Fatal(err)
	}
	var relays sync.WaitGroup
	relays.Go(func() { p.run(ctx) })
	stdin, keyboard := io.Pipe()
	p.keyboard = keyboard
	var words []string
	err = proveWiring(ctx, circuit, wiring, stdin, p, func(f ...finding) { words = append(words, f[0].Check+":"+string(f[0].Status)) })
	cancel()
	keyboard.Close()
	relays.Wait()
	if levels := circuit.Levels(); levels["enable"] || levels["enable2"] || levels["pulse"] {
		t.Errorf("the walk left %v", levels)
	}
	return strings.Join(words, " "), err
}

func TestWalkFindsEachMistake(t *testing.T) {
	const inputs = "button:ok reset:ok door:ok "
	for name, c := range map[string]struct {
		cabinet *cabinet
		want    string
	}{
		"none":                {&cabinet{}, "enable:ok enable2:ok pulse:ok e-stop:ok"},
		"welded enable relay": {&cabinet{bypassed: "enable"}, "enable:fail"},
		"welded second relay": {&cabinet{bypassed: "enable2"}, "enable:ok enable2:fail"},
		"no watchdog relay":   {&cabinet{bypassed: "pulse"}, "enable:ok enable2:ok pulse:fail"},
		"plain relay":         {&cabinet{pulseRelayLevel: true}, "enable:ok enable2:ok pulse:fail"},
		"slow watchdog relay": {&cabinet{pulseTimeout: 1500 * time.Millisecond}, "enable:ok enable2:ok pulse:fail"},
		"e-stop not in chain": {&cabinet{bypassed: "e-stop"}, "enable:ok enable2:ok pulse:ok e-stop:fail"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				got, err := person{cabinet: c.cabinet, consent: "Energise\r"}.walkThrough(t.Context(), t, everyLine)
				if got != inputs+c.want || err != nil {
					t.Fatalf("got %q and %v, want %q", got, err, inputs+c.want)
				}
			})
		})
	}
}

func TestWalkTakesThePersonsWordWithoutFeedback(t *testing.T) {
	for saw, want := range map[string]string{"yes": "enable:ok pulse:ok e-stop:ok", "no": "enable:fail", "": "enable:fail"} {
		synctest.Test(t, func(t *testing.T) {
			if got, err := (person{cabinet: &cabinet{}, consent: "energise", saw: saw}).walkThrough(t.Context(), t, gpio.Wiring{}); got != want || err != nil {
				t.Errorf("%q gave %q and %v, want %q", saw, got, err, want)
			}
		})
	}
}

func TestWalkNeverEnergisesUnasked(t *testing.T) {
	for _, consent := range []string{"", "y", "yes", "do not energise"} {
		synctest.Test(t, func(t *testing.T) {
			p := person{cabinet: &cabinet{}, consent: consent}
			if got, _ := p.walkThrough(t.Context(), t, everyLine); p.energised != 0 || !strings.HasSuffix(got, "enable:fail") {
				t.Errorf("%q energised %d times and gave %q", consent, p.energised, got)
			}
		})
	}
}

func TestWalkTakesNoConsentTypedAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := person{cabinet: &cabinet{}, consent: "energise\nenergise"}
		if _, err := p.walkThrough(t.Context(), t, everyLine); !errors.Is(err, errTyped) || p.energised != 1 {
			t.Errorf("got %v after energising %d times", err, p.energised)
		}
	})
}

func TestAnInterruptDropsTheOutputsWhileTheScreenIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, interrupt := context.WithCancel(t.Context())
		p := person{cabinet: &cabinet{}, consent: "energise"}
		p.energized = func() {
			interrupt()
			time.Sleep(time.Second)
			if p.pins.Level("enable") {
				t.Error("enable is still high")
			}
		}
		if _, err := p.walkThrough(ctx, t, gpio.Wiring{}); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
}

func TestReleasingTheEStopEndsItsTrial(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := person{cabinet: &cabinet{}, consent: "energise"}
		p.energized = func() { p.press(false) }
		if _, err := p.walkThrough(t.Context(), t, everyLine); !errors.Is(err, errReleased) {
			t.Errorf("got %v", err)
		}
	})
}

func TestWalkEndsOnAnInterruptOrTheEStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, interrupt := context.WithCancel(t.Context())
		p := person{cabinet: &cabinet{}, consent: "energise", energized: interrupt}
		if _, err := p.walkThrough(ctx, t, gpio.Wiring{}); !errors.Is(err, context.Canceled) || p.energised != 1 {
			t.Errorf("an interrupt gave %v after energising %d times", err, p.energised)
		}
		p.cabinet = &cabinet{}
		p.energized = func() { p.press(true) }
		if _, err := p.walkThrough(t.Context(), t, everyLine); !errors.Is(err, errEStop) || p.energised != 1 {
			t.Errorf("the e-stop gave %v after energising %d times", err, p.energised)
		}
	})
}
