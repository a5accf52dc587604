package doctor

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"aegis/gate/config"
	"aegis/gpio"
)

const (
	tick = 10 * time.Millisecond
	// watchTime is how long, beyond the contactor's own time, a person or a relay gets to react.
	watchTime = 2 * time.Second
)

var (
	errInputEnded = errors.New("the input ended before the walk did")
	errEStop      = errors.New("the e-stop was pressed; release it and start again")
	errReleased   = errors.New("the e-stop was released during its trial")
	errTyped      = errors.New("something was typed while the outputs were high, so they were dropped")
)

// walk leads a person through proving the stop circuit. Its one goroutine also beats the pulse,
// so a walk that hangs stops the machine as a gate would.
type walk struct {
	ctx     context.Context
	circuit *gpio.Circuit
	wiring  gpio.Wiring
	out     io.Writer
	answers <-chan string
	began   time.Time
	report  gpio.Report
}

// step is one thing to prove. An error ends the walk.
type step func() (finding, error)

// walkWiring is `aegis doctor --wiring`.
func walkWiring(ctx context.Context, cfg *config.Config, in io.Reader, out io.Writer, found func(...finding)) error {
	// No signal may end or suspend the process with an output high: not a second Ctrl-C, a
	// dropped SSH session, a closed pipe or Ctrl-Z.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE, syscall.SIGTSTP, syscall.SIGQUIT)
	defer stop()
	circuit, err := gpio.Open(cfg.GPIOOptions())
	if errors.Is(err, gpio.ErrBusy) {
		return fmt.Errorf("%w\nstop the gate first: sudo systemctl stop aegis", err)
	} else if err != nil {
		return err
	}
	return proveWiring(ctx, circuit, cfg.Lines, in, out, found)
}

// proveWiring reports on each step as it ends. It closes the circuit.
func proveWiring(ctx context.Context, circuit *gpio.Circuit, wiring gpio.Wiring, in io.Reader, out io.Writer, found func(...finding)) (err error) {
	// Another goroutine closes it, since this one may be stuck writing to the screen.
	ctx, cancel := context.WithCancel(ctx)
	closed := make(chan error, 1)
	context.AfterFunc(ctx, func() { closed <- circuit.Close() })
	defer func() {
		cancel()
		err = errors.Join(err, <-closed)
	}()
	w := &walk{ctx: ctx, circuit: circuit, wiring: wiring, out: out, answers: typedLines(ctx, in), began: time.Now()}
	w.say("This proves the stop circuit. Disconnect the drive or clear the area first.\nNothing is energised until you ask for it, and Enter or Ctrl-C then drops every output.")
	for _, step := range slices.Concat(w.inputSteps(), w.outputSteps()) {
		f, err := step()
		if err := errors.Join(err, circuit.Drop()); err != nil {
			return err
		}
		// What follows could energise a circuit that is known not to stop.
		if found(f); f.Status == failed {
			break
		}
	}
	return nil
}

func typedLines(ctx context.Context, in io.Reader) <-chan string {
	lines := make(chan string)
	go func() {
		defer close(lines)
		for scanner := bufio.NewScanner(in); scanner.Scan(); {
			select {
			case lines <- strings.ToLower(strings.TrimSpace(scanner.Text())):
			case <-ctx.Done():
				return
			}
		}
	}()
	return lines
}

func (w *walk) say(format string, args ...any) { fmt.Fprintf(w.out, "\n"+format+"\n", args...) }

func (w *walk) high(line string) bool { return w.circuit.Levels()[line] }

// inspectUntil inspects the circuit on each tick, until done or until the person enters a line.
func (w *walk) inspectUntil(done func() bool) (answer string, entered bool, err error) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		if w.report = w.circuit.Inspect(time.Since(w.began)); done() {
			return "", false, nil
		}
		select {
		case <-w.ctx.Done():
			return "", false, context.Cause(w.ctx)
		case answer, open := <-w.answers:
			if !open {
				return "", false, errInputEnded
			}
			return answer, true, nil
		case <-ticker.C:
		}
	}
}

// ask reports whether the person answers with one of the given words.
func (w *walk) ask(question string, words ...string) (bool, error) {
	w.say("%s", question)
	answer, _, err := w.inspectUntil(func() bool { return false })
	return slices.Contains(words, answer), err
}
